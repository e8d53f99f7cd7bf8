"""The ridge head on an encoder's layers, and the poolings on top of it. All data is synthetic."""

from dataclasses import replace

import audmetric
import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from howsaid.experiment.estimators.residual import select_residual_weight
from howsaid.experiment.head import regression
from howsaid.experiment.head.layers import LayerFeatures
from howsaid.targets.classification import ClassificationTarget
from howsaid.targets.regression import RegressionTarget
from howsaid.training.inputs import Sequences
from tests.experiment.encoder_folds import (
    create_layer_dataset,
    create_layers,
    create_system,
    fit_folds,
)

SPEAKERS = np.repeat(np.arange(8), 40)
BINARY, RATINGS = ClassificationTarget(("a", "b")), RegressionTarget(("first", "second"))


def draw_signals(count, seed=1):
    return np.random.default_rng(seed).normal(size=(len(SPEAKERS), count))


def encode_classes(values):
    return np.eye(2)[values.astype(int)]


def compute_accuracy(labels, predictions):
    is_tested = ~np.isnan(predictions[:, 0])
    return (labels.argmax(axis=1) == predictions.argmax(axis=1))[is_tested].mean()


def create_problem(label_sets, shared_count, row_weights=1):
    layers = create_layers(0.1 * draw_signals(2), SPEAKERS).astype(np.float32).clip(-5, 5)
    features = LayerFeatures(Sequences.from_unscaled(list(layers.reshape(-1, 1, 192))), 4)
    is_original, shared = np.ones(len(layers), bool), np.arange(shared_count)
    rows = SPEAKERS, is_original, row_weights * np.ones(len(layers))
    return regression.RidgeProblem(features, *rows, shared, label_sets), layers


def test_shared_factorization_equals_separate_scikit_learn_ridges():
    labels, weights = draw_signals(2).astype(np.float32), np.array([0, 0.5, 0.3, 0.2])
    masks = [SPEAKERS < 5, SPEAKERS != 6, SPEAKERS != 7]
    label_sets = [np.where(mask[:, None], labels, np.nan) for mask in masks]
    row_weights = 1 + np.arange(len(labels)) % 3
    problem, layers = create_problem(label_sets, 200, row_weights)
    heads, held_out = regression.fit_ridges(problem, weights, penalty=0.3)

    design = (layers * np.sqrt(weights / 48)[:, None]).reshape(len(layers), -1)
    design, ridge = np.c_[design, np.ones(len(design))], Ridge(0.3, fit_intercept=False)
    for head, mask in zip(heads, masks, strict=True):
        expected = ridge.fit(design[mask], labels[mask], row_weights[mask]).predict(design)
        actual = head.compute_scores(problem.features.sequences)
        np.testing.assert_allclose(actual, expected, atol=1e-3)
    for speaker in range(8):
        mask = (SPEAKERS < 5) & (speaker != SPEAKERS)
        expected = ridge.fit(design[mask], labels[mask], row_weights[mask]).predict(design)
        np.testing.assert_allclose(
            held_out[speaker == SPEAKERS], expected[speaker == SPEAKERS], atol=1e-3
        )


def test_shards_average_ridges_on_interleaved_rows(monkeypatch):
    monkeypatch.setattr(regression, "MAX_SHARD_ROWS", 160)
    labels = draw_signals(2).astype(np.float32)
    problem, layers = create_problem([labels], 200)
    (head,), _ = regression.fit_ridges(problem, np.full(4, 0.25), penalty=1)
    design = np.c_[layers.reshape(len(layers), -1) / np.sqrt(192), np.ones(len(layers))]
    expected = [
        Ridge(0.5, fit_intercept=False).fit(design[shard::2], labels[shard::2]).predict(design)
        for shard in range(2)
    ]
    actual = head.compute_scores(problem.features.sequences)
    np.testing.assert_allclose(actual, np.mean(expected, axis=0), atol=1e-3)


def test_standard_deviations_get_a_quarter_of_a_layers_weight():
    labels = draw_signals(2).astype(np.float32)
    problem, layers = create_problem([labels], 200)
    problem = replace(problem, features=replace(problem.features, includes_std=True))
    (head,), _ = regression.fit_ridges(problem, np.array([0, 0, 0, 1]), penalty=1)
    design = np.c_[layers[:, 3] * np.sqrt(np.repeat([0.75, 0.25], 24) / 24), np.ones(len(layers))]
    expected = Ridge(1, fit_intercept=False).fit(design, labels).predict(design)
    np.testing.assert_allclose(head.compute_scores(problem.features.sequences), expected, atol=1e-3)


def test_layer_without_signal_gets_no_weight():
    problem, _ = create_problem([draw_signals(2).astype(np.float32)], 320)
    layers = create_layers(0.5 * draw_signals(2), SPEAKERS).reshape(-1, 1, 192)
    problem = replace(problem, features=LayerFeatures(Sequences.from_unscaled(list(layers)), 4))
    weights, _ = regression.select_hyperparameters(problem, regression.PENALTIES)
    assert weights[0] == 0
    assert weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("scaling", [{}, {"scaling": "speaker"}])
def test_regression_with_missing_labels_matches_a_ridge_on_all_other_speakers(tmp_path, scaling):
    signals = draw_signals(2)
    layers, labels = create_layers(0.15 * signals, SPEAKERS), 50 + 10 * signals
    labels[::3, 1] = np.nan
    dataset = create_layer_dataset(SPEAKERS, acoustic=layers)
    _, predictions = fit_folds(
        create_system(dataset, **scaling), dataset, labels, RATINGS, tmp_path
    )
    for column, predicted in zip(labels.T, predictions.T, strict=True):
        rows = ~np.isnan(column)
        design = layers[rows, 1:].reshape(rows.sum(), -1).astype(float)
        reference = cross_val_predict(
            Ridge(72), design, column[rows], groups=SPEAKERS[rows], cv=LeaveOneGroupOut()
        )
        expected = audmetric.concordance_cc(column[rows], reference)
        assert audmetric.concordance_cc(column[rows], predicted[rows]) > expected - 0.02 > 0.4


@pytest.mark.parametrize("target", [BINARY, RATINGS])
def test_test_speaker_changes_no_bit_of_the_folds_model(tmp_path, target):
    signals, tensors = draw_signals(2), []
    layers = create_layers(0.3 * signals, SPEAKERS)
    for _ in range(2):
        labels = encode_classes(signals[:, 0] > 0) if target is BINARY else signals
        dataset = create_layer_dataset(SPEAKERS, acoustic=layers)
        # The first fold, in the same block, is refitted on the second fold's test speaker.
        models, _ = fit_folds(create_system(dataset), dataset, labels, target, tmp_path)
        tensors.append({name: a.tobytes() for name, a in models[1].predictor.tensors.items()})
        layers[SPEAKERS == 1], signals[SPEAKERS == 1] = 1000, 5 - signals[SPEAKERS == 1]
    assert tensors[0] == tensors[1]


def test_validation_labels_reach_the_saved_head_but_not_the_validation_predictions(tmp_path):
    signals, results = draw_signals(1), []
    dataset = create_layer_dataset(SPEAKERS, acoustic=create_layers(0.3 * signals, SPEAKERS))
    for is_flipped in (False, SPEAKERS == 1):
        labels = encode_classes((signals[:, 0] > 0) ^ is_flipped)
        results.append(fit_folds(create_system(dataset), dataset, labels, BINARY, tmp_path, [0]))
    ((original,), original_test), ((flipped,), flipped_test) = results
    np.testing.assert_array_equal(original.validation_predictions, flipped.validation_predictions)
    assert np.abs(original_test - flipped_test)[SPEAKERS == 0].max() > 0.05


def test_copies_of_recordings_with_random_labels_give_no_confidence(tmp_path):
    layers = create_layers(0 * draw_signals(1), SPEAKERS)
    dataset = create_layer_dataset(SPEAKERS, acoustic=layers)
    dataset = dataset.append_copy(np.arange(len(layers)), [{"layers": row} for row in layers])
    labels = np.tile(encode_classes(draw_signals(1, seed=2)[:, 0] > 0), (2, 1))
    _, predictions = fit_folds(create_system(dataset), dataset, labels, BINARY, tmp_path)
    assert compute_accuracy(labels, predictions) < 0.58
    assert predictions.max(axis=1).mean() < 0.58


@pytest.mark.parametrize(
    ("method", "bounds"),
    [("product", (0.9, 1)), ("outer", (0.9, 1)), ("cbp", (0.9, 1)), ("sum", (0, 0.65))],
)
def test_only_multiplicative_poolings_learn_voice_xor_words(tmp_path, method, bounds):
    cues = np.sign(draw_signals(2))
    dataset = create_layer_dataset(
        SPEAKERS,
        acoustic=create_layers(0.6 * cues[:, :1], SPEAKERS),
        lexical=create_layers(0.6 * cues[:, 1:], 0 * SPEAKERS, seed=2),
    )
    labels = encode_classes(cues[:, 0] == cues[:, 1])
    _, predicted = fit_folds(create_system(dataset, method), dataset, labels, BINARY, tmp_path, [0])
    assert bounds[0] <= compute_accuracy(labels, predicted) <= bounds[1]


def test_pooling_beats_each_modality_when_both_carry_the_label(tmp_path):
    cues, accuracies = draw_signals(2), []
    layers = {
        "acoustic": create_layers(0.3 * cues[:, :1], SPEAKERS),
        "lexical": create_layers(0.3 * cues[:, 1:], SPEAKERS, seed=2),
    }
    labels = encode_classes(cues.sum(axis=1) > 0)
    for method, names in (("acoustic", ["acoustic"]), ("lexical", ["lexical"]), ("cbp", layers)):
        dataset = create_layer_dataset(SPEAKERS, **{name: layers[name] for name in names})
        system = create_system(dataset, method, training={"max_epochs": 3})
        _, predictions = fit_folds(system, dataset, labels, BINARY, tmp_path)
        accuracies.append(compute_accuracy(labels, predictions))
    assert accuracies[2] > max(accuracies[:2]) + 0.05


def test_residual_weight_is_zero_for_noise_and_positive_for_signal():
    signals = draw_signals(3)
    labels, offset = signals[:, :1] + signals[:, 1:2], signals[:, :1]
    assert select_residual_weight(offset, signals[:, 2:], labels, RATINGS) == 0
    assert select_residual_weight(offset, signals[:, 1:2] / 2, labels, RATINGS) == 2
