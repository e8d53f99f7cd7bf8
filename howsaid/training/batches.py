"""Splitting utterances into batches, and collating a batch on the host."""

import math
from collections.abc import Mapping

import numpy as np
import torch

from howsaid.models.batch import Batch, Layout, SequenceBatch
from howsaid.models.functional import gather_sequences
from howsaid.training.inputs import Inputs, Sequences

# Bounds on an inference batch, so that long recordings do not exhaust the memory.
MAX_INFERENCE_UTTERANCES, MAX_INFERENCE_ROWS = 128, 32_768


def draw_training_batches(
    utterance_count: int, batch_size: int, seed: int, epoch: int
) -> list[np.ndarray]:
    """Split a permutation of `utterance_count` indices, which depends on `seed` and `epoch`.

    Sizes are at most `batch_size` and differ by at most one, so no batch is a noisy remainder.

    >>> [len(batch) for batch in draw_training_batches(65, 32, seed=0, epoch=1)]
    [22, 22, 21]
    """
    order = np.random.default_rng([seed, epoch, utterance_count]).permutation(utterance_count)
    return np.array_split(order, math.ceil(utterance_count / batch_size))


def split_inference_batches(inputs: Inputs) -> list[np.ndarray]:
    """Split the indices of `inputs`, in order, into batches of bounded size."""
    row_counts = np.sum([sequences.lengths for sequences in inputs.values()], axis=0)
    costs = np.maximum(row_counts, MAX_INFERENCE_ROWS // MAX_INFERENCE_UTTERANCES)
    batch_indices = (np.cumsum(costs) - costs) // MAX_INFERENCE_ROWS
    boundaries = np.flatnonzero(np.diff(batch_indices)) + 1
    return np.split(np.arange(len(costs)), boundaries) if len(costs) else []


def collate_batch(
    inputs: Inputs, indices: np.ndarray, length_multiples: Mapping[str, int], device: str
) -> Batch:
    """Scale and concatenate the utterances of `inputs` at `indices`, on `device`.

    Each is zero-padded to its modality's entry in `length_multiples`, if there is one.
    """
    return {
        modality: _collate_sequences(sequences, indices, length_multiples.get(modality, 1), device)
        for modality, sequences in inputs.items()
    }


def _collate_sequences(
    sequences: Sequences, indices: np.ndarray, multiple: int, device: str
) -> SequenceBatch:
    lengths, groups = sequences.lengths[indices], sequences.groups[indices]
    padded_lengths = lengths + -lengths % multiple
    sizes = (int(padded_lengths.sum()), int(padded_lengths.max()), multiple)
    layout = Layout(torch.from_numpy(padded_lengths).to(device), *sizes)
    rows = np.concatenate([sequences.arrays[index] for index in indices.tolist()])
    table = torch.from_numpy(np.ascontiguousarray(rows)).to(device)
    if multiple == 1 and sequences.is_unscaled:
        return SequenceBatch(table.float(), layout)
    mean = sequences.mean[groups].astype(np.float32, copy=False)
    arrays = (lengths.cumsum() - lengths, lengths, mean, sequences.scale[groups])
    offsets, true_lengths, shift, scale = (torch.from_numpy(array).to(device) for array in arrays)
    values = gather_sequences(table, offsets, true_lengths, shift, scale, layout)
    return SequenceBatch(values, layout)
