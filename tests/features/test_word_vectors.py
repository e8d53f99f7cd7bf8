import bz2
import gzip
import sys

import numpy as np
import pytest

from howsaid.corpora.tables.loading import read_table
from howsaid.features.vector_files import FASTTEXT_MAGIC
from howsaid.features.word_vectors import read_subset, require_coverage
from tests.corpora.factories import get_error_message, get_real_data_path

TRUNCATED_WORD = "naï".encode()[:-1]
WORDS = [
    b"</s>",
    b"the",
    TRUNCATED_WORD,
    b"na",
    b"good day",
    b"spare",
    b"good",
    "don’t".encode(),
    b"day",
]
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype(np.float32)
HEADER = f"{len(WORDS)} 5\n".encode()
ROWS = list(zip(WORDS, VECTORS, strict=True))
GLOVE = b"".join(word + b" " + " ".join(map(str, row)).encode() + b"\n" for word, row in ROWS)


def encode_binary_vectors(rows):
    records = (word + b" " + row.tobytes() + b"\n" for word, row in rows)
    return f"{len(rows)} 5\n".encode() + b"".join(records)


BINARY = encode_binary_vectors([(word.replace(b" ", b"_"), row) for word, row in ROWS])
FILES = {
    "glove.txt": GLOVE,
    "glove.txt.gz": gzip.compress(GLOVE),
    "windows.txt": b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b" \r\n") + b"\r\n",
    "glove.txt.bz2": bz2.compress(GLOVE),
    "word2vec.vec": HEADER + GLOVE,
    "text.bin": HEADER + GLOVE,
    "word2vec.bin": BINARY,
    "word2vec.bin.gz": gzip.compress(BINARY),
    "spaced.bin": encode_binary_vectors(ROWS),
}


@pytest.mark.parametrize("name", FILES)
def test_each_layout_gives_the_same_vectors(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    text = "Na, good day, don't"
    vectors = read_subset(tmp_path / name, [text])
    assert sorted(vectors.words) == ["day", "don't", "good", "na"]
    np.testing.assert_array_equal(vectors.embed_text(text), VECTORS[[3, 6, 8, 7]])


@pytest.mark.parametrize("name", ["glove.txt", "word2vec.bin"])
def test_common_words_are_kept_for_later_texts(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert read_subset(tmp_path / name, ["day"], common_word_count=3).words == [
        "the",
        "na",
        "spare",
        "day",
    ]


INVALID_FILES = {
    "empty.txt": b"",
    "header.txt": HEADER,
    "table.csv": b"id,text\n1,hello there\n2,good day\n",
    "words.txt": b"good\nday\n",
    "page.bin": b"<!DOCTYPE html>\n<p>Not found</p>\n",
    "width.txt": b"9 50\n" + GLOVE,
    "truncated.txt": GLOVE[:-30],
    "truncated.bin": BINARY[:-30],
    "truncated.bin.gz": gzip.compress(BINARY)[:-30],
    "cr.txt": GLOVE.replace(b"\n", b"\r"),
    "plain.gz": GLOVE,
    "vectors.zip": b"PK\x03\x04" + VECTORS.tobytes(),
}


@pytest.mark.parametrize("name", [*INVALID_FILES, "missing.txt"])
def test_invalid_file_is_rejected(tmp_path, name):
    if name in INVALID_FILES:
        (tmp_path / name).write_bytes(INVALID_FILES[name])
    message = get_error_message(read_subset, tmp_path / name, ["good day"])
    assert name in message and "`word_vectors`" in message


def test_vectors_for_another_language_are_refused(tmp_path):
    path, texts = tmp_path / "glove.txt", ["יום טוב", "יום רע"]
    path.write_bytes(GLOVE)
    message = get_error_message(require_coverage, read_subset(path, texts), texts, path)
    assert "cover only 0%" in message and "יום" in message


def test_glove_covers_meld():
    texts = read_table(get_real_data_path("meld/train_sent_emo.csv"))["Utterance"].tolist()
    path = get_real_data_path("glove/glove.6B.50d.subset.txt")
    vectors = read_subset(path, texts)
    require_coverage(vectors, texts, path)
    assert vectors.compute_coverage(texts)["share_known"] == pytest.approx(0.81, abs=0.01)


@pytest.mark.parametrize("content", [HEADER + GLOVE, BINARY], ids=["text", "binary"])
def test_fewer_entries_than_declared_is_an_error(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content.replace(b"9 5", b"12 5", 1))
    message = get_error_message(read_subset, tmp_path / "vectors", ["good day"])
    assert "declares 12 entries, but it has 9" in message


def test_fasttext_model_without_gensim_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models.fasttext", None)
    (tmp_path / "model.bin").write_bytes(FASTTEXT_MAGIC + bytes(100))
    message = get_error_message(read_subset, tmp_path / "model.bin", ["good day"])
    assert "pip install 'howsaid[gensim]'" in message and "conda-forge" in message
