"""The learning rate schedule and the stopping rule, as functions of the validation scores."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

MAX_HALVINGS = 6

# A row for each epoch: seed, epoch, loss, validation_score and learning_rate.
History = list[dict[str, Any]]


class TrainingSettings(Protocol):
    """The fields of `howsaid.config.training.Training`, which needs Pydantic to be imported."""

    @property
    def batch_size(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...
    @property
    def halve_from_epoch(self) -> int: ...
    @property
    def max_epochs(self) -> int: ...
    @property
    def device(self) -> str: ...
    @property
    def precision(self) -> str: ...


def rank_score(score: float) -> float:
    """Return `score` as a sort key in which NaN is lowest."""
    return -math.inf if math.isnan(score) else score


def list_scores(history: History) -> list[float]:
    """Return the validation score of each epoch in `history`."""
    return [row["validation_score"] for row in history]


def find_improvements(scores: Sequence[float]) -> list[bool]:
    """Mark the `scores` that exceed all earlier ones. NaN never does.

    >>> find_improvements([math.nan, -0.5, -0.5, math.nan, 0.1])
    [False, True, False, False, True]
    """
    improvements, best_score = [], -math.inf
    for score in scores:
        improvements.append(score > best_score)
        best_score = max(best_score, rank_score(score))
    return improvements


def compute_learning_rate(scores: Sequence[float], settings: TrainingSettings) -> float | None:
    """Return the rate of the epoch after those with validation `scores`; None if training stops."""
    halving_count = find_improvements(scores)[settings.halve_from_epoch - 1 :].count(False)
    if len(scores) >= settings.max_epochs or halving_count >= MAX_HALVINGS:
        return None
    return settings.learning_rate / 2**halving_count
