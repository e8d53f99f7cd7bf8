"""Extractor specs, shard planning and the feature cache."""

import json
import os
import pickle
from dataclasses import replace

import numpy as np
import pytest

from howsaid.config.features import StoredFeatures
from howsaid.errors import UserError
from howsaid.features.extraction import Transcripts, extract_shard
from howsaid.features.hub import PretrainedModel
from howsaid.features.spec import ExtractorSpec
from howsaid.features.store import read_shards, write_shard
from howsaid.integrity import is_intact
from howsaid.planning.features import FeaturePlanner
from tests.features.signals import create_clip

MFB = ExtractorSpec.for_builtin("mfb")
WHISPER = PretrainedModel("org/whisper", "abc", False, "audio", "whisper", 12, 768)
NO_TEXTS = Transcripts({})


@pytest.fixture
def clips(tmp_path):
    return {
        id_: create_clip(tmp_path / f"{id_}.wav", np.full(8000 * number, 0.1))
        for number, id_ in enumerate("abc", start=1)
    }


def plan_shards(cache, spec, clips):
    planner = FeaturePlanner(cache)
    index = planner.plan_features(spec, "study", list(clips), clips, NO_TEXTS)
    return index, list(planner.shards.values())


def extract_index(cache, clips):
    index, shards = plan_shards(cache, MFB, clips)
    for shard in shards:
        if not is_intact(shard.path):
            extract_shard(shard)
    return index


def set_torch_version(monkeypatch, version):
    monkeypatch.setattr(ExtractorSpec, "get_library_versions", lambda self: {"torch": version})


def test_shard_round_trips_arrays(tmp_path):
    items = {
        key: {"a": np.full((steps, 3), steps, np.float16), "b": np.zeros((0, 1), np.uint8)}
        for key, steps in (("x", 2), ("y", 5))
    }
    write_shard(items.items(), tmp_path / "shard.arrow")
    np.testing.assert_equal(read_shards([tmp_path / "shard.arrow"]), items)


def test_spec_round_trips_through_json_and_pickle(tmp_path):
    stored = FeaturePlanner(tmp_path).resolve_extractor(
        StoredFeatures(path="x.csv"), "text", excluded_columns=["label"]
    )
    for spec in (MFB, stored, ExtractorSpec.for_transcriber(WHISPER)):
        assert ExtractorSpec.from_dict(json.loads(json.dumps(spec.to_dict()))) == spec
        assert pickle.loads(pickle.dumps(spec)) == spec


def test_builtin_names_resolve_in_any_letter_case(tmp_path):
    spec = FeaturePlanner(tmp_path).resolve_extractor("eGeMAPS", "audio")
    assert spec.to_dict() == {"name": "egemaps", "kind": "opensmile", "input_type": "audio"}


@pytest.mark.parametrize(
    ("setting", "input_type", "message"),
    [
        ("egemap", "audio", "Did you mean 'egemaps'"),
        ("egemaps", "text", "not a text encoder"),
        ("features/{id}.npy", "audio", "For stored features, write {path"),
        ("mine.py", "audio", "names no class"),
        ("absent.py:Mine", "audio", "there is no file"),
    ],
)
def test_invalid_setting_is_rejected(tmp_path, setting, input_type, message):
    with pytest.raises(UserError, match=message):
        FeaturePlanner(tmp_path).resolve_extractor(setting, input_type)


def test_overlapping_requests_extract_each_requested_item_once(tmp_path, clips):
    planner = FeaturePlanner(tmp_path)
    clips |= {"unused": replace(clips["a"], digest="unused")}
    planner.plan_features(MFB, "first", ["a", "b"], clips, NO_TEXTS)
    index = planner.plan_features(MFB, "second", ["b", "c"], clips, NO_TEXTS)
    assert [sorted(shard.ids.values()) for shard in planner.shards.values()] == [["a", "b"], ["c"]]
    for shard in planner.shards.values():
        extract_shard(shard)
    assert [len(item["steps"]) for item in index.read_arrays(["c", "b"])] == [148, 98]


def test_only_requested_clips_without_text_are_transcribed(tmp_path, clips):
    planner = FeaturePlanner(tmp_path)
    transcriber = ExtractorSpec.for_transcriber(WHISPER)
    transcripts = planner.plan_transcripts(transcriber, "study", ["a", "b"], clips, {"a": "hello"})
    assert transcripts.ids == ["a", "b"]
    assert [list(shard.ids.values()) for shard in planner.shards.values()] == [["b"]]


def test_new_shard_copies_stored_items(tmp_path, clips):
    extract_index(tmp_path, {"a": clips["a"]})
    clips["a"].path.unlink()
    index = extract_index(tmp_path, clips)
    assert [len(item["steps"]) for item in index.read_arrays(clips)] == [48, 98, 148]


def test_truncated_shard_is_extracted_again(tmp_path, clips):
    (path,) = extract_index(tmp_path, clips).shards
    os.truncate(path, path.stat().st_size // 2)
    assert len(extract_index(tmp_path, {"b": clips["b"]}).read_arrays(["b"])[0]["steps"]) == 98
    assert len(extract_index(tmp_path, clips).read_arrays(["c"])[0]["steps"]) == 148


def test_minor_upgrade_changes_key_and_index_reports_computing_version(
    tmp_path, clips, monkeypatch
):
    versions = []
    for version, ids in [("2.1.0", "a"), ("2.1.1", "a"), ("2.1.1", "ab"), ("2.2.0", "ab")]:
        set_torch_version(monkeypatch, version)
        index = extract_index(tmp_path, {id_: clips[id_] for id_ in ids})
        versions.append(index.get_library_versions()["torch"])
    assert versions == ["2.1.0", "2.1.0", "2.1.0/2.1.1", "2.2.0"]


def test_key_depends_on_precision_but_not_on_device(tmp_path, clips):
    spec = ExtractorSpec.for_encoder(WHISPER)
    specs = [
        spec,
        replace(spec, device="cuda"),
        replace(spec, model=replace(WHISPER, precision="fp32")),
    ]
    (auto, cuda, fp32), shards = zip(*(plan_shards(tmp_path, s, clips) for s in specs), strict=True)
    assert auto.key == cuda.key != fp32.key
    assert [shard.gpu_count for (shard,) in shards] == [0, 1, 0]
    assert plan_shards(tmp_path, replace(MFB, device="cuda"), clips)[1][0].gpu_count == 0


@pytest.mark.parametrize(("setting", "expected"), [("auto", "fp32"), ("bf16", "bf16")])
def test_auto_precision_is_resolved_for_the_jobs_device(monkeypatch, setting, expected):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("howsaid.device.select_precision", {"cpu": "fp32", "cuda": "bf16"}.get)
    spec = ExtractorSpec.for_encoder(replace(WHISPER, precision=setting))
    assert spec.resolve_runtime("cpu") == ("cpu", expected)
    assert spec.resolve_runtime("auto") == ("cuda", "bf16")
