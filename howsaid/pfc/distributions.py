"""Every feature's distances and values by class, as the curves of the paper's figures 2 and 8.

A panel is `{"kind", "x_range", "y"}`, with a row of `y` for each curve. Rows of kind "distance",
"value" and "component" are histograms over equal bins of `x_range`, in integer units of
1 / SHARE_SCALE to keep the page small. Rows of kind "profile" are the mean vector of a class.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from howsaid.pfc.binning import Binning
from howsaid.pfc.criterion import normalize_counts
from howsaid.pfc.design import EXCLUDED, ClassLabels, Design
from howsaid.pfc.edges import EDGE_OFFSET, compute_scalar_edges, compute_vector_edges
from howsaid.pfc.feature_set import FeatureSet, SortedScalars, find_finite_rows
from howsaid.pfc.pairs import count_scalar_pairs, count_vector_pairs

BIN_COUNT = 24
BLOCK_WIDTH = 32
SHARE_SCALE = 1000
# The size of the color palette.
MAX_CURVES = 10
# Above these, distances are pooled over classes, and a vector is reduced to one component.
MAX_DISTANCE_CLASSES, MAX_PROFILE_LENGTH = 4, 64
# The distance axis ends at the last inner edge: about the 98th percentile, which one outlier cannot
# move, or near the maximum if that percentile is 0.
QUANTILE_LIMIT, WIDTH_LIMIT = Binning(50, "quantile"), Binning(50, "width")

Panel = dict[str, Any]


def compute_distributions(features: FeatureSet, design: Design) -> dict[str, Any]:
    """Return the `distributions` entry of findings.json for `features`, labeled by `design`.

    Returns:
        `classes` names the curves of the panels "distances", "prosody" and "content". `features`
        has those panels for each feature that is not constant, by name.
    """
    classes = {"distances": _get_distance_classes(design.prosody)} | {
        role: [labels.names[code] for code in _select_largest_classes(labels)]
        for role, labels in design.classes_by_role.items()
    }
    panels = [
        *(
            feature_panels
            for block in features.iterate_scalar_blocks(BLOCK_WIDTH)
            for feature_panels in _compute_scalar_panels(block, design)
        ),
        *(_compute_vector_panels(vectors, design) for vectors in features.vectors),
    ]
    by_name = zip(features.names, panels, strict=True)
    return {"classes": classes, "features": {name: entry for name, entry in by_name if entry}}


def _compute_scalar_panels(block: np.ndarray, design: Design) -> Iterator[dict[str, Panel] | None]:
    scalars = SortedScalars.from_block(block)
    quantile_limits = compute_scalar_edges(scalars, QUANTILE_LIMIT)[:, -1]
    width_limits = compute_scalar_edges(scalars, WIDTH_LIMIT)[:, -1]
    edges = _compute_distance_edges(np.where(quantile_limits, quantile_limits, width_limits))
    counts = count_scalar_pairs(scalars, edges, _build_labelings(design.prosody))
    for index, count in enumerate(scalars.finite_counts):
        if not width_limits[index]:
            yield None
            continue
        values, rows = scalars.values[index, :count], scalars.order[index, :count]
        distances = _build_distance_panel(counts[index], edges[index, -1])
        yield {"distances": distances} | _build_value_panels("value", values, rows, design)


def _compute_vector_panels(vectors: np.ndarray, design: Design) -> dict[str, Panel] | None:
    rows = np.flatnonzero(find_finite_rows(vectors))
    values = vectors[rows].astype(float)
    if len(values) < 2 or not np.ptp(values, axis=0).any():
        return None
    limit = compute_vector_edges(values, QUANTILE_LIMIT)[-1]
    edges = _compute_distance_edges(limit or compute_vector_edges(values, WIDTH_LIMIT)[-1])
    counts = count_vector_pairs(vectors, edges, _build_labelings(design.prosody))
    panels = {"distances": _build_distance_panel(counts, edges[-1])}
    if values.shape[1] > MAX_PROFILE_LENGTH:
        component = PCA(1, random_state=0).fit_transform(values)[:, 0]
        order = component.argsort()
        return panels | _build_value_panels("component", component[order], rows[order], design)
    return panels | {
        role: _build_profile_panel(values, rows, labels)
        for role, labels in design.classes_by_role.items()
    }


def _get_distance_classes(prosody: ClassLabels) -> list[str]:
    return prosody.names if len(prosody) <= MAX_DISTANCE_CLASSES else []


def _select_largest_classes(labels: ClassLabels) -> np.ndarray:
    return np.sort(np.argsort(-labels.class_sizes, kind="stable")[:MAX_CURVES])


def _compute_distance_edges(limits: np.ndarray) -> np.ndarray:
    return np.multiply.outer(limits * (1 + EDGE_OFFSET), np.arange(1, BIN_COUNT + 1) / BIN_COUNT)


def _build_labelings(prosody: ClassLabels) -> np.ndarray:
    """Return the labelings of all pairs, of same-class pairs, and of each distance class."""
    codes = prosody.codes
    class_codes = range(len(_get_distance_classes(prosody)))
    per_class = [np.where(codes == code, 0, EXCLUDED) for code in class_codes]
    return np.stack([np.zeros_like(codes), codes, *per_class])


def _build_distance_panel(counts: np.ndarray, limit: float) -> Panel:
    total, same, *per_class = counts
    # The last bin holds the distances above the limit.
    shares = normalize_counts(np.stack([*(per_class or [same]), total - same]))[:, :-1]
    return {"kind": "distance", "x_range": [0, float(limit)], "y": _quantize_shares(shares)}


def _build_value_panels(
    kind: str, ascending: np.ndarray, rows: np.ndarray, design: Design
) -> dict[str, Panel]:
    """Bin the values of `rows` from percentile 1 to 99. Outliers count in the outer bins."""
    last = len(ascending) - 1
    low, high = np.interp([0.01 * last, 0.99 * last], np.arange(last + 1), ascending)
    if low == high:
        low, high = ascending[0], ascending[-1]
    bins = np.searchsorted(np.linspace(low, high, BIN_COUNT + 1)[1:-1], ascending, side="right")
    panels = {}
    for role, labels in design.classes_by_role.items():
        cells = labels.codes[rows] * BIN_COUNT + bins
        counts = np.bincount(cells, minlength=len(labels) * BIN_COUNT).reshape(-1, BIN_COUNT)
        y = _quantize_shares(normalize_counts(counts[_select_largest_classes(labels)]))
        panels[role] = {"kind": kind, "x_range": [float(low), float(high)], "y": y}
    return panels


def _build_profile_panel(values: np.ndarray, rows: np.ndarray, labels: ClassLabels) -> Panel:
    members = [values[labels.codes[rows] == code] for code in _select_largest_classes(labels)]
    means: list[Any] = [member.mean(axis=0) if len(member) else [] for member in members]
    y = [[float(f"{value:.6g}") for value in mean] for mean in means]
    return {"kind": "profile", "x_range": [1, values.shape[1]], "y": y}


def _quantize_shares(shares: np.ndarray) -> list[list[int]]:
    """A class without values has NaN `shares`, and becomes an empty row."""
    rounded = np.rint(np.nan_to_num(shares) * SHARE_SCALE).astype(int).tolist()
    return [
        [] if is_nan else row for row, is_nan in zip(rounded, np.isnan(shares[:, 0]), strict=True)
    ]
