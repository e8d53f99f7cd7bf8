"""Atomic writes, and output directories that preserve the user's files."""

from __future__ import annotations

import errno
import hashlib
import itertools
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from howsaid.integrity import record_checksum

if TYPE_CHECKING:
    import pandas as pd

PARTIAL_PREFIX = ".partial-"
MANIFEST_NAME = ".howsaid-files.json"
# Text that a spreadsheet would evaluate as a formula, with or without a leading apostrophe.
FORMULA = r"'*(?:[=@\t\r]|[+-](?!(?:\d+\.?\d*|\.\d+)(?:\|[\d.|+-]*)?$).)"


@contextmanager
def write_atomically(target: str | Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and rename it to `target` on success.

    If `target` is an existing directory, its files are replaced one by one, so that a concurrent
    reader never finds one missing. Use `update_directory` for a directory that users see.
    """
    target = Path(target)
    with _reserve_temporary_path(target) as temporary_path:
        yield temporary_path
        record_checksum(temporary_path)
        if temporary_path.is_file():
            # Some file systems report a full disk only here.
            with temporary_path.open("rb") as file:
                os.fsync(file.fileno())
        try:
            temporary_path.replace(target)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            _move_files(temporary_path, target)


@contextmanager
def update_directory(target: str | Path) -> Iterator[Path]:
    """Yield an empty temporary directory, and on success move its files into `target`.

    A manifest in `target` records each file's checksum. Only recorded, unmodified files are
    replaced or deleted. Any other file stays, and is renamed if a new file needs its name.
    """
    target = Path(target)
    with _reserve_temporary_path(target) as temporary_directory:
        temporary_directory.mkdir()
        yield temporary_directory
        new_checksums = {
            name: compute_checksum(temporary_directory / name)
            for name in _list_files(temporary_directory)
        }
        old_checksums = read_manifest(target)
        # Version 0.1 wrote no manifest, and Snakemake marked its directories with this file.
        legacy_marker = target / ".snakemake_timestamp"
        for name in old_checksums.keys() | new_checksums.keys():
            path = target / name
            if not path.is_file():
                continue
            if compute_checksum(path) in (old_checksums.get(name), new_checksums.get(name)):
                if name not in new_checksums:
                    path.unlink()
                    with suppress(OSError):
                        os.removedirs(path.parent)
            elif name in new_checksums and not legacy_marker.exists():
                back_up_file(path)
        _move_files(temporary_directory, target)
        write_json(new_checksums, target / MANIFEST_NAME)
        legacy_marker.unlink(missing_ok=True)


def read_manifest(directory: Path) -> dict[str, str]:
    """Return the checksum of each file that `update_directory` wrote, by path in `directory`."""
    try:
        checksums = read_json(directory / MANIFEST_NAME)
    except (FileNotFoundError, ValueError):
        return {}
    return {
        name: checksum
        for name, checksum in checksums.items()
        if not Path(name).is_absolute() and ".." not in Path(name).parts
    }


def back_up_file(path: Path) -> Path:
    """Rename `path` to the first unused `<stem>.backup-<n><suffix>`, and return that path."""
    candidates = (path.with_stem(f"{path.stem}.backup-{index}") for index in itertools.count(1))
    backup_path = path.rename(next(other for other in candidates if not other.exists()))
    print(f"{path} differs from what howsaid wrote, and was renamed to {backup_path.name}.")
    return backup_path


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _reserve_temporary_path(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    path = target.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield path
    finally:
        remove_path(path)


def _list_files(directory: Path) -> list[str]:
    paths = (path for path in directory.rglob("*") if path.is_file())
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def _move_files(source: Path, target: Path) -> None:
    for name in _list_files(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)


def remove_path(path: Path) -> None:
    """Delete the file or directory tree at `path`, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(text: str, target: str | Path) -> None:
    """Write `text` to `target` atomically, in UTF-8."""
    with write_atomically(target) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(value: Any, target: str | Path) -> None:
    """Write `value` to `target` atomically, as JSON."""
    write_text(json.dumps(value, ensure_ascii=False, indent=1), target)


def read_json(path: str | Path) -> Any:
    """Parse the JSON file at `path`."""
    return json.loads(Path(path).read_text(encoding="utf-8"))


def format_csv(table: pd.DataFrame) -> str:
    """Format `table` as CSV, with an apostrophe before text that a spreadsheet would evaluate.

    >>> import pandas as pd
    >>> format_csv(pd.DataFrame({"text": ["=1+1", "-2", "- no"], "x": -1.5})).splitlines()
    ['text,x', "'=1+1,-1.5", '-2,-1.5', "'- no,-1.5"]
    """
    # Imported on first use, so that the training code runs without pandas.
    import pandas as pd

    def escape_formulas(cells: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(cells):
            return cells
        text = cells.astype("str")
        return text.mask(text.astype(object).str.match(FORMULA, na=False), "'" + text)

    escaped = pd.DataFrame({name: escape_formulas(table[name]) for name in table.columns})
    header = list(escape_formulas(pd.Series(table.columns, dtype="str")))
    return escaped.to_csv(index=False, header=header, lineterminator="\n")


def write_csv(table: pd.DataFrame, target: str | Path) -> None:
    """Write `table` to `target` atomically, for users. Stages exchange tables as Parquet."""
    write_text(format_csv(table), target)


def write_parquet(table: pd.DataFrame, target: str | Path) -> None:
    """Write `table` to `target` atomically, as Parquet."""
    with write_atomically(target) as temporary_path:
        table.to_parquet(temporary_path)
