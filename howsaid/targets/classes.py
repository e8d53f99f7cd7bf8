"""Mapping the raters' values to classes."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from howsaid.config.base import MAX_CLASSES, Cell
from howsaid.config.fusion import FusionSettings, Interval
from howsaid.corpora.cells import normalize_name, parse_number
from howsaid.corpora.corpus import matches_value
from howsaid.errors import UserError, format_list
from howsaid.targets.column_names import find_dimensions, names_only_raters
from howsaid.targets.ratings import Ratings

VALENCE_CLASSES, LEVEL_CLASSES = ("negative", "neutral", "positive"), ("low", "mid", "high")
RATING_CLASSES = {"valence": VALENCE_CLASSES, "arousal": LEVEL_CLASSES, "dominance": LEVEL_CLASSES}
ORDERED_VOCABULARIES = (VALENCE_CLASSES, ("neg", "neu", "pos"), ("low", "mid", "medium", "high"))
EXAMPLE = "such as `classes: {low: {max: 3}, high: {min: 4}}` or `classes: {a: [0, 1], b: [2]}`"


def define_classes(ratings: Ratings, settings: FusionSettings) -> tuple[tuple[str, ...], bool]:
    """Return the class names, and whether their order is meaningful.

    Args:
        ratings: The study's ratings of its one target.
        settings: Gives `classes` and `ordered`.
    """
    (name,) = ratings.values
    values = ratings.list_distinct_values(name)
    if settings.classes is not None:
        names, ordered = tuple(settings.classes), _is_numeric(values)
    elif _is_numeric(values):
        names, ordered = _get_rating_classes(name, ratings.columns[name]), True
    else:
        names, ordered = _sort_text_classes(values)
        if settings.ordered and not ordered:
            raise UserError(
                f"`ordered: true` needs the order of {format_list(names)}. List them in `classes`."
            )
    if len(names) > MAX_CLASSES:
        raise UserError(
            f"the target has {len(names):,} classes, and the limit is {MAX_CLASSES}. Check that "
            "`target` names a column of labels, or merge them with `classes`."
        )
    if len(names) < 2:
        raise UserError(
            f"the target has one class only ({format_list(names)}). Check `target`, `where` and "
            "`classes`."
        )
    return names, ordered if settings.ordered is None else settings.ordered


def count_votes(
    ratings: Ratings, names: Sequence[str], settings: FusionSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return (utterances, classes) vote counts, and the reason why each row is unusable, or "".

    Args:
        ratings: The ratings of the study or of a test set.
        names: The classes.
        settings: Gives `classes` and `unmapped_labels`.
    """
    (name,) = ratings.values
    class_indices = _map_values(ratings, names, settings)
    unmapped = [value for value in ratings.list_distinct_values(name) if value not in class_indices]
    if unmapped and settings.unmapped_labels == "error":
        raise UserError(
            f"no class ({format_list(names)}) holds {ratings.format_examples(name, unmapped)}. Add "
            "the values to a class in `classes`, or leave their rows out with `where` or "
            "`unmapped_labels: drop`."
        )
    votes = np.zeros((len(ratings.ids), len(names)), int)
    exclusions = np.full(len(votes), "", object)
    for row, values in enumerate(ratings.values[name]):
        for value in values:
            if value in class_indices:
                votes[row, class_indices[value]] += 1
        if not values:
            exclusions[row] = "no label"
        elif unmapped and (counts := Counter(v for v in values if v not in class_indices)):
            ((value, count),) = counts.most_common(1)
            if count > votes[row].max():
                exclusions[row] = f"label '{value}' is in no class"
    return votes, exclusions


def _is_numeric(values: Sequence[str]) -> bool:
    return 2 * sum(parse_number(value) is not None for value in values) > len(values)


def _get_rating_classes(name: str, columns: list[str]) -> tuple[str, ...]:
    dimension = next(filter(None, [*find_dimensions(columns), *find_dimensions([name])]), None)
    if dimension is None and len(columns) > 1 and names_only_raters(columns):
        dimension = "valence"
    if dimension not in RATING_CLASSES:
        raise UserError(
            f"the target {format_list(map(repr, columns))} holds numbers, which may be ratings or "
            f"category codes. Say what they mean with `classes`, {EXAMPLE}, or set `task: "
            "regression`."
        )
    return RATING_CLASSES[dimension]


def _sort_text_classes(values: Sequence[str]) -> tuple[tuple[str, ...], bool]:
    """Sort the distinct `values`, in their natural order if they have one."""
    spellings = {normalize_name(value): value for value in sorted(values)}
    for vocabulary in ORDERED_VOCABULARIES:
        if spellings.keys() <= set(vocabulary):
            return tuple(spellings[word] for word in vocabulary if word in spellings), True
    return tuple(spellings[key] for key in sorted(spellings)), False


def _map_values(ratings: Ratings, names: Sequence[str], settings: FusionSettings) -> dict[str, int]:
    """Return the class index of each value that has one."""
    (name,) = ratings.values
    values = ratings.list_distinct_values(name)
    if settings.classes is not None:
        members = list(settings.classes.values())
        matches = {v: [i for i, m in enumerate(members) if _contains_value(m, v)] for v in values}
        if ambiguous := [value for value, indices in matches.items() if len(indices) > 1]:
            raise UserError(
                f"more than one class in `classes` holds {ratings.format_examples(name, ambiguous)}"
                ". `min` and `max` are both included, so move one of them."
            )
        return {value: indices[0] for value, indices in matches.items() if indices}
    if tuple(names) in RATING_CLASSES.values() and _is_numeric(values):
        numbers = {v: n for v in values if (n := parse_number(v)) is not None and 1 <= n <= 5}
        if invalid := [value for value in values if value not in numbers]:
            raise UserError(
                "ratings must be between 1 and 5, but the target holds "
                f"{ratings.format_examples(name, invalid)}. Correct or blank those cells, or "
                f"describe another scale with `classes`, {EXAMPLE}."
            )
        return {value: 1 + int(np.sign(number - 3)) for value, number in numbers.items()}
    indices = {normalize_name(class_name): index for index, class_name in enumerate(names)}
    return {v: indices[normalize_name(v)] for v in values if normalize_name(v) in indices}


def _contains_value(members: list[Cell] | Interval, value: str) -> bool:
    if not isinstance(members, Interval):
        return any(matches_value(value, member) for member in members)
    number = parse_number(value)
    low = -math.inf if members.min is None else members.min
    high = math.inf if members.max is None else members.max
    return number is not None and low <= number <= high
