"""Scores, from additive statistics: a confusion matrix, or the moments of paired values.

Labels and predictions are (utterances, outputs) arrays. The `reduce_` functions take statistics on
the last two axes, and return NaN where a score is undefined.
"""

import numpy as np

TIE_TOLERANCE = 1e-6
# A variance below this share of the mean square is rounding error.
VARIANCE_TOLERANCE = 1e-13


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide elementwise, giving NaN where `denominator` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def average_defined_values(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """Average the `values` that are not NaN along `axis`; NaN if there is none."""
    return divide_or_nan(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def find_top_classes(labels: np.ndarray) -> np.ndarray:
    """Return a mask of the classes that most raters chose in each row of `labels`."""
    return labels >= labels.max(axis=1, keepdims=True) - TIE_TOLERANCE


def compute_confusion(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Count true classes (rows) against predicted ones (columns).

    A prediction among the tied top classes is a hit for that class. A miss is split equally
    among them.

    >>> compute_confusion(np.array([[0.5, 0.5, 0.0]]), np.array([[0.1, 0.2, 0.7]]))[:, 2]
    array([0.5, 0.5, 0. ])
    """
    is_top = find_top_classes(labels)
    predicted = np.eye(labels.shape[1])[probabilities.argmax(axis=1)]
    is_hit = (is_top * predicted).any(axis=1, keepdims=True)
    expected = np.where(is_hit, predicted, is_top / is_top.sum(axis=1, keepdims=True))
    return expected.T @ predicted


def compute_class_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Return each class's recall, precision and F1 from `confusion`."""
    hits, true, predicted = confusion.diagonal(0, -2, -1), confusion.sum(-1), confusion.sum(-2)
    return {
        "recall": divide_or_nan(hits, true),
        "precision": divide_or_nan(hits, predicted),
        "f1": divide_or_nan(2 * hits, true + predicted),
    }


def reduce_to_uar(confusion: np.ndarray) -> np.ndarray:
    """Return the mean recall of the classes that occur in `confusion`."""
    return average_defined_values(compute_class_scores(confusion)["recall"])


def reduce_to_macro_f1(confusion: np.ndarray) -> np.ndarray:
    """Return the mean F1 of the classes that occur or are predicted in `confusion`."""
    return average_defined_values(compute_class_scores(confusion)["f1"])


def reduce_to_accuracy(confusion: np.ndarray) -> np.ndarray:
    """Return the share of hits in `confusion`."""
    return divide_or_nan(confusion.trace(0, -2, -1), confusion.sum((-2, -1)))


def compute_uar(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the unweighted average recall, in [0, 1], over the classes that occur in `labels`.

    >>> compute_uar(np.eye(2)[[0, 0, 1]], np.eye(2)[[0, 1, 1]])
    0.75
    """
    return float(reduce_to_uar(compute_confusion(labels, probabilities)))


def compute_chance_uar(labels: np.ndarray) -> float:
    """Return the UAR of uniform guessing on `labels`, which ties raise above 1 / class count.

    >>> compute_chance_uar(np.eye(4))
    0.25
    """
    guesses = (np.broadcast_to(guess, labels.shape) for guess in np.eye(labels.shape[1]))
    return float(reduce_to_uar(np.sum([compute_confusion(labels, guess) for guess in guesses], 0)))


def sum_moments(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return, for each output, the sums of 1, x, y, x², y², xy and |x - y| where x is not NaN."""
    is_labeled = ~np.isnan(labels)
    x, y = (np.where(is_labeled, values, 0).astype(float) for values in (labels, predictions))
    terms = (is_labeled, x, y, x * x, y * y, x * y, np.abs(x - y))
    return np.stack([term.sum(axis=0) for term in terms], axis=-1)


def sum_index_moments(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return `sum_moments` of the expected class index under `labels` and `probabilities`."""
    indices = np.arange(labels.shape[1], dtype=float)[:, None]
    return sum_moments(labels @ indices, probabilities @ indices)


def _center_moments(moments: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the two variances, the covariance and the difference of the means."""
    _, x, y, xx, yy, xy, _ = np.moveaxis(divide_or_nan(moments, moments[..., :1]), -1, 0)
    variances = (
        np.where(square - mean**2 > VARIANCE_TOLERANCE * square, square - mean**2, 0)
        for mean, square in ((x, xx), (y, yy))
    )
    return *variances, xy - x * y, x - y


def reduce_to_rho(moments: np.ndarray) -> np.ndarray:
    """Return Pearson's correlation, averaged over outputs; NaN if either side is constant."""
    label_variance, prediction_variance, covariance, _ = _center_moments(moments)
    rho = divide_or_nan(covariance, np.sqrt(label_variance * prediction_variance))
    return average_defined_values(rho.clip(-1, 1))


def reduce_to_ccc(moments: np.ndarray) -> np.ndarray:
    """Return the concordance correlation coefficient, in [-1, 1], averaged over outputs.

    >>> float(reduce_to_ccc(sum_moments(np.array([[1.0], [3.0]]), np.array([[1.0], [3.0]]))))
    1.0
    """
    label_variance, prediction_variance, covariance, bias = _center_moments(moments)
    ccc = divide_or_nan(2 * covariance, label_variance + prediction_variance + bias**2)
    return average_defined_values(ccc.clip(-1, 1))


def reduce_to_mae(moments: np.ndarray) -> np.ndarray:
    """Return the mean absolute error, averaged over outputs."""
    return average_defined_values(divide_or_nan(moments[..., -1], moments[..., 0]))
