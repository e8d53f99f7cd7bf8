"""Columns read from file names, by a pattern such as `{speaker}_{phrase}_{prosody}.wav`."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from howsaid.corpora.paths import split_suffix
from howsaid.errors import UserError

MAX_FIELDS = 12
TOKEN = re.compile(
    r"(?P<escaped>\{\{|\}\})"
    r"|\{\s*(?P<name>[^{}:+/\s][^{}:+/]*?)\s*(?::(?P<width>[1-9][0-9]?)|(?P<open>\+))?\}"
    r"|(?P<any>\*+)"
    r"|(?P<unmatched>[{}])"
    r"|.",
    re.DOTALL,
)


@dataclass(frozen=True)
class Field:
    name: str
    """Blank for `*`, whose match is discarded."""
    width: int | None = None
    allows_separators: bool = False


class AmbiguousNameError(Exception):
    """A name matches a pattern in more than one way."""


class Pattern:
    """Matches the end of a path, in any letter case.

    >>> Pattern("{speaker}/{phrase+}_{take:1}*.wav").parse_path("all/ann/good_day_2b.WAV")
    {'speaker': 'ann', 'phrase': 'good_day', 'take': '2'}
    """

    def __init__(self, text: str) -> None:
        self.text = text
        stem, self._suffix = split_suffix(_normalize_path(text).removeprefix("./"))
        self._tokens = _parse_pattern(stem, text)
        fields = [token for token in self._tokens if isinstance(token, Field)]
        self.names = list(dict.fromkeys(field.name for field in fields if field.name))
        if not self.names or len(fields) > MAX_FIELDS:
            raise UserError(
                f"`pattern` '{text}' needs between 1 and {MAX_FIELDS} column names in braces, "
                'as in "{speaker}_{emotion}.wav".'
            )
        self._depth = stem.count("/") + 1
        separators = re.escape(
            "".join(
                token for token in self._tokens if isinstance(token, str) and not token.isalnum()
            )
        )
        self._strict = self._compile_regex(
            lambda field: "[^/]+" if field.allows_separators else f"[^/{separators}]+?"
        )
        self._shortest = self._compile_regex(lambda field: "[^/]+?")
        self._longest = self._compile_regex(lambda field: "[^/]+")

    def parse_path(self, path: str) -> dict[str, str] | None:
        """Return the field values in `path`, or None if it does not match."""
        stem, suffix = split_suffix(_normalize_path(path))
        if self._suffix not in ("", suffix):
            return None
        tail = "/".join(stem.split("/")[-self._depth :])
        match = self._strict.fullmatch(tail)
        if not match:
            match, other = self._shortest.fullmatch(tail), self._longest.fullmatch(tail)
            if not match or not other:
                return None
            if match.groups() != other.groups():
                raise AmbiguousNameError
        return dict(zip(self.names, match.groups(), strict=True))

    def _compile_regex(self, get_field_regex: Callable[[Field], str]) -> re.Pattern[str]:
        parts, groups = [], set()
        for token in self._tokens:
            if isinstance(token, str):
                parts.append(re.escape(token))
            elif not token.name:
                parts.append("[^/]*")
            else:
                group = f"field{self.names.index(token.name)}"
                body = f"[^/]{{{token.width}}}" if token.width else get_field_regex(token)
                parts.append(f"(?P={group})" if group in groups else f"(?P<{group}>{body})")
                groups.add(group)
        return re.compile("".join(parts), re.IGNORECASE)


def _normalize_path(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/")


def _parse_pattern(stem: str, text: str) -> list[str | Field]:
    """Split a pattern into fields and single characters."""
    tokens: list[str | Field] = []
    for token in TOKEN.finditer(stem):
        if token["unmatched"]:
            raise UserError(
                f"`pattern` '{text}' has a '{token[0]}' that is not part of {{name}}, {{name+}} "
                "or {name:2}. Write * for a part to ignore, and double a brace that is in the "
                "file's name."
            )
        if token["name"]:
            width = int(token["width"]) if token["width"] else None
            tokens.append(Field(token["name"], width, bool(token["open"])))
        else:
            tokens.append(Field("") if token["any"] else token[0][0])
    unsized = [token for token in tokens if isinstance(token, str) or not token.width]
    if any(isinstance(a, Field) and isinstance(b, Field) for a, b in pairwise(unsized)):
        raise UserError(
            f"`pattern` '{text}' has two parts with nothing between them. "
            "Give one its number of characters, as in {speaker:2}."
        )
    return tokens


def parse_paths(pattern: Pattern, paths: list[str]) -> list[dict[str, str] | None]:
    """Return the field values of `pattern` in each of `paths`; raise UserError if ambiguous."""
    fields = []
    for path in paths:
        try:
            fields.append(pattern.parse_path(path))
        except AmbiguousNameError:
            raise UserError(
                f"'{path}' matches `pattern` '{pattern.text}' in more than one way. Put a + after "
                f"the column that may hold separators, as in {{{pattern.names[-1]}+}}."
            ) from None
    return fields
