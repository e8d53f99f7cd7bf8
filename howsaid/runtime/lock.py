"""The lock that allows one run at a time in a results directory."""

import errno
import fcntl
import socket
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import psutil

from howsaid.errors import UserError
from howsaid.planning.work import RESULTS_DIRECTORY

UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP)


def lock_results(results_directory: Path = RESULTS_DIRECTORY) -> TextIO:
    """Lock `results_directory` until the returned file is closed or this process exits.

    On a file system without `flock`, the file names the process, which excludes others on its host.

    Raises:
        UserError: If another process holds the lock.
    """
    results_directory.mkdir(parents=True, exist_ok=True)
    file = (results_directory / ".lock").open("a+", encoding="utf-8")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in UNSUPPORTED_ERRNOS or not _record_process(file):
            file.close()
            raise UserError(
                f"another run is already working in {results_directory.absolute()}. "
                "Wait for it, or stop it."
            ) from error
    return file


def _record_process(file: TextIO) -> bool:
    """Write this process to `file` and return True, unless it names another that is running."""
    process = psutil.Process()
    file.seek(0)
    holder = file.read()
    with suppress(psutil.Error, ValueError):
        other = psutil.Process(int(holder.partition(" ")[0]))
        is_running = other != process and other.status() != psutil.STATUS_ZOMBIE
        if is_running and holder == _describe_process(other):
            return False
    file.truncate(0)
    file.write(_describe_process(process))
    file.flush()
    return True


def _describe_process(process: psutil.Process) -> str:
    return f"{process.pid} {process.create_time()} {socket.gethostname()}"
