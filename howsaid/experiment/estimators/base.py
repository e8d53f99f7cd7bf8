"""The Estimator contract, its data, and the registry of estimators."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from howsaid.experiment.dataset import Dataset
from howsaid.experiment.spec import SystemSpec
from howsaid.registry import load_component
from howsaid.targets.base import Target
from howsaid.training.inputs import Inputs

# Saved models store these names. The modules are imported on use, since some load large libraries.
ESTIMATORS = {
    "network": "howsaid.experiment.estimators.network:NetworkEstimator",
    "ridge": "howsaid.experiment.estimators.ridge:RidgeEstimator",
    "residual": "howsaid.experiment.estimators.residual:ResidualEstimator",
    "fine_tuning": "howsaid.experiment.estimators.fine_tuning:TunedRidgeEstimator",
    "tuned_residual": "howsaid.experiment.estimators.fine_tuning:TunedResidualEstimator",
    "probes": "howsaid.experiment.estimators.probes:ProbeEstimator",
    "baseline": "howsaid.experiment.estimators.baseline:BaselineEstimator",
}
# The estimators that fit an encoder's head without a network, and all that fit one.
HEAD_ONLY_ESTIMATORS = ("ridge", "fine_tuning")
HEAD_ESTIMATORS = (*HEAD_ONLY_ESTIMATORS, "residual", "tuned_residual")


@dataclass(frozen=True, eq=False)
class FoldData:
    """What may be fitted on in one fold.

    Attributes:
        dataset: Shared by all folds of a job. Only the rows at `refit_indices` may be used.
        labels: For each row of `dataset`, normalized by the training rows; NaN for test rows.
        train_indices: Includes augmented copies.
        validation_indices: Original recordings only. Empty for a final model.
        checkpoint_directory: Named by this fold's training and validation data and the settings.
        shared_indices: Those of `train_indices` that every fold of its block trains on.
        source_indices: For each row, the row of its original recording.
    """

    dataset: Dataset
    labels: np.ndarray
    train_indices: np.ndarray
    validation_indices: np.ndarray
    checkpoint_directory: Path
    shared_indices: np.ndarray | None = None
    source_indices: np.ndarray | None = None

    @property
    def refit_indices(self) -> np.ndarray:
        """The training and validation rows, and the augmented copies of both."""
        return np.flatnonzero(~np.isnan(self.labels).all(axis=1))

    @cached_property
    def train(self) -> Dataset:
        return self.dataset.select_rows(self.train_indices)

    @cached_property
    def validation(self) -> Dataset:
        return self.dataset.select_rows(self.validation_indices)

    @property
    def train_labels(self) -> np.ndarray:
        return self.labels[self.train_indices]

    @property
    def validation_labels(self) -> np.ndarray:
        return self.labels[self.validation_indices]


@dataclass(frozen=True)
class Predictor:
    """An estimator's fitted state, as it is saved.

    Attributes:
        estimator: A key of `ESTIMATORS`.
        inputs: The array name of each modality.
        details: JSON-serializable settings.
        tensors: Weights and preprocessing statistics.
    """

    estimator: str
    inputs: dict[str, str]
    details: dict[str, Any]
    tensors: dict[str, np.ndarray]


@dataclass(frozen=True)
class SelectionRecord:
    """How a fold's model was chosen.

    Attributes:
        validation_score: The target's selection metric on the validation rows.
        hyperparameters: The chosen values.
        history: For the chosen networks, a row for each seed and epoch.
        trials: A row for each candidate.
        library_versions: The versions of each library that trained it.
    """

    validation_score: float
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    trials: list[dict[str, Any]] = field(default_factory=list)
    library_versions: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class FittedModel:
    """A fold's predictor and the record of its selection.

    An estimator that refits on the validation rows gives `validation_predictions` from before.
    """

    predictor: Predictor
    record: SelectionRecord
    validation_predictions: np.ndarray | None = None


class Estimator(Protocol):
    """Fits a system and predicts with it. It has no state, and is built without arguments."""

    def fit_models(
        self, system: SystemSpec, folds: Sequence[FoldData], target: Target
    ) -> list[FittedModel]:
        """Fit `system` on each of a job's `folds`, which come together so that they can stack."""

    def fit_final_model(
        self, system: SystemSpec, data: FoldData, records: Sequence[SelectionRecord], target: Target
    ) -> Predictor:
        """Fit `system` on `data` without validation, as the folds' `records` chose."""

    def prepare_inputs(self, predictor: Predictor, dataset: Dataset) -> Inputs:
        """Return the scaled features of `dataset`. Feature noise is added to these."""

    def predict_outputs(self, predictor: Predictor, inputs: Inputs, target: Target) -> np.ndarray:
        """Return decoded (utterances, output_size) predictions, on the normalized label scale."""


def create_estimator(name: str) -> Estimator:
    """Import and build the estimator that is registered as `name`."""
    return load_component(ESTIMATORS[name])()
