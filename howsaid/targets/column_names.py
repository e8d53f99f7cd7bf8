"""What the names of rating columns say about the rated dimension."""

import re
from collections.abc import Sequence

DIMENSION_WORDS = {
    "valence": ("valence", "val", "emoval", "pleasure", "pleasantness"),
    "arousal": ("arousal", "aro", "arou", "activation", "act", "emoact"),
    "dominance": ("dominance", "dom", "emodom", "potency"),
    "anger": ("anger", "angry"),
    "happiness": ("happiness", "happy", "joy"),
    "sadness": ("sadness", "sad"),
    "fear": ("fear", "fearful"),
    "disgust": ("disgust",),
    "surprise": ("surprise", "surprised"),
}
DIMENSION_BY_WORD = {word: name for name, words in DIMENSION_WORDS.items() for word in words}
DIMENSION_BY_LETTER = {"v": "valence", "a": "arousal", "d": "dominance"}
# Words that identify a rater, and not what was rated.
RATER_WORDS = {
    "ann", "annot", "annotation", "annotator", "coder", "eval", "evaluator", "judge", "labeler",
    "labeller", "listener", "rater", "rating", "score", "worker",
}  # fmt: skip
WORD_PATTERN = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+)\d*")


def find_dimensions(columns: Sequence[str]) -> list[str | None]:
    """Return the dimension that each of `columns` names, or None.

    A lone V, A or D is a dimension only if every column has one and they are not raters' letters.

    >>> find_dimensions(["a1_A", "a2_A"]), find_dimensions(["EmoAct", "EmoVal"])
    (['arousal', 'arousal'], ['arousal', 'valence'])
    >>> find_dimensions(["rater_A", "rater_B"])
    [None, None]
    """
    words = [_split_words(column) for column in columns]
    letters = [next((w for w in reversed(ws) if w in DIMENSION_BY_LETTER), None) for ws in words]
    has_letters = all(letters) and (len(set(letters)) == 1 or "v" in letters)
    dimensions = []
    for column_words, letter in zip(words, letters, strict=True):
        named = (DIMENSION_BY_WORD.get(word.rstrip("0123456789")) for word in column_words)
        by_letter = DIMENSION_BY_LETTER[letter] if letter and has_letters else None
        dimensions.append(next(filter(None, named), by_letter))
    return dimensions


def names_only_raters(columns: Sequence[str]) -> bool:
    """Tell whether `columns` identify raters and say nothing else.

    >>> names_only_raters(["Rater 1", "r2", "judge_C"]), names_only_raters(["emotion_r1"])
    (True, False)
    """
    stems = (word.rstrip("0123456789") for column in columns for word in _split_words(column))
    return all(stem in RATER_WORDS or (len(stem) == 1 and stem.isascii()) for stem in stems)


def _split_words(column: str) -> list[str]:
    return [word.lower() for word in WORD_PATTERN.findall(column)]
