"""A record in the cache of the entries that each config has used, for `howsaid clean`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from howsaid.digests import compute_digest
from howsaid.planning.ownership import ConfigIdentity
from howsaid.planning.work import read_record
from howsaid.storage import write_json

RECORD_DIRECTORY_NAME = "projects"


@dataclass(frozen=True)
class CacheUsage:
    """The entries of a cache that any run of one config has used.

    Attributes:
        cache_directory: The cache, to which the other paths are relative.
        config: The config.
        entries: The paths of the entries.
    """

    cache_directory: Path
    config: ConfigIdentity
    entries: frozenset[str]

    @property
    def path(self) -> Path:
        name = f"{compute_digest(self.config.relative_path)}.json"
        return self.cache_directory / RECORD_DIRECTORY_NAME / name

    def write_record(self) -> None:
        """Store this record in the cache."""
        write_json({"config": vars(self.config), "entries": sorted(self.entries)}, self.path)


def record_cache_usage(cache_directory: Path, config_path: Path, paths: Iterable[Path]) -> None:
    """Add the entries at `paths` in `cache_directory` to the record of `config_path`."""
    identity = ConfigIdentity.from_file(config_path, cache_directory)
    entries = frozenset(path.relative_to(cache_directory).as_posix() for path in paths)
    previous = read_record(CacheUsage(cache_directory, identity, entries).path).get("entries", ())
    CacheUsage(cache_directory, identity, entries.union(previous)).write_record()


def read_cache_usages(cache_directory: Path) -> list[CacheUsage]:
    """Return the record of each config that has used `cache_directory`."""
    records = map(read_record, (cache_directory / RECORD_DIRECTORY_NAME).glob("[!.]*.json"))
    return [
        CacheUsage(
            cache_directory, ConfigIdentity(**record["config"]), frozenset(record["entries"])
        )
        for record in records
        if record
    ]
