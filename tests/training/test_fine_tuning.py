"""The fine-tuning loop, on a tiny BERT with random weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from howsaid.errors import UserError
from howsaid.models import pretrained
from howsaid.targets.classification import ClassificationTarget
from howsaid.training import fine_tuning

transformers = pytest.importorskip("transformers")

WIDTH, TARGET = 16, ClassificationTarget(("a", "b"))
SETTINGS = fine_tuning.TuningSettings(0.02, 4, 4, 16, "fp32")
CUDA_MARKS = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


def create_model(device="cpu", lora_rank=None):
    torch.manual_seed(0)
    sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(vocab_size=8, hidden_size=WIDTH, **sizes)
    network = transformers.BertModel(config).eval().requires_grad_(False).to(device)
    runner = pretrained.StockRunner(network, 1, is_speech=False)
    encoder = pretrained.TopLayers(runner.layers, runner, False, lora_rank)
    return pretrained.TunedHead(encoder, torch.randn(WIDTH, 2).to(device) / 2, 6)


def create_set(seed, count=64):
    """Return utterances whose class is the sign of their first feature."""
    random, classes = np.random.default_rng(seed), np.arange(count) % 2
    chunks = [[random.normal(size=(random.integers(2, 6), WIDTH)) / 2] for _ in classes]
    for (chunk,), label in zip(chunks, classes, strict=True):
        chunk[:, 0] = 2 * label - 1
    ones, zeros = np.ones((count, WIDTH)), np.zeros((count, 2), np.float32)
    return fine_tuning.TuningSet(chunks, 0 * ones, ones, zeros, zeros, np.eye(2)[classes])


def run_training(model, stem, settings=SETTINGS, has_validation=True):
    validation = create_set(1) if has_validation else None
    return fine_tuning.run_fine_tuning(model, create_set(0), validation, TARGET, settings, stem)


@pytest.mark.parametrize("lora_rank", [None, 4])
@pytest.mark.parametrize(
    ("device", "precision"),
    [
        ("cpu", "fp32"),
        pytest.param("cuda", "fp32", marks=CUDA_MARKS),
        pytest.param("cuda", "bf16", marks=CUDA_MARKS),
    ],
)
def test_fine_tuning_learns_what_the_initial_head_misses(tmp_path, device, precision, lora_rank):
    if lora_rank:
        pytest.importorskip("peft")
    settings = replace(SETTINGS, precision=precision)
    result = run_training(create_model(device, lora_rank), tmp_path / "run", settings)
    scores = [row["validation_score"] for row in result.history]
    assert scores[0] < 0.8 < 0.95 < max(scores)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA_MARKS)])
def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch, device):
    expected = run_training(create_model(device), tmp_path / "whole", has_validation=False)
    run_epoch, epochs = fine_tuning._run_epoch, []

    def interrupt_once(*arguments):
        epochs.append(arguments[-1])
        if epochs == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(fine_tuning, "_run_epoch", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        run_training(create_model(device), tmp_path / "split", has_validation=False)
    for _ in range(2):
        actual = run_training(create_model(device), tmp_path / "split", has_validation=False)
    assert epochs == [0, 1, 2, 3, 3, 4]
    for name, weights in expected.best_weights.items():
        tolerance = 0 if device == "cpu" else 0.02
        np.testing.assert_allclose(actual.best_weights[name], weights, rtol=0, atol=tolerance)


def test_saved_bias_cancels_the_mean_change_on_the_training_set(tmp_path):
    model, train = create_model(), create_set(0)
    result = run_training(model, tmp_path / "run", has_validation=False)
    scores = model(fine_tuning.convert_chunks(train.chunks, "cpu"), 0, 1).detach()
    assert scores.mean(dim=0).abs().max() > 0.01
    np.testing.assert_allclose(scores.mean(dim=0), -result.best_weights["bias"], atol=1e-4)


@pytest.mark.parametrize("has_validation", [True, False])
def test_log_omits_values_that_an_epoch_does_not_have(tmp_path, capsys, has_validation):
    run_training(create_model(), tmp_path / "run", has_validation=has_validation)
    log = capsys.readouterr().out
    assert "nan" not in log
    assert log.count("validation score") == 5 * has_validation


def test_recomputed_activations_give_the_same_gradients(monkeypatch):
    utterances, gradients = fine_tuning.convert_chunks(create_set(0, 6).chunks, "cpu"), []
    for limit in (10**6, 100):
        monkeypatch.setattr(pretrained, "MAX_ACTIVATION_COUNT", limit)
        model = create_model()
        model(utterances, 0, 1).square().sum().backward()
        gradients.append([p.grad for p in pretrained.get_trainable_parameters(model).values()])
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_non_finite_loss_names_the_learning_rate(tmp_path):
    with pytest.raises(UserError, match=r"lower fine_tuning\.learning_rate"):
        run_training(create_model(), tmp_path / "run", replace(SETTINGS, learning_rate=1e30))
