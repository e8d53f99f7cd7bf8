"""The Slurm plugin's own status query, through the wrappers, against mock commands."""

import asyncio
import logging
import os
import shutil
import subprocess

import pytest
from snakemake_executor_plugin_slurm import job_status_query

from howsaid.runtime.wrappers import provide_which, wrap_slurm_commands

MOCK_COMMANDS = {
    "sbatch": "cat",
    "sacct": r"printf '1|PREEMPTED\n2|CANCELLED by 0\n'",
    "squeue": r"""
        if [ "$1 $2" = '--clusters east,west' ]; then printf 'CLUSTER: west\n3|COMPLETED\n'
        else printf '1|PREEMPTED\n2|RUNNING\n'; fi""",
}


@pytest.fixture
def mock_slurm(tmp_path, monkeypatch):
    for name, script in MOCK_COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    wrap_slurm_commands()


def query_states(name):
    command = getattr(job_status_query, f"query_job_status_{name}")("run")
    return asyncio.run(job_status_query.query_job_status(command, logging.getLogger()))[0]


def test_preempted_and_cancelled_jobs_are_reported_as_cancelled(mock_slurm):
    assert query_states("squeue") == {"1": "CANCELLED", "2": "RUNNING"}
    assert query_states("sacct") == {"1": "CANCELLED", "2": "CANCELLED"}


def test_squeue_queries_the_clusters_that_sbatch_was_given(mock_slurm):
    for cluster in ("west", "east,west"):
        command = ["sbatch", "--parsable", "--clusters", cluster]
        assert subprocess.check_output(command, input=b"script") == b"script"
    assert query_states("squeue") == {"1": "CANCELLED", "2": "RUNNING", "3": "COMPLETED"}


def test_which_is_provided_if_missing(tmp_path, monkeypatch):
    (tmp_path / "squeue").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", str(tmp_path))
    provide_which()
    assert job_status_query.is_query_tool_available("squeue")
    assert not job_status_query.is_query_tool_available("sacct")
