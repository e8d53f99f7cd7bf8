"""RMSprop in one pass over the weights."""

import numpy as np

from howsaid.models.kernels.compiling import compile_entry_point
from howsaid.models.kernels.vectors import LANES, compute_sqrt, load_masked, store_masked


@compile_entry_point
def update_parameters(
    parameters: np.ndarray,
    square_averages: np.ndarray,
    gradient: np.ndarray,
    learning_rate: float,
    decay: float,
    epsilon: float,
) -> None:
    """Update one-row matrices in place."""
    for offset in range(0, parameters.shape[1], LANES):
        value = load_masked(gradient, 0, offset)
        square = decay * load_masked(square_averages, 0, offset) + (1 - decay) * value * value
        store_masked(square_averages, 0, offset, square)
        store_masked(
            parameters,
            0,
            offset,
            load_masked(parameters, 0, offset)
            - learning_rate * value / compute_sqrt(square + epsilon),
        )
