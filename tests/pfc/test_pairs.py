import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from howsaid.pfc import kernels
from howsaid.pfc.binning import Binning
from howsaid.pfc.feature_set import FeatureSet, SortedScalars
from howsaid.pfc.pairs import compute_histograms, count_scalar_pairs, count_vector_pairs
from tests.pfc.reference import compute_distances, compute_histogram, find_same_class_pairs

TIED = st.sampled_from([0, 1, 2, 3, 0.1, 0.2, 0.3, -7, 5e12, np.nan, np.inf, -np.inf])
VALUES = TIED | st.integers(-(10**6), 10**6).map(lambda number: number / 1024)


@st.composite
def draw_cases(draw):
    count, length = draw(st.integers(1, 30)), draw(st.integers(1, 4))
    values = draw(arrays(float, (count, length), elements=VALUES))
    return values, draw(arrays(np.int32, (3, count), elements=st.integers(-1, 4)))


def assert_counts_equal_brute_force(values, labelings, bins, binning):
    ((edges, counts),) = compute_histograms(
        FeatureSet.from_columns({"x": values}), labelings, Binning(bins, binning)
    )
    actual = compute_distances(values)
    expected = [
        compute_histogram(actual[find_same_class_pairs(labels)], edges[0]) for labels in labelings
    ]
    np.testing.assert_array_equal(counts[0], expected)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(draw_cases(), st.integers(2, 25), st.sampled_from(["quantile", "width"]))
def test_counts_equal_brute_force(case, bins, binning):
    assert_counts_equal_brute_force(*case, bins, binning)


@pytest.mark.parametrize(
    "class_count", [2, 9, kernels.MAX_TABLE_CLASSES, kernels.MAX_TABLE_CLASSES + 1]
)
@pytest.mark.parametrize("length", [1, 3])
def test_counts_equal_brute_force_for_many_utterances_and_classes(class_count, length):
    generator = np.random.default_rng(class_count)
    labels = np.r_[class_count - 1, generator.integers(-1, class_count, 449)]
    values = generator.normal(size=(450, length)).round(1)
    values[::17, 0] = np.nan
    assert_counts_equal_brute_force(values, labels[None], 20, "quantile")


def test_distance_on_an_edge_is_counted_in_the_lower_bin():
    values, edges, labelings = np.array([[0.0], [1], [3]]), np.array([1.0, 2.0]), np.zeros((1, 3))
    scalars = SortedScalars.from_block(values)
    assert count_scalar_pairs(scalars, edges[None], labelings).tolist() == [[[1, 1, 1]]]
    assert count_vector_pairs(values, edges, labelings).tolist() == [[1, 1, 1]]


def test_counts_do_not_overflow_32_bits():
    scalars = SortedScalars.from_block(np.arange(140_000)[:, None] % 2)
    (counts,) = count_scalar_pairs(scalars, np.array([[0.5]]), np.zeros((1, 140_000)))
    assert counts.tolist() == [[70_000 * 69_999, 70_000**2]]


@pytest.mark.parametrize("length", [1, 5])
def test_quantile_bins_have_about_equal_mass_despite_an_outlier(length):
    values = np.random.default_rng(0).lognormal(size=(1000, length))
    values[0] = 1e9
    ((_, counts),) = compute_histograms(
        FeatureSet.from_columns({"x": values}), np.zeros((1, 1000)), Binning()
    )
    np.testing.assert_allclose(counts[0, 0] / counts.sum(), 0.05, atol=0.02)
