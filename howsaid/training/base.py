"""The contract of a trainer, and the bookkeeping that all trainers share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from howsaid.errors import UserError
from howsaid.models.spec import ModelSpec
from howsaid.targets.base import Target, compute_selection_score
from howsaid.training.checkpoints import Checkpoint
from howsaid.training.inputs import LabeledInputs
from howsaid.training.schedule import (
    History,
    TrainingSettings,
    compute_learning_rate,
    find_improvements,
    list_scores,
)


@dataclass(frozen=True, eq=False)
class TrainingRun:
    """One training: a model, a seed and a fold.

    Attributes:
        spec: The model.
        seed: Determines the initial weights, the order of the data and any dropout.
        train: The training set.
        validation: The set whose score drives the schedule; None with `learning_rates`.
        checkpoint_stem: The path, without suffix, of a checkpoint to resume from if it exists.
        learning_rates: A fixed rate for each epoch, instead of the schedule.
    """

    spec: ModelSpec
    seed: int
    train: LabeledInputs
    validation: LabeledInputs | None = None
    checkpoint_stem: Path | None = None
    learning_rates: Sequence[float] | None = None

    @property
    def description(self) -> str:
        """The model, hyperparameters and seed, for messages."""
        component, values = self.spec.component, {**self.spec.hyperparameters, "seed": self.seed}
        name = component.options.get("pooling") if component.is_builtin else None
        arguments = ", ".join(f"{key}={value}" for key, value in values.items())
        return f"'{name or component.reference}' ({arguments})"

    def get_learning_rate(self, history: History, settings: TrainingSettings) -> float | None:
        """Return the rate of the epoch after `history`; None if the training is finished."""
        if self.learning_rates is None:
            return compute_learning_rate(list_scores(history), settings)
        is_finished = len(history) >= len(self.learning_rates)
        return None if is_finished else float(self.learning_rates[len(history)])


class Trainer(Protocol):
    def train_models(
        self, runs: Sequence[TrainingRun], target: Target, max_epoch: int | None = None
    ) -> Iterator[tuple[TrainingRun, Checkpoint]]:
        """Train each of `runs` on `target` until it finishes or has completed epoch `max_epoch`.

        Yields each run with its checkpoint as soon as it stops, in any order.

        Raises:
            UserError: If a training diverges, or a user's module fails.
        """


def record_epoch(
    run: TrainingRun,
    checkpoint: Checkpoint,
    target: Target,
    learning_rate: float,
    loss: float,
    validation_outputs: np.ndarray | None,
    has_finite_weights: bool,
) -> bool:
    """Append an epoch of `run` to `checkpoint`, and return whether to keep its weights as the best.

    Until an epoch has a defined validation score, the last one is the best.

    Raises:
        UserError: If `loss` or `validation_outputs` is not finite, or without `has_finite_weights`.
    """
    epoch = len(checkpoint.history) + 1
    is_finite = {
        "the loss": math.isfinite(loss),
        "a weight": has_finite_weights,
        "a validation output": validation_outputs is None or np.isfinite(validation_outputs).all(),
    }
    if quantity := next((name for name, value in is_finite.items() if not value), None):
        remedy = "the features" if run.spec.component.is_builtin else "the module and the features"
        raise UserError(
            f"training of {run.description} diverged: {quantity} is NaN or infinite at epoch "
            f"{epoch} (learning_rate={learning_rate:g}). Lower training.learning_rate, and check "
            f"{remedy} for NaN or infinite values."
        )
    score = math.nan
    if run.validation is not None and validation_outputs is not None:
        predictions = target.decode_outputs(validation_outputs)
        score = compute_selection_score(target, run.validation.labels, predictions)
    checkpoint.history.append(
        {
            "seed": run.seed,
            "epoch": epoch,
            "loss": loss,
            "validation_score": score,
            "learning_rate": learning_rate,
        }
    )
    checkpoint.torch_versions = sorted({*checkpoint.torch_versions, str(torch.__version__)})
    improvements = find_improvements(list_scores(checkpoint.history))
    is_best = improvements[-1] or not any(improvements)
    if is_best and validation_outputs is not None:
        checkpoint.validation_outputs = validation_outputs
    return is_best
