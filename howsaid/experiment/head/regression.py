"""Ridge regression on an encoder's weighted layers, for several training sets at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from howsaid.experiment.head.blocks import MAX_SHARD_ROWS
from howsaid.experiment.head.layers import LayerFeatures, LinearHead
from howsaid.experiment.head.solver import SharedRidge, add_gram_matrix, create_kernel

# Multiples of the feature count. A tie goes to the earlier one.
PENALTIES = (10.0, 4.0, 2.0, 1.0, 0.5, 0.25, 0.1)
LAYER_PENALTY = 0.5
# Layers whose held-out error, plus the floor, is within the tolerance of the best get weight 1.
# Beyond it, the weight falls with this power of the error.
ERROR_FLOOR, ERROR_TOLERANCE, ERROR_EXPONENT = 0.1, 1.05, 12
MIN_RELATIVE_WEIGHT = 0.1
MAX_SAMPLE_ROWS = 1200


@dataclass(frozen=True)
class RidgeProblem:
    """The training sets of a block of folds, for outputs that are labeled on the same rows.

    Attributes:
        features: All rows that any of the training sets holds.
        groups: For each row, the group that inner cross-validation holds it out with.
        is_original: False for an augmented copy, on which nothing is selected.
        row_weights: The weight of each row's squared error.
        shared_indices: The rows that every training set holds.
        label_sets: For each training set, (rows, outputs) float32 labels; NaN outside the set.
    """

    features: LayerFeatures
    groups: np.ndarray
    is_original: np.ndarray
    row_weights: np.ndarray
    shared_indices: np.ndarray
    label_sets: list[np.ndarray]


def sample_indices(indices: np.ndarray) -> np.ndarray:
    """Return a fixed random sample of at most MAX_SAMPLE_ROWS of `indices`, in their order."""
    return indices[np.sort(np.random.default_rng(0).permutation(len(indices))[:MAX_SAMPLE_ROWS])]


def select_hyperparameters(
    problem: RidgeProblem, penalties: Sequence[float]
) -> tuple[np.ndarray, float]:
    """Return layer weights that sum to 1 and the best of `penalties`, from shared rows only."""
    features, indices = problem.features, sample_indices(problem.shared_indices)
    labels, is_original = problem.label_sets[0][indices], problem.is_original[indices]
    row_weights = problem.row_weights[indices]

    def compute_error(kernel: np.ndarray, penalty: float) -> float:
        solver = SharedRidge(kernel, labels, penalty / row_weights)
        scores = solver.predict_held_out(problem.groups[indices])
        return 1 - max(0, _compute_correlation(scores, labels, row_weights * is_original)) ** 2

    kernels = [create_kernel(len(indices)) for _ in range(features.layer_count)]
    for layer, kernel in enumerate(kernels):
        add_gram_matrix(kernel, features.read_scaled_layer(layer, indices), 1)
    errors = ERROR_FLOOR + np.array([compute_error(kernel, LAYER_PENALTY) for kernel in kernels])
    weights = np.minimum(1, ERROR_TOLERANCE * errors.min() / errors) ** ERROR_EXPONENT
    weights[weights < MIN_RELATIVE_WEIGHT] = 0
    weights = (weights / weights.sum()).astype(np.float32)
    combined = np.tensordot(weights, kernels, 1)
    return weights, min(penalties, key=lambda penalty: compute_error(combined, penalty))


def fit_ridges(
    problem: RidgeProblem, layer_weights: np.ndarray, penalty: float
) -> tuple[list[LinearHead], np.ndarray]:
    """Return a head for each training set of `problem`, and a held-out score for each row.

    Args:
        problem: The data.
        layer_weights: The weight of each layer's Gram matrix.
        penalty: The ridge penalty, as a multiple of the feature count.
    """
    features, shared, label_sets = problem.features, problem.shared_indices, problem.label_sets
    row_count, output_count = label_sets[0].shape
    others = np.setdiff1d(np.arange(row_count), shared)
    shard_count = min(len(shared), math.ceil(row_count / MAX_SHARD_ROWS))
    layers = np.flatnonzero(layer_weights).tolist()
    held_out = np.empty_like(label_sets[0])
    shape = (features.layer_count, features.layer_width, output_count * len(label_sets))
    weight, bias = np.zeros(shape, np.float32), np.zeros(shape[-1], np.float32)
    for shard in range(shard_count):
        shared_part, other_part = shared[shard::shard_count], others[shard::shard_count]
        indices = np.concatenate([shared_part, other_part])
        kernel = create_kernel(len(indices))
        for layer in layers:
            add_gram_matrix(
                kernel, features.read_scaled_layer(layer, indices), layer_weights[layer]
            )
        penalties = penalty / shard_count / problem.row_weights[indices]
        solver = SharedRidge(kernel, label_sets[0][shared_part], penalties)
        del kernel
        held_out[indices] = solver.predict_held_out(problem.groups[shared_part])
        duals = solver.compute_duals([labels[other_part] for labels in label_sets]) / shard_count
        bias += duals.sum(axis=0)
        for layer in layers:
            scale = features.column_scales[:, None] * layer_weights[layer] / features.layer_width
            weight[layer] += scale * (features.read_scaled_layer(layer, indices).T @ duals)
    weights = np.hsplit(weight.reshape(-1, len(bias)), len(label_sets))
    return list(map(LinearHead, weights, np.split(bias, len(label_sets)), strict=True)), held_out


def _compute_correlation(scores: np.ndarray, labels: np.ndarray, row_weights: np.ndarray) -> float:
    """Return the weighted cosine of `scores` and the centered `labels`; 0 if one is all zero."""
    scores, labels = (values * np.sqrt(row_weights)[:, None] for values in (scores, labels))
    norm = np.linalg.norm(scores) * np.linalg.norm(labels)
    return float(np.vdot(scores, labels) / norm) if norm else 0
