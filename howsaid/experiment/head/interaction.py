"""The strongest multiplicative interaction of two modalities, by alternating least squares."""

import numpy as np

ITERATION_COUNT = 8
# The ridge penalty, as a multiple of the mean squared norm of a row.
PENALTY = 0.3
# Beside 32 components with a mean variance of 1, a network learns first from a factor this wide.
FACTOR_STD = 6


def fit_interaction(first: np.ndarray, second: np.ndarray, errors: np.ndarray) -> list[np.ndarray]:
    """Return a direction for each modality, so that the product along them predicts `errors`.

    Args:
        first: One modality's (utterances, components) features.
        second: The other's.
        errors: The (utterances, outputs) labels minus the heads' predictions; NaN if unlabeled.
    """
    features, errors = [first.astype(float), second.astype(float)], np.nan_to_num(errors)
    covariances = np.stack([(features[0].T * column) @ features[1] for column in errors.T], axis=1)
    # The leading right singular vector starts the second direction.
    second_direction = np.linalg.svd(np.concatenate(covariances), full_matrices=False)[2][0]
    directions = [np.zeros(first.shape[1]), second_direction]
    for side in (0, 1) * ITERATION_COUNT:
        design = features[side] * (features[1 - side] @ directions[1 - side])[:, None]
        gram = design.T @ design
        penalty = PENALTY * np.trace(gram) / len(design) + 1e-9
        weights = np.linalg.solve(gram + penalty * np.eye(len(gram)), design.T @ errors)
        # The outputs share one direction: the combination that has the most fitted variance.
        direction = weights @ np.linalg.eigh(weights.T @ gram @ weights)[1][:, -1]
        directions[side] = direction * FACTOR_STD / ((features[side] @ direction).std() + 1e-9)
    return [direction.astype(np.float32) for direction in directions]
