"""The start, progress and end of one run of the workflow."""

import atexit
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from howsaid.errors import UserError
from howsaid.planning.ownership import claim_output_directories, update_owner_identity
from howsaid.planning.project import Project
from howsaid.planning.work import RESULTS_DIRECTORY, Stamp, read_record
from howsaid.runtime.cache_jobs import CHANGED_PLAN_MESSAGE, MARKER_DIRECTORY, CacheJobIndex
from howsaid.runtime.cache_usage import record_cache_usage
from howsaid.runtime.jobs import (
    DISK_FULL_MESSAGE,
    INTERPRETER_NEEDS_QUOTING,
    format_write_error,
    is_disk_full_message,
)
from howsaid.runtime.lock import lock_results
from howsaid.runtime.outputs import prepare_results
from howsaid.runtime.progress import estimate_remaining_seconds, format_progress
from howsaid.runtime.terminal import print_line
from howsaid.runtime.wrappers import wrap_slurm_commands
from howsaid.storage import write_json

PROGRESS_INTERVAL_SECONDS = 20
PLANNED_STAMPS_PATH = MARKER_DIRECTORY / "stamps.json"


def exit_with_error(cause: object) -> NoReturn:
    """Print `cause` and exit, without the traceback that Snakemake adds to an exception."""
    message = DISK_FULL_MESSAGE if is_disk_full_message(str(cause)) else cause
    sys.exit(f"\nError: {message}\n")


def verify_stamp(stamp: Stamp) -> None:
    """Exit if `stamp`, which a cluster job has planned again, differs from the main process's."""
    if read_record(PLANNED_STAMPS_PATH).get(stamp.name) != stamp.digest:
        exit_with_error(CHANGED_PLAN_MESSAGE)


class Session:
    """The handlers of Snakemake's `onstart`, `onsuccess` and `onerror`.

    Args:
        project: The plan.
        config_path: The config file that identifies the project.
        cache_jobs: The project's cache jobs.
    """

    def __init__(self, project: Project, config_path: Path, cache_jobs: CacheJobIndex) -> None:
        self.project = project
        self.config_path = config_path
        self.cache_jobs = cache_jobs
        self.stamp_digests: dict[str, str] = {}
        self.finished = threading.Event()

    def prepare_idle_run(self) -> None:
        """Provide for a run with nothing to do, in which Snakemake calls no handler."""
        with suppress(OSError):
            update_owner_identity(self.config_path)
        atexit.register(print_line, self._format_report_paths())

    def start_run(self, output_paths: set[Path], is_local: bool) -> None:
        """Lock and prepare the results directory, and start to report progress.

        Args:
            output_paths: The outputs of the jobs that will run.
            is_local: Whether all jobs run on this machine.
        """
        atexit.unregister(print_line)
        project, jobs = self.project, self.cache_jobs.list_jobs(output_paths)
        if INTERPRETER_NEEDS_QUOTING and not is_local:
            exit_with_error(
                f"Snakemake cannot submit jobs with the interpreter {sys.executable}. Install "
                "howsaid under a path without spaces or shell metacharacters."
            )
        try:
            self.lock = lock_results()
            claim_output_directories(project.config, self.config_path)
            record_cache_usage(project.config.cache, self.config_path, project.cache_paths)
            result_paths = [
                path
                for path in output_paths
                if path.is_relative_to(RESULTS_DIRECTORY)
                and not path.is_relative_to(MARKER_DIRECTORY)
            ]
            prepare_results(project, result_paths)
            for job in jobs:
                self.cache_jobs.write_request(job)
            if not is_local:
                write_json(self.stamp_digests, PLANNED_STAMPS_PATH)
                wrap_slurm_commands()
        except UserError as error:
            exit_with_error(error)
        except OSError as error:
            exit_with_error(format_write_error(error))
        for plan in project.fusion.values():
            for line in (*plan.warnings, *plan.notes):
                print_line(f"Note on {plan.name}: {line}")
        entry_paths = {job.path for job in jobs}
        threading.Thread(target=self._report_progress, args=[entry_paths], daemon=True).start()

    def report_success(self) -> None:
        """Print the paths of the reports, if they are current."""
        self.finished.set()
        if text := self._format_report_paths():
            print(text)

    def report_failure(self) -> None:
        """Print at exit, after the logger's queued messages, how to resume."""
        self.finished.set()
        message = "The run failed. Finished work is kept: the same command resumes."
        atexit.register(print_line, message)

    def _format_report_paths(self) -> str:
        if not self.project.index_stamp.is_current():
            return ""
        return f"\nResults: {(RESULTS_DIRECTORY / 'index.html').absolute()}" + "".join(
            f"\nReport:  {(study.directory / 'report.html').absolute()}"
            for study in self.project.studies
        )

    def _report_progress(self, paths: set[Path]) -> None:
        start_time = time.monotonic()
        total_seconds = estimate_remaining_seconds(self.project, paths)
        interval_seconds: float = PROGRESS_INTERVAL_SECONDS
        while total_seconds and not self.finished.wait(interval_seconds):
            elapsed_seconds = time.monotonic() - start_time
            # The interval grows, to limit the log of a run that takes days.
            interval_seconds = min(300, max(PROGRESS_INTERVAL_SECONDS, elapsed_seconds / 30))
            with suppress(OSError):
                if remaining_seconds := estimate_remaining_seconds(self.project, paths):
                    line = format_progress(1 - remaining_seconds / total_seconds, elapsed_seconds)
                    print_line(line)
