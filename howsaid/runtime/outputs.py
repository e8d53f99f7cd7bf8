"""Preparing the results directory for a run, without losing a file that howsaid did not write."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from howsaid.planning.project import Project
from howsaid.planning.work import ANY_CHECKSUM, RESULTS_DIRECTORY, STAMP_DIRECTORY, read_record
from howsaid.storage import PARTIAL_PREFIX, back_up_file, compute_checksum, remove_path

# Version 0.1 recorded no checksums, and wrote this file at every start.
LEGACY_MARKER = STAMP_DIRECTORY / "changed"


def prepare_results(project: Project, output_paths: Iterable[Path]) -> None:
    """Prepare the results directory of `project` for the jobs that will write `output_paths`."""
    for section in ("", "corpora/**/", "fusion/**/", "pfc/**/"):
        for path in list(RESULTS_DIRECTORY.glob(f"{section}{PARTIAL_PREFIX}*")):
            remove_path(path)
    _remove_dropped_feature_sets(project)
    checksums: dict[Path, set[str]] = defaultdict(set)
    for stamp_path in STAMP_DIRECTORY.glob("*"):
        for name, checksum in read_record(stamp_path).get("checksums", {}).items():
            checksums[Path(name)].add(checksum)
    default_checksums = {ANY_CHECKSUM} if LEGACY_MARKER.exists() else set()
    # Snakemake deletes a job's outputs before it starts.
    for path in output_paths:
        if path.is_file() and not _is_unmodified_file(path, checksums.get(path, default_checksums)):
            back_up_file(path)
    # It also fails a job whose output is older than an input, even an `ancient` one.
    for path in checksums:
        with suppress(FileNotFoundError):
            if path.stat().st_mtime > time.time():
                os.utime(path)


def _is_unmodified_file(path: Path, checksums: set[str]) -> bool:
    return ANY_CHECKSUM in checksums or compute_checksum(path) in checksums


def _remove_dropped_feature_sets(project: Project) -> None:
    """Delete the unmodified results of feature sets that a PFC study no longer lists."""
    prefixes = tuple(f"pfc/{name}/" for name in project.pfc)
    current_names = {
        stamp.name
        for study in project.pfc.values()
        for stamp in (study.report_stamp, *(plan.stamp for plan in study.feature_sets.values()))
    }
    for stamp_path in list(STAMP_DIRECTORY.glob("*")):
        record = read_record(stamp_path)
        if record.get("name", "").startswith(prefixes) and record["name"] not in current_names:
            for name, checksum in record["checksums"].items():
                with suppress(OSError):
                    if _is_unmodified_file(Path(name), {checksum}):
                        Path(name).unlink()
                        Path(name).parent.rmdir()
            stamp_path.unlink()
