"""Unscaled features of some utterances, from a study's cache or fresh from an extractor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from howsaid.experiment.inputs import WORDS, FeatureSource, InputSpec, UtteranceSet
from howsaid.features.base import Arrays
from howsaid.features.words import WordVectors

# An encoder's array with a row for each layer, which models take as a single step.
LAYERS = "layers"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Utterances as estimators take them.

    Attributes:
        speakers: Each row's speaker.
        copy_indices: 0 for an original recording, and n for its n-th augmented copy.
        texts: Each row's text, or "".
        features: By modality, all of the extractor's arrays for each row, usually memory-mapped.
    """

    speakers: np.ndarray
    copy_indices: np.ndarray
    texts: list[str]
    features: dict[str, list[Arrays]]

    def __len__(self) -> int:
        return len(self.speakers)

    def get_arrays(self, modality: str, array_name: str) -> list[np.ndarray]:
        """Return each row's (steps, width) array `array_name` of `modality`."""
        arrays = [item[array_name] for item in self.features[modality]]
        return [array.reshape(1, -1) for array in arrays] if array_name == LAYERS else arrays

    def select_rows(self, indices: np.ndarray) -> Dataset:
        """Return the rows at `indices`, which share their arrays with this dataset."""
        return Dataset(
            self.speakers[indices],
            self.copy_indices[indices],
            [self.texts[index] for index in indices],
            {name: [items[index] for index in indices] for name, items in self.features.items()},
        )

    def append_copy(self, source_indices: np.ndarray, acoustic: list[Arrays]) -> Dataset:
        """Append the rows at `source_indices` again, with the augmented features `acoustic`."""
        copy = self.select_rows(source_indices)
        features = copy.features | {"acoustic": acoustic}
        return Dataset(
            np.concatenate([self.speakers, copy.speakers]),
            np.concatenate([self.copy_indices, copy.copy_indices + self.copy_indices.max() + 1]),
            self.texts + copy.texts,
            {name: items + features[name] for name, items in self.features.items()},
        )


def create_dataset(
    speakers: Sequence[str], texts: list[str], features: dict[str, list[Arrays]]
) -> Dataset:
    """Return a dataset of original recordings with these `speakers`, `texts` and `features`."""
    return Dataset(np.array(speakers, object), np.zeros(len(speakers), int), texts, features)


def embed_texts(texts: Sequence[str], vectors: WordVectors) -> list[Arrays]:
    """Return the word `vectors` of each of `texts`."""
    embedded = {text: {WORDS: vectors.embed_text(text)} for text in set(texts)}
    return [embedded[text] for text in texts]


def read_features(sources: list[FeatureSource]) -> list[Arrays]:
    """Map the cached features of `sources`, in order."""
    items: list[Arrays] = []
    for source in sources:
        if source.index:
            items += source.index.read_arrays(source.ids)
        elif vocabulary := source.vocabulary:
            texts = vocabulary.texts.read_texts(source.ids)
            items += embed_texts(texts, WordVectors.load(vocabulary.path))
        else:
            items += [{}] * len(source.ids)
    return items


def load_dataset(utterances: UtteranceSet, inputs: Mapping[str, InputSpec]) -> Dataset:
    """Load `inputs`, by modality, for all rows of `utterances`."""
    texts = utterances.read_texts() if "lexical" in inputs else [""] * len(utterances.rows)
    features = {name: read_features(utterances.sources[spec]) for name, spec in inputs.items()}
    return create_dataset(utterances.rows["speaker"].tolist(), texts, features)
