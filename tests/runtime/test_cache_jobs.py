from pathlib import Path

import pytest

from howsaid.errors import UserError
from howsaid.runtime.cache_jobs import CacheJobIndex, read_job_request
from howsaid.storage import write_json

SHARD, SWEEP, CHECKPOINTS = Path("shard.json"), Path("sweep.json"), Path("checkpoints")


@pytest.fixture(autouse=True)
def complete_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in (SHARD, SWEEP, CHECKPOINTS / "a.json", CHECKPOINTS / "b.json"):
        write_json([1, 2], path)


def build_index(*forced_rules, sweep_path=SWEEP):
    index = CacheJobIndex(lambda rule: rule in forced_rules)
    index.add_job("extract", "Mel for a/b, part 1", SHARD, None)
    index.add_job("train", "model", sweep_path, None, [SHARD], [CHECKPOINTS])
    return index


def list_pending_names(index):
    return [Path(marker).stem for marker in index.list_pending_markers([SHARD, SWEEP])]


def write_training_request(index):
    job = index.get_job("train", "model")
    index.write_request(job)
    return read_job_request(job.marker_path)


def test_missing_corrupt_and_forced_entries_are_pending():
    assert list_pending_names(build_index()) == []
    assert list_pending_names(build_index("train")) == ["model"]
    assert list_pending_names(build_index("extract")) == ["mel-for-a-b-part-1", "model"]
    SHARD.write_text("[1,")
    assert list_pending_names(build_index()) == ["mel-for-a-b-part-1"]
    SWEEP.unlink()
    assert list_pending_names(build_index()) == ["mel-for-a-b-part-1", "model"]


def test_jobs_with_one_label_get_distinct_names():
    index = build_index()
    index.add_job("train", "Model", Path("other"), None)
    assert index.get_job("train", "model.2").path == Path("other")


def test_an_unforced_job_deletes_only_corrupt_checkpoints():
    (CHECKPOINTS / "a.json").write_text("[1,")
    write_training_request(build_index()).remove_obsolete_files()
    assert [path.name for path in CHECKPOINTS.iterdir()] == ["b.json"]


def test_a_forced_job_deletes_old_checkpoints_and_its_retry_keeps_new_ones():
    request = write_training_request(build_index("train"))
    request.remove_obsolete_files()
    assert not any(CHECKPOINTS.iterdir())
    write_json([1, 2, 3], CHECKPOINTS / "a.json")
    request.remove_obsolete_files()
    assert (CHECKPOINTS / "a.json").exists()


def test_a_cluster_job_refuses_a_changed_plan():
    write_training_request(build_index())
    build_index().verify_job("train", "model")
    with pytest.raises(UserError, match="changed after this run started"):
        build_index(sweep_path=Path("other")).verify_job("train", "model")
