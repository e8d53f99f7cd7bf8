"""Listing and naming files on disk."""

# Paths are plain strings here: at 100,000 files, pathlib would take most of the time.
# ruff: noqa: PTH100, PTH112

import os
import re
from pathlib import Path

from howsaid.corpora.cells import normalize_name
from howsaid.corpora.raw_corpus import require_row_limit
from howsaid.errors import UserError

AUDIO_SUFFIXES = (
    ".wav", ".flac", ".opus", ".ogg", ".oga", ".mp3", ".aif", ".aiff", ".sph", ".au", ".caf",
    ".w64", ".m4a", ".aac", ".wma", ".webm", ".weba", ".amr", ".awb", ".3gp", ".3gpp", ".3ga",
    ".mp4", ".m4v", ".mov", ".mkv", ".mka",
)  # fmt: skip


def make_absolute_path(path: Path) -> Path:
    """Return `path` as an absolute path. Links stay: patterns and ids use their names."""
    return Path(os.path.abspath(path))


def require_directory(path: Path, key: str = "path") -> Path:
    """Return `path`, the value of the config's `key`, as an absolute path of a directory."""
    if not os.path.isdir(path):
        raise UserError(
            f"`{key}` is {make_absolute_path(path)}, which is not a directory. Correct it."
        )
    return make_absolute_path(path)


def split_suffix(name: str) -> tuple[str, str]:
    """Split `name` into a stem and a lower-case audio suffix, which may be blank.

    >>> split_suffix("a.1.WAV"), split_suffix("a.1")
    (('a.1', '.wav'), ('a.1', ''))
    """
    stem, dot, extension = name.rpartition(".")
    suffix = dot + extension.lower()
    return (stem, suffix) if suffix in AUDIO_SUFFIXES else (name, "")


def get_stem(path: str) -> str:
    """Return the last component of `path`, without an audio suffix."""
    return split_suffix(path.replace("\\", "/").rpartition("/")[2])[0]


def split_path(path: str) -> tuple[str, ...]:
    """Return the normalized components of `path`, without an audio suffix, for comparison.

    >>> split_path("./Day1/A.wav")
    ('day1', 'a')
    """
    components = split_suffix(normalize_name(path))[0].replace("\\", "/").split("/")
    return tuple(name for name in components if name not in ("", ".", ".."))


def find_files(root: Path, suffixes: tuple[str, ...] = AUDIO_SUFFIXES) -> list[str]:
    """Return the sorted relative paths of the files under `root` that end in one of `suffixes`.

    Hidden files and directories are excluded.
    """

    def raise_listing_error(error: OSError) -> None:
        raise UserError(f"{error.filename} cannot be listed: {error.strerror}. Allow reading it.")

    files: list[str] = []
    visited = set()
    for directory, children, names in os.walk(root, onerror=raise_listing_error, followlinks=True):
        if (real_path := os.path.realpath(directory)) in visited:
            children.clear()
            continue
        visited.add(real_path)
        children[:] = sorted(
            name for name in children if not name.startswith((".", "lost+found", "__MACOSX"))
        )
        prefix = "" if directory == str(root) else os.path.relpath(directory, root) + "/"
        files += [
            prefix + name
            for name in names
            if name.lower().endswith(suffixes) and not name.startswith((".", "~$"))
        ]
        require_row_limit(len(files), root)
    if undecodable := [name for name in files if re.search("[\ud800-\udfff]", name)]:
        raise UserError(
            f"The name of {os.fsencode(undecodable[0])!r} in {root} is not UTF-8. "
            "Rename such files, for example with convmv."
        )
    return sorted(files)
