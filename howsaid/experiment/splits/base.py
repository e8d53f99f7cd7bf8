"""Folds, and the registry of the schemes that make them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from howsaid.config.fusion import FusionSettings
from howsaid.errors import UserError, format_list
from howsaid.registry import get_registered, load_component
from howsaid.targets.base import Target
from howsaid.targets.metrics import find_top_classes

ROLES = ("train", "validation", "test")
# Without validation speakers of its own, a training set gives up one speaker in this many.
VALIDATION_STRIDE = 8
# By the value of `folds`. A number selects `speaker`, with that many groups.
FOLD_SCHEMES = {
    "speaker": "howsaid.experiment.splits.speakers:split_by_speaker",
    "split": "howsaid.experiment.splits.predefined:split_by_column",
    "corpus": "howsaid.experiment.splits.corpora:split_by_corpus",
}


@dataclass(frozen=True, eq=False)
class Fold:
    """A partition of the study's rows. All groups that neither validate nor test are for training.

    The folds of a study share `row_groups`, so memory does not grow with folds times rows.
    """

    number: int
    row_groups: np.ndarray = field(repr=False)
    validation_groups: list[int]
    test_groups: list[int]

    def get_indices(self, role: str) -> np.ndarray:
        """Return the indices of the rows whose role, one of `ROLES`, is `role`."""
        groups = {"validation": self.validation_groups, "test": self.test_groups}
        held_out = [*self.validation_groups, *self.test_groups]
        is_member = np.isin(self.row_groups, groups.get(role, held_out), invert=role == "train")
        return np.flatnonzero(is_member)


@dataclass(frozen=True)
class FoldAssignment:
    """A scheme's result.

    Attributes:
        folds: The folds, numbered from 1.
        notes: What the scheme decided that the reader should know.
        overlap_warnings: Why scores are not speaker-independent, if they are not.
    """

    folds: list[Fold]
    notes: list[str] = field(default_factory=list)
    overlap_warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SplitInput:
    """What a scheme may use.

    Attributes:
        rows: The study's rows, with `speaker`, `corpus`, `is_unknown_speaker` and, where the
            corpus has them, `session` and `split`.
        labels: The rows' labels.
        coverage: Whether each row has each class, or a label for each regression target.
        noun: "class" or "target", for messages.
    """

    rows: pd.DataFrame
    labels: np.ndarray
    coverage: pd.DataFrame
    noun: str
    settings: FusionSettings

    def list_missing_strata(self, indices: np.ndarray) -> list[str]:
        """Return the classes or targets that no row at `indices` has."""
        return list(self.coverage.columns[~self.coverage.iloc[indices].any()])

    def check_coverage(self, fold: Fold, test_name: str) -> list[str]:
        """Refuse a `fold` that cannot be trained or scored, and return notes on partial coverage.

        Args:
            fold: The fold to check.
            test_name: What messages call its test set.
        """
        if missing := self.list_missing_strata(fold.get_indices("train")):
            raise UserError(
                f"the {self.noun} {format_list(missing)} is missing from training for "
                f"{test_name}. Change the split, merge the class with `classes`, or leave it out "
                "with `where`."
            )
        notes = []
        for role, name in (
            ("validation", f"the validation set for {test_name}"),
            ("test", test_name),
        ):
            if missing := self.list_missing_strata(fold.get_indices(role)):
                notes.append(
                    check_partial_coverage(name, missing, self.coverage.shape[1], self.noun)
                )
        return notes


def check_partial_coverage(set_name: str, missing: list[str], output_size: int, noun: str) -> str:
    """Return a note that `set_name` lacks the outputs `missing`, or refuse if one class remains."""
    if output_size - len(missing) < (2 if noun == "class" else 1):
        raise UserError(
            f"{set_name} lacks the {noun} {format_list(missing)}, and cannot be scored without it: "
            "on one class, a constant prediction is perfect. Add rows that have it, or change the "
            "split."
        )
    return (
        f"The {noun} {format_list(missing)} is absent from {set_name}, whose scores leave it out."
    )


def compute_coverage(target: Target, labels: np.ndarray) -> tuple[pd.DataFrame, str]:
    """Return `SplitInput.coverage` and `SplitInput.noun` for `labels` of `target`."""
    is_covered = find_top_classes(labels) if target.is_categorical else ~np.isnan(labels)
    coverage = pd.DataFrame(is_covered, columns=list(target.names))
    return coverage, "class" if target.is_categorical else "target"


def get_fold_scheme(folds: str | int) -> Callable[[SplitInput], FoldAssignment]:
    """Return the scheme that the setting `folds` names."""
    name = "speaker" if isinstance(folds, int) else folds
    return load_component(get_registered(FOLD_SCHEMES, name, "folds"))


def make_folds(
    rows: pd.DataFrame, target: Target, labels: np.ndarray, settings: FusionSettings
) -> FoldAssignment:
    """Partition `rows`, whose `labels` are of `target`, by the scheme in `settings.folds`."""
    data = SplitInput(rows, labels, *compute_coverage(target, labels), settings)
    if missing := data.list_missing_strata(np.arange(len(rows))):
        raise UserError(
            f"no utterance has the {data.noun} {format_list(missing)}, so it is missing from "
            "training. Name only those that occur, with `classes` or `target`."
        )
    return get_fold_scheme(settings.folds)(data)


def choose_validation_speakers(data: SplitInput, indices: np.ndarray) -> list[str]:
    """Take every eighth known speaker of the rows at `indices`, and more until all classes occur.

    At most half of the speakers are taken.
    """
    indices = indices[~data.rows["is_unknown_speaker"].to_numpy()[indices]]
    speakers = data.rows["speaker"].to_numpy(object)[indices]
    coverage = data.coverage.iloc[indices].groupby(speakers).any()
    chosen = list(coverage.index[1::VALIDATION_STRIDE])
    while chosen and len(chosen) < len(coverage) // 2:
        gains = (coverage & ~coverage.loc[chosen].any()).sum(axis=1)
        if not gains.any():
            break
        chosen.append(gains.idxmax())
    return sorted(chosen)
