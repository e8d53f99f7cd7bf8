"""A trainer for any module: one model at a time, with batches collated on the host."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from howsaid.device import use_single_thread
from howsaid.errors import UserError
from howsaid.models.functional import apply_rmsprop
from howsaid.registry import report_component_errors
from howsaid.targets.base import Target
from howsaid.training.base import TrainingRun, record_epoch
from howsaid.training.batches import draw_training_batches
from howsaid.training.checkpoints import Checkpoint, read_checkpoint
from howsaid.training.inference import compute_outputs
from howsaid.training.modules import (
    collate_model_batch,
    create_model,
    export_tensors,
    run_model,
    seed_generators,
)
from howsaid.training.schedule import TrainingSettings


@dataclass(frozen=True)
class SequentialTrainer:
    """Trains with the schedule of `settings`, on the torch `device`, in `precision`."""

    settings: TrainingSettings
    device: str = "cpu"
    precision: str = "fp32"

    def train_models(
        self, runs: Sequence[TrainingRun], target: Target, max_epoch: int | None = None
    ) -> Iterator[tuple[TrainingRun, Checkpoint]]:
        """See `Trainer.train_models`."""
        for run in runs:
            with report_component_errors(run.spec.component.reference), use_single_thread():
                checkpoint = self._train_model(run, target, max_epoch)
            yield run, checkpoint

    def _train_model(self, run: TrainingRun, target: Target, max_epoch: int | None) -> Checkpoint:
        checkpoint = read_checkpoint(run.checkpoint_stem)
        model = create_model(run.spec, run.seed, checkpoint.last_weights).to(self.device)
        square_averages = {
            name: torch.tensor(array, device=self.device)
            for name, array in checkpoint.square_averages.items()
        }
        checkpoint.last_weights, checkpoint.square_averages = {}, {}
        while (rate := run.get_learning_rate(checkpoint.history, self.settings)) is not None:
            epoch = len(checkpoint.history) + 1
            if max_epoch is not None and epoch > max_epoch:
                checkpoint.last_weights = export_tensors(model.state_dict())
                checkpoint.square_averages = export_tensors(square_averages)
                break
            with seed_generators(run.seed, epoch, self.device):
                loss = self._train_epoch(run, model, square_averages, target, epoch, rate)
                outputs = None
                if run.validation is not None:
                    (outputs,) = compute_outputs(
                        [model], run.spec, run.validation.inputs, self.device, self.precision
                    )
            is_finite = all(model.get_parameter(n).sum().isfinite() for n in square_averages)
            if record_epoch(run, checkpoint, target, rate, loss, outputs, is_finite):
                checkpoint.best_weights = export_tensors(model.state_dict())
        return checkpoint

    def _train_epoch(
        self,
        run: TrainingRun,
        model: nn.Module,
        square_averages: dict[str, Tensor],
        target: Target,
        epoch: int,
        learning_rate: float,
    ) -> float:
        """Return the mean loss over the batches."""
        model.train()
        parameters = dict(model.named_parameters())
        labels = target.weight_labels(run.train.labels)
        batches = draw_training_batches(len(labels), self.settings.batch_size, run.seed, epoch)
        # Summed on the device, since reading a loss at each step would stall a GPU.
        total_loss = torch.zeros((), device=self.device)
        for indices in batches:
            batch = collate_model_batch(model, run.spec, run.train.inputs, indices, self.device)
            outputs = run_model(model, run.spec, batch, self.precision)
            if not outputs.requires_grad:
                raise UserError(
                    f"the outputs of {run.description} depend on no trainable parameter. Check "
                    "requires_grad, and that forward calls neither detach() nor NumPy."
                )
            loss = target.compute_loss(outputs, torch.from_numpy(labels[indices]).to(self.device))
            loss.backward()
            total_loss += loss.detach()
            # The next step then reuses this step's memory, which is in the CPU's cache.
            del batch, outputs, loss
            _update_parameters(parameters, square_averages, learning_rate)
        return total_loss.item() / len(batches)


@torch.no_grad()
def _update_parameters(
    parameters: dict[str, nn.Parameter], square_averages: dict[str, Tensor], learning_rate: float
) -> None:
    """Apply and clear the gradients. Frozen and unused parameters have none."""
    for name, parameter in parameters.items():
        if (gradient := parameter.grad) is None:
            continue
        if name not in square_averages:
            square_averages[name] = parameter.new_zeros(parameter.shape)
        gradient = gradient.to_dense() if gradient.is_sparse else gradient
        apply_rmsprop(parameter, square_averages[name], gradient, learning_rate)
        parameter.grad = None
