"""The job that extracts a corpus's subset of a word-vector file."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from howsaid.features.extraction import Transcripts
from howsaid.features.vector_files import OPENERS, is_fasttext_model
from howsaid.features.word_vectors import READ_ERRORS, read_subset, require_coverage

# Saved in addition to the corpus's words, so that a saved study can embed new sentences.
COMMON_WORD_COUNT = 30_000
STREAMING_MEMORY_MB = 1000
# gensim's peak memory, relative to the size of an uncompressed fastText model.
FASTTEXT_MEMORY_RATIO = 2.5
MAX_COMPRESSION_RATIO = 1.8


@dataclass(frozen=True)
class Vocabulary:
    key: str
    """A digest of the vector file and the code that reads it, independent of the corpus."""
    source: Path
    texts: Transcripts
    path: Path
    """The output file."""

    def estimate_memory_mb(self) -> float:
        """Return the peak memory of `select_vectors`: gensim loads a fastText model whole."""
        # The job itself reports an unreadable file.
        with suppress(*READ_ERRORS):
            if is_fasttext_model(self.source):
                size_mb = self.source.stat().st_size / 1e6
                if self.source.suffix.lower() in OPENERS:
                    size_mb *= MAX_COMPRESSION_RATIO
                return STREAMING_MEMORY_MB + FASTTEXT_MEMORY_RATIO * size_mb
        return STREAMING_MEMORY_MB


def select_vectors(vocabulary: Vocabulary) -> None:
    """Write the vectors that `vocabulary.texts` require to `vocabulary.path`."""
    texts = vocabulary.texts.read_texts(vocabulary.texts.ids)
    vectors = read_subset(vocabulary.source, texts, COMMON_WORD_COUNT)
    require_coverage(vectors, texts, vocabulary.source)
    vectors.save(vocabulary.path)
