"""Resolving the audio paths of a table, which may have been written on another system."""

# Paths are plain strings here: at 100,000 files, pathlib would take most of the time.
# ruff: noqa: PTH111, PTH112, PTH118, PTH208

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from howsaid.corpora.cells import normalize_name
from howsaid.corpora.paths import find_files, split_path, split_suffix
from howsaid.errors import UserError, format_list

# A path with this prefix names the only file under the root whose path ends in the remainder.
ANY_DIRECTORY = "**/"
DRIVE = re.compile("[A-Za-z]:/|//")


class PathResolver:
    """Resolves paths regardless of backslashes, letter case, Unicode form and a missing suffix.

    Args:
        root: The directory at which relative paths start.
        is_explicit: Whether `root` is the config's `audio_dir`, and so may replace the directory
            of any absolute path that does not exist.
    """

    def __init__(self, root: Path, is_explicit: bool = False) -> None:
        self._root = root
        self._is_explicit = is_explicit
        self._entries: dict[str, set[str]] = {}
        self._normalized_entries: dict[str, dict[str, set[str]]] = {}

    def resolve_paths(self, paths: Iterable[str]) -> list[str]:
        """Return `paths` as absolute paths. One that matches no file, or several, stays missing."""
        paths = [path.replace("\\", "/") for path in paths]
        split_paths = [self._search_tree(path).rpartition("/") for path in paths]
        resolved = self._resolve_directories({head + slash for head, slash, _ in split_paths})
        return [
            self._resolve_child(resolved[head + slash], name) if head or name else ""
            for head, slash, name in split_paths
        ]

    def _search_tree(self, path: str) -> str:
        if not path.startswith(ANY_DIRECTORY):
            return path
        path = path.removeprefix(ANY_DIRECTORY)
        matches = self._tree_index.find_matches(path)
        if len(matches) > 1:
            raise UserError(
                f"'{path}' matches several recordings under {self._root}: "
                f"{format_list(matches, limit=4)}. Add its directory to `file`, or set `audio_dir`."
            )
        return matches[0] if matches else path

    @cached_property
    def _tree_index(self) -> PathSuffixIndex:
        return PathSuffixIndex(find_files(self._root))

    def _resolve_directories(self, directories: set[str]) -> dict[str, str]:
        resolved = {directory: self._resolve_directory(directory) for directory in directories}
        by_drive = defaultdict(list)
        for directory, path in resolved.items():
            is_movable = DRIVE.match(directory) or (self._is_explicit and directory[:1] == "/")
            if is_movable and not os.path.isdir(path):
                by_drive[directory.partition("/")[0].lower()].append(directory)
        relocated: dict[str, str] = {}
        for group in by_drive.values():
            relocated |= self._relocate_directories(group)
        # Directories of two drives that map to one local directory cannot both be right.
        distinct = {normalize_name(directory): path for directory, path in relocated.items()}
        counts = Counter(distinct.values())
        return resolved | {old: new for old, new in relocated.items() if counts[new] == 1}

    def _relocate_directories(self, directories: list[str]) -> dict[str, str]:
        """Replace a prefix that all `directories` of another machine share by the root."""
        components = {directory: split_path(directory) for directory in directories}
        shared = os.path.commonprefix(list(components.values()))  # noqa: RUF071
        root_name = normalize_name(self._root.name)
        for length in range(len(shared) + 1):
            tails = {directory: names[length:] for directory, names in components.items()}
            if not length or shared[length - 1] != root_name:
                if not any(tails.values()) and not self._is_explicit:
                    break  # Only the file names would match.
                if length and os.path.isdir(
                    self._resolve_child(str(self._root.parent), shared[length - 1])
                ):
                    continue  # The paths name a sibling of the root, such as another session.
            paths = {old: self._resolve_directory("/".join(tail)) for old, tail in tails.items()}
            if any(map(os.path.isdir, paths.values())):
                return paths
        return {}

    def _resolve_directory(self, directory: str) -> str:
        if directory.startswith("~/"):
            directory = os.path.expanduser(directory)
        path = os.path.normpath(os.path.join(self._root, directory))
        missing_names = []
        while not os.path.isdir(path):
            path, name = os.path.split(path)
            missing_names.append(name)
        for name in reversed(missing_names):
            path = self._resolve_child(path, name)
        return path

    def _resolve_child(self, directory: str, name: str) -> str:
        if directory not in self._entries:
            try:
                self._entries[directory] = set(os.listdir(directory))
            except OSError:
                self._entries[directory] = set()
        if name not in self._entries[directory]:
            matches = self._get_normalized_entries(directory).get(normalize_name(name), set())
            if len(matches) == 1:
                (name,) = matches
        return f"{directory.rstrip('/')}/{name}"

    def _get_normalized_entries(self, directory: str) -> dict[str, set[str]]:
        if directory not in self._normalized_entries:
            index = self._normalized_entries[directory] = {}
            for name in self._entries[directory]:
                for form in (name, split_suffix(name)[0]):
                    index.setdefault(normalize_name(form), set()).add(name)
        return self._normalized_entries[directory]


class PathSuffixIndex:
    """Finds those of `paths` that end in all the components of another path."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._components = {path: split_path(path) for path in paths}
        self._by_length: dict[int, dict[tuple[str, ...], list[str]]] = {}

    def find_matches(self, path: str) -> list[str]:
        """Return the paths that end in `path`, preferring those that have its audio suffix."""
        tail = split_path(path)
        if len(tail) not in self._by_length:
            index = self._by_length[len(tail)] = {}
            for candidate, components in self._components.items():
                index.setdefault(components[-len(tail) :], []).append(candidate)
        matches = self._by_length[len(tail)].get(tail, [])
        suffix = split_suffix(path)[1]
        return [match for match in matches if split_suffix(match)[1] == suffix] or matches
