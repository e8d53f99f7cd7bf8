"""Findings, marks, qualifiers, methods text and the resolved config, without figures."""

import copy
import re
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from howsaid.experiment.estimators.base import ESTIMATORS
from howsaid.planning.project import open_project, plan_project
from howsaid.reports.fusion.estimator_text import ESTIMATOR_DESCRIPTIONS
from howsaid.reports.fusion.findings import list_findings
from howsaid.reports.fusion.latex import format_main_table
from howsaid.reports.fusion.methods import format_methods
from howsaid.reports.fusion.published import get_published_scores
from howsaid.reports.fusion.qualifiers import list_degenerate_flags, list_qualifiers
from howsaid.reports.fusion.results import StudyResults
from howsaid.reports.fusion.scores import build_legend, list_score_groups
from howsaid.reports.references import write_methods
from tests.experiment.runner import edit_table, plan_study, run_study, write_vector_corpus
from tests.features.tiny_models import save_model
from tests.iemocap_tree import write_tree
from tests.reports.latex_documents import compile_latex
from tests.workflow.tiny import write_corpus

SCORES = {"acoustic": 0.6, "lexical": 0.7, "concat": 0.75, "cbp": 0.8}


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def network_results(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("networks")):
        config = write_corpus(Path())
        config["fusion"]["s"]["grid"] |= {"dense_width": [0, 4], "cbp_width": 16}
        plan = run_study(config, methods=list(SCORES), training={"max_epochs": 1})
        return StudyResults.read_files(plan)


def replace_scores(results, adjusted_p_values):
    """Return a score group with SCORES, in which every unadjusted p is .001."""
    summary = results.tables["summary"].assign(
        uar=list(SCORES.values()), uar_low=0.55, uar_high=0.9
    )
    tests = results.tables["significance"].query("metric == 'uar'")
    pairs = list(zip(tests["method_a"], tests["method_b"], strict=True))
    p_holm = np.array([adjusted_p_values.get(pair, 0.01) for pair in pairs])
    tests = tests.assign(
        difference=[SCORES[a] - SCORES[b] for a, b in pairs],
        p=0.001,
        p_uncorrected=0.001,
        p_holm=p_holm,
        note=np.where(np.isnan(p_holm), "no variance", ""),
    )
    tests = pd.concat([tests, tests.assign(metric="rho", p_holm=1)])
    tables = results.tables | {"summary": summary, "significance": tests}
    return list_score_groups(replace(results, tables=tables))[0]


def test_findings_and_marks_follow_the_adjusted_p(network_results):
    pairs = [("acoustic", "lexical"), ("lexical", "concat"), ("concat", "cbp")]
    scores = replace_scores(network_results, dict.fromkeys(pairs, 0.148))
    best, modalities = list_findings(scores)
    assert best.startswith("Compact bilinear scores highest, with a UAR of .800 on speakers")
    assert "It cannot be told from Concatenation (adjusted p ≥ .05). Guessing" in best
    assert modalities == (
        "Voice alone gives .600 and words alone .700, a difference that is not significant. "
        "Compact bilinear is significantly better than both single modalities. "
        "No fusion method is significantly better than plain concatenation."
    )
    assert [scores.get_marks(name, "uar") for name in SCORES] == ["", "", "‡", "†"]
    assert build_legend([scores]) == {
        "†": "better than both Acoustic and Lexical",
        "‡": "better than Acoustic",
    }
    table = format_main_table([scores], [])
    assert r"Compact bilinear & \textbf{.800}$^{\dagger}$" in table
    assert r"\textit{log-mel + word vectors} & [.550, .900]" in table


def test_blank_p_gives_its_note_and_no_verdict(network_results):
    blank = dict.fromkeys([("acoustic", "lexical"), ("concat", "cbp")], np.nan)
    best, modalities = list_findings(replace_scores(network_results, blank))
    assert "There is no test against Concatenation: no variance." in best
    assert "words alone .700. Concatenation and Compact bilinear are significantly" in modalities
    assert "plain concatenation" not in modalities


def test_lower_error_is_better(network_results, monkeypatch):
    scores = replace_scores(network_results, {})
    assert "significantly better than every other system." in list_findings(scores)[0]
    metrics = network_results.target.metrics
    metrics["uar"] = replace(metrics["uar"], higher_is_better=False)
    monkeypatch.setattr(type(network_results.target), "metrics", metrics)
    assert [name for name in SCORES if scores.is_best(name, "uar")] == ["acoustic"]
    assert [scores.get_marks(name, "uar") for name in SCORES] == ["§*", "*", "", ""]


def test_methods_state_what_ran_and_compile_with_the_table(network_results):
    results = replace(network_results, details=copy.deepcopy(network_results.details))
    results.details["systems"]["cbp"]["library_versions"] = {"torch": "0.4"}
    results = replace(results, plan=replace(results.plan, synthetic_corpora=["tiny"]))
    qualifiers = list_qualifiers(results)
    write_methods(format_methods(results, qualifiers), Path())
    Path("table.tex").write_text(format_main_table(list_score_groups(results), qualifiers), "utf-8")
    keys = re.findall(r"@\w+\{([a-z]+)", Path("references.bib").read_text("utf-8"))
    assert sorted(keys) == ["aldeneh", "fukui", "gao", "holm", "molder", "nadeau"]
    source = Path("methods.tex").read_text("utf-8")
    for expected in (
        "32 utterances by 4 speakers",
        "4 speaker-independent folds",
        "at most 1 epoch)",
        r"dense\_width 0 or 4",
        "torch 0.4/",
        "are synthetic",
    ):
        assert expected in source
    assert not re.search("halving|seeds|openSMILE|final model", source)
    assert "are synthetic" in Path("table.tex").read_text("utf-8")
    _, log = compile_latex(r"\input{table}\input{methods}", Path())
    assert "Overfull" not in log.partition("methods.tex")[0]
    assert "undefined" not in log


def test_every_estimator_has_a_description():
    assert ESTIMATOR_DESCRIPTIONS.keys() == ESTIMATORS.keys() - {"probes"}


def test_automatic_transcripts_qualify_only_studies_with_words():
    config = write_corpus(Path())
    save_model(Path("recognizer"), "whisper")
    config["corpora"]["tiny"]["transcribe"] = "./recognizer"
    edit_table("table.csv", lambda table: table.assign(text=table["text"].mask(table.index < 5)))
    (qualifier,) = list_qualifiers(StudyResults(plan_study(config), {}, {}))
    assert (
        "transcripts of 5 of the 32 utterances are automatic, from ./recognizer" in qualifier.text
    )
    assert not list_qualifiers(StudyResults(plan_study(config, methods=["acoustic"]), {}, {}))


def test_published_scores_need_the_papers_task_and_features():
    write_tree(Path("iemocap"), turns=60)
    systems = {"paper": {"method": "acoustic"}, "smile": {"method": "acoustic"}}
    systems["smile"]["acoustic_features"] = "egemaps"
    config = {
        "corpora": {"c": {"format": "iemocap", "path": "iemocap"}},
        "fusion": {"s": {"corpus": "c", "systems": systems, "folds": 3}},
    }
    assert get_published_scores(plan_study(config)) == {"paper": {"uar": 0.59, "rho": 0.32}}
    assert not get_published_scores(plan_study(config, task="regression"))


def list_job_keys(plan):
    return {name: [path.name for path in (*o.folds, o.final)] for name, o in plan.outputs.items()}


def test_resolved_config_gives_the_same_jobs_in_any_directory(tmp_path):
    config = write_corpus(Path())
    save_model(Path("encoder"), "whisper")
    Path("model.py").write_text("class Model: ...")
    pd.read_csv("table.csv")[["id"]].assign(x=range(32)).to_csv("stored.csv", index=False)
    config["fusion"]["s"] |= {
        "methods": None,
        "final_model": True,
        "noise": {"snr_db": [-np.inf, 0]},
        "systems": {
            "acoustic": {"augmentation": {"noise": {"path": "white"}}, "scaling": "speaker"},
            "cbp": {"search": "halving", "grid": {"cbp_width": [8, 16]}},
            "late": {"seeds": 2},
            "baseline": {"feature_selection": {}},
            "words": {"method": "baseline", "modalities": "lexical"},
            "frozen": {"method": "acoustic", "acoustic_features": "./encoder"},
            "tuned": {
                "method": "acoustic",
                "acoustic_features": "./encoder",
                "fine_tuning": {},
            },
            "fused": {"method": "concat", "acoustic_features": "./encoder"},
            "stored": {"method": "acoustic", "acoustic_features": {"path": "stored.csv"}},
            "v1.0": {"method": f"{tmp_path}/model.py:Model", "grid": {"sizes": [[1, 2], None]}},
        },
    }
    plan = plan_study(config)
    text = plan.resolved_config
    study = yaml.safe_load(text)["fusion"]["s"]
    system = study["systems"]["cbp"]
    assert study["ordered"] is True
    assert study["systems"]["tuned"]["fine_tuning"]["learning_rate"] == 2e-5
    assert system["training"]["halve_from_epoch"] == 5
    assert system["word_vectors"] == str(tmp_path / "vectors.txt")
    for directory in (plan.directory, Path("empty")):
        directory.mkdir(parents=True)
        (directory / "config.resolved.yaml").write_text(text, "utf-8")
        with open_project(directory / "config.resolved.yaml") as resolved:
            copied_plan = plan_project(resolved).fusion["s"]
            assert list_job_keys(copied_plan) == list_job_keys(plan)


def test_each_held_out_corpus_is_flagged_for_its_own_class():
    config = write_vector_corpus(speaker_count=3)
    config["corpora"] |= write_vector_corpus("d", speaker_count=3, seed=1, shift=20)["corpora"]
    for name in config["corpora"]:
        Path("features", name).symlink_to(".")
    results = StudyResults.read_files(run_study(config, corpus=["c", "d"], folds="corpus"))
    first, second = list_degenerate_flags(results)
    assert "corpus c: Linear baseline predicts “sad” for 100%" in first
    assert "corpus d: Linear baseline predicts “happy” for 100%" in second
    assert "scaling: speaker" in first
    assert "one class: Linear baseline" in format_main_table(list_score_groups(results), [])
