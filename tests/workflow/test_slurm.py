import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT, Project
from tests.workflow import slurm_cluster
from tests.workflow.reference_run import (
    PREDICTIONS,
    copy_features,
    list_trainings,
    pause_in_training,
    read_tables,
    write_studies,
)

pytestmark = pytest.mark.skipif(
    not slurm_cluster.is_available(),
    reason="a test cluster needs root, slurm-wlm, munge and a host name on loopback",
)
FAST_POLLING_OPTIONS = (
    "--seconds-between-status-checks",
    "1",
    "--slurm-init-seconds-before-status-checks",
    "1",
)


@pytest.fixture
def cluster():
    with slurm_cluster.start_cluster() as cluster:
        yield cluster


@pytest.fixture
def project(tmp_path, cluster):
    project = Project(tmp_path / "my {studies} $HOME שלום")
    project.environment = cluster.environment
    return project


def get_rule_name(job):
    return job["Comment"].removeprefix("rule_").split("_wildcards_")[0]


def test_slurm_results_equal_local_results_after_a_cancelled_job(
    reference_project, project, cluster
):
    write_studies(project)
    with pause_in_training(project, "--profile", "slurm", *FAST_POLLING_OPTIONS) as run:
        finished = list_trainings(project)
        [paused_job] = [job for job in cluster.list_jobs() if get_rule_name(job) == "train_folds"]
        cluster.run_command("scancel", paused_job["JobId"])
        assert run.wait_for_exit() == 0, run.output

    assert read_tables(project) == read_tables(reference_project)
    assert len(finished) == 1
    assert finished.items() < list_trainings(project).items()
    assert "CANCELLED" in run.output

    jobs = cluster.list_jobs()
    first, retry = [job for job in jobs if get_rule_name(job) == "train_folds"]
    assert (first["JobState"], retry["JobState"]) == ("CANCELLED", "COMPLETED")
    assert retry["TimeLimit"] > first["TimeLimit"]
    assert int(retry["MinMemoryNode"].rstrip("M")) > int(first["MinMemoryNode"].rstrip("M"))
    submitted_rules = {
        "extract_features",
        "select_vectors",
        "train_folds",
        "measure_noise",
        "score_features",
    }
    assert {get_rule_name(job) for job in jobs} == submitted_rules
    assert {job["CPUs/Task"] for job in jobs} == {"1"}
    assert not any("gpu" in job["TRES"] or "TresPerJob" in job for job in jobs)


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="the job must find no GPU")
def test_a_cuda_job_requests_a_gpu_and_reports_its_failure(reference_project, project, cluster):
    config = copy_features(reference_project, project)
    config["fusion"]["s"]["training"]["device"] = "cuda"
    project.write_config(config)
    command = [sys.executable, "-m", "snakemake", PREDICTIONS, "--profile", "profiles/slurm"]
    command += ["--configfile", project.config, "--directory", project.directory, "--retries", "0"]
    process = subprocess.run(
        [*command, *FAST_POLLING_OPTIONS],
        cwd=ROOT,
        env=project.environment,
        capture_output=True,
        text=True,
    )

    [job] = cluster.list_jobs()
    assert job["TresPerJob"].endswith("gpu:1")
    assert process.returncode != 0
    assert process.stderr.count("PyTorch finds no GPU") == 1, process.stderr
    assert "Traceback" not in process.stderr
