"""The cells of the train-by-test matrix: scores on the study's data and on its test sets."""

from collections import Counter
from typing import Any

import pandas as pd

from howsaid.experiment.evaluation import build_summary_table, estimate_scores
from howsaid.reports.fusion.results import StudyResults
from howsaid.reports.fusion.scores import Scores


def build_transfer_table(results: StudyResults) -> pd.DataFrame | None:
    """Return the scores by system and test data, or None if there is no other test data.

    Besides the columns of transfer.csv, `column` names the test data in a figure, `corpus` names
    it across studies, and `is_degenerate` marks a system that nearly always predicts one class.
    """
    study = results.plan.study
    settings, corpus = study.settings, " + ".join(study.settings.corpus_names)
    tables = [
        _mark_degenerate_systems(
            results, build_summary_table(tested, estimate_scores(tested), {}), corpus=name
        ).assign(column=f"{name} (held out)", corpus=name, **_count_test_data(tested.rows))
        for name, tested in results.held_out_corpora.items()
    ]
    if study.test_sets and not tables:
        sizes = _count_test_data(results.predictions.rows)
        column = f"{corpus} ({'test split' if len(study.folds) == 1 else 'own folds'})"
        rows = _mark_degenerate_systems(results, results.tables["summary"])
        tables.append(rows.assign(column=column, corpus=corpus, **sizes))
    corpus_counts = Counter(
        [*settings.corpus_names, *(test_set.corpus for test_set in settings.test_sets.values())]
    )
    transfer = results.tables["transfer"]
    for name, test_set in settings.test_sets.items():
        rows = _mark_degenerate_systems(results, transfer[transfer["test_set"] == name], name)
        column = name if name == test_set.corpus else f"{test_set.corpus} ({name})"
        is_unique = corpus_counts[test_set.corpus] == 1
        tables.append(
            rows.assign(
                column=column, corpus=test_set.corpus if is_unique else f"{column}, test set"
            )
        )
    return pd.concat(tables, ignore_index=True) if tables else None


def _mark_degenerate_systems(
    results: StudyResults,
    rows: pd.DataFrame,
    test_set: str | None = None,
    corpus: str | None = None,
) -> pd.DataFrame:
    records = results.degenerate_records
    names = [r["method"] for r in records if (r["test_set"], r["corpus"]) == (test_set, corpus)]
    return rows.assign(is_degenerate=rows["method"].isin(names))


def _count_test_data(rows: pd.DataFrame) -> dict[str, int]:
    return {"utterances": len(rows), "speakers": rows["speaker"].nunique()}


def list_matrix_rows(scores: Scores, transfer: pd.DataFrame) -> list[dict[str, Any]]:
    """Return, for headline.json, each system's row of the index's matrix across studies.

    Args:
        scores: The score group.
        transfer: The result of `build_transfer_table`.
    """
    results, key = scores.results, scores.results.metric_key
    study = results.plan.study
    training = " + ".join(study.settings.corpus_names)
    return [
        {
            "system": name,
            "metric": scores.axis_label,
            "training": training + " without the tested one" * (study.settings.folds == "corpus"),
            "features": results.feature_labels[str(name)],
            "cells": {
                row["corpus"]: {
                    "value": None if pd.isna(row[key]) else row[key],
                    "interval": scores.format_interval(row, key),
                    "chance": row.get("chance"),
                    "utterances": row["utterances"],
                    "is_degenerate": row["is_degenerate"],
                }
                for row in rows.to_dict("records")
            },
        }
        for name, rows in scores.select_rows(transfer).groupby("method", sort=False)
    ]
