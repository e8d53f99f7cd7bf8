"""The criterion for each pair of prosody classes."""

from itertools import combinations

import numpy as np
import pandas as pd

from howsaid.pfc.binning import Binning
from howsaid.pfc.criterion import compute_scores, order_by_score
from howsaid.pfc.design import ClassLabels
from howsaid.pfc.feature_set import FeatureSet

LISTED_FEATURE_COUNT = 20


def score_class_pairs(
    features: FeatureSet, prosody: ClassLabels, pooled_scores: np.ndarray, binning: Binning
) -> pd.DataFrame:
    """Score `features` on the utterances of each two `prosody` classes.

    Returns:
        The rows of class_pairs.csv: for each pair, its top features and those of `pooled_scores`.
    """
    names = np.array(features.names)
    pooled_top = order_by_score(pooled_scores, features.names)[:LISTED_FEATURE_COUNT]
    tables = []
    for first, second in combinations(range(len(prosody)), 2):
        rows = np.isin(prosody.codes, [first, second])
        if rows.all():
            scores = pooled_scores
        else:
            labels = (prosody.codes[rows] == second).astype(np.int32)
            scores = compute_scores(features.select_rows(rows), labels, binning)
        order = order_by_score(scores, features.names)
        table = pd.DataFrame(
            {
                "class_a": prosody.names[first],
                "class_b": prosody.names[second],
                "rank": np.arange(1, len(order) + 1),
                "feature": names[order],
                "pfc": scores[order],
            }
        )
        tables.append(table[(table["rank"] <= LISTED_FEATURE_COUNT) | np.isin(order, pooled_top)])
    return pd.concat(tables, ignore_index=True)
