"""Fingerprints on disk, by clip digest. They are read only when a set of clips has changed."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from howsaid.audio.fingerprints import ANCHOR_DTYPE
from howsaid.digests import compute_code_digest, compute_digest
from howsaid.storage import write_atomically


def write_fingerprints(fingerprints: Mapping[str, np.ndarray], index_directory: Path) -> None:
    """Add `fingerprints`, by clip digest, to the store in `index_directory`."""
    if not fingerprints:
        return
    anchors = pa.array([item.tobytes() for item in fingerprints.values()], pa.large_binary())
    table = pa.table({"digest": list(fingerprints), "anchors": anchors})
    name = f"{_get_file_prefix()}{compute_digest(list(fingerprints))}.parquet"
    with write_atomically(index_directory / name) as temporary_path:
        pq.write_table(table, temporary_path, write_page_checksum=True)


def read_fingerprints(digests: Collection[str], index_directory: Path) -> dict[str, np.ndarray]:
    """Return the fingerprints that the store in `index_directory` has for `digests`."""
    fingerprints = {}
    for path in index_directory.glob(f"{_get_file_prefix()}*.parquet"):
        # The caller recomputes the entries of a corrupt file.
        with (
            suppress(OSError, pa.ArrowException),
            pq.ParquetFile(path, page_checksum_verification=True) as file,
        ):
            for batch in file.iter_batches(4096):
                for digest, anchors in zip(*batch.to_pydict().values(), strict=True):
                    if digest in digests:
                        fingerprints[digest] = np.frombuffer(anchors, ANCHOR_DTYPE)
    return fingerprints


def _get_file_prefix() -> str:
    return f"fingerprints-{compute_code_digest('howsaid.audio.fingerprints')}-"
