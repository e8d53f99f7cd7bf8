import pytest

from tests.corpora.factories import get_error_message, load_table


@pytest.fixture(name="corpus")
def load_example_corpus(tmp_path):
    return load_table(tmp_path, "speaker,Mood,acted\n007,calm,yes\n008,angry,no\n010,calm,no\n")


def test_get_column_ignores_case(corpus):
    assert corpus.get_column("mood", "target").tolist() == ["calm", "angry", "calm"]
    message = get_error_message(corpus.get_column, "moode", "fusion.a.target")
    assert message.startswith("fusion.a.target:") and "Did you mean 'Mood'?" in message


@pytest.mark.parametrize(
    ("where", "index"),
    [
        ({}, [0, 1, 2]),
        ({"mood": ["CALM"]}, [0, 2]),
        ({"speaker": [7, "008"]}, [0, 1]),
        ({"speaker": ["7.0"]}, [0]),
        ({"acted": [False], "mood": ["calm"]}, [2]),
    ],
)
def test_select_rows_matches_yaml_values(corpus, where, index):
    assert corpus.select_rows(where, "where").index.tolist() == index


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"mood": ["calm", "angri"]}, "Did you mean 'angry'?"),
        ({"mood": ["angry"], "acted": [True]}, "all the conditions"),
        ({"speaker": [8]}, "YAML reads 010 as the number 8"),
    ],
)
def test_select_rows_reports_unmatched_values(corpus, where, expected):
    assert expected in get_error_message(corpus.select_rows, where, "where")
