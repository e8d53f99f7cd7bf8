import audmetric
import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, confusion_matrix

from howsaid.targets.base import Labels
from howsaid.targets.classification import RHO, ClassificationTarget
from howsaid.targets.metrics import compute_chance_uar, compute_confusion, compute_uar
from howsaid.targets.regression import RegressionTarget


@pytest.mark.parametrize("classes", [2, 3, 8])
def test_untied_scores_equal_scikit_learn_and_scipy(classes):
    random = np.random.default_rng(classes)
    truth = random.integers(classes, size=300)
    labels, predicted = np.eye(classes)[truth], random.dirichlet(np.ones(classes), 300)
    guesses = predicted.argmax(axis=1)
    assert compute_uar(labels, predicted) == pytest.approx(balanced_accuracy_score(truth, guesses))
    np.testing.assert_array_equal(
        compute_confusion(labels, predicted), confusion_matrix(truth, guesses)
    )
    expected = stats.pearsonr(truth, predicted @ np.arange(classes)).statistic
    assert RHO.compute_score(labels, predicted) == pytest.approx(expected)


def test_a_tied_hit_counts_for_its_class_and_a_tied_miss_is_split():
    labels = np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [1, 0, 0], [0, 0, 1]])
    predicted = np.eye(3)[[1, 2, 0, 2]]
    assert compute_uar(labels, predicted) == pytest.approx((1 / 1.5 + 1 / 1.5 + 1) / 3)


def test_an_absent_class_is_left_out():
    assert compute_uar(np.eye(3)[[0, 0, 1]], np.eye(3)[[0, 2, 1]]) == 0.75


def test_chance_with_ties_is_what_guessing_scores():
    random = np.random.default_rng(0)
    labels = np.eye(3)[random.integers(3, size=(2, 100_000))].mean(axis=0)
    assert compute_chance_uar(labels) > 0.5
    assert compute_uar(labels, random.random(labels.shape)) == pytest.approx(
        compute_chance_uar(labels), abs=0.01
    )


def test_losses_equal_their_references_and_ignore_padding():
    random = np.random.default_rng(1)
    outputs, labels = random.normal(size=(2, 20, 2))
    labels[3, 0] = np.nan
    padded = np.vstack([outputs, outputs]), np.vstack([labels, np.full_like(labels, np.nan)])
    actual = RegressionTarget(("a", "b")).compute_loss(*map(torch.tensor, padded))
    scores = [
        audmetric.concordance_cc(x, y, ignore_nan=True)
        for x, y in zip(labels.T, outputs.T, strict=True)
    ]
    assert actual.item() == pytest.approx(1 - np.mean(scores), abs=1e-6)

    padded[1][:20] = random.random((20, 2))
    actual = ClassificationTarget(("a", "b")).compute_loss(*map(torch.tensor, padded))
    expected = torch.nn.functional.cross_entropy(*(torch.tensor(array[:20]) for array in padded))
    assert actual.item() == pytest.approx(expected.item())


def compute_agreement(votes):
    return ClassificationTarget(tuple("abc")).compute_rater_agreement(Labels(votes, votes, votes))


def test_alpha_equals_the_count_over_pairs_of_ratings():
    random = np.random.default_rng(4)
    units = [(row + random.binomial(1, 0.3, random.integers(2, 5))) % 3 for row in range(40)]
    votes = np.array([np.bincount(unit, minlength=3) for unit in units])
    pooled = np.concatenate(units)
    within = sum((unit[:, None] != unit).sum() / (len(unit) - 1) for unit in units)
    overall = (pooled[:, None] != pooled).sum() / (len(pooled) - 1)
    assert compute_agreement(votes)[0]["alpha"] == pytest.approx(1 - within / overall)
    assert compute_agreement(2 * np.eye(3, dtype=int))[0]["uar"] == 1
    assert compute_agreement(np.eye(3, dtype=int)) == []
    assert compute_agreement(np.array([[1, 0, 0], [0, 1, 1]])) == []
