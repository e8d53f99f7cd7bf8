import numpy as np

from howsaid import pfc_scores
from howsaid.pfc.selection import select_features


def test_selection_orders_separating_features_by_default_pfc_score():
    generator = np.random.default_rng(0)
    classes = generator.choice([-1, 3, 8], size=200)
    values = generator.normal(size=(200, 30)) + np.outer(classes, generator.uniform(0.2, 0.6, 30))
    values[generator.random(values.shape) < 0.1] = np.nan
    expected = pfc_scores(values, classes).nlargest(14).index.tolist()
    assert select_features(values, classes, 14).tolist() == expected


def test_selection_prefers_a_weak_separating_feature_to_a_reversed_one():
    classes = np.tile([0, 1], 100)
    # Each of 4 values occurs once per class, so only different-class pairs have distance 0.
    reversed_feature = np.where(np.arange(200) < 8, np.arange(200) // 2, np.nan)
    weak_feature = np.random.default_rng(0).normal(size=200) + 0.6 * classes
    values = np.column_stack([np.ones(200), np.full(200, np.nan), reversed_feature, weak_feature])
    assert pfc_scores(values, classes).idxmax() == 2
    assert select_features(values, classes, 9).tolist() == [3, 2, 0, 1]
