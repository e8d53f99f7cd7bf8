import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from howsaid.runtime.jobs import THREAD_VARIABLES, build_shell_prefix, build_shell_suffix
from tests.conftest import Project
from tests.workflow.reference_run import (
    PREDICTIONS,
    copy_features,
    list_trainings,
    pause_in_training,
    read_predictions,
    read_tables,
    wait_until,
    write_studies,
)
from tests.workflow.tiny import write_corpus

INTERRUPTIONS = {
    "SIGKILL to the group": lambda run: run.signal_group(signal.SIGKILL),
    "SIGKILL to Snakemake": lambda run: run.process.kill(),
    "SIGINT to the group": lambda run: run.signal_group(signal.SIGINT),
    "SIGKILL to the job": lambda run: run.job.kill(),
}


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_interrupted_runs_resume_from_their_checkpoints(reference_project, project):
    copy_features(reference_project, project)
    for count, (name, interrupt_run) in enumerate(INTERRUPTIONS.items(), start=1):
        with pause_in_training(project, PREDICTIONS, "--cores", "1") as run:
            interrupt_run(run)
            assert run.wait_for_exit() != 0, name
            wait_until(lambda: has_exited(run.job))
        assert "Traceback" not in run.output, name
        assert ("memory ran out" in run.output) == (name == "SIGKILL to the job"), run.output
        assert len(list_trainings(project)) == count
    checkpoints = list_trainings(project)

    # The job finishes, but Snakemake is killed before it notices.
    with pause_in_training(project, PREDICTIONS, "--cores", "1") as run:
        run.process.send_signal(signal.SIGSTOP)
        run.resume()
        wait_until(lambda: list(project.results.glob("cache/sweeps/[!.]*")))
    assert "Training" not in project.run_workflow(PREDICTIONS).output
    assert read_predictions(project) == read_predictions(reference_project)
    assert checkpoints.items() < list_trainings(project).items()


def test_corrupt_cache_files_are_recomputed(reference_project, project):
    write_studies(project)
    shutil.copytree(reference_project.results / "cache", project.results / "cache")
    for path in filter(Path.is_file, (project.results / "cache").rglob("*")):
        os.truncate(path, path.stat().st_size // 2)
    project.run_workflow(PREDICTIONS)
    assert read_predictions(project) == read_predictions(reference_project)
    log_names = [path.name for path in project.results.glob("logs/*/*")]
    assert "concat-for-s-folds-1-to-4-of-4.log" in log_names
    assert not re.search("[0-9a-f]{20}", str(log_names))


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a small file system")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def test_a_full_disk_is_reported_and_the_run_resumes(reference_project, small_disk):
    project = Project(small_disk / "project")
    copy_features(reference_project, project)
    filler = small_disk / "filler"
    checkpoint_bytes = sum(
        (reference_project.directory / path).stat().st_size
        for path in list_trainings(reference_project)
    )
    # With no free space, Snakemake cannot start. With some, the job fails after a few trainings.
    for free_bytes in (0, checkpoint_bytes):
        filler.unlink(missing_ok=True)
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - free_bytes))
        process = project.run_workflow(PREDICTIONS, check=False)
        assert process.returncode != 0
        assert "the disk is full" in process.output
        assert "Traceback" not in process.output
    assert "Failed: Training" in process.output

    filler.unlink()
    finished = list_trainings(project)
    project.run_workflow(PREDICTIONS)
    assert read_predictions(project) == read_predictions(reference_project)
    assert finished.items() < list_trainings(project).items()


def test_results_are_independent_of_concurrent_runs_cores_and_path(reference_project, project):
    other = Project(project.directory.with_name("""Dana's "study" {1} $HOME שלום"""))
    config = copy_features(reference_project, project)
    write_corpus(other.directory)
    other.write_config(config | {"cache": str(project.results / "cache")})
    with pause_in_training(other, "--cores", "3") as run:
        refused = other.run_workflow("--forceall", check=False)
        # This project needs the cache entry that the paused job is writing.
        assert "Training" in project.run_workflow(PREDICTIONS).output
        run.resume()
        assert run.wait_for_exit() == 0, run.output

    assert refused.returncode != 0
    assert "another run is already working" in refused.output
    assert "Traceback" not in refused.output
    assert read_predictions(project) == read_predictions(reference_project)
    assert read_tables(other) == read_tables(reference_project)
    assert "Job stats:" in run.output
    assert "Reason:" not in run.output
    assert str(other.results / "index.html") in other.run_workflow().output


def test_a_failed_job_shows_its_cause_once(project):
    project.write_config(write_corpus(project.directory))
    (project.directory / "vectors.txt").write_text("not vectors\n")
    process = project.run_workflow(check=False)
    assert process.returncode != 0
    assert process.output.count("cannot be read as word vectors") == 1
    assert "Traceback" not in process.output
    assert "CalledProcessError" not in process.output


def test_a_mistyped_target_shows_no_traceback(project):
    write_studies(project)
    process = project.run_workflow("results/fusion/other/summary.csv", check=False)
    assert "No rule to produce results/fusion/other/summary.csv" in process.output
    assert "Traceback" not in process.output


def test_libraries_respect_the_thread_count_of_the_job():
    counts = (
        "import numba, pyarrow, scipy.linalg, threadpoolctl, torch;"
        "pools = [pool['num_threads'] for pool in threadpoolctl.threadpool_info()];"
        "print(max(numba.config.NUMBA_NUM_THREADS, torch.get_num_threads(), *pools,"
        " pyarrow.cpu_count(), pyarrow.io_thread_count()))"
    )
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "8")
    environment |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    script = f'{build_shell_prefix(None)} {sys.executable} -c "$0" {build_shell_suffix()}'
    command = ["bash", "-c", script, counts]
    assert subprocess.check_output(command, env=environment, text=True) == "1\n"
