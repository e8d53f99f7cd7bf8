"""Jobs that write cache entries, and which of them a run needs.

Snakemake deletes a job's outputs before it starts and after it fails, and compares their mtimes.
Cache entries may be shared with other projects, so they are not Snakemake outputs. A job's output
is an empty marker file with a readable name, which is requested only if the entry is pending.
"""

import re
import time
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from howsaid.digests import get_file_fingerprint
from howsaid.errors import UserError
from howsaid.integrity import is_intact
from howsaid.planning.work import RESULTS_DIRECTORY
from howsaid.storage import read_json, write_json

MARKER_DIRECTORY = RESULTS_DIRECTORY / ".jobs"
MARKER_SUFFIX = ".done"
# A network file system can hide another node's new file for this long.
VISIBILITY_TIMEOUT_SECONDS = 60
CHANGED_PLAN_MESSAGE = (
    "the config, the corpus or howsaid itself changed after this run started. "
    "Run the same command again."
)


def get_marker_pattern(rule: str) -> str:
    """Return the output pattern of the cache rule named `rule`, with the wildcard `job`."""
    return f"{MARKER_DIRECTORY}/{rule}/{{job}}{MARKER_SUFFIX}"


@dataclass(frozen=True)
class CacheJob:
    """A job that writes one cache entry.

    Attributes:
        rule: The name of its Snakemake rule.
        name: The value of the wildcard `job`, which also names the log.
        path: The cache entry.
        spec: What the rule's script needs to compute the entry.
        input_paths: The cache entries that it reads.
        checkpoint_directories: Directories of partial work that it resumes from, unless forced.
    """

    rule: str
    name: str
    path: Path
    spec: Any = field(repr=False)
    input_paths: Sequence[Path] = field(repr=False)
    checkpoint_directories: Sequence[Path] = field(repr=False)

    @property
    def marker_path(self) -> Path:
        return Path(get_marker_pattern(self.rule).format(job=self.name))


class CacheJobIndex:
    """The cache jobs of a project.

    Args:
        is_rule_forced: Returns whether the user forced the rule with the given name.
    """

    def __init__(self, is_rule_forced: Callable[[str], bool]) -> None:
        self._is_rule_forced = is_rule_forced
        self._jobs_by_path: dict[Path, CacheJob] = {}
        self._jobs_by_name: dict[tuple[str, str], CacheJob] = {}
        self._forced: dict[Path, bool] = {}
        self._pending: dict[Path, bool] = {}

    def add_job(
        self,
        rule: str,
        label: str,
        path: Path,
        spec: Any,
        input_paths: Iterable[Path] = (),
        checkpoint_directories: Iterable[Path] = (),
    ) -> None:
        """Register a `CacheJob` named after `label`, unless another job writes `path`."""
        if path in self._jobs_by_path:
            return
        name = stem = (
            re.sub(r"\W+", "-", label).strip("-").lower().encode()[-180:].decode(errors="ignore")
        )
        duplicate_count = 1
        while (rule, name) in self._jobs_by_name:
            duplicate_count += 1
            name = f"{stem}.{duplicate_count}"
        job = CacheJob(rule, name, path, spec, list(input_paths), list(checkpoint_directories))
        self._jobs_by_path[path] = self._jobs_by_name[rule, name] = job

    def get_job(self, rule: str, name: str) -> CacheJob:
        """Return the job of `rule` whose wildcard `job` is `name`."""
        return self._jobs_by_name[rule, name]

    def verify_job(self, rule: str, name: str) -> None:
        """Check that a cluster job, which plans again, writes the entry that the run expects.

        Raises:
            UserError: If the job of `rule` with this `name` now has another path, or none.
        """
        job = self._jobs_by_name.get((rule, name))
        if job is None or read_job_request(job.marker_path).path != str(job.path):
            raise UserError(CHANGED_PLAN_MESSAGE)

    def list_pending_markers(self, paths: Iterable[Path]) -> list[str]:
        """Return the markers of the entries among `paths` that are missing, corrupt or forced."""
        pending = [path for path in dict.fromkeys(paths) if self._is_pending(path)]
        return [str(self._jobs_by_path[path].marker_path) for path in pending]

    def list_jobs(self, output_paths: Container[Path]) -> list[CacheJob]:
        """Return the jobs whose markers are among `output_paths`."""
        return [job for job in self._jobs_by_path.values() if job.marker_path in output_paths]

    def write_request(self, job: CacheJob) -> None:
        """Write the `JobRequest` of `job`, which is about to be scheduled."""
        is_forced = self._is_forced(job.path)
        obsolete_files = {}
        for directory in job.checkpoint_directories:
            for file in directory.rglob("[!.]*"):
                # Another project's job may replace or delete the file at any time.
                with suppress(FileNotFoundError):
                    fingerprint = get_file_fingerprint(file)
                    if file.is_file() and (is_forced or not is_intact(file)):
                        obsolete_files[str(file)] = fingerprint
        request = JobRequest(str(job.path), is_forced, obsolete_files)
        write_json(vars(request), job.marker_path.with_suffix(".json"))

    def _is_pending(self, path: Path) -> bool:
        if path not in self._pending:
            self._pending[path] = self._is_forced(path) or not is_intact(path)
        return self._pending[path]

    def _is_forced(self, path: Path) -> bool:
        if path not in self._forced:
            job = self._jobs_by_path[path]
            self._forced[path] = self._is_rule_forced(job.rule) or any(
                map(self._is_forced, job.input_paths)
            )
        return self._forced[path]


@dataclass(frozen=True)
class JobRequest:
    """What the main process tells a cache job, which may run on another node.

    Attributes:
        path: The cache entry to write.
        is_forced: Whether the job must not reuse earlier work.
        obsolete_files: The fingerprint, by path, of each checkpoint that is corrupt, or that
            predates a forced run.
    """

    path: str
    is_forced: bool
    obsolete_files: dict[str, str]

    def remove_obsolete_files(self) -> None:
        """Delete the obsolete checkpoints, except those that this run has since rewritten."""
        for name, fingerprint in self.obsolete_files.items():
            with suppress(FileNotFoundError):
                if get_file_fingerprint(Path(name)) == fingerprint:
                    Path(name).unlink()


def read_job_request(marker_path: str | Path) -> JobRequest:
    """Return the request of the job whose output is `marker_path`."""
    return JobRequest(**read_json(Path(marker_path).with_suffix(".json")))


def wait_for_entries(input_paths: Iterable[str]) -> None:
    """Wait until the cache entry of each marker among `input_paths` is visible on this node."""
    deadline = time.monotonic() + VISIBILITY_TIMEOUT_SECONDS
    for marker_path in (path for path in input_paths if path.endswith(MARKER_SUFFIX)):
        entry_path = Path(read_job_request(marker_path).path)
        while not entry_path.exists() and time.monotonic() < deadline:
            time.sleep(1)
