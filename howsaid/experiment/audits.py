"""What a headline score can hide: groups, repeated text, classes, calibration and large errors."""

from typing import Any

import numpy as np
import pandas as pd

from howsaid.experiment.evaluation import TestPredictions
from howsaid.experiment.spec import Study
from howsaid.features.words import PUNCTUATION, tokenize_text
from howsaid.targets.base import get_selection_metric
from howsaid.targets.metrics import (
    compute_class_scores,
    compute_confusion,
    divide_or_nan,
    find_top_classes,
)

TEXT_SEEN = "text in training"
CALIBRATION_BIN_COUNT, ERROR_COUNT = 10, 15
# A system is degenerate if one class takes this share of its predictions, and more of them than
# of the labels by the margin.
DEGENERATE_SHARE, DEGENERATE_MARGIN = 0.8, 0.15


def build_audit_table(study: Study, tested: TestPredictions, texts: list[str]) -> pd.DataFrame:
    """Score each speaker, each value of the audited columns, and seen and unseen `texts`.

    A group's utterances are pooled over the folds.
    """
    target, key = study.target, get_selection_metric(study.target)
    columns = ["speaker", *(study.settings.audit_by or ())]
    study_rows = study.utterances.rows.iloc[tested.rows["study_row"]].reset_index(drop=True)
    groupings = {name: study_rows[name].replace("", "(blank)") for name in columns}
    if any(texts):
        groupings[TEXT_SEEN] = _mark_seen_texts(study, texts)
    rows = []
    for by, values in groupings.items():
        for group, indices in sorted(values.groupby(values).indices.items()):
            labels, row = (
                tested.labels[indices],
                {"by": by, "group": group, "utterances": len(indices)},
            )
            if target.is_categorical:
                row["classes"] = int(find_top_classes(labels).any(axis=0).sum())
            for name, predictions in tested.predictions.items():
                for keys, outputs in target.list_score_groups():
                    pair = labels[:, outputs], predictions[indices, outputs]
                    metrics = (
                        {key: target.metrics[key]} if target.is_categorical else target.metrics
                    )
                    scores = {column: m.compute_score(*pair) for column, m in metrics.items()}
                    rows.append(row | {"method": name} | keys | scores)
    return pd.DataFrame(rows)


def _mark_seen_texts(study: Study, texts: list[str]) -> pd.Series:
    def normalize_wording(text: str) -> str:
        return " ".join(word for word in tokenize_text(text.casefold()) if word not in PUNCTUATION)

    codes, wordings = pd.factorize(pd.Series(map(normalize_wording, texts)))
    marks = []
    for fold in study.folds:
        test_codes = codes[fold.get_indices("test")]
        is_seen = np.isin(test_codes, codes[fold.get_indices("train")])
        marks.append(
            np.select([wordings[test_codes] == "", is_seen], ["(no words)", "seen"], "unseen")
        )
    return pd.Series(np.concatenate(marks))


def build_class_tables(tested: TestPredictions) -> dict[str, pd.DataFrame]:
    """Return the confusion, class_metrics and calibration tables; no rows for regression."""
    classes = tested.target.names
    confusion_rows, class_rows, calibration_rows = [], [], []
    for name, predictions in tested.predictions.items() if tested.target.is_categorical else ():
        counts = compute_confusion(tested.labels, predictions)
        totals = counts.sum(axis=1)
        for (i, j), share in np.ndenumerate(divide_or_nan(counts, totals[:, None])):
            confusion_rows.append((name, classes[i], classes[j], share))
        # Tied labels are split among their classes.
        sizes = [int(total) if total.is_integer() else total for total in totals.round(6)]
        scores = compute_class_scores(counts).values()
        class_rows += [(name, *row) for row in zip(classes, sizes, *scores, strict=True)]
        calibration_rows += [(name, *row) for row in _bin_confidence(tested.labels, predictions)]
    return {
        "confusion": pd.DataFrame(confusion_rows, columns=["method", "true", "predicted", "share"]),
        "class_metrics": pd.DataFrame(
            class_rows, columns=["method", "class", "utterances", "recall", "precision", "f1"]
        ),
        "calibration": pd.DataFrame(
            calibration_rows, columns=["method", "confidence", "agreed", "utterances"]
        ),
    }


def _bin_confidence(labels: np.ndarray, predictions: np.ndarray) -> list[tuple[float, float, int]]:
    """Return each bin's mean top probability, mean share of raters who agree, and size."""
    confidence = predictions.max(axis=1)
    agreed = labels[np.arange(len(labels)), predictions.argmax(axis=1)]
    bins = np.minimum(confidence * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    masks = (bins == index for index in np.unique(bins))
    return [(confidence[mask].mean(), agreed[mask].mean(), int(mask.sum())) for mask in masks]


def find_degenerate_systems(tested: TestPredictions) -> list[dict[str, Any]]:
    """Return the `method`, `class` and `share` of each system that mostly predicts one class."""
    records = []
    for name, predictions in tested.predictions.items() if tested.target.is_categorical else ():
        shares = np.bincount(predictions.argmax(axis=1)) / len(predictions)
        top = int(shares.argmax())
        if (
            shares[top] >= max(DEGENERATE_SHARE, tested.labels[:, top].mean() + DEGENERATE_MARGIN)
            or shares[top] == 1
        ):
            records.append(
                {"method": name, "class": tested.target.names[top], "share": shares[top]}
            )
    return records


def list_largest_errors(tested: TestPredictions, name: str) -> list[dict[str, Any]]:
    """Return the system `name`'s most confident wrong classes, or its largest scaled residuals.

    Each record has the `row` of `tested`, `true` and `predicted`, and `confidence` or `target`.
    """
    predictions, names = tested.predictions[name], np.array(tested.target.names, object)
    if tested.target.is_categorical:
        is_top, predicted = find_top_classes(tested.labels), predictions.argmax(axis=1)
        confidence = predictions.max(axis=1)
        wrong = np.flatnonzero(~is_top[np.arange(len(predicted)), predicted])
        return [
            {
                "row": int(row),
                "true": " / ".join(names[is_top[row]]),
                "predicted": names[predicted[row]],
                "confidence": float(confidence[row]),
            }
            for row in wrong[np.argsort(-confidence[wrong], kind="stable")][:ERROR_COUNT]
        ]
    scale = tested.target.fit_label_scaling(tested.labels)[1]
    residuals = np.nan_to_num(np.abs(predictions - tested.labels) / scale, nan=-1)
    rows = np.argsort(-residuals.max(axis=1), kind="stable")[:ERROR_COUNT]
    return [
        {
            "row": int(row),
            "target": names[column],
            "true": float(tested.labels[row, column]),
            "predicted": float(predictions[row, column]),
        }
        for row, column in zip(rows, residuals[rows].argmax(axis=1), strict=True)
    ]
