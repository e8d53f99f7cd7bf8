"""`folds: corpus`: each of the pooled corpora is the test set in turn."""

import numpy as np
import pandas as pd

from howsaid.errors import UserError
from howsaid.experiment.splits.base import (
    Fold,
    FoldAssignment,
    SplitInput,
    choose_validation_speakers,
)


def split_by_corpus(data: SplitInput) -> FoldAssignment:
    """Make a fold for each corpus, with validation speakers from each of the other corpora."""
    rows, names = data.rows, data.settings.corpus_names
    if len(names) < 2:
        raise UserError(
            "`folds: corpus` needs several corpora, such as `corpus: [first, second]`. To test "
            "one corpus's models on another, use `test_sets`."
        )
    row_groups, speakers = pd.factorize(rows["speaker"], sort=True)
    corpus_indices = {name: np.flatnonzero(rows["corpus"] == name) for name in names}
    validation_groups = {
        name: speakers.get_indexer(choose_validation_speakers(data, indices)).tolist()
        for name, indices in corpus_indices.items()
    }
    folds, notes = [], []
    for number, name in enumerate(names, start=1):
        validation = [g for other in names if other != name for g in validation_groups[other]]
        if not validation:
            raise UserError(
                f"`folds: corpus` has no validation speaker when it tests on '{name}': one of the "
                "other corpora needs at least two known speakers."
            )
        test = np.unique(row_groups[corpus_indices[name]]).tolist()
        folds.append(Fold(number, row_groups, validation, test))
        notes += data.check_coverage(folds[-1], f"the corpus '{name}'")
    order = ", ".join(f"{number} on {name}" for number, name in enumerate(names, start=1))
    return FoldAssignment(folds, [f"The folds test in this order: {order}.", *notes])
