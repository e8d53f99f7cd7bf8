"""Feature selection by the PFC, for the training rows of a fusion study's fold."""

import numpy as np

from howsaid.pfc.binning import Binning
from howsaid.pfc.criterion import compute_divergence, compute_separation, count_class_pairs
from howsaid.pfc.feature_set import FeatureSet


def select_features(values: np.ndarray, classes: np.ndarray, feature_count: int) -> np.ndarray:
    """Return the column indices of the features with the highest PFC, best first.

    The divergence has no direction, so features whose different-class pairs are further apart than
    their same-class pairs precede all others. Equal scores are ordered by column index.

    Args:
        values: (utterances, features) array. NaN or infinity drops the utterance for that feature.
        classes: (utterances,) integer class labels.
        feature_count: Maximum number of indices to return.

    >>> values = np.array([[3, 1, 4, 1, 5, 9], [0, 1, 2, 7, 8, 9]]).T
    >>> select_features(values, np.array([0, 0, 0, 1, 1, 1]), 1).tolist()
    [1]
    """
    labels = np.unique(classes, return_inverse=True)[1]
    features = FeatureSet([str(index) for index in range(values.shape[1])], values, [])
    same, different = count_class_pairs(features, labels, Binning())
    scores = compute_divergence(same, different, Binning())
    is_separating = compute_separation(same, different) > 0.5
    return np.lexsort((-scores, ~is_separating))[:feature_count]
