import numpy as np
import pytest

from howsaid.pfc.distributions import BIN_COUNT, SHARE_SCALE, compute_distributions
from howsaid.pfc.feature_set import FeatureSet
from tests.pfc.reference import compute_distances, create_balanced_design, find_same_class_pairs


def assert_shares_equal_histogram(shares, values, x_range):
    expected = np.histogram(values, BIN_COUNT, x_range)[0] / len(values)
    np.testing.assert_allclose(np.array(shares) / SHARE_SCALE, expected, atol=0.51 / SHARE_SCALE)


@pytest.mark.parametrize("length", [1, 3])
def test_curves_of_every_feature_equal_numpy_histograms(length):
    design, generator = create_balanced_design(), np.random.default_rng(0)
    columns = {f"x{index}": generator.lognormal(size=(48, length)) for index in range(40)}
    columns["x1"][:7] = np.nan
    features = FeatureSet.from_columns(columns | {"constant": np.ones((48, length))})
    distributions = compute_distributions(features, design)["features"]
    assert set(distributions) == set(columns)
    for name, panels in distributions.items():
        is_finite = np.isfinite(columns[name]).all(axis=1)
        values, prosody = columns[name][is_finite], design.prosody.codes[is_finite]
        *same_curves, different_curve = panels["distances"]["y"]
        x_range = panels["distances"]["x_range"]
        different = compute_distances(values)[~find_same_class_pairs(prosody)]
        assert_shares_equal_histogram(different_curve, different, x_range)
        assert_shares_equal_histogram(
            same_curves[1], compute_distances(values[prosody == 1]), x_range
        )
        panel, members = panels["content"], values[design.content.codes[is_finite] == 2]
        if length == 1:
            assert panel["x_range"] == pytest.approx(np.percentile(values, [1, 99]))
            clipped = members.clip(*panel["x_range"])
            assert_shares_equal_histogram(panel["y"][2], clipped, panel["x_range"])
        else:
            assert panel["y"][2] == pytest.approx(members.mean(axis=0), rel=1e-5)
