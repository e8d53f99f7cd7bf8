"""Classification with soft labels: each row is the mean of the raters' one-hot vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from howsaid.targets import metrics
from howsaid.targets.base import Labels, Metric

if TYPE_CHECKING:
    from torch import Tensor

    from howsaid.config.fusion import FusionSettings
    from howsaid.targets.ratings import Ratings

UAR = Metric("UAR", metrics.compute_confusion, metrics.reduce_to_uar, (0, 1))
RHO = Metric("ρ", metrics.sum_index_moments, metrics.reduce_to_rho, (-1, 1))
UNTESTED_METRICS = {
    name: Metric(label, metrics.compute_confusion, reduce, (0, 1), is_tested=False)
    for name, label, reduce in (
        ("accuracy", "Accuracy", metrics.reduce_to_accuracy),
        ("macro_f1", "Macro F1", metrics.reduce_to_macro_f1),
    )
}


@dataclass(frozen=True)
class ClassificationTarget:
    """Class names in output order. With `ordered`, that order is meaningful and ρ is defined."""

    task: ClassVar[str] = "classification"
    is_categorical: ClassVar[bool] = True
    summary_columns: ClassVar[tuple[str, ...]] = (
        "uar", "uar_low", "uar_high", "rho", "rho_low", "rho_high",
        "uar_untied", "chance", "validation_uar", "accuracy", "macro_f1",
    )  # fmt: skip

    names: tuple[str, ...]
    ordered: bool = False

    @property
    def output_size(self) -> int:
        return len(self.names)

    @property
    def metrics(self) -> dict[str, Metric]:
        return {"uar": UAR} | ({"rho": RHO} if self.ordered else {}) | UNTESTED_METRICS

    @classmethod
    def from_ratings(cls, ratings: Ratings, settings: FusionSettings) -> Self:
        """Find the classes and their order from `settings.classes`, or else from `ratings`."""
        # Imported on use: the training code needs neither pandas nor pydantic.
        from howsaid.targets.classes import define_classes

        return cls(*define_classes(ratings, settings))

    def encode_labels(self, ratings: Ratings, settings: FusionSettings) -> Labels:
        """Count the votes for each class in `ratings`, as `settings` maps values to classes."""
        from howsaid.targets.classes import count_votes

        votes, exclusions = count_votes(ratings, self.names, settings)
        return Labels(metrics.divide_or_nan(votes, votes.sum(1, keepdims=True)), votes, exclusions)

    def fit_label_scaling(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the identity: `labels` are distributions."""
        return np.zeros(self.output_size), np.ones(self.output_size)

    def weight_labels(self, labels: np.ndarray) -> np.ndarray:
        """Weight each class by the inverse of its mass in `labels`; the mean weight is one.

        >>> ClassificationTarget(("a", "b")).weight_labels(np.eye(2)[[0, 0, 0, 1]]).sum(axis=0)
        array([2., 2.], dtype=float32)
        """
        mass = labels.sum(axis=0)
        weights = len(labels) / np.count_nonzero(mass) / np.where(mass > 0, mass, 1)
        return (labels * weights).astype(np.float32)

    def compute_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Return the mean cross-entropy of the logits `outputs` against weighted `labels`."""
        row_count = (~labels[..., 0].isnan()).sum(-1).clamp(min=1)
        return -(labels.nan_to_num() * outputs.log_softmax(-1)).sum((-2, -1)) / row_count

    def decode_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return the softmax of the logits `outputs`."""
        exponentials = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
        return exponentials / exponentials.sum(axis=-1, keepdims=True)

    def list_score_groups(self) -> list[tuple[dict[str, str], slice]]:
        """Return one group with all classes."""
        return [({}, slice(None))]

    def format_predictions(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        """Return a `p_<class>` column for each class of `predictions`."""
        return {f"p_{name}": column for name, column in zip(self.names, predictions.T, strict=True)}

    def compute_rater_agreement(self, labels: Labels) -> list[dict[str, Any]]:
        """Return Krippendorff's nominal alpha, and the UAR of one rater against the others."""
        votes = labels.ratings[labels.ratings.sum(axis=1) > 1]
        # A consensus column lists several classes only where the vote was tied.
        if votes.max(initial=0) < 2:
            return []
        rater_counts, totals = votes.sum(axis=1), votes.sum(axis=0)
        observed = ((rater_counts**2 - (votes**2).sum(axis=1)) / (rater_counts - 1)).sum()
        expected = (totals.sum() ** 2 - (totals**2).sum()) / (totals.sum() - 1)

        rows, classes = np.nonzero(votes)
        rows, classes = (np.repeat(indices, votes[rows, classes]) for indices in (rows, classes))
        held_out_votes = np.eye(self.output_size)[classes]
        record = {
            "utterances": len(votes),
            "raters": float(rater_counts.mean()),
            "alpha": float(1 - observed / expected) if expected else 1.0,
            "uar": UAR.compute_score(votes[rows] - held_out_votes, held_out_votes),
        }
        return [record]
