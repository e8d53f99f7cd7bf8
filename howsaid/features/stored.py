"""Features that users computed themselves: one `.npy` file per utterance, or a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from howsaid.corpora.cells import find_name, normalize_cell
from howsaid.errors import UserError, format_count, format_list
from howsaid.features.base import Arrays
from howsaid.features.feature_table import (
    FEATURE_TABLE_SUFFIXES,
    parse_feature_columns,
    read_feature_cells,
)
from howsaid.features.spec import ExtractorSpec
from howsaid.features.validation import convert_to_steps

ID_PLACEHOLDER = "{id}"


class StoredExtractor:
    """Yields `values`, the stored array for each utterance id as float32 (steps, features)."""

    def __init__(self, spec: ExtractorSpec) -> None:
        self.input_type = spec.input_type
        # If the project has moved, a relative path starts at the working directory.
        directory = Path(spec.base_directory or "")
        self.location = str(directory / spec.name) if directory.is_dir() else spec.name
        self.excluded_columns, self.feature_names = spec.excluded_columns, spec.feature_names
        self.is_table = spec.name.lower().endswith(FEATURE_TABLE_SUFFIXES)
        is_pattern = spec.name.lower().endswith(".npy")
        if not (self.is_table or is_pattern) or is_pattern != (ID_PLACEHOLDER in spec.name):
            raise UserError(
                f"path: '{spec.name}' is neither a pattern such as \"features/{{id}}.npy\" nor a "
                f"table ({format_list(FEATURE_TABLE_SUFFIXES)}). Pickles are never loaded."
            )

    def find_files(self, ids: Sequence[str]) -> list[Path]:
        """Return the file that holds each of `ids`, or raise a UserError if one is missing."""
        if self.is_table:
            if not (path := Path(self.location)).is_file():
                raise UserError(f"path: there is no file {path.absolute()}.")
            return [path] * len(ids)
        paths = [Path(self.location.replace(ID_PLACEHOLDER, id_)) for id_ in ids]
        if missing := {
            id_: path for id_, path in zip(ids, paths, strict=True) if not path.is_file()
        }:
            raise UserError(
                f"there is no file for {format_count(len(missing), 'id')}: "
                f"{format_list(missing, limit=5)}. Expected {next(iter(missing.values()))}; add "
                "the files, or exclude these utterances with `where`."
            )
        return paths

    def extract_features(self, items: Sequence[str], device: str) -> Iterator[Arrays]:
        """Yield the array of each of the utterance ids `items`. `device` is unused."""
        if not all(isinstance(item, str) for item in items):
            raise UserError(
                f"The features in {self.location} are looked up by utterance id and cannot be "
                "computed from audio. Give a table with an `id` column."
            )
        paths = self.find_files(items)
        if not self.is_table:
            return ({"values": _read_npy_file(path)} for path in paths)
        rows = zip(items, self._read_table(items)[1], strict=True)
        return ({"values": convert_to_steps(row, f"{paths[0]}, id '{id_}',")} for id_, row in rows)

    def list_feature_names(self, ids: Sequence[str]) -> list[str]:
        """Return the name of each feature of `ids` in a table; `.npy` files have none."""
        return self._read_table(ids)[0] if self.is_table else []

    def _read_table(self, ids: Sequence[str]) -> tuple[list[str], np.ndarray]:
        path = Path(self.location)
        cells = read_feature_cells(path)
        if not (id_column := find_name("id", cells.columns)):
            raise UserError(
                f"{path} has no column 'id'. Its columns are {format_list(cells.columns, limit=6)}."
            )
        table_ids = cells[id_column].map(lambda cell: normalize_cell(str(cell)))
        selected_ids = table_ids[table_ids.isin(ids)]
        if len(repeated := selected_ids[selected_ids.duplicated()]):
            raise UserError(
                f"{path}, row {repeated.index[0]}: id '{repeated.iloc[0]}' is also in an earlier "
                "row. Keep one row per utterance, or store sequences as .npy files."
            )
        row_indices = {id_: index for index, id_ in enumerate(selected_ids)}
        if missing_ids := [id_ for id_ in ids if id_ not in row_indices]:
            raise UserError(
                f"{path} has no row for {format_count(len(missing_ids), 'id')}: "
                f"{format_list(missing_ids, limit=5)}. Its ids are "
                f"{format_list(table_ids, limit=2)}; add the rows, or exclude these utterances "
                "with `where`."
            )
        columns = parse_feature_columns(cells.loc[selected_ids.index], self.excluded_columns, path)
        for name, values in columns.items():
            if len(indices := np.nonzero(np.isnan(values))[0]):
                raise UserError(
                    f"{path}, row {selected_ids.index[indices[0]]}: column '{name}' is blank or "
                    f"NaN for id '{selected_ids.iloc[indices[0]]}'. Give a finite number."
                )
        names = [
            name if values.ndim == 1 else f"{name}[{index}]"
            for name, values in columns.items()
            for index in range(values[0].size)
        ]
        matrix = np.column_stack(list(columns.values()))[[row_indices[id_] for id_ in ids]]
        if not self.feature_names:
            return names, matrix
        column_indices = {name: index for index, name in enumerate(names)}
        if missing_names := [name for name in self.feature_names if name not in column_indices]:
            raise UserError(
                f"{path} lacks columns that the model was trained on: "
                f"{format_list(missing_names, limit=5)}. Restore them under those names."
            )
        return list(self.feature_names), matrix[:, [column_indices[n] for n in self.feature_names]]


def _read_npy_file(path: Path) -> np.ndarray:
    try:
        # Memory mapping rejects object arrays, and a header that overstates the file's size.
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OSError) as error:
        raise UserError(
            f"{path} is not a .npy file of numbers ({error}). Pickles are never loaded; write it "
            "with numpy.save from a numeric array."
        ) from None
    return convert_to_steps(array, str(path))
