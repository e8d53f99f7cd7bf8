"""Hyperparameter search on validation data: the whole grid, or successive halving."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from howsaid.models.spec import ModelSpec
from howsaid.targets.base import Target, compute_selection_score, get_selection_metric
from howsaid.training.base import Trainer, TrainingRun
from howsaid.training.checkpoints import Arrays, read_checkpoint, write_checkpoint
from howsaid.training.cost import Workload
from howsaid.training.halving import RUNGS, compute_rung_score
from howsaid.training.inputs import LabeledInputs
from howsaid.training.schedule import History, TrainingSettings, list_scores, rank_score
from howsaid.training.trainers import open_trainer


@dataclass(frozen=True)
class SearchTask:
    """One fold's search.

    Attributes:
        candidates: The grid. Ties go to the earlier candidate.
        train: The training set.
        validation: The set on which epochs and candidates are selected.
        checkpoint_directory: Holds checkpoints of these data, this target and these settings only.
    """

    candidates: list[ModelSpec]
    train: LabeledInputs
    validation: LabeledInputs
    checkpoint_directory: Path


@dataclass(frozen=True)
class SearchResult:
    """The candidate whose seed ensemble has the best validation score.

    Attributes:
        spec: That candidate.
        weights: The state dict of each seed's best epoch.
        validation_score: The ensemble's score.
        history: A row for each seed and epoch of `spec`.
        trials: A row for each candidate: its hyperparameters, `validation_score`, `epochs` and
            `dropped`. A dropped candidate's score is its first seed's best up to its rung.
        torch_versions: The versions of torch that trained `weights`.
    """

    spec: ModelSpec
    weights: list[Arrays]
    validation_score: float
    history: History
    trials: list[dict[str, Any]]
    torch_versions: list[str]


@dataclass
class Trial:
    """A candidate's runs, one for each seed, and their result."""

    runs: list[TrainingRun]
    validation_score: float = np.nan
    epoch_count: int = 0
    is_dropped: bool = False


def search_hyperparameters(
    tasks: Sequence[SearchTask],
    target: Target,
    settings: TrainingSettings,
    seed_count: int,
    strategy: Literal["grid", "halving"],
) -> list[SearchResult]:
    """Train what the checkpoint directories lack, and return a result for each task.

    Args:
        tasks: The folds. They advance together, so that a trainer can stack them.
        target: Gives the loss and the selection metric.
        settings: The schedule, device and precision. `auto` is resolved on this machine.
        seed_count: The size of each candidate's ensemble.
        strategy: "halving" drops the worst candidates at each of RUNGS.

    Raises:
        UserError: If a training diverges, or a user's module fails.
    """
    grids = [[_create_trial(task, spec, seed_count) for spec in task.candidates] for task in tasks]
    if not tasks:
        return []
    candidates, train = tasks[0].candidates, tasks[0].train
    sizes = (len(tasks), seed_count, len(train.labels))
    with open_trainer(
        Workload(candidates, *sizes, train.mean_lengths, settings, strategy)
    ) as trainer:
        for rung in RUNGS if strategy == "halving" else ():
            contests = [
                (remaining, survivor_count)
                for trials in grids
                if len(remaining := _list_remaining_trials(trials))
                > (survivor_count := rung.count_survivors(len(trials)))
            ]
            runs = [trial.runs[0] for remaining, _ in contests for trial in remaining]
            _advance_runs(trainer, runs, target, settings, rung.epoch)
            for remaining, survivor_count in contests:
                _prune_trials(remaining, survivor_count, rung.epoch)
        runs = [
            run
            for trials in grids
            for trial in _list_remaining_trials(trials)
            for run in trial.runs
        ]
        _advance_runs(trainer, runs, target, settings, settings.max_epochs)
    return [
        _select_trial(trials, task.validation.labels, target)
        for task, trials in zip(tasks, grids, strict=True)
    ]


def _create_trial(task: SearchTask, spec: ModelSpec, seed_count: int) -> Trial:
    readable = "-".join(f"{key}{value}" for key, value in sorted(spec.hyperparameters.items()))
    readable = re.sub(r"[^\w.-]+", "_", readable, flags=re.ASCII)[:100] or "model"
    name = f"{readable}-{hashlib.sha256(spec.key.encode()).hexdigest()[:12]}"
    stems = [task.checkpoint_directory / f"{name}-seed{seed}" for seed in range(seed_count)]
    return Trial(
        [TrainingRun(spec, seed, task.train, task.validation, s) for seed, s in enumerate(stems)]
    )


def _list_remaining_trials(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if not trial.is_dropped]


def _read_history(run: TrainingRun) -> History:
    return read_checkpoint(run.checkpoint_stem, include_weights=False).history


def _advance_runs(
    trainer: Trainer,
    runs: list[TrainingRun],
    target: Target,
    settings: TrainingSettings,
    max_epoch: int,
) -> None:
    """Train and store those `runs` that are neither finished nor past `max_epoch`."""
    pending_runs = [
        run
        for run in runs
        if len(history := _read_history(run)) < max_epoch
        and run.get_learning_rate(history, settings) is not None
    ]
    metric_label = target.metrics[get_selection_metric(target)].label
    for run, checkpoint in trainer.train_models(pending_runs, target, max_epoch):
        assert run.checkpoint_stem is not None
        write_checkpoint(checkpoint, run.checkpoint_stem)
        print(
            f"{run.description}: {'paused' if checkpoint.last_weights else 'finished'} after epoch "
            f"{len(checkpoint.history)}, best validation {metric_label} "
            f"{max(list_scores(checkpoint.history), key=rank_score):.3f}",
            flush=True,
        )


def _prune_trials(trials: list[Trial], survivor_count: int, epoch: int) -> None:
    """Drop all but the best `survivor_count` of `trials`.

    No epoch after `epoch` is read, so checkpoints of earlier searches change no decision.
    """
    histories = [(trial, list_scores(_read_history(trial.runs[0]))[:epoch]) for trial in trials]
    histories.sort(key=lambda item: -compute_rung_score(item[1]))
    for trial, scores in histories[survivor_count:]:
        trial.validation_score = max(scores, key=rank_score)
        trial.epoch_count, trial.is_dropped = len(scores), True


def _select_trial(trials: list[Trial], labels: np.ndarray, target: Target) -> SearchResult:
    for trial in _list_remaining_trials(trials):
        checkpoints = [
            read_checkpoint(r.checkpoint_stem, include_weights=False) for r in trial.runs
        ]
        outputs = np.stack([checkpoint.validation_outputs for checkpoint in checkpoints])
        predictions = target.decode_outputs(outputs).mean(axis=0)
        trial.validation_score = compute_selection_score(target, labels, predictions)
        trial.epoch_count = sum(len(checkpoint.history) for checkpoint in checkpoints)
    best = max(_list_remaining_trials(trials), key=lambda trial: rank_score(trial.validation_score))
    checkpoints = [read_checkpoint(run.checkpoint_stem) for run in best.runs]
    return SearchResult(
        best.runs[0].spec,
        [checkpoint.best_weights for checkpoint in checkpoints],
        best.validation_score,
        [row for checkpoint in checkpoints for row in checkpoint.history],
        [
            {
                **trial.runs[0].spec.hyperparameters,
                "validation_score": trial.validation_score,
                "epochs": trial.epoch_count,
                "dropped": trial.is_dropped,
            }
            for trial in trials
        ],
        sorted({version for checkpoint in checkpoints for version in checkpoint.torch_versions}),
    )
