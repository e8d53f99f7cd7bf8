"""Several FusionModels as one, with a leading model axis on each parameter and buffer."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import compress, groupby
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from howsaid.models.batch import Batch, SequenceBatch
from howsaid.models.functional import apply_rmsprop
from howsaid.models.fusion import FusionModel
from howsaid.training.base import TrainingRun
from howsaid.training.checkpoints import ARRAY_GROUPS, Arrays, Checkpoint
from howsaid.training.modules import create_model, export_tensors


class StackedPart:
    """The trunk of all models in a stack, or the head of consecutive models with one spec.

    Attributes:
        module: A FusionModel in which this part's tensors are those of `last_weights`.
        is_member: For each model of the stack, whether it has this part.
        tensors: The stacked tensors, by a name in ARRAY_GROUPS and then by name.
    """

    def __init__(
        self,
        module: FusionModel,
        is_trunk: bool,
        checkpoints: Sequence[Checkpoint],
        is_member: np.ndarray,
        device: str,
    ) -> None:
        self.module, self.is_member = deepcopy(module).to(device), is_member
        self.tensors: dict[str, dict[str, Tensor]] = {}
        for group in ARRAY_GROUPS:
            states = [getattr(checkpoint, group) for checkpoint in compress(checkpoints, is_member)]
            self.tensors[group] = {
                name: torch.from_numpy(np.stack([state[name] for state in states])).to(device)
                for name in states[0]
                if (name.partition(".")[0] in module.modalities) == is_trunk
            }
        self._bind_weights()

    def select_models(self, is_kept: np.ndarray) -> None:
        """Remove the models of the stack for which `is_kept` is false."""
        indices = torch.from_numpy(np.flatnonzero(is_kept[self.is_member]))
        self.is_member = self.is_member[is_kept]
        for tensors in self.tensors.values():
            for name, tensor in tensors.items():
                indices = indices.to(tensor.device)
                tensors[name] = tensor.detach()[indices]
        self._bind_weights()

    def _bind_weights(self) -> None:
        weights = self.tensors["last_weights"]
        for name in weights:
            if name in self.tensors["square_averages"]:
                weights[name] = nn.Parameter(weights[name])
            path, _, attribute = name.rpartition(".")
            setattr(self.module.get_submodule(path), attribute, weights[name])


class ModelStack:
    """The models of `runs` on `device`, in the state of their `checkpoints`.

    The runs have one stacking key, and those with one spec are adjacent. An empty checkpoint stands
    for the run's initial state.
    """

    def __init__(
        self, runs: Sequence[TrainingRun], checkpoints: Sequence[Checkpoint], device: str
    ) -> None:
        # Folds share the initial weights of a seed.
        unique_runs = {(run.spec.key, run.seed): run for run in runs}
        modules = {
            key: cast(FusionModel, create_model(run.spec, run.seed))
            for key, run in unique_runs.items()
        }
        initial_states = {key: _create_initial_state(module) for key, module in modules.items()}
        states = [
            checkpoint if checkpoint.history else initial_states[run.spec.key, run.seed]
            for run, checkpoint in zip(runs, checkpoints, strict=True)
        ]
        self.device, self.heads = device, []
        for key, group in groupby(runs, lambda run: run.spec.key):
            module = modules[key, next(group).seed]
            is_member = np.array([run.spec.key == key for run in runs])
            self.heads.append(StackedPart(module, False, states, is_member, device))
        self.trunk = StackedPart(module, True, states, np.ones(len(runs), bool), device)

    @property
    def parts(self) -> list[StackedPart]:
        return [self.trunk, *self.heads]

    @property
    def head_sizes(self) -> list[int]:
        """The number of models that have each head."""
        return [int(head.is_member.sum()) for head in self.heads]

    def compute_outputs(self, batch: Batch) -> Tensor:
        """Return (models, batch_size, output_size) outputs for each model's part of `batch`."""
        head_inputs: list[Batch] = [{} for _ in self.heads]
        for modality, states in self.trunk.module.run_trunk(batch).items():
            parts = (tensor.split(self.head_sizes) for tensor in (states.values, states.lengths))
            for inputs, values, lengths in zip(head_inputs, *parts, strict=True):
                inputs[modality] = SequenceBatch(values, replace(states.layout, lengths=lengths))
        pairs = zip(self.heads, head_inputs, strict=True)
        return torch.cat([head.module.run_head(inputs) for head, inputs in pairs])

    def update_weights(self, losses: Tensor, learning_rates: Tensor) -> None:
        """Take an RMSprop step on each model's entry of `losses`, at its `learning_rates` entry."""
        part_rates = [learning_rates, *learning_rates.split(self.head_sizes)]
        updates = [
            (part.tensors["last_weights"][name], square_average, rates)
            for part, rates in zip(self.parts, part_rates, strict=True)
            for name, square_average in part.tensors["square_averages"].items()
        ]
        gradients = torch.autograd.grad(losses.sum(), [update[0] for update in updates])
        with torch.no_grad():
            for (weight, square_average, rates), gradient in zip(updates, gradients, strict=True):
                apply_rmsprop(weight, square_average, gradient, rates)

    @torch.no_grad()
    def find_finite_models(self) -> np.ndarray:
        """Return for each model whether all its weights are finite."""
        trunk_sums, *head_sums = (
            torch.stack([w.flatten(1).sum(1) for w in part.tensors["last_weights"].values()]).sum(0)
            for part in self.parts
        )
        return (trunk_sums + torch.cat(head_sums)).isfinite().cpu().numpy()

    @torch.no_grad()
    def save_best_weights(self, is_best: np.ndarray) -> None:
        """Copy the last weights to the best weights of the models for which `is_best` is true."""
        for part in self.parts:
            indices = torch.from_numpy(np.flatnonzero(is_best[part.is_member])).to(self.device)
            for name, weight in part.tensors["last_weights"].items():
                part.tensors["best_weights"][name][indices] = weight[indices]

    def export_arrays(self, model: int, group: str) -> Arrays:
        """Return the arrays of `group`, a name in ARRAY_GROUPS, for the model at index `model`."""
        return export_tensors(
            {
                name: tensor[int(part.is_member[:model].sum())]
                for part in self.parts
                if part.is_member[model]
                for name, tensor in part.tensors[group].items()
            }
        )

    def select_models(self, is_kept: np.ndarray) -> None:
        """Remove the models for which `is_kept` is false."""
        self.heads = [head for head in self.heads if is_kept[head.is_member].any()]
        for part in self.parts:
            part.select_models(is_kept)


def _create_initial_state(module: nn.Module) -> Checkpoint:
    weights = export_tensors(module.state_dict())
    square_averages = {
        name: np.zeros_like(weights[name])
        for name, parameter in module.named_parameters()
        if parameter.requires_grad
    }
    return Checkpoint(best_weights=weights, last_weights=weights, square_averages=square_averages)
