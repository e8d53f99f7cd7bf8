"""fastText .bin models, read with gensim. Their character n-grams cover unknown words."""

import shutil
import struct
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from howsaid.errors import UserError
from howsaid.features.vector_files import OPENERS, WordSelector, open_vector_file
from howsaid.features.words import PUNCTUATION, WordVectors, list_ngrams

# A model's whole n-gram table takes gigabytes, so a study saves only the most frequent rows.
MAX_NGRAM_COUNT = 50_000
# The number of most frequent words that determine which scripts a model was trained on.
SCRIPT_SAMPLE_SIZE = 2000
# The header's dimension, bucket count, word count and label count.
HEADER = struct.Struct("<8x i 28x i 24x 2i")
MAX_MEAN_ENTRY_BYTES = 100


def read_fasttext_model(path: Path, select_word: WordSelector, texts: list[str]) -> WordVectors:
    """Return the words that `select_word` keeps, with subword vectors for the rest of `texts`."""
    model = _load_model(path)
    rows: dict[str, int] = {}
    for index, word in enumerate(model.index_to_key):
        if (form := select_word(word)) is not None:
            rows.setdefault(form, index)
    vectors = WordVectors(list(rows), model.vectors[list(rows.values())])
    if not model.bucket:
        return vectors
    lengths = range(model.min_n, model.max_n + 1)
    # Hashing gives any string a vector, which would hide a model of the wrong language.
    scripts = _get_scripts("".join(model.index_to_key[:SCRIPT_SAMPLE_SIZE]))
    unknown_forms = {
        piece.form
        for text in set(texts)
        for word in vectors.segment_text(text)
        for piece in word
        if not piece.is_known and piece.form not in PUNCTUATION
    }
    subword_vectors = {
        form: model.get_vector(form)
        for form in sorted(unknown_forms)
        if _get_scripts(form) & scripts and list_ngrams(form, lengths)
    }
    ngram_counts = Counter(
        ngram for word in [*subword_vectors, *rows] for ngram in list_ngrams(word, lengths)
    )
    # An approximation must not give a vector to a corpus word that was refused one above.
    for form in unknown_forms - subword_vectors.keys():
        for ngram in list_ngrams(form, lengths):
            del ngram_counts[ngram]
    ngrams = [ngram for ngram, _ in ngram_counts.most_common(MAX_NGRAM_COUNT)]
    ngram_vectors = dict(zip(ngrams, _get_ngram_vectors(model, ngrams), strict=True))
    return WordVectors(vectors.words, vectors.vectors, subword_vectors, ngram_vectors)


def _load_model(path: Path) -> Any:
    try:
        from gensim.models.fasttext import load_facebook_vectors
    except ImportError:
        raise UserError(
            f"{path} is a fastText model, which requires gensim. Install it with "
            "`pip install 'howsaid[gensim]'`, or with `conda install -c conda-forge gensim`, which "
            "has the only build for Python 3.14. The model's .vec file works without gensim."
        ) from None
    try:
        _validate_header(path)
        with _decompress_file(path) as plain_path:
            # gensim would interpret a relative path such as `s3:x` as a URL.
            return load_facebook_vectors(str(plain_path.absolute()))
    except (AssertionError, struct.error, ValueError, EOFError) as error:
        raise ValueError("the fastText model is truncated or corrupt") from error


@contextmanager
def _decompress_file(path: Path) -> Iterator[Path]:
    """Provide an uncompressed file: gensim 4.4 reads a .gz file's raw bytes as the matrix."""
    if path.suffix.lower() not in OPENERS:
        yield path
        return
    with open_vector_file(path) as stream, NamedTemporaryFile(suffix=".bin") as temporary_file:
        shutil.copyfileobj(stream, temporary_file)
        temporary_file.flush()
        yield Path(temporary_file.name)


def _validate_header(path: Path) -> None:
    with open_vector_file(path) as stream:
        dimension, bucket_count, word_count, label_count = HEADER.unpack(stream.read(HEADER.size))
        if label_count:
            raise UserError(
                f"{path} is a supervised fastText model, which gensim cannot read. "
                "Set `word_vectors` to a skipgram or cbow model, or to this model's .vec file."
            )
        # gensim loops forever on a file that ends within the vocabulary.
        matrix_bytes = 4 * dimension * (word_count + bucket_count)
        stream.seek(HEADER.size + min(matrix_bytes, MAX_MEAN_ENTRY_BYTES * word_count))
        if not stream.read(1):
            raise EOFError


def _get_ngram_vectors(model: Any, ngrams: list[str]) -> np.ndarray:
    from gensim.models.fasttext import ft_hash_bytes

    return model.vectors_ngrams[[ft_hash_bytes(ngram.encode()) % model.bucket for ngram in ngrams]]


def _get_scripts(text: str) -> set[str]:
    """Return the scripts of the letters and digits in `text`.

    >>> sorted(_get_scripts("aéש1-"))
    ['DIGIT', 'HEBREW', 'LATIN']
    """
    return {unicodedata.name(char, "").partition(" ")[0] for char in set(text) if char.isalnum()}
