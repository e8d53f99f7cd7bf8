"""One feature set's findings.json, as tables for the report."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from howsaid.reports.pfc.feature_names import describe_feature
from howsaid.storage import read_json

NON_NUMERIC_COLUMNS = ["feature", "family", "prosodic"]


@dataclass(frozen=True, eq=False)
class Findings:
    """The `data` in the findings.json of the feature set `name`."""

    name: str
    data: dict[str, Any]

    @classmethod
    def read_file(cls, path: Path) -> Findings:
        """Read the findings.json at `path`."""
        return cls(path.parent.name, read_json(path))

    @property
    def kind(self) -> str:
        return self.data["source"]["kind"]

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The rows of ranking.csv, with `description` and `rank`, indexed by feature."""
        table = pd.DataFrame(self.data["ranking"])
        table = table.astype(dict.fromkeys(table.columns.drop(NON_NUMERIC_COLUMNS), float))
        table["description"] = [describe_feature(name, self.kind) for name in table["feature"]]
        table["rank"] = range(1, len(table) + 1)
        return table.set_index(table["feature"].rename(None))

    @property
    def prosodic_features(self) -> pd.DataFrame:
        return self.ranking[self.ranking["prosodic"]]

    @property
    def best_feature(self) -> pd.Series:
        """The best prosodic feature, or the best of all if none is prosodic."""
        return (self.prosodic_features if len(self.prosodic_features) else self.ranking).iloc[0]

    @cached_property
    def families(self) -> pd.DataFrame:
        """One row per family, in the order of their best features."""
        table = self.ranking.assign(is_in_top=self.ranking["rank"] <= 20)
        return (
            table.groupby("family", sort=False)
            .agg(
                feature_count=("pfc", "size"),
                prosodic_count=("prosodic", "sum"),
                top_count=("is_in_top", "sum"),
                max_pfc=("pfc", "max"),
                median_pfc=("pfc", "median"),
            )
            .reset_index()
        )

    @cached_property
    def class_pairs(self) -> pd.DataFrame:
        pairs = pd.DataFrame(self.data["class_pairs"])
        return pairs.join(self.ranking[["description", "family"]], on="feature")

    @property
    def best_pair_features(self) -> pd.DataFrame:
        """The best feature of each pair of classes, by descending score."""
        best = self.class_pairs[self.class_pairs["rank"] == 1]
        return best.sort_values("pfc", ascending=False, kind="stable")
