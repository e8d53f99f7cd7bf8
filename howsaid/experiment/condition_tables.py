"""transfer.csv, transfer_predictions.csv and robustness.csv, from the prediction jobs' outputs."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from howsaid.experiment import evaluation
from howsaid.experiment.audits import find_degenerate_systems
from howsaid.experiment.evaluation import TestPredictions
from howsaid.experiment.spec import Condition, JobOutputs, Study


def build_condition_tables(
    study: Study, outputs: Mapping[str, JobOutputs]
) -> tuple[dict[str, pd.DataFrame], list[dict[str, Any]]]:
    """Return the three tables by name, and the systems that are degenerate on a test set.

    Args:
        study: The study. Without test sets or `robustness`, those tables have no rows.
        outputs: By system name, the outputs of its jobs.
    """
    summary_columns = evaluation.list_summary_columns(study.target)
    transfer, predictions, robustness, degenerate = [], [], [], []
    for condition, tested in _collect_conditions(study, outputs).items():
        summary = evaluation.build_summary_table(tested, evaluation.estimate_scores(tested), {})
        if isinstance(condition, str):
            sizes = {
                "utterances": tested.rows["id"].nunique(),
                "speakers": tested.rows["speaker"].nunique(),
            }
            transfer.append(summary.assign(test_set=condition, **sizes))
            predictions.append(evaluation.build_prediction_table(tested).assign(test_set=condition))
            degenerate += [{"test_set": condition} | r for r in find_degenerate_systems(tested)]
        else:
            robustness.append(summary.assign(source=condition[0], snr_db=condition[1]))
    # Nothing is validated on these sets.
    scores = [column for column in summary_columns[1:] if not column.startswith("validation_")]
    tables = {
        "transfer": _concatenate_tables(transfer, ["test_set", "method", *scores]),
        "transfer_predictions": _concatenate_tables(
            predictions, ["test_set", "method", "fold", "id", "speaker"]
        ),
        "robustness": _concatenate_tables(robustness, ["method", "source", "snr_db", *scores]),
    }
    return tables, degenerate


def _collect_conditions(
    study: Study, outputs: Mapping[str, JobOutputs]
) -> dict[Condition, TestPredictions]:
    predictions: dict[Condition, dict[str, np.ndarray]] = defaultdict(dict)
    for name, paths in outputs.items():
        arrays = load_file(paths.predictions) if paths.predictions else {}
        for index, condition in enumerate(study.list_conditions(study.systems[name])):
            predictions[condition][name] = np.concatenate(
                [arrays[f"{index}/{f.number}"] for f in study.folds]
            )
    collected = {}
    for condition, utterances in study.list_conditions().items():
        indices = [study.find_scored_rows(condition, fold) for fold in study.folds]
        order = np.concatenate(indices)
        folds = np.repeat([fold.number for fold in study.folds], list(map(len, indices)))
        collected[condition] = TestPredictions(
            study.target,
            utterances.rows[["id", "speaker"]]
            .iloc[order]
            .assign(fold=folds)
            .reset_index(drop=True),
            utterances.labels.values[order],
            predictions[condition],
            resamples_speakers=isinstance(condition, str) or len(study.folds) == 1,
        )
    return collected


def _concatenate_tables(tables: list[pd.DataFrame], leading: list[str]) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    others = [c for c in table.columns if c not in leading and not c.startswith("validation_")]
    return table.reindex(columns=[*leading, *others])
