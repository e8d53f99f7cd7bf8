"""The text of a PFC study's methods.tex."""

from importlib.metadata import version

from howsaid.errors import format_count, format_list
from howsaid.pfc.design import ClassLabels
from howsaid.planning.pfc import PfcPlan
from howsaid.reports.latex import escape_latex
from howsaid.reports.pfc.findings import Findings
from howsaid.reports.pfc.summaries import format_nats
from howsaid.reports.references import (
    CORPUS_CITATIONS,
    FEATURE_SET_CITATIONS,
    MODEL_TYPE_CITATIONS,
    format_citation,
)

OPENSMILE_TITLES = {"is11": "Interspeech 2011", "egemaps": "eGeMAPS v02", "compare": "ComParE 2016"}


def format_methods(plan: PfcPlan, all_findings: list[Findings], warnings: list[str]) -> str:
    """Return a LaTeX paragraph, with one sentence per line, that describes the study.

    Args:
        plan: The study.
        all_findings: The results of each of its feature sets.
        warnings: The plain-text warnings that qualify the results.
    """
    sentences = [
        *_describe_corpus(plan),
        *(sentence for findings in all_findings for sentence in _describe_feature_set(findings)),
        *_describe_criterion(plan, all_findings),
        *_describe_validation(all_findings[0]),
        *map(escape_latex, warnings),
        f"The analysis ran in howsaid {version('howsaid')} with "
        f"Snakemake{format_citation('molder2021snakemake')}.",
    ]
    return "\n".join(sentences)


def _describe_corpus(plan: PfcPlan) -> list[str]:
    design, settings = plan.design, plan.settings
    speakers = format_count(len(design.known_speaker_design.speaker), "speaker")
    citation = format_citation(*CORPUS_CITATIONS.get(plan.corpus_format, []))
    conditions = " and ".join(
        f"{column} was {' or '.join(map(str, values))}" for column, values in settings.where.items()
    )
    sentences = [
        f"We analyzed {format_count(len(design.ids), 'utterance')} by {speakers} from the "
        f"{'synthetic ' * plan.synthetic}corpus {escape_latex(settings.corpus)}{citation}"
        + (f", in which {escape_latex(conditions)}." if conditions else "."),
        *(
            f"The {len(labels):,} {role} classes were {_format_classes(labels)}."
            for role, labels in design.classes_by_role.items()
        ),
    ]
    if plan.synthetic:
        sentences.append("The data are synthetic, so the results do not apply to human speech.")
    if len(plan.left_out):
        reasons = plan.left_out["reason"].value_counts().items()
        counts = format_list((f"{reason}: {count:,}" for reason, count in reasons), limit=4)
        excluded = format_count(len(plan.left_out), "further utterance")
        sentences.append(f"We excluded {excluded} ({escape_latex(counts)}).")
    return sentences


def _format_classes(labels: ClassLabels) -> str:
    sizes = zip(labels.names, labels.class_sizes, strict=True)
    return format_list(f"``{escape_latex(name)}'' ({size:,})" for name, size in sizes)


def _describe_feature_set(findings: Findings) -> list[str]:
    source, count = findings.data["source"], len(findings.ranking)
    name, versions = escape_latex(source["name"]), source["versions"]
    match findings.kind:
        case "initial":
            paper, *programs = FEATURE_SET_CITATIONS["initial"]
            origins = source["origins"]
            counts = {
                "TextGrids": origins["textgrid"],
                "energy peaks": origins["nuclei"] + origins["nuclei_despite_textgrid"],
            }
            syllable_sources = " and ".join(
                f"{origin} ({format_count(size, 'utterance')})"
                for origin, size in counts.items()
                if size
            )
            description = (
                f"the F0 centroid and {count - 1} features with one value per "
                f"syllable{format_citation(paper)}, measured with Praat through Parselmouth "
                f"{escape_latex(versions['praat-parselmouth'])}{format_citation(*programs)}; "
                f"syllables came from {syllable_sources}, and vectors were interpolated to the "
                f"median of {format_count(source['syllables'], 'syllable')}"
            )
        case "opensmile":
            description = (
                f"the {count:,} functionals of the {OPENSMILE_TITLES[source['name']]} set, from "
                f"the openSMILE Python package {escape_latex(versions['opensmile'])}"
                f"{format_citation(*FEATURE_SET_CITATIONS[source['name']])}"
            )
        case "layers":
            citation = format_citation(*MODEL_TYPE_CITATIONS.get(source["model_type"], []))
            description = (
                f"one vector for each of {count} hidden states of the frozen encoder "
                f"{name}{citation} (revision {source['revision'][:12]}, in {source['precision']}): "
                "the standardized mean and standard deviation over time"
            )
        case _:
            description = f"{format_count(count, 'feature')} from {name}"
            if source.get("pooled"):
                description += ": the mean and standard deviation of each dimension over time"
    sentences = [f"The set {escape_latex(findings.name)} comprised {description}."]
    if incomplete_count := (findings.ranking["missing"] > 0).sum():
        sentences.append(
            f"Values were missing in {incomplete_count:,} of its features, and such utterances "
            "were dropped for that feature only."
        )
    return sentences


def _describe_criterion(plan: PfcPlan, all_findings: list[Findings]) -> list[str]:
    settings, data = plan.settings, all_findings[0].data
    bins = "about equal mass" if settings.binning == "quantile" else "equal width"
    if data["shuffles"]:
        values = format_list(
            f"{format_nats(findings.data['threshold'])} for {escape_latex(findings.name)}"
            for findings in all_findings
        )
        threshold = (
            f"the 95th percentile of the highest score in its set over {data['shuffles']} "
            f"permutations of the labels {' and, separately, '.join(data['shufflings'])}"
            f"{', taking the higher score' * (len(data['shufflings']) > 1)} ({values})"
        )
    else:
        threshold = f"a fixed threshold of {data['threshold']:g}"
    return [
        "Each feature was scored with the prosodic feature criterion "
        f"(PFC){format_citation('fishman_opher_pfc')}: the symmetrized Kullback--Leibler "
        "divergence, in nats, between the Euclidean distances of all same-prosody and all "
        f"different-prosody pairs of utterances, in {settings.bins} bins of {bins} with 0.5 added "
        "to each count.",
        "A feature counted as prosodic if its different-prosody pairs were further apart and its "
        f"score exceeded {threshold}.",
    ]


def _describe_validation(findings: Findings) -> list[str]:
    data, sentences = findings.data, []
    if data["halves"]:
        sentences.append(
            f"Ranks were recomputed on {data['halves']} random halves of the speakers."
        )
    if held_out := data["held_out"]:
        sentences += [
            "The ranking was compared with the macro F1 of logistic regression on each feature "
            f"alone, cross-validated over {held_out['groups']} disjoint groups of speakers.",
            "The top-ranked features, reselected without each group, were evaluated on it by the "
            f"unweighted average recall of a {held_out['neighbours']}-nearest-neighbor classifier.",
        ]
    tsne = f"t-SNE{format_citation('maaten2008tsne')}"
    return [*sentences, f"All features and the top-ranked ones were visualized with {tsne}."]
