"""The rungs of successive halving. Imports no torch, so that planning can estimate their cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from howsaid.training.schedule import rank_score


@dataclass(frozen=True)
class Rung:
    """Each remaining candidate's first seed trains to `epoch`; `fraction` of the grid is kept."""

    epoch: int
    fraction: float

    def count_survivors(self, candidate_count: int) -> int:
        """Return how many of a grid's `candidate_count` candidates pass this rung."""
        return math.ceil(self.fraction * candidate_count)


RUNGS = (Rung(2, 1 / 2), Rung(4, 1 / 4), Rung(6, 1 / 8), Rung(8, 1 / 16))


def compute_rung_score(scores: Sequence[float]) -> float:
    """Average the two best `scores`: on one validation speaker, the maximum alone is noisy.

    >>> compute_rung_score([0.25, 0.75, math.nan, 0.5])
    0.625
    """
    best_scores = sorted(score for score in scores if not math.isnan(score))[-2:]
    return sum(best_scores) / len(best_scores) if best_scores else rank_score(math.nan)
