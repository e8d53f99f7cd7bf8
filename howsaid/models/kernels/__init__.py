"""Optimized implementations of `functional`: numba for a CPU, and Triton for a GPU."""
