import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from howsaid import pfc_scores
from tests.pfc.reference import (
    compute_distances,
    compute_histogram,
    compute_symmetric_kl,
    compute_width_score,
    find_same_class_pairs,
)

BINNINGS = pytest.mark.parametrize("binning", ["quantile", "width"])


def create_sample(row_count=150, length=None, seed=0):
    """Return continuous, heavily tied, two-valued and mostly zero features of three classes."""
    generator = np.random.default_rng(seed)
    labels = generator.integers(3, size=row_count)
    values = generator.normal(size=(row_count, 4, length or 1)) + labels[:, None, None]
    values[:, 1] = (3 * values[:, 1]).round()
    values[:, 2] = values[:, 2] > 1
    values[:, 3] *= values[:, 3] > 2.5
    return values if length else values[:, :, 0], labels


@pytest.mark.parametrize("length", [None, 3])
def test_width_scores_equal_numpy_histograms_and_scipy_entropy(length):
    values, labels = create_sample(length=length)
    same = find_same_class_pairs(labels)
    expected = [compute_width_score(feature, same, ~same, 12) for feature in values.swapaxes(0, 1)]
    np.testing.assert_allclose(pfc_scores(values, labels, bins=12, binning="width"), expected)


@pytest.mark.parametrize("length", [None, 3])
def test_quantile_scores_of_small_corpus_use_exact_quantiles(length):
    values, labels = create_sample(row_count=60, length=length)
    same, expected = find_same_class_pairs(labels), []
    for feature in values.swapaxes(0, 1):
        actual = compute_distances(feature)
        edges = np.unique(np.quantile(actual, np.arange(1, 8) / 8, method="inverted_cdf"))
        edges = edges[edges < actual.max()] * (1 + 1e-12)
        expected.append(
            compute_symmetric_kl(
                compute_histogram(actual[same], edges), compute_histogram(actual[~same], edges)
            )
        )
    np.testing.assert_allclose(pfc_scores(values, labels, bins=8), expected)


@BINNINGS
@pytest.mark.parametrize("length", [None, 3])
@pytest.mark.parametrize("seed", range(4))
def test_scores_are_invariant_to_row_order_scale_shift_and_class_names(binning, length, seed):
    values, labels = create_sample(row_count=301, length=length, seed=seed)
    expected = pfc_scores(values, labels, binning=binning)
    order = np.random.default_rng(seed).permutation(len(labels))
    changed = [(values[order], labels[order]), (values, np.array(["z", "שאלה", "a"])[labels])]
    changed += [
        (values * a + b, labels) for a, b in [(0.1, 0.7), (-3.3, 1e4), (1e12, 0), (1e-9, 0)]
    ]
    for case in changed:
        np.testing.assert_array_equal(pfc_scores(*case, binning=binning), expected)


@BINNINGS
def test_degenerate_features_score_zero(binning):
    nan = np.nan
    table = pd.DataFrame(
        {
            "constant": 0.1,
            "missing": nan,
            "one value": [1, nan, nan, nan, nan, nan, nan],
            "one class": [1, 2, 9, nan, nan, nan, nan],
            "constant vector": [[1, 2]] * 7,
        }
    )
    assert pfc_scores(table, list("aaabbbb"), binning=binning).tolist() == [0] * 5


@BINNINGS
@pytest.mark.parametrize("length", [None, 3])
def test_missing_value_drops_utterance_for_that_feature_only(binning, length):
    values, labels = create_sample(length=length)
    incomplete = values.copy()
    incomplete[:50, 0], incomplete[50:100, 0] = np.nan, -np.inf
    actual = pfc_scores(incomplete, labels, binning=binning)
    assert actual[0] == pfc_scores(values[100:], labels[100:], binning=binning)[0]
    assert actual[1:].equals(pfc_scores(values, labels, binning=binning)[1:])


def test_frame_can_contain_vectors_scalars_and_labels():
    vectors, labels = create_sample(length=3)
    scalars = vectors[:, 1, 0]
    table = pd.DataFrame({"v": list(vectors[:, 0]), "s": pd.array(scalars, "Int64"), "y": labels})
    expected = {"v": pfc_scores(vectors, labels)[0], "s": pfc_scores(scalars, labels)[0]}
    assert list(pfc_scores(table, "y").items()) == list(expected.items())


def test_label_series_is_aligned_by_index_and_can_have_missing_values():
    values, labels = create_sample()
    series = pd.Series(labels).mask(np.arange(len(labels)) < 10)
    actual = pfc_scores(pd.DataFrame(values), series[::-1])
    assert actual.equals(pfc_scores(values[10:], labels[10:]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prosody": list("aaaa")}, "only the class 'a'"),
        ({"prosody": list("abcd")}, "look like ids"),
        ({"prosody": list("aab")}, "4 rows"),
        ({"prosody": None}, "one class for each row"),
        ({"prosody": "y"}, "no column 'y'"),
        ({"prosody": pd.Series(list("aabb"), index=list("wxyz"))}, "different indexes"),
        ({"features": pd.DataFrame({"x": [1, 2, 3, 4], "who": list("abab")})}, "'who'"),
        ({"features": pd.DataFrame({"x": [[1], [1, 2], [3], [4]]})}, "one length"),
        ({"features": list("abcd")}, "numbers only"),
        ({"features": np.empty((4, 0))}, "shape"),
        ({"bins": 1}, "from 2 to"),
        ({"bins": 2.5}, "an integer"),
        ({"binning": "quantiles"}, "Did you mean 'quantile'"),
    ],
)
def test_invalid_argument_is_named_in_error(change, message):
    arguments = {"features": pd.DataFrame({"x": [1, 2, 3, 4]}), "prosody": list("aabb")}
    with pytest.raises(ValueError, match=message):
        pfc_scores(**arguments | change)


def test_scoring_imports_neither_torch_nor_snakemake():
    code = (
        "import sys, howsaid; howsaid.pfc_scores([1, 2, 3, 4], list('aabb')); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numba" in modules
    assert not {"torch", "snakemake", "opensmile", "howsaid.experiment"} & set(modules)
