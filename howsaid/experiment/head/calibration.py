"""Factors for the modalities' ridge scores, whose sum is then a calibrated output.

Only scales are fitted. Offsets between classes, fitted on a few speakers, cost accuracy.
"""

import numpy as np
from scipy import optimize
from scipy.special import log_softmax

from howsaid.targets.base import Target

# An L2 penalty on the summed cross-entropy, which keeps the factors finite on separable data.
FACTOR_PENALTY = 0.05
MIN_FACTOR = 0.01
# Predictions get this multiple of their correlation as relative spread, within these bounds. The
# upper one is below 1 because the saved head has more training data, and so wider scores.
SPREAD_PER_CORRELATION, SPREAD_BOUNDS = 4, (0.05, 0.9)


def fit_calibration(scores: np.ndarray, labels: np.ndarray, target: Target) -> np.ndarray:
    """Return the non-negative (modalities, outputs) factors.

    Args:
        scores: (modalities, utterances, outputs) scores of heads that never saw the speaker.
        labels: The utterances' labels.
        target: Selects the cross-entropy, or the scaling that maximizes CCC.
    """
    scores = scores.astype(float)
    if target.is_categorical:
        factors = _fit_logit_factors(scores, target.weight_labels(labels))
        return np.outer(factors, np.ones(target.output_size))
    return np.stack([_fit_spread(*pair) for pair in zip(scores.T, labels.T, strict=True)], axis=1)


def _fit_logit_factors(scores: np.ndarray, weighted_labels: np.ndarray) -> np.ndarray:
    spreads = scores.std(axis=(1, 2)) + 1e-3
    scores, row_weights = scores / spreads[:, None, None], weighted_labels.sum(1, keepdims=True)

    def compute_objective(factors: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(np.tensordot(factors, scores, 1), axis=1)
        errors = np.exp(log_probabilities) * row_weights - weighted_labels
        loss = FACTOR_PENALTY * factors @ factors / 2 - np.vdot(weighted_labels, log_probabilities)
        return loss, FACTOR_PENALTY * factors + np.tensordot(scores, errors, 2)

    bounds = [(MIN_FACTOR, None)] * len(scores)
    initial = np.ones(len(scores))
    return optimize.minimize(compute_objective, initial, jac=True, bounds=bounds).x / spreads


def _fit_spread(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Weight one target's (utterances, modalities) `scores` by least squares, then widen them.

    CCC is highest when predictions vary as much as labels. Scores without signal stay narrow.
    """
    is_labeled = ~np.isnan(labels)
    scores, labels = scores[is_labeled], labels[is_labeled]
    if not labels.std():
        return np.zeros(scores.shape[1])
    factors, _ = optimize.nnls(scores - scores.mean(axis=0), labels - labels.mean())
    correlation = (scores @ factors).std() / labels.std()
    factors = factors if factors.any() else np.ones_like(factors)
    spread = labels.std() * np.clip(SPREAD_PER_CORRELATION * correlation, *SPREAD_BOUNDS)
    return factors * spread / max((scores @ factors).std(), 1e-3 * factors.sum())
