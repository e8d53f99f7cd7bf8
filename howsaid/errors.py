"""Mistakes that a user can put right."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Shown without a traceback, so each problem names its cause and the remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


def format_list(items: Iterable[object], limit: int = 12) -> str:
    """Join items for a message.

    >>> format_list("abcd", limit=2)
    'a, b and 2 more'
    """
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def format_suggestion(name: str, choices: Iterable[str]) -> str:
    """Point to the nearest valid name, or else list them.

    >>> format_suggestion("seed", ["seeds", "folds"])
    "Did you mean 'seeds'?"
    """
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {format_list(by_folded.values(), limit=20)}."


def format_count(count: int, noun: str) -> str:
    """Put a count before a noun.

    >>> format_count(1, "row"), format_count(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
