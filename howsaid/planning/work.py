"""Resource estimates of planned jobs, and the stamps that identify their results."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from howsaid.digests import compute_code_digest, compute_digest
from howsaid.storage import compute_checksum, read_json, read_manifest, write_json

RESULTS_DIRECTORY = Path("results")
STAMP_DIRECTORY = RESULTS_DIRECTORY / ".stamps"
# Recorded for an output that a job is writing, so that whatever it leaves counts as howsaid's.
ANY_CHECKSUM = "*"


@dataclass(frozen=True)
class ResourceEstimate:
    """A job's expected time on one core, and its peak memory."""

    seconds: float
    memory_mb: float


@dataclass(frozen=True)
class Stamp:
    """Identifies the data, settings and code from which a job's result files are computed.

    A cache entry has its digest in its path. Result files have fixed paths, so a stamp file
    records their digest.

    Attributes:
        name: Identifies the job within the project, such as `fusion/<study>/scores`.
        digest: The digest of everything that the job's outputs depend on.
    """

    name: str
    digest: str

    @property
    def path(self) -> Path:
        return STAMP_DIRECTORY / compute_digest(self.name)

    def is_current(self) -> bool:
        """Return whether the job last succeeded with this digest, and all its outputs exist."""
        record = read_record(self.path)
        return record.get("digest") == self._compute_stored_digest() and all(
            Path(name).exists() for name in (*record["checksums"], *record["directory_files"])
        )

    def mark_stale(self, files: Iterable[Path]) -> None:
        """Record that the job has started to rewrite its output `files`."""
        checksums = dict.fromkeys(map(str, files), ANY_CHECKSUM)
        write_json({"name": self.name, "checksums": checksums}, self.path)

    def mark_current(self, files: Iterable[Path], directories: Iterable[Path] = ()) -> None:
        """Record that the job succeeded.

        Args:
            files: The job's output files.
            directories: The directories that the job wrote with `update_directory`.
        """
        record = {
            "name": self.name,
            "digest": self._compute_stored_digest(),
            "checksums": {str(path): compute_checksum(path) for path in files},
            "directory_files": [
                str(directory / name)
                for directory in directories
                for name in read_manifest(directory)
            ],
        }
        write_json(record, self.path)

    def _compute_stored_digest(self) -> str:
        # The storage module formats the result files, but affects no cache entry.
        return compute_digest(self.digest, compute_code_digest("howsaid.storage"))


def read_record(path: Path) -> dict[str, Any]:
    """Return the JSON object in the file at `path`, or {} if it is missing or unreadable."""
    try:
        record = read_json(path)
    except FileNotFoundError, ValueError:
        return {}
    return record if isinstance(record, dict) else {}
