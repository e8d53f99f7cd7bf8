"""Timing that the benchmarks share."""

import time
from collections.abc import Callable


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the CPU time of calling `function`."""
    start = time.process_time()
    function()
    return time.process_time() - start
