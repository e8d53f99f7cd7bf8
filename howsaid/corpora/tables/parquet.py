"""Parquet tables, and the extraction of the audio that they embed.

An embedded recording has the virtual path `<table>.parquet/<name>` until it is extracted.
"""

import io
import json
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

from howsaid.corpora.cells import format_cell
from howsaid.corpora.paths import make_absolute_path, split_suffix
from howsaid.corpora.raw_corpus import require_row_limit
from howsaid.digests import compute_digest, get_file_fingerprint
from howsaid.errors import UserError, format_list
from howsaid.storage import read_json, write_json

PARQUET_SUFFIX = ".parquet"
VIRTUAL_PATH = re.compile(r"(.*\.parquet)/", re.IGNORECASE)
AUDIO_COLUMN_NAME = re.compile("audio|speech|wav|flac|mp3|opus", re.IGNORECASE)
EXTRACTION_BATCH_ROWS = 64


def read_parquet_table(path: Path, allow_empty: bool = False) -> pd.DataFrame:
    """Return the cells of the Parquet file `path` as text, with its audio column as `file`.

    Raises:
        UserError: If the file is invalid, or has no rows and `allow_empty` is false.
    """
    with _open_parquet(path) as file:
        require_row_limit(file.metadata.num_rows, path)
        if not file.metadata.num_rows:
            if allow_empty:
                return pd.DataFrame(columns=file.schema_arrow.names, dtype="str")
            raise UserError(f"{path} has no rows. Check the path.")
        audio_column = _find_audio_column(file, path)
        table = file.read([name for name in file.schema_arrow.names if name != audio_column])
        while any(pa.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        class_names = _read_class_names(file)
        columns = {
            name: [class_names.get(name, {}).get(cell, cell) for cell in cells]
            for name in table.column_names
            if (cells := _format_column(table[name]))
        }
        if audio_column:
            columns = {
                "file (original)" if k.lower() == "file" else k: v for k, v in columns.items()
            }
            columns["file"] = _list_audio_paths(file, audio_column, path)
        return pd.DataFrame(columns, index=range(1, file.metadata.num_rows + 1), dtype="str")


@contextmanager
def _open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as stream:
            if stream.read(23) == b"version https://git-lfs":
                raise UserError(f"{path} is a Git LFS pointer. Run `git lfs pull` to download it.")
            yield pq.ParquetFile(stream)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read as Parquet, or extracted: {error}") from None


def _find_audio_column(file: pq.ParquetFile, path: Path) -> str | None:
    names = [
        field.name
        for field in file.schema_arrow
        if (pa.types.is_struct(field.type) and {"bytes", "array"} & set(field.type.names))
        or (field.type in (pa.binary(), pa.large_binary()) and AUDIO_COLUMN_NAME.search(field.name))
    ]
    names = [name for name in names if AUDIO_COLUMN_NAME.search(name)] or names
    if len(names) > 1 and "audio" not in names:
        raise UserError(f"{path} embeds several columns: {format_list(names)}. Name one 'audio'.")
    return "audio" if "audio" in names else next(iter(names), None)


def _read_class_names(file: pq.ParquetFile) -> dict[str, dict[str, str]]:
    """Return the names of each Hugging Face ClassLabel column by code; -1 is unlabeled."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        return {
            column: {"-1": ""} | {str(code): name for code, name in enumerate(feature["names"])}
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}


def _format_column(column: pa.ChunkedArray) -> list[str]:
    """Return `column` as text cells, or no cells if its type has no text form."""
    if pa.types.is_duration(column.type):
        return list(map(format_cell, column.to_pandas().dt.total_seconds().tolist()))
    is_list = pa.types.is_nested(column.type)
    try:
        # Arrow writes the shortest digits that identify a float32.
        values = column.cast(pa.list_(pa.string()) if is_list else pa.string()).to_pylist()
    except pa.ArrowException:
        return []
    return [format_cell(value).strip() for value in values]


def _list_audio_paths(file: pq.ParquetFile, column: str, path: Path) -> list[str]:
    """Return the external path or the unique virtual path of each row's recording."""
    names = [""] * file.metadata.num_rows
    column_type = file.schema_arrow.field(column).type
    if pa.types.is_struct(column_type) and "path" in column_type.names:
        names = _format_column(file.read([f"{column}.path"]).flatten().column(0))
    if any(names) and not _encode_audio(next(_iterate_values(file, column, 1))):
        return names
    names = ["/".join(re.findall(r"[^/\\]*[^/\\.][^/\\]*", name)[-4:]) for name in names]
    counts = Counter(names)
    table_path = make_absolute_path(path)
    return [
        f"{table_path}/{name if name and counts[name] == 1 else f'{number}/{name}'.rstrip('/')}"
        for number, name in enumerate(names, 1)
    ]


def _iterate_values(file: pq.ParquetFile, column: str, batch_size: int) -> Iterator[Any]:
    for row_group in range(file.num_row_groups):
        for batch in file.iter_batches(batch_size, [row_group], [column]):
            yield from batch.column(0).to_pylist()


def _encode_audio(value: Any) -> bytes:
    """Return the content of an audio file for `value`: bytes, or a struct of bytes or samples."""
    if not isinstance(value, dict):
        return value or b""
    if value.get("bytes") or not (value.get("array") and value.get("sampling_rate")):
        return value.get("bytes") or b""
    samples = np.array(value["array"]).T
    if samples.dtype.kind == "i":
        samples = samples / 2**15
    soundfile.write(buffer := io.BytesIO(), samples, value["sampling_rate"], "FLOAT", format="WAV")
    return buffer.getvalue()


def find_embedding_table(file: str) -> str | None:
    """Return the Parquet file that `file` is a virtual path in, or None for an ordinary path."""
    match = VIRTUAL_PATH.match(file)
    return match[1] if match and Path(match[1]).is_file() else None


def extract_embedded_audio(files: list[str], directory: Path) -> list[str]:
    """Return `files` with each virtual path replaced by that of a copy under `directory`."""
    copies: dict[str, str] = {}
    for table in sorted({table for file in files if (table := find_embedding_table(file))}):
        path = Path(table)
        copies |= _extract_table(
            path, directory / compute_digest(table, get_file_fingerprint(path))
        )
    return [copies.get(file, file) for file in files]


def _extract_table(path: Path, directory: Path) -> dict[str, str]:
    """Write the recordings of `path` that `directory` lacks, and map virtual to real paths."""
    with _open_parquet(path) as file:
        if not (column := _find_audio_column(file, path)):
            return {}
        copies = {
            virtual_path: directory / f"{number}{split_suffix(virtual_path)[1]}"
            for number, virtual_path in enumerate(_list_audio_paths(file, column, path), 1)
        }
        if not _has_recorded_sizes(list(copies.values()), directory / "sizes.json"):
            directory.mkdir(parents=True, exist_ok=True)
            # No fsync per file: the recorded sizes reveal a copy that a crash truncated.
            temporary_path, sizes = directory / f".partial-{uuid.uuid4().hex}", []
            values = _iterate_values(file, column, EXTRACTION_BATCH_ROWS)
            for copy, content in zip(copies.values(), map(_encode_audio, values), strict=True):
                if not copy.exists() or copy.stat().st_size != len(content):
                    temporary_path.write_bytes(content)
                    temporary_path.replace(copy)
                sizes.append(len(content))
            write_json(sizes, directory / "sizes.json")
    return {virtual_path: str(copy) for virtual_path, copy in copies.items()}


def _has_recorded_sizes(copies: list[Path], sizes_path: Path) -> bool:
    try:
        return bool(read_json(sizes_path) == [copy.stat().st_size for copy in copies])
    except OSError, ValueError:
        return False
