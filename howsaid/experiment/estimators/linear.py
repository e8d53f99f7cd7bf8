"""Linear models along a path of regularization strengths: logistic on soft labels, and ridge."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from howsaid.targets.base import Target

type LinearModel = tuple[np.ndarray, np.ndarray]


def fit_linear_path(
    features: Any, labels: np.ndarray, target: Target, c_values: Iterable[float]
) -> Iterator[LinearModel]:
    """Yield the (features, outputs) weights and the biases for each inverse penalty in `c_values`.

    Args:
        features: A dense or sparse (utterances, features) matrix.
        labels: The rows' labels.
        target: Selects logistic or ridge regression.
        c_values: In rising order.
    """
    fit_path = _fit_logistic_path if target.is_categorical else _fit_ridge_path
    for weight, bias in fit_path(features, target.weight_labels(labels), c_values):
        yield weight.astype(np.float32), bias.astype(np.float32)


def compute_linear_loss(labels: np.ndarray, outputs: np.ndarray, target: Target) -> float:
    """Return the loss that `fit_linear_path` minimizes, of `outputs` against `labels`."""
    if target.is_categorical:
        return float(-(target.weight_labels(labels) * log_softmax(outputs, axis=1)).sum(1).mean())
    return float(np.nanmean((outputs - labels) ** 2))


def _fit_logistic_path(
    features: Any, weighted_labels: np.ndarray, c_values: Iterable[float]
) -> Iterator[LinearModel]:
    rows, classes = np.nonzero(weighted_labels)
    repeated, weights = features[rows], weighted_labels[rows, classes]
    model = LogisticRegression(warm_start=True, max_iter=300)
    for c in c_values:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(alpha=1 / c).fit(repeated, classes, sample_weight=weights)
        # With two classes, scikit-learn keeps one logit for the difference.
        signs = [-0.5, 0.5] if weighted_labels.shape[1] == 2 else 1
        yield model.coef_.T * signs, model.intercept_ * signs


def _fit_ridge_path(
    features: Any, labels: np.ndarray, c_values: Iterable[float]
) -> Iterator[LinearModel]:
    for c in c_values:
        models = [
            Ridge(alpha=1 / c).fit(features[rows], column[rows])
            for column in labels.T
            for rows in [np.flatnonzero(~np.isnan(column))]
        ]
        yield np.stack([m.coef_ for m in models], axis=1), np.array([m.intercept_ for m in models])
