"""The contract between a prediction target and the code that trains and evaluates on it.

Labels, model outputs and predictions are (utterances, output_size) arrays. Planning imports the
targets, so they use tensor methods only and import torch for type checking alone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

    from howsaid.config.fusion import FusionSettings
    from howsaid.targets.ratings import Ratings

# By the value of `task`.
TARGETS = {
    "classification": "howsaid.targets.classification:ClassificationTarget",
    "regression": "howsaid.targets.regression:RegressionTarget",
}


@dataclass(frozen=True)
class Metric:
    """A score, computed through statistics that add up over utterances so that it resamples fast.

    Attributes:
        label: The name in reports.
        compute_statistics: Reduces labels and predictions to a two-dimensional array.
        reduce_statistics: Maps such arrays, on the last two axes, to scores; NaN if undefined.
        bounds: The score's range, to which confidence intervals are clipped.
        higher_is_better: False for an error measure.
        is_tested: Whether systems are compared on it in significance.csv.
    """

    label: str
    compute_statistics: Callable[[np.ndarray, np.ndarray], np.ndarray]
    reduce_statistics: Callable[[np.ndarray], np.ndarray]
    bounds: tuple[float, float]
    higher_is_better: bool = True
    is_tested: bool = True

    def compute_score(self, labels: np.ndarray, predictions: np.ndarray) -> float:
        """Score `predictions` against `labels`."""
        return float(self.reduce_statistics(self.compute_statistics(labels, predictions)))


@dataclass(frozen=True)
class Labels:
    """Encoded labels of some utterances.

    Attributes:
        values: The (utterances, output_size) labels.
        ratings: The individual raters' judgments, one row an utterance, in the target's own form.
        exclusions: For each utterance, the reason why it cannot be used, or "".
    """

    values: np.ndarray
    ratings: np.ndarray
    exclusions: np.ndarray

    def select_rows(self, indices: np.ndarray) -> Labels:
        """Return the labels at `indices`."""
        return Labels(self.values[indices], self.ratings[indices], self.exclusions[indices])


class Target(Protocol):
    """What a model predicts, with its encoding, loss and metrics. It is a frozen dataclass."""

    task: ClassVar[str]
    is_categorical: ClassVar[bool]
    """Whether each row of labels is a distribution over `names`."""
    summary_columns: ClassVar[Sequence[str]]
    """The leading score columns of summary.csv."""

    @property
    def names(self) -> Sequence[str]:
        """The name of each output."""

    @property
    def output_size(self) -> int:
        """The width of labels, model outputs and predictions."""

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """The metrics by column name. The first selects models, and higher is better."""

    @classmethod
    def from_ratings(cls, ratings: Ratings, settings: FusionSettings) -> Self:
        """Define the target from the study's `ratings` and `settings`, or raise a UserError."""

    def encode_labels(self, ratings: Ratings, settings: FusionSettings) -> Labels:
        """Encode the `ratings` of the study or of a test set, or raise a UserError."""

    def fit_label_scaling(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the offset and scale that normalize a training set's `labels`."""

    def weight_labels(self, labels: np.ndarray) -> np.ndarray:
        """Return a training set's `labels` as the float32 array that `compute_loss` takes."""

    def compute_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Reduce (..., batch_size, output_size) `outputs` and weighted `labels` to shape (...).

        NaN labels are excluded, so a batch may be padded with rows of NaN. The computation has
        static shapes and does not synchronize with the host.
        """

    def decode_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Convert a model's (..., output_size) `outputs` to predictions that can be averaged."""

    def list_score_groups(self) -> list[tuple[dict[str, str], slice]]:
        """Return the outputs that are scored together, each with its key columns in the tables."""

    def format_predictions(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        """Return `predictions` as columns of a table."""

    def compute_rater_agreement(self, labels: Labels) -> list[dict[str, Any]]:
        """Score one rater against the others: a record for each score group with several raters."""


def get_selection_metric(target: Target) -> str:
    """Return the name of the metric by which `target`'s models are selected."""
    return next(iter(target.metrics))


def compute_selection_score(target: Target, labels: np.ndarray, predictions: np.ndarray) -> float:
    """Score `predictions` against `labels` with `target`'s selection metric."""
    return target.metrics[get_selection_metric(target)].compute_score(labels, predictions)
