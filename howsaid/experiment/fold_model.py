"""A fold's model. Test scores, noise curves and `howsaid predict` all predict through it."""

from dataclasses import dataclass

import numpy as np

from howsaid.experiment.dataset import Dataset
from howsaid.experiment.estimators.base import Predictor, create_estimator
from howsaid.targets.base import Target
from howsaid.training.inputs import Inputs

# Bounds the memory of dense TF-IDF rows, which take 80 kB each.
CHUNK_ROW_COUNT = 2000


@dataclass(frozen=True)
class FoldModel:
    """Predicts the mean of its `predictors`, mapped back by `label_scale` and `label_offset`.

    No two predictors share a modality.
    """

    target: Target
    predictors: list[Predictor]
    label_offset: np.ndarray
    label_scale: np.ndarray

    @property
    def is_scaled_by_speaker(self) -> bool:
        """Whether a prediction depends on the speaker's other recordings in the dataset."""
        return any(
            predictor.details["scaling"] == "speaker" and "acoustic" in predictor.inputs
            for predictor in self.predictors
        )

    def prepare_inputs(self, dataset: Dataset) -> Inputs:
        """Scale each modality of `dataset`."""
        inputs: Inputs = {}
        for predictor in self.predictors:
            inputs |= create_estimator(predictor.estimator).prepare_inputs(predictor, dataset)
        return inputs

    def predict_inputs(self, inputs: Inputs) -> np.ndarray:
        """Return (utterances, output_size) predictions for the result of `prepare_inputs`."""
        predictions = [
            create_estimator(predictor.estimator).predict_outputs(
                predictor, {name: inputs[name] for name in predictor.inputs}, self.target
            )
            for predictor in self.predictors
        ]
        return np.mean(predictions, axis=0, dtype=float) * self.label_scale + self.label_offset

    def predict_dataset(self, dataset: Dataset) -> np.ndarray:
        """Return (utterances, output_size) predictions for `dataset`."""
        size = max(len(dataset), 1) if self.is_scaled_by_speaker else CHUNK_ROW_COUNT
        chunks = [
            self.predict_inputs(self.prepare_inputs(dataset.select_rows(indices)))
            for start in range(0, len(dataset), size)
            for indices in [np.arange(start, min(start + size, len(dataset)))]
        ]
        return np.concatenate([np.empty((0, self.target.output_size)), *chunks])
