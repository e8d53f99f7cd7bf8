"""Running optional system programs in tests."""

import shutil
import subprocess

import pytest


def run_program(*command):
    """Return the output of `command`, or skip the test if its program is not installed."""
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not on PATH")
    return subprocess.check_output(command, text=True)


def skip_without_chinese_font():
    if not run_program("fc-list", ":lang=zh"):
        pytest.skip("no Chinese font is installed")
