"""Fitting estimators on synthetic encoder features, without planning or extraction."""

import numpy as np

from howsaid.config.fusion import SystemSettings
from howsaid.experiment.dataset import create_dataset
from howsaid.experiment.estimators.base import FoldData, create_estimator
from howsaid.experiment.head.blocks import find_shared_rows
from howsaid.experiment.inputs import InputSpec
from howsaid.experiment.spec import SystemSpec
from howsaid.experiment.splits.base import Fold
from howsaid.features.spec import ExtractorSpec

GRID = {"gru_width": [16], "dense_width": [0], "cbp_width": [128]}


def create_layers(signals, speakers, seed=0, layer_count=4, width=48):
    """Return layers of noise and speaker offsets. All but the first also carry `signals`."""
    random = np.random.default_rng(seed)
    layers = random.normal(size=(len(speakers), layer_count, width))
    layers += 0.5 * random.normal(size=(speakers.max() + 1, layer_count, width))[speakers]
    directions = random.normal(size=(signals.shape[1], layer_count - 1, width))
    layers[:, 1:] += np.tensordot(signals, directions, 1)
    return layers.astype(np.float16)


def create_layer_dataset(speakers, **layers):
    features = {name: [{"layers": row} for row in rows] for name, rows in layers.items()}
    return create_dataset([f"s{speaker}" for speaker in speakers], [""] * len(speakers), features)


def create_system(dataset, method="acoustic", **settings):
    inputs = {name: InputSpec("layers", ExtractorSpec("e", "encoder")) for name in dataset.features}
    estimator = "ridge" if len(inputs) == 1 else "residual"
    return SystemSpec("s", method, inputs, estimator, GRID, SystemSettings(seeds=1, **settings))


def fit_folds(system, dataset, labels, target, directory, fold_indices=None):
    """Leave one speaker out. Return the models, and the test predictions; NaN for other rows."""
    speakers = np.array([int(name[1:]) for name in dataset.speakers])
    count, is_original = speakers.max() + 1, dataset.copy_indices == 0
    folds = [Fold(index + 1, speakers, [(index + 1) % count], [index]) for index in range(count)]
    shared_rows, data, scalings = find_shared_rows(folds), [], []
    folds = [folds[index] for index in fold_indices or range(count)]
    for fold in folds:
        train, validation = fold.get_indices("train"), fold.get_indices("validation")
        offset, scale = target.fit_label_scaling(labels[train])
        visible = (labels - offset) / scale
        visible[fold.get_indices("test")] = np.nan
        indices = train, validation[is_original[validation]]
        path = directory / str(fold.number)
        data.append(FoldData(dataset, visible, *indices, path, shared_rows[fold.number]))
        scalings.append((offset, scale))
    estimator = create_estimator(system.estimator)
    models, predictions = estimator.fit_models(system, data, target), np.full(labels.shape, np.nan)
    for fold, model, (offset, scale) in zip(folds, models, scalings, strict=True):
        test = fold.get_indices("test")
        inputs = estimator.prepare_inputs(model.predictor, dataset.select_rows(test))
        predictions[test] = estimator.predict_outputs(model.predictor, inputs, target)
        predictions[test] = predictions[test] * scale + offset
    return models, predictions
