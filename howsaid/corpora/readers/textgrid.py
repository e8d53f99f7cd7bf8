"""Praat TextGrids, in the long or the short text format."""

import re
from pathlib import Path

from howsaid.corpora.readers.annotations import Interval, Tier, create_annotation_format
from howsaid.corpora.text import read_lines
from howsaid.errors import UserError

INTERVAL_COUNT = re.compile(r'"IntervalTier"\n(?:.*\n){3}\D*(\d+)')


def read_textgrid(path: Path, encoding: str | None) -> list[Tier]:
    """Return the interval tiers of the TextGrid at `path`, a text file in `encoding`."""
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    lines = list(read_lines(path, encoding).values())
    # praatio expects one blank line, after the header, and a final newline.
    text = "\n".join([*lines[:2], "", *lines[2:], ""])
    try:
        tiers = [t for t in parseTextgridStr(text, True)["tiers"] if t["class"] == "IntervalTier"]
        # It returns the intervals before a syntax error or truncation without raising.
        if [len(t["entries"]) for t in tiers] != list(map(int, INTERVAL_COUNT.findall(text))):
            raise ValueError("a tier does not hold its declared number of intervals")
        return [
            Tier(
                tier["name"],
                sorted(
                    Interval(float(a), float(b), label) for a, b, label in tier["entries"] if label
                ),
            )
            for tier in tiers
        ]
    except (PraatioException, ValueError, LookupError, AttributeError, TypeError) as error:
        raise UserError(
            f"{path} cannot be read as a TextGrid ({error}). Save it from Praat as a text file."
        ) from None


TEXTGRID = create_annotation_format(".textgrid", read_textgrid)
