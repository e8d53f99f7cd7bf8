"""Confidence intervals and paired tests, over folds or over speakers."""

from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from howsaid.targets.metrics import average_defined_values

RESAMPLE_COUNT = 2000
# A bootstrap's intervals are too narrow with fewer speakers than this.
MIN_BOOTSTRAP_SPEAKERS = 20
VARIANCE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A score with the evidence for its uncertainty.

    Attributes:
        value: The score.
        samples: Its value in each fold or for each speaker, for a t-interval.
        resamples: Its value in each bootstrap resample of the speakers.
    """

    value: float
    samples: np.ndarray | None = field(default=None, repr=False)
    resamples: np.ndarray | None = field(default=None, repr=False)

    @classmethod
    def from_folds(cls, scores: np.ndarray) -> Estimate:
        """Return the mean of the folds' defined `scores`."""
        return cls(float(average_defined_values(scores)), samples=scores)

    def compute_interval(self, bounds: tuple[float, float]) -> tuple[float, float]:
        """Return the 95% interval, clipped to the score's `bounds`; NaN without evidence."""
        low = high = np.nan
        if self.samples is not None and len(scores := self.samples[~np.isnan(self.samples)]) > 1:
            margin = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
            low, high = self.value - margin, self.value + margin
        elif self.resamples is not None and not np.isnan(self.resamples).all():
            low, high = np.nanpercentile(self.resamples, [2.5, 97.5])
        return float(np.clip(low, *bounds)), float(np.clip(high, *bounds))


@dataclass(frozen=True)
class Comparison:
    """The two-sided p-values of no difference, and the reason if `p` is undefined."""

    p: float = np.nan
    p_uncorrected: float = np.nan
    note: str = ""


def compare_estimates(first: Estimate, second: Estimate, size_ratio: float) -> Comparison:
    """Test the difference between two systems' scores on the same folds or resamples.

    Folds share training data, so the plain paired t-test (`p_uncorrected`) rejects too often.
    `p` multiplies the variance of the k differences by 1/k + `size_ratio` (Nadeau and Bengio).

    Args:
        first: One system's estimate.
        second: The other's.
        size_ratio: The folds' mean test size over their mean training size.
    """
    if np.isnan(first.value - second.value):
        return Comparison(note="a score is undefined")
    if first.samples is not None and second.samples is not None:
        differences = _drop_undefined_values(first.samples - second.samples)
        if len(differences) < 2:
            return Comparison(note="both scores are defined in fewer than two folds")
        if np.ptp(differences) < VARIANCE_TOLERANCE:
            return Comparison(
                note="the difference is the same in every fold, so it has no variance"
            )
        factors = 1 / len(differences) + np.array([size_ratio, 0])
        t = differences.mean() / np.sqrt(differences.var(ddof=1) * factors)
        return Comparison(*(2 * stats.t.sf(np.abs(t), len(differences) - 1)))
    if first.resamples is None or second.resamples is None:
        return Comparison(note=f"one fold with fewer than {MIN_BOOTSTRAP_SPEAKERS} test speakers")
    differences = _drop_undefined_values(first.resamples - second.resamples)
    if np.ptp(differences) < VARIANCE_TOLERANCE:
        return Comparison(
            note="the difference is the same in every resample, so it has no variance"
        )
    tail_count = min((differences <= 0).sum(), (differences >= 0).sum())
    return Comparison(min(1.0, 2 * (tail_count + 1) / (len(differences) + 1)))


def _drop_undefined_values(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def adjust_p_values(p: np.ndarray) -> np.ndarray:
    """Apply Holm's correction to the defined values of `p`.

    >>> adjust_p_values(np.array([0.04, np.nan, 0.01, 0.03])).round(2).tolist()
    [0.06, nan, 0.03, 0.06]
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def draw_speaker_weights(speaker_count: int) -> np.ndarray:
    """Return (resamples, speakers) counts of draws with replacement, the same at every call."""
    probabilities = np.full(speaker_count, 1 / speaker_count)
    return np.random.default_rng(0).multinomial(speaker_count, probabilities, RESAMPLE_COUNT)
