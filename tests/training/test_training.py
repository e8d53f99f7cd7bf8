import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from howsaid.errors import UserError
from howsaid.models import functional
from howsaid.targets.base import Metric, compute_selection_score
from howsaid.targets.classification import ClassificationTarget
from howsaid.targets.regression import RegressionTarget
from howsaid.training.base import TrainingRun
from howsaid.training.batches import (
    MAX_INFERENCE_ROWS,
    draw_training_batches,
    split_inference_batches,
)
from howsaid.training.inference import predict_outputs
from howsaid.training.inputs import LabeledInputs, Sequences
from howsaid.training.refit import train_with_schedules
from howsaid.training.schedule import compute_learning_rate, list_scores
from howsaid.training.sequential import SequentialTrainer
from tests.models.factories import (
    BINARY_TARGET,
    create_sequences,
    create_settings,
    create_spec,
    create_xor_dataset,
)


def train_model(spec, train, validation, seed=0, target=BINARY_TARGET, **overrides):
    trainer = SequentialTrainer(create_settings(**overrides))
    ((_, checkpoint),) = trainer.train_models([TrainingRun(spec, seed, train, validation)], target)
    return checkpoint


def score_ensemble(spec, weights, dataset, target=BINARY_TARGET):
    predictions = target.decode_outputs(predict_outputs(spec, weights, dataset.inputs)).mean(axis=0)
    return compute_selection_score(target, dataset.labels, predictions)


def compute_xor_uar(pooling, shuffle_labels=False, **hyperparameters):
    datasets = [create_xor_dataset(count, seed) for seed, count in enumerate((256, 64, 600))]
    if shuffle_labels:
        random = np.random.default_rng(0)
        datasets = [replace(data, labels=random.permutation(data.labels)) for data in datasets]
    spec = create_spec(pooling, **hyperparameters)
    checkpoints = [train_model(spec, *datasets[:2], seed, max_epochs=12) for seed in range(2)]
    return score_ensemble(spec, [item.best_weights for item in checkpoints], datasets[2])


@pytest.mark.parametrize("pooling", ["product", "outer", "cbp", "attention"])
def test_multiplicative_poolings_learn_xor(pooling):
    assert compute_xor_uar(pooling) >= 0.85


@pytest.mark.parametrize("pooling", ["acoustic", "lexical", "concat", "sum"])
def test_additive_poolings_cannot_learn_xor(pooling):
    assert compute_xor_uar(pooling) < 0.80


def test_concat_learns_xor_with_dense_layer():
    assert compute_xor_uar("concat", dense_width=64) >= 0.85


@pytest.mark.parametrize("pooling", ["acoustic", "lexical", "concat", "cbp"])
def test_shuffled_labels_score_chance(pooling):
    assert compute_xor_uar(pooling, shuffle_labels=True) == pytest.approx(0.5, abs=0.07)


def test_regression_learns_with_missing_labels():
    random, target = np.random.default_rng(0), RegressionTarget(("plain", "negated"))
    datasets = []
    for count in (256, 64, 200):
        values = random.normal(size=count)
        labels = np.stack([values, np.where(random.random(count) < 0.3, np.nan, -values)], 1)
        words = create_sequences(random, [4] * count, 11, values)
        datasets.append(LabeledInputs({"lexical": words}, labels))
    spec = create_spec("lexical")
    checkpoint = train_model(spec, *datasets[:2], target=target, learning_rate=0.01, max_epochs=8)
    assert score_ensemble(spec, [checkpoint.best_weights], datasets[2], target) > 0.9


def test_classes_have_equal_weight_in_loss():
    constant = Sequences.from_unscaled([np.ones((1, 11), np.float16)] * 64)
    dataset = LabeledInputs({"lexical": constant}, np.array([[1, 0]] * 48 + [[0.5, 0.5]] * 16))
    spec, settings = create_spec("lexical"), create_settings(batch_size=64)
    weights = train_with_schedules(spec, dataset, [[0.003] * 100], BINARY_TARGET, settings)
    probabilities = BINARY_TARGET.decode_outputs(predict_outputs(spec, weights, dataset.inputs))
    # Unweighted, the loss would be minimal at odds of 7 to 1.
    np.testing.assert_allclose(probabilities, 0.5, atol=0.05)


@pytest.mark.parametrize("disable_kernels", ["0", "1"])
def test_rmsprop_matches_keras_formula(monkeypatch, disable_kernels):
    monkeypatch.setenv(functional.DISABLE_KERNELS_VARIABLE, disable_kernels)
    random = np.random.default_rng(0)
    actual, squares, expected, velocity = torch.zeros(37), torch.zeros(37), np.zeros(37), 0
    for _ in range(5):
        gradient = random.normal(size=37) * np.logspace(-6, 1, 37)
        functional.apply_rmsprop(actual, squares, torch.tensor(gradient).float(), 0.01)
        velocity = 0.9 * velocity + 0.1 * gradient**2
        expected -= 0.01 * gradient / np.sqrt(velocity + 1e-7)
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_rate_halves_from_configured_epoch_and_training_stops_at_sixth_halving():
    scores = [0.5, 0.4, 0.4, 0.6, 0.6, 0.7, 0.1, 0.69, 0.7, 0.8, 0.2, 0.2]
    settings = create_settings(learning_rate=1)
    *rates, last_rate = (compute_learning_rate(scores[:count], settings) for count in range(13))
    assert [1 / rate for rate in rates] == [1, 1, 1, 1, 1, 2, 2, 4, 8, 16, 16, 32]
    assert last_rate is None


def test_late_halving_epoch_trains_exactly_max_epochs():
    data = create_xor_dataset(16, 0)
    checkpoint = train_model(create_spec("lexical"), data, data, halve_from_epoch=15, max_epochs=14)
    assert [row["learning_rate"] for row in checkpoint.history] == [0.001] * 14


def test_best_epoch_is_kept_and_refit_reproduces_it():
    train, validation = create_xor_dataset(64, 0, 0), create_xor_dataset(200, 1, 0)
    spec = create_spec("cbp")
    checkpoint = train_model(spec, train, validation)
    scores = list_scores(checkpoint.history)
    assert scores[-1] < max(scores)
    assert score_ensemble(spec, [checkpoint.best_weights], validation) == max(scores)
    rates = [row["learning_rate"] for row in checkpoint.history[: np.argmax(scores) + 1]]
    (weights,) = train_with_schedules(spec, train, [rates], BINARY_TARGET, create_settings())
    np.testing.assert_equal(weights, checkpoint.best_weights)


@pytest.mark.parametrize(
    ("scores", "best_epoch"), [([math.nan, -2, math.nan, -3], 2), ([math.nan] * 4, 4)]
)
def test_nan_score_never_beats_defined_score(scores, best_epoch):
    remaining_scores = iter(scores)

    @dataclass(frozen=True)
    class ScriptedTarget(ClassificationTarget):
        @property
        def metrics(self):
            return {
                "score": Metric("score", np.subtract, lambda _: next(remaining_scores), (-9, 9))
            }

    data, spec, target = create_xor_dataset(16, 0), create_spec("lexical"), ScriptedTarget("ab")
    checkpoint = train_model(spec, data, data, target=target, max_epochs=4)
    expected = train_with_schedules(spec, data, [[0.001] * best_epoch], target, create_settings())
    np.testing.assert_equal([checkpoint.best_weights], expected)


@pytest.mark.parametrize("modality", ["acoustic", "lexical"])
def test_divergence_raises_user_error(modality):
    train = create_xor_dataset(8, 0)
    arrays = train.inputs[modality].arrays
    arrays[3] = np.full_like(arrays[3], np.nan)
    with pytest.raises(UserError, match=r"'sum' .* diverged.* epoch 1 .*training.learning_rate"):
        train_model(create_spec("sum"), train, create_xor_dataset(8, 1))


def test_each_seed_and_epoch_has_distinct_permutation():
    keys = [(0, 1), (0, 2), (1, 1)]
    orders = {tuple(np.concatenate(draw_training_batches(100, 32, *key))) for key in keys}
    assert [sorted(order) for order in orders] == [list(range(100))] * 3


def test_inference_batches_are_bounded_for_long_recordings():
    lengths = np.array([10] * 300 + [MAX_INFERENCE_ROWS // 2] * 9)
    sequences = create_sequences(np.random.default_rng(0), lengths, 1)
    batches = split_inference_batches({"acoustic": sequences})
    assert list(np.concatenate(batches)) == list(range(len(lengths)))
    assert max(lengths[batch].sum() for batch in batches) <= 1.5 * MAX_INFERENCE_ROWS
