"""A study's utterances with their speaker, prosody and content classes."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from howsaid.config.base import MAX_CLASSES
from howsaid.errors import UserError, format_list

# The code of an utterance that has no class, and is in no pair of that labeling.
EXCLUDED = -1


@dataclass(frozen=True, eq=False)
class ClassLabels:
    """Each utterance's class in `codes`, as an index into the sorted `names`."""

    names: list[str]
    codes: np.ndarray = field(repr=False)

    @classmethod
    def from_cells(cls, cells: pd.Series) -> ClassLabels:
        """Encode the class names `cells`, one per utterance."""
        codes, names = pd.factorize(cells, sort=True)
        return cls([str(name) for name in names], codes.astype(np.int32))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def cells(self) -> list[str]:
        return [self.names[code] for code in self.codes]

    @property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self))

    def select_rows(self, mask: np.ndarray) -> ClassLabels:
        """Return the labels of the utterances in `mask`, without the classes that become empty."""
        used_codes, codes = np.unique(self.codes[mask], return_inverse=True)
        return ClassLabels([self.names[code] for code in used_codes], codes.astype(np.int32))


@dataclass(frozen=True, eq=False)
class Design:
    """Utterances sorted by id, so that no result depends on a table's row order.

    Attributes:
        unknown_speakers: The names in `speaker` that are placeholders instead of one person.
    """

    ids: list[str] = field(repr=False)
    speaker: ClassLabels
    prosody: ClassLabels
    content: ClassLabels | None
    unknown_speakers: tuple[str, ...] = ()

    @property
    def identity(self) -> list[list[str] | None]:
        """The values that a digest needs to depend on the design."""
        content = self.content.cells if self.content else None
        return [self.ids, self.speaker.cells, self.prosody.cells, content, [*self.unknown_speakers]]

    @property
    def classes_by_role(self) -> dict[str, ClassLabels]:
        """The prosody labels, and the content labels if there are any."""
        return {"prosody": self.prosody} | ({"content": self.content} if self.content else {})

    @cached_property
    def has_known_speaker(self) -> np.ndarray:
        """The mask of the utterances whose speaker is identified."""
        return ~np.isin(self.speaker.names, self.unknown_speakers)[self.speaker.codes]

    @cached_property
    def known_speaker_design(self) -> Design:
        """The design of the utterances in `has_known_speaker`."""
        mask = self.has_known_speaker
        return Design(
            list(compress(self.ids, mask)),
            self.speaker.select_rows(mask),
            self.prosody.select_rows(mask),
            self.content.select_rows(mask) if self.content else None,
        )

    def expand_known_codes(self, codes: np.ndarray) -> np.ndarray:
        """Expand `codes` of `known_speaker_design` to all utterances, along the last axis."""
        expanded = np.full((*codes.shape[:-1], len(self.ids)), EXCLUDED, np.int32)
        expanded[..., self.has_known_speaker] = codes
        return expanded


def combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a code for each distinct pair of values in `first` and `second`.

    >>> combine_codes(np.array([0, 0, 1, 1]), np.array([5, 2, 2, 2])).tolist()
    [1, 0, 2, 2]
    """
    combined = first.astype(np.int64) * (second.max() + 1) + second
    return np.unique(combined, return_inverse=True)[1].astype(np.int32)


def validate_class_count(
    labels: ClassLabels, subject: str, max_count: int | None = MAX_CLASSES
) -> None:
    """Raise UserError for fewer than two classes, or so many that they are ids or measurements.

    Args:
        labels: The labels to validate.
        subject: The start of the error message.
        max_count: The maximum number of classes, or None for no fixed limit.
    """
    count, row_count = len(labels), len(labels.codes)
    if count < 2:
        actual = f"only the class '{labels.names[0]}'" if count else "no class"
        raise UserError(f"{subject} has {actual}, and two or more are needed to compare.")
    if count == row_count or count > max(row_count / 2, 10) or (max_count and count > max_count):
        limit = f", {max_count} at most" if max_count else ""
        raise UserError(
            f"{subject} has {count:,} different values in {row_count:,} utterances "
            f"({format_list(labels.names, limit=3)}), which look like ids or measurements. Give "
            f"classes of two or more utterances each{limit}."
        )
