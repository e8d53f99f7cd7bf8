"""The vocabulary of train, validation and test splits."""

import re
from collections.abc import Iterable

SPLIT_PATTERN = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?|dev(?:el(?:opment)?)?)"
    r"|(?P<test>test(?:ing)?)|(?P<evaluation>eval(?:uation)?))(?:[ _-]?(?:set|split|data))?"
    r"(?:[ _-]?\d|[ _-][a-c])?",
    re.IGNORECASE,
)


def parse_split(value: str) -> str | None:
    """Return train, validation, test or evaluation, or None if `value` is no split name.

    >>> parse_split("Development"), parse_split("Test1"), parse_split("Tess")
    ('validation', 'test', None)
    """
    match = SPLIT_PATTERN.fullmatch(value)
    return match.lastgroup if match else None


def map_splits(values: Iterable[str]) -> dict[str, str] | None:
    """Map each nonblank value to train, validation or test; return None if one has no such split.

    `evaluation` is whichever of validation and test the other values lack.

    >>> map_splits(["train", "evaluation", "test", ""])["evaluation"]
    'validation'
    """
    splits = {value: parse_split(value) for value in set(values) if value}
    absent = {"validation", "test"} - set(splits.values())
    if None in splits.values() or ("evaluation" in splits.values() and not absent):
        return None
    return {
        value: min(absent) if split == "evaluation" else str(split)
        for value, split in splits.items()
    }


def find_split_word(path: str) -> str | None:
    """Return the word of `path` that names a split, or None unless all such words agree.

    >>> find_split_word("data/train-00000-of-00002.parquet"), find_split_word("train/test.csv")
    ('train', None)
    """
    words = [word for word in re.split(r"[\W_]+", path) if parse_split(word)]
    return words[0] if len(set(map(parse_split, words))) == 1 else None
