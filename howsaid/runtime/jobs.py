"""Environment, logging and error handling for Snakemake scripts."""

import errno
import faulthandler
import os
import shlex
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from howsaid.errors import UserError
from howsaid.planning.work import Stamp
from howsaid.runtime.cache_jobs import JobRequest, read_job_request, wait_for_entries

PARENT_PID_VARIABLE = "HOWSAID_RUN_PID"
# In a log, the cause of a job's failure follows this prefix.
CAUSE_PREFIX = "\nThe job failed: "
DISK_FULL_MESSAGE = (
    "the disk is full. Free some space (`howsaid clean` shows superseded work), then run "
    "the same command again: finished work is kept."
)
# Snakemake limits OpenMP and BLAS to the job's threads, but not these libraries.
THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "ARROW_IO_THREADS")
INTERPRETER_NEEDS_QUOTING = shlex.quote(sys.executable) != sys.executable


def build_shell_prefix(clone_directory: Path | None) -> str:
    """Return the bash commands that precede each script.

    Args:
        clone_directory: The repository that contains the package, or None for an installed wheel.
    """
    commands = [
        "set -euo pipefail",
        f"export {PARENT_PID_VARIABLE}={os.getpid()}",
        *(f"export {name}=$OMP_NUM_THREADS" for name in THREAD_VARIABLES),
        # SIGINT also terminates `cat`, which suppresses the traceback of an interrupted import.
        "exec 2> >(cat >&2)",
    ]
    if clone_directory:
        # A conda environment has the libraries only, and Snakemake clears PYTHONPATH for it.
        directory = shlex.quote(str(clone_directory))
        commands.append(f"export PYTHONPATH={directory}${{PYTHONPATH:+:$PYTHONPATH}}")
    if INTERPRETER_NEEDS_QUOTING:
        # Snakemake appends the interpreter's path unquoted, so read its command as text.
        commands.append("read -r command <<'END_OF_COMMAND'\n")
        return "; ".join(commands)
    return "; ".join([*commands, ""])


def build_shell_suffix() -> str:
    """Return the bash commands that follow each script."""
    if not INTERPRETER_NEEDS_QUOTING:
        return ""
    quoted_path = shlex.quote(sys.executable)
    return (
        f"\nEND_OF_COMMAND\npath={quoted_path}; quoted_path={shlex.quote(quoted_path)}; "
        'eval "${command/#"$path"/"$quoted_path"}"'
    )


@contextmanager
def run_result_job(
    snakemake: Any, stamp: Stamp, directories: Iterable[Path] = ()
) -> Iterator[None]:
    """Run the body of a script that writes result files, and on success record its stamp.

    Args:
        snakemake: The script's `snakemake` object.
        stamp: Identifies the outputs.
        directories: The directories that the body writes with `update_directory`.
    """
    with _run_job(snakemake):
        stamp.mark_stale(map(Path, snakemake.output))
        yield
        stamp.mark_current(map(Path, snakemake.output), directories)


@contextmanager
def run_cache_job(snakemake: Any) -> Iterator[JobRequest]:
    """Run the body of a script that writes a cache entry, and yield the job's request.

    Args:
        snakemake: The script's `snakemake` object.
    """
    with _run_job(snakemake):
        request = read_job_request(snakemake.output[0])
        request.remove_obsolete_files()
        yield request
        Path(snakemake.output[0]).touch()


@contextmanager
def _run_job(snakemake: Any) -> Iterator[None]:
    """Redirect all output to the job's log, and append the cause of any failure."""
    _exit_with_parent()
    log_path, original_stderr = Path(snakemake.log[0]), os.dup(2)
    try:
        with log_path.open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        faulthandler.enable()
        wait_for_entries(snakemake.input)
        yield
    except (Exception, KeyboardInterrupt) as error:
        cause = _format_cause(error)
        try:
            sys.stdout.flush()
            with log_path.open("a", encoding="utf-8", errors="replace") as file:
                print(CAUSE_PREFIX + cause, file=file)
        except OSError:
            os.write(original_stderr, f"\nError: {cause}\n".encode(errors="replace"))
        sys.exit(1)


def is_disk_full_message(message: str) -> bool:
    """Return whether the error `message` reports a full disk or an exceeded quota."""
    # Libraries that write from Rust or C++ report the text of the error, not its errno.
    return any(os.strerror(code) in message for code in (errno.ENOSPC, errno.EDQUOT))


def format_write_error(error: OSError) -> str:
    """Return a message with the cause and the remedy of `error`, raised by a write."""
    if is_disk_full_message(str(error)):
        return DISK_FULL_MESSAGE
    return (
        f"{error.filename} cannot be written: {error.strerror}. "
        "The config's directory and the cache must be writable."
    )


def _format_cause(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "the run was interrupted."
    if isinstance(error, UserError):
        return str(error)
    if is_disk_full_message(str(error)):
        return DISK_FULL_MESSAGE
    return "".join(traceback.format_exception(error))


def _exit_with_parent() -> None:
    """Exit once Snakemake is killed: an orphaned job would race with those of the next run."""
    if PARENT_PID_VARIABLE not in os.environ:
        return
    pid = int(os.environ[PARENT_PID_VARIABLE])

    def check_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return
        os._exit(1)

    def poll_parent() -> None:
        while True:
            time.sleep(0.25)
            check_parent()

    check_parent()
    threading.Thread(target=poll_parent, daemon=True).start()
