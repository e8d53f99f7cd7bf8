import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from benchmarks.training_data import PAPER_GRID, PaperSettings, list_paper_grid
from howsaid import device
from howsaid.config.fusion import Grid
from howsaid.config.training import Training
from howsaid.device import lock_device, resolve_device, select_precision
from howsaid.errors import UserError
from howsaid.models.kernels.tiles import NATIVE_BF16
from howsaid.training.cost import Workload, estimate_cpu_seconds, is_gpu_faster
from howsaid.training.sequential import SequentialTrainer
from howsaid.training.stacked import StackedTrainer
from howsaid.training.trainers import open_trainer

MEAN_LENGTHS = {"acoustic": 450, "lexical": 12}
PAPER_WORKLOAD = Workload(list_paper_grid("cbp"), 10, 3, 8032, MEAN_LENGTHS, Training())
SMALL_WORKLOAD = Workload(list_paper_grid("cbp")[:1], 6, 3, 160, MEAN_LENGTHS, Training())


@pytest.fixture
def mock_two_gpus(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(device, "LOCK_POLL_SECONDS", 0.01)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda i: SimpleNamespace(uuid=i))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)


def test_auto_resolves_to_cuda_only_with_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [resolve_device(name) for name in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto") == "cpu"
    with pytest.raises(UserError, match="no GPU"):
        resolve_device("cuda")


def test_bf16_is_selected_only_with_native_instruction():
    assert select_precision("cpu") == ("bf16" if NATIVE_BF16 else "fp32")


@pytest.mark.usefixtures("mock_two_gpus")
def test_jobs_lock_distinct_gpus_and_third_job_waits():
    def run_job():
        with lock_device("cuda") as name:
            return name

    with ThreadPoolExecutor() as executor, lock_device("cuda") as first:
        with lock_device("cuda") as second:
            third = executor.submit(run_job)
            with pytest.raises(TimeoutError):
                third.result(timeout=0.1)
        assert (first, second, third.result(timeout=60)) == ("cuda:0", "cuda:1", "cuda:1")


@pytest.mark.usefixtures("mock_two_gpus")
@pytest.mark.parametrize(
    ("workload", "setting", "expected"),
    [
        (PAPER_WORKLOAD, "auto", (StackedTrainer, "cuda:0", "bf16")),
        (PAPER_WORKLOAD, "cpu", (SequentialTrainer, "cpu", select_precision("cpu"))),
        (replace(SMALL_WORKLOAD, fold_count=1), "auto", (SequentialTrainer, "cpu")),
        (SMALL_WORKLOAD, "cuda", (StackedTrainer, "cuda:0", "bf16")),
    ],
)
def test_trainer_depends_on_workload_and_device_setting(workload, setting, expected):
    with open_trainer(replace(workload, settings=Training(device=setting))) as trainer:
        assert (type(trainer), trainer.device, trainer.precision)[: len(expected)] == expected


def test_gpu_is_faster_only_for_large_workload():
    assert is_gpu_faster(PAPER_WORKLOAD, core_count=64)
    assert not is_gpu_faster(PAPER_WORKLOAD, gpu_count=0)
    assert not is_gpu_faster(SMALL_WORKLOAD, core_count=4)


def test_halving_costs_at_most_fifth_of_paper_grid():
    grid = replace(PAPER_WORKLOAD, candidates=list_paper_grid("acoustic"))
    assert estimate_cpu_seconds(replace(grid, strategy="halving")) < estimate_cpu_seconds(grid) / 5


def test_benchmarks_use_default_grid_and_settings():
    assert Grid().model_dump() == PAPER_GRID
    assert asdict(PaperSettings(device="auto")) == Training().model_dump()


def test_planning_needs_no_torch_and_gpu_benchmark_needs_no_pydantic():
    script = """
import sys
sys.modules |= dict.fromkeys(["pydantic", "pydantic_core", "pandas", "scipy", "numba"])
import howsaid.models.spec, howsaid.training.cost, howsaid.training.inputs
howsaid.training.cost.count_gpus()
assert "torch" not in sys.modules
import benchmarks.gpu
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=True)
