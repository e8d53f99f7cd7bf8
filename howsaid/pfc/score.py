"""`howsaid.pfc_scores`: the criterion for arrays and data frames."""

from numbers import Integral
from typing import Any, get_args

import numpy as np
import pandas as pd

from howsaid.errors import UserError, format_list, format_suggestion
from howsaid.pfc.binning import Binning, BinningMethod
from howsaid.pfc.criterion import compute_scores
from howsaid.pfc.design import ClassLabels, validate_class_count
from howsaid.pfc.feature_set import FeatureSet

MAX_BINS = 1000


class InputError(UserError, ValueError):
    """An argument that cannot be scored."""


def pfc_scores(
    features: Any,
    prosody: Any,
    *,
    bins: int = Binning.bin_count,
    binning: BinningMethod = Binning.method,
) -> pd.Series:
    """Score how much prosody each feature carries, after Fishman and Opher.

    The score is the symmetrized Kullback-Leibler divergence, in nats, between two histograms of
    Euclidean distances: of all pairs of utterances in one class, and of all pairs in two.

    Args:
        features: One row per utterance. A DataFrame's cells are numbers, or lists of one length
            for a vector feature. An array is (utterances,), (utterances, features) or
            (utterances, features, length). NaN or infinity drops that utterance for that feature.
        prosody: Each utterance's class, or the name of the DataFrame's column that holds it. A
            Series is matched to a DataFrame by index. Utterances with no class are dropped.
        bins: Bins in each histogram.
        binning: "quantile" for bins of about equal mass, or "width" for equal widths.

    Returns:
        The scores, in the order of the features. A constant feature scores 0.

    Raises:
        ValueError: Naming the argument that is invalid, and the remedy.

    >>> table = pd.DataFrame({"rise": [0, 1, 2, 7, 8, 9], "noise": [3, 1, 4, 1, 5, 9]})
    >>> pfc_scores(table, list("sssqqq"), bins=2).round(2).to_dict()
    {'rise': 0.92, 'noise': 0.01}
    """
    if isinstance(bins, bool) or not isinstance(bins, Integral) or not 2 <= bins <= MAX_BINS:
        raise InputError(f"`bins` is {bins!r}. Give an integer from 2 to {MAX_BINS}.")
    if binning not in get_args(BinningMethod):
        raise InputError(
            f"`binning` is {binning!r}. {format_suggestion(str(binning), get_args(BinningMethod))}"
        )
    if isinstance(features, pd.Series | dict):
        features = pd.DataFrame(features)
    if isinstance(prosody, str):
        features, prosody = _split_label_column(features, prosody)
    is_frame = isinstance(features, pd.DataFrame)
    feature_set, indices = _convert_frame(features) if is_frame else _convert_array(features)
    labels = _align_labels(
        prosody, feature_set.utterance_count, features.index if is_frame else None
    )
    if labels.hasnans:
        feature_set = feature_set.select_rows(labels.notna().to_numpy())
    scores = np.empty(len(feature_set))
    scores[indices] = compute_scores(
        feature_set, _encode_labels(labels), Binning(int(bins), binning)
    )
    names = features.columns if is_frame else pd.RangeIndex(len(feature_set))
    return pd.Series(scores, index=names, name="pfc")


def _split_label_column(features: Any, column: str) -> tuple[pd.DataFrame, pd.Series]:
    if not isinstance(features, pd.DataFrame):
        raise InputError("`prosody` names a column, which an array lacks. Give a list of classes.")
    if column not in features:
        suggestion = format_suggestion(column, map(str, features.columns))
        raise InputError(f"`features` has no column '{column}'. {suggestion}")
    return features.drop(columns=column), features[column]


def _convert_array(features: Any) -> tuple[FeatureSet, list[int]]:
    """Return the features, and the column index of each in the input."""
    try:
        values = np.asarray(features)
        if values.dtype.kind not in "fiub":
            values = values.astype(float, casting="unsafe" if values.dtype == object else "safe")
    except TypeError, ValueError:
        raise InputError("`features` must hold numbers only, in rows of one length.") from None
    if not 1 <= values.ndim <= 3 or not values.size:
        raise InputError(
            f"`features` has the shape {values.shape}. Give a row for each utterance and a column "
            "for each feature."
        )
    values = values.reshape(len(values), -1) if values.shape[2:] in [(), (1,)] else values
    indices = list(range(values.shape[1]))
    names = [str(index) for index in indices]
    if values.ndim == 2:
        return FeatureSet(names, values, []), indices
    return FeatureSet(names, np.empty((len(values), 0)), list(values.swapaxes(0, 1))), indices


def _convert_frame(frame: pd.DataFrame) -> tuple[FeatureSet, list[int]]:
    if frame.empty or all(
        isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in frame.dtypes
    ):
        return _convert_array(frame.to_numpy())
    columns = {str(index): _convert_column(frame.iloc[:, index]) for index in range(frame.shape[1])}
    numeric = {index: values for index, values in columns.items() if values is not None}
    if invalid_names := [
        repr(frame.columns[int(index)]) for index in columns if index not in numeric
    ]:
        raise InputError(
            f"`features` has columns that hold neither numbers nor lists of numbers of one "
            f"length: {format_list(invalid_names)}. Drop them, or make one the index."
        )
    feature_set = FeatureSet.from_columns(numeric)
    return feature_set, [int(name) for name in feature_set.names]


def _convert_column(column: pd.Series) -> np.ndarray | None:
    if pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "c":
        return column.to_numpy(float, na_value=np.nan)
    is_present = column.notna().to_numpy()
    try:
        cells = np.array(column[is_present].tolist())
    except ValueError:
        return None
    if cells.dtype.kind not in "fiub" or cells.ndim > 2 or cells.shape[1:] == (0,):
        return None
    values = np.full((len(column), *cells.shape[1:]), np.nan)
    values[is_present] = cells
    return values


def _align_labels(prosody: Any, row_count: int, index: pd.Index | None) -> pd.Series:
    if np.ndim(prosody) != 1 or len(prosody) != row_count:
        raise InputError(
            f"`prosody` has the shape {np.shape(prosody)}, and `features` has {row_count:,} rows. "
            "Give one class for each row."
        )
    labels = pd.Series(prosody)
    if index is None or not isinstance(prosody, pd.Series) or labels.index.equals(index):
        return labels
    if labels.index.is_unique and index.is_unique and index.isin(labels.index).all():
        return labels.reindex(index)
    raise InputError(
        "`prosody` and `features` have different indexes. Give them the same one, or pass "
        "`prosody.to_numpy()` to match them by position."
    )


def _encode_labels(labels: pd.Series) -> np.ndarray:
    classes = ClassLabels.from_cells(labels.dropna())
    try:
        validate_class_count(classes, "`prosody`", max_count=None)
    except UserError as error:
        raise InputError(*error.problems) from None
    return classes.codes
