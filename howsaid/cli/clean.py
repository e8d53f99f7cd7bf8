"""`howsaid clean`: cache entries that the given configs once used, and that none uses now."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from howsaid.errors import UserError
from howsaid.planning.ownership import list_other_studies
from howsaid.planning.project import Project, open_project, plan_project
from howsaid.planning.work import RESULTS_DIRECTORY
from howsaid.runtime.cache_usage import CacheUsage, read_cache_usages
from howsaid.runtime.lock import lock_results
from howsaid.storage import PARTIAL_PREFIX, remove_path

# Nothing else in the cache directory is ever deleted.
ENTRY_PATTERNS = {
    "features": "features/*/*",
    "word vectors": "words/*",
    "trainings": "trainings/*",
    "fold models": "sweeps/*",
    "predictions": "predictions/*",
    "audio": "embedded_audio/*",
}
ENTRY_NAME = re.compile(rf"(?:{re.escape(PARTIAL_PREFIX)}\w+-)?(?P<name>[0-9a-f]{{20}}(\.\w+)?)")
COLUMNS = ("in use", "superseded", "other projects")


def clean_cache(files: list[Path], delete: bool) -> None:
    """Print the size of the cache by kind of entry.

    Args:
        files: The configs whose superseded work counts. One may no longer exist.
        delete: Whether to delete the superseded entries.
    """
    config_paths = list(dict.fromkeys(file.parent.resolve() / file.name for file in files))
    existing_paths = [path for path in config_paths if path.exists()] or config_paths
    used_paths: set[Path] = set()
    cache_directories: set[Path] = set()
    for path in existing_paths:
        with open_project(path) as config:
            project = plan_project(config)
            cache_directory = config.cache.resolve()
            used_paths |= {
                cache_directory / p.relative_to(config.cache) for p in project.cache_paths
            }
            cache_directories.add(cache_directory)
            _report_old_studies(project)

    with ExitStack() as locks:
        for directory in {path.parent for path in existing_paths} if delete else ():
            locks.enter_context(lock_results(directory / RESULTS_DIRECTORY))
        usages = [usage for cache in cache_directories for usage in read_cache_usages(cache)]
        recorded_paths = {usage.config.get_recorded_path(usage.cache_directory) for usage in usages}
        if unknown_paths := set(config_paths) - set(existing_paths) - recorded_paths:
            raise UserError(f"There is no config {min(unknown_paths)}, and none used this cache.")
        named_usages = [usage for usage in usages if _is_named_project(usage, config_paths)]
        named_paths = _collect_paths(named_usages)
        other_paths = _collect_paths([usage for usage in usages if usage not in named_usages])

        def classify_entry(path: Path) -> str:
            if path in used_paths:
                return "in use"
            # In the project's directory, an entry that no config recorded is the project's.
            is_local = any(path.is_relative_to(config.parent) for config in existing_paths)
            is_superseded = path not in other_paths and (is_local or path in named_paths)
            return "superseded" if is_superseded else "other projects"

        superseded_bytes = 0
        print(" " * 14, *(f"{column:>15}" for column in COLUMNS))
        for kind, pattern in ENTRY_PATTERNS.items():
            sizes = dict.fromkeys(COLUMNS, 0)
            for path in [path for cache in cache_directories for path in cache.glob(pattern)]:
                if match := ENTRY_NAME.fullmatch(path.name):
                    column = classify_entry(path.with_name(match["name"]))
                    sizes[column] += _measure_size(path)
                    if delete and column == "superseded":
                        remove_path(path)
            print(f"{kind:14}", *(f"{_format_size(size):>15}" for size in sizes.values()))
            superseded_bytes += sizes["superseded"]
        for usage in named_usages if delete else ():
            _release_entries(usage, used_paths)
    if delete:
        print(f"Freed {_format_size(superseded_bytes)}.")
    elif superseded_bytes:
        print(f"Add --delete to free {_format_size(superseded_bytes)}.")


def _is_named_project(usage: CacheUsage, config_paths: list[Path]) -> bool:
    """Return whether `usage` is that of a named config, or of one deleted from its directory."""
    recorded_path = usage.config.get_recorded_path(usage.cache_directory)
    if current_path := usage.config.find_file(usage.cache_directory):
        return current_path in config_paths
    return any(recorded_path.parent == path.parent for path in config_paths)


def _collect_paths(usages: list[CacheUsage]) -> set[Path]:
    return {usage.cache_directory / entry for usage in usages for entry in usage.entries}


def _release_entries(usage: CacheUsage, used_paths: set[Path]) -> None:
    """Remove unused entries from `usage`, so that the last project to use one can delete it."""
    entries = (entry for entry in usage.entries if usage.cache_directory / entry in used_paths)
    replace(usage, entries=frozenset(entries)).write_record()


def _report_old_studies(project: Project) -> None:
    directories = {*RESULTS_DIRECTORY.glob("fusion/*/"), *RESULTS_DIRECTORY.glob("pfc/*/")}
    directories -= {study.directory for study in project.studies}
    for directory in sorted(directories.difference(list_other_studies(project.config))):
        print(
            f"{directory.absolute()} ({_format_size(_measure_size(directory))}) is not in the "
            "config. Results are yours to delete."
        )


def _measure_size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _format_size(byte_count: int) -> str:
    return f"{byte_count / 1e6:,.1f} MB"
