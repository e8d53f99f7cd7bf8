"""howsaid replaces or deletes only what it wrote for the config at hand."""

import os
import shutil
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from howsaid.cli.clean import clean_cache
from howsaid.cli.demo import write_demo
from howsaid.config.loading import load_config
from howsaid.errors import UserError
from howsaid.planning.ownership import (
    claim_output_directories,
    list_other_studies,
    update_owner_identity,
)
from howsaid.planning.project import open_project, plan_project
from howsaid.planning.work import Stamp
from howsaid.runtime.cache_usage import record_cache_usage
from howsaid.runtime.outputs import prepare_results
from howsaid.storage import write_text


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_config(name, study="s", table="table.csv", cache="results/cache", **settings):
    config = {
        "corpora": {"c": {"format": "table", "path": table}},
        "fusion": {study: {"corpus": "c", "target": "y", "methods": ["baseline"], **settings}},
        "cache": cache,
    }
    write_text(yaml.safe_dump(config), name)
    return Path(name)


def claim_results(path):
    with open_project(path) as config:
        claim_output_directories(config, Path(path.name))
    return config


@pytest.mark.parametrize(
    "settings",
    [
        {"table": "results/corpora/c/utterances.csv"},
        {"table": "other/../results/fusion/s/predictions.csv"},
        {"table": "link.csv"},
        {"word_vectors": "results/fusion/s/models/words.txt"},
    ],
)
def test_an_input_in_an_output_directory_is_refused(settings):
    Path("link.csv").symlink_to("results/corpora/c/utterances.csv")
    with pytest.raises(UserError, match="is an input, but a run of this config overwrites"):
        claim_results(write_config("a.yaml", **settings))


def test_a_table_that_a_corpus_directory_links_to_is_an_input():
    write_text("id,speaker,text,y\nu,s,word,a\n", "results/corpora/c/utterances.csv")
    corpus = {"format": "table", "path": "data", "tables": ["train.csv"]}
    config = load_config({"corpora": {"c": corpus}})
    Path("data").mkdir()
    Path("data/train.csv").symlink_to("../results/corpora/c/utterances.csv")
    with pytest.raises(UserError, match=r"train.csv is an input"):
        plan_project(config)


def test_an_input_elsewhere_in_results_is_accepted():
    assert claim_results(write_config("a.yaml", table="results/corpora/old/utterances.csv"))


@pytest.mark.parametrize(
    ("settings", "key"), [({"target": "z"}, "fusion.s"), ({"table": "b.csv"}, "corpora.c")]
)
def test_a_second_config_may_not_redefine_a_name(settings, key):
    first = write_config("a.yaml")
    claim_results(first)
    claim_results(write_config("copy.yaml"))
    second = write_config("b.yaml", **settings)
    with pytest.raises(UserError, match=rf"{key}: .* the results of a\.yaml"):
        claim_results(second)
    first.rename("renamed.yaml")
    with pytest.raises(UserError, match=r"the results of renamed\.yaml"):
        claim_results(second)


def test_an_edited_or_renamed_config_keeps_its_results():
    claim_results(write_config("a.yaml"))
    claim_results(write_config("a.yaml", target="z"))
    Path("a.yaml").rename("b.yaml")
    update_owner_identity(Path("b.yaml"))
    claim_results(write_config("b.yaml", target="w"))
    with pytest.raises(UserError, match=r"the results of b\.yaml"):
        claim_results(write_config("a.yaml"))


def test_the_index_includes_the_finished_studies_of_other_configs():
    claim_results(write_config("a.yaml"))
    config = claim_results(write_config("b.yaml", study="t"))
    assert list_other_studies(config) == []
    write_text("{}", "results/fusion/s/headline.json")
    assert list_other_studies(config) == [Path("results/fusion/s")]


def write_results(stamp, *names):
    paths = [Path("results", name) for name in names]
    for path in paths:
        write_text("generated", path)
    stamp.mark_current(paths)
    return paths


def test_outputs_that_howsaid_did_not_write_are_renamed():
    unmodified, edited = write_results(Stamp("a", "1"), "unmodified.csv", "edited.tex")
    interrupted, unknown = Path("results/interrupted.csv"), Path("results/index.html")
    Stamp("b", "1").mark_stale([interrupted])
    for path in (edited, interrupted, unknown):
        path.write_text("other")
    prepare_results(SimpleNamespace(pfc={}), [unmodified, edited, interrupted, unknown])
    assert {path.name for path in Path("results").glob("[!.]*")} == {
        "unmodified.csv",
        "interrupted.csv",
        "edited.backup-1.tex",
        "index.backup-1.html",
    }


def test_a_stamp_is_current_by_digest_and_outputs_and_not_by_mtime():
    [path] = write_results(Stamp("a", "1"), "a.csv")
    os.utime(path, (4e9, 4e9))
    assert Stamp("a", "1").is_current()
    assert not Stamp("a", "2").is_current()
    path.unlink()
    assert not Stamp("a", "1").is_current()


def test_a_dropped_feature_set_loses_only_its_unmodified_results():
    kept_stamp = Stamp("pfc/p/kept", "1")
    [kept] = write_results(kept_stamp, "pfc/p/kept/a.csv")
    [other] = write_results(Stamp("pfc/q/x", "1"), "pfc/q/x/a.csv")
    _, edited = write_results(Stamp("pfc/p/x", "1"), "pfc/p/x/a.csv", "pfc/p/x/b.csv")
    edited.write_text("edited")
    feature_sets = {"kept": SimpleNamespace(stamp=kept_stamp)}
    study = SimpleNamespace(report_stamp=Stamp("pfc/p", "1"), feature_sets=feature_sets)
    prepare_results(SimpleNamespace(pfc={"p": study}), [])
    assert set(Path("results").rglob("*.csv")) == {kept, other, edited}


def fill_cache(directory, word, cache="../cache"):
    """Record a run of a project whose texts contain `word`, and return its cache entries."""
    rows = (f"u{index},s{index // 4},{word} {index},{'ab'[index % 2]}\n" for index in range(16))
    write_text("id,speaker,text,y\n" + "".join(rows), f"{directory}/table.csv")
    with open_project(write_config(f"{directory}/config.yaml", cache=cache)) as config:
        paths = plan_project(config).cache_paths
        record_cache_usage(config.cache, Path("config.yaml"), paths)
        for path in paths:
            write_text("entry", path)
        return {path.resolve() for path in paths}


def clean_projects(*directories, delete=True):
    """Run `howsaid clean`, and return the entries that remain in the shared cache."""
    clean_cache([Path(directory, "config.yaml") for directory in directories], delete)
    return {p.resolve() for p in Path("cache").glob("*/*") if p.read_text() == "entry"}


def test_clean_deletes_only_the_superseded_entries_of_the_named_configs(capsys):
    shared = fill_cache("a", "shared")
    assert shared == fill_cache("b", "shared")
    superseded, current, other = fill_cache("a", "x"), fill_cache("a", "y"), fill_cache("b", "z")
    unrecorded = {Path("cache/words", name).resolve() for name in ("notes.txt", "0" * 20)}
    for path in unrecorded:
        write_text("entry", path)
    kept = current | other | unrecorded

    assert clean_projects("a", delete=False) == kept | shared | superseded
    assert "Add --delete" in capsys.readouterr().out
    assert clean_projects("a") == kept | shared
    assert clean_projects("b") == kept
    shutil.rmtree("b")
    assert clean_projects("a") == kept
    assert clean_projects("a", "b") == kept - other
    with pytest.raises(UserError, match="There is no config"):
        clean_projects("a", "typo")


def test_clean_follows_a_moved_project_and_a_renamed_config():
    superseded = fill_cache("old", "x", cache="cache")
    current = fill_cache("old", "y", cache="cache")
    Path("old").rename("new")
    with chdir("new"):
        clean_cache([Path("config.yaml").rename("renamed.yaml")], delete=True)
    Path("new").rename("old")
    assert {path for path in superseded | current if path.exists()} == current


@pytest.mark.parametrize("name", ["config.yaml", "demo/README.md"])
def test_demo_refuses_to_overwrite_a_file_and_writes_nothing(name):
    write_text("user", name)
    with pytest.raises(UserError, match=f"would overwrite {name}"):
        write_demo(Path())
    assert [path.read_text() for path in Path().rglob("*") if path.is_file()] == ["user"]
