"""A change reruns exactly what depends on it, and a dry run lists that beforehand.

To save the start-up of each job, most tests run the jobs' functions in this process.
"""

import copy
import os
import random
import re
import shutil
import time
from collections import Counter
from contextlib import chdir

import pandas as pd
import pytest

from tests.conftest import ROOT, Project
from tests.experiment.runner import run_study
from tests.workflow.reference_run import PREDICTIONS, list_trainings, read_predictions
from tests.workflow.tiny import write_corpus, write_tone

REPORT = Counter(["report_fusion", "write_index"])
SCORES = REPORT + Counter(["score_fusion"])
NOISE = Counter(["measure_noise"])
CORPUS = Counter(["write_corpus"])
FEATURES = Counter(["extract_features"])
WORDS = Counter(["select_vectors"])
ONE_SYSTEM, TWO_SYSTEMS = Counter(train_folds=1), Counter(train_folds=2)
FOLD_COUNT = 4


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reruns") / "project")
    config = write_corpus(project.directory)
    project.write_config(config)
    with chdir(project.directory):
        shutil.rmtree(run_study(config).directory)
    project.run_workflow()
    shutil.copytree(project.directory, project.directory.with_name("snapshot"))
    return project.directory, config


class FinishedProject(Project):
    """The project of `finished_run`, restored from its snapshot."""

    def __init__(self, directory, config):
        shutil.rmtree(directory)
        shutil.copytree(directory.with_name("snapshot"), directory)
        super().__init__(directory)
        self.settings = copy.deepcopy(config)
        self.study = self.settings["fusion"]["s"]

    def count_stale_jobs(self):
        self.write_config(self.settings)
        return self.count_jobs()

    def count_new_trainings(self):
        """Run the study in this process, and return the number of checkpoints that it wrote."""
        checkpoints = list_trainings(self)
        with chdir(self.directory):
            run_study(self.settings)
        return len(list_trainings(self).items() - checkpoints.items())

    def read_table(self, name):
        return pd.read_csv(self.results / "fusion/s" / f"{name}.csv")

    def read_mtimes(self, pattern):
        paths = (path for path in self.results.glob(pattern) if path.is_file())
        return {path: path.stat().st_mtime_ns for path in paths}

    def edit_rows(self, edit_table):
        table = pd.read_csv(self.directory / "table.csv").set_index("id")
        edit_table(table)
        table.dropna(how="all").to_csv(self.directory / "table.csv")

    def copy_package(self):
        """Make later runs use a copy of the package, and return its path."""
        directory = self.directory / "installed"
        for name in ("howsaid", "workflow", "envs"):
            shutil.copytree(ROOT / name, directory / name, copy_function=shutil.copyfile)
        shutil.copyfile(ROOT / "Snakefile", directory / "Snakefile")
        self.environment["PYTHONPATH"] = str(directory)
        return directory / "howsaid"

    def randomize_mtimes(self):
        """Date each file up to a day in the past or the future."""
        generator = random.Random(0)
        for path in sorted(self.directory.rglob("*")):
            os.utime(path, (time.time() + generator.uniform(-1e5, 1e5),) * 2)


@pytest.fixture
def finished(finished_run):
    return FinishedProject(*finished_run)


def parse_extracted_counts(text):
    return [int(count) for count in re.findall(r"Extracting (\d+) of", text)]


def test_mtimes_comments_and_reinstallation_rerun_nothing(finished):
    finished.randomize_mtimes()
    for path in finished.copy_package().rglob("*.py"):
        path.write_text(f"# A comment.\n{path.read_text()}")
    shutil.rmtree(finished.directory / ".snakemake")
    assert "Nothing to be done" in finished.run_workflow().output


def test_a_setting_is_changed_and_restored_despite_clock_skew(finished):
    expected = read_predictions(finished)
    notes_path = finished.results / "fusion/s/models/notes.txt"
    notes_path.write_text("a user's file")
    for max_epochs in (1, 3):
        finished.study["training"]["max_epochs"] = max_epochs
        finished.write_config(finished.settings)
        finished.randomize_mtimes()
        shutil.rmtree(finished.directory / ".snakemake")
        output = finished.run_workflow(PREDICTIONS if max_epochs == 1 else "all").output
        assert finished.read_table("learning_curves")["epoch"].max() == max_epochs
        assert ("Training" in output) == (max_epochs == 1)
    assert read_predictions(finished) == expected
    assert notes_path.exists()
    assert not list(finished.results.rglob("*.backup-*"))
    assert not finished.count_jobs()


def test_a_dry_run_writes_only_the_audio_index(finished):
    mtimes = finished.read_mtimes("**/*")
    finished.study["seeds"] = 2
    assert finished.count_stale_jobs() == TWO_SYSTEMS + NOISE + SCORES
    changes = finished.read_mtimes("**/*").items() ^ mtimes.items()
    assert {path.parent.name for path, _ in changes} <= {"survey", "files"}


def test_forcerun_recomputes_features_and_the_trainings_that_use_them(finished):
    expected, checkpoints = read_predictions(finished), list_trainings(finished)
    finished.run_workflow(PREDICTIONS, "--forcerun", "extract_features")
    [log_path] = finished.results.glob("logs/extract_features/*")
    assert parse_extracted_counts(log_path.read_text()) == [32]
    assert len(list_trainings(finished).items() - checkpoints.items()) == FOLD_COUNT
    assert read_predictions(finished) == expected
    assert finished.count_jobs("-F") == FEATURES + WORDS + TWO_SYSTEMS + CORPUS + NOISE + SCORES


def test_a_new_method_trains_only_that_method(finished):
    finished.study["methods"].append("product")
    assert finished.count_stale_jobs() == ONE_SYSTEM + SCORES
    assert finished.count_new_trainings() == FOLD_COUNT
    assert list(finished.read_table("summary")["method"]) == ["acoustic", "lexical", "product"]


def test_an_extended_grid_reuses_trainings_and_equals_a_fresh_run(finished, project):
    finished.study["seeds"] = 2
    assert finished.count_new_trainings() == 2 * FOLD_COUNT
    finished.study["grid"] = finished.study["grid"] | {"conv_kernels": [8, 12]}
    assert finished.count_stale_jobs() == ONE_SYSTEM + NOISE + SCORES
    assert finished.count_new_trainings() == 2 * FOLD_COUNT

    write_corpus(project.directory)
    with chdir(project.directory):
        run_study(finished.settings)
    assert read_predictions(project) == read_predictions(finished)


def test_new_noise_levels_train_nothing(finished):
    finished.study["noise"]["snr_db"] = [-6, 3]
    assert finished.count_stale_jobs() == NOISE + REPORT
    assert finished.count_new_trainings() == 0
    assert list(finished.read_table("noise")["snr_db"]) == [-6, 3]


def test_weights_are_independent_of_the_test_speakers_audio_and_labels(finished, capsys):
    paths = [finished.results / f"fusion/s/models/acoustic/{fold}.safetensors" for fold in (1, 2)]
    original_models = [path.read_bytes() for path in paths]
    recording = finished.directory / "audio/s0_a_low.wav"
    status = recording.stat()
    write_tone(recording, pitch=400, seed=99)
    os.utime(recording, ns=(status.st_atime_ns, status.st_mtime_ns - 10**15))
    assert finished.count_stale_jobs() == FEATURES + ONE_SYSTEM + NOISE + SCORES

    def change_label(table):
        table.loc["s0_b_low", "valence"] = "positive"

    finished.edit_rows(change_label)
    # Without its checkpoints, the first fold is trained again.
    shutil.rmtree(finished.results / "cache/trainings")
    assert finished.count_stale_jobs() == CORPUS + FEATURES + TWO_SYSTEMS + NOISE + SCORES
    assert finished.count_new_trainings() == 2 * FOLD_COUNT
    assert parse_extracted_counts(capsys.readouterr().out) == [1]
    folds = finished.read_table("folds")
    assert folds.query("fold == 1 and role == 'test'")["speaker"].item() == "s0"
    assert paths[0].read_bytes() == original_models[0]
    assert paths[1].read_bytes() != original_models[1]


def test_only_an_added_recording_is_extracted(finished, capsys):
    write_tone(finished.directory / "audio/new.wav", pitch=250, seed=98)

    def replace_row(table):
        table.loc["new"] = ["audio/new.wav", *table.loc["s1_a_high"].iloc[1:]]
        table.loc["s2_a_low"] = None

    finished.edit_rows(replace_row)
    assert finished.count_stale_jobs() == CORPUS + FEATURES + WORDS + TWO_SYSTEMS + NOISE + SCORES
    finished.count_new_trainings()
    assert parse_extracted_counts(capsys.readouterr().out) == [1]
    assert {"new", "s2_a_low"} & set(finished.read_table("predictions")["id"]) == {"new"}


def test_a_changed_transcript_retrains_only_the_lexical_folds_that_use_it(finished):
    def change_text(table):
        table.loc["s1_a_low", "text"] = "bad day"

    finished.edit_rows(change_text)
    assert finished.count_stale_jobs() == CORPUS + WORDS + ONE_SYSTEM + SCORES
    assert finished.count_new_trainings() == FOLD_COUNT - 1


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("features/mel.py", FEATURES + ONE_SYSTEM + NOISE + SCORES),
        ("models/pooling.py", TWO_SYSTEMS + NOISE + SCORES),
        ("experiment/significance.py", SCORES),
        ("reports/fusion/latex.py", REPORT),
        ("reports/templates/fusion.html", REPORT),
        ("storage.py", CORPUS + NOISE + SCORES),
        ("cli/main.py", Counter()),
    ],
)
def test_a_code_change_reruns_its_stage(finished, file, expected):
    with (finished.copy_package() / file).open("a") as source:
        source.write("\nNEW_CONSTANT = 1\n")
    assert finished.count_jobs() == expected


def test_a_deleted_figure_reruns_only_its_report(finished):
    next(finished.results.glob("fusion/s/figures/*.pdf")).unlink()
    assert finished.count_jobs() == Counter(["report_fusion"])


def test_projects_share_a_cache(finished, project):
    write_corpus(project.directory)
    project.write_config(finished.settings | {"cache": str(finished.results / "cache")})
    assert project.count_jobs() == CORPUS + NOISE + SCORES


def test_clean_deletes_only_superseded_entries(finished):
    user_path = finished.results / "cache/words/notes.txt"
    user_path.write_text("a user's file")
    finished.study |= {"methods": ["acoustic"], "word_vectors": None}
    finished.write_config(finished.settings)
    finished.run_command("clean", finished.config, "--delete")
    assert len(list_trainings(finished)) == FOLD_COUNT
    assert list(finished.read_mtimes("cache/words/*")) == [user_path]
    assert finished.count_jobs() == SCORES
