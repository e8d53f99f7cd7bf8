"""Scores with white noise on one modality's scaled features, the other left clean."""

import math
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from howsaid.device import prepare_process
from howsaid.experiment.dataset import Dataset, load_dataset
from howsaid.experiment.fitting import name_system_in_errors
from howsaid.experiment.fold_model import FoldModel
from howsaid.experiment.model_io import load_fold_model
from howsaid.experiment.spec import Study, find_model_path
from howsaid.training.inputs import Sequences


class FeatureNoise:
    """Utterances, each with one draw of noise at its own power, which all ratios share."""

    def __init__(self, sequences: Sequences, seeds: list[int]) -> None:
        self.signals = [sequences.get_scaled(index) for index in range(len(seeds))]
        self.noises = [
            np.random.default_rng(seed).standard_normal(signal.shape, np.float32)
            * np.sqrt(np.mean(signal**2))
            for seed, signal in zip(seeds, self.signals, strict=True)
        ]

    def mix_noise(self, snr_db: float) -> Sequences:
        """Return the signals with noise at `snr_db`; minus infinity is the noise alone."""
        if snr_db == -math.inf:
            return Sequences.from_unscaled(self.noises)
        gain = np.float32(10 ** (-snr_db / 20))
        pairs = zip(self.signals, self.noises, strict=True)
        return Sequences.from_unscaled([signal + gain * noise for signal, noise in pairs])


def compute_noise_curves(study: Study, model_directories: dict[str, list[Path]]) -> pd.DataFrame:
    """Return the mean over folds for each system in `model_directories`, modality and ratio."""
    prepare_process()
    target, utterances, rows = study.target, study.utterances, []
    for name, directories in model_directories.items():
        dataset = load_dataset(utterances, study.systems[name].inputs)
        for fold in study.folds:
            model = load_fold_model(find_model_path(directories, fold.number))
            indices = fold.get_indices("test")
            labels, ids = utterances.labels.values[indices], utterances.rows["id"].iloc[indices]
            with name_system_in_errors(study, study.systems[name]):
                noisy = list(
                    _predict_noisy_features(study, model, dataset.select_rows(indices), list(ids))
                )
            for keys, outputs in target.list_score_groups():
                for modality, snr_db, predictions in noisy:
                    pair = labels[:, outputs], predictions[:, outputs]
                    scores = {key: m.compute_score(*pair) for key, m in target.metrics.items()}
                    condition = {"modality": modality, "snr_db": snr_db}
                    rows.append({"method": name} | keys | condition | scores)
    key_columns = ["method", *target.list_score_groups()[0][0], "modality", "snr_db"]
    # ρ keeps its column, blank, where the classes have no order.
    first, *others = target.metrics
    table = pd.DataFrame(rows, columns=[*key_columns, *dict.fromkeys([first, "rho", *others])])
    return table.groupby(key_columns, sort=False, as_index=False).mean()


def _predict_noisy_features(
    study: Study, model: FoldModel, dataset: Dataset, ids: list[str]
) -> Iterator[tuple[str, float, np.ndarray]]:
    inputs = model.prepare_inputs(dataset)
    clean = model.predict_inputs(inputs)
    for modality, sequences in inputs.items():
        noise = FeatureNoise(sequences, [zlib.crc32(f"{modality} {name}".encode()) for name in ids])
        for snr_db in sorted(study.settings.noise.snr_db):
            if snr_db == math.inf:
                yield modality, snr_db, clean
            else:
                noisy_inputs = inputs | {modality: noise.mix_noise(snr_db)}
                yield modality, snr_db, model.predict_inputs(noisy_inputs)
