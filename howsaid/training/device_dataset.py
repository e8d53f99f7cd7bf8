"""Training and validation sets in a device's memory, from which a stack gathers its batches."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from howsaid.models.batch import Batch, Layout, SequenceBatch
from howsaid.models.functional import gather_sequences
from howsaid.targets.base import Target
from howsaid.training.inputs import LabeledInputs, Sequences

# The example that pads short batches. It has no steps, and its labels are NaN.
PADDING_EXAMPLE = 0
UPLOAD_CHUNK_VALUES = 1 << 24

# For each modality, the row count and the maximum length of a stack's batch.
BatchShape = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class DeviceSequences:
    """One modality of all examples. `table` holds each distinct array once, unscaled."""

    table: Tensor
    offsets: Tensor
    lengths: Tensor
    groups: Tensor
    mean: Tensor
    scale: Tensor
    host_lengths: np.ndarray


class DeviceDataset:
    """The utterances of `datasets`, numbered consecutively as examples, on `device`.

    An utterance in several folds is one example in each, with that fold's scaling and label
    weights, but its features are stored once.
    """

    def __init__(
        self,
        datasets: Sequence[LabeledInputs],
        modalities: Iterable[str],
        target: Target,
        device: str,
    ) -> None:
        # The references keep the ids in `first_examples` valid.
        self.datasets, self.target = datasets, target
        starts = np.cumsum([PADDING_EXAMPLE + 1, *(len(dataset.labels) for dataset in datasets)])
        self.first_examples = dict(zip(map(id, datasets), starts.tolist(), strict=False))
        labels = [target.weight_labels(dataset.labels) for dataset in datasets]
        padding = np.full((1, target.output_size), np.nan, np.float32)
        self.labels = torch.from_numpy(np.concatenate([padding, *labels])).to(device)
        self.sequences = {
            modality: _upload_sequences([dataset.inputs[modality] for dataset in datasets], device)
            for modality in modalities
        }

    def create_schedule(
        self, batch_lists: Sequence[tuple[LabeledInputs, list[np.ndarray]]]
    ) -> np.ndarray:
        """Return the (steps, models, batch_size) examples that a stack reads.

        `batch_lists` holds each model's dataset, and its batches as indices into that dataset.
        """
        step_count = max(len(batches) for _, batches in batch_lists)
        sizes = [np.array([len(batch) for batch in batches]) for _, batches in batch_lists]
        batch_size = max(batch_sizes.max() for batch_sizes in sizes)
        schedule = np.full((step_count, len(batch_lists), batch_size), PADDING_EXAMPLE)
        for model, (dataset, batches) in enumerate(batch_lists):
            is_example = np.arange(batch_size) < sizes[model][:, None]
            examples = self.first_examples[id(dataset)] + np.concatenate(batches)
            schedule[: len(batches), model][is_example] = examples
        return schedule

    def compute_shapes(self, schedule: np.ndarray, multiples: Mapping[str, int]) -> np.ndarray:
        """Return the smallest BatchShape for each step of `schedule`, as (steps, modalities, 2).

        `multiples` gives the multiple to which each modality's sequences are padded.
        """
        shapes = []
        for modality, sequences in self.sequences.items():
            lengths = sequences.host_lengths
            lengths = (lengths + -lengths % multiples.get(modality, 1))[schedule]
            shapes.append([lengths.sum(2).max(1), lengths.max((1, 2))])
        return np.array(shapes).transpose(2, 0, 1)

    def gather_batch(
        self, examples: Tensor, shape: BatchShape, multiples: Mapping[str, int]
    ) -> Batch:
        """Collate (models, batch_size) `examples` with `shape`, without host synchronization."""
        batch = {}
        for (modality, source), sizes in zip(self.sequences.items(), shape, strict=True):
            multiple = multiples.get(modality, 1)
            lengths, groups = source.lengths[examples], source.groups[examples]
            layout = Layout(lengths + -lengths % multiple, *sizes, multiple)
            mean, scale = source.mean[groups], source.scale[groups]
            values = gather_sequences(
                source.table, source.offsets[examples], lengths, mean, scale, layout
            )
            batch[modality] = SequenceBatch(values, layout)
        return batch


def _upload_sequences(parts: list[Sequences], device: str) -> DeviceSequences:
    arrays = list({id(array): array for part in parts for array in part.arrays}.values())
    boundaries = np.cumsum([0, *map(len, arrays)])
    dtype = torch.float16 if all(array.dtype == np.float16 for array in arrays) else torch.float32
    table = torch.empty(boundaries[-1], parts[0].width, dtype=dtype, device=device)
    # In chunks, so that the host never holds a second copy of a mapped file.
    chunk_indices = boundaries[:-1] * parts[0].width // UPLOAD_CHUNK_VALUES
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(chunk_indices)) + 1, len(arrays)]):
        chunk = torch.from_numpy(np.concatenate(arrays[start:stop]))
        table[boundaries[start] : boundaries[stop]] = chunk

    offset_by_id = dict(zip(map(id, arrays), boundaries.tolist(), strict=False))
    offsets = [0, *(offset_by_id[id(array)] for part in parts for array in part.arrays)]
    lengths = np.concatenate([[0], *(part.lengths for part in parts)])
    first_groups = np.cumsum([0, *(len(part.mean) for part in parts)])
    groups = [part.groups + first for part, first in zip(parts, first_groups, strict=False)]
    mean = np.concatenate([part.mean for part in parts], dtype=np.float32)
    scale = np.concatenate([part.scale for part in parts])
    columns = (np.array(offsets), lengths, np.concatenate([[0], *groups]), mean, scale)
    offset_column, length_column, group_column, mean_table, scale_table = (
        torch.from_numpy(column).to(device) for column in columns
    )
    return DeviceSequences(
        table, offset_column, length_column, group_column, mean_table, scale_table, lengths
    )
