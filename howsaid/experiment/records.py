"""What a training job records of each fold, beside its model."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from howsaid.experiment.estimators.base import SelectionRecord
from howsaid.experiment.spec import find_model_path
from howsaid.storage import read_json, write_json


@dataclass(frozen=True)
class FoldRecord:
    """A fold's selection and predictions, and the columns that `feature_selection` kept."""

    selection: SelectionRecord
    validation_predictions: np.ndarray
    test_predictions: np.ndarray
    selected_columns: list[int]


def write_fold_record(record: FoldRecord, path: Path) -> None:
    """Write `record` to `path` as JSON."""
    fields = {
        "selection": asdict(record.selection),
        "validation": record.validation_predictions.tolist(),
        "test": record.test_predictions.tolist(),
        "selected_columns": record.selected_columns,
    }
    write_json(fields, path)


def read_fold_record(job_directories: Iterable[Path], fold_number: int) -> FoldRecord:
    """Read the record of fold `fold_number` from the outputs of a system's training jobs."""
    fields = read_json(find_model_path(job_directories, fold_number).with_suffix(".json"))
    return FoldRecord(
        SelectionRecord(**fields["selection"]),
        np.array(fields["validation"]),
        np.array(fields["test"]),
        fields["selected_columns"],
    )
