"""The reader of published corpora whose file names hold their labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.assembly import assemble_columns
from howsaid.corpora.cells import sample_cells
from howsaid.corpora.paths import find_files, get_stem, require_directory
from howsaid.corpora.pattern import AmbiguousNameError, Pattern
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import CorpusFormat, CorpusKeys, FileListing
from howsaid.corpora.readers.directory import tabulate_files


@dataclass(frozen=True)
class FileNameCorpus:
    """The description of a release."""

    patterns: tuple[str, ...]
    """The forms of its paths, tried in order."""
    speaker_regex: str
    target: str
    codes: dict[str, dict[str, str]]
    """For each coded field, the value of each upper-case code. Other codes do not match."""
    lookups: dict[str, tuple[str, dict[str, str]]] = field(default_factory=dict)
    """Derived columns, each with its source column and the mapping from that column's values."""
    signature: Callable[[list[dict[str, str]]], bool] = bool
    """Whether the fields of matching names identify this corpus, and not just its naming."""
    audio_directory: str = ""
    """The subdirectory of the recordings, where the release has other copies beside it."""
    side_tables: dict[str, CorpusKeys] = field(default_factory=dict)
    """The `join` keys of each table, by its path in the release. Absent tables are ignored."""
    target_by_table: dict[str, str] = field(default_factory=dict)
    """See `CorpusFormat`."""
    id_template: str | None = None
    """The id as a format string over the fields, where file names are not unique."""
    add_columns: Callable[[RawCorpus, CorpusSettings], None] | None = None

    @cached_property
    def _patterns(self) -> list[Pattern]:
        return list(map(Pattern, self.patterns))

    def create_format(self) -> CorpusFormat:
        """Return the format that reads and detects this corpus."""
        return CorpusFormat(
            self._read_corpus, self._detect_layout, self.target, self.target_by_table
        )

    def _parse_path(self, path: str) -> dict[str, str] | None:
        for pattern in self._patterns:
            try:
                fields = pattern.parse_path(path)
            except AmbiguousNameError:
                continue
            if fields and re.fullmatch(self.speaker_regex, fields["speaker"], re.IGNORECASE):
                for name in self.codes.keys() & fields.keys():
                    fields[name] = self.codes[name].get(fields[name].upper(), "")
                if all(fields.values()):
                    id_ = self.id_template.format(**fields) if self.id_template else get_stem(path)
                    return {"id": id_, **fields}
        return None

    def _read_corpus(self, settings: CorpusSettings) -> RawCorpus:
        root = require_directory(settings.path)
        release = root.parent if root.name == self.audio_directory else root
        if (root / self.audio_directory).is_dir():
            root /= self.audio_directory
        fields = {file: self._parse_path(f"{root}/{file}") for file in find_files(root)}
        copies = _find_copies(root, fields)
        raw_corpus = tabulate_files(
            root, {file: fields[file] for file in fields if file not in copies}, self.patterns[0]
        )
        raw_corpus.skipped += [(file, f"it is a copy of {first}") for file, first in copies.items()]
        for column, (source, values) in self.lookups.items():
            raw_corpus.set_cells(column, [values.get(c, "") for c in raw_corpus.get_cells(source)])
        joins = [
            {"path": release / name, **keys}
            for name, keys in self.side_tables.items()
            if (release / name).is_file()
        ]
        if joins:
            keys = {"format": "table", "path": root, "join": joins, "encoding": settings.encoding}
            assemble_columns(raw_corpus, CorpusSettings.model_validate(keys))
        if self.add_columns:
            self.add_columns(raw_corpus, settings)
        return raw_corpus

    def _detect_layout(self, listing: FileListing) -> CorpusKeys | None:
        for name in self.side_tables:
            if str(listing.path).endswith(f"/{name}"):
                listing = FileListing(listing.path.parents[name.count("/")])
        sample = sample_cells(listing.audio_files, sample_size=1000)
        matches = [
            fields for file in sample if (fields := self._parse_path(f"{listing.path}/{file}"))
        ]
        if 4 * len(matches) <= len(sample) or not self.signature(matches):
            return None
        # The release may be nested, as after unpacking an archive.
        nested = {
            file.partition(f"/{self.audio_directory}/")[0]
            for file in sample
            if self.audio_directory and f"/{self.audio_directory}/" in file
        }
        return {"path": str(listing.path / nested.pop() if len(nested) == 1 else listing.path)}


def _find_copies(root: Path, fields: dict[str, dict[str, str] | None]) -> dict[str, str]:
    """Map each file that has the name, fields and size of an earlier one to that file."""
    originals: dict[tuple[str, ...], str] = {}
    copies = {}
    for file, cells in fields.items():
        first = originals.setdefault((Path(file).name, *cells.values()), file) if cells else file
        if first != file and (root / first).stat().st_size == (root / file).stat().st_size:
            copies[file] = first
    return copies
