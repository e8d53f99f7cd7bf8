"""Normalization and parsing of single cells."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import pandas as pd

# Joins several raters' values in one cell.
RATER_SEPARATOR = "|"
# Direction marks and zero-width spaces, which editors insert around right-to-left text.
INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,9})?")
CLOCK_TIME = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):(\d\d(?:[.,]\d+)?)")
TIME_DELTA = re.compile(
    r"\d{1,3} days?(?:,? \d\d?:\d\d:\d\d(?:\.\d+)?)?"
    r"|(?:\d{1,9}(?:\.\d+)? ?(?:h|min|m|s|sec|seconds?|ms) ?){1,3}"
    r"|P(?:\d{1,3}D)?T(?:\d{1,3}H)?(?:\d{1,4}M)?\d{1,6}(?:\.\d+)?S"
)


def normalize_cell(cell: str) -> str:
    """Return `cell` in NFC, without redundant whitespace or invisible marks."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", INVISIBLE.sub("", cell))
    return " ".join(cell.split())


def normalize_name(cell: str) -> str:
    """Return `cell` normalized and case-folded.

    >>> normalize_name(" Rene\\u0301e ") == normalize_name("RENÉE")
    True
    """
    return normalize_cell(cell).casefold()


def find_name(name: str, names: Iterable[str]) -> str | None:
    """Return the element of `names` that equals `name`, exactly or else after normalization."""
    names = list(names)
    if name in names:
        return name
    return next((other for other in names if normalize_name(other) == normalize_name(name)), None)


def split_words(name: str) -> list[str]:
    """Split `name`, a header or file name, into lower-case words and numbers.

    >>> split_words("SpkrID_2 (new)")
    ['spkr', 'id', '2', 'new']
    """
    return re.findall(r"\d+|[^\W\d_]+", normalize_name(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)))


def parse_number(cell: str) -> float | None:
    """Return the finite number in `cell`, or None for any other text."""
    if NUMBER.fullmatch(cell) and math.isfinite(number := float(cell)):
        return number
    return None


def parse_seconds(cell: str) -> float | None:
    """Return the seconds in `cell`, a number, clock time or time delta; None for other text.

    >>> [parse_seconds(cell) for cell in ("1.5", "1:00:00,25", "0 days 00:00:01.4", "250ms")]
    [1.5, 3600.25, 1.4, 0.25]
    """
    if clock := CLOCK_TIME.fullmatch(cell):
        hours, minutes, seconds = clock.groups("0")
        return round(int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".")), 9)
    if (number := parse_number(cell)) is not None or not TIME_DELTA.fullmatch(cell):
        return number
    try:
        return round(pd.Timedelta(cell) / pd.Timedelta(seconds=1), 9)
    except (ValueError, OverflowError):  # fmt: skip
        return None


def get_value_key(value: str) -> str | Decimal:
    """Return a key that is equal for all spellings of `value`, a speaker id or label.

    >>> get_value_key("01") == get_value_key("1.0"), get_value_key("Ann") == get_value_key("ANN ")
    (True, True)
    """
    name = unicodedata.normalize("NFKC", normalize_name(value))
    # A float would merge long ids that differ after the 16th digit.
    return Decimal(name) if NUMBER.fullmatch(name) else name


def format_cell(value: object) -> str:
    """Return `value`, from a typed file format, as a cell. A list becomes raters' values.

    >>> format_cell(3.0), format_cell(0.1 + 0.2), format_cell(None), format_cell([True, "a"])
    ('3', '0.3', '', 'true|a')
    """
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            # Spreadsheets show 15 significant digits.
            return "" if math.isnan(value) else f"{value:.15g}"
        case list():
            return RATER_SEPARATOR.join(map(format_cell, value))
    return str(value)


def sample_cells[T](cells: Iterable[T], sample_size: int = 200) -> list[T]:
    """Return at most `sample_size` nonblank `cells`, evenly spaced."""
    nonblank = [cell for cell in cells if cell]
    return nonblank[:: len(nonblank) // sample_size + 1]
