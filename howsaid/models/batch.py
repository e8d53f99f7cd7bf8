"""Variable-length sequences, concatenated so that no computation is spent on padding.

In shapes, `...` is empty for one model and is the model axis for a stack of models. No method
synchronizes with the host, so all can be captured in a CUDA graph.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


def select_rows(values: Tensor, indices: Tensor) -> Tensor:
    """Select the (..., count) `indices` from (..., rows, width) `values`."""
    if values.ndim == 2:
        return values.index_select(0, indices)
    return values.gather(-2, indices.unsqueeze(-1).expand(*indices.shape, values.shape[-1]))


@dataclass(frozen=True, eq=False)
class Layout:
    """The rows that each sequence of a batch occupies.

    Attributes:
        lengths: (..., batch_size) row counts. In a stack, a length of 0 pads a short batch.
        row_count: The size of the row axis. In a stack, rows after the last sequence are padding.
        max_length: An upper bound of `lengths`.
        length_multiple: A common divisor of `lengths`, `row_count` and `max_length`.
    """

    lengths: Tensor
    row_count: int
    max_length: int
    length_multiple: int = 1

    @classmethod
    def from_lengths(cls, lengths: Tensor, length_multiple: int = 1) -> Layout:
        """Return the smallest layout for `lengths`, which are multiples of `length_multiple`."""
        return cls(lengths, int(lengths.sum(-1).max()), int(lengths.max()), length_multiple)

    @cached_property
    def ends(self) -> Tensor:
        """(..., batch_size): the row after each sequence."""
        return self.lengths.cumsum(-1)

    @cached_property
    def starts(self) -> Tensor:
        """(..., batch_size): the first row of each sequence."""
        return self.ends - self.lengths

    @cached_property
    def row_indices(self) -> Tensor:
        """(..., rows): the index of each row."""
        indices = torch.arange(self.row_count, device=self.lengths.device)
        return indices.expand(*self.lengths.shape[:-1], -1).contiguous()

    @cached_property
    def sequence_indices(self) -> Tensor:
        """(..., rows): the sequence of each row; batch_size for a padding row."""
        return torch.searchsorted(self.ends, self.row_indices, right=True)

    @cached_property
    def positions(self) -> Tensor:
        """(..., rows): the index of each row within its sequence; 0 for a padding row."""
        return self.expand_to_rows(self.lengths).clamp(max=1) * (
            self.row_indices - self.expand_to_rows(self.starts)
        )

    @cached_property
    def has_successor(self) -> Tensor:
        """(..., rows): false for the last row of each sequence."""
        flags = self.lengths.new_ones(*self.lengths.shape[:-1], self.row_count, dtype=torch.bool)
        return flags.scatter_(-1, (self.ends - 1).clamp_(min=0), False)

    @cached_property
    def padded_positions(self) -> Tensor:
        """(max_length,): the positions of a padded sequence."""
        return torch.arange(self.max_length, device=self.lengths.device)

    @cached_property
    def mask(self) -> Tensor:
        """(..., batch_size, max_length): true where a padded batch holds a step."""
        return self.padded_positions < self.lengths.unsqueeze(-1)

    def expand_to_rows(self, values: Tensor) -> Tensor:
        """Repeat the (..., batch_size) `values` over their sequences' rows; 0 for padding rows."""
        return torch.nn.functional.pad(values, (0, 1)).gather(-1, self.sequence_indices)

    def downsample_rows(self, factor: int) -> Layout:
        """Return the layout with `factor` times fewer rows. `factor` divides `length_multiple`."""
        sizes = (self.row_count, self.max_length, self.length_multiple)
        return Layout(self.lengths // factor, *(size // factor for size in sizes))


@dataclass(frozen=True, eq=False)
class SequenceBatch:
    """One modality of a batch. `values` is (..., rows, features), utterance after utterance."""

    values: Tensor
    layout: Layout

    @property
    def lengths(self) -> Tensor:
        """(..., batch_size): the number of steps in each utterance."""
        return self.layout.lengths

    def to_padded(self) -> tuple[Tensor, Tensor]:
        """Return zero-padded (batch_size, steps, features) values and a (batch_size, steps) mask.

        The mask is true where an utterance has a step.
        """
        batch_size, max_length = self.layout.mask.shape[-2:]
        indices = self.layout.sequence_indices * max_length + self.layout.positions
        # The extra row takes the padding rows.
        values = self._sum_rows(indices, batch_size * max_length + 1)[..., :-1, :]
        return values.unflatten(-2, (batch_size, max_length)), self.layout.mask

    def compute_mean(self) -> Tensor:
        """Return each utterance's mean over time, as (..., batch_size, features)."""
        # The extra row takes the padding rows.
        sums = self._sum_rows(self.layout.sequence_indices, self.lengths.shape[-1] + 1)
        return sums[..., :-1, :] / self.lengths.clamp(min=1).unsqueeze(-1)

    def _sum_rows(self, indices: Tensor, row_count: int) -> Tensor:
        """Add each row of `values` to the row at its entry of `indices`, in `row_count` rows."""
        sums = self.values.new_zeros(*indices.shape[:-1], row_count, self.values.shape[-1])
        if indices.ndim == 1:
            return sums.index_add_(0, indices, self.values)
        return sums.scatter_add_(-2, indices.unsqueeze(-1).expand_as(self.values), self.values)

    def pad_to_multiple(self, multiple: int) -> SequenceBatch:
        """Append zero rows to each utterance, up to a length that is a multiple of `multiple`."""
        if self.layout.length_multiple % multiple == 0:
            return self
        layout = Layout.from_lengths(self.lengths + -self.lengths % multiple, multiple)
        rows = self.layout.expand_to_rows(layout.starts) + self.layout.positions
        values = self.values.new_zeros(layout.row_count, self.values.shape[-1])
        return SequenceBatch(values.index_copy(0, rows, self.values), layout)


# By modality: "acoustic", "lexical" or both.
Batch = dict[str, SequenceBatch]
