"""Validation of the feature arrays that users provide."""

from typing import Any

import numpy as np

from howsaid.errors import UserError


def convert_to_steps(value: Any, description: str) -> np.ndarray:
    """Return `value` as a finite float32 array of shape (steps, features).

    Args:
        value: An array of shape (features), which becomes one step, or (steps, features).
        description: The subject of error messages.

    >>> convert_to_steps([1, 2, 3], "a.npy").shape
    (1, 3)
    """
    try:
        array = np.asarray(value)
    except ValueError:
        raise UserError(f"{description} has rows of unequal length; expected an array.") from None
    if array.dtype.kind not in "fiub":
        actual = f"dtype {array.dtype}" if array.ndim else f"type {type(value).__name__}"
        raise UserError(f"{description} has {actual}; expected an array of real numbers.")
    if array.ndim not in (1, 2) or not array.size:
        raise UserError(
            f"{description} has shape {array.shape}; expected (features) or (steps, features), "
            "with at least one of each."
        )
    with np.errstate(over="ignore"):
        steps = np.atleast_2d(array).astype(np.float32, order="C")
    if not np.isfinite(steps).all():
        cause = (
            "NaN" if np.isnan(steps).any() else "an infinite value, or one too large for float32"
        )
        raise UserError(f"{description} contains {cause}. Replace it with a finite number.")
    return steps
