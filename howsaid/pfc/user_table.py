"""Matching the rows of a user's feature table to a study's utterances."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from howsaid.corpora.cells import find_name, normalize_name
from howsaid.corpora.paths import split_suffix
from howsaid.errors import UserError, format_list
from howsaid.features.feature_table import KEY_COLUMNS, parse_feature_columns, read_feature_cells
from howsaid.pfc.task import UserTable

PathParts = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class MatchedTable:
    """A feature table in the study's row order.

    Attributes:
        columns: Each feature's (utterances,) or (utterances, length) values.
        ignored_columns: The columns that are neither keys nor features.
        unmatched_ids: The utterances that have no row.
    """

    columns: dict[str, np.ndarray]
    ignored_columns: list[str]
    unmatched_ids: list[str]


def read_user_table(table: UserTable, ids: list[str]) -> MatchedTable:
    """Return the features in `table` for the utterances `ids`, with NaN where one has no row."""
    cells = read_feature_cells(table.path)
    key_columns = [header for name in KEY_COLUMNS if (header := find_name(name, cells.columns))]
    if not key_columns:
        raise UserError(
            f"{table.path} has no column 'id' or 'file' to match its rows to utterances. Its "
            f"columns are {format_list(cells.columns, limit=6)}."
        )
    row_indices = _match_rows(cells, key_columns, ids, table)
    rows = np.array([row_indices.get(id_, -1) for id_ in ids])
    parsed = parse_feature_columns(cells.iloc[rows[rows >= 0]], table.label_columns, table.path)
    columns = {}
    for name, values in parsed.items():
        columns[name] = np.full((len(ids), *values.shape[1:]), np.nan)
        columns[name][rows >= 0] = values
    ignored_columns = cells.columns.drop([*key_columns, *columns]).tolist()
    return MatchedTable(columns, ignored_columns, [id_ for id_ in ids if id_ not in row_indices])


def _match_rows(
    cells: pd.DataFrame, key_columns: list[str], ids: list[str], table: UserTable
) -> dict[str, int]:
    """Return the row index of each id that has one, by the key column with most matches."""
    index, study_ids = UtteranceIndex(table.recordings), set(ids)
    matches = {
        key: [index.find_ids(str(cell), normalize_name(key) == "id") for cell in cells[key]]
        for key in key_columns
    }
    key = max(key_columns, key=lambda key: sum(len(matched) == 1 for matched in matches[key]))
    row_indices: dict[str, int] = {}
    for row_index, matched_ids in enumerate(matches[key]):
        if study_ids.isdisjoint(matched_ids):
            continue
        location, id_ = f"{table.path}, row {cells.index[row_index]}", matched_ids[0]
        if len(matched_ids) > 1:
            raise UserError(
                f"{location}: '{cells[key].iloc[row_index]}' matches "
                f"{format_list(matched_ids, limit=3)}. Include the directory, or use an 'id' "
                "column with the ids of the corpus's utterances.csv."
            )
        if id_ in row_indices:
            raise UserError(
                f"{location}: utterance '{id_}' is also in row {cells.index[row_indices[id_]]}. "
                "Keep one row per utterance."
            )
        row_indices[id_] = row_index
    if not row_indices:
        recording = table.recordings[ids[0]]
        raise UserError(
            f"{table.path}: no row matches an utterance of the study. Column '{key}' holds "
            f"{format_list(cells[key], limit=2)}, and the ids are {format_list(ids, limit=2)}. "
            f"Use those ids{f', or the ends of paths such as {recording}' if recording else ''}."
        )
    return row_indices


class UtteranceIndex:
    """Finds a corpus's utterances by id or by path, in any letter case and with any audio suffix.

    Args:
        recordings: Each utterance's recording by id, or "" to use its id as the path.
    """

    def __init__(self, recordings: Mapping[str, str]) -> None:
        # `abspath` removes ".." without resolving symbolic links, whose names users write.
        self._paths = {id_: os.path.abspath(path) for id_, path in recordings.items() if path}  # noqa: PTH100
        self._ids = set(recordings)
        self._ids_by_name: dict[PathParts, list[str]] = defaultdict(list)
        self._ids_by_ending: dict[PathParts, list[str]] = defaultdict(list)
        self._min_lengths: dict[str, int] = {}
        directories = {path.rpartition("/")[0] or "/" for path in self._paths.values()}
        root_depth = len(_split_path(os.path.commonpath(directories))) if directories else 0
        for id_ in recordings:
            self._ids_by_name[_normalize_path(id_)].append(id_)
            parts = _normalize_path(self._paths.get(id_, id_))
            self._min_lengths[id_] = max(2, len(parts) - (root_depth if id_ in self._paths else 0))
            for start in range(len(parts)):
                self._ids_by_ending[parts[start:]].append(id_)

    def find_ids(self, cell: str, prefer_id: bool) -> list[str]:
        """Return the utterances that `cell` can denote; as an id first if `prefer_id`."""
        # openSMILE quotes file names.
        path = cell.strip("'")
        by_id = [cell] if cell in self._ids else self._ids_by_name.get(_normalize_path(path), [])
        return by_id if prefer_id and by_id else self._find_ids_by_path(path) or by_id

    def _find_ids_by_path(self, path: str) -> list[str]:
        parts = _normalize_path(path)
        if parts in self._ids_by_ending:
            return self._ids_by_ending[parts]
        # A path from another machine has another prefix. Its ending must then cover the
        # recording's directory, and all directories below the root of the corpus's recordings.
        for length in range(len(parts) - 1, 1, -1):
            if ids := self._ids_by_ending.get(parts[-length:]):
                return [
                    id_
                    for id_ in ids
                    if length >= self._min_lengths[id_]
                    and not self._is_other_recording(path, id_, length)
                ]
        return []

    def _is_other_recording(self, path: str, id_: str, common_length: int) -> bool:
        """Tell whether `path` names a directory that exists here and is not that of `id_`."""
        if id_ not in self._paths:
            return False
        recording, parts = Path(self._paths[id_]), _split_path(path)
        directories = [Path(path).parent]
        if common_length < len(recording.parents):
            directories.append(
                recording.parents[common_length].joinpath(*parts[-common_length - 1 : -1])
            )
        return any(
            directory.is_dir() and directory.name and not directory.samefile(recording.parent)
            for directory in directories
        )


def _split_path(path: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..")]


def _normalize_path(path: str) -> PathParts:
    r"""Split `path` into lower-case parts, without an audio suffix.

    >>> _normalize_path("C:\\Data\\a.WAV")
    ('c:', 'data', 'a')
    """
    return tuple(_split_path(split_suffix(normalize_name(path))[0]))
