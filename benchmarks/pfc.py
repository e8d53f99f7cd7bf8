"""Time the criterion against all pairs in NumPy, and measure its memory on a large corpus.

    python -m benchmarks.pfc

The features are synthetic. Times are CPU seconds on one thread, after compilation. All pairs are
timed on a sample of the features and scaled up, and must give the same scores.
"""

import argparse
import resource
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import pdist

from howsaid import pfc_scores
from howsaid.pfc.binning import Binning
from howsaid.pfc.criterion import compute_divergence
from howsaid.pfc.edges import compute_scalar_edges
from howsaid.pfc.feature_set import SortedScalars

FEATURE_COUNT = 4368
SAMPLED_PAIRS = 2e8


def generate_features(row_count: int, class_count: int) -> tuple[np.ndarray, np.ndarray]:
    generator = np.random.default_rng(0)
    labels = generator.integers(class_count, size=row_count)
    values = generator.standard_normal((row_count, FEATURE_COUNT), np.float32)
    values[:, ::2] += labels[:, None]
    return values, labels


def measure_cpu_time[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def score_all_pairs(values: np.ndarray, same: np.ndarray, edges: np.ndarray) -> list[float]:
    """Score by histograms of every distance. The edges and the pair mask are not timed."""
    scores = []
    for column, inner_edges in zip(values.T, edges, strict=True):
        distances, bins = pdist(column[:, None], "cityblock"), np.r_[0, inner_edges, np.inf]
        total_counts, same_counts = (
            np.histogram(distances, bins)[0],
            np.histogram(distances[same], bins)[0],
        )
        scores.append(compute_divergence(same_counts, total_counts - same_counts, Binning()).item())
    return scores


def compare_timings(row_count: int, class_count: int) -> None:
    values, labels = generate_features(row_count, class_count)
    actual, seconds = measure_cpu_time(partial(pfc_scores, values, labels))
    sample = values[:, : int(np.clip(SAMPLED_PAIRS / row_count**2, 4, 400))]
    same = pdist(labels[:, None]) == 0
    edges = compute_scalar_edges(SortedScalars.from_block(sample), Binning())
    expected, sample_seconds = measure_cpu_time(partial(score_all_pairs, sample, same, edges))
    np.testing.assert_allclose(actual[: len(expected)], expected, rtol=1e-12)
    baseline_seconds = sample_seconds * FEATURE_COUNT / len(expected)
    print(
        f"| {row_count:,} | {class_count} | {baseline_seconds:,.1f} s "
        f"(from {len(expected)} features) | {seconds:.2f} s | {baseline_seconds / seconds:,.0f}× |"
    )


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, nargs="*", default=[252, 1440, 7442])
    parser.add_argument("--classes", type=int, nargs="+", default=[2, 8])
    parser.add_argument("--large", type=int, default=70_000, help="utterances; 0 skips this run")
    options = parser.parse_args()
    pfc_scores(*generate_features(20, 2))

    # This comes first, since a process's peak memory never decreases.
    if options.large:
        _, seconds = measure_cpu_time(
            partial(pfc_scores, *generate_features(options.large, max(options.classes)))
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{options.large:,} utterances: {seconds:.0f} s, {peak:.1f} GB with the input\n")
    print("| Utterances | Classes | All pairs | howsaid | Speed-up |\n|---|---|---|---|---|")
    for row_count in options.utterances:
        for class_count in options.classes:
            compare_timings(row_count, class_count)


if __name__ == "__main__":
    run_benchmark()
