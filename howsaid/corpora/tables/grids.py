"""The cells of a delimited file or a workbook, before header detection."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Literal

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from howsaid.corpora.cells import find_name, format_cell
from howsaid.corpora.raw_corpus import require_row_limit
from howsaid.corpora.text import read_bytes, read_text
from howsaid.errors import UserError, format_list, format_suggestion

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Commas and bars also occur inside cells, so they lose a tie.
DELIMITERS = "\t;,|"
SAMPLE_ROWS = 200

Grid = list[list[str]]


def read_delimited_grid(path: Path, encoding: str | None) -> tuple[Grid, str]:
    """Return the rows and the delimiter of `path`, a text file in `encoding`."""
    text = read_text(path, encoding)
    require_row_limit(max(text.count("\n"), text.count("\r")) - 1, path)
    if declared := re.match(r'"?sep=([^\w"\r\n])"?(?=[\r\n])', text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        sample = list(islice(filter(str.strip, _iterate_lines(text)), SAMPLE_ROWS))
        delimiter = max(DELIMITERS, key=lambda candidate: _score_delimiter(sample, candidate))
    with suppress(csv.Error):
        rows = csv.reader(
            _iterate_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        return list(rows), delimiter
    return _parse_single_line_rows(text, delimiter, path), delimiter


def _iterate_lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline=None)


def _score_delimiter(lines: list[str], delimiter: str) -> int:
    """Return the number of rows that `delimiter` splits, plus the number of modal width."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            widths[len(row)] += 1
    del widths[1]
    return widths.total() + max(widths.values(), default=0)


def _parse_single_line_rows(text: str, delimiter: str, path: Path) -> Grid:
    """Read one row a line, so that an unclosed quote cannot span the following rows."""
    # Programs that write tabs seldom quote, so there a quote is part of the transcript.
    quoting: Literal[0, 3] = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    reader = csv.reader(
        _iterate_lines(text), delimiter=delimiter, skipinitialspace=True, quoting=quoting
    )
    grid: Grid = []
    with suppress(csv.Error):
        for row in reader:
            if any("\n" in cell for cell in row):
                break
            grid.append(row)
        else:
            return grid
    raise UserError(
        f"{path}, row {len(grid) + 1}: a quotation mark is not closed, or a cell exceeds 131,072 "
        'characters. Close it, and write a quotation mark in a quoted cell as "".'
    )


def read_workbook(path: Path, sheet: str | None) -> Grid:
    """Return the rows of `sheet`, or of the only table, in the workbook at `path`."""
    with _open_workbook(path) as book:
        name = _select_sheet(book, sheet, path)
        cells = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
    require_row_limit(cells.height - 1, path)
    grid = [[format_cell(cell) for cell in row] for row in cells.to_python(skip_empty_area=False)]
    _fill_merged_cells(grid, cells)
    return grid


def list_table_sheets(path: Path) -> dict[str, int]:
    """Return the row count of each sheet that may hold a table, in the workbook at `path`."""
    with _open_workbook(path) as book:
        return _count_sheet_rows(book)


@contextmanager
def _open_workbook(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        yield CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
    except CalamineError as error:
        raise UserError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from None


def _count_sheet_rows(book: CalamineWorkbook) -> dict[str, int]:
    visible_names = [
        info.name for info in book.sheets_metadata if info.visible == SheetVisibleEnum.Visible
    ]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible_names)
    return {sheet.name: sheet.height for sheet in sheets if sheet.height > 1 and sheet.width > 1}


def _select_sheet(book: CalamineWorkbook, sheet: str | None, path: Path) -> str:
    if sheet is not None:
        if name := find_name(sheet, book.sheet_names):
            return name
        raise UserError(
            f"{path} has no `sheet` '{sheet}'. {format_suggestion(sheet, book.sheet_names)}"
        )
    names = list(_count_sheet_rows(book))
    if not names:
        raise UserError(f"{path} has no sheet with a header and rows below it. Check the path.")
    if len(names) > 1:
        raise UserError(f"{path} has several sheets: {format_list(names)}. Set `sheet` to one.")
    return names[0]


def _fill_merged_cells(grid: Grid, sheet: CalamineSheet) -> None:
    """Copy each vertically merged cell to all rows of its range."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
