import errno
import subprocess
import sys

import psutil
import pytest

from howsaid.errors import UserError
from howsaid.runtime import lock


def test_flock_excludes_a_second_holder(tmp_path):
    with lock.lock_results(tmp_path), pytest.raises(UserError, match="another run"):
        lock.lock_results(tmp_path)
    lock.lock_results(tmp_path).close()


def test_without_flock_only_a_running_process_holds_the_lock(tmp_path, monkeypatch):
    def raise_enolck(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(lock.fcntl, "flock", raise_enolck)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as holder:
        (tmp_path / ".lock").write_text(lock._describe_process(psutil.Process(holder.pid)))
        with pytest.raises(UserError, match="another run"):
            lock.lock_results(tmp_path)
        holder.communicate(b"\n")
    lock.lock_results(tmp_path).close()
    assert (tmp_path / ".lock").read_text() == lock._describe_process(psutil.Process())
