"""`folds: split`: one fold from the corpus's `split` column."""

from itertools import combinations

import numpy as np
import pandas as pd

from howsaid.errors import UserError, format_count, format_list
from howsaid.experiment.splits.base import (
    ROLES,
    VALIDATION_STRIDE,
    Fold,
    FoldAssignment,
    SplitInput,
    choose_validation_speakers,
)


def split_by_column(data: SplitInput) -> FoldAssignment:
    """Make one fold, and refuse speakers on two sides unless `data.settings` allows them."""
    roles, notes = data.rows["split"].to_numpy(object).copy(), []
    if "validation" not in roles:
        notes.append(_hold_out_validation(data, roles))
    for role in ROLES:
        if role not in roles:
            raise UserError(
                f"`folds: split` found no {role} rows. Fill in the `split` column with train, "
                "validation and test, or use `folds: speaker`."
            )
    warnings = _describe_overlap(data.rows, roles)
    if warnings and not data.settings.allow_speaker_overlap:
        raise UserError(
            f"{' '.join(warnings)} Use `folds: speaker`, or set `allow_speaker_overlap: true` to "
            "run it with that stated beside every score."
        )
    fold = Fold(1, pd.Index(ROLES).get_indexer(roles), validation_groups=[1], test_groups=[2])
    return FoldAssignment([fold], notes + data.check_coverage(fold, "the test split"), warnings)


def _hold_out_validation(data: SplitInput, roles: np.ndarray) -> str:
    """Change some training rows' `roles` to validation, and return a note on which."""
    train_indices = np.flatnonzero(roles == "train")
    speakers = choose_validation_speakers(data, train_indices)
    if speakers or not data.settings.allow_speaker_overlap:
        roles[(roles == "train") & data.rows["speaker"].isin(speakers).to_numpy()] = "validation"
        return f"The split has no validation part, so these validate: {format_list(speakers)}."
    classes = data.coverage.to_numpy()[train_indices].argmax(axis=1)
    is_validation = pd.Series(classes).groupby(classes).cumcount() % VALIDATION_STRIDE == 1
    roles[train_indices[is_validation]] = "validation"
    return "The split has no validation part, so every eighth training row of each class validates."


def _describe_overlap(rows: pd.DataFrame, roles: np.ndarray) -> list[str]:
    is_unknown = rows["is_unknown_speaker"].to_numpy()
    speakers = {role: set(rows["speaker"][(roles == role) & ~is_unknown]) for role in ROLES}
    warnings = [
        f"The corpus's own split is not speaker-independent: {first} and {second} share the "
        f"speakers {format_list(sorted(shared))}."
        for first, second in combinations(ROLES, 2)
        if (shared := speakers[first] & speakers[second])
    ]
    if unknown_count := int((is_unknown & (roles != "train")).sum()):
        warnings.append(
            "The corpus's own split may not be speaker-independent: the speaker of "
            f"{format_count(unknown_count, 'validation or test row')} is unknown."
        )
    return warnings
