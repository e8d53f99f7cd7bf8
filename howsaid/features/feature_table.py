"""Reading a user's table of features."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from howsaid.corpora.cells import normalize_name
from howsaid.corpora.spelling import MISSING_NUMBERS
from howsaid.corpora.tables.loading import read_numbered_table
from howsaid.errors import UserError, format_list

FEATURE_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
KEY_COLUMNS = ("id", "file", "filename", "name")
# A corpus's standard columns, and the names under which a data frame's index is read back.
METADATA_COLUMNS = (
    "speaker", "session", "split", "text", "start", "end", "frameTime", "column 1", "Unnamed: 0",
)  # fmt: skip
# Includes Praat's marker of a missing number, and spreadsheet errors.
MISSING_MARKERS = MISSING_NUMBERS | {"--undefined--", "?", "#div/0!", "#num!", "#value!"}


def read_feature_cells(path: Path) -> pd.DataFrame:
    """Return the cells of the table `path`, indexed by the row numbers that messages give."""
    if path.suffix.lower() != ".parquet":
        try:
            return read_numbered_table(path, None, None, KEY_COLUMNS)
        except UserError as error:
            if "`encoding`" not in str(error) and "`sheet`" not in str(error):
                raise
            raise UserError(
                f"{error} That key applies to a corpus's own table only: save a table of "
                "features as UTF-8, or as a workbook of one sheet."
            ) from None
    try:
        cells = pd.read_parquet(path)
        cells = cells.reset_index(drop=not any(cells.index.names))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read as Parquet ({error}). Save it again.") from None
    return cells.rename(columns=str).set_axis(range(1, len(cells) + 1))


def parse_feature_columns(
    cells: pd.DataFrame, excluded_columns: Iterable[str], path: Path
) -> dict[str, np.ndarray]:
    """Return each numeric column as (rows,) or (rows, length), with NaN for a missing value.

    Args:
        cells: Rows of the result of `read_feature_cells`.
        excluded_columns: Columns to omit, in addition to key, metadata and text columns.
        path: The table's path, for messages.
    """
    excluded = set(map(normalize_name, (*KEY_COLUMNS, *METADATA_COLUMNS, *excluded_columns)))
    columns = {
        name: values
        for name in cells.columns
        if normalize_name(name) not in excluded
        and (values := _parse_column(cells[name], path)) is not None
    }
    if not columns:
        raise UserError(f"{path} has no column of numbers. Give each feature a column.")
    return columns


def _parse_column(column: pd.Series, path: Path) -> np.ndarray | None:
    """Return `column` as scalars or vectors, or None if it holds text only."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    if column.dtype == object and any(isinstance(cell, np.ndarray) for cell in column):
        return _parse_vectors(column, path)
    text = column.astype("str").fillna("").str.replace("−", "-")
    numbers = pd.to_numeric(text, errors="coerce")
    unparsed = text[numbers.isna()]
    words = unparsed[~unparsed.str.lower().isin(MISSING_MARKERS)]
    if len(words) and numbers.isna().all():
        return None
    if len(words):
        raise UserError(
            f"{path}, row {words.index[0]}: '{words.iloc[0]}' in column '{column.name}' is not a "
            "number. Leave a missing value blank, and remove columns that are not features."
        )
    return numbers.to_numpy(float)


def _parse_vectors(column: pd.Series, path: Path) -> np.ndarray | None:
    is_present = column.notna().to_numpy()
    vectors = column[is_present].tolist()
    if any(vector.dtype.kind not in "fiub" for vector in vectors):
        return None
    lengths = sorted({len(vector) for vector in vectors})
    if len(lengths) > 1 or not lengths[0]:
        raise UserError(
            f"{path}: the lists in column '{column.name}' have {format_list(lengths)} values. "
            "Give them all one length."
        )
    values = np.full((len(column), lengths[0]), np.nan)
    values[is_present] = vectors
    return values
