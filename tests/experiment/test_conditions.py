"""Test sets, pooled corpora, noisy waveforms and augmentation, and planted leaks."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from howsaid.config.loading import load_config
from howsaid.errors import UserError
from howsaid.planning.project import plan_project
from howsaid.storage import read_json
from tests.experiment.runner import (
    edit_table,
    plan_study,
    read_table,
    run_study,
    write_vector_corpus,
)
from tests.workflow.tiny import write_corpus

MEL_BASELINE = {"method": "baseline", "acoustic_features": "mfb", "modalities": ["acoustic"]}
AUGMENTATION = {"copy_count": 2, "noise": {"path": "noise.wav", "snr_db": {"min": 10, "max": 30}}}


def write_two_corpora(**other):
    config = write_vector_corpus()
    config["corpora"] |= write_vector_corpus("d", seed=1, **other)["corpora"]
    return config


def compute_uar(rows):
    return balanced_accuracy_score(rows["label_happy"], rows["p_happy"] > 0.5)


def write_noise():
    soundfile.write("noise.wav", np.random.default_rng(0).normal(0, 0.1, 32_000), 16_000)


def test_transfer_scores_follow_from_the_predictions_with_a_t_interval_over_speakers():
    config = write_two_corpora(speaker_count=4, shift=1.5)
    plan = run_study(config, test_sets={"other": {"corpus": "d"}})
    predictions, (row,) = (
        read_table(plan, "transfer_predictions"),
        read_table(plan, "transfer").itertuples(),
    )
    assert list(predictions)[:5] == ["test_set", "method", "fold", "id", "speaker"]
    # Equal speaker names in two corpora are different people.
    assert len(predictions) == 5 * 96
    assert row.uar == pytest.approx(predictions.groupby("fold").apply(compute_uar).mean())
    by_speaker = predictions.groupby("speaker").apply(compute_uar)
    assert row.uar - row.uar_low == pytest.approx(stats.t.ppf(0.975, 3) * stats.sem(by_speaker))


def test_a_shifted_test_set_is_flagged_and_speaker_scaling_repairs_it():
    config, test_sets = write_two_corpora(speaker_count=20, shift=8), {"other": {"corpus": "d"}}
    plan = run_study(config, test_sets=test_sets)
    (flag,) = read_json(plan.directory / "details.json")["degenerate"]
    assert (flag["test_set"], flag["class"]) == ("other", "happy")
    plan = run_study(config, test_sets=test_sets, scaling="speaker")
    assert read_json(plan.directory / "details.json")["degenerate"] == []
    (row,) = read_table(plan, "transfer").itertuples()
    assert 0.9 < row.uar_low < row.uar < row.uar_high


def test_a_test_set_of_the_same_corpus_is_scored_on_unseen_speakers_only():
    config = write_vector_corpus(speaker_count=6)
    where = {"speaker": ["s00", "s01", "s02", "s03"]}
    plan = run_study(config, where=where, test_sets={"all": {"corpus": "c"}})
    scored = read_table(plan, "transfer_predictions").groupby("fold")["speaker"].agg(set)
    assert scored.to_dict() == {n + 1: {f"s0{n}", "s04", "s05"} for n in range(4)}


def test_labels_outside_the_classes_are_refused_or_dropped():
    config = write_two_corpora()
    edit_table(
        "d.csv", lambda t: t.assign(emotion=t["emotion"].str.upper().mask(t.index < 3, "bored"))
    )
    settings = {"test_sets": {"other": {"corpus": "d"}}}
    with pytest.raises(UserError, match=r"test_sets\.other.*'bored'.*unmapped_labels"):
        plan_study(config, **settings)
    plan = plan_study(config, **settings, unmapped_labels="drop")
    assert len(plan.study.test_sets["other"].rows) == 117
    assert set(plan.left_out["reason"]) == {"test set other: label 'bored' is in no class"}


def test_a_test_set_with_one_class_is_refused():
    test_sets = {"other": {"corpus": "d", "where": {"emotion": "sad"}}}
    with pytest.raises(UserError, match="lacks the class happy"):
        plan_study(write_two_corpora(), test_sets=test_sets)


def test_stored_features_refuse_an_id_that_two_corpora_share():
    config = write_two_corpora()
    shutil.copy("c.csv", "d.csv")
    with pytest.raises(UserError, match="'c0000' is in both"):
        plan_study(config, test_sets={"other": {"corpus": "d"}})


def test_corpus_folds_validate_on_speakers_of_the_training_corpora():
    config = write_two_corpora()
    for name in "cd":
        Path("features", name).mkdir()
        for path in Path("features").glob(f"{name}*.npy"):
            path.rename(Path("features", name, path.name))
    plan = run_study(config, corpus=["d", "c"], folds="corpus")
    roles = read_table(plan, "folds")
    corpora = roles["speaker"].str[0].groupby([roles["fold"], roles["role"]]).agg(set).to_dict()
    assert corpora == {
        (1, "test"): {"d"}, (1, "train"): {"c"}, (1, "validation"): {"c"},
        (2, "test"): {"c"}, (2, "train"): {"d"}, (2, "validation"): {"d"},
    }  # fmt: skip
    assert not roles.duplicated(["fold", "speaker"]).any()
    assert read_table(plan, "predictions")["id"].iloc[0] == "d/d0000"
    assert read_table(plan, "summary")["uar"].item() > 0.9


def test_the_same_recordings_under_another_corpus_name_are_not_a_test_set(tmp_path):
    config = write_corpus(tmp_path)
    config["corpora"]["alias"] = config["corpora"]["tiny"]
    with pytest.raises(UserError, match="the same recording"):
        plan_study(config, test_sets={"other": {"corpus": "alias"}})
    with pytest.raises(UserError, match="the same recording"):
        plan_study(config, corpus=["tiny", "alias"])


def test_where_limits_extraction_and_systems_share_noisy_features(tmp_path):
    config = write_corpus(tmp_path)
    robustness = {"sources": {"white": "white"}, "snr_db": [0, 10]}
    config["fusion"]["s"] |= {"methods": ["acoustic", "sum"], "where": {"phrase": ["a"]}}
    config["fusion"]["s"]["robustness"] = robustness
    project = plan_project(load_config(config))
    assert sum(len(shard.ids) for shard in project.features.shards.values()) == 8 * 3
    assert "Robustness: 16 noisy clips in 2 conditions" in project.fusion["s"].summary


def test_waveform_noise_lowers_the_score_and_weak_noise_keeps_it(tmp_path):
    config = write_corpus(tmp_path)
    robustness = {"sources": {"white": "white"}, "snr_db": [-30, 60]}
    plan = run_study(
        config, methods=None, systems={"b": MEL_BASELINE}, noise={}, robustness=robustness
    )
    table = read_table(plan, "robustness")
    assert list(table)[:6] == ["method", "source", "snr_db", "uar", "uar_low", "uar_high"]
    scores = table.set_index("snr_db")["uar"]
    assert scores[-30] < 0.7
    assert scores[60] == read_table(plan, "summary")["uar"].item() == 1


def test_a_noise_file_cannot_serve_augmentation_and_robustness(tmp_path):
    config = write_corpus(tmp_path)
    write_noise()
    with pytest.raises(UserError, match=r"noise\.wav"):
        plan_study(config, augmentation=AUGMENTATION, robustness={"sources": {"n": "noise.wav"}})


def write_recognizable_clips(label_source):
    """Write clips whose spectrum identifies a `label_source`, which has an arbitrary label."""
    random, rows = np.random.default_rng(0), []
    time = np.arange(4000) / 16_000
    voices = random.uniform(200, 7000, (96, 6))
    for index in range(96):
        speaker = index // 4
        source = speaker if label_source == "speaker" else index
        tones = np.sin(2 * np.pi * voices[source, :, None] * time).mean(axis=0)
        soundfile.write(f"{index}.wav", 0.5 * tones + random.normal(0, 0.1, len(time)), 16_000)
        rows.append((f"{index}.wav", f"s{speaker:02}", "ab"[source % 2], source % 2))
    table = pd.DataFrame(rows, columns=["file", "speaker", "emotion", "level"])
    table.to_csv("c.csv", index=False)
    study = {"corpus": "c", "target": "emotion", "folds": 4, "systems": {"b": MEL_BASELINE}}
    return {"corpora": {"c": {"format": "table", "path": "c.csv"}}, "fusion": {"s": study}}


@pytest.mark.parametrize("label_source", ["speaker", "clip"])
def test_labels_that_depend_on_the_source_alone_score_chance_in_every_table(label_source):
    config = write_recognizable_clips(label_source)
    write_noise()
    settings = {
        "augmentation": AUGMENTATION,
        "robustness": {"sources": {"white": "white"}, "snr_db": [30]},
        "test_sets": {"same": {"corpus": "c"}},
        "final_model": True,
    }
    plan = run_study(config, **settings)
    for name in ("summary", "robustness", "transfer"):
        assert read_table(plan, name)["uar"].item() < 0.72, name
    assert read_table(plan, "summary")["validation_uar"].item() < 0.72
    assert len(read_table(plan, "predictions")) == 96
    plan = run_study(config, **settings, task="regression", target="level")
    for name in ("summary", "robustness", "transfer"):
        assert read_table(plan, name)["ccc"].item() < 0.4, name


def test_the_planted_speaker_labels_are_learned_when_speakers_overlap():
    config = write_recognizable_clips("speaker")
    splits = ["train", "train", "validation", "test"] * 24
    edit_table("c.csv", lambda table: table.assign(split=splits))
    with pytest.raises(UserError, match=r"share the speakers.*allow_speaker_overlap"):
        plan_study(config, folds="split")
    plan = run_study(config, folds="split", allow_speaker_overlap=True)
    assert read_table(plan, "summary")["uar"].item() > 0.9
    assert "not speaker-independent" in plan.warnings[0]


def write_corpus_pair(tmp_path, transform):
    """Divide the tiny corpus into the corpora `tiny` and `other`, and `transform` the second."""
    config, table = write_corpus(tmp_path, speakers=6), pd.read_csv("table.csv")
    table[:24].to_csv("table.csv", index=False)
    transform(table[24:]).to_csv("other.csv", index=False)
    config["corpora"]["other"] = {"format": "table", "path": "other.csv"}
    return config


def test_baseline_takes_the_modalities_that_the_test_sets_have_too(tmp_path):
    config = write_corpus_pair(tmp_path, lambda table: table.drop(columns="text"))
    settings = {"test_sets": {"t": {"corpus": "other"}}, "noise": {}}
    plan = plan_study(config, **settings, methods=["baseline"], word_vectors=None)
    assert plan.study.systems["baseline"].feature_label == "IS11"
    with pytest.raises(UserError, match="test set t has no lexical data"):
        plan_study(config, **settings)


def test_where_lists_each_pooled_corpus_own_values(tmp_path):
    config = write_corpus_pair(tmp_path, lambda table: table.assign(phrase="x" + table["phrase"]))
    plan = plan_study(config, corpus=["tiny", "other"], where={"phrase": ["a", "xb"]})
    assert set(plan.study.utterances.rows["id"].str.replace(r"/s\d|_[a-z]+$", "", regex=True)) == {
        "tiny_a",
        "other_b",
    }
    with pytest.raises(UserError, match="no row of corpus 'other' has 'zz'"):
        plan_study(config, corpus=["tiny", "other"], where={"phrase": ["a", "xb", "zz"]})
