"""Feature shards: memory-mapped Arrow files with one record batch per item."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa

from howsaid.features.base import Arrays
from howsaid.storage import write_atomically

# For each library, and for "precision", the values with which a shard's items were computed.
Provenance = Mapping[str, list[str]]


def write_shard(
    items: Iterable[tuple[str, Arrays]], path: Path, provenance: Provenance | None = None
) -> None:
    """Stream the (key, arrays) pairs `items` to `path`, with `provenance` as metadata."""
    batches = (_build_record_batch(key, arrays) for key, arrays in items)
    first_batch = next(batches)
    schema = first_batch.schema.with_metadata({"provenance": json.dumps(provenance or {})})
    with write_atomically(path) as partial_path, pa.ipc.new_file(str(partial_path), schema) as file:
        file.write_batch(first_batch)
        for batch in batches:
            file.write_batch(batch)


def _build_record_batch(key: str, arrays: Arrays) -> pa.RecordBatch:
    columns = {"key": pa.array([key])}
    for name, array in sorted(arrays.items()):
        steps = pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), array.shape[1])
        columns[name] = pa.ListArray.from_arrays([0, len(array)], steps)
    return pa.RecordBatch.from_pydict(columns)


def _open_shard(path: Path) -> pa.ipc.RecordBatchFileReader:
    return pa.ipc.open_file(pa.memory_map(str(path)))


def read_shards(paths: Iterable[Path]) -> dict[str, Arrays]:
    """Return read-only views of the arrays of all items in the shards `paths`, by item key."""
    items = {}
    for shard in map(_open_shard, paths):
        widths = {field.name: field.type.value_type.list_size for field in list(shard.schema)[1:]}
        for index in range(shard.num_record_batches):
            batch = shard.get_batch(index)
            items[batch[0][0].as_py()] = {
                name: batch[name].values.values.to_numpy().reshape(-1, width)
                for name, width in widths.items()
            }
    return items


def read_provenance(path: Path) -> Provenance:
    """Return the provenance that the shard `path` was written with."""
    return json.loads(_open_shard(path).schema.metadata[b"provenance"])


def merge_provenance(records: Iterable[Provenance]) -> Provenance:
    """Return the union of the values in `records`, by name.

    >>> merge_provenance([{"torch": ["2.1.1"]}, {"torch": ["2.1.0", "2.1.1"]}])
    {'torch': ['2.1.0', '2.1.1']}
    """
    merged: dict[str, list[str]] = {}
    for record in records:
        for name, values in record.items():
            merged[name] = sorted({*merged.get(name, ()), *values})
    return merged
