"""What qualifies a study's scores, for its page, its figures, the index and the LaTeX files."""

from collections import defaultdict
from typing import NamedTuple

from howsaid.errors import format_count, format_list
from howsaid.reports.fusion.results import StudyResults, join_words
from howsaid.reports.labels import isolate_label

SHIFT_REMEDY = (
    "The likely cause is a shift of the features between recording conditions. Set "
    "“scaling: speaker”, which centers them on each speaker's unlabeled audio."
)
POOLING_REMEDY = (
    "The training data do not transfer to these data. Pool more corpora for training, as "
    "“corpus: [first, second]”, or try other features."
)
UNDERFITTING_REMEDY = (
    "Such a model has learned little. Train longer (training.max_epochs), or try the baseline or a "
    "pretrained model's features, which need less data."
)


class Qualifier(NamedTuple):
    """A caveat, as a `phrase` for figures and as `text` in full sentences."""

    phrase: str
    text: str


def list_qualifiers(results: StudyResults) -> list[Qualifier]:
    """Return the caveats that must accompany every score of `results`."""
    plan, qualifiers = results.plan, []
    if names := plan.synthetic_corpora:
        text = (
            f"The data of {join_words(names)} are synthetic: computer voices and simulated "
            "ratings, which say nothing of real speech."
        )
        qualifiers.append(Qualifier("synthetic data", text))
    if plan.warnings:
        # The page lists the speakers, which follow the colon.
        statement = plan.warnings[0].partition(":")[0]
        text = f"{statement}: speaker overlap can inflate the scores."
        qualifiers.append(Qualifier("speaker overlap", text))
    systems = plan.study.systems
    if scaled := [name for name, s in systems.items() if s.settings.scaling == "speaker"]:
        scope = "" if len(scaled) == len(systems) else f" of {results.format_systems(scaled)}"
        text = (
            f"The audio features{scope} were scaled per speaker (scaling: speaker), by each "
            "speaker's own unlabeled audio, test speakers included, so a new speaker needs "
            "several recordings."
        )
        qualifiers.append(Qualifier("scaled per speaker", text))
    if text := _describe_automatic_texts(results):
        qualifiers.append(Qualifier("automatic transcripts", text))
    return qualifiers


def _describe_automatic_texts(results: StudyResults) -> str:
    plan, study = results.plan, results.plan.study
    if all("lexical" not in system.inputs for system in study.systems.values()):
        return ""
    sets = {"": study.utterances} | {f" of test set {n}": s for n, s in study.test_sets.items()}
    counts = [
        f"{count:,} of the {format_count(len(utterances.rows), 'utterance')}{scope}"
        for scope, utterances in sets.items()
        if (count := sum(utterances.find_automatic_texts()))
    ]
    if not counts:
        return ""
    models = dict.fromkeys(
        settings.transcribe
        for name, settings in plan.corpora.items()
        if settings.transcribe and plan.list_automatic_ids(name)
    )
    return (
        f"The transcripts of {join_words(counts)} are automatic, from {join_words(models)}; their "
        "punctuation follows the tone of voice, so words alone may score higher than on typed text."
    )


def list_degenerate_flags(results: StudyResults) -> list[str]:
    """Return a message, with the remedy, on the systems that nearly always predict one class."""
    study, entries = results.plan.study, defaultdict(list)
    for record in results.degenerate_records:
        system = study.systems[record["method"]]
        if record["test_set"] is None and record["corpus"] is None:
            remedy = UNDERFITTING_REMEDY
        elif "acoustic" in system.inputs and system.settings.scaling != "speaker":
            remedy = SHIFT_REMEDY
        else:
            remedy = POOLING_REMEDY
        scope = f" on the held-out corpus {record['corpus']}" if record["corpus"] else ""
        scope += f" on the test set {record['test_set']}" if record["test_set"] else ""
        entries[scope, remedy].append(
            f"{results.short_labels[system.name]} predicts “{isolate_label(record['class'])}” for "
            f"{record['share']:.0%}"
        )
    return [
        f"Nearly always one class{scope}: {format_list(texts, limit=6)} of the utterances. {remedy}"
        for (scope, remedy), texts in entries.items()
    ]
