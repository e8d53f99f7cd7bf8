"""Databases in audEERING's audformat, as audb publishes them.

The audformat library is not used: it unpickles cached tables and loads the header with an
unsafe YAML loader, and either can execute code.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.cells import format_cell, get_value_key, parse_number, parse_seconds
from howsaid.corpora.paths import make_absolute_path, require_directory
from howsaid.corpora.raw_corpus import RawCorpus, require_row_limit
from howsaid.corpora.readers.base import (
    AmbiguousSettingError,
    CorpusFormat,
    CorpusKeys,
    FileListing,
)
from howsaid.corpora.splits import find_split_word, parse_split
from howsaid.corpora.tables.parquet import read_parquet_table
from howsaid.corpora.text import read_text
from howsaid.errors import UserError, format_count, format_list, format_suggestion

HEADER_FILE = "db.yaml"
# By convention, this table describes every file, including those that are not utterances.
FILES_TABLE = "files"

# A file with its start and end in seconds, both blank for the whole file.
Segment = tuple[str, str, str]
Column = dict[Segment, str]


@dataclass
class TableGroup:
    """A table, or the splits of one."""

    name: str
    segments: dict[Segment, None] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)

    @property
    def files(self) -> set[str]:
        return {file for file, _, _ in self.segments}

    @property
    def is_segmented(self) -> bool:
        return any(start for _, start, _ in self.segments)


def read_audformat(settings: CorpusSettings) -> RawCorpus:
    """Return the utterances of `settings.tables`, with the metadata of unambiguous other tables."""
    path = make_absolute_path(settings.path)
    root = require_directory(path.parent if path.name == HEADER_FILE else path)
    try:
        header = yaml.load(read_text(root / HEADER_FILE, None), yaml.BaseLoader)
        selected_ids = _select_table_ids(header, list(settings.tables or []))
        groups = _read_groups(root, header, selected_ids or list(header["tables"]))
        metadata_ids = [
            table_id
            for table_id, table in header["tables"].items()
            if selected_ids and table_id not in selected_ids and not table.get("split_id")
        ]
        metadata_groups = _read_groups(root, header, metadata_ids)
    except (yaml.YAMLError, RecursionError, LookupError, TypeError, AttributeError) as error:
        raise UserError(
            f"{root} cannot be read as an audformat database ({error!r}). "
            f"Set `path` to the directory that holds {HEADER_FILE} and its tables."
        ) from None
    segments = _select_segments(groups, is_explicit=bool(selected_ids))
    columns = _merge_columns(groups, is_explicit=bool(selected_ids))
    columns = _collect_metadata(metadata_groups) | columns
    raw_corpus = RawCorpus(_tabulate_segments(segments, columns), root)
    raw_corpus.source_files = {str(path) for path in root.glob("db.*")}
    if unused := set().union(*(g.files for g in groups)) - set(raw_corpus.get_cells("file")):
        raw_corpus.skipped += [(file, "not every table lists it") for file in sorted(unused)]
        raw_corpus.notes.append(
            f"Skipped {format_count(len(unused), 'file')} that not every table lists."
        )
    if "text" not in raw_corpus.rows and "transcription" not in settings.columns.values():
        raw_corpus.rows = raw_corpus.rows.rename(columns={"transcription": "text"})
    return raw_corpus


def _get_group_name(table_id: str, tables: dict[str, Any]) -> str:
    """Return `table_id`, a key of the header's `tables`, without the word that names its split."""
    words = re.findall(r"([._-]?)([^._-]+)", table_id)
    kept = [a + b for a, b in words if b != tables[table_id].get("split_id") and not parse_split(b)]
    name = "".join(kept).lstrip("._-") or "splits"
    if name == table_id and tables[table_id].get("split_id"):
        # Only the header shows that this is a split, so its siblings are found by their columns.
        siblings = [
            id_
            for id_, table in tables.items()
            if table.get("split_id") and table.get("columns") == tables[table_id].get("columns")
        ]
        is_partition = len({tables[id_]["split_id"] for id_ in siblings}) == len(siblings)
        has_split_words = any(map(find_split_word, siblings))
        return "+".join(siblings) if is_partition and not has_split_words else name
    # A table `emotion` beside `emotion.train` is not one of its splits.
    return f"{name}.splits" if name != table_id and name in tables else name


def _select_table_ids(header: dict[str, Any], names: list[str]) -> list[str]:
    """Return the ids of the tables that `names` list, each by its id or by its group's name."""
    groups = {id_: _get_group_name(id_, header["tables"]) for id_ in header["tables"]}
    table_ids = []
    for name in names:
        matches = [name] if name in groups else [id_ for id_ in groups if groups[id_] == name]
        if not matches and name not in header.get("misc_tables", {}):
            raise UserError(
                f"`tables`: the database has no table '{name}'. "
                f"{format_suggestion(name, [*groups.values(), *groups])}"
            )
        table_ids += matches
    return list(dict.fromkeys(table_ids))


def _read_groups(root: Path, header: dict[str, Any], table_ids: list[str]) -> list[TableGroup]:
    """Read the tables `table_ids`, and concatenate those that are splits of one table."""
    groups: dict[str, TableGroup] = {}
    for table_id in table_ids:
        table = header["tables"][table_id]
        rows = _read_table_file(root, table_id)
        columns = _read_columns(root, header, table, rows)
        split = header.get("splits", {}).get(table.get("split_id"), {}).get("type")
        if split not in (None, "other"):
            columns.setdefault("split", [split] * len(rows))
        group_name = _get_group_name(table_id, header["tables"])
        group = groups.setdefault(group_name, TableGroup(group_name))
        segments = _list_segments(rows)
        group.segments |= dict.fromkeys(segments)
        require_row_limit(len(group.segments), root)
        for name, cells in columns.items():
            column = group.columns.setdefault(name, {})
            for segment, cell in zip(segments, cells, strict=True):
                if cell and column.setdefault(segment, cell) != cell:
                    raise UserError(
                        f"The splits of table '{group_name}' give {segment[0]} both "
                        f"'{column[segment]}' and '{cell}' as '{name}'. Set `tables` to tables "
                        "that do not overlap."
                    )
    return list(groups.values())


def _read_table_file(root: Path, table_id: str) -> pd.DataFrame:
    csv_path, parquet_path = (root / f"db.{table_id}.{suffix}" for suffix in ("csv", "parquet"))
    if parquet_path.is_file():
        return read_parquet_table(parquet_path, allow_empty=True)
    if not csv_path.is_file():
        raise UserError(
            f"{csv_path} is missing, and so is its .parquet. howsaid never loads a pickle (.pkl), "
            "which can execute code: save the database with storage_format='parquet'."
        )
    try:
        return pd.read_csv(csv_path, dtype="str", na_filter=False).fillna("")
    except ValueError as error:
        raise UserError(f"{csv_path} cannot be read: {error}") from None


def _list_segments(rows: pd.DataFrame) -> list[Segment]:
    files = rows["file"].tolist()
    if "start" not in rows or "end" not in rows:
        return [(file, "", "") for file in files]
    starts, ends = (
        [format_cell(parse_seconds(c)) or c.replace("NaT", "") for c in rows[name].tolist()]
        for name in ("start", "end")
    )
    return [
        (file, "", "") if start in ("", "0") and not end else (file, start or "0", end)
        for file, start, end in zip(files, starts, ends, strict=True)
    ]


def _read_columns(
    root: Path, header: dict[str, Any], table: dict[str, Any], rows: pd.DataFrame
) -> dict[str, list[str]]:
    """Return the columns of `table`, with the attributes that their schemes give each label."""
    columns: dict[str, list[str]] = {}
    for name, column in (table.get("columns") or {}).items():
        scheme = header.get("schemes", {}).get((column or {}).get("scheme_id"), {})
        cells = columns[name] = rows[name].tolist()
        if scheme.get("dtype") == "float":
            columns[name] = [format_cell(parse_number(cell)) or cell for cell in cells]
        meanings = _read_label_meanings(root, header, scheme.get("labels"))
        by_cell = {cell: meanings.get(get_value_key(cell)) for cell in set(cells) if meanings}
        if name == "transcription" and any(isinstance(m, str) for m in by_cell.values()):
            texts = {cell: text for cell, text in by_cell.items() if isinstance(text, str)}
            columns["sentence"], columns[name] = cells, [texts.get(cell, "") for cell in cells]
        attributes: dict[str, dict[str, str]] = {}
        for cell, meaning in sorted(by_cell.items()):
            for key, value in meaning.items() if isinstance(meaning, dict) else ():
                attributes.setdefault(key, {})[cell] = value if isinstance(value, str) else ""
        for key, values in attributes.items():
            columns.setdefault(key, [values.get(cell, "") for cell in cells])
    return columns


def _read_label_meanings(root: Path, header: dict[str, Any], labels: Any) -> dict[Any, Any]:
    """Return the text or attributes of each label, given a scheme's `labels`."""
    if isinstance(labels, str) and labels in header.get("misc_tables", {}):
        rows = _read_table_file(root, labels)
        index_name = next(iter(header["misc_tables"][labels]["levels"]))
        labels = dict(zip(rows.pop(index_name), rows.to_dict("records"), strict=False))
    return {get_value_key(k): v for k, v in labels.items()} if isinstance(labels, dict) else {}


def _create_ambiguity_error(groups: list[TableGroup], cause: str) -> AmbiguousSettingError:
    candidates = {g.name: list(g.columns) for g in groups if g.name != FILES_TABLE}
    return AmbiguousSettingError(
        f"{cause}. Set `tables` to the table that holds the labels; its name without the split "
        f"selects all its splits. Choose from: {format_list(candidates, limit=30)}.",
        "tables",
        candidates,
    )


def _select_segments(groups: list[TableGroup], is_explicit: bool) -> list[Segment]:
    """Return the utterances: the segments, or else the files, that all `groups` list."""
    defining = [group for group in groups if group.name != FILES_TABLE] or groups
    if not defining:
        raise UserError(f"{HEADER_FILE} declares no tables. Check `path`.")
    first = max(defining, key=lambda group: group.is_segmented)
    files = first.files
    for other in defining:
        if other.is_segmented and other.segments.keys() != first.segments.keys():
            cause = f"Tables '{first.name}' and '{other.name}' list different segments"
            raise _create_ambiguity_error(groups, cause)
        if other.files != files and not (is_explicit and other.files & files):
            cause = f"Tables '{first.name}' and '{other.name}' list different files"
            raise _create_ambiguity_error(groups, cause)
        files &= other.files
    segments = (segment for segment in first.segments if segment[0] in files)
    return sorted(segments, key=lambda segment: (segment[0], parse_number(segment[1]) or 0))


def _list_column_sources(groups: list[TableGroup]) -> dict[str, dict[str, Column]]:
    """Map each column name to its cells by group name, with one entry if all groups agree."""
    sources: dict[str, dict[str, Column]] = {}
    for group in groups:
        for name, column in group.columns.items():
            sources.setdefault(name, {})[group.name] = column
    for name, columns in sources.items():
        largest = max(columns, key=lambda group_name: len(columns[group_name]))
        if all(column.items() <= columns[largest].items() for column in columns.values()):
            sources[name] = {largest: columns[largest]}
    return sources


def _merge_columns(groups: list[TableGroup], is_explicit: bool) -> dict[str, Column]:
    columns = {}
    for name, sources in _list_column_sources(groups).items():
        if len(sources) == 1:
            (columns[name],) = sources.values()
        elif is_explicit:
            columns |= {f"{group_name}.{name}": column for group_name, column in sources.items()}
        else:
            cause = f"Tables {format_list(sources)} have different values in column '{name}'"
            raise _create_ambiguity_error(groups, cause)
    return columns


def _collect_metadata(groups: list[TableGroup]) -> dict[str, Column]:
    """Return the columns that the filewise tables among `groups` give without conflict."""
    sources = _list_column_sources([group for group in groups if not group.is_segmented])
    return {
        name: columns.get(FILES_TABLE) or next(iter(columns.values()))
        for name, columns in sources.items()
        if len(columns) == 1 or FILES_TABLE in columns
    }


def _tabulate_segments(segments: list[Segment], columns: dict[str, Column]) -> pd.DataFrame:
    """Return a row for each of `segments`, which inherits the cells of its whole file."""
    if not segments:
        raise UserError("The selected tables have no rows. Check `tables`.")
    is_segmented = any(start for _, start, _ in segments)
    rows = pd.DataFrame(segments, columns=["file", "start", "end"], dtype="str")
    for name, column in columns.items():
        cells = [
            column.get(segment) or column.get((segment[0], "", ""), "") for segment in segments
        ]
        if any(cells):
            # A file's `duration` must not become the length of a segment with an open end.
            name = "file duration" if name == "duration" and is_segmented else name
            rows[name] = pd.array(cells, dtype="str")
    rows.index = rows["file"].tolist()
    return rows if is_segmented else rows.drop(columns=["start", "end"])


def detect_audformat(listing: FileListing) -> CorpusKeys | None:
    """Return the `path` of a database whose header is, or is in, `listing.path`."""
    is_database = listing.path.name == HEADER_FILE or (listing.path / HEADER_FILE).exists()
    return {"path": str(listing.directory)} if is_database else None


AUDFORMAT = CorpusFormat(read_audformat, detect_audformat)
