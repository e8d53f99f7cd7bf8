"""The stacked trainer, on the CPU and without graphs, against the sequential one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from howsaid.errors import UserError
from howsaid.models.spec import POOLINGS
from howsaid.targets.regression import RegressionTarget
from howsaid.training import stacked
from howsaid.training.base import TrainingRun
from howsaid.training.checkpoints import Checkpoint, write_checkpoint
from howsaid.training.device_dataset import DeviceDataset
from howsaid.training.graphs import ShapeBuckets
from howsaid.training.inputs import LabeledInputs, Sequences
from howsaid.training.schedule import list_scores
from howsaid.training.sequential import SequentialTrainer
from howsaid.training.stack import ModelStack
from howsaid.training.stacked import StackedTrainer
from tests.models.factories import BINARY_TARGET, create_settings, create_spec, create_xor_dataset
from tests.training.parity import compute_parity_errors
from tests.training.test_user_models import create_user_spec

CORPUS = create_xor_dataset(90, 0, 0.4)


def create_fold(train_rows, validation_rows, corpus=CORPUS):
    """Return two sets that share `corpus`'s arrays, scaled by this fold's own statistics."""
    random, inputs = np.random.default_rng(len(train_rows)), {}
    for modality, sequences in corpus.inputs.items():
        mean, std = random.uniform(0.5, 1.5, (2, 2, sequences.width)).astype(np.float32)
        inputs[modality] = Sequences(sequences.arrays, mean - 1, std, np.arange(90) % 2)
    return [
        LabeledInputs(
            {name: x.select_rows(rows) for name, x in inputs.items()}, corpus.labels[rows]
        )
        for rows in (np.array(train_rows), np.array(validation_rows))
    ]


def create_runs(specs, corpus=CORPUS):
    """The folds have different numbers of batches and of validation utterances."""
    folds = [(range(35), range(60, 90)), (range(40, 60), range(21))]
    folds = [create_fold(*rows, corpus) for rows in folds]
    return [TrainingRun(spec, seed, *fold) for fold in folds for spec in specs for seed in (0, 1)]


def assert_checkpoints_close(actual, expected):
    assert actual.keys() == expected.keys()
    for run, checkpoint in actual.items():
        rows = [[list(row.values()) for row in c.history] for c in (checkpoint, expected[run])]
        np.testing.assert_allclose(*rows, atol=2e-4)
        for name in ("best_weights", "last_weights", "square_averages", "validation_outputs"):
            values = getattr(checkpoint, name), getattr(expected[run], name)
            torch.testing.assert_close(*values, atol=5e-4, rtol=1e-3)


def assert_trainers_agree(runs, target=BINARY_TARGET, max_epoch=None, **overrides):
    settings = create_settings(**{"batch_size": 16, "max_epochs": 2} | overrides)
    actual, expected = (
        list(trainer_class(settings, "cpu").train_models(runs, target, max_epoch))
        for trainer_class in (StackedTrainer, SequentialTrainer)
    )
    assert len(actual) == len(runs)
    assert_checkpoints_close(dict(actual), dict(expected))
    return dict(actual)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_outputs_and_gradients_match_single_models(pooling):
    specs = [create_spec(pooling, gru_layers=2, dense_width=width) for width in (0, 5)]
    errors = compute_parity_errors(create_runs(specs), BINARY_TARGET, "cpu", "fp32")
    assert {name: error for name, error in errors.items() if not error < 1e-4} == {}


def test_models_stop_independently_and_leave_stack(monkeypatch):
    stack_sizes = []

    class RecordingRunner(stacked.EpochRunner):
        def run_epoch(self, epochs, learning_rates):
            stack_sizes.append(len(self.stack.trunk.module.lexical.gru0.input_bias))
            return super().run_epoch(epochs, learning_rates)

    monkeypatch.setattr(stacked, "EpochRunner", RecordingRunner)
    runs = create_runs([create_spec("cbp"), create_spec("cbp", dense_width=9, cbp_width=32)])
    checkpoints = assert_trainers_agree(runs, halve_from_epoch=1, max_epochs=12)
    epoch_counts = [len(checkpoint.history) for checkpoint in checkpoints.values()]
    assert len(set(epoch_counts)) > 1
    assert (stack_sizes[0], sum(stack_sizes)) == (len(runs), sum(epoch_counts))


def test_regression_with_encoded_stream_and_offset_matches_sequential():
    random = np.random.default_rng(0)
    labels = np.where(random.random((90, 2)) < 0.2, np.nan, random.normal(size=(90, 2)))
    offsets = Sequences.from_unscaled(list(random.normal(size=(90, 1, 2)).astype(np.float32)))
    corpus = LabeledInputs(CORPUS.inputs | {"offset": offsets}, labels)
    spec = create_spec("attention", "encoded", "words")
    spec = replace(spec, input_sizes={"acoustic": 40, "lexical": 11, "offset": 2})
    assert_trainers_agree(create_runs([spec], corpus), RegressionTarget(("a", "b")))


def test_fixed_schedules_match_sequential():
    spec, schedules = create_spec("lexical"), [[1e-2], [1e-3, 1e-2, 1e-4]]
    runs = [TrainingRun(spec, i, CORPUS, learning_rates=x) for i, x in enumerate(schedules)]
    checkpoints = assert_trainers_agree(runs)
    assert [len(checkpoints[run].history) for run in runs] == [1, 3]


def test_stack_resumes_runs_paused_at_different_epochs(tmp_path):
    runs = create_runs([create_spec("lexical")])
    runs = [replace(run, checkpoint_stem=tmp_path / str(i)) for i, run in enumerate(runs)]
    expected = assert_trainers_agree(runs, max_epochs=4)
    for epoch, run in zip((1, 2, 4), runs, strict=False):
        paused = assert_trainers_agree([run], max_epoch=epoch, max_epochs=4)[run]
        assert list_scores(paused.history) == list_scores(expected[run].history)[:epoch]
        write_checkpoint(paused, run.checkpoint_stem)
    assert_checkpoints_close(assert_trainers_agree(runs, max_epochs=4), expected)


def test_different_trunks_and_user_modules_train_in_one_call():
    specs = [create_spec("lexical"), create_spec("acoustic"), create_spec("lexical", gru_width=3)]
    assert_trainers_agree(create_runs([*specs, create_user_spec("FaultyModel", fault=None)]))


@pytest.mark.parametrize(("capacity", "expected"), [(1, [4, 2, 1, 1, 1, 1]), (0, [4, 2, 1])])
def test_out_of_memory_halves_stack(monkeypatch, capacity, expected):
    stack_sizes = []

    class LimitedRunner(stacked.EpochRunner):
        def run_epoch(self, epochs, learning_rates):
            if epochs[0] == 2:
                stack_sizes.append(len(epochs))
                if len(epochs) > capacity:
                    raise torch.OutOfMemoryError
            return super().run_epoch(epochs, learning_rates)

    monkeypatch.setattr(stacked, "EpochRunner", LimitedRunner)
    assert_trainers_agree(create_runs([create_spec("lexical")]))
    assert stack_sizes == expected


def test_divergence_names_affected_model():
    spec, invalid = create_spec("lexical"), create_xor_dataset(8, 0)
    invalid.inputs["lexical"].arrays[3] = np.full((2, 11), np.nan, np.float16)
    runs = [TrainingRun(spec, 0, CORPUS, CORPUS), TrainingRun(spec, 7, invalid, CORPUS)]
    with pytest.raises(UserError, match=r"seed=7\) diverged"):
        list(StackedTrainer(create_settings(), "cpu").train_models(runs, BINARY_TARGET))


def test_folds_share_features_on_device():
    datasets = [*create_fold(range(50), range(50, 90)), *create_fold(range(30, 90), range(30))]
    dataset = DeviceDataset(datasets, ["acoustic"], BINARY_TARGET, "cpu")
    assert len(dataset.sequences["acoustic"].table) == CORPUS.inputs["acoustic"].lengths.sum()


def test_bucket_shapes_are_few_and_cover_each_step():
    random, buckets, shapes = np.random.default_rng(0), ShapeBuckets(), set()
    for _ in range(5):
        lengths = 32 * np.ceil(random.gamma(5.6, 2.5, (250, 30, 32))).astype(int)
        minimum = np.stack([lengths.sum(2).max(1), lengths.max((1, 2))], 1)[:, None]
        assigned = buckets.assign_shapes(minimum)
        assert (np.array(assigned) >= minimum).all()
        assert not (np.array(assigned) % 32).any()
        assert np.array(assigned)[..., 0].sum() < 1.25 * minimum[..., 0].sum()
        shapes |= set(assigned)
    assert len(shapes) <= 6


@pytest.mark.parametrize("pooling", POOLINGS)
def test_training_step_has_no_host_synchronization(pooling):
    """Meta tensors hold no values, so reading one, or a shape that depends on one, raises."""
    runs = create_runs([create_spec(pooling)])
    dataset = DeviceDataset([runs[0].train], runs[0].spec.input_sizes, BINARY_TARGET, "meta")
    stack = ModelStack(runs[:2], [Checkpoint(), Checkpoint()], "meta")
    multiples = stack.trunk.module.length_multiples
    examples = torch.empty(2, 4, dtype=torch.int64, device="meta")
    shape = [(4 * multiple, multiple) for multiple in multiples.values()]
    outputs = stack.compute_outputs(dataset.gather_batch(examples, shape, multiples))
    losses = BINARY_TARGET.compute_loss(outputs, dataset.labels[examples])
    stack.update_weights(losses, torch.empty(2, device="meta"))
    assert losses.shape == (2,)
