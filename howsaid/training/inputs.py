"""Model inputs: unscaled feature arrays with their scaling statistics. Imports no torch."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Sequences:
    """One modality of a set of utterances.

    Attributes:
        arrays: A float16 or float32 (steps, width) array for each utterance, with at least one
            step. They may be read-only views of a mapped file, so they are scaled on use.
        mean: (groups, width).
        std: (groups, width).
        groups: For each utterance, its row of `mean` and `std`.
    """

    arrays: list[np.ndarray]
    mean: np.ndarray
    std: np.ndarray
    groups: np.ndarray

    @classmethod
    def from_unscaled(cls, arrays: list[np.ndarray]) -> Sequences:
        """Wrap `arrays` with mean 0 and standard deviation 1."""
        ones = np.ones((1, arrays[0].shape[1]), np.float32)
        return cls(arrays, 0 * ones, ones, np.zeros(len(arrays), int))

    def __len__(self) -> int:
        return len(self.arrays)

    @property
    def width(self) -> int:
        return self.mean.shape[1]

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of steps in each utterance."""
        return np.array([len(array) for array in self.arrays], np.int64)

    @cached_property
    def scale(self) -> np.ndarray:
        """The reciprocal of `std`, in float32."""
        return (1 / self.std).astype(np.float32)

    @cached_property
    def is_unscaled(self) -> bool:
        """Whether scaling changes no value."""
        return not self.mean.any() and bool((self.std == 1).all())

    def get_scaled(self, index: int) -> np.ndarray:
        """Return utterance `index`, standardized, in float32."""
        group = self.groups[index]
        return (self.arrays[index].astype(np.float32) - self.mean[group]) / self.std[group]

    def select_rows(self, indices: np.ndarray) -> Sequences:
        """Return the utterances at `indices`, sharing their arrays."""
        arrays = [self.arrays[index] for index in indices]
        return Sequences(arrays, self.mean, self.std, self.groups[indices])


# By modality: "acoustic", "lexical" or both.
Inputs = dict[str, Sequences]


@dataclass(frozen=True)
class LabeledInputs:
    """Inputs with their (utterances, output_size) labels."""

    inputs: Inputs
    labels: np.ndarray

    @property
    def mean_lengths(self) -> dict[str, float]:
        """The mean number of steps in an utterance, by modality."""
        return {name: float(sequences.lengths.mean()) for name, sequences in self.inputs.items()}
