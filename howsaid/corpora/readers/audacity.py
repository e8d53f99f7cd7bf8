"""Audacity label tracks: a start, an end and a label on each line."""

from pathlib import Path
from unicodedata import normalize

from howsaid.corpora.cells import normalize_cell, parse_seconds
from howsaid.corpora.readers.annotations import Interval, Tier, create_annotation_format
from howsaid.corpora.tables.grids import read_delimited_grid
from howsaid.errors import UserError


def read_label_track(path: Path, encoding: str | None) -> list[Tier]:
    """Return the region labels in `path`, a text file in `encoding`, as a tier named `label`."""
    grid, delimiter = read_delimited_grid(path, encoding)
    intervals: list[Interval] = []
    has_labels = False
    for number, row in enumerate(grid, 1):
        cells = [*map(normalize_cell, row)]
        # A line that starts with a backslash holds the frequency range of the previous label.
        if not any(cells) or cells[0] == "\\":
            continue
        start, end = (
            parse_seconds(normalize("NFKC", cell).replace(",", ".")) for cell in [*cells, ""][:2]
        )
        if start is not None and end is not None:
            has_labels = True
            if end != start:
                # A region without text is still an utterance, with a missing label.
                intervals.append(Interval(start, end, delimiter.join(filter(None, cells[2:]))))
        elif has_labels or start is not None or end is not None:
            raise UserError(
                f"{path}, line {number}: expected a start and an end in seconds, and a label, "
                "separated by tabs. Export the labels from Audacity again."
            )
    return [Tier("label", sorted(intervals))]


AUDACITY = create_annotation_format(".txt", read_label_track)
