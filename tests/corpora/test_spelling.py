import pytest

from howsaid.corpora.speakers import is_unknown_speaker
from tests.corpora.factories import load_table


def normalize_column(directory, column, cells):
    header, prefix = ("speaker", "") if column == "speaker" else (f"speaker,{column}", "a,")
    lines = [f"id,{header}", *(f"u{n},{prefix}{cell}" for n, cell in enumerate(cells.split()))]
    return " ".join(cell or "_" for cell in load_table(directory, "\n".join(lines)).rows[column])


@pytest.mark.parametrize("column", ["speaker", "session", "label"])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1 1 1.0 01 2.0 2 10", "01 01 01 01 2 2 10"),
        ("01 02 10", "01 02 10"),
        ("7 007 ann", "007 007 ann"),
        ("12345678901234567890 12345678901234567891", "12345678901234567890 12345678901234567891"),
    ],
)
def test_equal_numbers_are_merged(tmp_path, column, cells, expected):
    assert normalize_column(tmp_path, column, cells) == expected


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("label", "1|2.0 1.0|2 1 2", "1|2 1|2 1 2"),
        ("label", "sad NA n/a NaN #N/A null - sad|NA", "sad _ _ _ _ _ _ sad"),
        ("label", "none sarcastic NA", "none sarcastic _"),
        ("label", "+ - NA", "+ - _"),
        ("label", "? . ?", "? . ?"),
        ("speaker", "Nan NA Na nan bo", "Nan Na bo"),
        ("text", "NA null 01 1", "NA null 01 1"),
        ("label", "A F A:F N F:N", "A F A|F N F|N"),
        ("label", "neg:sad neg:angry pos:happy", "neg:sad neg:angry pos:happy"),
        ("split", "Train evaluation Test1 test2 NA", "train validation test test _"),
        ("split", "train dev eval", "train validation test"),
    ],
)
def test_markers_ties_and_splits_are_normalized(tmp_path, column, cells, expected):
    assert normalize_column(tmp_path, column, cells) == expected


def test_levels_of_tied_votes_become_raters_values(tmp_path):
    table = "speaker,vote,level,clock\na,A,50,9:30\na,F,60,9:40\na,A:F,40:61,9:50\n"
    assert load_table(tmp_path, table).rows.iloc[2].tolist()[2:] == ["A|F", "40|61", "9:50"]


@pytest.mark.parametrize(
    "speaker", ["Unknown", "UNK", "unknown_2", "msp/Unknown", "All", "-1", "?"]
)
def test_placeholder_is_unknown_speaker(speaker):
    assert is_unknown_speaker(speaker) and not is_unknown_speaker(f"{speaker}en")
