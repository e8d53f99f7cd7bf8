"""The keys of a config entry under construction, with their comments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from howsaid.config.corpus import CorpusSettings
from howsaid.errors import format_count, format_list

REQUIRED = "REQUIRED"
MAX_CANDIDATES = 30


@dataclass
class Proposal:
    keys: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, list[str]] = field(default_factory=dict)
    """By key: an inline comment, and further lines."""
    provisional: dict[str, Any] = field(default_factory=dict)
    """Values that stand in for REQUIRED ones while the corpus is inspected."""

    def set_key(self, key: str, value: Any, *comments: str) -> None:
        """Set `key` to `value`, with `comments` beside it."""
        self.keys[key] = value
        self.comments[key] = list(comments)

    def rename_column(self, name: str, header: str, *comments: str) -> None:
        """Add `name: header` to `columns`, with `comments` beside it."""
        self.keys.setdefault("columns", {})[name] = header
        self.comments.setdefault("columns", ["ours: theirs"]).extend(comments)

    def build_settings(self) -> CorpusSettings:
        """Return the corpus settings that the established and provisional keys give."""
        keys = {key: value for key, value in self.keys.items() if value != REQUIRED}
        keys["columns"] = {k: v for k, v in keys.get("columns", {}).items() if v != REQUIRED}
        return CorpusSettings(**keys | self.provisional)


def describe_candidates(candidates: Mapping[str, Iterable[str]]) -> list[str]:
    """Return a comment line for each of `candidates`, with a sample of its values.

    >>> describe_candidates({"part1": ["s02", "s01", "s02"]})
    ['  part1: 2 values: s01, s02']
    """
    lines = []
    for name, cells in list(candidates.items())[:MAX_CANDIDATES]:
        values = sorted(set(cells) - {""})
        sample = format_list((value[:30] for value in values), limit=4)
        lines.append(f"  {name}: {format_count(len(values), 'value')}: {sample}")
    return lines
