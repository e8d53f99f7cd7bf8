"""Compiled loops that count pairs of utterances by their distance.

Bin k holds the distances above edge k - 1, up to and including edge k. A labeling gives each
utterance a class code from 0 up, or -1 to exclude it. Each kernel counts, for every labeling, the
same-class pairs in each bin.

Indices in inner loops are unsigned, which avoids numba's check for negative ones.
"""

import numpy as np
from numba import uint64

from howsaid.jit import compile_kernel

# Above this class count, a table of prefix counts costs more than a sliding window.
MAX_TABLE_CLASSES = 200


@compile_kernel
def count_sorted_pairs(
    values: np.ndarray,
    order: np.ndarray,
    finite_counts: np.ndarray,
    edges: np.ndarray,
    labelings: np.ndarray,
    class_counts: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count the pairs of sorted scalars without visiting them.

    For each edge, an utterance is more distant than the edge from a prefix of the sorted order.
    The prefix lengths do not depend on labels, so every labeling reuses them.

    Args:
        values: `SortedScalars.values`.
        order: `SortedScalars.order`.
        finite_counts: `SortedScalars.finite_counts`.
        edges: (features, bins - 1) finite inner edges.
        labelings: (labelings, utterances) class codes.
        class_counts: (labelings,) number of classes.
        counts: (features, labelings, bins) output.
    """
    size, edge_count = values.shape[1], edges.shape[1]
    prefix_lengths = np.empty((edge_count + 1, size + 1), np.uint32)
    # Row 0 represents an edge below zero, which all distances exceed.
    for i in range(size + 1):
        prefix_lengths[0, i] = i
    padded = np.empty(size + 1)
    labels = np.empty(size, np.uint32)
    table = np.empty((MAX_TABLE_CLASSES + 2) * (size + 1), np.uint32)
    exceeding = np.zeros(edge_count + 2, np.int64)
    for feature in range(len(values)):
        count = finite_counts[feature]
        for i in range(count):
            padded[i] = values[feature, i]
        padded[count] = np.inf
        _find_prefix_lengths(padded, count, edges[feature], prefix_lengths)
        for labeling in range(len(labelings)):
            for i in range(count):
                labels[i] = labelings[labeling, uint64(order[feature, i])] + 1
            class_count = class_counts[labeling]
            if class_count <= MAX_TABLE_CLASSES:
                _count_pairs_by_table(labels, count, class_count, prefix_lengths, table, exceeding)
            else:
                _count_pairs_by_window(labels, count, class_count, prefix_lengths, exceeding)
            for k in range(edge_count + 1):
                counts[feature, labeling, k] = exceeding[k] - exceeding[k + 1]


@compile_kernel
def _find_prefix_lengths(
    values: np.ndarray, count: int, edges: np.ndarray, prefix_lengths: np.ndarray
) -> None:
    """Advance two pointers for each edge.

    Each step moves one pointer without a branch, and the edges are interleaved to hide the latency
    of the comparison. The infinity after the last value stops the right pointer.
    """
    left_pointers = np.zeros(len(edges), np.uint64)
    for step in range(2 * count):
        for k in range(len(edges)):
            left = left_pointers[k]
            right = uint64(step) - left
            prefix_lengths[k + 1, right] = left
            left_pointers[k] = left + uint64(values[right] - values[left] > edges[k])


@compile_kernel
def _count_pairs_by_table(
    labels: np.ndarray,
    count: int,
    class_count: int,
    prefix_lengths: np.ndarray,
    table: np.ndarray,
    exceeding: np.ndarray,
) -> None:
    """Look up the count of each utterance's class in its prefix. Label 0 is excluded."""
    width = uint64(count + 1)
    for i in range(count + 1):
        table[i] = 0
    # Two classes per pass halve the number of passes.
    for label in range(1, class_count + 1, 2):
        first_offset, second_offset = uint64(label) * width, uint64(label + 1) * width
        first_count = second_count = 0
        for i in range(count):
            table[first_offset + uint64(i)] = first_count
            table[second_offset + uint64(i)] = second_count
            first_count += labels[i] == label
            second_count += labels[i] == label + 1
    last = len(prefix_lengths) - 1
    for k in range(0, last + 1, 4):
        k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        sum0 = sum1 = sum2 = sum3 = 0
        for i in range(count):
            offset = uint64(labels[i]) * width
            sum0 += table[offset + prefix_lengths[k, i]]
            sum1 += table[offset + prefix_lengths[k1, i]]
            sum2 += table[offset + prefix_lengths[k2, i]]
            sum3 += table[offset + prefix_lengths[k3, i]]
        exceeding[k], exceeding[k1], exceeding[k2], exceeding[k3] = sum0, sum1, sum2, sum3


@compile_kernel
def _count_pairs_by_window(
    labels: np.ndarray,
    count: int,
    class_count: int,
    prefix_lengths: np.ndarray,
    exceeding: np.ndarray,
) -> None:
    for k in range(len(prefix_lengths)):
        prefix_counts = np.zeros(class_count + 1, np.int64)
        left = total = 0
        for i in range(count):
            while left < prefix_lengths[k, i]:
                prefix_counts[labels[left]] += labels[left] > 0
                left += 1
            total += prefix_counts[labels[i]]
        exceeding[k] = total


@compile_kernel
def count_vector_pairs(
    columns: np.ndarray, edges: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> None:
    """Count the pairs of one vector feature, visiting each once and storing none.

    Args:
        columns: (length, utterances) finite values.
        edges: (bins - 1,) inner edges.
        labels: (utterances, labelings) class codes.
        counts: (bins, labelings) array to add to.
    """
    size, labeling_count = labels.shape
    distances = np.empty(size)
    bins = np.empty(size, np.uint64)
    row_labels = np.empty(labeling_count, np.int32)
    row_counts = np.zeros(counts.shape, np.int32)
    for i in range(size):
        _compute_row_distances(columns, i, distances)
        for j in range(i):
            bins[j] = 0
        for edge in edges:
            for j in range(i):
                bins[j] += uint64(distances[j] > edge)
        for m in range(labeling_count):
            # Two excluded utterances must not compare equal.
            row_labels[m] = labels[i, m] if labels[i, m] >= 0 else -2
        for j in range(i):
            k = bins[j]
            for m in range(labeling_count):
                row_counts[k, m] += labels[j, m] == row_labels[m]
        for k in range(len(row_counts)):
            for m in range(labeling_count):
                counts[k, m] += row_counts[k, m]
                row_counts[k, m] = 0


@compile_kernel
def _compute_row_distances(columns: np.ndarray, i: int, distances: np.ndarray) -> None:
    """Write the distances from utterance `i` to utterances 0 to `i` - 1 into `distances`."""
    for j in range(i):
        distances[j] = 0
    for dimension in range(len(columns)):
        value = columns[dimension, i]
        for j in range(i):
            distances[j] += (columns[dimension, j] - value) ** 2
    for j in range(i):
        distances[j] = np.sqrt(distances[j])


@compile_kernel
def compute_all_distances(columns: np.ndarray) -> np.ndarray:
    """Return the distance of every pair of utterances in the (length, utterances) `columns`."""
    size = columns.shape[1]
    distances = np.empty(size * (size - 1) // 2)
    for i in range(size):
        _compute_row_distances(columns, i, distances[i * (i - 1) // 2 :])
    return distances


@compile_kernel
def compute_max_distance(columns: np.ndarray) -> float:
    """Return the largest distance between utterances in the (length, utterances) `columns`."""
    distances, max_distance = np.empty(columns.shape[1]), 0.0
    for i in range(len(distances)):
        _compute_row_distances(columns, i, distances)
        for j in range(i):
            max_distance = max(max_distance, distances[j])
    return max_distance
