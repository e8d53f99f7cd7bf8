"""Small synthetic inputs and model specs for the tests of the network and its training."""

import numpy as np

from howsaid.config.training import Training
from howsaid.models.spec import POOLINGS, ModelSpec, create_fusion_component, list_grid_keys
from howsaid.targets.classification import ClassificationTarget
from howsaid.training.inputs import LabeledInputs, Sequences

INPUT_SIZES = {"filterbanks": 40, "words": 11, "encoded": 301}
HYPERPARAMETERS = {
    "conv_kernels": 16,
    "gru_layers": 1,
    "gru_width": 8,
    "dense_width": 0,
    "cbp_width": 64,
}
BINARY_TARGET = ClassificationTarget(("no", "yes"))


def create_spec(pooling, acoustic="filterbanks", lexical="words", output_size=2, **overrides):
    kinds = {"acoustic": acoustic, "lexical": lexical}
    kinds = {modality: kinds[modality] for modality in POOLINGS[pooling].modalities}
    values = HYPERPARAMETERS | overrides
    return ModelSpec(
        create_fusion_component(pooling, kinds),
        {modality: INPUT_SIZES[kind] for modality, kind in kinds.items()},
        output_size,
        {key: values[key] for key in list_grid_keys(pooling, kinds.values())},
    )


def create_settings(**overrides):
    return Training(**{"device": "cpu", "precision": "fp32"} | overrides)


def create_sequences(random, lengths, width, offsets=None):
    offsets = np.zeros(len(lengths)) if offsets is None else offsets
    arrays = [
        (random.normal(size=(length, width)) + offset).astype(np.float16)
        for length, offset in zip(lengths, offsets, strict=True)
    ]
    for array in arrays:
        array.flags.writeable = False
    return Sequences.from_unscaled(arrays)


def create_xor_dataset(count, seed, effect_size=1.0):
    """Shift each modality's mean by one random bit, and label each utterance with their XOR."""
    random = np.random.default_rng(seed)
    voice, words = random.permutation(np.arange(count) % 4 >> np.array([[0], [1]]) & 1, axis=1)
    frame_counts, word_counts = random.integers(10, 90, count), random.integers(2, 7, count)
    inputs = {
        "acoustic": create_sequences(
            random, frame_counts, INPUT_SIZES["filterbanks"], effect_size * (voice - 0.5)
        ),
        "lexical": create_sequences(
            random, word_counts, INPUT_SIZES["words"], 2 * effect_size * (words - 0.5)
        ),
    }
    return LabeledInputs(inputs, np.eye(2)[voice ^ words])
