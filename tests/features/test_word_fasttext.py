"""These tests run in an environment without torch or the audio libraries."""

import gzip

import numpy as np
import pytest

from howsaid.errors import UserError
from howsaid.features.word_vectors import read_subset, require_coverage
from howsaid.features.words import WordVectors

pytestmark = pytest.mark.gensim

SENTENCES = [["הילד", "קורא", "ספר", "?"], ["הילדה", "כותבת", "ספרים"], ["ילדים", "קוראים"]]


def train_model(path, **options):
    """Write a small fastText model to `path`, and return its vectors."""
    fasttext = pytest.importorskip("gensim.models.fasttext")
    settings = {"vector_size": 8, "min_count": 1, "bucket": 5000, "sample": 0, "workers": 1}
    model = fasttext.FastText(SENTENCES * 5, **settings | options)
    with gzip.open(path, "wb") if path.suffix == ".gz" else path.open("wb") as file:
        fasttext.save_facebook_model(model, file)
    return model.wv


@pytest.mark.parametrize("name", ["model.bin", "model.bin.gz", "model.vec"])
def test_unknown_words_get_the_subword_vectors_of_gensim(tmp_path, name):
    model = train_model(tmp_path / name)
    words = ["והילד", "קורא", "בספרים", "?"]
    read_subset(tmp_path / name, [" ".join(words)]).save(tmp_path / "words.safetensors")
    vectors = WordVectors.load(tmp_path / "words.safetensors")
    np.testing.assert_allclose(vectors.embed_text(" ".join(words) + "!"), model[words], atol=1e-6)
    coverage = vectors.compute_coverage([" ".join(words)])
    assert (coverage["share_known"], coverage["share_subword"]) == (1, pytest.approx(2 / 3))


def test_new_words_are_embedded_from_saved_ngrams(tmp_path):
    model = train_model(tmp_path / "model.bin", min_n=3, max_n=3)
    parts = [read_subset(tmp_path / "model.bin", [text]) for text in ("הילד", "ילדים")]
    WordVectors.merge(parts).save(tmp_path / "words.safetensors")
    vectors = WordVectors.load(tmp_path / "words.safetensors")
    # The two saved words contain every trigram of this one.
    np.testing.assert_allclose(vectors.embed_text("הילדים"), model[["הילדים"]], atol=1e-6)
    assert not vectors.embed_text("צחצח").any()


def test_model_for_another_script_is_rejected(tmp_path):
    path, texts = tmp_path / "model.bin", ["a good day"]
    train_model(path)
    with pytest.raises(UserError, match="cover only 0%"):
        require_coverage(read_subset(path, texts, 100), texts, path)


def test_model_without_ngrams_drops_unknown_words(tmp_path):
    model = train_model(tmp_path / "model.bin", max_n=0)
    vectors = read_subset(tmp_path / "model.bin", ["ספר בספרים"])
    np.testing.assert_allclose(vectors.embed_text("ספר בספרים"), model[["ספר"]], atol=1e-6)


@pytest.mark.parametrize("byte_count", [6, 70, 100, 150, 5000])
@pytest.mark.parametrize("name", ["truncated.bin", "truncated.bin.gz"])
def test_truncated_model_is_rejected(tmp_path, name, byte_count):
    train_model(tmp_path / "model.bin")
    content = (tmp_path / "model.bin").read_bytes()[:byte_count]
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    with pytest.raises(UserError, match="truncated or corrupt"):
        read_subset(tmp_path / name, ["ספר"])


def test_supervised_model_is_rejected(tmp_path):
    train_model(tmp_path / "model.bin")
    content = bytearray((tmp_path / "model.bin").read_bytes())
    label_count_offset = 72
    content[label_count_offset] = 2
    (tmp_path / "model.bin").write_bytes(content)
    with pytest.raises(UserError, match="supervised fastText model"):
        read_subset(tmp_path / "model.bin", ["ספר"])
