"""One study with every method, on awkward labels and clips, from `check` to `predict`."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

import howsaid
from howsaid.config.fusion import PAPER_METHODS
from tests.conftest import Project
from tests.workflow.tiny import write_corpus, write_tone

METHODS = [*PAPER_METHODS, "attention", "late", "baseline"]
CLASSES = ["<script>alert(1)</script>", "=1+1 $x$ 50%_"]
MARKUP = "<img src=x onerror=alert(2)> good"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fusion") / "project")
    config = write_corpus(project.directory)
    table = pd.read_csv(project.directory / "table.csv").set_index("id")
    table["valence"] = table["tone"].map({"low": CLASSES[0], "high": CLASSES[1]})
    table.loc["s3_a_low", ["text", "valence"]] = [MARKUP, CLASSES[1]]
    table.loc["s3_b_low", "text"] = "zzz qqq"
    table.loc["s3_c_low", "text"] = None
    table.to_csv(project.directory / "table.csv")
    write_tone(project.directory / "audio/s0_d_low.wav", 120, seed=90, seconds=0.02)
    write_tone(project.directory / "audio/s1_d_low.wav", 120, seed=91, seconds=0.2)
    soundfile.write(project.directory / "audio/s2_d_low.wav", np.zeros(8000), 16_000)

    settings = config["fusion"]["s"]
    settings |= {
        "methods": METHODS,
        "seeds": 2,
        "audit_by": "phrase",
        "noise": {"methods": METHODS},
    }
    settings["grid"] |= {"dense_width": [0, 4], "cbp_width": [16]}
    project.write_config(config)
    project.checked = project.run_command("check", project.config).output
    project.run_workflow()
    project.study = project.results / "fusion/s"
    project.table = lambda name: pd.read_csv(project.study / f"{name}.csv")
    project.rows = table
    return project


def get_probabilities(table):
    return table.filter(regex="^p_").to_numpy()


def test_check_summarizes_the_data_and_the_work(study):
    for expected in ("4 speakers", "hours", "Classes by speaker", "Word coverage", "128 trainings"):
        assert expected in study.checked


def test_every_method_predicts_every_usable_clip_once(study):
    predictions = study.table("predictions")
    usable = sorted(study.rows.index.drop("s3_c_low"))
    assert predictions.groupby("method")["id"].apply(sorted).to_dict() == dict.fromkeys(
        METHODS, usable
    )
    np.testing.assert_allclose(get_probabilities(predictions).sum(axis=1), 1, atol=1e-5)
    assert study.table("left_out").to_numpy().tolist() == [["s3_c_low", "no text"]]
    assert (
        json.loads((study.study / "details.json").read_text())["systems"]["baseline"]["inputs"][
            "acoustic"
        ]["incomplete_count"]
        == 2
    )


def test_tables_follow_from_the_predictions(study):
    def compute_fold_uar(rows):
        expected = rows.filter(regex="^label_").to_numpy().argmax(axis=1)
        return balanced_accuracy_score(expected, get_probabilities(rows).argmax(axis=1))

    expected = study.table("predictions").groupby(["method", "fold"]).apply(compute_fold_uar)
    actual = study.table("metrics").set_index(["method", "fold"])["uar"]
    pd.testing.assert_series_equal(actual.sort_index(), expected, check_names=False)
    summary = study.table("summary").set_index("method")
    assert summary["uar"].to_dict() == pytest.approx(expected.groupby("method").mean().to_dict())
    assert summary["rho"].isna().all()
    assert summary["uar"]["baseline"] > 0.8 > summary["uar"]["lexical"]

    tests = study.table("significance").set_index(["method_a", "method_b"])
    assert len(tests) == 45
    p = stats.ttest_rel(expected["lexical"], expected["baseline"]).pvalue
    assert tests["p_uncorrected"]["lexical", "baseline"] == pytest.approx(p)


def test_each_fold_keeps_the_point_that_validates_best(study):
    best = study.table("search").groupby(["method", "fold"])["validation_uar"].max()
    chosen = study.table("metrics").set_index(["method", "fold"])["validation_uar"]
    assert chosen[best.index].tolist() == pytest.approx(best.tolist())


def test_late_is_the_mean_of_the_single_modalities(study):
    by_method = {
        m: get_probabilities(rows) for m, rows in study.table("predictions").groupby("method")
    }
    np.testing.assert_allclose(
        by_method["late"], (by_method["acoustic"] + by_method["lexical"]) / 2, atol=1e-6
    )


def test_no_noise_gives_the_clean_score_and_pure_noise_destroys_it(study):
    noise, summary = study.table("noise"), study.table("summary").set_index("method")
    clean = noise[noise["snr_db"] == np.inf]
    assert len(clean) == 18
    assert clean["uar"].tolist() == pytest.approx(summary["uar"][clean["method"]].tolist())
    assert (
        noise.set_index(["method", "modality", "snr_db"])["uar"]["baseline", "acoustic", -np.inf]
        < 0.7
    )


def test_users_text_stays_text_in_tables(study):
    assert set(study.table("confusion")["true"]) == {CLASSES[0], "'" + CLASSES[1]}
    latex = (study.study / "table.tex").read_text()
    assert r"=1+1 \$x\$ 50\%\_" in latex
    assert "<script>" not in latex


def test_the_report_works_offline_and_shows_text_as_text(study, open_page):
    page = open_page(study.results / "index.html")
    page.click("h2 a")
    assert "UAR of" in page.inner_text("#finding")
    shown = page.locator("#main-table tr td:nth-child(2)").all_inner_texts()
    expected = study.table("summary")["uar"]
    assert [float(text.rstrip("†‡§*")) for text in shown] == pytest.approx(list(expected), abs=6e-4)
    for text in (
        *CLASSES,
        "UAR by phrase",
        "UAR by text in training",
        "zzz",
        "1 utterance left out",
    ):
        assert text in page.inner_text("body")
    assert MARKUP in page.inner_text("#errors")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    pdfs = page.eval_on_selector_all(
        "figcaption a[href$=pdf]", "all => all.map(a => a.getAttribute('href'))"
    )
    assert len(pdfs) == 7
    assert all((study.study / name).read_bytes().startswith(b"%PDF") for name in pdfs)
    page.evaluate("document.querySelector('audio').load()")
    page.wait_for_function("document.querySelector('audio').duration > 0")


@pytest.mark.parametrize("method", METHODS)
def test_a_copied_folds_model_reproduces_its_predictions(study, method, tmp_path):
    shutil.copytree(study.study / "models", tmp_path / "models")
    expected = study.table("predictions").query("method == @method and fold == 4")
    rows = study.rows.loc[expected["id"]]
    files = [study.directory / file for file in rows["file"]]
    actual = howsaid.load_model(tmp_path, method, fold=4).predict(files, text=list(rows["text"]))
    np.testing.assert_allclose(get_probabilities(actual), get_probabilities(expected), atol=1e-5)


def test_predict_takes_a_directory_and_defaults_to_the_best_by_validation(study):
    process = study.run_command("predict", study.study, "--text", "a good day", "audio")
    table = pd.read_csv(io.StringIO(process.stdout))
    assert list(table) == ["file", "predicted", *(f"p_{name}" for name in CLASSES), "note"]
    assert "No prediction for 1 row: silence" in process.stderr
    best = study.table("summary").set_index("method")["validation_uar"].idxmax()
    models = [howsaid.load_model(study.study, best, fold=fold) for fold in range(1, 5)]
    folds = [model.predict(study.directory / "audio", text="a good day") for model in models]
    expected = np.mean([get_probabilities(fold) for fold in folds], axis=0)
    np.testing.assert_allclose(get_probabilities(table), expected, atol=1e-6)


def test_a_mistake_ends_without_a_traceback_before_any_training(project):
    config = write_corpus(project.directory)
    (project.directory / "audio/s1_a_low.wav").write_bytes(b"")
    (project.directory / "audio/s2_a_low.wav").unlink()
    project.write_config(config)
    for process in (
        project.run_workflow(check=False),
        project.run_command("check", project.config, check=False),
    ):
        assert process.returncode
        assert "Traceback" not in process.output
        assert all(name in process.output for name in ("s1_a_low", "s2_a_low", "skip_unreadable"))

    config["corpora"]["tiny"]["skip_unreadable"] = True
    project.write_config(config)
    (project.directory / "vectors.txt").write_text("uno 1 2\ndos 2 1\n")
    process = project.run_workflow("--keep-going", check=False)
    assert process.returncode
    assert "Traceback" not in process.output
    assert not (project.results / "cache/trainings").exists()
    assert len(pd.read_csv(project.results / "corpora/tiny/skipped.csv")) == 2
