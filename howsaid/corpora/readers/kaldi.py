"""Kaldi data directories: `wav.scp`, `segments`, `text`, `utt2*` and `spk2*`."""

import re
from pathlib import Path

import pandas as pd

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.cells import normalize_cell, parse_number
from howsaid.corpora.paths import require_directory
from howsaid.corpora.raw_corpus import RawCorpus, require_row_limit
from howsaid.corpora.readers.base import (
    CorpusFormat,
    CorpusKeys,
    FileListing,
    describe_tables,
    read_tables,
)
from howsaid.corpora.text import read_lines
from howsaid.errors import UserError, format_count, format_list

RECORDINGS_FILE = "wav.scp"
COLUMN_NAMES = {"spk": "speaker", "emo": "emotion", "lang": "language"}
DERIVED_FILES = {"spk2utt", "utt2dur", "utt2num_frames", "utt2num_samples", "utt2uniq"}
# A pipe, standard input, or an offset into an archive.
NON_FILE_ENTRY = re.compile(r"^\||\|$|^-$|\.ark:\d+$")


def read_kaldi(settings: CorpusSettings) -> RawCorpus:
    """Return the utterances of the data directory `settings.path`, or of `settings.tables`."""
    return read_tables(settings, lambda path: _read_data_directory(path, settings.encoding))


def _read_data_directory(path: Path, encoding: str | None) -> RawCorpus:
    directory = require_directory(path.parent if path.name == RECORDINGS_FILE else path)
    raw_corpus = RawCorpus(pd.DataFrame(), directory)

    def read_mapping(name: str) -> dict[str, str]:
        raw_corpus.source_files.add(str(directory / name))
        return _read_mapping(directory / name, encoding)

    files = {key: entry.strip("\"'") for key, entry in read_mapping(RECORDINGS_FILE).items()}
    for key, entry in files.items():
        if NON_FILE_ENTRY.search(entry) or not entry:
            raise UserError(
                f"{directory / RECORDINGS_FILE}: the entry of '{key}', {entry[:80]!r}, is a "
                "command or an archive offset, not a file. howsaid never runs a command: write "
                "the path of the recording."
            )
    if (directory / "segments").exists():
        rows = [
            _parse_segment(*item, files, directory) for item in read_mapping("segments").items()
        ]
    else:
        rows = [{"id": key, "file": file} for key, file in files.items()]
    if not rows:
        raise UserError(f"{directory} lists no utterances. Check {RECORDINGS_FILE} and segments.")
    ids = [row["id"] for row in rows]
    raw_corpus.rows = pd.DataFrame(rows, index=ids, dtype="str")
    for name in _list_mapping_files(directory):
        mapping = read_mapping(name)
        column = re.sub("^(utt|spk)2", "", name)
        keys = raw_corpus.get_cells("speaker") if name.startswith("spk2") else ids
        raw_corpus.set_cells(COLUMN_NAMES.get(column, column), [mapping.get(k, "") for k in keys])
        if unmatched := sorted(mapping.keys() - set(keys)):
            raw_corpus.notes.append(
                f"{directory.name}/{name} has {format_count(len(unmatched), 'line')} for no "
                f"utterance: {format_list(unmatched, limit=5)}."
            )
    # By Kaldi's convention, utt2spk maps each utterance to itself if speakers are unknown.
    if raw_corpus.get_cells("speaker") == ids:
        raw_corpus.rows = raw_corpus.rows.drop(columns="speaker")
    return raw_corpus


def _list_mapping_files(directory: Path) -> list[str]:
    """Return the names of the files that give columns, with utt2spk before any spk2 file."""
    names = {path.name for path in directory.iterdir() if path.is_file()} - DERIVED_FILES
    return [
        name
        for pattern in ("text", r"utt2\w+", r"spk2\w+")
        for name in sorted(names)
        if re.fullmatch(pattern, name)
    ]


def _read_mapping(path: Path, encoding: str | None) -> dict[str, str]:
    lines = read_lines(path, encoding)
    require_row_limit(len(lines), path)
    mapping: dict[str, str] = {}
    for number, line in lines.items():
        if line.startswith("#"):
            continue
        key, value = [*line.split(maxsplit=1), ""][:2]
        if mapping.setdefault(normalize_cell(key), value) != value:
            raise UserError(f"{path}, line {number}: '{key}' is listed twice. Remove one line.")
    return mapping


def _parse_segment(id_: str, entry: str, files: dict[str, str], directory: Path) -> dict[str, str]:
    fields = normalize_cell(entry).split()
    if len(fields) != 3 or fields[0] not in files:
        raise UserError(
            f"{directory / 'segments'}: the line of '{id_}' must give a recording of "
            f"{RECORDINGS_FILE}, a start and an end, but gives {entry[:80]!r}."
        )
    start, end = (time.replace(",", ".") for time in fields[1:])
    end = "" if parse_number(end) == -1 else end
    return {"id": id_, "file": files[fields[0]], "recording": fields[0], "start": start, "end": end}


def detect_kaldi(listing: FileListing) -> CorpusKeys | None:
    """Return the keys for the outermost data directories in `listing`."""
    paths = [Path(file) for file in listing.files if file.rpartition("/")[2] == RECORDINGS_FILE]
    parents = {path.parent for path in paths}
    outermost = sorted(str(path) for path in parents if parents.isdisjoint(path.parents))
    return describe_tables(listing.directory, outermost) if outermost else None


KALDI = CorpusFormat(read_kaldi, detect_kaldi)
