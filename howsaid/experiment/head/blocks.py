"""Blocks of consecutive folds, which share the fitting on the rows that all of them train on."""

from collections.abc import Sequence

import numpy as np

from howsaid.experiment.splits.base import Fold

BLOCK_COUNT = 4
# A block with more rows averages the heads of equal shards, so its cost grows linearly.
MAX_SHARD_ROWS = 12_000


def split_into_blocks(fold_count: int) -> list[np.ndarray]:
    """Return the fold indices of each block. Under two folds per block, each fold is its own.

    >>> [len(block) for block in split_into_blocks(10)], len(split_into_blocks(7))
    ([3, 3, 2, 2], 7)
    """
    block_count = BLOCK_COUNT if fold_count >= 2 * BLOCK_COUNT else fold_count
    return np.array_split(np.arange(fold_count), block_count)


def find_shared_rows(folds: Sequence[Fold]) -> dict[int, np.ndarray]:
    """Return, by fold number, the rows that are training rows in every fold of its block."""
    shared_rows: dict[int, np.ndarray] = {}
    for block in split_into_blocks(len(folds)):
        held_out = [g for i in block for g in (*folds[i].validation_groups, *folds[i].test_groups)]
        rows = np.flatnonzero(~np.isin(folds[0].row_groups, held_out))
        shared_rows |= {folds[index].number: rows for index in block}
    return shared_rows
