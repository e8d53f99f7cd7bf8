"""Predicting with the encoder heads of format 1: a network on one ridge probe's scores a layer."""

import numpy as np

from howsaid.experiment.dataset import LAYERS
from howsaid.experiment.estimators.base import Predictor
from howsaid.experiment.estimators.network import NetworkEstimator
from howsaid.models.prefixes import strip_prefix
from howsaid.training.inputs import Inputs, Sequences


class ProbeEstimator(NetworkEstimator):
    """Only saved models use this estimator."""

    def transform_inputs(self, predictor: Predictor, inputs: Inputs) -> Inputs:
        """Replace each encoder input in `inputs` by its probes' scores."""
        return inputs | {
            name: _apply_probes(strip_prefix(f"{name}.probes", predictor.tensors), inputs[name])
            for name, array_name in predictor.inputs.items()
            if array_name == LAYERS
        }


def _apply_probes(tensors: dict[str, np.ndarray], sequences: Sequences) -> Sequences:
    weight = tensors["weight"]
    scores = [
        (sequences.get_scaled(index).reshape(len(weight), 1, -1) @ weight)[:, 0] + tensors["bias"]
        for index in range(len(sequences))
    ]
    return Sequences.from_unscaled([row.astype(np.float32).reshape(1, -1) for row in scores])
