"""The config of the reference run, and helpers that interrupt a run of it."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil

from tests.workflow.tiny import write_corpus

PREDICTIONS = "results/fusion/s/predictions.csv"
TIMEOUT_SECONDS = 600
# Pauses the first job that is about to store its second checkpoint, until `paused` is deleted.
SITECUSTOMIZE = """
import os, sys, time
checkpoint_paths = []

def pause_job(event, arguments):
    if event == "os.rename" and "/trainings/" in str(arguments[1]):
        checkpoint_paths.append(arguments[1])
        if len(checkpoint_paths) == 2 and os.path.exists("pause"):
            with open("pause", "w") as file:
                file.write(str(os.getpid()))
            os.rename("pause", "paused")
            while os.path.exists("paused"):
                time.sleep(0.05)

sys.addaudithook(pause_job)
"""


def write_studies(project):
    config = write_corpus(project.directory)
    config["fusion"]["s"] |= {"methods": ["concat"], "seeds": 2}
    config["fusion"]["s"]["noise"]["methods"] = ["concat"]
    study = {"corpus": "tiny", "prosody": "tone", "content": "phrase", "feature_sets": ["egemaps"]}
    config["pfc"] = {"p": study}
    project.write_config(config)
    return config


def copy_features(reference_project, project):
    """Write the reference config into `project`, and copy the cached features."""
    config = write_studies(project)
    ignore_trainings = shutil.ignore_patterns("trainings", "sweeps")
    shutil.copytree(
        reference_project.results / "cache", project.results / "cache", ignore=ignore_trainings
    )
    return config


def read_predictions(project):
    return (project.directory / PREDICTIONS).read_bytes()


def read_tables(project):
    paths = [path for study in ("fusion", "pfc") for path in project.results.glob(f"{study}/**/*")]
    return {
        str(path.relative_to(project.results)): path.read_bytes()
        for path in paths
        if path.suffix in (".csv", ".safetensors")
    }


def list_trainings(project):
    """Return the mtime of each finished checkpoint, by path."""
    paths = project.results.glob("cache/trainings/*/[!.]*.safetensors")
    return {path.relative_to(project.directory): path.stat().st_mtime_ns for path in paths}


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition not met within {TIMEOUT_SECONDS=}"
        time.sleep(0.05)
    return result


class BackgroundRun:
    """A run in a new process group, as a shell would start it."""

    def __init__(self, project, command):
        self.log = project.directory / "terminal.txt"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=project.directory,
                env=project.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A test runner that was itself started in the background ignores Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self.log.read_text()

    def wait_until(self, condition):
        def check_condition():
            assert self.process.poll() is None, self.output
            return condition()

        return wait_until(check_condition)

    def signal_group(self, number):
        os.killpg(self.process.pid, number)

    def wait_for_exit(self):
        return self.process.wait(TIMEOUT_SECONDS)


@contextmanager
def start_run(project, *options):
    run = BackgroundRun(project, [*project.command, "run", project.config, *options])
    try:
        yield run
    finally:
        with suppress(ProcessLookupError, PermissionError):
            run.signal_group(signal.SIGKILL)
        run.wait_for_exit()


@contextmanager
def pause_in_training(project, *options):
    """Start a run, and yield it once its training job is paused with one new checkpoint."""
    (project.directory / "hooks").mkdir(exist_ok=True)
    (project.directory / "hooks/sitecustomize.py").write_text(SITECUSTOMIZE)
    search_paths = [str(project.directory / "hooks"), os.environ.get("PYTHONPATH")]
    project.environment["PYTHONPATH"] = os.pathsep.join(filter(None, search_paths))
    (project.directory / "pause").touch()
    paused_path = project.directory / "paused"
    with start_run(project, *options) as run:
        run.wait_until(paused_path.exists)
        run.job, run.resume = psutil.Process(int(paused_path.read_text())), paused_path.unlink
        try:
            yield run
        finally:
            paused_path.unlink(missing_ok=True)
