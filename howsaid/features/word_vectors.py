"""Selection of a corpus's words from a file of word vectors."""

import lzma
import zlib
from pathlib import Path

from howsaid.errors import UserError, format_list
from howsaid.features.fasttext import read_fasttext_model
from howsaid.features.vector_files import is_fasttext_model, read_vector_file
from howsaid.features.words import (
    WordVectors,
    collect_candidate_forms,
    normalize_text,
    tokenize_text,
)

MIN_COVERAGE = 0.2
READ_ERRORS = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError)


def read_subset(path: Path, texts: list[str], common_word_count: int = 0) -> WordVectors:
    """Return the vectors that `texts` require.

    Args:
        path: A word2vec, GloVe or fastText file, whose format is detected from its content.
        texts: The corpus's transcripts.
        common_word_count: Also keep this many words from the start of the file, for new texts.
    """
    required_forms = collect_candidate_forms(texts)
    common_forms: set[str] = set()

    def select_word(word: str) -> str | None:
        form = word if word.isascii() else normalize_text(word)
        has_capacity = len(common_forms) < common_word_count
        if has_capacity and "_" not in form and tokenize_text(form) == [form]:
            common_forms.add(form)
        return form if form in required_forms or form in common_forms else None

    try:
        if is_fasttext_model(path):
            return read_fasttext_model(path, select_word, texts)
        return read_vector_file(path, select_word)
    except READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(
            f"{path} cannot be read as word vectors: {cause}. Set `word_vectors` to a complete "
            "word2vec, GloVe or fastText file: binary or UTF-8 text, plain or .gz. "
            "Extract a .zip first."
        ) from None


def require_coverage(vectors: WordVectors, texts: list[str], path: Path) -> None:
    """Raise UserError if `vectors`, from `path`, cover less than `MIN_COVERAGE` of `texts`."""
    coverage = vectors.compute_coverage(texts)
    if coverage["share_known"] < MIN_COVERAGE:
        unknown = format_list((word for word, _ in coverage["unknown"][:8]), limit=8)
        raise UserError(
            f"The word vectors in {path} cover only {coverage['share_known']:.0%} of the corpus's "
            f"{coverage['tokens']:,} words (most frequent unknown: {unknown or 'none'}). Set "
            "`word_vectors` to vectors for the corpus's language, and check its `text` column."
        )
