"""The page's tables of audits, hyperparameters and selected features."""

from typing import Any

import pandas as pd

from howsaid.reports.fusion.results import StudyResults
from howsaid.reports.fusion.scores import Scores

MAX_GROUP_COUNT = 30
MAX_FEATURE_COUNT = 30


def build_audit_tables(scores: Scores) -> dict[str, dict[str, Any]]:
    """Return, by audited column, its `group_count` and the `rows` of its largest groups.

    A row has the columns of audits.csv, and under `values` each system's score in `scores`.
    """
    audits, key, tables = scores.get_table("audits"), scores.results.metric_key, {}
    for column, rows in audits[audits["by"] != "speaker"].groupby("by", sort=False):
        groups = rows.drop_duplicates("group")
        largest = groups.nlargest(MAX_GROUP_COUNT, "utterances").sort_index().to_dict("records")
        values = rows.pivot(index="group", columns="method", values=key)
        tables[str(column)] = {
            "group_count": len(groups),
            "rows": [row | {"values": values.loc[row["group"]].to_dict()} for row in largest],
        }
    return tables


def count_chosen_values(results: StudyResults) -> dict[str, dict[str, str]]:
    """Return, by system and hyperparameter, the values that the folds of `results` chose.

    Each value is followed by its number of folds.
    """
    target, table = results.target, results.tables["metrics"].drop_duplicates(["method", "fold"])
    score_columns = {"target", "fold", f"validation_{results.metric_key}"}
    score_columns |= {*target.metrics, *target.summary_columns}
    keys = [column for column in table.columns[1:] if column not in score_columns]
    chosen = {
        str(name): {key: _format_counts(rows[key]) for key in keys if rows[key].notna().any()}
        for name, rows in table.groupby("method", sort=False)
    }
    return {name: values for name, values in chosen.items() if values}


def _format_counts(values: pd.Series) -> str:
    texts = values.dropna().map(lambda v: f"{v:.5g}" if isinstance(v, float) else str(v))
    return ", ".join(f"{text} ({count})" for text, count in texts.value_counts().items())


def list_systems_without_residual(results: StudyResults) -> list[str]:
    """Return the systems of `results` whose network on the encoders' heads no fold has used."""
    table = results.tables["metrics"].reindex(columns=["method", "residual_weight"])
    weights = table.groupby("method", sort=False)["residual_weight"].max()
    return list(weights.index[weights == 0])


def rank_selected_features(results: StudyResults) -> dict[str, list[dict[Any, Any]]]:
    """Return, by system of `results`, the features that most folds selected.

    A record has the `feature`, its `fold_count` and its `median_rank`.
    """
    rankings = {}
    for name, rows in results.tables["selected_features"].groupby("method", sort=False):
        features = rows["feature"].mask(rows["feature"] == "", "column " + rows["column"].map(str))
        table = rows["rank"].groupby(features).agg(fold_count="size", median_rank="median")
        table = table.sort_values(["fold_count", "median_rank"], ascending=[False, True])
        rankings[str(name)] = table.head(MAX_FEATURE_COUNT).reset_index().to_dict("records")
    return rankings
