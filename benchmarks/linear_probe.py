"""Score a scikit-learn ridge beside a system on one encoder, on a finished study's folds.

Usage: python -m benchmarks.linear_probe CONFIG STUDY SYSTEM

The ridge takes the upper three quarters of the layers, standardized, with a penalty of half the
feature count, and is trained on all speakers but the test speakers. Under `scaling: speaker`, each
speaker's features are centered first. Scores are means over folds, also for the test sets.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from howsaid.experiment.dataset import LAYERS, load_dataset
from howsaid.experiment.inputs import UtteranceSet
from howsaid.experiment.spec import Study, SystemSpec
from howsaid.planning.project import open_project, plan_project
from howsaid.targets.base import get_selection_metric


def load_features(utterances: UtteranceSet, system: SystemSpec) -> np.ndarray:
    """Return the ridge's (utterances, features) input for `system`'s encoder on `utterances`."""
    dataset = load_dataset(utterances, system.inputs)
    ((modality, items),) = dataset.features.items()
    layers = np.array([item[LAYERS] for item in items], np.float32)
    features = layers[:, layers.shape[1] // 4 :].reshape(len(layers), -1)
    if system.settings.scaling == "speaker" and modality == "acoustic":
        for speaker in set(dataset.speakers):
            features[dataset.speakers == speaker] -= features[dataset.speakers == speaker].mean(0)
    return features


def score_ridge(study: Study, system: SystemSpec) -> pd.Series:
    """Return the ridge's selection metric for each test set of `study`, and each target."""
    sets = {"own speakers": study.utterances, **study.test_sets}
    features = {name: load_features(utterances, system) for name, utterances in sets.items()}
    own_features, records = features["own speakers"], []
    metric = study.target.metrics[get_selection_metric(study.target)]
    for fold in study.folds:
        for keys, outputs in study.target.list_score_groups():
            labels, test = study.utterances.labels.values[:, outputs], fold.get_indices("test")
            train = np.setdiff1d(np.flatnonzero(~np.isnan(labels[:, 0])), test)
            ridge = make_pipeline(StandardScaler(), Ridge(alpha=own_features.shape[1] / 2))
            ridge.fit(own_features[train], labels[train])
            for name, utterances in sets.items():
                rows = study.find_scored_rows(name, fold) if name in study.test_sets else test
                predictions = ridge.predict(features[name][rows]).reshape(len(rows), -1)
                score = metric.compute_score(utterances.labels.values[rows, outputs], predictions)
                records.append({"test_set": name, **keys, "ridge": score})
    table = pd.DataFrame(records)
    return table.groupby(list(table.columns[:-1]), sort=False)["ridge"].mean()


def run_benchmark() -> None:
    """Print the ridge's scores, and then the system's rows of the study's tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("study")
    parser.add_argument("system")
    arguments = parser.parse_args()
    with open_project(arguments.config) as config:
        plan = plan_project(config).fusion[arguments.study]
        study = plan.study
        print("Ridge:", score_ridge(study, study.systems[arguments.system]).to_string(), sep="\n")
        print("howsaid:")
        for name in ("summary", "transfer") if study.test_sets else ("summary",):
            table = pd.read_csv(plan.directory / f"{name}.csv")
            columns = ["test_set", "target", get_selection_metric(study.target)]
            print(table[table["method"] == arguments.system].filter(columns).to_string(index=False))


if __name__ == "__main__":
    run_benchmark()
