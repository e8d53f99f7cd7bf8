"""Studies that compare several systems, for classification and for regression."""

from pathlib import Path

import audmetric
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from howsaid.experiment.dataset import load_dataset
from howsaid.experiment.saved_study import load_system
from howsaid.storage import read_json
from tests.experiment.runner import (
    QUICK_TRAINING,
    edit_table,
    plan_study,
    read_table,
    run_study,
    write_vector_corpus,
)
from tests.workflow.tiny import write_corpus

NETWORK = {"method": "acoustic", "seeds": 1, "training": QUICK_TRAINING}
NETWORK |= {"grid": {"gru_layers": 1, "gru_width": 8, "dense_width": [0, 4]}}
SELECTED = {"method": "baseline", "feature_selection": {"method": "pfc", "feature_count": 2}}
SYSTEMS = {"methods": None, "systems": {"network": NETWORK, "baseline": {}, "top 2": SELECTED}}
REGRESSION = {"task": "regression", "target": {"arousal": ["a1_A", "a2_A"], "valence": "valence"}}


def test_class_metrics_equal_scikit_learn_and_every_pair_is_tested():
    config = write_vector_corpus()
    edit_table("c.csv", lambda t: t.assign(emotion=t["emotion"].mask(t.index % 7 == 0, "calm")))
    plan = run_study(config, **SYSTEMS)
    predictions = read_table(plan, "predictions")
    for name, prefix in (("true", "label_"), ("predicted", "p_")):
        predictions[name] = predictions.filter(regex=f"^{prefix}").idxmax(axis=1).str[len(prefix) :]
    summary = read_table(plan, "summary").set_index("method")
    class_metrics = read_table(plan, "class_metrics").set_index("method")
    for name, rows in predictions.groupby("method"):
        pairs = [(fold["true"], fold["predicted"]) for _, fold in rows.groupby("fold")]
        expected = {
            "uar": [metrics.balanced_accuracy_score(*pair) for pair in pairs],
            "accuracy": [metrics.accuracy_score(*pair) for pair in pairs],
            "macro_f1": [metrics.f1_score(*pair, average="macro") for pair in pairs],
        }
        for column, scores in expected.items():
            assert summary.loc[name, column] == pytest.approx(np.mean(scores))
        expected = metrics.precision_recall_fscore_support(
            rows["true"], rows["predicted"], average=None, zero_division=np.nan
        )
        actual = class_metrics.loc[name, ["precision", "recall", "f1", "utterances"]]
        np.testing.assert_allclose(actual.to_numpy(float).T, expected)
    assert summary["features"]["top 2"] == "features/{id}.npy (top 2 by PFC)"
    assert len(read_table(plan, "significance")) == 3
    assert set(read_table(plan, "selected_features").query("rank == 1")["column"]) == {0}


def test_regression_scores_equal_audmetric_on_the_raters_scale():
    plan = run_study(write_vector_corpus(row_count=40), **SYSTEMS, **REGRESSION, final_model=True)
    summary = read_table(plan, "summary")
    assert list(summary)[:8] == [
        "method", "target", "ccc", "ccc_low", "ccc_high", "ccc_pooled", "rho", "mae",
    ]  # fmt: skip
    predictions = read_table(plan, "predictions")
    # Rows without a valence still count for arousal.
    assert predictions["label_arousal"].count() == 600 > predictions["label_valence"].count() == 480
    for row in summary.itertuples():
        columns = [f"label_{row.target}", f"predicted_{row.target}"]
        rows = predictions[predictions["method"] == row.method].dropna(subset=columns)
        pairs = [fold[columns].to_numpy().T for _, fold in rows.groupby("fold")]
        assert row.ccc == pytest.approx(np.mean([audmetric.concordance_cc(*p) for p in pairs]))
        assert row.ccc_pooled == pytest.approx(
            audmetric.concordance_cc(*rows[columns].to_numpy().T)
        )
        assert row.rho == pytest.approx(np.mean([stats.pearsonr(*p).statistic for p in pairs]))
        assert row.mae == pytest.approx(np.mean([metrics.mean_absolute_error(*p) for p in pairs]))
        assert row.ccc > 0.8
    assert len(read_table(plan, "significance")) == 3 * 3 * 2
    (agreement,) = read_json(plan.directory / "details.json")["raters"]
    assert (agreement["target"], agreement["raters"]) == ("arousal", 2)

    for name, system in plan.study.systems.items():
        saved = load_system(plan.directory, name)
        assert len(saved.models) == 1
        predicted = saved.predict_dataset(load_dataset(plan.study.utterances, system.inputs))
        labels = plan.study.utterances.labels.values
        assert audmetric.concordance_cc(labels[:, 0], predicted[:, 0]) > 0.8


def test_feature_selection_scores_chance_on_shuffled_labels():
    config = write_vector_corpus(speaker_count=6, row_count=20, width=2000)
    shuffle_labels = np.random.default_rng(1).permutation
    edit_table("c.csv", lambda table: table.assign(emotion=shuffle_labels(table["emotion"])))
    plan = run_study(config, feature_selection={"method": "pfc", "feature_count": 14})
    assert 0.36 < read_table(plan, "summary")["uar"].item() < 0.62
    # Selection on all rows would give every fold the same columns.
    assert read_table(plan, "selected_features")["column"].nunique() > 40


def test_a_test_speakers_labels_and_features_do_not_change_that_folds_model():
    config = write_vector_corpus()
    settings = SYSTEMS | REGRESSION
    paths = [Path(f"results/fusion/s/models/{name}/1.safetensors") for name in SYSTEMS["systems"]]
    run_study(config, **settings)
    expected = [path.read_bytes() for path in paths]
    edit_table("c.csv", lambda t: t.assign(a1_A=t["a1_A"].mask(t["speaker"] == "s00", t.index * 9)))
    np.save("features/c0000.npy", np.full(12, 1e3))
    run_study(config | {"cache": "other"}, **settings)
    assert [path.read_bytes() for path in paths] == expected


def test_baseline_separates_text_without_spaces():
    rows = [
        (
            f"s{speaker}",
            f"{time}的{subject}{('很糟糕', '非常好')[index % 2]}",
            ("sad", "happy")[index % 2],
        )
        for speaker, time in enumerate(["今天", "昨天", "上周", "去年"])
        for index, subject in enumerate(["电影", "天气", "晚饭", "音乐", "老师", "工作"])
    ]
    config = write_vector_corpus()
    pd.DataFrame(rows, columns=["speaker", "text", "emotion"]).to_csv("c.csv", index=False)
    assert read_table(run_study(config, acoustic_features="mfb"), "summary")["uar"].item() == 1


def test_systems_inherit_the_studys_keys_and_equal_systems_share_their_jobs(tmp_path):
    config = write_corpus(tmp_path)
    systems = {
        "acoustic": {},
        "copy": {"method": "acoustic"},
        "longer": {"method": "acoustic", "training": {"max_epochs": 9}, "grid": {"gru_width": 4}},
        "late": {},
    }
    plan = plan_study(config, methods=None, systems=systems)
    longer = plan.study.systems["longer"]
    assert (longer.settings.training.max_epochs, longer.settings.training.batch_size) == (9, 4)
    assert (longer.grid["gru_width"], longer.grid["conv_kernels"]) == ([4], [8])
    assert plan.outputs["copy"] == plan.outputs["acoustic"] != plan.outputs["longer"]
    assert sorted(job.system.method for job in plan.training_jobs.values()) == [
        "acoustic", "acoustic", "late", "lexical",
    ]  # fmt: skip
    resolved = plan.resolved_settings.model_dump(exclude_none=True)
    assert plan_study(config | {"fusion": {"s": resolved}}).outputs == plan.outputs


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "IS11 + TF-IDF"),
        ({"acoustic_features": "eGeMAPS"}, "eGeMAPS + TF-IDF"),
        (
            {"systems": {"baseline": {"acoustic_features": "mfb", "modalities": "acoustic"}}},
            "log-mel",
        ),
        ({"systems": {"baseline": {"lexical_features": "word_vectors"}}}, "IS11 + word vectors"),
    ],
)
def test_baseline_takes_the_features_that_are_named_for_it(tmp_path, settings, expected):
    methods = None if "systems" in settings else ["baseline"]
    plan = plan_study(write_corpus(tmp_path), methods=methods, noise={}, **settings)
    assert plan.study.systems["baseline"].feature_label == expected


def test_feature_noise_is_drawn_by_default_for_the_papers_features_only(tmp_path):
    systems = {"acoustic": {}, "other": {"method": "acoustic", "acoustic_features": "egemaps"}}
    plan = plan_study(write_corpus(tmp_path), methods=None, systems=systems, noise={})
    assert [system.name for system in plan.noise_systems] == ["acoustic"]


def test_the_device_is_in_no_cache_key(tmp_path):
    config = write_corpus(tmp_path)
    plans = [plan_study(config, training={"device": device}) for device in ("auto", "cpu")]
    assert plans[0].cache_paths == plans[1].cache_paths
    assert plan_study(config, training={"precision": "bf16"}).cache_paths != plans[0].cache_paths


def test_a_target_that_is_constant_within_speakers_varies_in_every_fold():
    config = write_vector_corpus(speaker_count=8)
    edit_table("c.csv", lambda table: table.assign(age=20 + 3 * (table.index // 24)))
    study = plan_study(config, task="regression", target="age").study
    labels = study.utterances.labels.values
    assert [len(np.unique(labels[f.get_indices("test")])) for f in study.folds] == [2] * 4
