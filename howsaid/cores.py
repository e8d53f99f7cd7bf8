"""The number of cores available to this process."""

import os
import sys


def count_usable_cores() -> int:
    """Return the core count, limited by the CPU affinity and by the Slurm allocation."""
    core_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Not every cluster binds a job to the cores allocated to it.
    return min(core_count, int(os.environ.get("SLURM_CPUS_ON_NODE", core_count)))
