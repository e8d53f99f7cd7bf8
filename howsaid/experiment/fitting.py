"""A training job: fit a system on some folds, then predict their test speakers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from howsaid.device import prepare_process
from howsaid.errors import UserError
from howsaid.experiment.dataset import Dataset, load_dataset, read_features
from howsaid.experiment.estimators.base import FoldData, SelectionRecord, create_estimator
from howsaid.experiment.fold_model import FoldModel
from howsaid.experiment.head.blocks import find_shared_rows
from howsaid.experiment.model_io import load_fold_model, save_fold_model
from howsaid.experiment.records import FoldRecord, read_fold_record, write_fold_record
from howsaid.experiment.spec import FINAL_FOLD, Study, SystemSpec, TrainingJob, find_model_path
from howsaid.storage import write_atomically
from howsaid.targets.base import compute_selection_score


@contextmanager
def name_system_in_errors(study: Study, system: SystemSpec) -> Iterator[None]:
    """Prefix each problem of a UserError with `study` and `system`."""
    try:
        yield
    except UserError as error:
        prefix = f"fusion.{study.name}, system '{system.name}'"
        raise UserError(*(f"{prefix}: {problem}" for problem in error.problems)) from error


def run_training_job(study: Study, job: TrainingJob) -> None:
    """Write a model for each fold of `job`, and a record with its test predictions."""
    prepare_process()
    with name_system_in_errors(study, job.system), write_atomically(job.path) as directory:
        directory.mkdir()
        if job.system.components:
            _combine_components(study, job, directory)
        elif FINAL_FOLD in job.checkpoint_directories:
            _fit_final_model(study, job, directory)
        else:
            _fit_folds(study, job, directory)


def _load_training_data(study: Study, system: SystemSpec) -> tuple[Dataset, np.ndarray]:
    """Return the study's rows and their augmented copies, with the source row of each."""
    dataset = load_dataset(study.utterances, system.inputs)
    source_indices = [np.arange(len(dataset))]
    for copy in study.augmented_sets.get(system.name, ()):
        source_indices.append(copy.rows.index.to_numpy())
        acoustic = read_features(copy.sources[system.inputs["acoustic"]])
        dataset = dataset.append_copy(source_indices[-1], acoustic)
    return dataset, np.concatenate(source_indices)


def _create_fold_data(
    study: Study,
    dataset: Dataset,
    source_indices: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    checkpoint_directory: Path,
) -> tuple[FoldData, FoldModel]:
    """Return a fold's data, and its model without predictors.

    `rows` holds the study's training rows, its validation rows and the block's shared rows.
    """
    labels, (train, validation, shared) = study.utterances.labels.values, rows
    offset, scale = study.target.fit_label_scaling(labels[train])
    visible = np.full_like(labels, np.nan)
    for indices in (train, validation):
        visible[indices] = (labels[indices] - offset) / scale
    data = FoldData(
        dataset,
        visible[source_indices],
        np.flatnonzero(np.isin(source_indices, train)),
        validation,
        checkpoint_directory,
        np.flatnonzero(np.isin(source_indices, shared)),
        source_indices,
    )
    return data, FoldModel(study.target, [], offset, scale)


def _fit_folds(study: Study, job: TrainingJob, directory: Path) -> None:
    assert job.system.estimator
    dataset, source_indices = _load_training_data(study, job.system)
    folds = [study.folds[number - 1] for number in job.checkpoint_directories]
    shared_rows = find_shared_rows(study.folds)
    prepared = [
        _create_fold_data(
            study,
            dataset,
            source_indices,
            (fold.get_indices("train"), fold.get_indices("validation"), shared_rows[fold.number]),
            job.checkpoint_directories[fold.number],
        )
        for fold in folds
    ]
    estimator = create_estimator(job.system.estimator)
    fitted_models = estimator.fit_models(job.system, [data for data, _ in prepared], study.target)
    for fold, (data, model), fitted in zip(folds, prepared, fitted_models, strict=True):
        model = replace(model, predictors=[fitted.predictor])
        if fitted.validation_predictions is None:
            validation = model.predict_dataset(data.validation)
        else:
            validation = fitted.validation_predictions * model.label_scale + model.label_offset
        test = model.predict_dataset(dataset.select_rows(fold.get_indices("test")))
        if not np.isfinite(test).all():
            raise UserError(
                f"the predictions for the test set of fold {fold.number} are not finite."
            )
        columns = fitted.predictor.tensors.get("acoustic.columns", np.empty(0)).tolist()
        _write_fold(
            directory, fold.number, model, FoldRecord(fitted.record, validation, test, columns)
        )


def _fit_final_model(study: Study, job: TrainingJob, directory: Path) -> None:
    assert job.system.estimator
    dataset, source_indices = _load_training_data(study, job.system)
    all_rows = np.arange(len(study.utterances.rows))
    checkpoint_directory = job.checkpoint_directories[FINAL_FOLD]
    data, model = _create_fold_data(
        study, dataset, source_indices, (all_rows, all_rows[:0], all_rows), checkpoint_directory
    )
    records = [read_fold_record(job.dependencies[0], fold.number).selection for fold in study.folds]
    estimator = create_estimator(job.system.estimator)
    predictor = estimator.fit_final_model(job.system, data, records, study.target)
    save_fold_model(replace(model, predictors=[predictor]), directory / f"{FINAL_FOLD}.safetensors")


def _combine_components(study: Study, job: TrainingJob, directory: Path) -> None:
    for number in job.checkpoint_directories:
        models = [load_fold_model(find_model_path(paths, number)) for paths in job.dependencies]
        model = replace(models[0], predictors=[p for part in models for p in part.predictors])
        if number == FINAL_FOLD:
            save_fold_model(model, directory / f"{number}.safetensors")
            continue
        records = [read_fold_record(paths, number) for paths in job.dependencies]
        validation = np.mean([record.validation_predictions for record in records], axis=0)
        test = np.mean([record.test_predictions for record in records], axis=0)
        labels = study.utterances.labels.values[study.folds[number - 1].get_indices("validation")]
        versions = {k: v for r in records for k, v in r.selection.library_versions.items()}
        score = compute_selection_score(study.target, labels, validation)
        selection = SelectionRecord(score, library_versions=versions)
        columns = [column for record in records for column in record.selected_columns]
        _write_fold(directory, number, model, FoldRecord(selection, validation, test, columns))


def _write_fold(directory: Path, number: int, model: FoldModel, record: FoldRecord) -> None:
    save_fold_model(model, directory / f"{number}.safetensors")
    write_fold_record(record, directory / f"{number}.json")
    print(f"Fold {number}: validation score {record.selection.validation_score:.3f}", flush=True)
