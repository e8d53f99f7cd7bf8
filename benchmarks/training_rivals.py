"""The same network in Keras and in standard torch.nn layers, on batches of similar length.

Both get batches that are already scaled, and Keras masks no padding. That favors them.
"""

import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from benchmarks.training_data import TARGET, PaperSettings
from howsaid.models.spec import ModelSpec
from howsaid.targets.metrics import compute_uar
from howsaid.training.inputs import LabeledInputs
from howsaid.training.modules import create_model
from tests.models.reference_model import ReferenceModel

Epoch = Callable[[], object]
Batches = list[tuple[dict[str, list[np.ndarray]], np.ndarray]]


def create_sorted_batches(spec: ModelSpec, data: LabeledInputs, labels: np.ndarray) -> Batches:
    modalities, size = list(spec.input_sizes), PaperSettings().batch_size
    order = np.argsort([len(array) for array in data.inputs[modalities[0]].arrays])
    batches = [order[first : first + size] for first in range(0, len(order), size)]
    np.random.default_rng(0).shuffle(batches)
    return [
        (
            {name: [data.inputs[name].get_scaled(i) for i in batch] for name in modalities},
            labels[batch],
        )
        for batch in batches
    ]


def prepare_torch_epoch(spec: ModelSpec, train: LabeledInputs, validation: LabeledInputs) -> Epoch:
    network = ReferenceModel(spec)
    optimizer = torch.optim.RMSprop(network.parameters(), 0.001, alpha=0.9, eps=1e-7)
    train_batches = create_sorted_batches(spec, train, TARGET.weight_labels(train.labels))
    validation_batches = create_sorted_batches(spec, validation, validation.labels)

    def compute_logits(inputs: dict[str, list[np.ndarray]]) -> torch.Tensor:
        return network(
            {name: list(map(torch.from_numpy, arrays)) for name, arrays in inputs.items()}
        )

    def run_epoch() -> float:
        for inputs, targets in train_batches:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(
                compute_logits(inputs), torch.from_numpy(targets)
            ).backward()
            optimizer.step()
        with torch.no_grad():
            predicted = torch.cat(
                [compute_logits(inputs).softmax(1) for inputs, _ in validation_batches]
            )
        return compute_uar(
            np.concatenate([labels for _, labels in validation_batches]), predicted.numpy()
        )

    return run_epoch


def import_keras() -> tuple[Any, Any]:
    """Return Keras and TensorFlow, set to one thread."""
    os.environ |= {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "2"}
    import keras
    import tensorflow

    tensorflow.config.threading.set_inter_op_parallelism_threads(1)
    tensorflow.config.threading.set_intra_op_parallelism_threads(1)
    tensorflow.get_logger().setLevel("ERROR")
    return keras, tensorflow


def prepare_keras_epoch(spec: ModelSpec, train: LabeledInputs, validation: LabeledInputs) -> Epoch:
    """Call the compiled steps directly, without the overhead of `fit` and `tf.data`."""
    keras, tensorflow = import_keras()
    model, optimizer = _create_keras_model(spec), keras.optimizers.RMSprop(0.001)
    optimizer.build(model.trainable_variables)
    shapes = [tensorflow.TensorSpec(tensor.shape) for tensor in model.inputs]

    @tensorflow.function(input_signature=[shapes, tensorflow.TensorSpec(model.output.shape)])
    def train_batch(inputs: Any, targets: Any) -> None:
        with tensorflow.GradientTape() as tape:
            loss = -keras.ops.mean(keras.ops.sum(targets * keras.ops.log_softmax(model(inputs)), 1))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    @tensorflow.function(input_signature=[shapes])
    def predict_batch(inputs: Any) -> Any:
        return keras.ops.softmax(model(inputs))

    def pad_batches(batches: Batches) -> list[tuple[list[Any], np.ndarray]]:
        def pad_arrays(arrays: list[np.ndarray]) -> Any:
            block = keras.utils.pad_sequences(arrays, dtype="float32", padding="post")
            return tensorflow.constant(block)

        return [
            ([pad_arrays(arrays) for arrays in inputs.values()], labels)
            for inputs, labels in batches
        ]

    train_batches = pad_batches(
        create_sorted_batches(spec, train, TARGET.weight_labels(train.labels))
    )
    validation_batches = pad_batches(create_sorted_batches(spec, validation, validation.labels))

    def run_epoch() -> float:
        for inputs, targets in train_batches:
            train_batch(inputs, targets)
        predicted = np.concatenate([predict_batch(inputs) for inputs, _ in validation_batches])
        return compute_uar(np.concatenate([labels for _, labels in validation_batches]), predicted)

    return run_epoch


def _create_keras_model(spec: ModelSpec) -> Any:
    keras, _ = import_keras()
    layers, point = keras.layers, SimpleNamespace(**spec.hyperparameters)
    inputs, states = [], []
    for modality, kind in spec.component.options["streams"].items():
        steps = keras.Input((None, spec.input_sizes[modality]))
        inputs.append(steps)
        for _ in range(5 if kind == "filterbanks" else 0):
            steps = layers.Conv1D(
                point.conv_kernels, 2, padding="same", activation="relu",
                kernel_initializer="he_normal",
            )(steps)  # fmt: skip
            steps = layers.MaxPooling1D(2, padding="same")(steps)
        for _ in range(point.gru_layers):
            steps = layers.Bidirectional(layers.GRU(point.gru_width, return_sequences=True))(steps)
        states.append(steps)
    features = _apply_keras_pooling(spec, states)
    if point.dense_width:
        features = layers.Dense(point.dense_width, activation="relu")(features)
    model = keras.Model(inputs, layers.Dense(spec.output_size)(features))
    expected = sum(parameter.numel() for parameter in create_model(spec, 0).parameters())
    assert model.count_params() == expected, "the parameter counts differ"
    return model


def _apply_keras_pooling(spec: ModelSpec, states: list[Any]) -> Any:
    keras, _ = import_keras()
    layers, ops, point = keras.layers, keras.ops, SimpleNamespace(**spec.hyperparameters)
    means, width = [ops.mean(values, axis=1) for values in states], 2 * point.gru_width
    match spec.component.options["pooling"]:
        case "concat":
            return ops.concatenate(means, axis=1)
        case "sum":
            return means[0] + means[1]
        case "product":
            return means[0] * means[1]
        case "outer":
            return layers.Flatten()(means[0][:, :, None] * means[1][:, None, :])
        case "cbp":
            buffers = {name: x.numpy() for name, x in create_model(spec, 0).named_buffers()}
            sketches = np.eye(point.cbp_width, dtype=np.float32)[buffers["pooling.hashes"]]
            sketches *= buffers["pooling.signs"][:, :, None]
            (a, b), (c, d) = (ops.rfft(ops.matmul(means[i], sketches[i])) for i in range(2))
            return ops.irfft((a * c - b * d, a * d + b * c), fft_length=point.cbp_width)
        case "attention":
            keys, words = states
            queries = layers.Dense(width, use_bias=False)(words) / width**0.5
            context = layers.Attention()([queries, keys])
            return ops.mean(ops.concatenate([words, context, words * context], axis=2), axis=1)
    return means[0]
