"""A study's result files, as its report reads them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from howsaid.experiment.audits import find_degenerate_systems
from howsaid.experiment.evaluation import TestPredictions
from howsaid.models.spec import POOLINGS
from howsaid.planning.fusion import FusionPlan
from howsaid.reports.labels import isolate_label
from howsaid.storage import FORMULA, read_json
from howsaid.targets.base import Target, get_selection_metric

METHOD_LABELS = {name: pooling.label for name, pooling in POOLINGS.items()} | {
    "late": "Late fusion",
    "baseline": "Linear baseline",
}
# By task and metric. These are not in `targets`, whose source is in every training's cache key.
METRIC_DEFINITIONS = {
    ("classification", "uar"): "the unweighted average of the classes' recalls",
    ("classification", "rho"): (
        "Pearson's correlation between the expected class index of the prediction and of the label"
    ),
    ("regression", "ccc"): "the concordance correlation coefficient",
    ("regression", "rho"): "Pearson's correlation",
    ("regression", "mae"): "the mean absolute error, on the labels' scale",
}
# One for each color of the palette.
MAX_PLOTTED_SYSTEM_COUNT = 10


@dataclass(frozen=True, eq=False)
class StudyResults:
    """The `plan` of a study, its small `tables` by name, and the rest of its details.json."""

    plan: FusionPlan
    tables: dict[str, pd.DataFrame]
    details: dict[str, Any]

    @classmethod
    def read_files(cls, plan: FusionPlan) -> Self:
        """Read details.json and noise.csv from the directory of `plan`."""
        details = read_json(plan.directory / "details.json")
        tables = {name: _create_table(**table) for name, table in details.pop("tables").items()}
        noise = _read_table(plan.directory / "noise.csv")
        return cls(plan, tables | {"noise": noise}, details)

    @property
    def target(self) -> Target:
        return self.plan.study.target

    @property
    def metric_key(self) -> str:
        """The column name of the metric that selects models and ranks systems."""
        return get_selection_metric(self.target)

    @property
    def metric_label(self) -> str:
        return self.target.metrics[self.metric_key].label

    @property
    def tested_metric_keys(self) -> list[str]:
        return [key for key, metric in self.target.metrics.items() if metric.is_tested]

    @property
    def metric_definitions(self) -> dict[str, str]:
        """The definition of each of the target's metrics that has one, by label."""
        return {
            metric.label: definition
            for key, metric in self.target.metrics.items()
            if (definition := METRIC_DEFINITIONS.get((self.target.task, key)))
        }

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each system's name in the report: the user's name, or else that of its method."""
        study = self.plan.study
        titles = {} if study.settings.systems else METHOD_LABELS
        return {name: titles.get(system.method, name) for name, system in study.systems.items()}

    @cached_property
    def short_labels(self) -> dict[str, str]:
        return {name: label.partition(" (")[0] for name, label in self.labels.items()}

    @cached_property
    def feature_labels(self) -> dict[str, str]:
        """Each system's features, with the settings that change what they are."""
        return {
            name: system.feature_label
            + ", fine-tuned" * bool(system.settings.fine_tuning)
            + ", augmented" * bool(system.settings.augmentation)
            + ", scaled per speaker" * (system.settings.scaling == "speaker")
            for name, system in self.plan.study.systems.items()
        }

    @cached_property
    def ranking(self) -> list[str]:
        """The systems by descending mean test score over the targets; undefined scores last."""
        means = self.tables["summary"].groupby("method", sort=False)[self.metric_key].mean()
        return list(means.sort_values(ascending=False, kind="stable").index)

    @cached_property
    def library_versions(self) -> dict[str, str]:
        """The versions that computed the cached features and models; several are joined by "/"."""
        versions: dict[str, set[str]] = defaultdict(set)
        for system in self.details["systems"].values():
            for library, text in system["library_versions"].items():
                # Metadata omits the local suffix, such as +cu130, that a library itself reports.
                versions[library].update(part.partition("+")[0] for part in text.split("/"))
        return {library: "/".join(sorted(versions[library])) for library in sorted(versions)}

    def select_plotted_systems(self, names: Iterable[str]) -> list[str]:
        """Return the best MAX_PLOTTED_SYSTEM_COUNT of the systems `names`, in the study's order."""
        best = sorted(set(names), key=self.ranking.index)[:MAX_PLOTTED_SYSTEM_COUNT]
        return [name for name in self.labels if name in best]

    @cached_property
    def predictions(self) -> TestPredictions:
        """The content of predictions.csv, in which each system has a block of the same rows."""
        table = _read_table(self.plan.directory / "predictions.csv")
        size = self.target.output_size
        blocks = np.split(table.iloc[:, -2 * size :].to_numpy(float), len(self.labels))
        return TestPredictions(
            self.target,
            table[["fold", "id", "speaker"]].head(len(blocks[0])),
            blocks[0][:, :size],
            {name: block[:, size:] for name, block in zip(self.labels, blocks, strict=True)},
            resamples_speakers=len(self.plan.study.folds) == 1,
        )

    @cached_property
    def held_out_corpora(self) -> dict[str, TestPredictions]:
        """With `folds: corpus`, each corpus's predictions, with intervals over its speakers."""
        settings = self.plan.study.settings
        if settings.folds != "corpus":
            return {}
        tested = self.predictions
        return {
            corpus: replace(
                tested,
                rows=tested.rows.iloc[indices].reset_index(drop=True),
                labels=tested.labels[indices],
                predictions={name: values[indices] for name, values in tested.predictions.items()},
                resamples_speakers=True,
            )
            for corpus, indices in zip(
                settings.corpus_names, tested.fold_indices.values(), strict=True
            )
        }

    @cached_property
    def degenerate_records(self) -> list[dict[str, Any]]:
        """The systems that nearly always predict one class, with the `test_set` or `corpus`.

        Held-out corpora are checked one by one, since each may get a different class.
        """
        records = [
            record | {"test_set": None, "corpus": corpus}
            for corpus, tested in self.held_out_corpora.items()
            for record in find_degenerate_systems(tested)
        ]
        return records + [
            record | {"corpus": None}
            for record in self.details["degenerate"]
            if record["test_set"] or not self.held_out_corpora
        ]

    @property
    def label_counts(self) -> dict[str, int]:
        """The number of utterances of each class, or with a label for each regression target."""
        labels = pd.DataFrame(self.plan.study.utterances.labels.values)
        counts = labels.sum() if self.target.is_categorical else labels.count()
        return dict(zip(self.target.names, map(round, counts), strict=True))

    def format_systems(self, names: Iterable[str], limit: int = 12) -> str:
        """Join the labels of the systems `names` for a sentence, and count those over `limit`."""
        labels = [isolate_label(self.short_labels[name]) for name in names]
        if len(labels) > limit + 1:
            labels[limit:] = [f"{len(labels) - limit} more"]
        return join_words(labels)


def join_words(words: Iterable[str], conjunction: str = "and") -> str:
    """Join `words` with commas, and `conjunction` before the last.

    >>> join_words("a"), join_words("abc", "or")
    ('a', 'a, b or c')
    """
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def _create_table(columns: list[str], data: list[list[Any]]) -> pd.DataFrame:
    rows = [[math.nan if cell is None else cell for cell in row] for row in data]
    return pd.DataFrame(rows, columns=columns)


def _read_table(path: Path) -> pd.DataFrame:
    """Read a result CSV file, in which a name such as NA or 007 is text."""
    text_columns = dict.fromkeys(("method", "target", "id", "speaker"), str)
    table = pd.read_csv(path, dtype=text_columns, keep_default_na=False, na_values=[""])
    if "target" in table:
        table["target"] = [re.sub(f"^'(?={FORMULA})", "", name) for name in table["target"]]
    return table
