"""Synthetic features of IEMOCAP's shape, and the paper's models and settings. Needs no Pydantic."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from howsaid.models.spec import POOLINGS, ModelSpec, create_fusion_component, list_grid_keys
from howsaid.targets.classification import ClassificationTarget
from howsaid.training.inputs import LabeledInputs, Sequences

PAPER_POOLINGS = ("acoustic", "lexical", "concat", "sum", "product", "outer", "cbp")
PAPER_GRID = {
    "conv_kernels": [64, 128],
    "gru_layers": [1, 2],
    "gru_width": [32, 64],
    "dense_width": [0, 128],
    "cbp_width": [256, 1024, 2048],
}
STREAM_KINDS = {"acoustic": "filterbanks", "lexical": "words"}
INPUT_SIZES = {"acoustic": 40, "lexical": 300}
TARGET = ClassificationTarget(("negative", "neutral", "positive"))
SEED_COUNT = 3
# A fold trains on eight of IEMOCAP's ten speakers, and validates on one.
FOLD_COUNT, CORPUS_SIZE, TRAIN_SIZE = 10, 10_039, 8_032

Fold = tuple[LabeledInputs, LabeledInputs]


@dataclass(frozen=True)
class PaperSettings:
    """The defaults of `howsaid.config.training.Training`, on the CPU."""

    batch_size: int = 32
    learning_rate: float = 0.001
    halve_from_epoch: int = 5
    max_epochs: int = 50
    device: str = "cpu"
    precision: str = "auto"


def list_paper_grid(pooling: str, output_size: int = TARGET.output_size) -> list[ModelSpec]:
    """List the paper's grid points for `pooling`, from the smallest to the largest."""
    kinds = {modality: STREAM_KINDS[modality] for modality in POOLINGS[pooling].modalities}
    component, keys = (
        create_fusion_component(pooling, kinds),
        list_grid_keys(pooling, kinds.values()),
    )
    sizes = {modality: INPUT_SIZES[modality] for modality in kinds}
    return [
        ModelSpec(component, sizes, output_size, dict(zip(keys, values, strict=True)))
        for values in product(*(PAPER_GRID[key] for key in keys))
    ]


def create_synthetic_fold(train_size: int, directory: Path) -> Fold:
    """Return `train_size` training utterances and an eighth as many for validation."""
    return _write_corpus(train_size, directory, 0), _write_corpus(train_size // 8, directory, 1)


def create_synthetic_folds(corpus_size: int, directory: Path) -> list[Fold]:
    """Return a fold for each of ten speakers, who have unequal shares of `corpus_size`."""
    corpus, folds = _write_corpus(corpus_size, directory, 0), []
    shares = np.linspace(0.09, 0.11, FOLD_COUNT)
    speakers = np.random.default_rng(0).choice(FOLD_COUNT, corpus_size, p=shares)
    for test_speaker in range(FOLD_COUNT):
        is_validation = speakers == test_speaker ^ 1
        is_train = ~is_validation & (speakers != test_speaker)
        folds.append(
            (select_utterances(corpus, is_train), select_utterances(corpus, is_validation))
        )
    return folds


def select_utterances(dataset: LabeledInputs, mask: np.ndarray) -> LabeledInputs:
    """Return the utterances of `dataset` for which `mask` is true."""
    inputs = {name: x.select_rows(np.flatnonzero(mask)) for name, x in dataset.inputs.items()}
    return LabeledInputs(inputs, dataset.labels[mask])


def _write_corpus(count: int, directory: Path, seed: int) -> LabeledInputs:
    """Write random features to mapped float16 files like the workflow's, with random labels."""
    random = np.random.default_rng(seed)
    # The paper gives 4.5 ± 1.9 s. Speech has about 2.6 words a second.
    seconds = random.gamma((4.5 / 1.9) ** 2, 1.9**2 / 4.5, count)
    lengths = {"acoustic": np.ceil(100 * seconds), "lexical": random.poisson(2.6 * seconds).clip(1)}
    inputs = {}
    for modality, width in INPUT_SIZES.items():
        path = directory / f"{modality}-{count}-{seed}"
        ends = np.cumsum(lengths[modality], dtype=int)
        noise = random.normal(size=(min(100_003, ends[-1]), width)).astype(np.float16)
        with path.open("wb") as file:
            for start in range(0, ends[-1], len(noise)):
                noise[: ends[-1] - start].tofile(file)
        mapped = np.asarray(np.memmap(path, np.float16, "r", shape=(ends[-1], width)))
        inputs[modality] = Sequences.from_unscaled(np.split(mapped, ends[:-1]))
    votes = random.integers(TARGET.output_size, size=(count, 3))
    return LabeledInputs(inputs, np.eye(TARGET.output_size)[votes].mean(axis=1))
