"""Running a config's fusion studies in this process, without Snakemake, on synthetic data."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd

from howsaid.config.loading import load_config
from howsaid.experiment.conditions import run_prediction_job
from howsaid.experiment.fitting import run_training_job
from howsaid.experiment.noise import compute_noise_curves
from howsaid.experiment.results import write_results
from howsaid.features.extraction import extract_shard
from howsaid.features.vocabulary import select_vectors
from howsaid.planning.project import plan_project
from howsaid.storage import write_csv

QUICK_TRAINING = {"max_epochs": 8, "batch_size": 8, "learning_rate": 0.02}


def plan_study(config, **settings):
    """Plan the study `s` of `config`, with `settings` replacing its keys."""
    return _plan_project(config, settings).fusion["s"]


def run_study(config, **settings):
    """Run the study `s` up to its tables, in the working directory, and return its plan."""
    project = _plan_project(config, settings)
    plan = project.fusion["s"]
    for path, shard in project.features.shards.items():
        if not path.exists():
            extract_shard(shard)
    for path, vocabulary in project.features.vocabularies.items():
        if not path.exists():
            select_vectors(vocabulary)
    for jobs, run_job in (
        (plan.training_jobs, run_training_job),
        (plan.prediction_jobs, run_prediction_job),
    ):
        for job in jobs.values():
            if not job.path.exists():
                run_job(plan.study, job)
    write_results(plan.study, plan.outputs, plan.transcriber, plan.directory)
    models = {system.name: plan.outputs[system.name].folds for system in plan.noise_systems}
    write_csv(compute_noise_curves(plan.study, models), plan.directory / "noise.csv")
    return plan


def _plan_project(config, settings):
    config = copy.deepcopy(config)
    config["fusion"]["s"].update(settings)
    return plan_project(load_config(config))


def read_table(plan, name):
    return pd.read_csv(plan.directory / f"{name}.csv", dtype={"id": str, "speaker": str})


def write_vector_corpus(name="c", speaker_count=5, row_count=24, width=12, seed=0, shift=0):
    """Write a corpus with stored features, and return a config for it.

    Feature 0 gives `emotion`, feature 1 `arousal` (rated twice) and feature 2 `valence`.
    """
    random, size = np.random.default_rng(seed), speaker_count * row_count
    values, classes = random.normal(size=(size, width)), np.arange(size) % 2
    values[:, 0] += 5 * classes
    arousal = 50 + 10 * values[:, 1]
    table = pd.DataFrame(
        {
            "id": [f"{name}{index:04}" for index in range(size)],
            "speaker": [f"s{index // row_count:02}" for index in range(size)],
            "emotion": np.array(["sad", "happy"])[classes],
            "a1_A": arousal + random.normal(0, 2, size),
            "a2_A": arousal + random.normal(0, 2, size),
            "valence": np.where(np.arange(size) % 5, values[:, 2], np.nan),
        }
    )
    table.to_csv(f"{name}.csv", index=False)
    Path("features").mkdir(exist_ok=True)
    for utterance_id, row in zip(table["id"], values + shift, strict=True):
        np.save(f"features/{utterance_id}.npy", row)
    study = {"corpus": name, "target": "emotion", "methods": ["baseline"]}
    study["acoustic_features"] = {"path": "features/{id}.npy"}
    return {"corpora": {name: {"format": "table", "path": f"{name}.csv"}}, "fusion": {"s": study}}


def edit_table(path, transform):
    transform(pd.read_csv(path)).to_csv(path, index=False)
