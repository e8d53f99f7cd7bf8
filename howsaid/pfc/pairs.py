"""Exact histograms of the distances between utterances of the same class.

A labeling is a row of class codes, or of `design.EXCLUDED`. One of all zeros counts every pair.
"""

from collections.abc import Iterator

import numpy as np

from howsaid.pfc import kernels
from howsaid.pfc.binning import Binning
from howsaid.pfc.edges import compute_scalar_edges, compute_vector_edges, transpose_vectors
from howsaid.pfc.feature_set import FeatureSet, SortedScalars, find_finite_rows

# Small enough that a block of features stays in the CPU cache between steps.
BLOCK_CELL_COUNT = 2**17


def compute_histograms(
    features: FeatureSet, labelings: np.ndarray, binning: Binning
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield (features, bins - 1) edges and (features, labelings, bins) counts, block by block.

    Args:
        features: The features, whose order the blocks follow.
        labelings: (labelings, utterances) class codes.
        binning: The bins.
    """
    labelings = np.ascontiguousarray(labelings, np.int32)
    bin_count = binning.bin_count
    cell_count = max(features.utterance_count, len(labelings) * bin_count, 2 * bin_count**2, 2048)
    for block in features.iterate_scalar_blocks(max(BLOCK_CELL_COUNT // cell_count, 1)):
        scalars = SortedScalars.from_block(block)
        edges = compute_scalar_edges(scalars, binning)
        yield edges, count_scalar_pairs(scalars, edges, labelings)
    for vectors in features.vectors:
        edges = compute_vector_edges(vectors[find_finite_rows(vectors)], binning)
        yield edges[None], count_vector_pairs(vectors, edges, labelings)[None]


def count_scalar_pairs(
    scalars: SortedScalars, edges: np.ndarray, labelings: np.ndarray
) -> np.ndarray:
    """Return (features, labelings, bins) counts of same-class pairs.

    Args:
        scalars: The features.
        edges: (features, bins - 1) inner edges.
        labelings: (labelings, utterances) class codes.
    """
    labelings = np.ascontiguousarray(labelings, np.int32)
    counts = np.empty((len(edges), len(labelings), edges.shape[1] + 1), np.int64)
    # The kernel's pointers stop at an infinite distance, so every edge must be finite.
    edges = edges.clip(0, np.finfo(float).max)
    class_counts = labelings.max(axis=1) + 1
    kernels.count_sorted_pairs(
        scalars.values, scalars.order, scalars.finite_counts, edges, labelings, class_counts, counts
    )
    return counts


def count_vector_pairs(vectors: np.ndarray, edges: np.ndarray, labelings: np.ndarray) -> np.ndarray:
    """Return (labelings, bins) counts of same-class pairs.

    Args:
        vectors: (utterances, length) values of one feature.
        edges: (bins - 1,) inner edges.
        labelings: (labelings, utterances) class codes.
    """
    is_finite = find_finite_rows(vectors)
    counts = np.zeros((len(edges) + 1, len(labelings)), np.int64)
    labels = np.ascontiguousarray(labelings.T[is_finite], np.int32)
    kernels.count_vector_pairs(transpose_vectors(vectors[is_finite]), edges, labels, counts)
    return np.ascontiguousarray(counts.T)
