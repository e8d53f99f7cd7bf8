"""Evaluating the top features on speakers that were excluded from their selection."""

from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from howsaid.pfc.binning import Binning
from howsaid.pfc.classifier import compute_macro_f1
from howsaid.pfc.criterion import compute_scores, order_by_score
from howsaid.pfc.design import ClassLabels, Design
from howsaid.pfc.feature_set import FeatureSet
from howsaid.pfc.projection import build_joint_space, get_top_count
from howsaid.pfc.resampling import assign_speaker_groups

NEIGHBOR_COUNT = 5


def evaluate_top_features(
    features: FeatureSet, design: Design, outcomes: np.ndarray, binning: Binning
) -> dict[str, Any]:
    """Rank and scale the features without each speaker group, then classify that group.

    Args:
        features: The features of the utterances of `design`.
        design: The labels, with known speakers only.
        outcomes: The result of `count_held_out_outcomes` for the same groups.
        binning: The bins of the distance histograms.

    Returns:
        The `held_out` entry of findings.json.
    """
    groups, targets = assign_speaker_groups(design.speaker), design.classes_by_role
    predicted = {
        space: {role: np.empty_like(groups) for role in targets} for space in ("all", "top")
    }
    best_indices = []
    for group in range(groups.max() + 1):
        is_train = groups != group
        train_labels = design.prosody.codes[is_train]
        scores = compute_scores(features.select_rows(is_train), train_labels, binning)
        top_indices = order_by_score(scores, features.names)[: get_top_count(len(features))]
        best_indices.append(top_indices[0])
        for space, subset in {
            "all": features,
            "top": features.select_features(top_indices),
        }.items():
            neighbors = _find_neighbors(build_joint_space(subset, is_train), is_train)
            for role, labels in targets.items():
                predicted[space][role][~is_train] = _compute_modes(
                    labels.codes[is_train][neighbors]
                )
    return {
        "groups": len(best_indices),
        "neighbours": NEIGHBOR_COUNT,
        "leaders": [features.names[index] for index in best_indices],
        "leader_f1": float(compute_macro_f1(outcomes[best_indices, range(len(best_indices))])),
        "uar": {
            space: {role: _compute_uar(targets[role], codes) for role, codes in by_role.items()}
            for space, by_role in predicted.items()
        },
        "chance": {role: 1 / len(labels) for role, labels in targets.items()},
    }


def _find_neighbors(space: np.ndarray, is_train: np.ndarray) -> np.ndarray:
    search = NearestNeighbors(n_neighbors=min(NEIGHBOR_COUNT, is_train.sum()), algorithm="brute")
    return search.fit(space[is_train]).kneighbors(space[~is_train], return_distance=False)


def _compute_modes(labels: np.ndarray) -> np.ndarray:
    """Return the most frequent value in each row of `labels`; of tied values, the first.

    >>> _compute_modes(np.array([[2, 1, 1], [2, 0, 1]])).tolist()
    [1, 2]
    """
    frequencies = (labels[:, :, None] == labels[:, None, :]).sum(axis=2)
    return labels[np.arange(len(labels)), frequencies.argmax(axis=1)]


def _compute_uar(expected: ClassLabels, predicted: np.ndarray) -> float:
    correct_counts = np.bincount(expected.codes, weights=predicted == expected.codes)
    return float((correct_counts / expected.class_sizes).mean())
