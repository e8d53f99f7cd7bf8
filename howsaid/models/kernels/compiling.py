"""Decorators for the numba functions of this package."""

from collections.abc import Callable
from typing import Any

import numba
import numba.extending

from howsaid.jit import compile_kernel

# Kernels allocate nothing, so their array views need no reference counts.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
SUBROUTINE_OPTIONS: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True}

# numba's annotations describe the function that types an intrinsic, not the calls in kernels.
intrinsic: Any = numba.extending.intrinsic


def compile_entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile and cache a `function` that Python calls."""
    return compile_kernel(function, **OPTIONS)


def compile_subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a `function` that only compiled code calls."""
    return numba.njit(**SUBROUTINE_OPTIONS)(function)
