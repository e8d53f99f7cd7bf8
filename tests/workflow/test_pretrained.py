"""Studies with pretrained encoders, transcription and speaker scaling."""

from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

import howsaid
from howsaid.errors import UserError
from howsaid.features.hub import describe_model, fetch_model, get_pin_path
from howsaid.storage import read_json
from tests.conftest import Project
from tests.experiment.runner import read_table, run_study
from tests.workflow.tiny import SPEECH_MODEL, TEXT_MODEL, write_corpus

METHODS = ["acoustic", "product", "attention"]


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    for name in (SPEECH_MODEL, TEXT_MODEL):
        fetch_model(describe_model(name))
    directory = tmp_path_factory.mktemp("pretrained")
    config = write_corpus(directory, speakers=6)
    with chdir(directory):
        table = pd.read_csv("table.csv")
        # Two synthetic voices form one speaker, who then has enough clips for speaker scaling.
        table["speaker"] = table.index // 16
        table.loc[table["id"] == "s5_a_low", "text"] = None
        table.to_csv("table.csv", index=False)
        config["corpora"]["tiny"]["transcribe"] = SPEECH_MODEL
        config["fusion"]["s"] = {
            "corpus": "tiny",
            "target": "valence",
            "methods": METHODS,
            "acoustic_features": SPEECH_MODEL,
            "lexical_features": TEXT_MODEL,
            "scaling": "speaker",
            "search": "halving",
            "seeds": 1,
            "training": {"batch_size": 4, "learning_rate": 0.01, "max_epochs": 8},
        }
        yield run_study(config)


def test_encoder_system_classifies_tone(plan):
    assert read_table(plan, "summary").set_index("method")["uar"]["acoustic"] > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_fold_model_reproduces_its_predictions(plan, method):
    expected = read_table(plan, "predictions").query("method == @method and fold == 1")
    rows = pd.read_csv("table.csv", index_col="id").loc[expected["id"]]
    texts = None if method == "acoustic" else list(rows["text"])
    model = howsaid.load_model(plan.directory, method, fold=1)
    actual = model.predict(list(rows["file"]), text=texts, speaker="0")
    np.testing.assert_allclose(actual.filter(like="p_"), expected.filter(like="p_"), atol=1e-3)


def test_predict_transcribes_and_requires_ten_clips_of_named_speaker(plan):
    files = list(pd.read_csv("table.csv")["file"][:10])
    predictions = howsaid.load_model(plan.directory, "product").predict(files, speaker="new")
    assert predictions["predicted"].notna().sum() == 10
    model = howsaid.load_model(plan.directory, "acoustic")
    for audio, speaker in ((files, None), (files[:2], "new")):
        with pytest.raises(UserError, match="at least 10"):
            model.predict(audio, speaker=speaker)


def test_workflow_pins_revision_and_then_runs_offline(tmp_path):
    project = Project(tmp_path / "project")
    config = write_corpus(project.directory)
    config["corpora"]["tiny"]["transcribe"] = SPEECH_MODEL
    table = pd.read_csv(project.directory / "table.csv")
    table.loc[0, "text"] = None
    table.to_csv(project.directory / "table.csv", index=False)
    project.write_config(config)
    pin_path = get_pin_path(project.results / "cache", SPEECH_MODEL)
    project.run_workflow("-n")
    assert not pin_path.exists()
    project.run_workflow("--until", "fetch_model")
    assert read_json(pin_path)["revision"] == describe_model(SPEECH_MODEL).revision
    project.environment["HF_HUB_OFFLINE"] = "1"
    project.run_workflow("--forcerun", "fetch_model", "--until", "write_corpus")
    utterances = pd.read_csv(project.results / "corpora/tiny/utterances.csv")
    assert list(utterances.query("text_is_automatic")["id"]) == ["s0_a_low"]
