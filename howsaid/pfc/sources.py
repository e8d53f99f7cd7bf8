"""Loading a study's features from the cache or from a user's table."""

from typing import Any

import numpy as np

from howsaid.features.base import Arrays
from howsaid.pfc.feature_set import FeatureSet, standardize_columns
from howsaid.pfc.task import ScoringTask, UserTable
from howsaid.pfc.user_table import read_user_table

# The `source` entry of findings.json. Its "kind" is table, initial, opensmile, layers or arrays.
SourceMetadata = dict[str, Any]


def load_features(task: ScoringTask) -> tuple[FeatureSet, SourceMetadata]:
    """Return the features of the utterances of `task`, and a description of their source."""
    source, ids = task.source, task.design.ids
    if isinstance(source, UserTable):
        table = read_user_table(source, ids)
        return FeatureSet.from_columns(table.columns), {
            "kind": "table",
            "name": source.path.name,
            "ignored": table.ignored_columns,
            "unmatched": table.unmatched_ids,
            "versions": {},
        }
    items, extractor = source.index.read_arrays(ids), source.extractor
    match extractor.kind:
        case "initial":
            features, metadata = _convert_initial_features(items)
        case "opensmile":
            features, metadata = _convert_functionals(items, extractor.name), {"kind": "opensmile"}
        case "encoder" if model := extractor.model:
            features = _convert_layers(items)
            metadata = {"kind": "layers", "model_type": model.model_type}
            metadata |= {"revision": model.revision, "precision": source.index.get_precision()}
        case _:
            features, metadata = _convert_arrays(items)
    versions = source.index.get_library_versions()
    return features, metadata | {"name": extractor.name, "versions": versions}


def _convert_functionals(items: list[Arrays], set_name: str) -> FeatureSet:
    from howsaid.features.smile import get_feature_names

    values = np.concatenate([item["values"] for item in items])
    return FeatureSet(get_feature_names(set_name), values, [])


def _convert_layers(items: list[Arrays]) -> FeatureSet:
    """Make each layer one standardized vector; otherwise a few large dimensions would dominate."""
    layers = range(len(items[0]["layers"]))
    vectors = [
        standardize_columns(np.array([item["layers"][layer] for item in items])) for layer in layers
    ]
    names = [f"layer_{layer:02}" for layer in layers]
    return FeatureSet(names, np.empty((len(items), 0)), vectors, is_standardized=True)


def _convert_arrays(items: list[Arrays]) -> tuple[FeatureSet, SourceMetadata]:
    """Make each column of (steps, features) arrays a scalar, or two if there are several steps."""
    arrays = [array for item in items for array in item.values()]
    names = [f"feature_{index}" for index in range(arrays[0].shape[1])]
    is_pooled = any(len(array) > 1 for array in arrays)
    if is_pooled:
        names = [f"{name}_{statistic}" for statistic in ("mean", "std") for name in names]
        arrays = [np.hstack([array.mean(0, float), array.std(0, float)]) for array in arrays]
    return FeatureSet(names, np.vstack(arrays), []), {"kind": "arrays", "pooled": is_pooled}


def _convert_initial_features(items: list[Arrays]) -> tuple[FeatureSet, SourceMetadata]:
    from howsaid.features.initial import CENTROID, NAMES
    from howsaid.features.syllables import Origin

    counts = np.array([len(item["syllables"]) for item in items])
    origins = np.array([item["origin"].item() for item in items])
    measured_counts = np.sort(counts[origins != Origin.NOTHING] if origins.any() else counts)
    median_count = int(measured_counts[len(measured_counts) // 2])
    values = np.array([interpolate_rows(item["syllables"], median_count) for item in items])
    columns = {CENTROID: np.array([item["centroid"].item() for item in items])}
    columns |= {name: values[:, :, index] for index, name in enumerate(NAMES)}
    return FeatureSet.from_columns(columns), {
        "kind": "initial",
        "syllables": median_count,
        "stretched": int((measured_counts != median_count).sum()),
        "origins": {origin.name.lower(): int((origins == origin).sum()) for origin in Origin},
    }


def interpolate_rows(rows: np.ndarray, row_count: int) -> np.ndarray:
    """Interpolate `rows` linearly to `row_count` rows, keeping the first and the last.

    >>> interpolate_rows(np.array([[0.0], [4.0]]), 5).ravel().tolist()
    [0.0, 1.0, 2.0, 3.0, 4.0]
    """
    last = len(rows) - 1
    positions = np.linspace(0, last, row_count) if row_count > 1 else np.array([last / 2])
    lower, upper = np.floor(positions).astype(int), np.ceil(positions).astype(int)
    return rows[lower] + (rows[upper] - rows[lower]) * (positions - lower)[:, None]
