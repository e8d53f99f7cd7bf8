"""Each feature's score, with the threshold, the two requirements and the stability of its rank."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from howsaid.pfc.binning import Binning
from howsaid.pfc.criterion import (
    compute_cdf,
    compute_divergence,
    compute_separation,
    find_best_cut,
)
from howsaid.pfc.design import EXCLUDED, Design, combine_codes
from howsaid.pfc.feature_set import FeatureSet
from howsaid.pfc.pairs import compute_histograms
from howsaid.pfc.resampling import PERMUTATION_COUNT, draw_permuted_labels, draw_speaker_halves

SIGNIFICANCE_LEVEL = 0.05
STABILITY_TOP_COUNT = 20


@dataclass(frozen=True, eq=False)
class Ranking:
    """The result of `rank_features`.

    Attributes:
        table: One row per feature, in the feature set's order.
        threshold: The score above which a feature can be prosodic.
        half_count: The number of speaker halves on which the ranks were recomputed.
    """

    table: pd.DataFrame
    threshold: float
    half_count: int


def rank_features(
    features: FeatureSet, design: Design, binning: Binning, threshold: float | None
) -> Ranking:
    """Compute all pair statistics in one pass over the features.

    Args:
        features: The features of the utterances of `design`.
        design: The labels.
        binning: The bins of the distance histograms.
        threshold: A fixed threshold, or None to derive it from label permutations.
    """
    labelings = _build_labelings(design, with_permutations=threshold is None)
    offsets = np.cumsum([len(rows) for rows in labelings.values()])[:-1]
    stacked = np.concatenate(list(labelings.values()))
    blocks, half_scores = [], []
    max_permuted_scores = np.zeros(len(labelings["permuted"]))
    for edges, stacked_counts in compute_histograms(features, stacked, binning):
        counts = dict(zip(labelings, np.split(stacked_counts, offsets, axis=1), strict=True))
        blocks.append(_compute_statistics(edges, counts, binning))
        permuted_scores = _score_counts(counts["permuted"], counts["all"], binning)
        max_permuted_scores = np.maximum(max_permuted_scores, permuted_scores.max(axis=0))
        half_scores.append(_score_counts(counts["half_prosody"], counts["half_all"], binning))

    table = pd.DataFrame(
        {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    )
    table["p"] = np.nan
    if threshold is None:
        null_scores = max_permuted_scores.reshape(-1, PERMUTATION_COUNT).max(axis=0)
        sample_size = PERMUTATION_COUNT + 1
        threshold = float(np.sort(null_scores)[-round(SIGNIFICANCE_LEVEL * sample_size)])
        table["p"] = (1 + (null_scores >= table[["pfc"]].to_numpy()).sum(axis=1)) / sample_size
    table["prosodic"] = (table["pfc"] > threshold) & (table["further"] > 0.5)
    table = table.assign(
        **_summarize_ranks(np.concatenate(half_scores)), missing=features.count_missing_values()
    )
    return Ranking(table, threshold, len(labelings["half_all"]))


def _build_labelings(design: Design, with_permutations: bool) -> dict[str, np.ndarray]:
    """Return the (labelings, utterances) codes whose same-class pairs are counted, by purpose."""
    prosody, known = design.prosody.codes, design.known_speaker_design
    halves = draw_speaker_halves(known.speaker)
    halves = halves[
        [len(known.speaker) > 1 and np.ptp(known.prosody.codes[half]) > 0 for half in halves]
    ]
    empty = np.empty((0, len(prosody)), np.int32)
    labelings = {
        "all": np.zeros_like(prosody)[None],
        "prosody": prosody[None],
        "known_all": design.expand_known_codes(np.zeros_like(known.speaker.codes)[None]),
        "speaker": design.expand_known_codes(known.speaker.codes[None]),
        "permuted": np.concatenate(draw_permuted_labels(design)) if with_permutations else empty,
        "half_all": design.expand_known_codes(np.where(halves, 0, EXCLUDED)),
        "half_prosody": design.expand_known_codes(np.where(halves, known.prosody.codes, EXCLUDED)),
    }
    if design.content:
        labelings["content"] = design.content.codes[None]
        labelings["both"] = combine_codes(prosody, design.content.codes)[None]
    return labelings


def _score_counts(same: np.ndarray, total: np.ndarray, binning: Binning) -> np.ndarray:
    return compute_divergence(same, total - same, binning)


def _compute_statistics(
    edges: np.ndarray, counts: dict[str, np.ndarray], binning: Binning
) -> dict[str, np.ndarray]:
    total, same = counts["all"][:, 0], counts["prosody"][:, 0]
    different = total - same
    cut_indices = find_best_cut(same, different)

    def get_cut_values(values: np.ndarray) -> np.ndarray:
        return values[np.arange(len(cut_indices)), cut_indices]

    def compare_histograms(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return their divergence, or NaN if the design has no pair of one kind."""
        has_both_kinds = first.any(axis=1) & second.any(axis=1)
        return np.where(has_both_kinds, compute_divergence(first, second, binning), np.nan)

    if "content" in counts:
        same_content, same_both = counts["content"][:, 0], counts["both"][:, 0]
        strict_same, strict_different = same - same_both, same_content - same_both
    else:
        same_content = strict_same = strict_different = np.zeros_like(same)
    same_speaker = counts["speaker"][:, 0]
    return {
        "pfc": compute_divergence(same, different, binning),
        "further": compute_separation(same, different),
        "cut": get_cut_values(edges),
        "x1": get_cut_values(compute_cdf(same)),
        "x2": (1 - get_cut_values(compute_cdf(different))).clip(min=0),
        "strict_pfc": compare_histograms(strict_same, strict_different),
        "strict_further": compute_separation(strict_same, strict_different),
        "strict_x1": get_cut_values(compute_cdf(strict_same)),
        "strict_x2": (1 - get_cut_values(compute_cdf(strict_different))).clip(min=0),
        "content_pfc": compare_histograms(same_content, total - same_content),
        "speaker_pfc": compare_histograms(same_speaker, counts["known_all"][:, 0] - same_speaker),
    }


def _summarize_ranks(scores: np.ndarray) -> dict[str, np.ndarray | float]:
    """Summarize the ranks of (features, halves) `scores`. Equal scores share their mean rank."""
    if not scores.size:
        return dict.fromkeys(["rank_low", "rank_high", "top20_share"], np.nan)
    ranks = rankdata(-scores, axis=0)
    low, high = np.percentile(ranks, [5, 95], axis=1, method="nearest")
    return {
        "rank_low": np.floor(low),
        "rank_high": np.ceil(high),
        "top20_share": (ranks <= STABILITY_TOP_COUNT).mean(axis=1),
    }
