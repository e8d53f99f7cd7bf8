"""Terminal output of a run: one line for each job, and the cause of each failure once.

Snakemake's log in `.snakemake/log` keeps all messages, and `--verbose` prints them.
"""

import logging
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.common import LogEvent

from howsaid.runtime.jobs import CAUSE_PREFIX, DISK_FULL_MESSAGE, is_disk_full_message

HIDDEN_EVENTS = (
    LogEvent.WORKFLOW_STARTED,
    LogEvent.RESOURCES_INFO,
    LogEvent.JOB_STARTED,
    LogEvent.JOB_FINISHED,
    LogEvent.PROGRESS,
)
RULES_WITHOUT_MESSAGE = ("all", "mark_stale")
KILLED_MESSAGE = (
    "the job was killed, which usually means that memory ran out. Run the same command with "
    "fewer --cores, or with --resources mem_mb=N: finished work is kept."
)


class TerminalReporter:
    """Selects Snakemake's log records by event and level, and prints them.

    Args:
        format_record: Snakemake's default formatter.
    """

    def __init__(self, format_record: Callable[[logging.LogRecord], str]) -> None:
        self._format_record = format_record
        self._labels: dict[int, str] = {}
        self._running_ids: set[int] = set()
        self._printed_causes: set[str] = set()
        self._job_count: int | str = "?"
        self._is_executing = self._has_failed = False
        # Otherwise each record that a full disk keeps out of Snakemake's log prints a traceback.
        logging.raiseExceptions = False

    def report_record(self, record: logging.LogRecord) -> None:
        """Print `record`, a summary of it, or nothing."""
        fields = vars(record)
        event = fields.get("event")
        self._is_executing |= event in (LogEvent.RESOURCES_INFO, LogEvent.JOB_INFO)
        if event == LogEvent.RUN_INFO and "stats" in fields:
            counts = fields["stats"]
            self._job_count = counts["total"] - sum(counts.get(r, 0) for r in RULES_WITHOUT_MESSAGE)

        if event == LogEvent.JOB_INFO:
            self._report_start(fields["jobid"], fields["rule_msg"])
        elif event == LogEvent.JOB_ERROR:
            self._report_failure(fields)
        elif is_disk_full_message(record.getMessage()):
            self._report_cause(DISK_FULL_MESSAGE)
        elif self._is_visible_record(record):
            print_line(self._format_record(record))

    def _is_visible_record(self, record: logging.LogRecord) -> bool:
        event = vars(record).get("event")
        if event == LogEvent.ERROR:
            # This wraps a script's exit status. The job's log has the cause.
            return not (self._is_executing and vars(record).get("exception") == "RuleException")
        if event is None and self._is_executing:
            # After a failure, records without an event only repeat it.
            return record.levelno >= logging.WARNING and not self._has_failed
        return event not in HIDDEN_EVENTS

    def _report_start(self, job_id: int, label: str | None) -> None:
        self._running_ids.add(job_id)
        if label:
            is_retry = job_id in self._labels
            self._labels[job_id] = label
            position = "retry" if is_retry else f"{len(self._labels)}/{self._job_count}"
            print_line(f"{time.strftime('%H:%M:%S')} [{position}] {label}")

    def _report_failure(self, fields: dict[str, Any]) -> None:
        # Snakemake repeats each failure when it exits.
        if fields["jobid"] not in self._running_ids:
            return
        self._running_ids.remove(fields["jobid"])
        self._has_failed = True
        label = self._labels.get(fields["jobid"], fields["rule_name"])
        log_paths = [Path(name) for name in fields["log"] if name]
        print_line(f"\nFailed: {label}" + "".join(f"\n  log: {path}" for path in log_paths))
        cause = _read_cause(log_paths)
        if executor_message := fields["rule_msg"]:
            # On a cluster, this has the job's state, such as TIMEOUT.
            print_line(f"  {executor_message.strip()}")
        elif not cause and any(path.exists() for path in log_paths):
            cause = KILLED_MESSAGE
        if cause in self._printed_causes:
            print_line("  The cause is the same as above.")
        elif cause:
            self._report_cause(cause)

    def _report_cause(self, cause: str) -> None:
        if cause not in self._printed_causes:
            self._printed_causes.add(cause)
            print_line(f"\nError: {cause}\n")


def _read_cause(log_paths: list[Path]) -> str:
    """Return the cause that a job logged, or else the errors of the interpreter and of Slurm."""
    lines = []
    for path in log_paths:
        with suppress(OSError):
            text = path.read_text("utf-8", errors="replace")
            if CAUSE_PREFIX in text:
                return text.partition(CAUSE_PREFIX)[2].strip()
            lines += re.findall(
                r"^(?:Error: |slurmstepd\S* error: |(?=\w+Error: |Fatal Python error: ))(.+)",
                text,
                re.MULTILINE,
            )
    return "\n".join(dict.fromkeys(lines))


def print_line(text: str) -> None:
    """Print `text` to standard error, unless it is empty."""
    # The terminal may be closed, or be a file on a full disk.
    with suppress(OSError):
        if text:
            print(text, file=sys.stderr, flush=True)
