"""Studies on encoders with random weights: planning, saved models and fine-tuning."""

import numpy as np
import pandas as pd
import pytest
import torch

import howsaid
from howsaid.errors import UserError
from howsaid.experiment.estimators import fine_tuning
from howsaid.experiment.model_io import load_fold_model
from howsaid.features.hub import describe_model
from howsaid.features.spec import ExtractorSpec
from tests.experiment.runner import edit_table, plan_study, read_table, run_study
from tests.features.tiny_models import save_model
from tests.workflow.tiny import write_corpus

TUNING = {"layer_count": 1, "max_epochs": 2, "learning_rate": 0.01}


@pytest.fixture
def config(tmp_path):
    config = write_corpus(tmp_path)
    save_model(tmp_path / "speech", "whisper")
    save_model(tmp_path / "text", "bert")
    study = {"corpus": "tiny", "target": "valence", "seeds": 1}
    study |= {"acoustic_features": "speech", "lexical_features": "text"}
    study["training"] = {"max_epochs": 2, "batch_size": 8, "precision": "fp32"}
    return config | {"fusion": {"s": study}}


def assert_saved_model_reproduces_predictions(plan, name, prefix):
    expected = read_table(plan, "predictions").query("method == @name and fold == 1")
    rows = pd.read_csv("table.csv", index_col="id").loc[expected["id"]]
    inputs = plan.study.systems[name].inputs
    arguments = {
        "audio": list(rows["file"]) if "acoustic" in inputs else None,
        "text": list(rows["text"]) if "lexical" in inputs else None,
    }
    actual = howsaid.load_model(plan.directory, name, fold=1).predict(**arguments)
    np.testing.assert_allclose(*(t.filter(regex=f"^{prefix}") for t in (actual, expected)), 0, 0.02)
    final = howsaid.load_model(plan.directory, name).predict(**arguments)
    assert final.filter(regex=f"^{prefix}").notna().all(axis=None)


def test_every_kind_of_encoder_system_predicts_from_its_saved_model(config):
    grid = {"gru_width": 4, "dense_width": 0}
    mixed = {"method": "sum", "word_vectors": "vectors.txt", "grid": {"gru_layers": 1}}
    systems = {"acoustic": {}, "late": {}, "attention": {}, "mixed": mixed}
    plan = run_study(
        config, systems=systems, grid=grid, final_model=True, noise={"methods": list(systems)}
    )
    assert (read_table(plan, "summary")["uar"] > 0.9).all()
    for name in systems:
        assert_saved_model_reproduces_predictions(plan, name, "p_")


def test_network_settings_are_noted_and_change_no_job_of_a_ridge(config):
    plain = plan_study(config, methods=["acoustic", "late"])
    settings = {"search": "halving", "seeds": 2, "grid": {"gru_width": [4, 8]}}
    plan = plan_study(config, methods=["acoustic", "late"], **settings)
    assert plan.outputs["acoustic"] == plain.outputs["acoustic"]
    assert any("does not use search, seeds, grid.gru_width" in note for note in plan.notes)


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ({"method": "attention", "fine_tuning": {}}, "cannot be fine-tuned"),
        ({"method": "acoustic", "fine_tuning": {"layer_count": 4}}, "has 3 layers"),
        ({"method": "acoustic", "acoustic_features": "mfb", "fine_tuning": {}}, "no effect"),
        ({"method": "baseline", "fine_tuning": {}}, "no effect"),
    ],
)
def test_impossible_fine_tuning_is_refused(config, system, expected):
    with pytest.raises(UserError, match=expected):
        plan_study(config, systems={"tuned": system})


def test_tuned_models_store_only_the_changed_weights_and_predict(config, monkeypatch):
    random = np.random.default_rng(0)
    edit_table("table.csv", lambda table: table.assign(rating=random.normal(size=len(table))))
    # The last epoch counts as the best, so that every fold stores weights.
    monkeypatch.setattr("howsaid.training.fine_tuning.compute_selection_score", create_counter())
    product = {"method": "product", "grid": {"gru_width": 4, "dense_width": 0}}
    systems = {
        "acoustic": {"fine_tuning": TUNING},
        "lexical": {"fine_tuning": TUNING | {"layer_count": "all", "lora_rank": 2}},
        "both": product | {"fine_tuning": TUNING | {"max_epochs": 1}},
    }
    plan = run_study(config, systems=systems, task="regression", target="rating", final_model=True)
    for name, expected in (("acoustic", "layers.0."), ("lexical", ".lora_")):
        (predictor,) = load_fold_model(plan.directory / f"models/{name}/1.safetensors").predictors
        names = [key for key in predictor.tensors if key.startswith(f"{name}.encoder.")]
        assert names
        assert all(expected in key for key in names)
    for name in systems:
        assert_saved_model_reproduces_predictions(plan, name, "predicted_")


def test_untuned_epoch_gives_the_frozen_systems_predictions(config):
    systems = {"acoustic": {}, "tuned": {"method": "acoustic", "fine_tuning": TUNING}}
    plan = run_study(config, systems=systems)
    # The frozen head is perfect on the tones, so no epoch improves on it.
    assert read_table(plan, "metrics")["acoustic_tuned_epochs"].max() == 0
    assert set(read_table(plan, "learning_curves")["epoch"]) == {0, 1, 2}
    (_, frozen), (_, tuned) = read_table(plan, "predictions").groupby("method")
    np.testing.assert_allclose(frozen["p_positive"], tuned["p_positive"])


@pytest.mark.parametrize("model_type", ["whisper", "wav2vec2", "wavlm", "bert", "roberta"])
def test_untuned_top_layers_reproduce_the_stock_model(tmp_path, model_type):
    network, _ = save_model(tmp_path / "model", model_type)
    extractor = ExtractorSpec.for_encoder(describe_model(str(tmp_path / "model")))
    torch.manual_seed(0)
    if model_type == "whisper":
        network, inputs = network.encoder, [torch.randn(1, 80, 3000)]
    elif extractor.input_type == "audio":
        inputs = [torch.randn(1, length) for length in (3000, 5000)]
    else:
        inputs = [torch.tensor([ids]) for ids in ([2, 5, 3], [2, 6, 7, 7, 3])]
    states = [network(values, output_hidden_states=True).hidden_states for values in inputs]
    extractor = ExtractorSpec.from_dict(extractor.to_dict() | {"frozen_layer_count": 2})
    encoder, _ = fine_tuning.load_top_layers(extractor, None, "cpu")
    frames = torch.cat([chunk[3][0] for chunk in states])
    expected = torch.cat([frames.mean(0), frames.std(0, correction=0)])
    (actual,) = encoder([[chunk[2][0] for chunk in states]])
    assert len(actual) == len(expected) // (1 + (extractor.input_type == "text"))
    torch.testing.assert_close(actual, expected[: len(actual)], atol=1e-4, rtol=1e-4)


def create_counter():
    scores = iter(range(10_000))
    return lambda *arguments: next(scores)
