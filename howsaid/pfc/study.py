"""The scoring job: from one feature set's values to its result files."""

import json
import math
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from howsaid.errors import UserError
from howsaid.pfc.class_pairs import score_class_pairs
from howsaid.pfc.classifier import compute_macro_f1, count_held_out_outcomes
from howsaid.pfc.criterion import order_by_score
from howsaid.pfc.design import Design
from howsaid.pfc.distributions import compute_distributions
from howsaid.pfc.families import get_family
from howsaid.pfc.feature_set import FeatureSet
from howsaid.pfc.held_out import evaluate_top_features
from howsaid.pfc.projection import compute_tsne, get_top_count, sample_plotted_rows
from howsaid.pfc.ranking import rank_features
from howsaid.pfc.resampling import (
    PERMUTATION_COUNT,
    assign_speaker_groups,
    select_permutation_schemes,
)
from howsaid.pfc.sources import load_features
from howsaid.pfc.task import ScoringTask
from howsaid.storage import write_csv, write_parquet, write_text

FIRST_COLUMNS = ["feature", "family", "pfc", "prosodic", "f1", "p"]
OVERLAP_TOP_COUNTS = (15, 20)
SCORING_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn")


def score_features(task: ScoringTask, directory: Path) -> None:
    """Rank and validate the features of `task`, and write the result files to `directory`."""
    design = task.design
    features, source = load_features(task)
    if (features.count_missing_values() == features.utterance_count).all():
        raise UserError(
            f"No feature of '{task.name}' has a value for any utterance. Check that the "
            "recordings have more than 0.1 s of audio, or that the table's cells are filled."
        )
    fixed_threshold = None if task.threshold == "permutation" else float(task.threshold)
    schemes = select_permutation_schemes(design) if fixed_threshold is None else []
    ranking = rank_features(features, design, task.binning, fixed_threshold)
    scores = ranking.table["pfc"].to_numpy()
    order = order_by_score(scores, features.names)
    f1_scores, held_out = _cross_validate_features(features, task)

    table = ranking.table.assign(feature=features.names, f1=f1_scores)
    table["family"] = table["feature"].map(get_family)
    table = table.iloc[order][[*FIRST_COLUMNS, *table.columns.drop(FIRST_COLUMNS)]]
    top_indices = order[: get_top_count(len(features))]
    tsne_table = _build_tsne_table(features, top_indices, design)
    pair_table = score_class_pairs(features, design.prosody, scores, task.binning)
    findings = {
        "source": source,
        "versions": {name: version(name) for name in SCORING_LIBRARIES},
        "threshold": ranking.threshold,
        "shuffles": PERMUTATION_COUNT if schemes else 0,
        "shufflings": [scheme.description for scheme in schemes],
        "halves": ranking.half_count,
        "top": len(top_indices),
        "agreement": _compute_agreement(table),
        "held_out": held_out,
        "ranking": table.to_dict("list"),
        "class_pairs": pair_table.to_dict("list"),
        "tsne": tsne_table.to_dict("list"),
    }
    findings = _replace_nan(findings) | {"distributions": compute_distributions(features, design)}
    write_csv(table.astype({"rank_low": "Int64", "rank_high": "Int64"}), directory / "ranking.csv")
    write_csv(pair_table, directory / "class_pairs.csv")
    write_csv(tsne_table, directory / "tsne.csv")
    write_parquet(_build_feature_table(features, design.ids), directory / "features.parquet")
    text = json.dumps(findings, ensure_ascii=False, separators=(",", ":"))
    write_text(text, directory / "findings.json")


def _cross_validate_features(
    features: FeatureSet, task: ScoringTask
) -> tuple[np.ndarray, dict[str, Any] | None]:
    """Return each feature's F1 and the `held_out` findings.

    An unknown speaker can be any held-out speaker, so such utterances are not used for training.
    """
    design = task.design.known_speaker_design
    if len(design.speaker) < 2 or len(design.prosody) < 2:
        return np.full(len(features), np.nan), None
    if task.design.unknown_speakers:
        features = features.select_rows(task.design.has_known_speaker)
    groups = assign_speaker_groups(design.speaker)
    outcomes = count_held_out_outcomes(features, design.prosody.codes, groups)
    held_out = evaluate_top_features(features, design, outcomes, task.binning)
    return compute_macro_f1(outcomes), held_out


def _compute_agreement(table: pd.DataFrame) -> dict[str, Any]:
    """Compare the rankings by PFC and by F1. An overlap that spans all features is omitted."""
    rows = table.dropna(subset="f1")
    pfc, f1, names = rows["pfc"].to_numpy(), rows["f1"].to_numpy(), rows["feature"].tolist()
    has_variance = len(rows) > 2 and np.ptp(pfc) > 0 and np.ptp(f1) > 0
    pfc_order, f1_order = order_by_score(pfc, names), order_by_score(f1, names)
    return {
        "r": float(np.corrcoef(pfc, f1)[0, 1]) if has_variance else None,
        "overlap": {
            str(count): len(np.intersect1d(pfc_order[:count], f1_order[:count]))
            for count in OVERLAP_TOP_COUNTS
            if count < len(rows)
        },
    }


def _build_tsne_table(
    features: FeatureSet, top_indices: np.ndarray, design: Design
) -> pd.DataFrame:
    rows = sample_plotted_rows(features.utterance_count)
    table = pd.DataFrame({"id": np.array(design.ids)[rows]})
    for space, subset in {"all": features, "top": features.select_features(top_indices)}.items():
        coordinates = compute_tsne(subset.select_rows(rows))
        table[[f"{space}_x", f"{space}_y"]] = coordinates.astype(float).round(4)
    return table


def _build_feature_table(features: FeatureSet, ids: list[str]) -> pd.DataFrame:
    count, index = features.scalar_count, pd.Index(ids, name="id")
    scalars = pd.DataFrame(features.scalars, index, features.names[:count], copy=False)
    vectors = dict(zip(features.names[count:], map(list, features.vectors), strict=True))
    return scalars.join(pd.DataFrame(vectors, index))


def _replace_nan(value: Any) -> Any:
    """Replace the non-finite floats in `value`, which JSON cannot represent, with None."""
    if isinstance(value, dict):
        return {key: _replace_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
