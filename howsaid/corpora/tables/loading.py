"""Reading a table of any supported file format as text cells."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from howsaid.corpora.cells import normalize_cell, normalize_name
from howsaid.corpora.tables.decimals import normalize_decimal_marks
from howsaid.corpora.tables.grids import WORKBOOK_SUFFIXES, read_delimited_grid, read_workbook
from howsaid.corpora.tables.json_lines import JSON_SUFFIXES, read_json_table
from howsaid.corpora.tables.parquet import PARQUET_SUFFIX, read_parquet_table
from howsaid.errors import UserError, format_list
from howsaid.storage import FORMULA

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".csv.gz",
    ".tsv.gz",
    *WORKBOOK_SUFFIXES,
    *JSON_SUFFIXES,
    PARQUET_SUFFIX,
)
HEADER_SEARCH_ROWS = 100
# The apostrophe that `write_csv` puts before text that a spreadsheet would run.
FORMULA_GUARD = re.compile(f"^'(?={FORMULA})")


def read_table(
    path: str | Path, encoding: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Return the table at `path` with a default index; see `read_numbered_table`."""
    return read_numbered_table(Path(path), encoding, sheet).reset_index(drop=True)


def read_numbered_table(
    path: Path, encoding: str | None, sheet: str | None, expected: Iterable[str] = ()
) -> pd.DataFrame:
    """Return a table's cells as stripped text with decimal points, indexed by row or line number.

    Args:
        path: A delimited text file, workbook, JSON lines file or Parquet file.
        encoding: The encoding of a text file that has no byte-order mark; None is UTF-8.
        sheet: The sheet of a workbook; None is its only table.
        expected: Likely column names, which distinguish the header from a title above it.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        grid, delimiter = read_workbook(path, sheet), ""
    elif sheet:
        raise UserError(f"`sheet` has no effect on {path}, which is not a workbook. Remove it.")
    elif path.suffix.lower() == PARQUET_SUFFIX:
        return read_parquet_table(path)
    elif path.name.lower().endswith(JSON_SUFFIXES):
        return read_json_table(path, encoding)
    else:
        grid, delimiter = read_delimited_grid(path, encoding)
    rows = {number: row for number, row in enumerate(grid, 1) if any(map(str.strip, row))}
    header_number = _find_header_row(rows, {normalize_name(name) for name in expected})
    header = rows.get(header_number, [])
    # Concatenated tables repeat their header.
    body = {number: row for number, row in rows.items() if number > header_number and row != header}
    if not body:
        raise UserError(f"{path} has no rows. A table needs a header, and rows below it.")
    if long_rows := [number for number, row in body.items() if "".join(row[len(header) :]).strip()]:
        raise UserError(
            f"{path}, row {format_list(long_rows)}: more cells than the {len(header)} of the "
            f"header in row {header_number}. Name every column, and put quotes around a cell that "
            f"holds {delimiter!r}."
        )
    columns = _transpose_rows(header, list(body.values()), path)
    columns = normalize_decimal_marks(
        columns, list(body), str(path), commas_likely=delimiter == ";"
    )
    return pd.DataFrame(columns, index=list(body), dtype="str")


def _find_header_row(rows: dict[int, list[str]], expected: set[str]) -> int:
    """Return the number of the first row that has a cell in most of the nonblank columns."""
    numbers = list(rows)[:HEADER_SEARCH_ROWS]
    filled = {
        number: {index for index, cell in enumerate(rows[number]) if cell.strip()}
        for number in numbers
    }
    fill_counts = Counter(index for indices in filled.values() for index in indices)
    lower_half = numbers[len(numbers) // 2 :]
    used_columns = {
        index for number in lower_half for index in filled[number] if fill_counts[index] > 1
    }
    candidates = [
        number for number in numbers if 2 * len(filled[number] & used_columns) > len(used_columns)
    ]

    def score_header(number: int) -> tuple[int, bool]:
        match_count = (
            len(expected.intersection(map(normalize_name, rows[number]))) if expected else 0
        )
        # A data frame's index is saved without a name.
        return match_count, 4 * len(used_columns - filled[number] - {0}) < len(used_columns)

    return max(candidates or numbers[:1], key=score_header, default=0)


def _transpose_rows(header: list[str], body: list[list[str]], path: Path) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for index, column in enumerate(zip_longest(header, *body, fillvalue=""), 1):
        name, *cells = [
            FORMULA_GUARD.sub("", cell) if cell.startswith("'") else cell
            for cell in map(str.strip, column)
        ]
        if name or any(cells):
            name = normalize_cell(name) or f"column {index}"
            if name in columns:
                raise UserError(f"{path} has two columns named '{name}'. Rename one.")
            columns[name] = cells
    return columns
