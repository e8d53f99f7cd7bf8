from pathlib import Path

import yaml

from howsaid.config.augmentation import AugmentationNoise, RobustnessSettings
from howsaid.config.base import Settings
from howsaid.config.corpus import CorpusSettings
from howsaid.planning.resolved_config import convert_settings, format_resolved_config


class StoredFeatures(Settings):
    path: str


class System(Settings):
    method: str
    acoustic_features: str | StoredFeatures | None = None
    seeds: int = 3


class Study(Settings):
    where: dict[str, list[str]]
    systems: dict[str, System]


def test_resolved_config_has_defaults_and_absolute_paths_but_unchanged_labels(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("encoder").mkdir()
    Path("encoder/config.json").write_text("{}")
    where = {"path": ["encoder"], "method": ["a.py:B", "01", "no"]}
    systems = {
        "file": {"method": "code/models.py:Model", "acoustic_features": {"path": "x/{id}.npy"}},
        "module": {"method": "package.module:Model", "acoustic_features": "openai/whisper-tiny"},
        "local": {"method": "acoustic", "acoustic_features": "./encoder"},
        "table.v2": {"method": "baseline", "acoustic_features": "mine.CSV"},
    }
    corpora = {"c": CorpusSettings(format="table", path="a.csv", columns={"path": "encoder"})}
    study = Study(where=where, systems=systems)
    text = format_resolved_config(
        "fusion", "s", study, corpora, Path("cache"), ["systems.table.v2.seeds"]
    )
    config = yaml.safe_load(text)
    assert config["cache"] == f"{tmp_path}/cache"
    assert CorpusSettings(**config["corpora"]["c"]) == corpora["c"].model_copy(
        update={"path": tmp_path / "a.csv"}
    )
    assert config["fusion"]["s"]["where"] == where
    assert {
        name: list(system.values()) for name, system in config["fusion"]["s"]["systems"].items()
    } == {
        "file": [f"{tmp_path}/code/models.py:Model", {"path": f"{tmp_path}/x/{{id}}.npy"}, 3],
        "module": ["package.module:Model", "openai/whisper-tiny", 3],
        "local": ["acoustic", f"{tmp_path}/encoder", 3],
        "table.v2": ["baseline", f"{tmp_path}/mine.CSV"],
    }


def test_white_noise_keyword_is_not_converted_to_a_path():
    robustness = RobustnessSettings(sources={"hiss": "white", "street": "noise"})
    assert convert_settings(robustness)["sources"] == {
        "hiss": "white",
        "street": f"{Path.cwd()}/noise",
    }
    assert convert_settings(AugmentationNoise(path="white"))["path"] == "white"
