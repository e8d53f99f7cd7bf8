import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from safetensors.numpy import save

from howsaid.integrity import is_intact
from howsaid.storage import MANIFEST_NAME, update_directory, write_atomically


def write_files(directory, texts):
    for name, text in texts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def read_files(directory):
    paths = (p for p in directory.rglob("*") if p.is_file() and p.name != MANIFEST_NAME)
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


def publish_files(target, texts):
    with update_directory(target) as directory:
        write_files(directory, texts)


def test_update_directory_replaces_and_deletes_only_unmodified_recorded_files(tmp_path):
    publish_files(tmp_path, {"a.pdf": "1", "edited.pdf": "1", "old/1.bin": "1", "dropped": "1"})
    write_files(tmp_path, {"edited.pdf": "user", "dropped": "user", "new.pdf": "user", "n": "user"})
    publish_files(tmp_path, {"a.pdf": "2", "edited.pdf": "2", "new.pdf": "2"})
    assert read_files(tmp_path) == {
        **dict.fromkeys(["a.pdf", "edited.pdf", "new.pdf"], "2"),
        **dict.fromkeys(["edited.backup-1.pdf", "new.backup-1.pdf", "dropped", "n"], "user"),
    }
    assert not (tmp_path / "old").exists()


def test_update_directory_replaces_files_of_version_0_1(tmp_path):
    write_files(tmp_path, {".snakemake_timestamp": "", "a.pdf": "1", "notes": "user"})
    publish_files(tmp_path, {"a.pdf": "2"})
    assert read_files(tmp_path) == {"a.pdf": "2", "notes": "user"}


def test_update_directory_changes_nothing_on_failure(tmp_path):
    publish_files(tmp_path / "figures", {"a": "1"})
    with pytest.raises(KeyError), update_directory(tmp_path / "figures") as directory:
        write_files(directory, {"a": "2"})
        raise KeyError
    assert read_files(tmp_path) == {"figures/a": "1"}


def test_concurrent_writers_of_one_directory_both_succeed(tmp_path):
    with write_atomically(tmp_path / "entry") as first:
        write_files(first, {"1.json": "1"})
        with write_atomically(tmp_path / "entry") as second:
            write_files(second, {"1.json": "1"})
        inode = (tmp_path / "entry").stat().st_ino
    assert read_files(tmp_path) == {"entry/1.json": "1"}
    assert (tmp_path / "entry").stat().st_ino == inode


def serialize_sample(suffix):
    if suffix == ".arrow":
        table, sink = pa.table({"a": range(50)}), pa.BufferOutputStream()
        with pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
        return sink.getvalue().to_pybytes()
    if suffix == ".parquet":
        return pd.DataFrame({"a": range(50)}).to_parquet()
    return save({"a": np.arange(50.0)}) if suffix == ".safetensors" else b'{"a": [1, 2, 3]}'


@pytest.mark.parametrize("suffix", [".arrow", ".json", ".parquet", ".safetensors"])
def test_every_truncation_is_detected_without_a_checksum(tmp_path, suffix):
    path, content = tmp_path / f"entry{suffix}", serialize_sample(suffix)
    path.write_bytes(content)
    assert is_intact(path)
    for size in reversed(range(len(content))):
        os.truncate(path, size)
        assert not is_intact(path), size


@pytest.fixture
def entry(tmp_path):
    """A cache directory with checksums."""
    try:
        os.setxattr(tmp_path, "user.test", b"")
    except AttributeError, OSError:
        pytest.skip("the file system has no extended attributes")
    with write_atomically(tmp_path / "entry") as directory:
        write_files(directory, {"small": "a" * 100, "large": "a" * 3_000_000})
    return tmp_path / "entry"


@pytest.mark.parametrize("name", ["small", "large"])
def test_a_changed_byte_is_detected_and_a_changed_mtime_is_ignored(entry, name):
    os.utime(entry / name, (1, 1))
    assert is_intact(entry)
    with (entry / name).open("r+b") as file:
        file.seek(50)
        file.write(b"b")
    os.utime(entry / name, (1, 1))
    assert not is_intact(entry)


def test_a_missing_member_is_detected(entry):
    (entry / "small").unlink()
    assert not is_intact(entry)
