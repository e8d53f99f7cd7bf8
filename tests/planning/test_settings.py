"""Mistakes in a config are named before anything runs."""

import subprocess
import sys

import pytest

from howsaid.config.yaml_file import read_yaml
from howsaid.errors import UserError
from tests.experiment.runner import edit_table, plan_study
from tests.iemocap_tree import write_tree
from tests.workflow.tiny import write_corpus


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_corpus(tmp_path)


def configure_system(**settings):
    return {"methods": None, "systems": {"mine": settings}, "noise": {}}


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"seed": 3}, r"fusion\.s\.seed: unknown key\. Did you mean 'seeds'"),
        ({"max_epochs": 3}, "It belongs .*under 'fusion.<name>.training'"),
        ({"training": {"batchsize": 3}}, "Did you mean 'batch_size'"),
        ({"methods": ["concatt"]}, "Did you mean 'concat'"),
        ({"methods": ["sum", "sum"]}, "listed twice"),
        ({"seeds": 0}, r"fusion\.s\.seeds: expected greater than or equal to 1, but found 0"),
        ({"seeds": True}, "not true or false"),
        ({"folds": "speakers"}, "Did you mean 'speaker'"),
        ({"grid": None}, "expected a mapping of keys to values, but found nothing"),
        ({"classes": {"a": {"minimum": 1}}}, r"classes\.a\.minimum: unknown key.*'min'"),
        ({"corpus": "tinny"}, "Did you mean 'tiny'"),
        ({"target": "valance"}, "Did you mean 'valence'"),
        ({"audit_by": "gendre"}, r"audit_by.*no column 'gendre'"),
        ({"folds": "split"}, "no column 'split'"),
        ({"word_vectors": "absent.bin"}, "there is no file"),
        ({"word_vectors": None}, "lexical cannot run, because no word vectors are given"),
        ({"lexical_features": "a/b"}, "`word_vectors` has no effect"),
        ({"acoustic_features": "mfbs"}, "Did you mean 'mfb'"),
        ({"noise": {"methods": ["cbp"]}}, "cbp is not trained"),
        ({"grid": {"cbp_width": [8, 16]}}, "cbp_width would have no effect"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"task": "regression", "ordered": True}, "`ordered` has no effect"),
        ({"allow_speaker_overlap": True}, "no effect without `folds: split`"),
        ({"unmapped_labels": "drop"}, "no effect without `classes`"),
        ({"test_sets": {"t": {"corpus": "tinny"}}}, r"test_sets\.t\.corpus.*'tiny'"),
        ({"systems": {"a": {}}}, "give only one"),
        (configure_system(), "'mine' is not known.*uses its name"),
        (configure_system(method="baseline", seeds=2), "seeds would have no effect"),
        (configure_system(method="baseline", grid={"gru_width": 8}), "`grid` would have no effect"),
        (configure_system(method="lexical", scaling="speaker"), "scaling would have no effect"),
        (configure_system(method="acoustic", modalities=["lexical"]), "always takes acoustic"),
        (configure_system(method="acoustic", grid={"gru_widht": 8}), "Did you mean 'gru_width'"),
        (configure_system(method="acoustic", grid={"gru_width": 0}), r"mine: grid\.gru_width"),
        (configure_system(method="absent.py:Model"), "mine: .*there is no file"),
        ({"grid": {"gru_width": list(range(1, 200))}}, "over the limit of 1,000"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(config, study, message):
    with pytest.raises(UserError, match=message):
        plan_study(config, **study)


def test_letter_case_and_an_empty_section_change_nothing(config):
    plain = plan_study(config)
    config["corpora"]["tiny"]["format"] = "Table"
    typed = plan_study(config | {"pfc": None}, methods=["Acoustic", "LEXICAL"], folds="Speaker")
    assert typed.report_stamp == plain.report_stamp


def test_a_corpus_key_without_effect_is_refused(config):
    config["corpora"]["tiny"] |= {"format": "ravdess", "audio_dir": "audio"}
    with pytest.raises(UserError, match="'audio_dir' has no effect with format 'ravdess'"):
        plan_study(config)


def test_all_problems_come_at_once(config):
    config["fusion"]["other"] = config["fusion"]["s"] | {"folds": 9}
    with pytest.raises(UserError) as raised:
        plan_study(config, target="mood", word_vectors="absent.bin")
    assert len(raised.value.problems) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: {c: 1,\n  c: 2}", "line 3: 'c' is defined twice"),
        ("a: {", "not valid YAML"),
        ("", "no settings"),
    ],
)
def test_a_broken_file_is_named(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_yaml(tmp_path / "config.yaml")


@pytest.mark.parametrize(("dropped", "method"), [("text", "acoustic"), ("file", "lexical")])
def test_a_corpus_with_one_modality_runs_what_it_can(config, dropped, method):
    edit_table("table.csv", lambda table: table.drop(columns=dropped))
    vectors = None if dropped == "text" else "vectors.txt"
    plan = plan_study(config, methods=None, noise={}, word_vectors=vectors)
    assert list(plan.study.systems) == plan.study.settings.noise.methods == [method]


def test_rows_that_one_method_cannot_use_are_left_out_for_all(config):
    def clear_cells(table):
        table.loc[0, "text"] = table.loc[1, "valence"] = table.loc[2, "file"] = None
        return table

    edit_table("table.csv", clear_cells)
    plan = plan_study(config)
    assert dict(plan.left_out.to_numpy()) == {
        "s0_a_low": "no text", "s0_a_high": "no label", "s0_b_low": "no recording",
    }  # fmt: skip
    assert len(plan.study.utterances.rows) == 29


def test_the_order_of_rows_changes_no_work(config):
    before = plan_study(config)
    edit_table("table.csv", lambda table: table[::-1])
    assert plan_study(config).cache_paths == before.cache_paths


def test_the_papers_experiment_is_4080_trainings_with_partners_validating(config, tmp_path):
    write_tree(tmp_path / "iemocap", 300, 0.02)
    config["corpora"]["tiny"] = {"format": "iemocap", "path": "iemocap"}
    plan = plan_study(config, methods=None, grid={}, seeds=3)
    assert plan.summary[-1] == "10 folds, 4,080 trainings"
    speakers = plan.study.utterances.rows["speaker"]
    for fold in plan.study.folds:
        (test,), (validation,) = (
            set(speakers[fold.get_indices(role)]) for role in ("test", "validation")
        )
        assert test != validation
        assert test[:-1] == validation[:-1]


def test_planning_imports_no_heavy_library(config):
    plan_study(config)
    program = (
        "import sys; from howsaid.config import loading; from howsaid.planning import project;"
        f"project.plan_project(loading.load_config({str(config).replace('inf', '9')}));"
        "print({'torch', 'scipy', 'numba', 'matplotlib', 'gensim'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
