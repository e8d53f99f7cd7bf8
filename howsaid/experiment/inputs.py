"""A system's inputs, and the cached files that hold them for a set of utterances."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from howsaid.features.extraction import FeatureIndex, Transcripts
from howsaid.features.spec import ExtractorSpec
from howsaid.features.vocabulary import Vocabulary
from howsaid.features.words import WordVectors
from howsaid.models.spec import StreamKind
from howsaid.targets.base import Labels

# The array names of the two inputs that are computed from the text when it is read.
WORDS, TFIDF = "words", "tfidf"
STREAM_KINDS: dict[str, StreamKind] = {
    "mfb": "filterbanks",
    "encoder": "encoded",
    "opensmile": "encoded",
}
FEATURE_LABELS = {
    "mfb": "log-mel",
    "is11": "IS11",
    "egemaps": "eGeMAPS",
    "compare": "ComParE",
    WORDS: "word vectors",
    TFIDF: "TF-IDF",
}


@dataclass(frozen=True)
class InputSpec:
    """One modality's features: an array of an extractor, word vectors, or TF-IDF."""

    array_name: str
    extractor: ExtractorSpec | None = None
    word_vectors: Path | None = None

    @property
    def kind(self) -> str:
        """The extractor's kind, or `WORDS` or `TFIDF`."""
        return self.extractor.kind if self.extractor else self.array_name

    @property
    def stream_kind(self) -> StreamKind:
        """The built-in network's stream for these features, if they are sequences."""
        return STREAM_KINDS.get(self.kind, "words")

    @property
    def label(self) -> str:
        """The features' name in reports."""
        name = self.extractor.name if self.extractor else self.array_name
        return FEATURE_LABELS.get(name, name)


@dataclass(frozen=True)
class FeatureSource:
    """One input of the utterances `ids` of one corpus. TF-IDF has neither index nor vocabulary."""

    ids: list[str]
    index: FeatureIndex | None = None
    vocabulary: Vocabulary | None = None


@dataclass(frozen=True, eq=False)
class UtteranceSet:
    """Labeled utterances of one or several corpora, corpus after corpus.

    Attributes:
        rows: `id`, `speaker`, `speaker_key` (unique across corpora) and the audited columns. In a
            copy with transformed audio, the index holds the source rows' positions in the study.
        transcripts: By corpus name, its transcripts and its ids of these utterances.
        sources: For each input, a source for each corpus.
    """

    rows: pd.DataFrame = field(repr=False)
    labels: Labels = field(repr=False)
    transcripts: dict[str, tuple[Transcripts, list[str]]] = field(repr=False)
    sources: Mapping[InputSpec, list[FeatureSource]] = field(repr=False)

    def read_texts(self) -> list[str]:
        """Return each utterance's text, or ""."""
        return [text for texts, ids in self.transcripts.values() for text in texts.read_texts(ids)]

    def find_automatic_texts(self) -> list[bool]:
        """Tell, for each utterance, whether its text comes from a speech recognizer."""
        return [
            texts.is_automatic(name) for texts, ids in self.transcripts.values() for name in ids
        ]

    def list_transcript_files(self) -> list[Path]:
        """Return the cache files that `read_texts` needs."""
        return [path for texts, _ in self.transcripts.values() for path in texts.files]

    def list_feature_names(self, spec: InputSpec) -> list[str]:
        """Return the names of `spec`'s features, if it is an openSMILE set or a stored table."""
        if spec.extractor and spec.kind == "opensmile":
            from howsaid.features.smile import get_feature_names

            return get_feature_names(spec.extractor.name)
        if spec.extractor and spec.kind == "stored":
            extractor: Any = spec.extractor.build_extractor(precision=None, thread_count=1)
            return extractor.list_feature_names(self.rows["id"].tolist())
        return []

    def list_vocabularies(self, inputs: Iterable[InputSpec]) -> list[Vocabulary]:
        """Return the word-vector subsets that `inputs` use."""
        return [s.vocabulary for spec in inputs for s in self.sources[spec] if s.vocabulary]

    def load_word_vectors(self, spec: InputSpec) -> WordVectors:
        """Return the union of the corpora's subsets of `spec`'s word vectors."""
        return WordVectors.merge([WordVectors.load(v.path) for v in self.list_vocabularies([spec])])

    def list_input_files(self, inputs: Mapping[str, InputSpec]) -> list[Path]:
        """Return the cache files from which `inputs`, by modality, are read."""
        sources = [source for spec in inputs.values() for source in self.sources[spec]]
        return [
            *(path for source in sources if source.index for path in source.index.shards),
            *(vocabulary.path for vocabulary in self.list_vocabularies(inputs.values())),
            *(self.list_transcript_files() if "lexical" in inputs else ()),
        ]
