import pytest

from howsaid.config.loading import load_config
from howsaid.planning.project import plan_project
from howsaid.runtime.progress import estimate_remaining_seconds
from tests.workflow.tiny import write_corpus


def test_only_the_unfinished_work_of_this_run_remains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = plan_project(load_config(write_corpus(tmp_path)))
    plan = project.fusion["s"]
    (job,) = (job for job in plan.training_jobs.values() if job.system.name == "lexical")
    fold_seconds = plan.resources.estimate_fold_seconds(job.system)
    assert estimate_remaining_seconds(project, {job.path}) == pytest.approx(4 * fold_seconds)

    job.checkpoint_directories[1].mkdir(parents=True)
    (job.checkpoint_directories[1] / "point-seed0.safetensors").touch()
    assert estimate_remaining_seconds(project, {job.path}) == pytest.approx(
        3 * fold_seconds, rel=0.01
    )

    job.path.mkdir(parents=True)
    assert estimate_remaining_seconds(project, {job.path}) == 0
    assert estimate_remaining_seconds(project, set(project.features.shards)) > 0
