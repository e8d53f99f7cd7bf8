import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from howsaid.training import search
from howsaid.training.halving import RUNGS
from howsaid.training.search import SearchTask, search_hyperparameters
from tests.models.factories import BINARY_TARGET, create_settings, create_spec, create_xor_dataset
from tests.training.test_training import score_ensemble

TRAIN, VALIDATION = create_xor_dataset(64, 0, 0.4), create_xor_dataset(80, 1, 0.4)
GRID = [
    create_spec("cbp", gru_width=gru_width, dense_width=dense_width, cbp_width=cbp_width)
    for gru_width in (1, 8)
    for dense_width in (0, 16)
    for cbp_width in (2, 64)
]


def run_search(directory, grid=GRID, seed_count=2, strategy="grid", validation=VALIDATION, **keys):
    tasks, settings = [SearchTask(grid, TRAIN, validation, directory)], create_settings(**keys)
    return search_hyperparameters(tasks, BINARY_TARGET, settings, seed_count, strategy)[0]


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def assert_results_equal(first, second):
    assert replace(first, weights=[]) == replace(second, weights=[])
    np.testing.assert_equal(first.weights, second.weights)


@pytest.fixture(scope="module", name="grid_search")
def run_grid_search(tmp_path_factory):
    directory = tmp_path_factory.mktemp("grid")
    return directory, run_search(directory)


def test_ensemble_with_best_validation_score_is_selected(grid_search):
    directory, result = grid_search
    scores = [
        score_ensemble(spec, run_search(directory, [spec]).weights, VALIDATION) for spec in GRID
    ]
    assert [row["validation_score"] for row in result.trials] == scores
    assert result.spec == GRID[np.argmax(scores)] != GRID[0]
    assert result.validation_score == max(scores)
    assert {row["seed"] for row in result.history} == {0, 1}
    assert result.trials[np.argmax(scores)]["epochs"] == len(result.history)
    assert result.torch_versions == [torch.__version__]
    first, second = result.weights
    assert not np.array_equal(first["pooling.hashes"], second["pooling.hashes"])


@pytest.mark.parametrize("strategy", ["grid", "halving"])
def test_ties_select_earlier_candidate(tmp_path, strategy):
    tied_labels = replace(VALIDATION, labels=np.full((80, 2), 0.5))
    result = run_search(tmp_path, GRID[::-1], 1, strategy, tied_labels, max_epochs=1)
    assert {row["validation_score"] for row in result.trials} == {1}
    assert result.spec == GRID[-1]


def test_additional_seed_or_candidate_trains_only_new_runs(tmp_path, capsys, grid_search):
    def count_trainings(*arguments):
        run_search(tmp_path, *arguments)
        return len(capsys.readouterr().out.splitlines())

    searches = [(GRID[:1], 1), (GRID[:1], 2), (GRID[:2], 2), (GRID[:2], 2)]
    assert [count_trainings(*arguments) for arguments in searches] == [1, 1, 2, 0]
    assert read_files(tmp_path).items() <= read_files(grid_search[0]).items()


@pytest.mark.parametrize("fraction", [0, 0.001, 0.99])
def test_truncated_checkpoint_is_retrained(tmp_path, fraction):
    expected = run_search(tmp_path, GRID[:1], 1, max_epochs=2)
    ((name, content),) = read_files(tmp_path).items()
    (tmp_path / name).write_bytes(content[: int(fraction * len(content))])
    assert_results_equal(run_search(tmp_path, GRID[:1], 1, max_epochs=2), expected)
    assert read_files(tmp_path) == {name: content}


def test_interrupted_search_keeps_finished_runs(tmp_path, monkeypatch, capsys, grid_search):
    def write_or_interrupt(*arguments, write_checkpoint=search.write_checkpoint):
        if len(read_files(tmp_path)) == 3:
            raise KeyboardInterrupt
        write_checkpoint(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(search, "write_checkpoint", write_or_interrupt)
        run_search(tmp_path, GRID[:2])
    capsys.readouterr()
    assert_results_equal(run_search(tmp_path, GRID[:2]), run_search(grid_search[0], GRID[:2]))
    assert len(capsys.readouterr().out.splitlines()) == 1


def test_halving_is_independent_of_existing_checkpoints(tmp_path, grid_search):
    directory, full = grid_search
    halved = run_search(tmp_path, strategy="halving")
    assert_results_equal(halved, run_search(directory, strategy="halving"))
    epoch_counts = [sum(row["epochs"] for row in result.trials) for result in (halved, full)]
    assert epoch_counts[0] < epoch_counts[1] / 2
    dropped = [row for row in halved.trials if row["dropped"]]
    assert {row["epochs"] for row in dropped} == {rung.epoch for rung in RUNGS[:3]}
    assert halved.validation_score > np.median([row["validation_score"] for row in full.trials])

    # The grid search resumes the paused trainings, and ends as if they had not been paused.
    assert sum(name.endswith(".paused") for name in read_files(tmp_path)) == len(dropped)
    assert_results_equal(run_search(tmp_path), full)
    assert read_files(tmp_path) == read_files(directory)


def test_new_process_writes_identical_checkpoint_without_importing_dynamo(tmp_path, grid_search):
    script = """
import pickle, sys
from howsaid.device import prepare_process
from howsaid.training.search import search_hyperparameters
prepare_process()
search_hyperparameters(*pickle.load(sys.stdin.buffer))
assert "torch._dynamo" not in sys.modules
"""
    tasks = [SearchTask(GRID[-1:], TRAIN, VALIDATION, tmp_path)]
    arguments = pickle.dumps((tasks, BINARY_TARGET, create_settings(), 1, "grid"))
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script], input=arguments, cwd=root, check=True)
    (stored,) = read_files(tmp_path).items()
    assert stored in read_files(grid_search[0]).items()
