"""Fine-tuning: an encoder's top layers are trained under the head of the frozen encoder.

A ridge fits its own training rows almost perfectly, which would leave no gradient. So a training
row's output starts at its held-out score, and the tuned layers learn to correct that.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import batched

import numpy as np
import torch
from transformers import AutoModel

from howsaid.device import lock_device, resolve_device, select_precision, use_single_thread
from howsaid.digests import compute_digest
from howsaid.errors import UserError
from howsaid.experiment.dataset import LAYERS, Dataset
from howsaid.experiment.estimators.base import FoldData, Predictor, SelectionRecord
from howsaid.experiment.estimators.residual import ResidualEstimator
from howsaid.experiment.estimators.ridge import RidgeEstimator
from howsaid.experiment.head.fitting import Block, EncoderHead, fit_heads, get_median_hyperparameter
from howsaid.experiment.head.layers import LinearHead
from howsaid.experiment.preprocessing import MAX_Z_SCORE
from howsaid.experiment.spec import SystemSpec
from howsaid.features import base as features
from howsaid.features.frozen import PretrainedExtractor
from howsaid.features.hub import find_model_directory
from howsaid.features.spec import ExtractorSpec
from howsaid.features.speech_networks import PackedNetwork, load_speech_network
from howsaid.models.prefixes import strip_prefix
from howsaid.models.pretrained import StockRunner, TopLayers, TunedHead, get_trainable_parameters
from howsaid.targets.base import Target
from howsaid.training.checkpoints import Arrays, Checkpoint
from howsaid.training.fine_tuning import (
    TuningSet,
    TuningSettings,
    convert_chunks,
    load_parameters,
    run_fine_tuning,
)
from howsaid.training.inputs import Inputs
from howsaid.training.modules import export_tensors, seed_generators
from howsaid.training.schedule import find_improvements, list_scores

INFERENCE_BATCH_SIZE = 32
# The relative difference from the cached statistics that rounding in bf16 can explain.
MAX_RELATIVE_ERROR = 0.1


class FineTuningMixin:
    """Makes an estimator with heads fine-tune its encoders, and predict with the tuned layers."""

    def fit_heads(
        self, system: SystemSpec, block: Block, target: Target, records: Sequence[SelectionRecord]
    ) -> list[dict[str, EncoderHead]]:
        """Fit the frozen heads on each fold of `block`, and fine-tune from there.

        With the `records` of other folds, each encoder trains for their median number of epochs.
        """
        fold_heads = fit_heads(block, target, records)
        with lock_device(resolve_device(system.settings.training.device)) as device:
            for modality in block.features:
                for fold, heads in zip(block.folds, fold_heads, strict=True):
                    heads[modality] = _tune_head(
                        system, block, fold, heads, modality, target, records, device
                    )
        return fold_heads

    def prepare_inputs(self, predictor: Predictor, dataset: Dataset) -> Inputs:
        """Run the tuned layers of `predictor` on `dataset`, and scale the result."""
        tuned = apply_tuned_layers(predictor, dataset)
        return super().prepare_inputs(predictor, tuned)  # type: ignore[misc]


class TunedRidgeEstimator(FineTuningMixin, RidgeEstimator):
    """One fine-tuned encoder."""


class TunedResidualEstimator(FineTuningMixin, ResidualEstimator):
    """A pooling whose encoders are fine-tuned, one after the other, before the network trains."""


@use_single_thread()
@torch.no_grad()
def apply_tuned_layers(predictor: Predictor, dataset: Dataset) -> Dataset:
    """Return `dataset` with the top layers' statistics recomputed by `predictor`'s weights."""
    # A process that trains or extracts on a GPU also predicts on it.
    device = f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_initialized() else "cpu"
    tuned_features = {}
    for modality, settings in predictor.details["tuned_encoders"].items():
        extractor = ExtractorSpec.from_dict(settings["extractor"])
        encoder, _ = load_top_layers(extractor, settings["lora_rank"], device)
        load_parameters(encoder, strip_prefix(f"{modality}.encoder", predictor.tensors))
        items = []
        for batch in batched(dataset.features[modality], INFERENCE_BATCH_SIZE, strict=False):
            for item, values in zip(batch, _compute_statistics(encoder, batch), strict=True):
                layers = item[LAYERS].astype(np.float32)
                layers.flat[-len(values) :] = values
                items.append({LAYERS: layers})
        tuned_features[modality] = items
    return replace(dataset, features=dataset.features | tuned_features)


@lru_cache(maxsize=2)
def load_top_layers(
    extractor: ExtractorSpec, lora_rank: int | None, device: str
) -> tuple[TopLayers, Arrays]:
    """Return the layers of `extractor` above its frozen ones, and their initial trainable weights.

    The module is on `device` and is shared between calls, so each user first loads its weights.
    """
    assert extractor.model and extractor.frozen_layer_count is not None
    first_layer, is_speech = extractor.frozen_layer_count, extractor.input_type == "audio"
    loader = PretrainedExtractor(extractor.name, find_model_directory(extractor.model))
    speech = load_speech_network(loader, device) if is_speech else None
    with seed_generators(0, 0):
        if isinstance(speech, PackedNetwork):
            run_layers = partial(speech.run_layers, first_layer=first_layer)
            encoder = TopLayers(speech.layers[first_layer:], run_layers, is_speech, lora_rank)
        else:
            network = speech.network if speech else loader.load_network(AutoModel, device)
            runner = StockRunner(network, first_layer, is_speech)
            encoder = TopLayers(runner.layers, runner, is_speech, lora_rank)
    return encoder, export_tensors(get_trainable_parameters(encoder))


def _tune_head(
    system: SystemSpec,
    block: Block,
    fold: FoldData,
    heads: dict[str, EncoderHead],
    modality: str,
    target: Target,
    records: Sequence[SelectionRecord],
    device: str,
) -> EncoderHead:
    """Fine-tune the encoder of `modality` on `fold`, so as to improve the sum of `heads`."""
    tuning, training = system.settings.fine_tuning, system.settings.training
    extractor, head, layers = (
        system.inputs[modality].extractor,
        heads[modality],
        block.features[modality],
    )
    assert tuning and extractor
    encoder, initial_weights = load_top_layers(extractor, tuning.lora_rank, device)
    load_parameters(encoder, initial_weights)
    items = fold.dataset.features[modality]
    _require_reproduced_layers(encoder, items[fold.train_indices[0]], extractor)
    top = slice(-len(encoder.layers) * layers.layer_width, None)
    initial_head = head.provisional.weight[top]
    frozen_scores = LinearHead(initial_head, 0 * head.provisional.bias).compute_scores

    def create_set(indices: np.ndarray, scores: list[np.ndarray]) -> TuningSet:
        sequences = layers.sequences.select_rows(indices)
        mean, std = sequences.mean[:, top], sequences.std[:, top]
        arrays = [array[:, top] for array in sequences.arrays]
        return TuningSet(
            [_split_states(items[index]) for index in indices],
            [mean[group] for group in sequences.groups],
            [std[group] for group in sequences.groups],
            np.sum(scores, axis=0),
            frozen_scores(replace(sequences, arrays=arrays, mean=mean, std=std)),
            fold.labels[indices],
        )

    name = f"{modality}_tuned_epochs"
    settings = TuningSettings(
        tuning.get_learning_rate(),
        tuning.max_epochs,
        get_median_hyperparameter(records, name) if records else tuning.max_epochs,
        training.batch_size,
        select_precision(device.partition(":")[0])
        if training.precision == "auto"
        else training.precision,
    )
    validation_scores = [other.validation_scores for other in heads.values()]
    # A final model's penalties and epochs come from the folds, so its directory does not name them.
    key = compute_digest(settings.epoch_count, [other.hyperparameters for other in heads.values()])
    result = run_fine_tuning(
        TunedHead(encoder, torch.tensor(initial_head, device=device), MAX_Z_SCORE),
        create_set(fold.train_indices, [other.train_scores for other in heads.values()]),
        None if records else create_set(fold.validation_indices, validation_scores),
        target,
        settings,
        fold.checkpoint_directory / f"{modality}-encoder-{key}",
    )
    head = replace(
        head,
        hyperparameters=head.hyperparameters | {name: _find_best_epoch(result)},
        history=result.history,
        torch_versions=result.torch_versions,
    )
    if not result.best_weights:
        return head
    weight = head.refitted.weight.copy()
    weight[top] += result.best_weights["weight"] - initial_head
    gain = 0 if records else result.validation_outputs - sum(validation_scores)
    return replace(
        head,
        refitted=LinearHead(weight, head.refitted.bias + result.best_weights["bias"]),
        validation_scores=head.validation_scores + gain,
        encoder_weights=strip_prefix("encoder", result.best_weights),
        encoder_settings={"extractor": extractor.to_dict(), "lora_rank": tuning.lora_rank},
    )


def _find_best_epoch(result: Checkpoint) -> int:
    return int(np.flatnonzero([True, *find_improvements(list_scores(result.history))[1:]])[-1])


def _split_states(item: features.Arrays) -> list[np.ndarray]:
    return np.split(item["states"], np.cumsum(item["chunk_lengths"])[:-1])


@torch.no_grad()
def _compute_statistics(encoder: TopLayers, items: Sequence[features.Arrays]) -> np.ndarray:
    device = next(encoder.parameters()).device
    return encoder(convert_chunks([_split_states(item) for item in items], device)).cpu().numpy()


def _require_reproduced_layers(
    encoder: TopLayers, item: features.Arrays, extractor: ExtractorSpec
) -> None:
    """Refuse an architecture whose untuned top layers do not give the statistics in `item`."""
    (actual,) = _compute_statistics(encoder, [item])
    expected = item[LAYERS].ravel()[-len(actual) :].astype(np.float32)
    if not np.linalg.norm(actual - expected) <= MAX_RELATIVE_ERROR * np.linalg.norm(expected):
        raise UserError(
            f"fine_tuning: the top layers of '{extractor.name}' cannot run without the layers "
            "below them. Set `layer_count: all`, or choose another encoder."
        )
