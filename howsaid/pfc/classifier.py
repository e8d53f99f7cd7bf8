"""F1 of single-feature logistic regression on held-out speakers."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from howsaid.jit import compile_kernel
from howsaid.pfc.feature_set import (
    FeatureSet,
    SortedScalars,
    find_finite_rows,
    standardize_columns,
)

BLOCK_WIDTH = 64
TRUE_POSITIVES, FALSE_POSITIVES, FALSE_NEGATIVES = range(3)


def count_held_out_outcomes(
    features: FeatureSet, labels: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Classify each class against the rest, with each feature alone, by cross-validation.

    Args:
        features: The features.
        labels: (utterances,) class codes.
        groups: (utterances,) index of the fold in which the utterance is held out.

    Returns:
        (features, groups, classes, 3) true positives, false positives and false negatives.
    """
    outcomes = np.zeros((len(features), groups.max() + 1, labels.max() + 1, 3), np.int64)
    index = 0
    for block in features.iterate_scalar_blocks(BLOCK_WIDTH):
        scalars = SortedScalars.from_block(block)
        for values, order, count in zip(
            scalars.values, scalars.order, scalars.finite_counts, strict=True
        ):
            _count_scalar_outcomes(values[:count], labels[order], groups[order], outcomes[index])
            index += 1
    for vectors, vector_outcomes in zip(features.vectors, outcomes[index:], strict=True):
        rows = find_finite_rows(vectors)
        _count_vector_outcomes(vectors[rows], labels[rows], groups[rows], vector_outcomes)
    return outcomes


def compute_macro_f1(outcomes: np.ndarray) -> np.ndarray:
    """Sum (..., groups, classes, 3) `outcomes` over groups, and average F1 over classes.

    >>> compute_macro_f1(np.array([[[3, 1, 1], [1, 0, 0]], [[0, 0, 0], [0, 1, 1]]])).item()
    0.625
    """
    pooled = outcomes.sum(axis=-3)
    denominators = pooled.sum(axis=-1) + pooled[..., TRUE_POSITIVES]
    class_count = (denominators > 0).sum(axis=-1)
    total = (2 * pooled[..., TRUE_POSITIVES] / denominators.clip(min=1)).sum(axis=-1)
    return total / np.where(class_count > 0, class_count, np.nan)


def _count_vector_outcomes(
    vectors: np.ndarray, labels: np.ndarray, groups: np.ndarray, outcomes: np.ndarray
) -> None:
    for group, group_outcomes in enumerate(outcomes):
        is_held_out = groups == group
        scaled = standardize_columns(vectors, ~is_held_out).astype(float)
        logits = np.zeros(len(labels))
        for label, class_outcomes in enumerate(group_outcomes):
            is_positive = labels == label
            # With two classes, the second model is the negation of the first.
            is_negation = label == 1 and len(group_outcomes) == 2
            logits = -logits if is_negation else _predict_logits(scaled, is_positive, ~is_held_out)
            order = np.argsort(-logits)
            _count_outcomes(logits[order], is_positive[order], is_held_out[order], class_outcomes)


def _predict_logits(
    scaled: np.ndarray, is_positive: np.ndarray, is_train: np.ndarray
) -> np.ndarray:
    if len(np.unique(is_positive[is_train])) < 2:
        return np.zeros(len(is_positive))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(max_iter=300).fit(scaled[is_train], is_positive[is_train])
    return model.decision_function(scaled)


@compile_kernel
def _count_scalar_outcomes(
    ascending: np.ndarray, labels: np.ndarray, groups: np.ndarray, outcomes: np.ndarray
) -> None:
    """Only the slope's sign matters, which is that of the class mean minus the overall mean."""
    count = len(ascending)
    logits = np.empty(count)
    is_positive, is_held_out = np.empty(count, np.bool_), np.empty(count, np.bool_)
    for group in range(len(outcomes)):
        sums, sizes = np.zeros(outcomes.shape[1]), np.zeros(outcomes.shape[1])
        for i in range(count):
            if groups[i] != group:
                sums[labels[i]] += ascending[i] - ascending[0]
                sizes[labels[i]] += 1
        mean = sums.sum() / max(sizes.sum(), 1)
        for label in range(len(sums)):
            excess = sums[label] - sizes[label] * mean
            slope = np.sign(excess) if abs(excess) > 1e-10 * sums[label] else 0.0
            for i in range(count):
                source = count - 1 - i if slope > 0 else i
                logits[i] = slope * ascending[source]
                is_positive[i], is_held_out[i] = labels[source] == label, groups[source] == group
            _count_outcomes(logits, is_positive, is_held_out, outcomes[group, label])


@compile_kernel
def _count_outcomes(
    descending: np.ndarray, is_positive: np.ndarray, is_held_out: np.ndarray, outcomes: np.ndarray
) -> None:
    """Cut midway between the training logits with the best F1; add up the held-out outcomes."""
    positive_count = 0
    for i in range(len(descending)):
        positive_count += is_positive[i] and not is_held_out[i]
    cut, previous = np.inf, np.inf
    true_count = best_true_count = 0
    # F1 is 2 * true_count / denominator; the fractions are compared by cross-multiplication.
    denominator, best_denominator = positive_count, 1
    for i in range(len(descending)):
        if is_held_out[i]:
            continue
        is_better = true_count * best_denominator > best_true_count * denominator
        if descending[i] != previous and is_better:
            best_true_count, best_denominator = true_count, denominator
            # A value that equals the cut up to rounding stays above it at any scale.
            cut = descending[i] + (previous - descending[i]) * (0.5 - 1e-6)
        true_count += is_positive[i]
        denominator, previous = denominator + 1, descending[i]
    if true_count * best_denominator > best_true_count * denominator:
        cut = -np.inf
    for i in range(len(descending)):
        if is_held_out[i]:
            is_predicted = descending[i] > cut
            outcomes[TRUE_POSITIVES] += is_predicted and is_positive[i]
            outcomes[FALSE_POSITIVES] += is_predicted and not is_positive[i]
            outcomes[FALSE_NEGATIVES] += is_positive[i] and not is_predicted
