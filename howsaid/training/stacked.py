"""A trainer for GPUs: models with the same trunk train as one stack, on data on the device."""

import gc
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from howsaid.models.functional import use_precision
from howsaid.models.spec import get_stacking_key
from howsaid.targets.base import Target
from howsaid.training.base import TrainingRun, record_epoch
from howsaid.training.batches import draw_training_batches, split_inference_batches
from howsaid.training.checkpoints import Checkpoint, read_checkpoint
from howsaid.training.cost import MAX_STACK_SIZE
from howsaid.training.device_dataset import PADDING_EXAMPLE, BatchShape, DeviceDataset
from howsaid.training.graphs import GraphCache, ShapeBuckets
from howsaid.training.schedule import TrainingSettings
from howsaid.training.sequential import SequentialTrainer
from howsaid.training.stack import ModelStack

DISABLE_GRAPHS_VARIABLE = "HOWSAID_DISABLE_GRAPHS"


class StackedTrainer:
    """Trains with the schedule of `settings`, on the torch `device`, in `precision`.

    Each model gets the batches that SequentialTrainer would give it, so their results differ by
    rounding alone. Models that cannot be stacked are passed to that trainer.
    """

    def __init__(self, settings: TrainingSettings, device: str, precision: str = "fp32") -> None:
        self.settings, self.device, self.precision = settings, device, precision
        self.fallback = SequentialTrainer(settings, device, precision)
        self.dataset: DeviceDataset | None = None

    def train_models(
        self, runs: Sequence[TrainingRun], target: Target, max_epoch: int | None = None
    ) -> Iterator[tuple[TrainingRun, Checkpoint]]:
        """See `Trainer.train_models`."""
        groups: dict[str | None, list[TrainingRun]] = defaultdict(list)
        for run in runs:
            groups[get_stacking_key(run.spec)].append(run)
        yield from self.fallback.train_models(groups.pop(None, []), target, max_epoch)
        for group in groups.values():
            yield from self._train_group(group, target, max_epoch)

    def _train_group(
        self, runs: list[TrainingRun], target: Target, max_epoch: int | None
    ) -> Iterator[tuple[TrainingRun, Checkpoint]]:
        """Train `runs` in stacks of even size. Running out of memory halves that size."""
        pending, max_size = list(runs), MAX_STACK_SIZE
        while pending and max_size:
            size = math.ceil(len(pending) / math.ceil(len(pending) / max_size))
            try:
                for run, checkpoint in self._train_stack(pending[:size], target, max_epoch):
                    pending.remove(run)
                    yield run, checkpoint
                continue
            except torch.OutOfMemoryError:
                print(f"Out of GPU memory with a stack of {size} models; halving it.", flush=True)
            # Outside the handler, whose traceback holds the stack's tensors.
            max_size, self.dataset = size // 2, None
            gc.collect()
            torch.cuda.empty_cache()
        # This keeps the features on the host, so it needs less memory than a stack of one.
        yield from self.fallback.train_models(pending, target, max_epoch)

    def _train_stack(
        self, runs: list[TrainingRun], target: Target, max_epoch: int | None
    ) -> Iterator[tuple[TrainingRun, Checkpoint]]:
        states = []
        for run in sorted(runs, key=lambda run: run.spec.key):
            checkpoint = read_checkpoint(run.checkpoint_stem)
            if self._get_learning_rate(run, checkpoint, max_epoch) is None:
                yield run, checkpoint
            else:
                states.append((run, checkpoint))
        if not states:
            return
        runs, checkpoints = [run for run, _ in states], [checkpoint for _, checkpoint in states]
        dataset, stack = (
            self._load_dataset(runs, target),
            ModelStack(runs, checkpoints, self.device),
        )
        for checkpoint in checkpoints:
            checkpoint.last_weights, checkpoint.square_averages = {}, {}
        runner = EpochRunner(stack, dataset, runs, self.settings.batch_size)
        while True:
            rates = [self._get_learning_rate(*state, max_epoch) for state in states]
            is_active = np.array([rate is not None for rate in rates])
            for index in np.flatnonzero(~is_active).tolist():
                run, checkpoint = states[index]
                checkpoint.best_weights = stack.export_arrays(index, "best_weights")
                if run.get_learning_rate(checkpoint.history, self.settings) is not None:
                    checkpoint.last_weights = stack.export_arrays(index, "last_weights")
                    checkpoint.square_averages = stack.export_arrays(index, "square_averages")
                yield run, checkpoint
            if not is_active.any():
                return
            if not is_active.all():
                states = list(compress(states, is_active))
                # Release the graphs before the tensors that they use.
                del runner
                stack.select_models(is_active)
                runner = EpochRunner(
                    stack, dataset, [run for run, _ in states], self.settings.batch_size
                )
            active_rates = [rate for rate in rates if rate is not None]
            epochs = [len(checkpoint.history) + 1 for _, checkpoint in states]
            with use_precision(self.precision):
                losses, outputs = runner.run_epoch(epochs, active_rates)
            results = zip(active_rates, losses, outputs, stack.find_finite_models(), strict=True)
            is_best = [
                record_epoch(run, checkpoint, target, *result)
                for (run, checkpoint), result in zip(states, results, strict=True)
            ]
            stack.save_best_weights(np.array(is_best))

    def _get_learning_rate(
        self, run: TrainingRun, checkpoint: Checkpoint, max_epoch: int | None
    ) -> float | None:
        if max_epoch is not None and len(checkpoint.history) >= max_epoch:
            return None
        return run.get_learning_rate(checkpoint.history, self.settings)

    def _load_dataset(self, runs: list[TrainingRun], target: Target) -> DeviceDataset:
        """Upload the data of `runs`, unless the previous stack's data includes it."""
        datasets = {id(data): data for run in runs for data in (run.train, run.validation) if data}
        modalities = runs[0].spec.input_sizes.keys()
        if (
            self.dataset is None
            or self.dataset.target is not target
            or self.dataset.sequences.keys() != modalities
            or not datasets.keys() <= self.dataset.first_examples.keys()
        ):
            self.dataset = None
            self.dataset = DeviceDataset(list(datasets.values()), modalities, target, self.device)
        return self.dataset


class EpochRunner:
    """Runs epochs of a `stack` of the models of `runs`, with batches of at most `batch_size`."""

    def __init__(
        self, stack: ModelStack, dataset: DeviceDataset, runs: list[TrainingRun], batch_size: int
    ) -> None:
        self.stack, self.dataset, self.runs, self.batch_size = stack, dataset, runs, batch_size
        self.multiples = stack.trunk.module.length_multiples
        self.buckets, self.graphs = ShapeBuckets(), None
        if stack.device != "cpu" and os.environ.get(DISABLE_GRAPHS_VARIABLE, "0") in ("", "0"):
            # Cached memory cannot be returned to the driver during a capture.
            torch.cuda.empty_cache()
            self.graphs = GraphCache()
        # A graph reads and writes these tensors at fixed addresses.
        self.examples = torch.empty(0, dtype=torch.int64, device=stack.device)
        self.learning_rates = torch.zeros(len(runs), device=stack.device)
        self.total_losses = torch.zeros(len(runs), device=stack.device)

        self.validation_batches = [
            (run.validation, split_inference_batches(run.validation.inputs))
            if run.validation
            else (run.train, [np.empty(0, int)])
            for run in runs
        ]
        self.validation_schedule = dataset.create_schedule(self.validation_batches)

    def run_epoch(
        self, epochs: list[int], learning_rates: list[float]
    ) -> tuple[list[float], list[np.ndarray | None]]:
        """Train each model for its entry of `epochs` and `learning_rates`, and validate it.

        The host waits for the device only at the end.

        Returns:
            Each model's mean loss, and its validation outputs if it has a validation set.
        """
        draw_batches = cache(draw_training_batches)
        batch_lists = [
            (run.train, draw_batches(len(run.train.labels), self.batch_size, run.seed, epoch))
            for run, epoch in zip(self.runs, epochs, strict=True)
        ]
        schedule = self.dataset.create_schedule(batch_lists)
        shapes = self.buckets.assign_shapes(self.dataset.compute_shapes(schedule, self.multiples))
        steps, validation_steps = (
            torch.from_numpy(examples).to(self.stack.device)
            for examples in (schedule, self.validation_schedule)
        )
        self.learning_rates.copy_(torch.tensor(learning_rates))
        self.total_losses.zero_()
        # The shape is the same in every epoch, so only the first one allocates.
        self.examples.resize_(steps.shape[1:])
        for examples, shape in zip(steps, shapes, strict=True):
            self.examples.copy_(examples)
            if self.graphs:
                self.graphs.run_step(self._train_step, shape)
            else:
                self._train_step(shape)
        outputs = self._compute_validation_outputs(validation_steps)
        losses = self.total_losses.cpu().numpy() / [len(batches) for _, batches in batch_lists]
        return losses.tolist(), outputs

    def _train_step(self, shape: BatchShape) -> None:
        batch = self.dataset.gather_batch(self.examples, shape, self.multiples)
        outputs, labels = self.stack.compute_outputs(batch), self.dataset.labels[self.examples]
        losses = self.dataset.target.compute_loss(outputs, labels)
        # A model with a smaller training set is idle in the last steps of an epoch.
        has_batch = self.examples[:, 0] != PADDING_EXAMPLE
        self.stack.update_weights(losses, self.learning_rates * has_batch)
        self.total_losses += losses.detach() * has_batch

    @torch.no_grad()
    def _compute_validation_outputs(self, steps: Tensor) -> list[np.ndarray | None]:
        schedule = self.validation_schedule
        if not schedule.size:
            return [None] * len(self.runs)
        shapes = self.dataset.compute_shapes(schedule, self.multiples).tolist()
        step_outputs = [
            self.stack.compute_outputs(self.dataset.gather_batch(examples, shape, self.multiples))
            for examples, shape in zip(steps, shapes, strict=True)
        ]
        outputs = torch.stack(step_outputs).cpu().numpy()
        return [
            outputs[:, model][schedule[:, model] != PADDING_EXAMPLE] if run.validation else None
            for model, run in enumerate(self.runs)
        ]
