"""Decimal commas and thousands separators."""

import re
from collections.abc import Iterator

from howsaid.corpora.cells import RATER_SEPARATOR
from howsaid.errors import UserError

NUMERIC = re.compile(r"[-+−]?[\d.,|\s]*\d(?:[eE][-+]?\d+)?")
# In 1,234 or 1.234, the separator may be a decimal mark or a thousands separator.
AMBIGUOUS_NUMBER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
NUMBER_BY_MARK = {
    ",": re.compile(r"[-+−]?(?:\d*|[1-9]\d{0,2}(?:[.\s]\d{3})+),\d+(?:[eE][-+]?\d+)?"),
    ".": re.compile(r"[-+−]?(?:\d*|[1-9]\d{0,2}(?:[,\s]\d{3})+)\.\d+(?:[eE][-+]?\d+)?"),
}


def normalize_decimal_marks(
    columns: dict[str, list[str]], row_numbers: list[int], source: str, commas_likely: bool
) -> dict[str, list[str]]:
    """Return `columns` with decimal points in each numeric column that has commas.

    The meaning of 1,234 follows from the other numbers of its column, else of the table.

    Args:
        columns: The cells, by header.
        row_numbers: The number of each row, for messages.
        source: The name of the file, for messages.
        commas_likely: Whether a comma is a decimal mark if no number shows otherwise.

    >>> normalize_decimal_marks({"x": ["3,5", "1,234", ""]}, [2, 3, 4], "a.csv", False)
    {'x': ['3.5', '1.234', '']}
    """
    marks = {
        name: _collect_decimal_marks(cells)
        for name, cells in columns.items()
        if "," in "".join(cells) and _is_numeric(cells)
    }
    if {","} in marks.values():
        # Beside decimal commas, a column of only 1.250 and 980 may have thousands separators.
        marks |= {
            name: set()
            for name, cells in columns.items()
            if name not in marks and _is_numeric(cells) and not _collect_decimal_marks(cells)
        }
    table_marks = set().union(*marks.values()) or ({","} if commas_likely else set())
    rewritten, problems = dict(columns), []
    for name, column_marks in marks.items():
        # Raters may use different marks, so only decimal commas disambiguate 1,234.
        is_comma_decimal = (column_marks or table_marks) == {","}
        ambiguous_values = (
            (number, value)
            for number, cell in zip(row_numbers, columns[name], strict=True)
            for value in _split_values(cell)
            if AMBIGUOUS_NUMBER.fullmatch(value) and ("." in value) == is_comma_decimal
        )
        if ambiguous := next(ambiguous_values, None):
            problems.append(
                f"{source}, row {ambiguous[0]}: '{ambiguous[1]}' in column '{name}' may hold a "
                "decimal mark or a thousands separator. Write the column with decimal points and "
                "no thousands separators."
            )
        rewritten[name] = [_replace_commas(cell) for cell in columns[name]]
    if problems:
        raise UserError(*problems)
    return rewritten


def _is_numeric(cells: list[str]) -> bool:
    """Return whether most `cells` are numbers, and none is a list such as 3,4,4."""
    nonblank = [cell for cell in cells if cell]
    numeric = list(filter(NUMERIC.fullmatch, nonblank))
    return 2 * len(numeric) >= len(nonblank) and all(
        _find_decimal_mark(value)
        for cell in set(numeric)
        for value in _split_values(cell)
        if "," in value
    )


def _split_values(cell: str) -> Iterator[str]:
    return map(str.strip, cell.split(RATER_SEPARATOR))


def _find_decimal_mark(value: str) -> str | None:
    return next(
        (mark for mark, pattern in NUMBER_BY_MARK.items() if pattern.fullmatch(value)), None
    )


def _collect_decimal_marks(cells: list[str]) -> set[str]:
    values = {
        value
        for cell in cells
        for value in _split_values(cell)
        if not AMBIGUOUS_NUMBER.fullmatch(value)
    }
    return {mark for mark in map(_find_decimal_mark, values) if mark}


def _replace_commas(cell: str) -> str:
    if "," not in cell:
        return cell
    values = []
    for value in _split_values(cell):
        if mark := _find_decimal_mark(value):
            integer_part, _, fraction = value.rpartition(mark)
            value = re.sub(r"[.,\s]", "", integer_part) + "." + fraction
        values.append(value)
    return RATER_SEPARATOR.join(values)
