from pathlib import Path

import numpy as np
import pytest

from howsaid.errors import UserError
from howsaid.models.spec import ModelSpec
from howsaid.registry import ComponentSpec
from howsaid.training.base import TrainingRun
from howsaid.training.checkpoints import write_checkpoint
from howsaid.training.inference import predict_outputs
from howsaid.training.modules import create_model
from howsaid.training.sequential import SequentialTrainer
from tests.models.factories import BINARY_TARGET, create_settings
from tests.training.test_search import TRAIN, VALIDATION, run_search


def create_user_spec(name, **hyperparameters):
    reference = f"{Path(__file__).with_name('user_models.py')}:{name}"
    return ModelSpec(ComponentSpec(reference), {"lexical": 11}, 2, hyperparameters)


def test_stateful_module_resumes_exactly(tmp_path):
    spec = create_user_spec("StatefulModel", widths=[6])
    trainer = SequentialTrainer(create_settings(max_epochs=4))
    runs = [TrainingRun(spec, 0, TRAIN, VALIDATION, tmp_path / "run")]
    ((_, expected),) = trainer.train_models(runs, BINARY_TARGET)
    ((_, paused),) = trainer.train_models(runs, BINARY_TARGET, max_epoch=2)
    write_checkpoint(paused, tmp_path / "run")
    ((_, resumed),) = trainer.train_models(runs, BINARY_TARGET)
    assert resumed.history == expected.history
    assert len(paused.history) == 2
    np.testing.assert_equal(resumed.best_weights, expected.best_weights)

    weights, initial = expected.best_weights, create_model(spec, 0).state_dict()
    outputs = predict_outputs(spec, [weights], VALIDATION.inputs)
    np.testing.assert_array_equal(outputs[0], expected.validation_outputs)
    np.testing.assert_array_equal(weights["hidden.0.weight"], weights["hidden.3.weight"])
    for name in ("frozen.weight", "unused.weight"):
        np.testing.assert_array_equal(weights[name], initial[name])
    for name in ("hidden.0.weight", "hidden.1.running_mean", "length_embedding.weight"):
        assert not np.array_equal(weights[name], initial[name])


def test_any_json_hyperparameter_gets_distinct_checkpoint(tmp_path):
    notes = [None, "None", 1, "1", 1.0, True, "../a", "..\\a", "x" * 300, "x" * 301, [1, [2]], "é"]
    grid = [create_user_spec("StatefulModel", widths=[3], note=note) for note in notes]
    result = run_search(tmp_path, grid, 1, max_epochs=1)
    assert [row["note"] for row in result.trials] == notes
    assert [path.is_file() for path in tmp_path.iterdir()] == [True] * len(notes)


def test_user_module_uses_bf16_only_on_request(tmp_path):
    grid = [create_user_spec("StatefulModel", widths=[3])]
    auto, fp32, bf16 = (
        run_search(tmp_path / precision, grid, 1, max_epochs=1, precision=precision).history
        for precision in ("auto", "fp32", "bf16")
    )
    assert auto == fp32 != bf16


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("constructor", r"KeyError at line \d+ .*no such layer"),
        ("shape", r"returned shape \(32, 1\); expected .* \(32, 2\)"),
        ("tuple", "returned a tuple"),
        ("nan", "the loss is NaN"),
        ("evaluation_nan", "a validation output is NaN"),
        ("detached", "no trainable parameter"),
        ("exception", r"RuntimeError at line \d+ \(return outputs @ outputs\)"),
    ],
)
def test_faulty_module_raises_user_error(tmp_path, fault, message):
    with pytest.raises(UserError, match=f"user_models.py:FaultyModel.*{message}"):
        run_search(tmp_path, [create_user_spec("FaultyModel", fault=fault)])


def test_nan_prediction_raises_user_error():
    with pytest.raises(UserError, match="NaN or infinite values for 80 of 80 utterances"):
        predict_outputs(create_user_spec("FaultyModel", fault="nan"), [{}], VALIDATION.inputs)


def test_class_that_is_no_module_raises_user_error():
    with pytest.raises(UserError, match=r"subclass of torch\.nn\.Module"):
        create_model(create_user_spec("PlainClass"), 0)
