"""How a system's folds are divided into jobs, for CPUs and for GPUs."""

import pytest

from tests.experiment.runner import plan_study, write_vector_corpus

LARGE_SEARCH = {"methods": ["acoustic"], "seeds": 10}
SMALL_SEARCH = {"methods": ["acoustic"], "seeds": 1, "training": {"max_epochs": 1}}


@pytest.fixture
def config():
    return write_vector_corpus(speaker_count=8, row_count=100)


def install_gpus(monkeypatch, gpu_count):
    monkeypatch.setattr("howsaid.training.cost.count_gpus", lambda: gpu_count)
    monkeypatch.setattr("howsaid.planning.fusion_costs.count_usable_cores", lambda: 2)
    monkeypatch.setattr("howsaid.planning.fusion_costs.shutil.which", lambda name: None)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)


def list_checkpoint_directories(plan):
    return [d for job in plan.training_jobs.values() for d in job.checkpoint_directories.values()]


def test_gpu_gets_one_job_with_the_checkpoints_of_the_cpu_jobs(config, monkeypatch):
    install_gpus(monkeypatch, 0)
    on_cpu = plan_study(config, **LARGE_SEARCH)
    requested = plan_study(config, **LARGE_SEARCH, training={"device": "cuda"})
    install_gpus(monkeypatch, 1)
    detected = plan_study(config, **LARGE_SEARCH)
    assert (
        len(on_cpu.training_jobs) > len(requested.training_jobs) == len(detected.training_jobs) == 1
    )
    assert list_checkpoint_directories(detected) == list_checkpoint_directories(on_cpu)

    monkeypatch.setenv("SLURM_JOB_ID", "1")
    assert plan_study(config, **LARGE_SEARCH).outputs == on_cpu.outputs


def test_search_that_is_faster_on_the_cores_does_not_wait_for_a_gpu(config, monkeypatch):
    install_gpus(monkeypatch, 1)
    jobs = plan_study(config, **SMALL_SEARCH).training_jobs.values()
    assert {job.system.settings.training.device for job in jobs} == {"cpu"}
