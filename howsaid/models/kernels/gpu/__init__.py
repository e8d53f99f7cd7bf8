"""Triton kernels for stacks of models. All tensors are contiguous, with a leading model axis.

Sizes that vary between steps are not specialized, so a kernel compiles once for each layer shape.
"""
