"""Lhotse manifests: supervisions with their recordings, or cuts."""

import re
from collections import defaultdict
from pathlib import Path

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.cells import format_cell, parse_seconds
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import (
    CorpusFormat,
    CorpusKeys,
    FileListing,
    describe_tables,
    read_tables,
)
from howsaid.corpora.tables.json_lines import (
    JSON_SUFFIXES,
    Record,
    read_json_records,
    tabulate_records,
)
from howsaid.errors import UserError


def read_lhotse(settings: CorpusSettings) -> RawCorpus:
    """Return a row for each supervision in `settings.path`, or in `settings.tables`."""
    return read_tables(settings, lambda path: _read_manifest(path, settings.encoding))


def _read_manifest(path: Path, encoding: str | None) -> RawCorpus:
    records, source_files = read_json_records(path, encoding), {str(path)}
    recordings = {}
    if "recording_id" in records[0][1]:
        recordings_path = _find_recordings_manifest(path)
        recordings = {r.get("id"): r for _, r in read_json_records(recordings_path, encoding)}
        source_files.add(str(recordings_path))
    rows = []
    for number, record in records:
        try:
            if "supervisions" in record:
                recording, offset = record["recording"], float(record["start"])
                rows += [(number, _build_row(s, recording, offset)) for s in record["supervisions"]]
            else:
                rows.append((number, _build_row(record, recordings[record["recording_id"]], 0.0)))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise UserError(
                f"{path}, row {number}: {cause}. Expected a supervision, or a cut, of one "
                "recording whose source is a file."
            ) from None
    if not rows:
        raise UserError(f"{path} holds no supervisions. Check the path.")
    _require_one_channel_set(rows, path)
    table = tabulate_records(rows, path)
    table.index = [f"row {number}" for number in table.index]
    return RawCorpus(table, path.parent, source_files=source_files)


def _find_recordings_manifest(path: Path) -> Path:
    stem = re.sub(r"\.(nd)?jsonl?(\.gz)?$", "", path.name).replace("supervisions", "recordings")
    for name in (name + suffix for name in (stem, "recordings") for suffix in JSON_SUFFIXES):
        if name != path.name and path.with_name(name).is_file():
            return path.with_name(name)
    raise UserError(f"{path} needs its recordings manifest beside it, such as recordings.jsonl.gz.")


def _parse_channels(channels: str | list[str]) -> frozenset[float]:
    return frozenset(map(float, channels if isinstance(channels, list) else [channels]))


def _build_row(supervision: Record, recording: Record, offset: float) -> Record:
    channels = _parse_channels(channel := supervision.get("channel", "0"))
    sources = [
        source
        for source in recording["sources"]
        if channels & _parse_channels(source.get("channels", channel))
    ]
    if (start := parse_seconds(format_cell(supervision["start"]))) is None:
        raise ValueError("`start` is not a number")
    if len(sources) != 1:
        raise ValueError(f"{len(sources)} sources hold channel {format_cell(channel)}")
    if sources[0]["type"] != "file":
        raise ValueError(f"howsaid never runs or fetches a source of type '{sources[0]['type']}'")
    if recording.get("transforms"):
        raise ValueError("the recording has `transforms`, which howsaid does not apply")
    standard_fields = {k: v for k, v in supervision.items() if k not in ("custom", "alignment")}
    return {
        **(supervision.get("custom") or {}),
        **standard_fields,
        "file": str(sources[0]["source"]),
        "start": round(offset + start, 9),
        "duration": supervision["duration"],
    }


def _require_one_channel_set(rows: list[tuple[int, Record]], path: Path) -> None:
    """Refuse speakers on separate channels of one file: decoding would mix their voices."""
    channels = defaultdict(set)
    for number, row in rows:
        channels[row["file"]].add(_parse_channels(row.get("channel", "0")))
        if len(channels[row["file"]]) > 1:
            raise UserError(
                f"{path}, row {number}: supervisions select different channels of {row['file']}, "
                "but howsaid averages a file's channels. Save each channel as its own source."
            )


def detect_lhotse(listing: FileListing) -> CorpusKeys | None:
    """Return the keys for the supervision manifests in `listing`, or else for its cuts."""
    manifests = [file for file in listing.files if file.endswith(JSON_SUFFIXES)]
    for word, key in (("supervisions", "recording_id"), ("cuts", "supervisions")):
        candidates = {re.sub("recordings(?!.*/)", "supervisions", name) for name in manifests}
        names = sorted(
            name
            for name in candidates
            if word in Path(name).name and (listing.directory / name).is_file()
        )
        if names and key in read_json_records(listing.directory / names[0], None)[0][1]:
            return describe_tables(listing.directory, names)
    return None


LHOTSE = CorpusFormat(read_lhotse, detect_lhotse)
