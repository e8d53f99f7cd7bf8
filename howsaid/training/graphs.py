"""Replaying a training step from CUDA graphs, which removes the cost of launching its kernels."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch

from howsaid.training.device_dataset import BatchShape

# Steps share a graph if their total row counts are within this ratio.
BUCKET_RATIO = 1.2
# Sizes are rounded up to this many significant bits, so that a graph serves later epochs too.
ROW_COUNT_BITS, MAX_LENGTH_BITS = 4, 2


class ShapeBuckets:
    """Maps the batch shapes of steps to a few larger ones, which are stable between epochs."""

    def __init__(self) -> None:
        self.shapes: dict[int, np.ndarray] = {}

    def assign_shapes(self, minimum_shapes: np.ndarray) -> list[BatchShape]:
        """Return a shape that covers each of the (steps, modalities, 2) `minimum_shapes`.

        Rounding keeps each size a multiple of any power of two that divides all minimum sizes.
        """
        buckets = np.ceil(np.log(minimum_shapes[..., 0].sum(1)) / np.log(BUCKET_RATIO)).astype(int)
        for bucket in set(buckets.tolist()):
            sizes = minimum_shapes[buckets == bucket].max(0)
            exponents = np.log2(sizes).astype(int) + 1 - [ROW_COUNT_BITS, MAX_LENGTH_BITS]
            sizes += -sizes % 2 ** exponents.clip(0)
            self.shapes[bucket] = np.maximum(sizes, self.shapes.get(bucket, 0))
        return [tuple(map(tuple, self.shapes[bucket].tolist())) for bucket in buckets.tolist()]


class GraphCache:
    """Runs steps on the current CUDA device: eagerly at a shape's first use, then from a graph."""

    def __init__(self) -> None:
        self.graphs: dict[BatchShape, torch.cuda.CUDAGraph | None] = {}
        self.memory_pool = torch.cuda.graph_pool_handle()

    def run_step(self, step: Callable[[BatchShape], None], shape: BatchShape) -> None:
        """Call or replay `step(shape)`, which must use the same tensors in every call."""
        if shape not in self.graphs:
            # This compiles kernels and initializes libraries, which a capture cannot.
            self.graphs[shape] = None
            step(shape)
            return
        if (graph := self.graphs[shape]) is None:
            graph = self.graphs[shape] = torch.cuda.CUDAGraph()
            # Unlike torch.cuda.graph, this does not wait for the steps in the queue.
            with torch.cuda.stream(_get_capture_stream(torch.cuda.current_device())):
                graph.capture_begin(self.memory_pool)
                try:
                    step(shape)
                finally:
                    graph.capture_end()
        graph.replay()


@cache
def _get_capture_stream(device_index: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device_index)
