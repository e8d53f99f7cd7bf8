"""Regression on one or several continuous targets. NaN marks a missing label."""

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

CCC_EPSILON = 1e-8
METRICS = {
    "ccc": Metric("CCC", metrics.sum_moments, metrics.reduce_to_ccc, (-1, 1)),
    "rho": Metric("ρ", metrics.sum_moments, metrics.reduce_to_rho, (-1, 1)),
    "mae": Metric(
        "MAE", metrics.sum_moments, metrics.reduce_to_mae, (0, np.inf), higher_is_better=False
    ),
}


@dataclass(frozen=True)
class RegressionTarget:
    """Target names in output order. A metric of several outputs is the mean over them."""

    task: ClassVar[str] = "regression"
    is_categorical: ClassVar[bool] = False
    summary_columns: ClassVar[tuple[str, ...]] = (
        "ccc", "ccc_low", "ccc_high", "ccc_pooled", "rho", "mae",
    )  # fmt: skip

    names: tuple[str, ...]

    @property
    def output_size(self) -> int:
        return len(self.names)

    @property
    def metrics(self) -> dict[str, Metric]:
        return METRICS

    @classmethod
    def from_ratings(cls, ratings: Ratings, settings: FusionSettings) -> Self:
        """Define one output for each target in `ratings`."""
        return cls(tuple(ratings.values))

    def encode_labels(self, ratings: Ratings, settings: FusionSettings) -> Labels:
        """Average the raters of each target in `ratings`."""
        numbers = ratings.parse_numbers(self.names)
        values = metrics.average_defined_values(numbers)
        return Labels(values, numbers, np.where(np.isnan(values).all(axis=1), "no label", ""))

    def fit_label_scaling(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each target's mean and standard deviation in `labels`."""
        std = np.nanstd(labels, axis=0)
        return np.nanmean(labels, axis=0), np.where(std > 0, std, 1)

    def weight_labels(self, labels: np.ndarray) -> np.ndarray:
        """Return `labels` unweighted."""
        return labels.astype(np.float32)

    def compute_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Return 1 - CCC of `outputs` against `labels` over the batch, averaged over targets."""
        is_labeled = ~labels.isnan()
        weights = is_labeled / is_labeled.sum(-2, keepdim=True).clamp(min=1)
        labels = labels.nan_to_num()
        output_mean, label_mean = ((x * weights).sum(-2, keepdim=True) for x in (outputs, labels))
        outputs, labels = outputs - output_mean, labels - label_mean
        covariance = (outputs * labels * weights).sum(-2)
        variances = ((outputs.square() + labels.square()) * weights).sum(-2)
        bias = (output_mean - label_mean).square().squeeze(-2)
        return 1 - (2 * covariance / (variances + bias + CCC_EPSILON)).mean(-1)

    def decode_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return `outputs` unchanged: they are on the scale of the training labels."""
        return outputs

    def list_score_groups(self) -> list[tuple[dict[str, str], slice]]:
        """Return one group for each target."""
        return [({"target": name}, slice(i, i + 1)) for i, name in enumerate(self.names)]

    def format_predictions(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        """Return a `predicted_<target>` column for each target of `predictions`."""
        columns = zip(self.names, predictions.T, strict=True)
        return {f"predicted_{name}": column for name, column in columns}

    def compute_rater_agreement(self, labels: Labels) -> list[dict[str, Any]]:
        """Score each rating in `labels` against the mean of the utterance's other ratings."""
        records = []
        for name, ratings in zip(self.names, labels.ratings.swapaxes(0, 1), strict=True):
            rater_counts = (~np.isnan(ratings)).sum(axis=1, keepdims=True)
            has_several = rater_counts[:, 0] > 1
            ratings, rater_counts = ratings[has_several], rater_counts[has_several]
            if len(ratings):
                others = (np.nansum(ratings, axis=1, keepdims=True) - ratings) / (rater_counts - 1)
                pairs = others.reshape(-1, 1), ratings.reshape(-1, 1)
                sizes = {"utterances": len(ratings), "raters": float(rater_counts.mean())}
                scores = {key: metric.compute_score(*pairs) for key, metric in METRICS.items()}
                records.append({"target": name} | sizes | scores)
        return records
