"""The contract of a corpus format, and what formats of several tables share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from howsaid.config.corpus import FORMATS, CorpusSettings
from howsaid.corpora.cells import find_name
from howsaid.corpora.paths import find_files, make_absolute_path, require_directory, split_suffix
from howsaid.corpora.raw_corpus import RawCorpus, require_row_limit
from howsaid.corpora.splits import find_split_word, map_splits
from howsaid.errors import UserError
from howsaid.registry import load_component

# Keys and values of one entry under `corpora`.
CorpusKeys = dict[str, Any]


@dataclass(frozen=True)
class FileListing:
    """The absolute `path` that `howsaid init` was given, and the files under it."""

    path: Path

    @property
    def directory(self) -> Path:
        """`path` if it is a directory, or else its parent."""
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def files(self) -> list[str]:
        """The files relative to `directory`, without a project's results; just `path` if a file."""
        if not self.path.is_dir():
            return [self.path.name]
        return [file for file in find_files(self.path, ("",)) if not file.startswith("results/")]

    @cached_property
    def audio_files(self) -> list[str]:
        """The recordings among `files`."""
        return [file for file in self.files if split_suffix(file)[1]]


@dataclass(frozen=True)
class CorpusFormat:
    """A value of `format`. Register it in `howsaid.config.corpus.FORMATS`."""

    read_corpus: Callable[[CorpusSettings], RawCorpus]
    """Returns the rows under their source's headers; `assemble_columns` does the rest."""
    detect_layout: Callable[[FileListing], CorpusKeys | None] | None = None
    """Returns the corpus's keys, other than `format`, if the listing has this layout."""
    target: str | None = None
    """The column that `howsaid init` proposes to predict; by default it is found by name."""
    target_by_table: Mapping[str, str] = field(default_factory=dict)
    """The column that replaces `target` if `howsaid init` is given a file of this name."""
    non_labels: tuple[str, ...] = ()
    """Values of `target` that are not classes."""
    is_sidecar: bool = False
    """Whether its files may just accompany a corpus of another format."""


@dataclass
class AmbiguousSettingError(UserError):
    """The corpus has several readings, and the config's `key` must select one."""

    message: str
    key: str
    candidates: Mapping[str, list[str]] = field(default_factory=dict)
    """Each possible value of `key`, with the column names or values that it holds."""

    def __post_init__(self) -> None:
        super().__init__(self.message)


def load_format(name: str) -> CorpusFormat:
    """Import and return the format that is registered as `name`."""
    corpus_format: CorpusFormat = load_component(f"{__package__}.{FORMATS[name].reference}")
    return corpus_format


def read_tables(settings: CorpusSettings, read_part: Callable[[Path], RawCorpus]) -> RawCorpus:
    """Return `read_part` of `settings.path`, or of each of `settings.tables`, concatenated."""
    if not settings.tables:
        return read_part(make_absolute_path(settings.path))
    root = require_directory(settings.path)
    by_split = settings.tables if isinstance(settings.tables, dict) else {"": settings.tables}
    parts: dict[Path, RawCorpus] = {}
    for split, patterns in by_split.items():
        for path in (path for pattern in patterns for path in _expand_glob(root, pattern)):
            if path in parts:
                raise UserError(f"`tables` lists {path} twice. Remove one.")
            part = parts[path] = read_part(path)
            if split:
                if header := find_name("split", part.rows.columns):
                    part.rows = part.rows.rename(columns={header: f"{header} (original)"})
                part.set_cells("split", [split] * len(part.rows))
            name = str(path).removeprefix(f"{root}/")
            part.rows.index = [f"{name} {location}" for location in part.rows.index]
            require_row_limit(sum(len(part.rows) for part in parts.values()), root)
    return concatenate_corpora(list(parts.values()), root)


def _expand_glob(root: Path, pattern: str) -> list[Path]:
    if (root / pattern).exists() or Path(pattern).is_absolute():
        return [make_absolute_path(root / pattern)]
    if paths := sorted(path for path in root.glob(pattern) if not path.name.startswith(".")):
        return paths
    raise UserError(f"`tables`: nothing under {root} matches '{pattern}'. Correct it.")


def concatenate_corpora(parts: list[RawCorpus], root: Path) -> RawCorpus:
    """Return the rows of all `parts` as one corpus under `root`, matching headers in any case."""
    headers: list[str] = []
    tables = []
    for part in parts:
        renames = {name: find_name(name, headers) or name for name in part.rows.columns}
        if len(set(renames.values())) < len(renames):
            renames = {name: name for name in renames}
        headers += [name for name in renames.values() if name not in headers]
        tables.append(part.rows.rename(columns=renames))
    return RawCorpus(
        pd.concat(tables).fillna("").astype("str"),
        root,
        skipped=[item for part in parts for item in part.skipped],
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        problems=[problem for part in parts for problem in part.problems],
        source_files={file for part in parts for file in part.source_files},
        base_directories=[part.root for part in parts for _ in range(len(part.rows))],
    )


def describe_tables(directory: Path, names: Iterable[str]) -> CorpusKeys:
    """Return `path` and `tables` for the tables `names` under `directory`.

    Where their paths name several splits, `tables` maps those, and omits the other tables.
    """
    names = list(names)
    if len(names) == 1:
        return {"path": str(directory / names[0])}
    words = {name: word.lower() for name in names if (word := find_split_word(name))}
    splits = map_splits(words.values()) or {}
    if len(set(splits.values())) < 2:
        return {"path": str(directory), "tables": names}
    tables = {
        split: [name for name, word in words.items() if splits[word] == split]
        for split in ("train", "validation", "test")
    }
    return {"path": str(directory), "tables": {k: v for k, v in tables.items() if v}}
