"""Segment times: the names of their columns, their units and their values."""

import re
from collections import Counter
from typing import NamedTuple

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.cells import format_cell, parse_number, parse_seconds, split_words
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.errors import format_list

TIME_COLUMNS = ("start", "end", "duration")
UNITS_PER_SECOND = {"s": 1, "ms": 1000}
ROLE_WORDS = {
    "start": "start|begin|beginn|beginning|onset|[tx]min|from|debut|début|inicio",
    "end": "end|ende|stop|finish|[tx]max|to|fin",
    "duration": "duration|dur|length|dauer|durée",
    # The start where a duration follows, and the end where an onset precedes.
    "offset": "offset",
}
UNIT_WORDS = {
    "s": "s|ss|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "samples": "samples?|frames?",
}
QUALIFIER_WORDS = "t|time|timestamp|seg|segment|utt|utterance|turn|clip|audio|in|hh|mm"
TIME_HEADER = re.compile(
    rf"(?:{QUALIFIER_WORDS})*(?:{'|'.join(f'(?P<{k}>{v})' for k, v in ROLE_WORDS.items())})"
    rf"(?:{QUALIFIER_WORDS})*(?:{'|'.join(f'(?P<{k}>{v})' for k, v in UNIT_WORDS.items())})?"
    "(?:ms|msec)?"
)


class TimeHeader(NamedTuple):
    role: str
    """A key of ROLE_WORDS."""
    unit: str | None
    """A key of UNIT_WORDS, if the header states one."""


def parse_time_header(header: str) -> TimeHeader | None:
    """Return the role and unit that `header` states, or None if it does not name a time.

    >>> [tuple(parse_time_header(name)) for name in ("StartTime", "end_ms", "Begin Time - ss.msec")]
    [('start', None), ('end', 'ms'), ('start', 's')]
    """
    match = TIME_HEADER.fullmatch("".join(split_words(header)))
    if not match:
        return None
    role = next(role for role in ROLE_WORDS if match[role])
    return TimeHeader(role, next((unit for unit in UNIT_WORDS if match[unit]), None))


def convert_times(raw_corpus: RawCorpus, settings: CorpusSettings) -> None:
    """Convert the times of `raw_corpus` from `settings.time_unit`, and derive `end`."""
    columns = [column for column in TIME_COLUMNS if column in raw_corpus.rows]
    if columns == ["duration"]:
        columns = []
    if (unit := settings.time_unit) is None:
        _require_seconds(raw_corpus, [settings.columns.get(column, column) for column in columns])
    elif not columns:
        raw_corpus.problems.append(
            "`time_unit` has no effect without a 'start' or 'end' column. Name them in `columns`."
        )
    else:
        divisor = UNITS_PER_SECOND[unit] if isinstance(unit, str) else unit
        for column in columns:
            cells = raw_corpus.get_cells(column)
            raw_corpus.set_cells(column, [_divide_cell(cell, divisor) for cell in cells])
    if "start" in columns and "duration" in columns:
        _derive_ends(raw_corpus)


def _require_seconds(raw_corpus: RawCorpus, headers: list[str]) -> None:
    for header in headers:
        if (parsed := parse_time_header(header)) and parsed.unit not in (None, "s"):
            raw_corpus.problems.append(
                f"The name of column '{header}' says that its times are not in seconds. Set "
                "`time_unit` to ms, to the sample rate, or to s."
            )
            return


def _divide_cell(cell: str, divisor: int) -> str:
    number = parse_number(cell)
    return cell if number is None else format_cell(number / divisor)


def _derive_ends(raw_corpus: RawCorpus) -> None:
    has_end_column = "end" in raw_corpus.rows
    ends, ambiguous_rows = [], []
    files = raw_corpus.get_cells("file")
    file_counts = Counter(filter(None, files))
    rows = zip(raw_corpus.rows.index, files, *map(raw_corpus.get_cells, TIME_COLUMNS), strict=True)
    for location, file, start, end, duration in rows:
        if file_counts[file] > 1 and not end and bool(start) != bool(duration):
            ambiguous_rows.append(location)
        if duration and not end:
            seconds = parse_seconds(duration)
            # An invalid duration is kept as the end, so that `read_times` reports its row.
            end = duration
            if seconds is not None:
                end = format_cell(round((parse_seconds(start) or 0.0) + seconds, 9))
        ends.append(end)
    raw_corpus.set_cells("end", ends)
    if ambiguous_rows and not has_end_column:
        raw_corpus.problems.append(
            f"`start` or `duration` is missing in {format_list(ambiguous_rows)}, whose file has "
            "other segments. Give both."
        )


def read_times(raw_corpus: RawCorpus) -> list[tuple[float | None, float | None]]:
    """Return each row's start and end in seconds, and add invalid ones to `raw_corpus.problems`."""
    times, invalid_rows = [], []
    rows = zip(
        raw_corpus.rows.index.tolist(),
        raw_corpus.get_cells("start"),
        raw_corpus.get_cells("end"),
        strict=True,
    )
    for location, start_cell, end_cell in rows:
        start = parse_seconds(start_cell) if start_cell else 0.0
        end = parse_seconds(end_cell) if end_cell else None
        if start is None or start < 0 or (end_cell and (end is None or end <= start)):
            invalid_rows.append(f"{location} ('{start_cell}' to '{end_cell}')")
            start, end = None, None
        times.append((start if start_cell else None, end))
    if invalid_rows:
        raw_corpus.problems.append(
            f"`start` and `end` are invalid in {format_list(invalid_rows)}. Write seconds or "
            "h:mm:ss.sss from the start of the recording, with `end` greater than `start`."
        )
    return times
