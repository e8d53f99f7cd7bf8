"""The input of a scoring job. Planning imports this, so it must not import numba."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from howsaid.features.extraction import FeatureIndex
from howsaid.features.spec import ExtractorSpec
from howsaid.pfc.binning import Binning
from howsaid.pfc.design import Design


@dataclass(frozen=True)
class ExtractedFeatures:
    """Features in the cache, computed by an extractor of the registry."""

    extractor: ExtractorSpec
    index: FeatureIndex


@dataclass(frozen=True)
class UserTable:
    """A user's table of features.

    Attributes:
        path: The table's file.
        recordings: The recording of every utterance of the corpus by id, or "" if it has none.
            Utterances outside the study are included, so that their rows are recognized.
        label_columns: The study's label columns, which are not features if the table has them.
    """

    path: Path
    recordings: dict[str, str] = field(repr=False)
    label_columns: list[str]


@dataclass(frozen=True)
class ScoringTask:
    """One feature set of one study. `name` is its output directory's name."""

    name: str
    source: ExtractedFeatures | UserTable
    design: Design
    binning: Binning
    threshold: Literal["permutation"] | float
