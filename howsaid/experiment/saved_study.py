"""Opening a finished study's models/ directory, of any released format."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from howsaid.errors import UserError, format_list, format_suggestion
from howsaid.experiment.dataset import Dataset
from howsaid.experiment.fold_model import FoldModel
from howsaid.experiment.format1 import migrate_description
from howsaid.experiment.model_io import load_fold_model, require_known_format
from howsaid.features.spec import ExtractorSpec
from howsaid.features.words import WordVectors
from howsaid.storage import read_json
from howsaid.targets.base import Target


@dataclass(frozen=True)
class SavedSystem:
    """One system of a finished study.

    Attributes:
        name: The system's name.
        models: The models whose predictions are averaged.
        extractors: By modality; word vectors and TF-IDF need none.
        word_vectors: The vectors, if the system takes them.
        transcriber: The corpus's `transcribe` model.
        label_settings: The study's `task`, `target`, `classes` and `unmapped_labels`; empty in
            format 1.
    """

    name: str
    models: list[FoldModel]
    extractors: dict[str, ExtractorSpec]
    word_vectors: WordVectors | None
    transcriber: ExtractorSpec | None
    label_settings: dict[str, Any]

    @property
    def target(self) -> Target:
        return self.models[0].target

    @property
    def modalities(self) -> list[str]:
        return [name for predictor in self.models[0].predictors for name in predictor.inputs]

    def predict_dataset(self, dataset: Dataset) -> np.ndarray:
        """Return the mean of the models' (utterances, output_size) predictions for `dataset`."""
        return np.mean([model.predict_dataset(dataset) for model in self.models], axis=0)


def load_system(
    study_directory: Path,
    name: str | None = None,
    fold: int | None = None,
    trust_code: bool = False,
) -> SavedSystem:
    """Load a system from `study_directory`, such as results/fusion/<study>.

    Args:
        study_directory: The directory that holds models/.
        name: The system; by default, the one with the best validation score.
        fold: Loads this fold's model alone. By default, the final model, or else all folds'.
        trust_code: Allows a system with a user's model or extractor, whose code is then imported.
    """
    directory = study_directory / "models"
    description = _read_description(directory)
    systems, folds = description["systems"], description["folds"]
    name = name or max(
        systems, key=lambda key: np.nan_to_num(systems[key]["validation_score"], nan=-np.inf)
    )
    if name not in systems:
        raise UserError(
            f"method: this study did not train '{name}'. {format_suggestion(name, systems)}"
        )
    if fold is not None and fold not in folds:
        raise UserError(f"fold: this study's folds are {format_list(folds)}.")
    system = systems[name]
    stems = [fold] if fold is not None else ["final"] if system["has_final_model"] else folds
    models = [load_fold_model(directory / name / f"{stem}.safetensors") for stem in stems]
    predictors = [predictor for model in models for predictor in model.predictors]
    inputs = {
        m: system["inputs"][m] for predictor in models[0].predictors for m in predictor.inputs
    }
    extractors = {
        m: ExtractorSpec.from_dict(f["extractor"]) for m, f in inputs.items() if "extractor" in f
    }

    def locate_code(reference: str) -> str:
        if not trust_code:
            raise UserError(
                f"the system '{name}' runs the code '{reference}', which a saved study never "
                "imports unasked. If you trust it, pass --trust-code, or trust_code=True in Python."
            )
        copy = system["code"][reference]
        return str(directory.absolute() / copy) if copy.rpartition(":")[0].endswith(".py") else copy

    for predictor in predictors:
        if "reference" in predictor.details:
            predictor.details["reference"] = locate_code(predictor.details["reference"])
    for modality, extractor in extractors.items():
        if extractor.kind == "custom":
            extractors[modality] = replace(extractor, name=locate_code(extractor.name))
    vector_file = inputs.get("lexical", {}).get("word_vectors")
    return SavedSystem(
        name,
        models,
        extractors,
        WordVectors.load(directory / vector_file) if vector_file else None,
        description["transcriber"] and ExtractorSpec.from_dict(description["transcriber"]),
        description.get("label_settings", {}),
    )


def _read_description(directory: Path) -> dict[str, Any]:
    path = directory / "study.json"
    if not path.is_file():
        raise UserError(
            f"{directory.parent} is not a finished fusion study: it has no models/study.json. "
            "Name a directory such as results/fusion/<study>."
        )
    description = read_json(path)
    require_known_format(description["format"], path)
    return migrate_description(description) if description["format"] == 1 else description
