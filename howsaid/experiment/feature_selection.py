"""`feature_selection`: the features with the highest PFC on a fold's training rows."""

import numpy as np
import pandas as pd

from howsaid.errors import UserError
from howsaid.pfc.selection import select_features
from howsaid.targets.base import Target
from howsaid.training.inputs import Sequences

REGRESSION_BIN_COUNT = 3


def select_columns(
    sequences: Sequences, labels: np.ndarray, target: Target, feature_count: int
) -> np.ndarray:
    """Return the indices of the best `feature_count` columns of `sequences`, best first.

    A sequence is scored by its mean over time. The `labels` of a categorical `target` count by
    their top class. Continuous ones are cut into terciles, and several targets alternate.
    """
    if feature_count > sequences.width:
        raise UserError(
            f"feature_selection.feature_count is {feature_count}, but there are only "
            f"{sequences.width} acoustic features. Lower it."
        )
    values = np.stack([sequences.get_scaled(index).mean(axis=0) for index in range(len(labels))])
    rankings = [
        select_features(values[classes >= 0], classes[classes >= 0], feature_count)
        for classes in _discretize_labels(labels, target)
    ]
    return pd.unique(np.stack(rankings, axis=1).ravel())[:feature_count]


def _discretize_labels(labels: np.ndarray, target: Target) -> list[np.ndarray]:
    """Return class indices for each ranking, with -1 for a missing label."""
    if target.is_categorical:
        return [labels.argmax(axis=1)]
    ranks = pd.DataFrame(labels).rank(pct=True).to_numpy().T
    return list(np.nan_to_num(np.ceil(ranks * REGRESSION_BIN_COUNT) - 1, nan=-1).astype(int))
