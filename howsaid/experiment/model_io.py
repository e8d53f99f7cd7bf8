"""A fold's model as a file: safetensors, with a JSON description in its header."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from howsaid.errors import UserError
from howsaid.experiment.estimators.base import Predictor
from howsaid.experiment.fold_model import FoldModel
from howsaid.experiment.format1 import migrate_model
from howsaid.models.prefixes import add_prefix, strip_prefix
from howsaid.registry import load_component
from howsaid.storage import write_atomically
from howsaid.targets.base import TARGETS, Target

FORMAT = 2


def require_known_format(format_number: Any, path: Path) -> None:
    """Refuse the file at `path` if its `format_number` is of a later release."""
    if format_number not in range(1, FORMAT + 1):
        raise UserError(
            f"{path} has format {format_number}, and this howsaid reads formats 1 to {FORMAT}. "
            "Upgrade howsaid."
        )


def serialize_target(target: Target) -> dict[str, Any]:
    """Return `target` as a JSON object."""
    return {"task": target.task, **asdict(target)}  # type: ignore[call-overload]


def deserialize_target(fields: dict[str, Any]) -> Target:
    """Rebuild a target from the `fields` that `serialize_target` gave."""
    arguments = {key: value for key, value in fields.items() if key != "task"}
    return load_component(TARGETS[fields["task"]])(**arguments | {"names": tuple(fields["names"])})


def save_fold_model(model: FoldModel, path: Path) -> None:
    """Write `model` to `path`."""
    predictors = [
        {"estimator": predictor.estimator, "inputs": predictor.inputs, "details": predictor.details}
        for predictor in model.predictors
    ]
    header = {"format": FORMAT, "target": serialize_target(model.target), "predictors": predictors}
    tensors = {"label.offset": model.label_offset, "label.scale": model.label_scale}
    for index, predictor in enumerate(model.predictors):
        tensors |= add_prefix(f"part{index}", predictor.tensors)
    contiguous = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(contiguous, {"howsaid": json.dumps(header)}))


def load_fold_model(path: Path) -> FoldModel:
    """Read the model at `path`, of any released format."""
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})["howsaid"])
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    except (OSError, SafetensorError, KeyError) as error:
        raise UserError(
            f"{path} is missing or is not a complete model ({error}). Copy the study's directory "
            "again."
        ) from error
    require_known_format(header["format"], path)
    if header["format"] == 1:
        header, tensors = migrate_model(header, tensors)
    predictors = [
        Predictor(**fields, tensors=strip_prefix(f"part{index}", tensors))
        for index, fields in enumerate(header["predictors"])
    ]
    target = deserialize_target(header["target"])
    return FoldModel(target, predictors, tensors["label.offset"], tensors["label.scale"])
