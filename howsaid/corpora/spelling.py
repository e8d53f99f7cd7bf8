"""Column-wise normalization: missing values, tied votes, and one spelling for each value."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from howsaid.config.base import MAX_CLASSES
from howsaid.corpora.cells import RATER_SEPARATOR, get_value_key, normalize_cell, parse_number
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.splits import map_splits, parse_split
from howsaid.corpora.times import TIME_COLUMNS
from howsaid.errors import format_count, format_list

ASCII_DIGITS = str.maketrans("−．０１２３４５６７８９", "-.0123456789")
# The missing-value markers of R, pandas, SQL, SAS and spreadsheets, in lower case.
MISSING_WORDS = {"na", "n/a", "n.a.", "#n/a", "#na", "nan", "<na>", "null", "#null!", "\\n"}
MISSING_SYMBOLS = {"-", "--", "–", "—", "."}
MISSING_NUMBERS = {"", "none", *MISSING_WORDS, *MISSING_SYMBOLS}
# Given names that differ from a marker only by letter case.
GIVEN_NAMES = {"Na", "Nan"}
TIE_SEPARATOR = ":"


def normalize_columns(raw_corpus: RawCorpus) -> None:
    """Normalize every column of `raw_corpus` but `file`, and note the values that change."""
    _convert_tied_votes(raw_corpus)
    for column in raw_corpus.rows.columns.drop("file", errors="ignore"):
        cells = raw_corpus.get_cells(column)
        counts = Counter(cells)
        normalized = {cell: normalize_cell(cell) for cell in counts}
        if column not in ("id", "text", "speaker", "session"):
            normalized = _normalize_numbers(normalized) or normalized
        if column not in ("id", "text", *TIME_COLUMNS):
            normalized = _normalize_categories(normalized, counts, column, raw_corpus.notes)
        if any(cell != spelling for cell, spelling in normalized.items()):
            raw_corpus.set_cells(column, [normalized[cell] for cell in cells])
    if "split" in raw_corpus.rows:
        _normalize_splits(raw_corpus)


def find_missing_markers(values: Iterable[str]) -> set[str]:
    """Return those of a column's distinct `values` that mark a missing value.

    A symbol is a label where the column has other symbols, as in `+` and `-`, or `?` and `.`.

    >>> sorted(find_missing_markers(["NA", "Nan", "none", "-"])), find_missing_markers("+-")
    (['-', 'NA'], set())
    """
    values = set(values)
    markers = MISSING_WORDS if values & {"+", "++", "?", "!"} else MISSING_WORDS | MISSING_SYMBOLS
    return {value for value in values if value.lower() in markers} - GIVEN_NAMES


def _convert_tied_votes(raw_corpus: RawCorpus) -> None:
    """Rewrite `A:F` as `A|F`, also in numeric columns that have one value for each tied vote."""
    columns = {
        column: raw_corpus.get_cells(column)
        for column in raw_corpus.rows.columns
        if column not in ("id", "file", "text", "speaker", "session", *TIME_COLUMNS)
        and raw_corpus.rows[column].str.contains(TIE_SEPARATOR, regex=False).any()
    }
    tie_counts = {
        column: [cell.count(TIE_SEPARATOR) for cell in cells] for column, cells in columns.items()
    }
    vote_ties = [tie_counts[column] for column, cells in columns.items() if _has_tied_votes(cells)]
    for column, cells in columns.items():
        if tie_counts[column] in vote_ties:
            raw_corpus.set_cells(
                column, [cell.replace(TIE_SEPARATOR, RATER_SEPARATOR) for cell in cells]
            )
            raw_corpus.notes.append(
                f"In column '{column}', read {TIE_SEPARATOR!r} as a tie between raters in "
                f"{format_count(sum(map(bool, tie_counts[column])), 'row')}."
            )


def _has_tied_votes(cells: list[str]) -> bool:
    """Return whether most values that `:` joins also occur alone, unlike `group:subgroup`."""
    distinct = set(cells)
    ties = [cell for cell in distinct if TIE_SEPARATOR in cell]
    tied = {vote.strip() for cell in ties for vote in cell.split(TIE_SEPARATOR)}
    return len(tied) <= MAX_CLASSES and 2 * len(tied & distinct) > len(tied)


def _normalize_numbers(spellings: dict[str, str]) -> dict[str, str] | None:
    """Blank the missing-value markers; return None unless all other values are numbers."""
    numbers = {}
    for cell, spelling in spellings.items():
        values = map(str.strip, spelling.translate(ASCII_DIGITS).split(RATER_SEPARATOR))
        present = [value for value in values if value.lower() not in MISSING_NUMBERS]
        if any(parse_number(value) is None for value in present):
            return None
        numbers[cell] = RATER_SEPARATOR.join(present)
    return numbers if any(numbers.values()) else None


def _normalize_categories(
    spellings: dict[str, str], counts: Counter[str], column: str, notes: list[str]
) -> dict[str, str]:
    """Map each cell to its raters' values in canonical spelling, without the missing ones."""
    values = {
        cell: [value.strip() for value in spelling.split(RATER_SEPARATOR)]
        for cell, spelling in spellings.items()
    }
    value_counts: Counter[str] = Counter()
    for cell, count in counts.items():
        for value in values[cell]:
            value_counts[value] += count
    if markers := sorted(find_missing_markers(value_counts)):
        marker_count = sum(value_counts.pop(marker) for marker in markers)
        notes.append(
            f"In column '{column}', read {format_list(map(repr, markers))} as missing in "
            f"{format_count(marker_count, 'cell')}."
        )
    del value_counts[""]
    canonical = _choose_spellings(value_counts, optional_suffix="" if column == "speaker" else ".")
    changes = sorted((old, new) for old, new in canonical.items() if old != new)
    is_measure = column not in ("speaker", "session") and len(canonical) > MAX_CLASSES
    if changes := [
        (old, new) for old, new in changes if not is_measure or parse_number(old) is None
    ]:
        examples = format_list((f"'{old}' as '{new}'" for old, new in changes), limit=5)
        notes.append(f"In column '{column}', read {examples}.")
    return {
        cell: RATER_SEPARATOR.join(canonical[value] for value in cell_values if value in canonical)
        for cell, cell_values in values.items()
    }


def _choose_spellings(counts: Counter[str], optional_suffix: str) -> dict[str, str]:
    """Map each spelling to the most frequent equivalent one, or to a zero-padded one.

    >>> _choose_spellings(Counter({"SAD.": 1, "sad": 5, "1.0": 3, "01": 1}), ".")
    {'01': '01', 'sad': 'sad', '1.0': '01', 'SAD.': 'sad'}
    """

    def rank_spelling(spelling: str) -> tuple[bool, int, bool, str]:
        # Spreadsheets strip leading zeros and never add them. Row order must not break a tie.
        is_padded = re.fullmatch(r"0\d+", spelling) is not None
        return is_padded, counts[spelling], "." not in spelling, spelling

    by_key: dict[str | Decimal, str] = {}
    return {
        spelling: by_key.setdefault(
            get_value_key(spelling.removesuffix(optional_suffix) or spelling), spelling
        )
        for spelling in sorted(counts, key=rank_spelling, reverse=True)
    }


def _normalize_splits(raw_corpus: RawCorpus) -> None:
    cells = raw_corpus.get_cells("split")
    if (splits := map_splits(cells)) is not None:
        raw_corpus.set_cells("split", [splits.get(cell, "") for cell in cells])
        return
    invalid = sorted(
        cell for cell in set(cells) if cell and parse_split(cell) in (None, "evaluation")
    )
    raw_corpus.problems.append(
        f"Column 'split' holds {format_list(map(repr, invalid))}. Use train, validation (or dev) "
        "and test, or rename the column with `columns: {part: split}`."
    )
