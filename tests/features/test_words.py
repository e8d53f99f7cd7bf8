import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from howsaid.features.words import WordVectors, collect_candidate_forms, segment_text, tokenize_text
from tests.corpora.factories import SEEDED


def create_vectors(words):
    return WordVectors(words, np.arange(1, len(words) + 1)[:, None] * np.ones(2))


@pytest.mark.parametrize(
    ("text", "vocabulary", "expected"),
    [
        ("Apple apple APPLE", "Apple apple", "Apple apple apple"),
        ("I don’t", "i don't do n't", "i don't"),
        ("Don't, can't, won't", "do ca wo n't can", "do n't ca n't wo n't"),
        ("can't won't", "ca can will not", "can not will not"),
        ("it\x92s 'good'", "it 's good", "it 's good"),
        ("l'été", "l' été", "l' été"),
        ("well-known half-baked", "well-known half baked", "well-known half baked"),
        ("what?! no.", "what ? no .", "what ? no"),
        ("cafe\u0301 3.5", "café 3.5", "café 3.5"),
        ('מה שלומך? צה"ל', 'מה שלומך ? צה"ל', 'מה שלומך ? צה"ל'),
        ("Привет नमस्ते لماذا؟", "привет नमस्ते لماذا ?", "привет नमस्ते لماذا ?"),
        ("我很高兴。你呢？", "我 很 高 高兴 你 ?", "我 很 高兴 你 ?"),
    ],
)
def test_segmentation_follows_the_lookup_order(text, vocabulary, expected):
    words = segment_text(text, set(vocabulary.split()).__contains__)
    assert [form for word in words for form, is_known in word if is_known] == expected.split()


def test_embedding_has_known_rows_or_one_zero_row():
    vectors = create_vectors(["good", "day"])
    assert vectors.embed_text("Day, zzz, good").tolist() == [[2, 2], [1, 1]]
    assert vectors.embed_text("zzz").tolist() == vectors.embed_text("").tolist() == [[0, 0]]
    assert vectors.embed_text("day").dtype == vectors.embed_text("").dtype == np.float32


def test_coverage_counts_words_and_not_punctuation():
    coverage = create_vectors(["do", "n't", "?"]).compute_coverage(["Don't zzz?", "Zzz yy?", "do"])
    assert json.loads(json.dumps(coverage)) == {
        "tokens": 5,
        "share_known": 0.4,
        "share_subword": 0,
        "unknown": [["zzz", 2], ["yy", 1]],
        "texts_without_known_word": 1,
    }


def test_vectors_round_trip_through_a_file(tmp_path):
    vectors = create_vectors(["שלום", "a\nb"])
    vectors.save(tmp_path / "words.safetensors")
    loaded = WordVectors.load(tmp_path / "words.safetensors")
    assert loaded.words == vectors.words and loaded.vectors.tolist() == vectors.vectors.tolist()


FRAGMENTS = [
    "ca",
    "Can",
    "can",
    "n't",
    "N’T",
    "not",
    "'s",
    "'",
    "-",
    "_",
    " ",
    "?",
    "高",
    "兴",
    "高兴",
]


@SEEDED
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join),
    st.sets(st.sampled_from(FRAGMENTS)),
)
def test_candidate_forms_preserve_segmentation(text, vocabulary):
    subset = vocabulary & collect_candidate_forms([text])
    assert list(segment_text(text, subset.__contains__)) == list(
        segment_text(text, vocabulary.__contains__)
    )


@SEEDED
@given(st.text())
def test_every_text_has_at_least_one_row(text):
    assert len(create_vectors(["a"]).embed_text(text)) >= 1
    assert all(token and token == token.strip() for token in tokenize_text(text))


def test_merge_returns_the_union():
    first = WordVectors(["a", "b"], np.array([[1, 1], [2, 2]]))
    second = WordVectors(["c", "b"], np.array([[3, 3], [2, 2]]))
    merged = WordVectors.merge(iter([first, second]))
    assert merged.words == ["a", "b", "c"] and merged.embed_text("c a").tolist() == [[3, 3], [1, 1]]
    assert WordVectors.merge([first]) is first
