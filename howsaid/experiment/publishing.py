"""Writing a study's models/ directory, which is all that prediction needs on any machine."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from howsaid.experiment.inputs import InputSpec
from howsaid.experiment.model_io import FORMAT, serialize_target
from howsaid.experiment.spec import FINAL_FOLD, JobOutputs, Study, find_model_path
from howsaid.features.spec import ExtractorSpec
from howsaid.registry import compute_source_digest, list_source_files
from howsaid.storage import update_directory, write_json


def publish_models(
    study: Study,
    outputs: Mapping[str, JobOutputs],
    validation_scores: Mapping[str, float],
    transcriber: ExtractorSpec | None,
    models_directory: Path,
) -> None:
    """Copy each system's models, word vectors and users' code, and describe them in study.json.

    Args:
        study: The study.
        outputs: By system name, the outputs of its jobs.
        validation_scores: By system name, the mean over folds.
        transcriber: The model with which `predict` transcribes by default.
        models_directory: The directory to write.
    """
    with update_directory(models_directory) as directory:
        vector_files: dict[Path, str] = {}
        systems = {}
        for name, system in study.systems.items():
            (directory / name).mkdir()
            for fold in study.folds:
                shutil.copyfile(
                    find_model_path(outputs[name].folds, fold.number),
                    directory / name / f"{fold.number}.safetensors",
                )
            if final := outputs[name].final:
                shutil.copyfile(
                    find_model_path([final], FINAL_FOLD), directory / name / "final.safetensors"
                )
            references = [system.method] * system.is_user_model
            references += [
                s.extractor.name
                for s in system.inputs.values()
                if s.extractor and s.kind == "custom"
            ]
            systems[name] = {
                "method": system.method,
                "validation_score": validation_scores[name],
                "inputs": {
                    m: _publish_input(study, spec, vector_files, directory)
                    for m, spec in system.inputs.items()
                },
                "has_final_model": final is not None,
                "code": {reference: _copy_code(reference, directory) for reference in references},
            }
        description = {
            "format": FORMAT,
            "target": serialize_target(study.target),
            "label_settings": study.settings.label_settings,
            "folds": [fold.number for fold in study.folds],
            "systems": systems,
            "transcriber": transcriber and transcriber.to_dict(),
        }
        write_json(description, directory / "study.json")


def _publish_input(
    study: Study, spec: InputSpec, vector_files: dict[Path, str], directory: Path
) -> dict[str, Any]:
    if spec.extractor:
        names = study.utterances.list_feature_names(spec) if spec.kind == "stored" else []
        return {"extractor": replace(spec.extractor, feature_names=tuple(names)).to_dict()}
    if not spec.word_vectors:
        return {}
    if spec.word_vectors not in vector_files:
        name = vector_files[spec.word_vectors] = f"words{len(vector_files) or ''}.safetensors"
        study.utterances.load_word_vectors(spec).save(directory / name)
    return {"word_vectors": vector_files[spec.word_vectors]}


def _copy_code(reference: str, directory: Path) -> str:
    """Copy the source files of `reference`, and return a reference relative to `directory`.

    A module of an installed package is imported from there, and is not copied.
    """
    module_name, _, class_name = reference.rpartition(":")
    if not module_name.endswith(".py"):
        return reference
    paths, destination = (
        list_source_files(reference),
        Path("code", compute_source_digest(reference)),
    )
    for path in paths:
        copy = directory / destination / path.relative_to(paths[0].parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return f"{(destination / paths[0].name).as_posix()}:{class_name}"
