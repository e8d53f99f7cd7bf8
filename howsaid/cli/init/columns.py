"""The reserved columns that a table's headers establish."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from howsaid.audio.decoding import open_container, open_sound_file
from howsaid.cli.init.proposal import REQUIRED, Proposal, describe_candidates
from howsaid.cli.init.vocabulary import find_role_headers, is_numeric
from howsaid.corpora.cells import normalize_name, parse_seconds, sample_cells
from howsaid.corpora.spelling import find_missing_markers
from howsaid.corpora.splits import map_splits
from howsaid.corpora.tables.parquet import find_embedding_table
from howsaid.corpora.times import TIME_COLUMNS, UNITS_PER_SECOND, parse_time_header
from howsaid.corpora.validation import has_split_values

DURATION_SAMPLE_SIZE = 30
TOLERANCE_SECONDS = 0.15

# A row's start and end as written, and the length of its file in seconds.
Segment = tuple[float, float, float]


def find_role_columns(rows: pd.DataFrame, file_column: str | None) -> dict[str, str]:
    """Map id, speaker, text, session and split to the columns of `rows` that are named so.

    A column's cells must not contradict its name. `file_column` takes no further role.
    """
    headers = [header for header in rows.columns if header != file_column]
    candidates = {
        "id": [h for h in find_role_headers("id", rows.columns) if rows[h].is_unique],
        "speaker": _find_speaker_columns(rows, headers, file_column),
        "text": [
            header
            for header in find_role_headers("text", headers)
            if normalize_name(header) == "text"
            or rows[header].str.contains(" |[\u0e00-\u0e7f\u3040-\u9fff]").any()
        ],
        "session": find_role_headers("session", headers),
        "split": [h for h in find_role_headers("split", headers) if _is_split(rows[h])]
        + [h for h in headers if _is_split(rows[h]) and has_split_values(rows[h].unique())],
    }
    return {role: names[0] for role, names in candidates.items() if names}


def _is_split(column: pd.Series) -> bool:
    values = set(column.unique())
    return bool(map_splits(values - find_missing_markers(values)))


def _find_speaker_columns(
    rows: pd.DataFrame, headers: list[str], file_column: str | None
) -> list[str]:
    columns = find_role_headers("speaker", headers)
    if not columns and len(participants := find_role_headers("participant", headers)) == 1:
        # Several participants for the same audio or text are listeners.
        stimulus = [file_column] if file_column else []
        stimulus += [header for header in headers if parse_time_header(header)] if stimulus else []
        if not stimulus or rows.groupby(stimulus)[participants[0]].nunique().max() == 1:
            columns = participants
    return [name for name in columns if not has_split_values(rows[name].unique())]


def find_time_columns(rows: pd.DataFrame) -> dict[str, str]:
    """Map start, and end or duration, to the columns of `rows` whose names and cells say so."""
    columns: dict[str, str] = {}
    for header in sorted(rows.columns, key=lambda name: normalize_name(name) not in TIME_COLUMNS):
        if (parsed := parse_time_header(header)) is None:
            continue
        sample = set(sample_cells(rows[header].tolist()))
        seconds = [parse_seconds(cell) for cell in sample - find_missing_markers(sample)]
        if 2 * seconds.count(None) < len(seconds):
            columns.setdefault(parsed.role, header)
    if offset := columns.pop("offset", None):
        columns.setdefault("end" if "start" in columns else "start", offset)
    if "end" in columns or "start" not in columns:
        columns.pop("duration", None)
    return columns


def propose_times(
    proposal: Proposal, rows: pd.DataFrame, columns: dict[str, str], files: list[str]
) -> dict[str, str]:
    """Set `time_unit` where it is needed, and return `columns` if they are positions in `files`.

    Args:
        proposal: The corpus's keys.
        rows: The table under its own headers.
        columns: The result of `find_time_columns`.
        files: The absolute path of each row's recording.
    """
    if not columns or any(map(find_embedding_table, files[:1])):
        return {}
    units = {parsed.unit for parsed in map(parse_time_header, columns.values()) if parsed}
    unit = "s" if units <= {None, "s"} else "ms" if units == {"ms"} else None
    segments = _sample_segments(rows, columns, files)
    if len(set(files)) == len(files) and _are_source_times(rows, columns, segments, unit or "s"):
        return {}
    overshoot_count = sum(end > 2 * length + 1 for _, end, length in segments)
    if unit is None or (unit == "s" and "s" not in units and 2 * overshoot_count > len(segments)):
        proposal.set_key(
            "time_unit",
            REQUIRED,
            "s, ms, or the sample rate if the times count samples",
            *describe_candidates({header: rows[header] for header in columns.values()}),
        )
        proposal.provisional["time_unit"] = "s"
    elif unit != "s":
        proposal.set_key("time_unit", unit)
    return columns


def _are_source_times(
    rows: pd.DataFrame, columns: dict[str, str], segments: list[Segment], unit: str
) -> bool:
    """Return whether each file is a clip, whose times refer to its source, such as a film."""
    if not segments:
        return any(normalize_name(header) != role for role, header in columns.items())
    divisor = UNITS_PER_SECOND[unit]
    if all(end / divisor <= length + TOLERANCE_SECONDS for _, end, length in segments):
        return False
    clip_count = sum(
        any(abs((end - start) / n - length) < 0.1 * length for n in UNITS_PER_SECOND.values())
        for start, end, length in segments
    )
    return 2 * clip_count > len(segments) or not is_numeric(rows[min(columns.values())].unique())


def _sample_segments(
    rows: pd.DataFrame, columns: dict[str, str], files: list[str]
) -> list[Segment]:
    """Return the segments of evenly spaced rows whose files can be opened."""
    segments = []
    for index in range(0, len(files), len(files) // DURATION_SAMPLE_SIZE + 1):
        times = {role: parse_seconds(rows[name].iloc[index]) or 0 for role, name in columns.items()}
        start = times.get("start", 0)
        if length := _read_duration(Path(files[index])):
            segments.append((start, times.get("end", start + times.get("duration", 0)), length))
    return segments


def _read_duration(path: Path) -> float | None:
    if not path.is_file():
        return None
    if sound_file := open_sound_file(path):
        with sound_file:
            return float(sound_file.frames / sound_file.samplerate)
    import av

    with suppress(OSError, av.FFmpegError), open_container(path) as container:
        return float((container.duration or 0) / av.time_base)
    return None
