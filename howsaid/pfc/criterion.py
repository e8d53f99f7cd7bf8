"""The criterion and the paper's two requirements, computed from histograms of distances.

`same` and `different` are counts of same-class and different-class pairs, with bins on the last
axis.
"""

import numpy as np

from howsaid.pfc.binning import Binning
from howsaid.pfc.feature_set import FeatureSet
from howsaid.pfc.pairs import compute_histograms

PRIOR_COUNT = 0.5


def count_class_pairs(
    features: FeatureSet, labels: np.ndarray, binning: Binning
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (features, bins) arrays `same` and `different` for the class codes `labels`."""
    labelings = np.stack([np.zeros_like(labels), labels])
    counts = np.concatenate(
        [block for _, block in compute_histograms(features, labelings, binning)]
    )
    return counts[:, 1], counts[:, 0] - counts[:, 1]


def compute_scores(features: FeatureSet, labels: np.ndarray, binning: Binning) -> np.ndarray:
    """Return the PFC of each of `features` for the class codes `labels`."""
    return compute_divergence(*count_class_pairs(features, labels, binning), binning)


def order_by_score(scores: np.ndarray, names: list[str]) -> np.ndarray:
    """Return feature indices by descending `scores`, then by `names`. NaN comes last."""
    return np.lexsort((np.array(names), -scores))


def compute_divergence(same: np.ndarray, different: np.ndarray, binning: Binning) -> np.ndarray:
    """Return ½ Σ (p - q) ln(p / q) in nats, after adding PRIOR_COUNT to `same` and `different`.

    With quantile `binning`, bins that are empty because of ties are ignored. The result is 0 if
    all distances are in one bin, or if one kind of pair does not occur.

    >>> compute_divergence(np.array([8, 1]), np.array([1, 8]), Binning(2)).round(3).item()
    1.214
    """
    is_occupied = same + different > 0
    is_used = is_occupied if binning.method == "quantile" else np.ones_like(is_occupied)
    p, q = same + PRIOR_COUNT, different + PRIOR_COUNT
    prior = PRIOR_COUNT * is_used.sum(axis=-1, keepdims=True).clip(min=1)
    same_total, different_total = _sum_bins(same), _sum_bins(different)
    p /= same_total + prior
    q /= different_total + prior
    nats = 0.5 * ((p - q) * np.log(p / q) * is_used).sum(axis=-1)
    has_both_kinds = np.minimum(same_total, different_total)[..., 0] > 0
    return np.where((is_occupied.sum(axis=-1) > 1) & has_both_kinds, nats, 0.0)


def compute_separation(same: np.ndarray, different: np.ndarray) -> np.ndarray:
    """Return the probability that a `different` pair is in a higher bin than a `same` pair.

    A tie counts as half, so 0.5 means no direction.

    >>> compute_separation(np.array([3, 1]), np.array([0, 5])).item()
    0.875
    """
    lower_shares = compute_cdf(same) - normalize_counts(same) / 2
    return (lower_shares * normalize_counts(different)).sum(axis=-1)


def find_best_cut(same: np.ndarray, different: np.ndarray) -> np.ndarray:
    """Return the index of the edge that maximizes the CDF of `same` minus that of `different`."""
    return np.nan_to_num(compute_cdf(same) - compute_cdf(different))[..., :-1].argmax(axis=-1)


def normalize_counts(counts: np.ndarray) -> np.ndarray:
    """Divide `counts` by their sum along the last axis; a sum of 0 gives NaN."""
    total = _sum_bins(counts)
    return counts / np.where(total > 0, total, np.nan)


def compute_cdf(counts: np.ndarray) -> np.ndarray:
    """Return the cumulative shares of `counts` along the last axis."""
    return normalize_counts(counts).cumsum(axis=-1)


def _sum_bins(counts: np.ndarray) -> np.ndarray:
    return counts.sum(axis=-1, keepdims=True)
