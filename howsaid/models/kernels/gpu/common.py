"""Helpers that the Triton kernels share."""

import triton
import triton.language as tl

# The smallest size of an axis in `tl.dot`.
MIN_BLOCK_SIZE = 16


def select_block_size(size: int, limit: int) -> int:
    """Return the smallest valid block size that covers `size`, or else `limit`."""
    return min(max(triton.next_power_of_2(size), MIN_BLOCK_SIZE), limit)


@triton.jit
def multiply_add(left: tl.tensor, right: tl.tensor, total: tl.tensor) -> tl.tensor:
    """Return `total + left @ right`, with `left` rounded to `right`'s dtype, and without TF32."""
    return tl.dot(left.to(right.dtype), right, total, input_precision="ieee")
