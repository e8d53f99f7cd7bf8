"""A `pattern` that splits file names into fields."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import count

from howsaid.cli.init.vocabulary import classify_label_words
from howsaid.corpora.cells import find_name, sample_cells
from howsaid.corpora.paths import split_suffix
from howsaid.corpora.pattern import MAX_FIELDS
from howsaid.corpora.splits import map_splits, parse_split
from howsaid.corpora.validation import has_split_values

SEPARATORS = "_- ."
SAMPLE_SIZE = 5000

# The values of one field, in each file name.
Field = list[str]


def infer_pattern(files: list[str], coverage: float, used_names: Iterable[str] = ()) -> str:
    """Return a pattern with a field for each part of the paths that varies.

    A field is named `emotion`, `prosody` or `split` if it holds such words, and else `part<n>`.

    Args:
        files: Distinct paths, relative to the corpus's directory.
        coverage: The fraction of `files` that the pattern must match.
        used_names: Columns that the corpus already has. Such fields become `*`.

    >>> infer_pattern([f"s{n}_{mood}.wav" for n in range(3) for mood in ("sad", "happy")], 1)
    '{part1}_{emotion}.wav'
    """
    paths = [split_suffix(file)[0].split("/") for file in files]
    depth = min(_find_minimum([len(path) - 1 for path in paths], coverage), MAX_FIELDS // 3)
    paths = [path[-depth - 1 :] for path in paths if len(path) > depth]
    separators = _find_separators([path[-1] for path in paths], coverage)[: MAX_FIELDS - depth - 2]
    rows = _split_stems(paths, separators)
    fields = [list(values) for values in zip(*rows, strict=True)]
    pieces = []
    used_names = list(used_names)
    for index, values in enumerate(fields):
        # Of a directory and a part of the file name that are equivalent, the latter is named.
        is_redundant = index < depth and any(
            _is_equivalent_field(values, f) for f in fields[depth:]
        )
        is_open = index >= depth and any(mark in value for value in values for mark in separators)
        name, width = _name_field(values)
        if len(set(values)) == 1 or (is_redundant and not name):
            pieces.append("*")
        elif name and not find_name(name, used_names):
            pieces.append(f"{{{name}{'+' * is_open}}}" + (f"{{number:{width}}}" if width else ""))
            used_names.append(name)
        elif name:
            pieces.append("*")
        else:
            used_names.append(next(f"part{n}" for n in count(1) if f"part{n}" not in used_names))
            pieces.append(f"{{{used_names[-1]}{'+' * is_open}}}")
    if set(pieces) == {"*"}:
        return "{name}"
    directories = "".join(f"{piece}/" for piece in pieces[:depth]).lstrip("*/")
    stem = "".join(a + b for a, b in zip(pieces[depth:], [*separators, ""], strict=True))
    suffixes = {split_suffix(file)[1] for file in files}
    return directories + stem + (suffixes.pop() if len(suffixes) == 1 else "")


def _find_minimum(counts: list[int], coverage: float) -> int:
    """Return the largest number that the fraction `coverage` of `counts` reach."""
    return sorted(counts)[int(len(counts) * (1 - coverage))]


def _find_separators(stems: list[str], coverage: float) -> str:
    """Return the sequence of separators that `stems` share, or else repeats of one separator."""
    sequences = Counter(re.sub(f"[^{re.escape(SEPARATORS)}]", "", stem) for stem in stems)
    ((sequence, stem_count),) = sequences.most_common(1)
    repeats = [m * _find_minimum([stem.count(m) for stem in stems], coverage) for m in SEPARATORS]
    shared = [sequence] if stem_count >= coverage * len(stems) else []
    # Adjacent separators would leave a field empty.
    return next(
        candidate
        for candidate in [*sorted([*shared, *repeats], key=len, reverse=True), ""]
        if sum(bool(_split_stem(stem, candidate, 0)) for stem in stems) >= coverage * len(stems)
    )


def _split_stem(stem: str, separators: str, open_index: int) -> list[str] | None:
    """Split `stem` at `separators`; the field at `open_index` takes any extra ones."""
    head, tail = [], []
    for mark in separators[:open_index]:
        value, _, stem = stem.partition(mark)
        head.append(value)
    for mark in reversed(separators[open_index:]):
        stem, _, value = stem.rpartition(mark)
        tail.append(value)
    values = [*head, stem, *reversed(tail)]
    return values if all(values) else None


def _split_stems(paths: list[list[str]], separators: str) -> list[list[str]]:
    """Return the fields of `paths`, with the open field that gives the fewest distinct values."""

    def split_paths(paths: list[list[str]], open_index: int) -> list[list[str]]:
        stems = (_split_stem(path[-1], separators, open_index) for path in paths)
        return [path[:-1] + values for path, values in zip(paths, stems, strict=True) if values]

    def count_values(open_index: int) -> int:
        return sum(len(set(field)) for field in zip(*split_paths(sample, open_index), strict=True))

    sample = sample_cells(paths, SAMPLE_SIZE)
    return split_paths(paths, min(range(len(separators) + 1), key=count_values))


def _is_equivalent_field(first: Field, second: Field) -> bool:
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def _name_field(values: Field) -> tuple[str | None, int]:
    """Return the name that the words in `values` establish, and the width of a trailing number."""
    distinct = set(values)
    if has_split_values(distinct) and map_splits(distinct):
        return "split", 0
    if any(map(parse_split, distinct)):
        return None, 0  # Directories of several depths, such as train/sad beside test.
    words = {value: value.rstrip("0123456789") for value in distinct}
    widths = {len(value) - len(word) for value, word in words.items()}
    if len(widths) == 1:
        return classify_label_words(words.values()), widths.pop()
    return classify_label_words(distinct), 0
