"""Scores, intervals and tests from the predictions of each fold's model."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from howsaid.experiment.significance import (
    MIN_BOOTSTRAP_SPEAKERS,
    Estimate,
    adjust_p_values,
    compare_estimates,
    draw_speaker_weights,
)
from howsaid.targets.base import Metric, Target, get_selection_metric
from howsaid.targets.metrics import (
    average_defined_values,
    compute_chance_uar,
    compute_uar,
    find_top_classes,
)

SIGNIFICANCE_COLUMNS = [
    "method_a",
    "method_b",
    "difference",
    "p",
    "p_holm",
    "p_uncorrected",
    "note",
]


@dataclass(frozen=True, eq=False)
class TestPredictions:
    """Scored utterances, fold after fold. In a test set, an utterance recurs for each fold.

    Attributes:
        rows: `fold`, `id` and `speaker`; for the study's own folds, `study_row` too.
        labels: Each row's label.
        predictions: By system name.
        resamples_speakers: Whether intervals are over speakers, and not over folds.
    """

    __test__ = False

    target: Target
    rows: pd.DataFrame
    labels: np.ndarray
    predictions: dict[str, np.ndarray]
    resamples_speakers: bool

    @cached_property
    def fold_indices(self) -> dict[int, np.ndarray]:
        return self.rows.groupby("fold").indices

    def estimate_score(self, name: str, metric: Metric, outputs: slice) -> Estimate:
        """Return the mean over folds of `metric` on the `outputs` of the system `name`."""
        labels, predictions = self.labels[:, outputs], self.predictions[name][:, outputs]
        estimate = Estimate.from_folds(
            np.array(
                [
                    metric.compute_score(labels[i], predictions[i])
                    for i in self.fold_indices.values()
                ]
            )
        )
        if not self.resamples_speakers:
            return estimate
        speakers, names = pd.factorize(self.rows["speaker"], sort=True)
        weights = draw_speaker_weights(len(names)) if len(names) >= MIN_BOOTSTRAP_SPEAKERS else None
        empty = np.zeros_like(metric.compute_statistics(labels[:1], predictions[:1]), float)
        totals, resamples = np.zeros((len(names), *empty.shape)), []
        for indices in self.fold_indices.values():
            statistics = np.zeros_like(totals)
            for speaker, members in pd.Series(indices).groupby(speakers[indices]).indices.items():
                rows = indices[members]
                statistics[speaker] = metric.compute_statistics(labels[rows], predictions[rows])
            totals += statistics
            if weights is not None:
                resamples.append(metric.reduce_statistics(np.tensordot(weights, statistics, 1)))
        if weights is None:
            return Estimate(estimate.value, samples=metric.reduce_statistics(totals))
        return Estimate(
            estimate.value, resamples=average_defined_values(np.array(resamples), axis=0)
        )

    def compute_context(self, indices: np.ndarray, name: str) -> dict[str, float]:
        """Return what qualifies the system `name`'s class scores on the rows at `indices`."""
        if not self.target.is_categorical:
            return {}
        labels, predictions = self.labels[indices], self.predictions[name][indices]
        is_untied = find_top_classes(labels).sum(axis=1) == 1
        untied_uar = compute_uar(labels[is_untied], predictions[is_untied])
        return {"uar_untied": untied_uar, "chance": compute_chance_uar(labels)}


type Estimates = dict[tuple[str, int, str], Estimate]


def estimate_scores(tested: TestPredictions, allows_speaker_t_interval: bool = True) -> Estimates:
    """Estimate each metric, keyed by system name, index of the score group and metric name.

    Without `allows_speaker_t_interval`, too few speakers to resample give no interval.
    """
    estimates = {}
    for name in tested.predictions:
        for index, (_, outputs) in enumerate(tested.target.list_score_groups()):
            for key, metric in tested.target.metrics.items():
                estimate = tested.estimate_score(name, metric, outputs)
                if tested.resamples_speakers and not allows_speaker_t_interval:
                    estimate = Estimate(estimate.value, resamples=estimate.resamples)
                estimates[name, index, key] = estimate
    return estimates


def build_fold_table(
    tested: TestPredictions, extra_columns: Mapping[tuple[str, int], dict[str, Any]]
) -> pd.DataFrame:
    """Return metrics.csv: each fold's scores, then `extra_columns` by system name and fold."""
    rows, target = [], tested.target
    for name, predictions in tested.predictions.items():
        for keys, outputs in target.list_score_groups():
            for number, indices in tested.fold_indices.items():
                pair = tested.labels[indices, outputs], predictions[indices, outputs]
                scores = {key: m.compute_score(*pair) for key, m in target.metrics.items()}
                context = tested.compute_context(indices, name) | extra_columns[name, number]
                rows.append({"method": name} | keys | {"fold": number} | scores | context)
    leading = [c for c in target.summary_columns if not c.endswith(("_low", "_high", "_pooled"))]
    return _order_columns(rows, ["method", *_list_key_columns(target), "fold", *leading])


def build_summary_table(
    tested: TestPredictions, estimates: Estimates, validation_scores: Mapping[str, float]
) -> pd.DataFrame:
    """Return summary.csv from `estimates`, with each system's mean of `validation_scores`."""
    rows, target = [], tested.target
    selection = get_selection_metric(target)
    for name, predictions in tested.predictions.items():
        contexts = [
            tested.compute_context(indices, name) for indices in tested.fold_indices.values()
        ]
        for index, (keys, outputs) in enumerate(target.list_score_groups()):
            row: dict[str, Any] = {"method": name} | keys
            for key, metric in target.metrics.items():
                estimate = estimates[name, index, key]
                low, high = estimate.compute_interval(metric.bounds)
                row |= {key: estimate.value, f"{key}_low": low, f"{key}_high": high}
                if f"{key}_pooled" in target.summary_columns:
                    pair = tested.labels[:, outputs], predictions[:, outputs]
                    row[f"{key}_pooled"] = metric.compute_score(*pair)
            row |= pd.DataFrame(contexts).mean().to_dict()
            rows.append(row | {f"validation_{selection}": validation_scores.get(name, np.nan)})
    return _order_columns(rows, list_summary_columns(target))


def list_summary_columns(target: Target) -> list[str]:
    """Return the leading columns of `target`'s summary table."""
    return ["method", *_list_key_columns(target), *target.summary_columns]


def build_significance_table(
    tested: TestPredictions, estimates: Estimates, size_ratio: float
) -> pd.DataFrame:
    """Test every pair of systems on `estimates`. `size_ratio` is test size over training size."""
    rows = []
    for keys, group_estimates in _iterate_test_families(tested, estimates):
        family = [
            {"method_a": a, "method_b": b, "difference": first.value - second.value}
            | asdict(compare_estimates(first, second, size_ratio))
            for (a, first), (b, second) in combinations(group_estimates.items(), 2)
        ]
        adjusted = adjust_p_values(np.array([row["p"] for row in family]))
        rows += [keys | row | {"p_holm": p} for row, p in zip(family, adjusted, strict=True)]
    columns = ["metric", *_list_key_columns(tested.target), *SIGNIFICANCE_COLUMNS]
    return pd.DataFrame(rows, columns=columns)


def _iterate_test_families(
    tested: TestPredictions, estimates: Estimates
) -> Iterator[tuple[dict[str, str], dict[str, Estimate]]]:
    for key, metric in tested.target.metrics.items():
        for index, (keys, _) in enumerate(
            tested.target.list_score_groups() if metric.is_tested else ()
        ):
            yield {"metric": key} | keys, {n: estimates[n, index, key] for n in tested.predictions}


def build_prediction_table(tested: TestPredictions) -> pd.DataFrame:
    """Return predictions.csv: a row for each system and each row of `tested`."""
    shared = {column: tested.rows[column] for column in ("fold", "id", "speaker")}
    shared |= {f"label_{n}": c for n, c in zip(tested.target.names, tested.labels.T, strict=True)}
    tables = (
        pd.DataFrame({"method": name} | shared | tested.target.format_predictions(predictions))
        for name, predictions in tested.predictions.items()
    )
    return pd.concat(tables, ignore_index=True)


def _list_key_columns(target: Target) -> list[str]:
    return list(target.list_score_groups()[0][0])


def _order_columns(rows: list[dict[str, Any]], leading: list[str]) -> pd.DataFrame:
    table = create_table(rows)
    return table.reindex(columns=[*leading, *table.columns.difference(leading, sort=False)])


def create_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Tabulate `rows`, keeping integers whole in the columns that some rows lack."""
    table = pd.DataFrame(rows)
    for column in table.columns[table.isna().any()]:
        if all(type(row[column]) is int for row in rows if row.get(column) is not None):
            table[column] = table[column].astype("Int64")
    return table
