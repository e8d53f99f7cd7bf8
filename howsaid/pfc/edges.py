"""The edges of distance bins. They depend on neither the labels nor the row order."""

import numpy as np

from howsaid.pfc import kernels
from howsaid.pfc.binning import Binning
from howsaid.pfc.feature_set import SortedScalars

# Distances that equal an edge do so only up to rounding once a feature is scaled or shifted.
# Moving each edge by this relative offset keeps them all on one side.
EDGE_OFFSET = 2.0**-20
MIN_SCALAR_SAMPLE_SIZE, MIN_VECTOR_SAMPLE_SIZE = 64, 256


def compute_scalar_edges(scalars: SortedScalars, binning: Binning) -> np.ndarray:
    """Return the (features, bin_count - 1) inner edges of `binning` for `scalars`."""
    bin_count = binning.bin_count
    edges = np.zeros((len(scalars.values), bin_count - 1))
    for count in np.unique(scalars.finite_counts[scalars.finite_counts > 1]):
        rows = np.flatnonzero(scalars.finite_counts == count)
        if binning.method == "width":
            ranges = scalars.values[rows, count - 1] - scalars.values[rows, 0]
            edges[rows] = _compute_width_edges(ranges, bin_count)
        else:
            ranks = _select_ranks(count, bin_count, MIN_SCALAR_SAMPLE_SIZE)
            sample = scalars.values[np.ix_(rows, ranks)]
            lower, upper = np.triu_indices(len(ranks), 1)
            distances = sample.take(upper, 1) - sample.take(lower, 1)
            edges[rows] = _compute_quantile_edges(distances, bin_count)
    return edges


def compute_vector_edges(vectors: np.ndarray, binning: Binning) -> np.ndarray:
    """Return the inner edges of `binning` for finite (utterances, length) `vectors`."""
    bin_count = binning.bin_count
    if len(vectors) < 2:
        return np.zeros(bin_count - 1)
    if binning.method == "width":
        max_distance = kernels.compute_max_distance(transpose_vectors(vectors))
        return _compute_width_edges(np.array([max_distance]), bin_count)[0]
    order = np.lexsort(vectors.T[::-1])
    sample = vectors[order[_select_ranks(len(vectors), bin_count, MIN_VECTOR_SAMPLE_SIZE)]]
    distances = kernels.compute_all_distances(transpose_vectors(sample))
    return _compute_quantile_edges(distances[None], bin_count)[0]


def transpose_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` as the contiguous (length, utterances) array that the kernels take."""
    return np.array(vectors.T, float, order="C")


def _select_ranks(value_count: int, bin_count: int, min_sample_size: int) -> np.ndarray:
    """Return evenly spaced ranks, symmetric about the median, whose distances represent all.

    >>> _select_ranks(100, 2, 4).tolist(), _select_ranks(3, 2, 4).tolist()
    ([12, 37, 62, 87], [0, 1, 2])
    """
    sample_size = max(min_sample_size, 2 * bin_count)
    if value_count <= sample_size:
        return np.arange(value_count)
    lower = (2 * np.arange(sample_size // 2) + 1) * value_count // (2 * sample_size)
    return np.concatenate([lower, value_count - 1 - lower[::-1]])


def _compute_width_edges(max_distances: np.ndarray, bin_count: int) -> np.ndarray:
    """A distance on an edge belongs to the bin above it, as in `numpy.histogram`."""
    return np.outer(max_distances, np.arange(1, bin_count) / bin_count * (1 - EDGE_OFFSET))


def _compute_quantile_edges(distances: np.ndarray, bin_count: int) -> np.ndarray:
    """A distance on an edge belongs to the bin below it, so that frequent zeros get their own."""
    distances.sort(axis=1)
    ranks = (np.arange(1, bin_count) * distances.shape[1] - 1) // bin_count
    return distances[:, ranks] * (1 + EDGE_OFFSET)
