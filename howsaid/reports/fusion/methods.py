"""The text of a fusion study's methods.tex: one paragraph, with a sentence on each line."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any

from howsaid.config.augmentation import WHITE_NOISE
from howsaid.config.fusion import Interval
from howsaid.corpora.speakers import is_unknown_speaker
from howsaid.errors import format_count, format_list
from howsaid.experiment.inputs import UtteranceSet
from howsaid.experiment.significance import MIN_BOOTSTRAP_SPEAKERS, RESAMPLE_COUNT
from howsaid.experiment.spec import SystemSpec
from howsaid.reports.fusion.estimator_text import FUSION_DESCRIPTIONS, describe_estimators
from howsaid.reports.fusion.feature_text import describe_features, describe_preprocessing
from howsaid.reports.fusion.latex import format_metric_label
from howsaid.reports.fusion.qualifiers import Qualifier
from howsaid.reports.fusion.results import StudyResults, join_words
from howsaid.reports.fusion.tables import count_chosen_values
from howsaid.reports.latex import escape_latex
from howsaid.reports.references import CORPUS_CITATIONS, METRIC_CITATIONS, format_citation


def format_methods(results: StudyResults, qualifiers: list[Qualifier]) -> str:
    """Return LaTeX that describes the study of `results`, including its `qualifiers`."""
    libraries = [escape_latex(f"{name} {text}") for name, text in results.library_versions.items()]
    sentences = [
        *_describe_data(results),
        *_describe_labels(results),
        _describe_folds(results),
        *_describe_systems(results),
        *_describe_evaluation(results),
        *_describe_conditions(results),
        *(escape_latex(qualifier.text) for qualifier in qualifiers),
        f"The study ran in howsaid {version('howsaid')} with "
        f"Snakemake{format_citation('molder2021snakemake')}"
        + (f"; features and models came from {join_words(libraries)}." if libraries else "."),
    ]
    return "\n".join(sentences)


def _describe_selection(
    results: StudyResults, utterances: UtteranceSet, corpora: list[str], where: Mapping[str, Any]
) -> str:
    plan, rows = results.plan, utterances.rows
    names = join_words(
        escape_latex(name) + format_citation(*CORPUS_CITATIONS.get(plan.corpora[name].format, []))
        for name in corpora
    )
    conditions = " and ".join(f"{k} was {join_words(map(str, v), 'or')}" for k, v in where.items())
    speakers = rows["speaker"][~rows["speaker"].map(is_unknown_speaker)]
    return (
        f"{format_count(len(rows), 'utterance')} by {format_count(speakers.nunique(), 'speaker')}"
        f"{' and unidentified ones' * (len(speakers) < len(rows))} from the "
        f"{'pooled corpora' if len(corpora) > 1 else 'corpus'} {names}"
        + f", in which {escape_latex(conditions)}"
        * bool(where)
    )


def _describe_data(results: StudyResults) -> list[str]:
    study, left_out = results.plan.study, results.plan.left_out
    settings = study.settings
    data = _describe_selection(results, study.utterances, settings.corpus_names, settings.where)
    if not len(left_out):
        return [f"We used {data}."]
    reasons = left_out["reason"].value_counts().items()
    counts = escape_latex(format_list((f"{text}: {count:,}" for text, count in reasons), limit=4))
    return [f"We used {data}.", f"We excluded {len(left_out):,} more ({counts})."]


def _describe_labels(results: StudyResults) -> list[str]:
    study, target = results.plan.study, results.target
    settings = study.settings
    if target.is_categorical:
        columns = [settings.target] if isinstance(settings.target, str) else settings.target
        classes = join_words(
            f"``{escape_latex(name)}'' "
            f"({_describe_class((settings.classes or {}).get(name))}$n$~=~{size:,})"
            for name, size in results.label_counts.items()
        )
        sentences = [f"The classes, from {escape_latex(join_words(columns))}, were {classes}."]
        if results.details["raters"]:
            sentences.append(
                "A label was the mean of the raters' one-hot vectors, and where raters tied, any "
                "tied class counted as correct."
            )
        return sentences
    targets = join_words(
        f"``{escape_latex(name)}'' ($n$~=~{count:,})"
        for name, count in results.label_counts.items()
    )
    averaging = ", averaged over raters" * bool(results.details["raters"])
    return [f"The task was regression on {targets}{averaging}."]


def _describe_class(values: list[Any] | Interval | None) -> str:
    if isinstance(values, Interval):
        bounds = (("at least", values.min), ("at most", values.max))
        texts = [f"{words} {bound:g}" for words, bound in bounds if bound is not None]
        return f"{' and '.join(texts)}; "
    return f"{escape_latex(format_list(values))}; " if values else ""


def _describe_folds(results: StudyResults) -> str:
    study = results.plan.study
    if study.settings.folds == "corpus":
        return (
            "Each corpus was the test set in turn; validation speakers were held out of the others."
        )
    if len(study.folds) == 1:
        sizes = [len(study.folds[0].get_indices(role)) for role in ("train", "validation", "test")]
        return (
            "We used the corpus's own {}split, with {:,} training, {:,} validation and {:,} test "
            "utterances."
        ).format("" if results.plan.warnings else "speaker-independent ", *sizes)
    unit = "speaker" if results.details["test_speakers"] == len(study.folds) else "speaker group"
    return (
        f"In each of {len(study.folds)} speaker-independent folds, one {unit} was the test set, "
        "another the validation set, and the rest the training set."
    )


def _describe_systems(results: StudyResults) -> list[str]:
    systems, target = results.plan.study.systems, results.target

    def describe_fusion(system: SystemSpec) -> list[str]:
        text = len(system.inputs) > 1 and FUSION_DESCRIPTIONS.get(system.method)
        return [f"fusion was {text}"] if text else []

    sentences = [
        f"We {'compared' if len(systems) > 1 else 'evaluated'} "
        f"{format_count(len(systems), 'system')}: {_format_systems(results, systems)}."
    ]
    input_clauses = {
        name: describe_features(s, results.details["systems"][name]) + describe_preprocessing(s)
        for name, s in systems.items()
    }
    for clauses in (
        input_clauses,
        {name: describe_estimators(system, target) for name, system in systems.items()},
        {name: describe_fusion(system) for name, system in systems.items()},
    ):
        sentences += _merge_clauses(results, clauses)
    return [*sentences, *_describe_grids(results)]


def _merge_clauses(results: StudyResults, clauses: Mapping[str, list[str]]) -> list[str]:
    """State each of the systems' `clauses` once, in one sentence for each set of systems."""
    clauses_by_names = defaultdict(list)
    for clause in dict.fromkeys(clause for texts in clauses.values() for clause in texts):
        clauses_by_names[tuple(n for n, texts in clauses.items() if clause in texts)].append(clause)
    sentences = []
    for names, texts in clauses_by_names.items():
        others = [name for name in clauses if name not in names]
        if not others:
            scope = ""
        elif 2 * len(others) < len(names):
            scope = f"for all systems but {_format_systems(results, others)}, "
        else:
            scope = f"for {_format_systems(results, names)}, "
        text = scope + "; ".join(texts)
        sentences.append(f"{text[0].upper()}{text[1:]}.")
    return sentences


def _format_systems(results: StudyResults, names: Iterable[str]) -> str:
    return join_words(rf"\emph{{{escape_latex(results.short_labels[name])}}}" for name in names)


def _describe_grids(results: StudyResults) -> list[str]:
    """List each hyperparameter's values once, with its systems if systems differ in them."""
    chosen = count_chosen_values(results)
    names_by_values: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, system in results.plan.study.systems.items():
        for key, values in system.grid.items():
            # A built-in network ignores the keys of layers that its features do not need.
            if system.components or system.is_user_model or key in chosen.get(name, ()):
                names_by_values[key][join_words(map(str, values), "or")].append(name)
    entries = [
        escape_latex(f"{key} {values}")
        + f" for {_format_systems(results, names)}" * (len(variants) > 1)
        for key, variants in names_by_values.items()
        for values, names in variants.items()
    ]
    return [f"Where applicable, the grid was: {'; '.join(entries)}."] if entries else []


def _describe_evaluation(results: StudyResults) -> list[str]:
    study, key = results.plan.study, results.metric_key
    citations = {
        metric.label: format_citation(*METRIC_CITATIONS.get(name, []))
        for name, metric in results.target.metrics.items()
    }
    metrics = join_words(
        f"{format_metric_label(label)} ({definition}{citations[label]})"
        for label, definition in results.metric_definitions.items()
    )
    if len(study.folds) > 1:
        summary = r", as means over the folds with 95\% $t$-intervals"
        test = (
            "the two-sided paired $t$-test over folds with the correction of Nadeau and "
            f"Bengio{format_citation('nadeau2003inference')}"
        )
    elif results.tables["summary"][f"{key}_low"].notna().any():
        summary = (
            rf", with 95\% intervals from {RESAMPLE_COUNT:,} bootstrap resamples of the "
            f"{results.details['test_speakers']:,} test speakers"
        )
        test = "a two-sided paired bootstrap test on those resamples"
    else:
        summary, test = "; the test speakers were too few for intervals or tests", ""
    sentences = [f"We report {metrics}{summary}."]
    if test and len(study.systems) > 1:
        sentences.append(
            f"Each pair of systems was compared by {test}, with Holm's "
            f"adjustment{format_citation('holm1979simple')} within each metric"
            f"{' and target' * (len(results.target.list_score_groups()) > 1)}, at the .05 level."
        )
    return sentences


def _describe_conditions(results: StudyResults) -> list[str]:
    plan, study = results.plan, results.plan.study
    settings, sentences = study.settings, []
    for name, test_set in settings.test_sets.items():
        data = _describe_selection(
            results, study.test_sets[name], [test_set.corpus], test_set.where
        )
        sentences.append(f"The test set {escape_latex(name)} had {data}.")
    if settings.test_sets:
        sentences.append(
            "Each fold's model scored those test speakers that it was not trained or validated on; "
            f"intervals resample speakers, or with fewer than {MIN_BOOTSTRAP_SPEAKERS} are "
            "$t$-intervals over speakers."
        )
    if robustness := settings.robustness:
        sources = join_words(
            "white noise" if path == WHITE_NOISE else f"recorded noise ({escape_latex(name)})"
            for name, path in robustness.sources.items()
        )
        ratios = join_words(f"${ratio:g}$" for ratio in sorted(robustness.snr_db))
        sentences.append(
            f"To measure robustness, we mixed {sources} into the test waveforms at {ratios}~dB SNR."
        )
    if plan.noise_systems:
        names = _format_systems(results, (system.name for system in plan.noise_systems))
        sentences.append(
            f"We also tested {names} with white noise on one modality's scaled features at a time."
        )
    if settings.final_model:
        sentences.append(
            "A final model of each system, which has no test score, was trained on all speakers "
            "with the hyperparameters that the folds chose."
        )
    return sentences
