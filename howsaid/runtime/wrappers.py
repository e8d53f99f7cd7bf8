"""Wrappers on PATH for the commands that Snakemake's Slurm plugin runs. See wrapper.sh."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

WRAPPER_SCRIPT = Path(__file__).with_name("wrapper.sh")


def provide_which() -> None:
    """Put a `which` on PATH if there is none. The plugin runs it on import, even without Slurm."""
    if not shutil.which("which"):
        _prepend_wrappers(["which"])


def wrap_slurm_commands() -> None:
    """Make the plugin notice preempted jobs, and jobs on other clusters."""
    if names := [name for name in ("sbatch", "squeue", "sacct") if shutil.which(name)]:
        _prepend_wrappers(names)


def _prepend_wrappers(names: list[str]) -> None:
    directory = tempfile.mkdtemp(prefix="howsaid-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    for name in names:
        Path(directory, name).symlink_to(WRAPPER_SCRIPT)
    os.environ["PATH"] = f"{directory}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
