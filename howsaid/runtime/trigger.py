"""A job that is always out of date, through which the plan tells Snakemake what to run.

Snakemake does not rerun a job whose outputs exist just because an input is missing, and its other
triggers depend on mtimes or on the records in `.snakemake`. It does rerun the consumers of any job
that it runs. So each stale job takes the output of the rule `mark_stale` as an input.
"""

import os
import tempfile
from pathlib import Path

from howsaid.errors import UserError
from howsaid.runtime.jobs import format_write_error

SNAKEMAKE_DIRECTORY = Path(".snakemake")


class StaleTrigger:
    """The input and output of `mark_stale`, in a directory that is deleted at exit."""

    def __init__(self) -> None:
        try:
            SNAKEMAKE_DIRECTORY.mkdir(exist_ok=True)
            self._directory = tempfile.TemporaryDirectory(
                prefix="howsaid-", dir=SNAKEMAKE_DIRECTORY, ignore_cleanup_errors=True
            )
            directory = SNAKEMAKE_DIRECTORY / Path(self._directory.name).name
            self.input_path, self.output_path = directory / "start", directory / "stale"
            # The output predates the input, and both predate any clock.
            for path, mtime in ((self.output_path, 1e8), (self.input_path, 2e8)):
                path.touch()
                os.utime(path, (mtime, mtime))
        except OSError as error:
            raise UserError(format_write_error(error)) from error
