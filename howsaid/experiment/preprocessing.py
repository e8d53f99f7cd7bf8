"""Scaling and selecting features, fitted on training speakers or on each speaker's own audio."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from howsaid.errors import UserError
from howsaid.experiment.dataset import LAYERS, Dataset
from howsaid.experiment.estimators.base import FoldData, Predictor
from howsaid.experiment.inputs import TFIDF, WORDS
from howsaid.experiment.spec import SystemSpec
from howsaid.targets.base import Target
from howsaid.training.inputs import Sequences

CHUNK_VALUE_COUNT = 2_000_000
# A functional that hardly varies in training can be thousands of standard deviations off later.
MAX_Z_SCORE = 6
# Extractors whose arrays can hold NaN, which is imputed with the mean.
INCOMPLETE_KINDS = ("opensmile", "initial")


def compute_moments(arrays: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (1, width) mean and standard deviation over all steps of `arrays`, without NaN."""
    count, total, squares = np.zeros((3, arrays[0].shape[1]))
    # Shifting by a typical value keeps the sum of squares exact for large features.
    shift = np.nan_to_num(arrays[0][0].astype(float))
    chunks = np.cumsum([array.size for array in arrays]) // CHUNK_VALUE_COUNT
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(chunks)) + 1, len(arrays)]):
        values = np.concatenate(arrays[start:stop], dtype=float) - shift
        is_missing = np.isnan(values)
        if is_missing.any():
            values[is_missing] = 0
            count -= is_missing.sum(axis=0)
        count += len(values)
        total += values.sum(axis=0)
        squares += np.einsum("ij,ij->j", values, values)
    count = np.maximum(count, 1)
    offset = total / count
    std = np.sqrt(np.maximum(squares / count - offset**2, 0))
    mean = shift + offset
    std[std <= 1e-6 * np.abs(mean)] = 1
    return mean[None].astype(np.float32), std[None].astype(np.float32)


def holds_vectors(dataset: Dataset, modality: str, array_name: str) -> bool:
    """Tell whether the array `array_name` of `modality` is one step in every row of `dataset`."""
    if array_name in (LAYERS, "values"):
        return all(len(array) == 1 for array in dataset.get_arrays(modality, array_name))
    return False


def fit_preprocessing(
    system: SystemSpec, fold: FoldData, target: Target, summarize: bool = False
) -> Predictor:
    """Return a predictor with only `system`'s preprocessing, fitted on `fold`'s training rows.

    With `summarize`, a sequence becomes one vector: its mean and standard deviation over time.
    """
    assert system.estimator
    inputs = {modality: spec.array_name for modality, spec in system.inputs.items()}
    details: dict[str, Any] = {"scaling": system.settings.scaling, "summarized": [], "clipped": []}
    predictor = Predictor(system.estimator, inputs, details, {})
    for modality, spec in system.inputs.items():
        if spec.array_name == TFIDF:
            continue
        if summarize and not holds_vectors(fold.dataset, modality, spec.array_name):
            details["summarized"].append(modality)
        if summarize or spec.kind in INCOMPLETE_KINDS:
            details["clipped"].append(modality)
        if (spec.array_name != WORDS or summarize) and not _is_scaled_by_speaker(
            predictor, modality
        ):
            mean, std = compute_moments(_get_arrays(predictor, modality, fold.train))
            predictor.tensors.update({f"{modality}.mean": mean, f"{modality}.std": std})
    if selection := system.settings.feature_selection:
        # Imported on use: it compiles with numba.
        from howsaid.experiment.feature_selection import select_columns

        is_original = fold.train.copy_indices == 0
        sequences = _scale_arrays(predictor, "acoustic", fold.train)
        predictor.tensors["acoustic.columns"] = select_columns(
            sequences.select_rows(np.flatnonzero(is_original)),
            fold.train_labels[is_original],
            target,
            selection.feature_count,
        )
    return predictor


def prepare_sequences(predictor: Predictor, modality: str, dataset: Dataset) -> Sequences:
    """Apply `predictor`'s preprocessing to `modality` of `dataset`."""
    sequences = _scale_arrays(predictor, modality, dataset)
    if (columns := predictor.tensors.get(f"{modality}.columns")) is not None:
        arrays = [array[:, columns] for array in sequences.arrays]
        mean, std = sequences.mean[:, columns], sequences.std[:, columns]
        sequences = replace(sequences, arrays=arrays, mean=mean, std=std)
    if modality not in predictor.details["clipped"]:
        return sequences
    lengths = [len(array) for array in sequences.arrays]
    values = np.concatenate([sequences.get_scaled(index) for index in range(len(lengths))])
    values = np.nan_to_num(values, copy=False).clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=values)
    return Sequences.from_unscaled(np.split(values, np.cumsum(lengths)[:-1]))


def _is_scaled_by_speaker(predictor: Predictor, modality: str) -> bool:
    return predictor.details["scaling"] == "speaker" and modality == "acoustic"


def _get_arrays(predictor: Predictor, modality: str, dataset: Dataset) -> list[np.ndarray]:
    arrays = dataset.get_arrays(modality, predictor.inputs[modality])
    if modality not in predictor.details["summarized"]:
        return arrays
    steps = (array.astype(np.float32) for array in arrays)
    return [np.concatenate([values.mean(0), values.std(0)])[None] for values in steps]


def _scale_arrays(predictor: Predictor, modality: str, dataset: Dataset) -> Sequences:
    arrays = _get_arrays(predictor, modality, dataset)
    if _is_scaled_by_speaker(predictor, modality):
        # Each augmented copy of a speaker is scaled apart, as a noisy test speaker would be.
        keys = pd.DataFrame({"speaker": dataset.speakers, "copy": dataset.copy_indices})
        groups, moments = np.empty(len(arrays), int), []
        for group, indices in enumerate(keys.groupby(list(keys)).indices.values()):
            groups[indices] = group
            moments.append(compute_moments([arrays[index] for index in indices]))
        means, stds = zip(*moments, strict=True)
        return Sequences(arrays, np.concatenate(means), np.concatenate(stds), groups)
    if (mean := predictor.tensors.get(f"{modality}.mean")) is None:
        return Sequences.from_unscaled(arrays)
    if arrays[0].shape[1] != mean.shape[1]:
        raise UserError(
            f"the {modality} features have width {arrays[0].shape[1]}, but the model was trained "
            f"on width {mean.shape[1]}."
        )
    return Sequences(arrays, mean, predictor.tensors[f"{modality}.std"], np.zeros(len(arrays), int))
