"""Writing a study's result tables, its models, and the details that its report needs."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from howsaid.experiment import audits, evaluation
from howsaid.experiment.condition_tables import build_condition_tables
from howsaid.experiment.dataset import read_features
from howsaid.experiment.evaluation import TestPredictions, create_table
from howsaid.experiment.model_io import serialize_target
from howsaid.experiment.publishing import publish_models
from howsaid.experiment.records import FoldRecord, read_fold_record
from howsaid.experiment.spec import JobOutputs, Study, SystemSpec
from howsaid.experiment.splits.base import ROLES
from howsaid.features.spec import ExtractorSpec
from howsaid.storage import write_csv, write_json
from howsaid.targets.base import get_selection_metric
from howsaid.targets.metrics import average_defined_values, find_top_classes

# The report reads these from their CSV files, if at all.
LARGE_TABLES = ("predictions", "folds", "transfer_predictions")

type Records = dict[str, dict[int, FoldRecord]]


def write_results(
    study: Study,
    outputs: Mapping[str, JobOutputs],
    transcriber: ExtractorSpec | None,
    directory: Path,
) -> None:
    """Write the tables, details.json and models/ of `study`.

    Args:
        study: The study.
        outputs: By system name, the outputs of its jobs.
        transcriber: The model with which `predict` transcribes by default.
        directory: The study's directory under results/.
    """
    records = {
        name: {fold.number: read_fold_record(paths.folds, fold.number) for fold in study.folds}
        for name, paths in outputs.items()
    }
    validation_scores = {
        name: float(
            average_defined_values(np.array([r.selection.validation_score for r in folds.values()]))
        )
        for name, folds in records.items()
    }
    tested, texts = _collect_predictions(study, records), study.utterances.read_texts()
    tables = _build_tables(study, tested, records, validation_scores)
    tables["audits"] = audits.build_audit_table(study, tested, texts)
    condition_tables, degenerate = build_condition_tables(study, outputs)
    for name, table in (tables := tables | condition_tables).items():
        write_csv(table, directory / f"{name}.csv")
    publish_models(study, outputs, validation_scores, transcriber, directory / "models")

    best = max(
        validation_scores, key=lambda name: np.nan_to_num(validation_scores[name], nan=-np.inf)
    )
    is_tied = find_top_classes(tested.labels).sum(axis=1) > 1
    details = {
        "tables": {
            name: _convert_to_json(t) for name, t in tables.items() if name not in LARGE_TABLES
        },
        "target": serialize_target(study.target),
        "systems": {
            name: _describe_system(study, s, records[name]) for name, s in study.systems.items()
        },
        "best_by_validation": best,
        "tied_share": float(is_tied.mean()) if study.target.is_categorical else 0,
        "test_speakers": tested.rows["speaker"].nunique(),
        "automatic_text_count": sum(study.utterances.find_automatic_texts()),
        "raters": study.target.compute_rater_agreement(study.utterances.labels),
        "errors": {name: _describe_errors(study, tested, name, texts) for name in study.systems},
        "degenerate": [{"test_set": None} | r for r in audits.find_degenerate_systems(tested)]
        + degenerate,
    }
    write_json(details, directory / "details.json")


def _collect_predictions(study: Study, records: Records) -> TestPredictions:
    indices = [fold.get_indices("test") for fold in study.folds]
    order = np.concatenate(indices)
    folds = np.repeat([fold.number for fold in study.folds], list(map(len, indices)))
    # An audited column may be named `fold`, so the audits read the study's own rows.
    rows = study.utterances.rows[["id", "speaker"]].iloc[order].assign(fold=folds, study_row=order)
    return TestPredictions(
        study.target,
        rows.reset_index(drop=True),
        study.utterances.labels.values[order],
        {n: np.concatenate([r.test_predictions for r in rs.values()]) for n, rs in records.items()},
        resamples_speakers=len(study.folds) == 1,
    )


def _build_tables(
    study: Study, tested: TestPredictions, records: Records, validation_scores: dict[str, float]
) -> dict[str, pd.DataFrame]:
    score_column = f"validation_{get_selection_metric(study.target)}"
    selections = {(n, fold): r.selection for n, rs in records.items() for fold, r in rs.items()}
    chosen = {
        key: {score_column: s.validation_score} | _format_hyperparameters(s.hyperparameters)
        for key, s in selections.items()
    }

    def build_log_table(attribute: str) -> pd.DataFrame:
        rows = [
            {"method": name, "fold": fold} | _format_hyperparameters(row)
            for (name, fold), selection in selections.items()
            for row in getattr(selection, attribute)
        ]
        table = create_table(rows) if rows else pd.DataFrame(columns=["method", "fold"])
        return table.rename(columns={"validation_score": score_column})

    estimates = evaluation.estimate_scores(tested, allows_speaker_t_interval=False)
    train_count = sum(len(fold.get_indices("train")) for fold in study.folds)
    summary = evaluation.build_summary_table(tested, estimates, validation_scores)
    features = {name: system.feature_label for name, system in study.systems.items()}
    return {
        "summary": summary.assign(features=summary["method"].map(features)),
        "metrics": evaluation.build_fold_table(tested, chosen),
        "significance": evaluation.build_significance_table(
            tested, estimates, len(tested.rows) / train_count
        ),
        "predictions": evaluation.build_prediction_table(tested),
        "folds": _build_role_table(study),
        "learning_curves": build_log_table("history"),
        "search": build_log_table("trials"),
        "selected_features": _build_selection_table(study, records),
    } | audits.build_class_tables(tested)


def _format_hyperparameters(values: dict[str, Any]) -> dict[str, Any]:
    """Write lists as JSON, and keep a user's names apart from the tables' key columns."""
    return {
        f"grid.{key}" if key in ("method", "fold", "target") else key: (
            json.dumps(value) if isinstance(value, list) else value
        )
        for key, value in values.items()
    }


def _build_role_table(study: Study) -> pd.DataFrame:
    codes, speakers = pd.factorize(study.utterances.rows["speaker"], sort=True)
    tables = (
        pd.DataFrame(
            {
                "fold": fold.number,
                "speaker": speakers[np.unique(codes[fold.get_indices(role)])],
                "role": role,
            }
        )
        for fold in study.folds
        for role in ROLES
    )
    return pd.concat(tables)


def _build_selection_table(study: Study, records: Records) -> pd.DataFrame:
    rows = []
    for name, system in study.systems.items():
        if system.settings.feature_selection:
            names = study.utterances.list_feature_names(system.inputs["acoustic"])
            rows += [
                (name, fold, rank, column, names[column] if names else "")
                for fold, record in records[name].items()
                for rank, column in enumerate(record.selected_columns, start=1)
            ]
    return pd.DataFrame(rows, columns=["method", "fold", "rank", "column", "feature"])


def _describe_system(
    study: Study, system: SystemSpec, records: dict[int, FoldRecord]
) -> dict[str, Any]:
    inputs, versions = {}, defaultdict(set)
    for record in records.values():
        for library, values in record.selection.library_versions.items():
            versions[library].update(values)
    for modality, spec in system.inputs.items():
        sources = study.utterances.sources[spec]
        description: dict[str, Any] = {"label": spec.label, "kind": spec.kind}
        for source in sources:
            for library, value in (
                source.index.get_library_versions().items() if source.index else ()
            ):
                versions[library].update(value.split("/"))
        if spec.extractor and spec.extractor.model and sources[0].index:
            description |= {
                "revision": spec.extractor.model.revision,
                "precision": sources[0].index.get_precision(),
            }
        if spec.kind == "opensmile":
            items = read_features(sources)
            description["incomplete_count"] = sum(bool(np.isnan(i["values"]).any()) for i in items)
        if spec.word_vectors:
            vectors = study.utterances.load_word_vectors(spec)
            description["coverage"] = vectors.compute_coverage(study.utterances.read_texts())
        inputs[modality] = description
    return {
        "method": system.method,
        "feature_label": system.feature_label,
        "inputs": inputs,
        "library_versions": {name: "/".join(sorted(values)) for name, values in versions.items()},
    }


def _describe_errors(
    study: Study, tested: TestPredictions, name: str, texts: list[str]
) -> list[dict[str, Any]]:
    is_automatic, errors = study.utterances.find_automatic_texts(), []
    for error in audits.list_largest_errors(tested, name):
        row = tested.rows.iloc[error.pop("row")]
        context = {
            "id": row["id"],
            "text": texts[row["study_row"]],
            "automatic": is_automatic[row["study_row"]],
        }
        errors.append(context | error)
    return errors


def _convert_to_json(table: pd.DataFrame) -> dict[str, Any]:
    return json.loads(table.to_json(orient="split", index=False, double_precision=15))
