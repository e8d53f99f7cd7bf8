"""The training loop for an encoder's top layers: AdamW, with a checkpoint after each epoch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from howsaid.device import use_single_thread
from howsaid.errors import UserError
from howsaid.models.prefixes import add_prefix, strip_prefix
from howsaid.models.pretrained import TunedHead, get_trainable_parameters
from howsaid.targets.base import Target, compute_selection_score
from howsaid.training.batches import draw_training_batches
from howsaid.training.checkpoints import Arrays, Checkpoint, read_checkpoint, write_checkpoint
from howsaid.training.modules import export_tensors
from howsaid.training.schedule import find_improvements, list_scores

WARMUP_SHARE, MAX_GRADIENT_NORM = 0.1, 1.0
# The head's learning rate times its number of features, which bounds a step's effect on an output.
HEAD_STEP_SIZE = 0.05
DRIFT_SAMPLE_SIZE = 256


@dataclass(frozen=True)
class TuningSet:
    """Utterances for fine-tuning. Each field has one entry for each.

    Attributes:
        chunks: The input of the first tuned layer, as (frames, width) for each chunk.
        mean: The mean of the tuned layers' statistics, by which they are standardized.
        std: Their standard deviation.
        outputs: The frozen system's outputs, to which the change of the tuned head is added.
        frozen_scores: The scores of the untuned head.
        labels: The labels.
    """

    chunks: Sequence[Sequence[np.ndarray]]
    mean: Sequence[np.ndarray]
    std: Sequence[np.ndarray]
    outputs: np.ndarray
    frozen_scores: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class TuningSettings:
    """The learning rate rises and then falls to 0 at `max_epochs`; `epoch_count` may be lower."""

    learning_rate: float
    max_epochs: int
    epoch_count: int
    batch_size: int
    precision: str


@use_single_thread()
def run_fine_tuning(
    model: TunedHead,
    train: TuningSet,
    validation: TuningSet | None,
    target: Target,
    settings: TuningSettings,
    checkpoint_stem: Path,
) -> Checkpoint:
    """Train `model` from the last checkpoint on, and return the finished one.

    Its `best_weights` are the trainable parameters after the best epoch, or without `validation`
    after the last, and a `bias` for the outputs. They are empty for epoch 0, the untuned model.

    Args:
        model: The untuned model, on its device.
        train: The training set.
        validation: The set on which the epoch is chosen.
        target: Gives the loss and the selection metric.
        settings: The schedule.
        checkpoint_stem: The checkpoint's path, without a suffix.

    Raises:
        UserError: If the loss is not finite.
    """
    state, parameters = read_checkpoint(checkpoint_stem), get_trainable_parameters(model)
    groups = list(get_trainable_parameters(model.encoder).values()), [model.weight]
    optimizer = torch.optim.AdamW([{"params": group} for group in groups], weight_decay=0)
    if state.last_weights:
        load_parameters(model, state.last_weights)
        _load_optimizer(optimizer, parameters, state.square_averages)
    for epoch in range(len(state.history), settings.epoch_count + 1):
        loss, rate = _run_epoch(model, optimizer, train, target, settings, epoch)
        outputs, score = state.validation_outputs, math.nan
        weights = {}
        if epoch:
            bias = -_estimate_drift(model, train, target, settings)
            weights = export_tensors(parameters) | {"bias": bias}
        if validation:
            outputs, indices = validation.outputs, np.arange(len(validation.labels))
            if epoch:
                outputs = outputs + _compute_changes(model, validation, indices, settings) + bias
            predictions = target.decode_outputs(outputs)
            score = compute_selection_score(target, validation.labels, predictions)
        row = {"seed": 0, "epoch": epoch, "loss": loss, "validation_score": score}
        state.history.append(row | {"learning_rate": rate})
        state.torch_versions = sorted({*state.torch_versions, str(torch.__version__)})
        if not epoch or not validation or find_improvements(list_scores(state.history))[-1]:
            state.best_weights, state.validation_outputs = weights, outputs
        if epoch or not settings.epoch_count:
            is_paused = epoch < settings.epoch_count
            state.last_weights = weights if is_paused else {}
            state.square_averages = _export_optimizer(optimizer, parameters) if is_paused else {}
            write_checkpoint(state, checkpoint_stem)
        summary = f"loss {loss:.3f}" if epoch else "untuned"
        summary += f", validation score {score:.3f}" if validation else ""
        print(f"Fine-tuning epoch {epoch}: {summary}", flush=True)
    return state


@torch.no_grad()
def load_parameters(module: nn.Module, arrays: Arrays) -> None:
    """Set each trainable parameter of `module` to its entry in `arrays`."""
    for name, parameter in get_trainable_parameters(module).items():
        parameter.copy_(torch.tensor(arrays[name]))


def convert_chunks(
    utterances: Sequence[Sequence[np.ndarray]], device: torch.device
) -> list[list[Tensor]]:
    """Copy the chunks of each of `utterances` to float32 tensors on `device`."""
    return [[torch.tensor(c, device=device).float() for c in chunks] for chunks in utterances]


def _run_epoch(
    model: TunedHead,
    optimizer: torch.optim.Optimizer,
    train: TuningSet,
    target: Target,
    settings: TuningSettings,
    epoch: int,
) -> tuple[float, float]:
    """Return the mean loss and the mean learning rate. Epoch 0 trains nothing."""
    if not epoch:
        return math.nan, 0.0
    labels = torch.tensor(target.weight_labels(train.labels), device=model.weight.device)
    batches = draw_training_batches(len(labels), settings.batch_size, 0, epoch)
    peak_rates = settings.learning_rate, HEAD_STEP_SIZE / len(model.weight)
    losses, rates = [], []
    for step, indices in enumerate(batches):
        progress = (epoch - 1 + (step + 0.5) / len(batches)) / settings.max_epochs
        factor = min(progress / WARMUP_SHARE, (1 - progress) / (1 - WARMUP_SHARE))
        for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
            group["lr"] = factor * peak_rate
        optimizer.zero_grad()
        outputs = labels.new_tensor(train.outputs[indices]) + _run_batch(
            model, train, indices, settings
        )
        loss = target.compute_loss(outputs, labels[indices])
        loss.backward()
        norm = nn.utils.clip_grad_norm_(get_trainable_parameters(model).values(), MAX_GRADIENT_NORM)
        if not (loss + norm).isfinite():
            raise UserError(
                f"the loss or its gradient is not finite in fine-tuning epoch {epoch} "
                f"(learning_rate={settings.learning_rate}); lower fine_tuning.learning_rate."
            )
        optimizer.step()
        losses.append(loss.item())
        rates.append(factor * settings.learning_rate)
    return float(np.mean(losses)), float(np.mean(rates))


def _run_batch(
    model: TunedHead, data: TuningSet, indices: np.ndarray, settings: TuningSettings
) -> Tensor:
    """Return the change that tuning has made to the outputs of `data` at `indices`."""
    device = model.weight.device
    mean, std, frozen_scores = (
        torch.tensor(np.array([values[index] for index in indices], np.float32), device=device)
        for values in (data.mean, data.std, data.frozen_scores)
    )
    utterances = convert_chunks([data.chunks[index] for index in indices], device)
    with torch.autocast(device.type, torch.bfloat16, enabled=settings.precision == "bf16"):
        return model(utterances, mean, std) - frozen_scores


@torch.no_grad()
def _compute_changes(
    model: TunedHead, data: TuningSet, indices: np.ndarray, settings: TuningSettings
) -> np.ndarray:
    batches = np.array_split(indices, math.ceil(len(indices) / settings.batch_size))
    return torch.cat([_run_batch(model, data, batch, settings) for batch in batches]).cpu().numpy()


def _estimate_drift(
    model: TunedHead, train: TuningSet, target: Target, settings: TuningSettings
) -> np.ndarray:
    """Return the mean change of the outputs on a sample of `train`, with classes weighted equally.

    This shift varies with the last few batches, and would win an epoch by suiting a few speakers.
    """
    indices = np.random.default_rng(0).permutation(len(train.labels))[:DRIFT_SAMPLE_SIZE]
    weights = target.weight_labels(train.labels[indices]).sum(1) if target.is_categorical else None
    return np.average(_compute_changes(model, train, indices, settings), axis=0, weights=weights)


def _export_optimizer(
    optimizer: torch.optim.Optimizer, parameters: dict[str, nn.Parameter]
) -> Arrays:
    arrays: Arrays = {}
    for name, parameter in parameters.items():
        arrays |= add_prefix(name, export_tensors(optimizer.state[parameter]))
    return arrays


def _load_optimizer(
    optimizer: torch.optim.Optimizer, parameters: dict[str, nn.Parameter], arrays: Arrays
) -> None:
    for name, parameter in parameters.items():
        optimizer.state[parameter] = {
            key: torch.tensor(array, device="cpu" if key == "step" else parameter.device)
            for key, array in strip_prefix(name, arrays).items()
        }
