"""Which config each directory of results belongs to, and which paths a run may overwrite."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from howsaid.config.loading import load_config, walk_values
from howsaid.config.project import Config
from howsaid.config.yaml_file import read_yaml
from howsaid.errors import UserError
from howsaid.planning.work import RESULTS_DIRECTORY, read_record
from howsaid.storage import compute_checksum, write_json

OWNERS_PATH = RESULTS_DIRECTORY / ".owners.json"
# Each entry of these config sections has its results in `results/<section>/<name>`.
SECTIONS = ("corpora", "fusion", "pfc")
# The formats that howsaid both writes as results and reads as part of a corpus.
RESULT_SUFFIXES = (".csv", ".json", ".parquet", ".yaml")


@dataclass(frozen=True)
class ConfigIdentity:
    """Identifies a config file across edits and renames.

    Attributes:
        relative_path: Its path from a base directory, so that both can be moved together.
        checksum: Its content when it last ran.
        inode: Its inode when it last ran.
    """

    relative_path: str
    checksum: str
    inode: int

    @classmethod
    def from_file(cls, path: Path, base_directory: Path = Path()) -> Self:
        """Return the identity of the config at `path`, relative to `base_directory`."""
        relative_path = os.path.relpath(path.parent.resolve() / path.name, base_directory.resolve())
        return cls(relative_path, compute_checksum(path), path.stat().st_ino)

    def get_recorded_path(self, base_directory: Path = Path()) -> Path:
        """Return the config's absolute path when it last ran, given its `base_directory`."""
        return Path(os.path.normpath(base_directory.resolve() / self.relative_path))

    def find_file(self, base_directory: Path = Path()) -> Path | None:
        """Return the config's current path, given its `base_directory`, or None if it is gone."""
        path = self.get_recorded_path(base_directory)
        with suppress(OSError):
            if path.is_file():
                return path
            siblings = [
                sibling
                for sibling in sorted(path.parent.iterdir())
                if sibling.suffix in (path.suffix, ".yaml", ".yml") and sibling.is_file()
            ]
            matches = [sibling for sibling in siblings if sibling.stat().st_ino == self.inode]
            matches += [other for other in siblings if compute_checksum(other) == self.checksum]
            return matches[0] if matches else None
        return None


def check_output_directories(config: Config, config_paths: list[Path]) -> None:
    """Check that a run in the working directory would overwrite no input and no other's results.

    Args:
        config: The config to run.
        config_paths: The files that it was merged from. The last one identifies it.

    Raises:
        UserError: With one problem for each conflict.
    """
    values = [
        *walk_values(config.model_dump(exclude={"cache"}, warnings=False)),
        *(("--configfile", path) for path in config_paths),
    ]
    problems = list(_find_overwritten_inputs(config, values))
    for entry, owner_path in _find_owners().items():
        if (
            entry in _list_entries(config)
            and not owner_path.samefile(config_paths[-1])
            and not _has_same_definition(entry, config, owner_path)
        ):
            problems.append(
                f"{entry.replace('/', '.', 1)}: {RESULTS_DIRECTORY / entry} holds the results of "
                f"{os.path.relpath(owner_path)}, which defines this name differently. Choose "
                "another name, or keep the two configs in separate directories."
            )
    if problems:
        raise UserError(*problems)


def check_source_files(config: Config, corpus_name: str, paths: Iterable[str]) -> None:
    """Raise a UserError if `config` overwrites any of the `paths` that `corpus_name` has read."""
    key = f"corpora.{corpus_name}"
    values = [(key, path) for path in paths if path.endswith(RESULT_SUFFIXES)]
    if problems := list(_find_overwritten_inputs(config, values)):
        raise UserError(*problems)


def claim_output_directories(config: Config, config_path: Path) -> None:
    """Record the file at `config_path` as the owner of each unowned directory of `config`."""
    identity = vars(ConfigIdentity.from_file(config_path))
    unowned_entries = sorted(_list_entries(config) - _find_owners().keys())
    write_json(read_record(OWNERS_PATH) | dict.fromkeys(unowned_entries, identity), OWNERS_PATH)


def update_owner_identity(config_path: Path) -> None:
    """Record the current name and content of the config at `config_path`, where it is an owner."""
    identity, records = vars(ConfigIdentity.from_file(config_path)), read_record(OWNERS_PATH)
    updates = {
        entry: identity
        for entry, owner_path in _find_owners().items()
        if owner_path.samefile(config_path) and records[entry] != identity
    }
    if updates:
        write_json(records | updates, OWNERS_PATH)


def list_other_studies(config: Config) -> list[Path]:
    """Return the directories of the finished studies that configs other than `config` define."""
    entries = sorted(_find_owners().keys() - _list_entries(config))
    directories = (RESULTS_DIRECTORY / entry for entry in entries)
    return [directory for directory in directories if (directory / "headline.json").exists()]


def _list_entries(config: Config) -> set[str]:
    return {f"{section}/{name}" for section in SECTIONS for name in getattr(config, section)}


def _find_owners() -> dict[str, Path]:
    """Return the owner of each entry, omitting those that their owner no longer defines."""
    entries_by_identity: dict[ConfigIdentity, list[str]] = {}
    for entry, record in read_record(OWNERS_PATH).items():
        entries_by_identity.setdefault(ConfigIdentity(**record), []).append(entry)
    owners: dict[str, Path] = {}
    for identity, entries in entries_by_identity.items():
        if path := identity.find_file():
            owners |= dict.fromkeys(_select_defined_entries(entries, path), path)
    return owners


def _select_defined_entries(entries: list[str], config_path: Path) -> list[str]:
    try:
        values = read_yaml(config_path)
        defined = {f"{key}/{name}" for key in SECTIONS for name in values.get(key) or ()}
    except UserError, TypeError:
        # The user may be editing the file.
        return entries
    return [entry for entry in entries if entry in defined]


def _has_same_definition(entry: str, config: Config, other_path: Path) -> bool:
    """Compare the settings of `entry`. Those of a study's corpora are entries of their own."""
    section, name = entry.split("/")
    try:
        other = load_config(read_yaml(other_path))
    except UserError:
        return False
    return getattr(other, section).get(name) == getattr(config, section)[name]


def _find_overwritten_inputs(config: Config, values: list[tuple[str, Any]]) -> Iterator[str]:
    outputs = [RESULTS_DIRECTORY / name for name in (*_list_entries(config), "logs", "index.html")]
    outputs_by_variant = {variant: path for path in outputs for variant in _expand_path(path)}
    for key, value in values:
        if not isinstance(value, Path) and not (isinstance(value, str) and _is_path(value)):
            continue
        ancestors = (p for path in _expand_path(Path(value)) for p in (path, *path.parents))
        if output := next(filter(None, map(outputs_by_variant.get, ancestors)), None):
            yield (
                f"{key}: {value} is an input, but a run of this config overwrites {output}. "
                f"Copy it out of {RESULTS_DIRECTORY}/, and name the copy."
            )


def _is_path(text: str) -> bool:
    """Return whether `text` could be a path, a pattern such as `a/{id}.npy`, or `a/b.py:Class`."""
    return "\0" not in text and ("/" in text or os.path.islink(text))  # noqa: PTH114


def _expand_path(path: Path) -> set[Path]:
    """Return `path` as an absolute path, both with and without its symlinks resolved."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (an unknown ~name must not raise)
    return {Path(os.path.normpath(path.absolute())), path.resolve()}
