"""A pooling on encoders: the sum of their heads' scores, plus a network that learns the rest.

The network sees each encoder's scores and principal components, so a pooling can find a cue that
neither modality shows alone. Its output counts only as far as the validation speakers support it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from howsaid.experiment.dataset import LAYERS, Dataset
from howsaid.experiment.estimators.base import FittedModel, FoldData, Predictor, SelectionRecord
from howsaid.experiment.estimators.network import NetworkData, NetworkEstimator, run_ensemble
from howsaid.experiment.head.fitting import (
    Block,
    EncoderHead,
    add_heads,
    create_blocks,
    fit_heads,
    get_median_hyperparameter,
    load_head,
)
from howsaid.experiment.head.interaction import fit_interaction
from howsaid.experiment.head.layers import apply_projection
from howsaid.experiment.head.regression import sample_indices
from howsaid.experiment.preprocessing import prepare_sequences
from howsaid.experiment.spec import SystemSpec
from howsaid.models.prefixes import add_prefix, strip_prefix
from howsaid.models.spec import OFFSET_INPUT
from howsaid.targets.base import Target, compute_selection_score
from howsaid.training.inputs import Inputs, Sequences

# Weights above 1 serve a network whose best validation score came while its outputs were small.
RESIDUAL_WEIGHTS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
SCALING_PREFIX = "layers"


class ResidualEstimator(NetworkEstimator):
    """The heads are refitted on the validation speakers after selection; the network is not."""

    def fit_inputs(
        self,
        system: SystemSpec,
        folds: Sequence[FoldData],
        target: Target,
        records: Sequence[SelectionRecord] = (),
    ) -> list[NetworkData]:
        """Fit the heads of `system` on `folds`, and add their held-out scores to the inputs."""
        sequence_inputs = {m: s for m, s in system.inputs.items() if s.array_name != LAYERS}
        results = super().fit_inputs(replace(system, inputs=sequence_inputs), folds, target)
        for indices, block in create_blocks(system, folds, target):
            projections = {
                modality: features.fit_projection(sample_indices(block.shared_indices))
                for modality, features in block.features.items()
                if modality not in sequence_inputs
            }
            components = {
                modality: apply_projection(block.features[modality].sequences, projection)
                for modality, projection in projections.items()
            }
            fold_heads = self.fit_heads(system, block, target, records)
            for index, fold, heads in zip(indices, block.folds, fold_heads, strict=True):
                mixing = _fit_mixing(components, heads, fold, target)
                mixed = {name: values @ mixing[name] for name, values in components.items()}
                results[index] = _add_heads(results[index], system, block, fold, heads, mixed)
                for name, projection in projections.items():
                    results[index].predictor.tensors[f"{name}.projection"] = (
                        projection @ mixing[name]
                    )
        return results

    def fit_heads(
        self, system: SystemSpec, block: Block, target: Target, records: Sequence[SelectionRecord]
    ) -> list[dict[str, EncoderHead]]:
        """Return the heads of `system` for each fold of `block`. A final model has `records`."""
        return fit_heads(block, target, records)

    def complete_model(
        self, data: NetworkData, fold: FoldData, record: SelectionRecord, target: Target
    ) -> FittedModel:
        """Weight the trained network of `data` by what `fold`'s validation rows support."""
        offset = np.concatenate(data.validation[OFFSET_INPUT].arrays)
        residuals = run_ensemble(data.predictor, data.validation, target) - offset
        weight = select_residual_weight(offset, residuals.mean(0), fold.validation_labels, target)
        _scale_residual(data.predictor, weight)
        predictions = target.decode_outputs(offset + weight * residuals).mean(axis=0)
        record = replace(
            record,
            validation_score=compute_selection_score(target, fold.validation_labels, predictions),
            hyperparameters=record.hyperparameters | data.settings | {"residual_weight": weight},
        )
        return FittedModel(data.predictor, record, predictions)

    def fit_final_model(
        self, system: SystemSpec, data: FoldData, records: Sequence[SelectionRecord], target: Target
    ) -> Predictor:
        """Fit on `data` as a network does, with the median residual weight of `records`."""
        predictor = super().fit_final_model(system, data, records, target)
        _scale_residual(predictor, get_median_hyperparameter(records, "residual_weight"))
        return predictor

    def prepare_inputs(self, predictor: Predictor, dataset: Dataset) -> Inputs:
        """Scale `dataset`. Where the network takes an encoder's steps, its layers precede them."""
        scaling, inputs = _get_layer_scaling(predictor), {}
        for modality, array_name in predictor.inputs.items():
            source = scaling if array_name == LAYERS else predictor
            inputs[modality] = prepare_sequences(source, modality, dataset)
            if array_name != LAYERS and modality in scaling.inputs:
                layers = prepare_sequences(scaling, modality, dataset)
                inputs[modality] = _prepend_layers(layers, inputs[modality])
        return inputs

    def transform_inputs(self, predictor: Predictor, inputs: Inputs) -> Inputs:
        """Replace the encoders' layers in `inputs` by the network's inputs and the offset."""
        inputs, scores, components = dict(inputs), {}, {}
        for modality in _get_layer_scaling(predictor).inputs:
            head, layers = load_head(predictor, modality), inputs[modality]
            if predictor.inputs[modality] == LAYERS:
                projection = predictor.tensors[f"{modality}.projection"]
                components[modality] = apply_projection(layers, projection)
            else:
                layers, inputs[modality] = _split_layers(layers, len(head.weight))
            scores[modality] = head.compute_scores(layers)
        return inputs | _create_network_inputs(scores, components)


def select_residual_weight(
    offset: np.ndarray, residual: np.ndarray, labels: np.ndarray, target: Target
) -> float:
    """Return the least weight of `residual` whose loss is within a standard error of the best.

    Args:
        offset: The heads' summed scores for the validation rows.
        residual: The network's undecoded outputs for them, without `offset`.
        labels: Their labels.
        target: Selects the cross-entropy or the squared error.
    """
    outputs = offset + np.multiply.outer(RESIDUAL_WEIGHTS, residual)
    if target.is_categorical:
        losses = -(target.weight_labels(labels) * log_softmax(outputs, axis=-1)).sum(axis=-1)
    else:
        losses = np.nansum((outputs - labels) ** 2, axis=-1)
    excess = losses - losses[losses.mean(axis=1).argmin()]
    is_supported = excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(labels))
    return RESIDUAL_WEIGHTS[is_supported.argmax()]


def _fit_mixing(
    components: dict[str, np.ndarray], heads: dict[str, EncoderHead], fold: FoldData, target: Target
) -> dict[str, np.ndarray]:
    """Return matrices that keep `components` and, for two encoders, append their interaction."""
    mixing = {
        name: np.eye(values.shape[1], dtype=np.float32) for name, values in components.items()
    }
    if len(components) < 2:
        return mixing
    offset = np.sum([head.train_scores for head in heads.values()], axis=0)
    first, second = (values[fold.train_indices] for values in components.values())
    directions = fit_interaction(first, second, fold.train_labels - target.decode_outputs(offset))
    return {name: np.c_[mixing[name], d] for name, d in zip(mixing, directions, strict=True)}


def _add_heads(
    data: NetworkData,
    system: SystemSpec,
    block: Block,
    fold: FoldData,
    heads: dict[str, EncoderHead],
    components: dict[str, np.ndarray],
) -> NetworkData:
    """Return `data`, which holds only the sequence inputs of `system`, with `heads` added."""
    train = data.train | _create_network_inputs(
        {modality: head.train_scores for modality, head in heads.items()},
        {modality: values[fold.train_indices] for modality, values in components.items()},
    )
    validation = {}
    if len(fold.validation_indices):
        validation = data.validation | _create_network_inputs(
            {modality: head.validation_scores for modality, head in heads.items()},
            {modality: values[fold.validation_indices] for modality, values in components.items()},
        )
    inputs = {modality: spec.array_name for modality, spec in system.inputs.items()}
    predictor = add_heads(replace(data.predictor, inputs=inputs), heads)
    predictor.tensors.update(add_prefix(SCALING_PREFIX, block.scaling.tensors))
    predictor.details["streams"] |= dict.fromkeys(components, "encoded")
    chosen = {key: value for head in heads.values() for key, value in head.hyperparameters.items()}
    return NetworkData(predictor, train, validation, chosen)


def _create_network_inputs(
    scores: dict[str, np.ndarray], components: dict[str, np.ndarray]
) -> Inputs:
    vectors = {name: np.hstack([scores[name], values]) for name, values in components.items()}
    vectors[OFFSET_INPUT] = np.sum(list(scores.values()), axis=0)
    return {name: Sequences.from_unscaled(list(rows[:, None])) for name, rows in vectors.items()}


def _get_layer_scaling(predictor: Predictor) -> Predictor:
    """Return the part of `predictor` that scales the layers of its encoders."""
    names = [name for name in predictor.inputs if f"{name}.head.weight" in predictor.tensors]
    tensors = strip_prefix(SCALING_PREFIX, predictor.tensors)
    return replace(predictor, inputs=dict.fromkeys(names, LAYERS), tensors=tensors)


def _scale_residual(predictor: Predictor, weight: float) -> None:
    for seed in range(predictor.details["seed_count"]):
        for name in (f"seed{seed}.output.weight", f"seed{seed}.output.bias"):
            predictor.tensors[name] = weight * predictor.tensors[name]


def _prepend_layers(layers: Sequences, steps: Sequences) -> Sequences:
    """Join `layers` and `steps` to one input, so that feature noise reaches both."""
    return Sequences.from_unscaled(
        [
            np.vstack([layers.get_scaled(index).reshape(-1, steps.width), steps.get_scaled(index)])
            for index in range(len(steps))
        ]
    )


def _split_layers(joined: Sequences, feature_count: int) -> tuple[Sequences, Sequences]:
    """Invert `_prepend_layers`, for layers of `feature_count` values in all."""
    row_count = feature_count // joined.width
    return (
        Sequences.from_unscaled([array[:row_count].reshape(1, -1) for array in joined.arrays]),
        Sequences.from_unscaled([array[row_count:] for array in joined.arrays]),
    )
