import numpy as np
import pandas as pd
import pytest
from scipy import stats

from howsaid.experiment.evaluation import TestPredictions
from howsaid.experiment.significance import Estimate, adjust_p_values, compare_estimates
from howsaid.targets.classification import ClassificationTarget


def test_intervals_and_the_uncorrected_test_equal_scipy():
    first, second = np.random.default_rng(1).normal(0.6, 0.05, (2, 10))
    estimates = Estimate.from_folds(first), Estimate.from_folds(second)
    expected = stats.t.interval(0.95, 9, first.mean(), stats.sem(first))
    assert estimates[0].compute_interval((0, 1)) == pytest.approx(expected)
    comparison, plain = compare_estimates(*estimates, 1 / 8), stats.ttest_rel(first, second)
    assert comparison.p_uncorrected == pytest.approx(plain.pvalue)
    corrected_t = plain.statistic / np.sqrt(1 + 10 / 8)
    assert comparison.p == pytest.approx(2 * stats.t.sf(abs(corrected_t), 9))


def test_an_interval_stays_within_the_metrics_range():
    assert Estimate.from_folds(np.array([1, 1, 0.5])).compute_interval((0, 1))[1] == 1


@pytest.mark.parametrize("difference", [0, 0.25])
def test_differences_without_variance_give_no_p_and_a_reason(difference):
    scores = np.array([0.5, 0.625, 0.75])
    comparison = compare_estimates(*map(Estimate.from_folds, (scores, scores + difference)), 1)
    assert np.isnan([comparison.p, comparison.p_uncorrected]).all()
    assert "no variance" in comparison.note


def simulate_fold_accuracies(random, study_count, speaker_count, row_count):
    """Score nearest-centroid classifiers on features without signal; the next speaker validates."""
    signs = np.resize([1.0, -1.0], row_count)
    values = random.normal(size=(study_count, speaker_count, row_count, 8))
    sums = np.einsum("ksrf,r->ksf", values, signs)
    weights = sums.sum(axis=1, keepdims=True) - sums - np.roll(sums, -1, axis=1)
    return (np.sign(np.einsum("ksrf,ksf->ksr", values, weights)) == signs).mean(axis=2)


@pytest.mark.parametrize("speaker_count", [5, 10, 24])
def test_a_true_null_is_rejected_at_most_5_percent_of_the_time(speaker_count):
    random, study_count = np.random.default_rng(0), 1500
    scores = [simulate_fold_accuracies(random, study_count, speaker_count, 40) for _ in range(2)]
    comparisons = [
        compare_estimates(*map(Estimate.from_folds, pair), 1 / (speaker_count - 2))
        for pair in zip(*scores, strict=True)
    ]
    margin = 2 * np.sqrt(0.05 * 0.95 / study_count)
    assert np.mean([comparison.p < 0.05 for comparison in comparisons]) <= 0.05 + margin
    assert np.mean([comparison.p_uncorrected < 0.05 for comparison in comparisons]) > 0.05 + margin


def test_holm_follows_its_definition():
    p = np.random.default_rng(2).random(21) ** 4
    factors = {value: len(p) - rank for rank, value in enumerate(sorted(p))}
    expected = [min(1, max(factors[q] * q for q in p if q <= value)) for value in p]
    np.testing.assert_allclose(adjust_p_values(p), expected)


@pytest.mark.parametrize("name", ["uar", "rho"])
def test_resampling_speakers_agrees_with_scipys_bootstrap(name):
    random, target = np.random.default_rng(3), ClassificationTarget(tuple("abc"), ordered=True)
    speakers, metric = np.repeat(np.arange(25), 20), target.metrics[name]
    labels = np.eye(3)[random.integers(3, size=500)]
    predictions = labels * random.uniform(0, 2, 25)[speakers, None] + random.random((500, 3))
    predictions /= predictions.sum(axis=1, keepdims=True)

    def score_speakers(drawn):
        rows = (20 * drawn[:, None] + np.arange(20)).ravel()
        return metric.compute_score(labels[rows], predictions[rows])

    expected = stats.bootstrap(
        (np.arange(25),), score_speakers, n_resamples=2000, method="percentile", rng=0
    )
    rows = pd.DataFrame({"fold": 1, "speaker": speakers})
    tested = TestPredictions(target, rows, labels, {"a": predictions}, resamples_speakers=True)
    actual = tested.estimate_score("a", metric, slice(None))
    assert actual.compute_interval(metric.bounds) == pytest.approx(
        tuple(expected.confidence_interval), abs=0.012
    )
    lower = Estimate(0, resamples=0.5 * actual.resamples)
    assert compare_estimates(actual, lower, 1).p < 0.01
    assert compare_estimates(actual, Estimate(0, resamples=actual.resamples[::-1]), 1).p > 0.5
