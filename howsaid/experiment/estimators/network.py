"""An ensemble of `nn.Module`s, built-in or a user's: the grid is swept and the best point kept."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from howsaid.experiment.dataset import Dataset
from howsaid.experiment.estimators.base import FittedModel, FoldData, Predictor, SelectionRecord
from howsaid.experiment.preprocessing import fit_preprocessing, holds_vectors, prepare_sequences
from howsaid.experiment.spec import SystemSpec
from howsaid.models.prefixes import add_prefix, strip_prefix
from howsaid.models.spec import ModelSpec, StreamKind, create_fusion_component, list_grid_keys
from howsaid.registry import ComponentSpec
from howsaid.targets.base import Target
from howsaid.training.inference import predict_outputs
from howsaid.training.inputs import Inputs, LabeledInputs
from howsaid.training.refit import train_with_schedules
from howsaid.training.search import SearchTask, search_hyperparameters


@dataclass(frozen=True)
class NetworkData:
    """All that precedes a fold's network.

    Attributes:
        predictor: The fitted preprocessing, without a network.
        train: The network's training inputs.
        validation: Its validation inputs; empty for a final model.
        settings: The hyperparameters that were chosen for the preprocessing.
    """

    predictor: Predictor
    train: Inputs
    validation: Inputs
    settings: dict[str, Any] = field(default_factory=dict)

    def create_model_spec(self, hyperparameters: Mapping[str, Any], target: Target) -> ModelSpec:
        """Describe the network for `target` at the grid point `hyperparameters`."""
        return _create_model_spec(self.predictor, self.train, hyperparameters, target)


class NetworkEstimator:
    """A subclass can put a fitted stage before the network by overriding the `_inputs` methods."""

    def fit_models(
        self, system: SystemSpec, folds: Sequence[FoldData], target: Target
    ) -> list[FittedModel]:
        """Search `system`'s grid on all `folds` at once, so that a trainer can stack them."""
        settings, prepared = system.settings, self.fit_inputs(system, folds, target)
        tasks = [
            SearchTask(
                [data.create_model_spec(p, target) for p in list_points(system, data.predictor)],
                LabeledInputs(data.train, fold.train_labels),
                LabeledInputs(data.validation, fold.validation_labels),
                fold.checkpoint_directory,
            )
            for fold, data in zip(folds, prepared, strict=True)
        ]
        results = search_hyperparameters(
            tasks, target, settings.training, settings.seeds, settings.search
        )
        models = []
        for fold, data, result in zip(folds, prepared, results, strict=True):
            chosen = dict(result.spec.hyperparameters)
            _store_ensemble(data.predictor, chosen, result.weights)
            versions = {"torch": result.torch_versions}
            record = SelectionRecord(
                result.validation_score, chosen, result.history, result.trials, versions
            )
            models.append(self.complete_model(data, fold, record, target))
        return models

    def fit_final_model(
        self, system: SystemSpec, data: FoldData, records: Sequence[SelectionRecord], target: Target
    ) -> Predictor:
        """Train the point that most `records` chose, on their median schedule."""
        (prepared,) = self.fit_inputs(system, [data], target, records)
        predictor = prepared.predictor
        keys = list_points(system, predictor)[0]
        records = [
            replace(record, hyperparameters={key: record.hyperparameters[key] for key in keys})
            for record in records
        ]
        chosen = find_commonest_point(records)
        schedule = compute_median_schedule([r for r in records if r.hyperparameters == chosen])
        weights = train_with_schedules(
            prepared.create_model_spec(chosen, target),
            LabeledInputs(prepared.train, data.train_labels),
            [schedule] * system.settings.seeds,
            target,
            system.settings.training,
        )
        _store_ensemble(predictor, chosen, weights)
        predictor.details["epoch_count"] = len(schedule)
        return predictor

    def prepare_inputs(self, predictor: Predictor, dataset: Dataset) -> Inputs:
        """Scale each modality of `dataset` as `predictor` does."""
        return {name: prepare_sequences(predictor, name, dataset) for name in predictor.inputs}

    def predict_outputs(self, predictor: Predictor, inputs: Inputs, target: Target) -> np.ndarray:
        """Return the mean of the seeds' predictions on `inputs`."""
        outputs = run_ensemble(predictor, self.transform_inputs(predictor, inputs), target)
        return target.decode_outputs(outputs).mean(axis=0)

    def fit_inputs(
        self,
        system: SystemSpec,
        folds: Sequence[FoldData],
        target: Target,
        records: Sequence[SelectionRecord] = (),
    ) -> list[NetworkData]:
        """Fit all that precedes the network on each of `folds`. A final model has `records`."""
        return [_fit_fold_inputs(system, fold, target) for fold in folds]

    def transform_inputs(self, predictor: Predictor, inputs: Inputs) -> Inputs:
        """Map scaled `inputs` to what the network takes."""
        return inputs

    def complete_model(
        self, data: NetworkData, fold: FoldData, record: SelectionRecord, target: Target
    ) -> FittedModel:
        """Return the model of `fold`, once the chosen ensemble is in the predictor of `data`."""
        return FittedModel(data.predictor, record)


def run_ensemble(predictor: Predictor, inputs: Inputs, target: Target) -> np.ndarray:
    """Return `predictor`'s undecoded (seeds, utterances, outputs) for the network's `inputs`."""
    details = predictor.details
    spec = _create_model_spec(predictor, inputs, details["hyperparameters"], target)
    weights = [strip_prefix(f"seed{i}", predictor.tensors) for i in range(details["seed_count"])]
    return predict_outputs(spec, weights, inputs)


def _fit_fold_inputs(system: SystemSpec, fold: FoldData, target: Target) -> NetworkData:
    predictor = fit_preprocessing(system, fold, target)
    if system.is_user_model:
        predictor.details["reference"] = system.method
    else:
        streams = {name: _get_stream_kind(system, name, fold.dataset) for name in system.inputs}
        predictor.details.update(pooling=system.method, streams=streams)
    train, validation = (
        {name: prepare_sequences(predictor, name, rows) for name in system.inputs if len(rows)}
        for rows in (fold.train, fold.validation)
    )
    return NetworkData(predictor, train, validation)


def _create_model_spec(
    predictor: Predictor, inputs: Inputs, hyperparameters: Mapping[str, Any], target: Target
) -> ModelSpec:
    details = predictor.details
    if "reference" in details:
        component = ComponentSpec(details["reference"])
    else:
        component = create_fusion_component(details["pooling"], details["streams"])
    sizes = {name: sequences.width for name, sequences in inputs.items()}
    return ModelSpec(component, sizes, target.output_size, hyperparameters)


def list_points(system: SystemSpec, predictor: Predictor) -> list[dict[str, Any]]:
    """Return `system`'s grid points, over the keys that shape `predictor`'s network."""
    if system.is_user_model:
        return system.list_grid_points()
    return system.list_grid_points(
        list_grid_keys(system.method, list(predictor.details["streams"].values()))
    )


def find_commonest_point(records: Sequence[SelectionRecord]) -> dict[str, Any]:
    """Return the hyperparameters that most `records` chose; a tie goes to the earliest fold."""
    counts = Counter(json.dumps(record.hyperparameters) for record in records)
    return json.loads(counts.most_common(1)[0][0])


def compute_median_schedule(records: Sequence[SelectionRecord]) -> list[float]:
    """Return each epoch's median learning rate in `records`, up to their median best epoch."""
    history = pd.concat(pd.DataFrame(r.history).assign(fold=i) for i, r in enumerate(records))
    history = history.fillna({"validation_score": -np.inf}).reset_index(drop=True)
    best_epochs = history["epoch"][history.groupby(["fold", "seed"])["validation_score"].idxmax()]
    rates = history.groupby("epoch")["learning_rate"].median()
    return rates.loc[1 : np.ceil(best_epochs.median())].tolist()


def _get_stream_kind(system: SystemSpec, modality: str, dataset: Dataset) -> StreamKind:
    spec = system.inputs[modality]
    return "encoded" if holds_vectors(dataset, modality, spec.array_name) else spec.stream_kind


def _store_ensemble(
    predictor: Predictor, hyperparameters: dict[str, Any], weights: list[dict[str, np.ndarray]]
) -> None:
    predictor.details.update(hyperparameters=hyperparameters, seed_count=len(weights))
    for seed, arrays in enumerate(weights):
        predictor.tensors.update(add_prefix(f"seed{seed}", arrays))
