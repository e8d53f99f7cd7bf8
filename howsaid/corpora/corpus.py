"""A validated corpus, independent of its source format."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from howsaid.audio.clip import Clip
from howsaid.config.base import Cell
from howsaid.corpora.cells import find_name, get_value_key, normalize_name, parse_number
from howsaid.errors import UserError, format_suggestion

# The words that YAML parses as booleans.
BOOLEAN_WORDS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


@dataclass(frozen=True, eq=False)
class Corpus:
    """Utterances with unique ids. Every cell is text, and a blank one is ""."""

    name: str
    rows: pd.DataFrame
    clips: dict[str, Clip]
    """By id. A row with a blank `file` has none."""
    skipped: pd.DataFrame
    """The `id` and `reason` of each row that is not in `rows`."""
    notes: list[str]
    """Messages about the data, for `check` and the reports."""
    root: Path | None = None
    """The directory that the config's `path` names or is in."""
    source_files: set[str] = field(default_factory=set)
    """The absolute paths of its tables, annotations, transcripts and recordings."""

    def get_column(self, name: str, key: str) -> pd.Series:
        """Return the column `name`, in any letter case. `key` is its config key, for messages."""
        header = find_name(name, self.rows.columns)
        if header is None:
            raise UserError(
                f"{key}: corpus '{self.name}' has no column '{name}'. "
                f"{format_suggestion(name, self.rows.columns)}"
            )
        return self.rows[header]

    def select_rows(self, where: dict[str, list[Cell]], key: str) -> pd.DataFrame:
        """Return the rows that have a listed value in each column of `where`, at config `key`."""
        mask = pd.Series(True, index=self.rows.index)
        problems: list[str] = []
        for name, values in where.items():
            try:
                mask &= self._match_rows(name, values, f"{key}.{name}")
            except UserError as error:
                problems += error.problems
        if problems:
            raise UserError(*problems)
        if not mask.any():
            raise UserError(
                f"{key}: no row of corpus '{self.name}' meets all the conditions at once. "
                "Remove one, or list more values."
            )
        return self.rows[mask]

    def _match_rows(self, name: str, values: list[Cell], key: str) -> pd.Series:
        column = self.get_column(name, key)
        cells = sorted(column.unique())
        selected_cells, problems = [], []
        for value in values:
            matches = [cell for cell in cells if matches_value(cell, value)]
            if octal := [cell for cell in cells if _is_octal_literal(cell, value)]:
                problems.append(
                    f"{key}: YAML reads {octal[0]} as the number {value}. "
                    f'Put the value in quotes, such as "{octal[0]}".'
                )
            elif not matches:
                problems.append(
                    f"{key}: no row of corpus '{self.name}' has '{value}' in column "
                    f"'{column.name}'. {format_suggestion(str(value), filter(None, cells))}"
                )
            selected_cells += matches
        if problems:
            raise UserError(*problems)
        return column.isin(selected_cells)


def matches_value(cell: str, value: Cell) -> bool:
    """Return whether `cell` equals `value`, a config value that YAML may have retyped.

    >>> matches_value("007", 7), matches_value("Yes", True), matches_value("1.0", "01")
    (True, True, True)
    """
    if isinstance(value, bool):
        return normalize_name(cell) in BOOLEAN_WORDS[value]
    if isinstance(value, str):
        return get_value_key(cell) == get_value_key(value)
    return get_value_key(cell) == value if isinstance(value, int) else parse_number(cell) == value


def _is_octal_literal(cell: str, value: Cell) -> bool:
    return bool(re.fullmatch("0[0-7]{2,20}", cell)) and int(cell, 8) == value != int(cell)
