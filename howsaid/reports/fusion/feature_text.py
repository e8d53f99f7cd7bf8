"""LaTeX clauses on a system's features, for methods.tex. A clause has no final period."""

from typing import Any

from howsaid.experiment.inputs import TFIDF, WORDS, InputSpec
from howsaid.experiment.spec import SystemSpec
from howsaid.reports.fusion.wording import describe_augmentation
from howsaid.reports.latex import escape_latex
from howsaid.reports.references import FEATURE_SET_CITATIONS, MODEL_TYPE_CITATIONS, format_citation

REVISION_LENGTH = 12


def describe_features(system: SystemSpec, details: dict[str, Any]) -> list[str]:
    """Describe the inputs of `system`, whose entry in details.json is `details`."""
    return [
        f"the {modality} features were {_describe_input(system, spec, details['inputs'][modality])}"
        for modality, spec in system.inputs.items()
    ]


def _describe_input(system: SystemSpec, spec: InputSpec, details: dict[str, Any]) -> str:
    label, extractor = escape_latex(spec.label), spec.extractor
    if spec.kind == TFIDF:
        return "TF-IDF weights of the words and punctuation in the training set"
    if spec.kind == WORDS and spec.word_vectors:
        return (
            f"frozen word vectors ({escape_latex(spec.word_vectors.name)}), which covered "
            + escape_latex(f"{details['coverage']['share_known']:.1%} of the tokens")
        )
    assert extractor
    citation = format_citation(*FEATURE_SET_CITATIONS.get(extractor.name, []))
    if model := extractor.model:
        citation = format_citation(*MODEL_TYPE_CITATIONS.get(model.model_type, []))
        revision = f"{'checksum' if model.local else 'revision'} {model.revision[:REVISION_LENGTH]}"
        return (
            f"the hidden states of the {'frozen ' * (not system.settings.fine_tuning)}encoder "
            f"{label}{citation} ({revision}, in {details['precision']})"
            + ", without leading and trailing silence"
            * extractor.trims_silence
        )
    return {
        "mfb": "40 log mel filterbanks of 16~kHz audio (25~ms Hamming window, 10~ms step)",
        "opensmile": f"openSMILE's {label} functionals{citation}",
        "initial": f"prosodic features of each syllable{citation}",
        "stored": f"precomputed ({label})",
    }.get(spec.kind, f"computed by {label}")


def describe_preprocessing(system: SystemSpec) -> list[str]:
    """Describe the scaling, feature selection and augmentation of `system`."""
    settings, clauses = system.settings, []
    if "acoustic" in system.inputs and settings.scaling == "train":
        clauses.append("acoustic features were standardized with the training speakers' statistics")
    if selection := settings.feature_selection:
        clauses.append(
            f"each fold kept the {selection.feature_count} acoustic features with the highest "
            f"prosodic feature criterion{format_citation('fishman_opher_pfc')} on its training set"
        )
    if augmentation := settings.augmentation:
        clauses.append(
            f"training also used {describe_augmentation(augmentation)}; no copy was validated or "
            "tested on"
        )
    return clauses
