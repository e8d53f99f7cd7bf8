"""The fusion page and the index in a browser, for each kind of study."""

import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from howsaid.reports.fusion.audio import publish_clips
from howsaid.reports.index import write_index
from tests.experiment.runner import edit_table, write_vector_corpus
from tests.reports.fusion_studies import (
    CHINESE,
    HEBREW,
    assert_page_is_usable,
    parse_score,
    read_cells,
    run_report,
    write_segment_corpus,
)
from tests.reports.latex_documents import compile_latex
from tests.reports.programs import run_program, skip_without_chinese_font

RECORDING_SECONDS = 4


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def segment_study(tmp_path_factory):
    """The directory of a study with clips cut from recordings, non-Latin classes and noise."""
    with chdir(tmp_path_factory.mktemp("segments")):
        config = write_segment_corpus()
        voice = {"method": "baseline", "acoustic_features": "mfb", "modalities": "acoustic"}
        config["fusion"]["s"] = {
            "corpus": "tiny",
            "systems": {
                "voice": voice | {"scaling": "speaker", "augmentation": {"speed": 0.9}},
                "words": {"method": "baseline", "modalities": "lexical"},
            },
            "robustness": {"snr_db": [-5, 10]},
            "audit_by": "phrase",
            "final_model": True,
        }
        return run_report(config)


def compile_paper_files(directory):
    """Compile table.tex and methods.tex of `directory`, check their fit, and return the text."""
    text, log = compile_latex(r"\input{table}\input{methods}", directory)
    assert "Overfull" not in log.partition("methods.tex")[0]
    assert "Float too large" not in log
    assert "undefined" not in log
    return text.replace("- ", "")


def test_page_shows_scores_conditions_and_qualifiers(segment_study, open_page):
    page = open_page(segment_study / "report.html")
    summary = pd.read_csv(segment_study / "summary.csv")
    cells = read_cells(page, "#main-table")
    assert [row[0] for row in cells] == [
        "voice\nlog-mel, augmented, scaled per speaker",
        "words\nTF-IDF",
    ]
    shown = [[parse_score(row[index]) for index in (1, 3, 4)] for row in cells]
    np.testing.assert_allclose(shown, summary[["uar", "accuracy", "macro_f1"]], atol=6e-4)
    assert "Voice alone gives" in page.inner_text("#finding")
    assert "features of voice were scaled per speaker" in page.inner_text("#qualifiers")
    assert "voice also trained on 1 copy" in page.inner_text("#training-notes")
    assert "final model" in page.inner_text("#training-notes")
    assert page.locator("#figure-robustness").count() == 1
    assert page.locator("h3", has_text="errors of voice").count() == 1
    assert page.locator("#errors th").all_inner_texts()[-2:] == ["Confidence", "Audio"]
    with page.expect_download() as download:
        page.click("text=LaTeX")
    assert download.value.path().read_bytes() == (segment_study / "table.tex").read_bytes()
    findings = page.inner_text("#finding")
    assert_page_is_usable(page, segment_study)
    box = page.locator("audio").first.bounding_box()
    assert box["x"] + box["width"] <= 390

    page.click(".kicker a")
    assert page.inner_text(".finding") == findings
    assert "scaled per speaker" in page.inner_text(".warning")


def test_player_stays_within_its_segment_at_every_playback(segment_study, open_page):
    page = open_page(segment_study / "report.html")
    table = pd.read_csv(segment_study.parents[2] / "table.csv").set_index("id")
    start, end = table.loc[read_cells(page, "#errors")[0][0], ["start", "end"]]
    page.click("h1")
    for _ in range(2):
        first, last = page.eval_on_selector(
            "audio",
            """async player => {
                const playing = player.play();
                await new Promise(resolve => player.onplay = resolve);
                const first = player.currentTime;
                await playing;
                await new Promise(resolve => player.onpause = resolve);
                return [first, player.currentTime];
            }""",
        )
        assert start <= first < end
        assert end - 0.01 <= last < RECORDING_SECONDS


def test_copied_page_names_each_missing_recording(segment_study, open_page):
    shutil.copytree(segment_study, "copy")
    # The fixture's own page fails the test if a resource does not load.
    page = open_page("copy/headline.json").context.browser.new_page()
    page.goto(Path("copy/report.html").absolute().as_uri())
    page.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.hidden)")
    rows = read_cells(page, "#errors")
    assert rows
    for row in rows:
        assert "is missing" in row[-1]
        assert row[-1].endswith(f"{segment_study.parents[2]}/audio/{row[0][:2]} #1.wav")


def test_bundled_clips_play_in_a_copy_and_are_removed_with_the_option(segment_study, open_page):
    shutil.copytree(segment_study.parents[2], Path(), dirs_exist_ok=True)
    config = {
        "corpora": {"tiny": {"format": "table", "path": "table.csv"}},
        "fusion": {"s": {"corpus": "tiny", "methods": "baseline", "acoustic_features": "egemaps"}},
    }
    directory = run_report(config, bundle_audio=True).rename("copy")
    page = open_page(directory / "report.html")
    page.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.duration === 0.5)")
    samples, _ = soundfile.read(directory / page.locator("audio").first.get_attribute("src"))
    expected, _ = soundfile.read(f"audio/{read_cells(page, '#errors')[0][0]}.wav")
    np.testing.assert_allclose(samples, expected, atol=1e-4)

    (directory / "audio/notes.txt").write_text("a user's file")
    publish_clips({}, directory, is_bundled=False)
    assert [path.name for path in directory.glob("audio/[!.]*")] == ["notes.txt"]


def test_pdf_has_hebrew_and_chinese_classes_and_the_qualifier(segment_study):
    skip_without_chinese_font()
    path = segment_study / "figures/confusion.pdf"
    assert "LastResort" not in run_program("pdffonts", path)
    text = run_program("pdftotext", path, "-")
    assert set(HEBREW + CHINESE) <= set(text)
    assert "scaled per speaker" in text
    for name in ("table.tex", "methods.tex"):
        source = (segment_study / name).read_text("utf-8")
        assert all(part in source for part in (HEBREW, CHINESE, "XeLaTeX", "scaled per speaker"))


def test_regression_shows_each_target_with_raters_and_test_sets(open_page):
    config = write_vector_corpus()
    config["corpora"] |= write_vector_corpus("d", speaker_count=3, seed=1)["corpora"]
    directory = run_report(
        config,
        task="regression",
        target={"arousal": ["a1_A", "a2_A"], "=val_$": "valence"},
        methods=None,
        systems={"NA": {"method": "baseline"}, "007": {"method": "baseline", "scaling": "speaker"}},
        audit_by="emotion",
        test_sets={"other": {"corpus": "d"}},
        noise={"methods": ["NA"], "snr_db": [0, float("inf")]},
    )
    page = open_page(directory / "report.html")
    cells = read_cells(page, "#main-table")
    assert [row[0].split("\n")[0] for row in cells] == ["NA", "007", "One rater", "NA", "007"]
    summary = pd.read_csv(directory / "summary.csv").iloc[[0, 2, 1, 3]]
    shown = [[parse_score(row[index]) for index in (1, 3, 5)] for row in cells]
    np.testing.assert_allclose(shown[:2] + shown[3:], summary[["ccc", "rho", "mae"]], rtol=6e-3)
    raters = pd.read_csv("c.csv")
    assert shown[2][2] == pytest.approx((raters["a1_A"] - raters["a2_A"]).abs().mean(), abs=6e-3)
    text = page.inner_text("main")
    assert all(part in text for part in ("For =val_$:", "CCC of arousal by emotion", "3 speakers"))
    assert "UAR" not in text
    assert page.locator("figure[id^=figure-scatter]").count() == 2
    assert_page_is_usable(page, directory)
    paper = compile_paper_files(directory)
    assert all(part in paper for part in ("=val_$", "One rater", "concordance", "test set other"))


def test_twenty_systems_on_one_overlapping_split(open_page):
    config = write_vector_corpus(speaker_count=20, row_count=8)
    roles = np.repeat(["train", "train", "validation", "test"], 2)
    edit_table("c.csv", lambda table: table.assign(split=np.tile(roles, 20)))
    names = [f"Wide_System_Name_Without_Any_Space_{index}" for index in range(20)]
    directory = run_report(
        config,
        folds="split",
        allow_speaker_overlap=True,
        methods=None,
        systems={
            name: {"method": "baseline", "scaling": ("train", "speaker")[index == 7]}
            for index, name in enumerate(names)
        },
    )
    page = open_page(directory / "report.html")
    assert [row[0].split("\n")[0] for row in read_cells(page, "#main-table")] == names
    assert "on the corpus's test split (95% interval" in page.inner_text("#finding")
    assert "resampling its 20 test speakers" in page.inner_text("main")
    assert_page_is_usable(page, directory)
    assert len(read_cells(page, ".tests")) == 190
    assert "No test: the difference is the same in every resample" in page.inner_text(".tests")
    for path in (
        "index.html",
        "fusion/s/table.tex",
        "fusion/s/methods.tex",
        "fusion/s/report.html",
    ):
        assert "not speaker-independent" in Path("results", path).read_text("utf-8")
    paper = compile_paper_files(directory)
    assert paper.count("features/{id}.npy") == 21
    assert "bootstrap" in paper
    assert "Nadeau" not in (directory / "references.bib").read_text("utf-8")


def test_index_joins_studies_into_a_matrix_and_flags_one_class(open_page):
    config = write_vector_corpus()
    config["corpora"] |= write_vector_corpus("d", speaker_count=4, seed=1, shift=20)["corpora"]
    for name in config["corpora"]:
        Path("features", name).symlink_to(".")
    directories = []
    for name, settings in {
        "from_c": {"corpus": "c", "test_sets": {"shifted": {"corpus": "d"}}},
        "pooled": {"corpus": ["d", "c"], "folds": "corpus", "scaling": "speaker"},
    }.items():
        directories.append(run_report(config, **settings).rename(f"results/fusion/{name}"))
    write_index(directories, [], Path("results/index.html"))

    page = open_page("results/index.html")
    assert page.locator(".matrix th").all_inner_texts() == ["Trained on", "c", "d"]
    (_, own, shifted), (training, held_out, _) = read_cells(page, ".matrix")
    assert parse_score(own.split()[0]) > 0.9
    assert shifted.startswith(".500\n.500 to .500\nn = 96")
    assert "one class" in shifted
    assert "one class" not in own
    assert "scaled per speaker" in training
    assert "predicts “happy” for 100%" in page.inner_text(".warning")
    assert "reaches .500 on the test set shifted" in page.inner_text(".finding")
    assert "Set “scaling: speaker”" in page.inner_text(".warning")

    def compute_uar(rows):
        return balanced_accuracy_score(rows["label_sad"], rows["p_sad"] > 0.5)

    rows = pd.read_csv(directories[1] / "predictions.csv").query("fold == 2")
    margin = stats.t.ppf(0.975, 4) * stats.sem(rows.groupby("speaker").apply(compute_uar))
    value, low = map(parse_score, held_out.split()[:2])
    assert [value, low] == pytest.approx([compute_uar(rows), compute_uar(rows) - margin], abs=6e-4)

    page.click(".matrix a")
    assert "on the test set shifted" in page.inner_text("#degenerate")
    assert read_cells(page, "#transfer-table")[1][1:3] == [".500", ".500 to .500"]
    assert_page_is_usable(page, directories[0])
