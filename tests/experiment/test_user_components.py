"""The example in docs/extending.md, and mistakes in users' components."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import howsaid
from howsaid import registry
from howsaid.errors import UserError
from tests.conftest import ROOT
from tests.experiment.runner import plan_study, read_table, run_study
from tests.workflow.tiny import write_corpus

PAGE = (ROOT / "docs/extending.md").read_text()


@pytest.fixture
def config(tmp_path):
    write_corpus(tmp_path)
    sources = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    for name, source in zip(("models.py", "extractors.py"), sources, strict=True):
        Path(name).write_text(source)
    Path("features").mkdir()
    for index, row in enumerate(pd.read_csv("table.csv").itertuples()):
        np.save(f"features/{row.id}.npy", np.array([[index, row.tone == "low"]] * 3, float))
    config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])
    return config | {"fusion": {"s": config["fusion"]["compare"]}}


def edit_file(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def test_the_documented_example_learns_and_predicts_from_a_copy_with_trust(config, tmp_path):
    plan = run_study(config, training={"max_epochs": 10, "batch_size": 4, "learning_rate": 0.01})
    assert (read_table(plan, "summary")["uar"] > 0.9).all()
    assert set(read_table(plan, "search").query("method == 'custom'")["hidden_size"]) == {16, 32}
    shutil.copytree(plan.directory / "models", tmp_path / "copy/models")
    for name in ("models.py", "extractors.py"):
        Path(name).unlink()
    for name in ("custom", "bands"):
        with pytest.raises(UserError, match="--trust-code"):
            howsaid.load_model("copy", name)
        expected = read_table(plan, "predictions").query("method == @name and fold == 1")
        model = howsaid.load_model("copy", name, fold=1, trust_code=True)
        actual = model.predict([f"audio/{utterance_id}.wav" for utterance_id in expected["id"]])
        np.testing.assert_allclose(actual["p_positive"], expected["p_positive"], atol=1e-5)


def test_editing_a_file_or_a_module_that_it_imports_reruns_that_system_alone(config):
    Path("layers.py").write_text("WIDTH = 1\n")
    edit_file("models.py", "import torch\n", "import layers\nimport torch\n")
    previous = plan_study(config).outputs
    for path, old, new, expected in (
        ("layers.py", "1", "2", "custom"),
        ("models.py", "ReLU", "GELU", "custom"),
        ("extractors.py", "1e-9", "1e-8", "bands"),
    ):
        edit_file(path, old, new)
        current = plan_study(config).outputs
        assert [name for name in current if current[name] != previous[name]] == [expected]
        previous = current


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        ("models.py", ".sum(dim=1))", ")", r"system 'custom'.*shape"),
        ("models.py", "return self", "return torch.nan * self", r"system 'custom'.*NaN"),
        ("models.py", '["acoustic"].to', '["voice"].to', r"system 'custom'.*KeyError at line \d+"),
        (
            "models.py",
            "class Attentive",
            "class My",
            r"system 'custom'.*defines no 'AttentivePooling'",
        ),
        ("extractors.py", "yield {", "yield 1 / 0 or {", r"system 'bands'.*ZeroDivisionError"),
    ],
)
def test_a_mistake_in_a_users_code_names_the_system_and_the_cause(config, path, old, new, message):
    edit_file(path, old, new)
    with pytest.raises(UserError, match=message):
        run_study(config)


def test_a_missing_stored_id_is_named_in_planning(config):
    Path("features/s1_a_low.npy").unlink()
    with pytest.raises(UserError, match=r"system 'stored'.*s1_a_low"):
        plan_study(config)


def test_a_package_module_is_found_without_importing_it(tmp_path, monkeypatch):
    Path("lab").mkdir()
    Path("lab/__init__.py").write_text("raise RuntimeError")
    Path("lab/nets.py").write_text("from . import blocks\nimport numpy\n")
    Path("lab/blocks.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    names = [path.name for path in registry.list_source_files("lab.nets:Net")]
    assert names == ["nets.py", "blocks.py"]
