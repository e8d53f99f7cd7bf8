"""The joint space of many features, and its t-SNE embedding."""

import numpy as np
from sklearn.manifold import TSNE

from howsaid.pfc.feature_set import FeatureSet, standardize_columns

PAPER_TOP_COUNT = 14
# More points than this overlap in a figure.
MAX_POINTS = 1500
BLOCK_WIDTH = 128


def get_top_count(feature_count: int) -> int:
    """Return the paper's 14, or half of `feature_count` if 14 would be all features.

    >>> get_top_count(4368), get_top_count(13), get_top_count(1)
    (14, 6, 1)
    """
    return PAPER_TOP_COUNT if feature_count > PAPER_TOP_COUNT else max(feature_count // 2, 1)


def build_joint_space(
    features: FeatureSet, fit_rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Concatenate `features`, each scaled to a total variance of 1 in `fit_rows`.

    A missing value is replaced by the mean.
    """
    width = features.scalar_count + sum(vectors.shape[1] for vectors in features.vectors)
    space, offset = np.empty((features.utterance_count, width), np.float32), 0
    weighted = [(block, 1) for block in features.iterate_scalar_blocks(BLOCK_WIDTH)]
    weighted += [(vectors, vectors.shape[1] ** -0.5) for vectors in features.vectors]
    for values, weight in weighted:
        scaled = np.nan_to_num(standardize_columns(values, fit_rows)) * weight
        space[:, offset : offset + values.shape[1]] = scaled
        offset += values.shape[1]
    return space


def sample_plotted_rows(utterance_count: int) -> np.ndarray:
    """Return at most MAX_POINTS sorted indices below `utterance_count`, with a fixed seed."""
    return np.sort(np.random.default_rng(0).permutation(utterance_count)[:MAX_POINTS])


def compute_tsne(features: FeatureSet) -> np.ndarray:
    """Return (utterances, 2) coordinates for the joint space of `features`."""
    space = build_joint_space(features)
    varying_count = space.any(axis=0).sum()
    if not varying_count:
        return np.zeros((len(space), 2))
    return TSNE(
        perplexity=min(30, (len(space) - 1) / 3),
        init="pca" if varying_count > 1 else "random",
        max_iter=500,
        random_state=0,
    ).fit_transform(space)
