"""`howsaid.load_model` and `howsaid predict`, on the stored studies."""

import io
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import soundfile

import howsaid
from howsaid.cli.main import main
from tests.conftest import ROOT
from tests.experiment.runner import read_table, run_study, write_vector_corpus
from tests.workflow.tiny import write_corpus

STUDY = ROOT / "tests/stored/format1/scratch"
LOW, HIGH = (STUDY.parent / f"{name}.wav" for name in ("s3_a_low", "s3_b_high"))


@pytest.fixture(scope="module")
def model():
    return howsaid.load_model(STUDY, "acoustic")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_probabilities(table):
    return table.filter(regex="^p_").to_numpy()


def run_predict(capsys, *arguments):
    capsys.readouterr()
    main(["predict", *map(str, arguments)])
    captured = capsys.readouterr()
    return pd.read_csv(io.StringIO(captured.out)), captured.err


def write_long_recording(repeat_count):
    low, high = (soundfile.read(path)[0] for path in (LOW, HIGH))
    soundfile.write("long.wav", np.tile(np.concatenate([low, 0 * low, high]), repeat_count), 16_000)


def test_arrays_paths_and_lists_give_the_same_predictions(model):
    expected = model.predict([LOW, str(HIGH)])
    assert list(expected) == ["file", "predicted", "p_negative", "p_positive"]
    low, high = soundfile.read(LOW)[0], soundfile.read(HIGH, dtype="int16")[0]
    for audio in ([low, high], [np.stack([low, low]), HIGH], [low.tolist(), high]):
        actual = model.predict(audio, sample_rate=16_000)
        np.testing.assert_allclose(
            get_probabilities(actual), get_probabilities(expected), atol=1e-6
        )
    assert model.predict(low, 16_000)["predicted"].tolist() == ["negative"]


def test_silence_and_very_short_audio_are_blank_with_the_reason(model):
    low = soundfile.read(LOW)[0]
    table = model.predict([0 * low, low[:320], low], 16_000)
    assert table["note"].tolist() == ["silence", "too short: under 0.1 s", ""]
    assert table.drop(columns=["file", "note"]).isna().sum(axis=1).tolist() == [3, 3, 0]


def test_windows_equal_whole_clips_and_are_plotted(model, capsys, tmp_path):
    write_long_recording(2)
    options = "--method", "acoustic", "--window", 0.5, "--hop", 0.25, "--plot", "timeline.pdf"
    table, _ = run_predict(capsys, STUDY, "long.wav", *options)
    assert list(table)[:4] == ["file", "start", "end", "predicted"]
    assert table["start"].tolist() == [0.25 * index for index in range(11)]
    assert table["start"][table["predicted"].isna()].tolist() == [0.5, 2]
    expected = get_probabilities(model.predict([LOW, HIGH]))
    np.testing.assert_allclose(get_probabilities(table)[[0, 4]], expected, atol=1e-5)
    assert (tmp_path / "timeline.pdf").read_bytes().startswith(b"%PDF")


def test_a_recording_past_the_clip_limit_is_streamed(model, monkeypatch):
    monkeypatch.setattr("howsaid.api.scoring.BATCH_SIZE", 4)
    model.predict(LOW)
    write_long_recording(800)
    decoded_bytes = 1200 * 16_000 * 4
    tracemalloc.start()
    table = model.predict("long.wav", window=3, hop=30)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(table) == 40
    assert peak_bytes < decoded_bytes / 4


@pytest.mark.parametrize(
    "times",
    [
        {"start": [1, 0, 0.5], "end": [1.5, 0.5, 1]},
        {"start": ["0:00:01", "0:00", "500ms"], "end": ["0 days 00:00:01.5", "0:00.5", "0:01"]},
        {"start": ["0:00:01", "0", "0:00.5"], "duration": 0.5},
    ],
)
def test_a_table_of_segments_gives_a_row_for_each_row(model, capsys, times):
    write_long_recording(1)
    segments = pd.DataFrame({"File": "long.wav", **times})
    segments.to_csv("segments.csv", index=False, sep=";")
    table, _ = run_predict(capsys, STUDY, "segments.csv", "--method", "acoustic")
    assert table["start"].tolist() == [1, 0, 0.5]
    expected = get_probabilities(model.predict([HIGH, LOW]))
    np.testing.assert_allclose(get_probabilities(table)[:2], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ({"start": ["#REF!", 0], "end": [1.5, 0.5]}, "invalid in .*#REF!"),
        ({"start": [1, 0], "end": [0.5, 0.5]}, "`end` greater than `start`"),
        ({"onset": [1, 0], "offset": [1.5, 0.5]}, "(?s)'onset'.* not used.*rename the table's"),
    ],
)
def test_a_table_with_unusable_times_is_refused(model, times, message):
    write_long_recording(1)
    pd.DataFrame({"file": "long.wav", **times}).to_csv("segments.csv", index=False)
    with pytest.raises(howsaid.UserError, match=message):
        model.predict_table("segments.csv")


def test_the_columns_of_a_stored_table_are_matched_by_name():
    config, ids = write_vector_corpus(), pd.read_csv("c.csv")["id"]
    table = pd.DataFrame([np.load(f"features/{id_}.npy") for id_ in ids], ids).add_prefix("f")
    table.to_csv("table.csv")
    selection = {"method": "pfc", "feature_count": 3}
    plan = run_study(config, acoustic_features={"path": "table.csv"}, feature_selection=selection)
    assert set(read_table(plan, "selected_features").query("rank == 1")["feature"]) == {"f0"}
    expected = read_table(plan, "predictions").query("fold == 1")
    expected[["id"]].to_csv("new.csv", index=False)
    model = howsaid.load_model(plan.directory, fold=1)
    table.assign(added=1).iloc[:, ::-1].to_csv("table.csv")
    actual, _ = model.predict_table("new.csv")
    np.testing.assert_allclose(get_probabilities(actual), get_probabilities(expected), atol=1e-5)
    table.rename(columns={"f2": "other"}).to_csv("table.csv")
    with pytest.raises(howsaid.UserError, match="was trained on: f2"):
        model.predict_table("new.csv")


def test_a_table_with_the_target_is_scored_as_in_the_study(capsys):
    target = {"arousal": ["a1_A", "a2_A"], "valence": "valence"}
    plan = run_study(write_vector_corpus(), task="regression", target=target, scaling="speaker")
    pd.read_csv("c.csv").query("speaker == 's00'").to_csv("new.csv", index=False)
    table, message = run_predict(capsys, plan.directory, "new.csv", "--fold", 1)
    expected = read_table(plan, "predictions").query("fold == 1")
    np.testing.assert_allclose(table["predicted_arousal"], expected["predicted_arousal"], rtol=1e-5)
    for row in read_table(plan, "metrics").query("fold == 1").itertuples():
        assert re.search(rf"{row.target} +\d+ {row.ccc:.3f}", message)
    pd.read_csv("new.csv").head(9).to_csv("new.csv", index=False)
    with pytest.raises(howsaid.UserError, match=r"at least 10 .* 9 of 's00'"):
        howsaid.load_model(plan.directory).predict_table("new.csv")


@pytest.mark.parametrize(
    ("load_options", "options", "message"),
    [
        ({"method": "cbp"}, {}, "'cbp' needs the text"),
        ({"method": "cpb"}, {}, "Did you mean 'cbp'"),
        ({"method": "cbp"}, {"text": ["a", "b", "c"]}, "3 times for 2 recordings"),
        ({"method": "cbp"}, {"text": "a", "window": 1}, "one text cannot serve"),
        ({"fold": 9}, {}, "folds are 1"),
        ({}, {"hop": 1}, "no effect without `window`"),
        ({}, {"sample_rate": 8000}, "no effect on files"),
        ({}, {"audio": np.ones(9)}, "needs `sample_rate`"),
        ({}, {"audio": None}, "nothing to score"),
    ],
)
def test_a_missing_or_unused_argument_is_named(load_options, options, message):
    with pytest.raises(howsaid.UserError, match=message):
        howsaid.load_model(STUDY, **load_options).predict(**{"audio": [LOW, HIGH]} | options)


def test_the_documented_example_runs(tmp_path):
    config = write_corpus(tmp_path)
    plan = run_study(config, methods=["concat"], noise={"methods": []}, final_model=True)
    plan.directory.rename(plan.directory.with_name("valence"))
    soundfile.write("hello.wav", np.repeat(soundfile.read(HIGH)[0], 2), 32_000)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/prediction.md").read_text(), re.S)
    namespace = {}
    exec(example, namespace)
    assert list(namespace["scores"]) == ["file", "predicted", "p_negative", "p_positive"]
    assert namespace["scores"]["predicted"].tolist() == ["positive"]
