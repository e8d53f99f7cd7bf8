"""The output of a format's reader, before the validation that all formats share."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from howsaid.errors import UserError

MAX_ROWS = 1_000_000


@dataclass
class RawCorpus:
    """Rows of text cells, indexed by their location in the source, such as "row 7"."""

    rows: pd.DataFrame
    root: Path
    """The directory at which relative audio paths and default ids start."""
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """The id of each skipped row, and the reason."""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    source_files: set[str] = field(default_factory=set)
    """The absolute paths of the tables, annotations and transcripts that were read."""
    base_directories: list[Path] | None = None
    """For each row, a directory that replaces `root` as the start of its audio path."""

    def get_cells(self, column: str) -> list[str]:
        """Return the cells of `column`, which are blank if the corpus lacks it."""
        return self.rows[column].tolist() if column in self.rows else [""] * len(self.rows)

    def set_cells(self, column: str, cells: list[str]) -> None:
        """Add or replace `column`, with one of `cells` for each row."""
        self.rows[column] = pd.array(cells, dtype="str")

    def skip_rows(self, reasons: dict[str, str]) -> None:
        """Move the rows whose ids are keys of `reasons` to `skipped`."""
        if reasons:
            self.skipped += reasons.items()
            self.rows = self.rows[~self.rows["id"].isin(reasons)]


def require_row_limit(row_count: int, source: Path) -> None:
    """Raise UserError if `row_count`, the size of `source`, exceeds MAX_ROWS."""
    if row_count > MAX_ROWS:
        raise UserError(
            f"{source} holds more than {MAX_ROWS:,} rows or recordings, which is the limit. "
            "Use a part of it."
        )
