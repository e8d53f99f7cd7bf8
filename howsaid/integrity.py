"""Detection of truncated and corrupt cache entries.

A checksum is stored in an extended attribute, so that it is renamed atomically with its file.
Without one (on another file system, or in a copy), only the file format's framing is checked.
"""

import json
import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

ATTRIBUTE_NAME = "user.howsaid"
CHUNK_BYTES = 1 << 20
MAGIC_BYTES = {".arrow": b"ARROW1", ".parquet": b"PAR1"}


def record_checksum(path: Path) -> None:
    """Record the size and CRC of the file at `path`, or of each file in the directory."""
    record: list[int]
    if path.is_dir():
        members = list(path.iterdir())
        for member in members:
            record_checksum(member)
        record = [len(members)]
    else:
        status = path.stat()
        record = [status.st_size, status.st_mtime_ns, _compute_crc(path)]
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, ATTRIBUTE_NAME, json.dumps(record).encode())


def is_intact(path: Path) -> bool:
    """Return whether the file or directory at `path` exists, and is as it was written."""
    try:
        record = _read_record(path)
        if path.is_dir():
            members = list(path.iterdir())
            return len(members) >= (record[0] if record else 1) and all(map(is_intact, members))
        status = path.stat()
        if record is None:
            with path.open("rb") as file:
                return _has_valid_framing(file, path.suffix, status.st_size)
        size, mtime_ns, crc = record
        # A large file is read only if it was written to since, which keeps planning fast.
        is_unmodified = size > CHUNK_BYTES and status.st_mtime_ns == mtime_ns
        return status.st_size == size and (is_unmodified or _compute_crc(path) == crc)
    except (FileNotFoundError, ValueError):
        return False


def _read_record(path: Path) -> Any:
    if sys.platform == "linux":
        with suppress(OSError):
            return json.loads(os.getxattr(path, ATTRIBUTE_NAME))
    return None


def _compute_crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            crc = zlib.crc32(chunk, crc)
    return crc


def _has_valid_framing(file: BinaryIO, suffix: str, size: int) -> bool:
    if suffix in MAGIC_BYTES:
        magic = MAGIC_BYTES[suffix]
        head = file.read(len(magic))
        file.seek(max(size - len(magic), len(magic)))
        return head == file.read() == magic
    if suffix in (".safetensors", ".paused"):
        header_size = int.from_bytes(file.read(8), "little")
        tensors = json.loads(file.read(min(header_size, size)))
        tensors.pop("__metadata__", None)
        data_size = max((tensor["data_offsets"][1] for tensor in tensors.values()), default=0)
        return size == 8 + header_size + data_size
    if suffix == ".json":
        json.load(file)
    return size > 0
