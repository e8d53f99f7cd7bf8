"""Standardized layer statistics of some utterances, and the linear maps that read them."""

from dataclasses import dataclass
from itertools import batched

import numpy as np
from scipy import linalg

from howsaid.experiment.preprocessing import MAX_Z_SCORE
from howsaid.training.inputs import Sequences

CHUNK_ROW_COUNT = 256
# Standard deviations over time are noisier than means, so they get this share of a layer's weight.
STD_SHARE = 0.25
COMPONENT_COUNT, PROJECTED_LAYER_COUNT = 32, 4


@dataclass(frozen=True)
class LayerFeatures:
    """`sequences` has one step per utterance, with `layer_count` layers side by side.

    With `includes_std`, a layer holds means over time and then as many standard deviations.
    """

    sequences: Sequences
    layer_count: int
    includes_std: bool = False

    @property
    def layer_width(self) -> int:
        return self.sequences.width // self.layer_count

    @property
    def column_scales(self) -> np.ndarray:
        """The factor of each of a layer's z-scores in the ridge; their mean square is 1."""
        weights = [2 * (1 - STD_SHARE), 2 * STD_SHARE] if self.includes_std else [1]
        return np.repeat(np.sqrt(weights, dtype=np.float32), self.layer_width // len(weights))

    def read_scaled_layer(self, layer: int, indices: np.ndarray) -> np.ndarray:
        """Return `read_layer(layer, indices)` times `column_scales`."""
        return self.read_layer(layer, indices) * self.column_scales

    def read_layer(self, layer: int, indices: np.ndarray) -> np.ndarray:
        """Return the float32 z-scores of `layer` for the utterances at `indices`."""
        columns = slice(layer * self.layer_width, (layer + 1) * self.layer_width)
        return _read_z_scores(self.sequences, indices, columns)

    def fit_projection(self, indices: np.ndarray) -> np.ndarray:
        """Return the principal axes of the utterances at `indices`, for `apply_projection`.

        The result is (layers, width, components) for a few layers, since all would make large
        files. The components keep their relative variances, whose mean is 1.
        """
        layers = _space_layers(self.layer_count, min(PROJECTED_LAYER_COUNT, self.layer_count))
        values = np.hstack([self.read_layer(layer, indices) for layer in layers])
        values -= values.mean(axis=0)
        count = min(COMPONENT_COUNT, len(values))
        variances, vectors = linalg.eigh(
            values @ values.T, subset_by_index=(len(values) - count, len(values) - 1)
        )
        # Few distinct inputs, such as two sentences, leave components of rounding error only.
        is_kept = variances > 1e-4 * max(variances[-1], 1)
        axes = np.zeros((values.shape[1], COMPONENT_COUNT), np.float32)
        if is_kept.any():
            scale = np.sqrt(COMPONENT_COUNT * len(values) / variances[is_kept].sum())
            kept_axes = values.T @ (vectors[:, is_kept] / np.sqrt(variances[is_kept]))
            axes[:, : is_kept.sum()] = scale * kept_axes[:, ::-1]
        return axes.reshape(len(layers), self.layer_width, COMPONENT_COUNT)


@dataclass(frozen=True)
class LinearHead:
    """Maps the z-scores of all layers to outputs. `weight` is (features, outputs)."""

    weight: np.ndarray
    bias: np.ndarray

    def compute_scores(self, sequences: Sequences) -> np.ndarray:
        """Return the (utterances, outputs) scores of `sequences`."""
        scores = np.empty((len(sequences), len(self.bias)), np.float32)
        for chunk in batched(range(len(sequences)), CHUNK_ROW_COUNT, strict=False):
            indices = np.array(chunk)
            scores[indices] = _read_z_scores(sequences, indices, slice(None)) @ self.weight
        return scores + self.bias

    def rescale_scores(self, factors: np.ndarray, offsets: np.ndarray) -> LinearHead:
        """Return the head whose scores are this one's times `factors` plus `offsets`."""
        return LinearHead(self.weight * factors, self.bias * factors + offsets)


def apply_projection(sequences: Sequences, projection: np.ndarray) -> np.ndarray:
    """Return the principal components of `sequences`, given the result of `fit_projection`."""
    features = LayerFeatures(sequences, sequences.width // projection.shape[1])
    layers, indices = (
        _space_layers(features.layer_count, len(projection)),
        np.arange(len(sequences)),
    )
    pairs = zip(layers, projection, strict=True)
    return np.sum([features.read_layer(layer, indices) @ axes for layer, axes in pairs], axis=0)


def _space_layers(layer_count: int, selected_count: int) -> list[int]:
    """Return `selected_count` evenly spaced indices of layers, ending with the last.

    >>> _space_layers(13, 4)
    [3, 6, 9, 12]
    """
    return [((index + 1) * layer_count - 1) // selected_count for index in range(selected_count)]


def _read_z_scores(sequences: Sequences, indices: np.ndarray, columns: slice) -> np.ndarray:
    values = np.array([sequences.arrays[index][0, columns] for index in indices], np.float32)
    groups = sequences.groups[indices] if len(sequences.mean) > 1 else 0
    values -= sequences.mean[:, columns][groups]
    values /= sequences.std[:, columns][groups]
    return values.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=values)
