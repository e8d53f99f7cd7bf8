"""Tokenization of transcripts in any script, and lookup of their word vectors."""

import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import regex
from safetensors.numpy import load_file, save

from howsaid.storage import write_atomically

# U+0092 is the Windows-1252 apostrophe decoded as Latin-1, which occurs in published corpora.
ASCII_PUNCTUATION = str.maketrans("’‘ʼ´`\x92‐‑？؟！", "''''''--??!")
# Scripts without spaces between words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]"
JOINER = r"""(?:['\-_\u200c\u200d׳״]|(?<=\p{Hebrew})"(?=\p{Hebrew})|(?<=\d)[.,](?=\d))"""
TOKEN = regex.compile(rf"(?V1)[{UNSPACED}--\p{{P}}]+|{LETTER}+(?:{JOINER}{LETTER}+)*|[?!]")
UNSPACED_RUN = regex.compile(UNSPACED)
MAX_UNSPACED_WORD_LENGTH = 12
PUNCTUATION = ("?", "!")
CLITIC = regex.compile(r"(?i)(.+?)(n't|'(?:s|m|d|re|ve|ll))")
# The full verbs, for vectors that lack the stems of can't, won't and shan't.
NEGATED_VERBS = {"ca": "can", "wo": "will", "sha": "shall"}
MAX_REPORTED_WORDS = 20

VocabularyTest = Callable[[str], bool]


class Piece(NamedTuple):
    """A word or part of one, spelled as in the vocabulary if `is_known`."""

    form: str
    is_known: bool


def normalize_text(text: str) -> str:
    """Apply NFC, and map variants of the apostrophe, hyphen, `?` and `!` to ASCII."""
    return unicodedata.normalize("NFC", text).translate(ASCII_PUNCTUATION)


def tokenize_text(text: str) -> list[str]:
    """Split `text` into words, `?` and `!`.

    >>> tokenize_text("Don’t go, well-wisher... למה?")
    ["Don't", 'go', 'well-wisher', 'למה', '?']
    """
    return TOKEN.findall(normalize_text(text))


def segment_text(text: str, is_known: VocabularyTest) -> Iterator[list[Piece]]:
    """Yield the pieces of each token of `text`, for the vocabulary that `is_known` tests.

    >>> words = segment_text("Don't!", {"do", "n't"}.__contains__)
    >>> [[piece.form for piece in word] for word in words]
    [['do', "n't"], ['!']]
    """
    for token in tokenize_text(text):
        if UNSPACED_RUN.match(token):
            yield from ([piece] for piece in _match_longest_words(token, is_known))
        else:
            yield _split_word(token, is_known)


def collect_candidate_forms(texts: Iterable[str]) -> set[str]:
    """Return every form that `segment_text` may test on `texts`, for any vocabulary."""
    forms: set[str] = set()

    def record_form(form: str) -> bool:
        # With an empty vocabulary, segmentation tests every alternative.
        forms.add(form)
        return False

    for text in set(texts):
        list(segment_text(text, record_form))
    return forms


def list_ngrams(word: str, lengths: Iterable[int]) -> list[str]:
    """Return fastText's character n-grams of `word`, for each n in `lengths`.

    >>> list_ngrams("ab", [1, 3])
    ['a', 'b', '<ab', 'ab>']
    """
    marked = f"<{word}>"
    ngrams = (marked[start : start + n] for n in lengths for start in range(len(marked) - n + 1))
    return [ngram for ngram in ngrams if ngram not in ("<", ">")]


def _find_known_form(is_known: VocabularyTest, *forms: str) -> Piece:
    for form in forms:
        for spelling in (form, form.lower()):
            if is_known(spelling):
                return Piece(spelling, True)
    return Piece(forms[0], False)


def _split_word(word: str, is_known: VocabularyTest) -> list[Piece]:
    unsplit = _find_known_form(is_known, word)
    if unsplit.is_known:
        return [unsplit]
    if len(parts := regex.split("[-_]", word)) > 1:
        return [piece for part in parts for piece in _split_word(part, is_known)]
    if contraction := CLITIC.fullmatch(word):
        stem, clitic = contraction.groups()
        if clitic.lower() != "n't":
            return [_find_known_form(is_known, stem), _find_known_form(is_known, clitic)]
        negation = _find_known_form(is_known, clitic, "not")
        verbs = [stem, NEGATED_VERBS.get(stem.lower(), stem)]
        # A vocabulary without n't was tokenized differently, and its "ca" is not a verb.
        if negation.form.lower() != "n't":
            verbs.reverse()
        return [_find_known_form(is_known, *verbs), negation]
    if "'" in word:
        prefix, remainder = word.split("'", 1)
        elision = _find_known_form(is_known, f"{prefix}'", prefix)
        return [elision, _find_known_form(is_known, remainder)]
    return [unsplit]


def _match_longest_words(run: str, is_known: VocabularyTest) -> Iterator[Piece]:
    while run:
        max_length = min(len(run), MAX_UNSPACED_WORD_LENGTH)
        length = next((n for n in range(max_length, 0, -1) if is_known(run[:n])), 0)
        yield Piece(run[: length or 1], length > 0)
        run = run[length or 1 :]


class WordVectors:
    """Frozen vectors for a subset of a vocabulary, spelled as `normalize_text` returns them.

    Args:
        words: The vocabulary.
        vectors: A row for each of `words`.
        subword_vectors: A fastText model's vectors for the corpus's out-of-vocabulary words.
        ngram_vectors: Part of that model's character n-grams, which approximate other words.
    """

    def __init__(
        self,
        words: list[str],
        vectors: np.ndarray,
        subword_vectors: Mapping[str, np.ndarray] | None = None,
        ngram_vectors: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.words = words
        self.vectors = np.ascontiguousarray(vectors, dtype=np.float32)
        self.subword_vectors = subword_vectors or {}
        self.ngram_vectors = ngram_vectors or {}
        self._row_indices = {word: index for index, word in enumerate(words)}
        self._ngram_lengths = sorted(set(map(len, self.ngram_vectors)))

    def save(self, path: str | Path) -> None:
        """Write the vectors to `path` in the safetensors format."""
        tensors = {"words": _encode_strings(self.words), "vectors": self.vectors}
        for name, table in {"subword": self.subword_vectors, "ngram": self.ngram_vectors}.items():
            if table:
                tensors[f"{name}_keys"] = _encode_strings(list(table))
                tensors[f"{name}_vectors"] = np.array(list(table.values()), np.float32)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(save(tensors))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read the vectors that `save` wrote to `path`."""
        tensors = load_file(path)

        def decode_table(name: str) -> dict[str, np.ndarray]:
            if f"{name}_keys" not in tensors:
                return {}
            keys = json.loads(tensors[f"{name}_keys"].tobytes())
            return dict(zip(keys, tensors[f"{name}_vectors"], strict=True))

        words = json.loads(tensors["words"].tobytes())
        return cls(words, tensors["vectors"], decode_table("subword"), decode_table("ngram"))

    @classmethod
    def merge(cls, parts: Iterable[Self]) -> Self:
        """Return the union of `parts`, which are one or more subsets of the same vector file."""
        parts = list(parts)
        if len(parts) == 1:
            return parts[0]
        rows: dict[str, np.ndarray] = {}
        subword_vectors: dict[str, np.ndarray] = {}
        ngram_vectors: dict[str, np.ndarray] = {}
        for part in parts:
            rows.update(zip(part.words, part.vectors, strict=True))
            subword_vectors.update(part.subword_vectors)
            ngram_vectors.update(part.ngram_vectors)
        vectors = np.reshape(list(rows.values()), (-1, parts[0].vectors.shape[1]))
        return cls(list(rows), vectors, subword_vectors, ngram_vectors)

    def segment_text(self, text: str) -> Iterator[list[Piece]]:
        """Yield the pieces of each token of `text`, for this vocabulary."""
        return segment_text(text, self._row_indices.__contains__)

    def embed_text(self, text: str) -> np.ndarray:
        """Return a row for each piece of `text` that has a vector, or else one row of zeros."""
        vectors = (self._get_vector(piece) for word in self.segment_text(text) for piece in word)
        rows = [vector for vector in vectors if vector is not None]
        return np.array(rows or np.zeros((1, self.vectors.shape[1])), np.float32)

    def compute_coverage(self, texts: Iterable[str]) -> dict[str, Any]:
        """Count the words of `texts` that have a vector for every piece, excluding `?` and `!`.

        `share_known` includes `share_subword`, the words whose vectors come from fastText n-grams.
        """
        word_count = subword_count = unknown_text_count = 0
        unknown_counts: Counter[str] = Counter()
        for text in texts:
            words = [word for word in self.segment_text(text) if word[0].form not in PUNCTUATION]
            has_vector = False
            for word in words:
                unknown_forms = [piece.form for piece in word if self._get_vector(piece) is None]
                has_vector |= len(unknown_forms) < len(word)
                if unknown_forms:
                    unknown_counts[unknown_forms[0].lower()] += 1
                else:
                    subword_count += not all(piece.is_known for piece in word)
            word_count += len(words)
            unknown_text_count += not has_vector
        ranking = sorted(unknown_counts.items(), key=lambda item: (-item[1], item[0]))
        return {
            "tokens": word_count,
            "share_known": 1 - unknown_counts.total() / word_count if word_count else 0.0,
            "share_subword": subword_count / word_count if word_count else 0.0,
            "unknown": [list(item) for item in ranking[:MAX_REPORTED_WORDS]],
            "texts_without_known_word": unknown_text_count,
        }

    def _get_vector(self, piece: Piece) -> np.ndarray | None:
        if piece.is_known:
            return self.vectors[self._row_indices[piece.form]]
        if piece.form in self.subword_vectors:
            return self.subword_vectors[piece.form]
        ngrams = list_ngrams(piece.form, self._ngram_lengths)
        rows = [self.ngram_vectors[ngram] for ngram in ngrams if ngram in self.ngram_vectors]
        # fastText averages all n-grams. The unsaved ones are rare, and count as zero vectors.
        return np.sum(rows, axis=0) / len(ngrams) if rows else None


def _encode_strings(strings: list[str]) -> np.ndarray:
    return np.frombuffer(json.dumps(strings).encode(), dtype=np.uint8)
