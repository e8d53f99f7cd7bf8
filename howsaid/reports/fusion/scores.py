"""The scores and paired tests of one score group: all classes, or one regression target."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from howsaid.models.spec import MODALITIES
from howsaid.reports.fusion.results import StudyResults
from howsaid.reports.pages import format_score

ALPHA = 0.05
MAX_LISTED_TEST_COUNT = 200
BOTH_MARK, CONCATENATION_MARK = "†", "*"
MODALITY_MARKS = {"acoustic": "‡", "lexical": "§"}
MODALITY_NOUNS = {"acoustic": "voice", "lexical": "words"}


@dataclass(frozen=True, eq=False)
class Scores:
    """A view of `results`.

    Attributes:
        keys: The group's values in the key columns of the tables.
        outputs: The group's columns of labels and predictions.
        figure_suffix: Distinguishes the group's figures from those of the other groups.
    """

    results: StudyResults
    keys: dict[str, str]
    outputs: slice
    figure_suffix: str

    @property
    def title(self) -> str:
        """The regression target's name, or "" for classification."""
        return ", ".join(self.keys.values())

    @property
    def axis_label(self) -> str:
        return self.results.metric_label + (f", {self.title}" if self.title else "")

    def select_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return this group's rows of `table`."""
        for column, value in self.keys.items():
            table = table[table[column] == value]
        return table

    def get_table(self, name: str) -> pd.DataFrame:
        """Return this group's rows of the table `name`."""
        return self.select_rows(self.results.tables[name])

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.get_table("summary").set_index("method")

    @property
    def chance(self) -> float | None:
        return self.summary["chance"].iloc[0] if "chance" in self.summary else None

    @property
    def rater_agreement(self) -> dict[str, Any] | None:
        records = self.results.details["raters"]
        return next((record for record in records if self.keys.items() <= record.items()), None)

    def find_best_system(self, key: str, names: list[str] | None = None) -> str | None:
        """Return the system among `names`, or all, with the best defined score of metric `key`."""
        values = self.summary.loc[names or self.summary.index, key].dropna()
        sign = 1 if self.results.target.metrics[key].higher_is_better else -1
        return str((sign * values).idxmax()) if len(values) else None

    def is_best(self, name: str, key: str) -> bool:
        """Tell whether the system `name` has the best score of metric `key` among several."""
        best = self.find_best_system(key) if len(self.summary) > 1 else None
        return best is not None and self.summary.at[name, key] == self.summary.at[best, key]

    def format_value(self, value: Any, key: str) -> str:
        """Format `value` of metric `key`: three decimals, or to its scale if it is unbounded."""
        if math.isfinite(self.results.target.metrics[key].bounds[1]) or not value > 0:
            return format_score(value)
        exponent = math.floor(math.log10(value))
        return format_score(value, max(0, min(2 - exponent, max(3, 1 - exponent))))

    def format_interval(self, row: Mapping[Any, Any] | pd.Series, key: str) -> str:
        """Format the interval of metric `key` in `row`, or return "" if it has none."""
        low, high = (row[f"{key}_{bound}"] for bound in ("low", "high"))
        if math.isnan(low):
            return ""
        return f"{self.format_value(low, key)} to {self.format_value(high, key)}"

    @cached_property
    def _tests(self) -> dict[tuple[str, str, str], dict[Any, Any]]:
        tests = {}
        for row in self.get_table("significance").to_dict("records"):
            first, second = row["method_a"], row["method_b"]
            tests[row["metric"], first, second] = row
            tests[row["metric"], second, first] = row | {"difference": -row["difference"]}
        return tests

    def get_test(self, name: str, other: str, key: str | None = None) -> dict[str, Any]:
        """Return the test of system `name` minus `other` on metric `key`, by default the first."""
        return self._tests[key or self.results.metric_key, name, other]

    def is_better(self, name: str, others: list[str], key: str | None = None) -> bool:
        """Tell whether system `name` is significantly better on metric `key` than all `others`.

        False if `others` has no other system.
        """
        metric = self.results.target.metrics[key or self.results.metric_key]
        sign = 1 if metric.higher_is_better else -1
        tests = [self.get_test(name, other, key) for other in others if other != name]
        return bool(tests) and all(
            sign * test["difference"] > 0 and test["p_holm"] < ALPHA for test in tests
        )

    def list_tests(self) -> list[dict[Any, Any]]:
        """Return all tests, or only the best system's if they exceed MAX_LISTED_TEST_COUNT."""
        tests = self.get_table("significance")
        if len(tests) > MAX_LISTED_TEST_COUNT:
            best = self.find_best_system(self.results.metric_key)
            tests = tests[(tests["method_a"] == best) | (tests["method_b"] == best)]
        return tests.to_dict("records")

    @cached_property
    def reference_systems(self) -> dict[str, list[str]]:
        """By mark, the systems that a marked system is significantly better than."""
        systems = self.results.plan.study.systems.values()
        references = {
            MODALITY_MARKS[modality]: [s.name for s in systems if list(s.inputs) == [modality]]
            for modality in MODALITIES
        }
        return references | {CONCATENATION_MARK: [s.name for s in systems if s.method == "concat"]}

    def get_marks(self, name: str, key: str) -> str:
        """Return the significance marks of system `name` on metric `key`."""
        references = self.reference_systems.items()
        marks = "".join(mark for mark, others in references if self.is_better(name, others, key))
        return marks.replace("".join(MODALITY_MARKS.values()), BOTH_MARK)


def list_score_groups(results: StudyResults) -> list[Scores]:
    """Return a view of `results` for each score group of its target."""
    groups = results.target.list_score_groups()
    return [
        Scores(results, keys, outputs, f"_{number}" if len(groups) > 1 else "")
        for number, (keys, outputs) in enumerate(groups, start=1)
    ]


def build_legend(groups: list[Scores]) -> dict[str, str]:
    """Return the meaning of each mark that occurs in `groups`."""
    results, references = groups[0].results, groups[0].reference_systems
    kinds = {MODALITY_MARKS[m]: f"system on {noun} alone" for m, noun in MODALITY_NOUNS.items()}
    nouns = {
        mark: results.format_systems(names)
        if len(names := references[mark]) == 1
        else f"every other {kind}"
        for mark, kind in (kinds | {CONCATENATION_MARK: "concatenation system"}).items()
    }
    nouns = {BOTH_MARK: "both " + " and ".join(map(nouns.__getitem__, kinds))} | nouns
    used = "".join(
        scores.get_marks(name, key)
        for scores in groups
        for name in results.labels
        for key in results.tested_metric_keys
    )
    return {mark: f"better than {noun}" for mark, noun in nouns.items() if mark in used}
