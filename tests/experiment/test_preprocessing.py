"""Scaling, feature noise and the linear models."""

import math

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from howsaid.experiment import preprocessing
from howsaid.experiment.dataset import create_dataset
from howsaid.experiment.estimators.base import Predictor
from howsaid.experiment.estimators.linear import fit_linear_path
from howsaid.experiment.noise import FeatureNoise
from howsaid.targets.classification import ClassificationTarget
from howsaid.training.inputs import Sequences


def test_moments_equal_scikit_learn_with_missing_constant_and_huge_values(monkeypatch):
    monkeypatch.setattr(preprocessing, "CHUNK_VALUE_COUNT", 50)
    random = np.random.default_rng(0)
    arrays = [random.normal([0, 5e12, 3], [1, 1e9, 0], (steps, 3)) for steps in range(1, 20)]
    arrays[3][1, 0] = arrays[0][0, 0] = np.nan
    expected = StandardScaler().fit(np.concatenate(arrays))
    mean, std = preprocessing.compute_moments(arrays)
    np.testing.assert_allclose(mean[0], expected.mean_, rtol=1e-5)
    np.testing.assert_allclose(std[0], expected.scale_, rtol=1e-5)


def test_speaker_scaling_uses_each_speakers_own_audio():
    random = np.random.default_rng(1)
    arrays = [random.normal(10 * (i % 2), 1 + i % 2, (50, 4)).astype(np.float32) for i in range(6)]
    dataset = create_dataset(list("ababab"), [""] * 6, {"acoustic": [{"steps": a} for a in arrays]})
    details = {"scaling": "speaker", "summarized": [], "clipped": []}
    predictor = Predictor("network", {"acoustic": "steps"}, details, {})
    scaled = preprocessing.prepare_sequences(predictor, "acoustic", dataset)
    actual = np.concatenate([scaled.get_scaled(i) for i in (1, 3, 5)])
    expected = StandardScaler().fit_transform(np.concatenate(arrays[1::2]))
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("snr_db", [-12, 0, 6])
def test_noise_is_set_by_each_utterances_own_power(snr_db):
    random = np.random.default_rng(2)
    signals = [random.normal(0, gain, (2000, 40)).astype(np.float32) for gain in (0.1, 5)]
    feature_noise = FeatureNoise(Sequences.from_unscaled(signals), seeds=[10, 11])
    mixed, alone = feature_noise.mix_noise(snr_db).arrays, feature_noise.mix_noise(-math.inf).arrays
    for signal, noisy, noise in zip(signals, mixed, alone, strict=True):
        power = np.mean(signal**2)
        assert 10 * np.log10(power / np.mean((noisy - signal) ** 2)) == pytest.approx(
            snr_db, abs=0.1
        )
        assert np.mean(noise**2) == pytest.approx(power, rel=0.02)
        assert abs(np.corrcoef(signal.ravel(), noise.ravel())[0, 1]) < 0.02


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_regression_is_scikit_learns_balanced_one(classes):
    random = np.random.default_rng(3)
    truth = np.minimum(random.integers(classes + 2, size=200), classes - 1)
    values = random.normal(size=(200, 5)) + truth[:, None]
    target = ClassificationTarget(tuple("abc"[:classes]))
    ((weight, bias),) = fit_linear_path(values, np.eye(classes)[truth], target, [0.5])
    expected = LogisticRegression(alpha=2, class_weight="balanced").fit(values, truth)
    actual = softmax(values @ weight + bias, axis=1)
    np.testing.assert_allclose(actual, expected.predict_proba(values), atol=2e-3)
