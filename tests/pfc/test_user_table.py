import numpy as np
import pandas as pd
import pytest

from howsaid.errors import UserError
from howsaid.pfc.task import UserTable
from howsaid.pfc.user_table import UtteranceIndex, read_user_table

IDS = ["anna/1", "anna/2", "דן/1"]
RECORDINGS = {id_: f"audio/{id_}.wav" for id_ in IDS}


def read_table(tmp_path, content, name="mine.csv"):
    path = tmp_path / name
    if isinstance(content, str):
        path.write_text(content, "utf-8")
    else:
        content(path)
    return read_user_table(UserTable(path, RECORDINGS, ["Prosody"]), IDS)


@pytest.mark.parametrize(
    "text",
    [
        "id,rise\nדן/1,3.5\nanna/1,1\nanna/2,-2\nben/1,9\n",
        "My features\n\nFile;rise\nanna\\1.WAV;1\n Anna/2.wav ;−2\nדן/1.wav;3,5\nben/1.wav;9\n",
        "file\trise\nC:\\x\\anna\\1.wav\t1\n/home/anna/2.wav\t-2\naudio/דן/1\t3.5\n",
        "id,file,rise\n1,anna/1.wav,1\n2,anna/2.wav,-2\n3,דן/1.wav,3.5\n",
    ],
)
def test_rows_are_matched_by_id_or_file(tmp_path, text):
    assert read_table(tmp_path, text).columns["rise"].tolist() == [1, -2, 3.5]


def test_label_index_and_text_columns_are_ignored(tmp_path):
    text = ",id,speaker,prosody,remark,rise\n0,anna/1,1,0,fine,1\n1,anna/2,1,1,,--undefined--\n"
    table = read_table(tmp_path, text)
    assert table.ignored_columns == ["column 1", "speaker", "prosody", "remark"]
    assert table.unmatched_ids == ["דן/1"]
    np.testing.assert_equal(table.columns, {"rise": [1, np.nan, np.nan]})


def test_workbook_and_parquet_vectors_are_read(tmp_path):
    frame = pd.DataFrame({"rise": [1, 2, 3.5]}, pd.Index(IDS, name="id"))
    assert read_table(tmp_path, frame.to_excel, "mine.xlsx").columns["rise"].tolist() == [1, 2, 3.5]
    frame["curve"] = [[1, 2], None, [5, 6]]
    columns = read_table(tmp_path, frame.to_parquet, "mine.parquet").columns
    np.testing.assert_equal(columns["curve"], [[1, 2], [np.nan, np.nan], [5, 6]])
    frame["curve"] = [[1, 2], [3], [5, 6]]
    with pytest.raises(UserError, match="'curve' have 1, 2 values"):
        read_table(tmp_path, frame.to_parquet, "mine.parquet")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clip,rise\nanna/1,1\n", "no column 'id' or 'file'"),
        ("id,rise\nx,1\ny,2\n", "no row matches"),
        ("id,rise\nanna/1,1\nanna/1,2\n", "row 3: utterance 'anna/1' is also in row 2"),
        ("file,rise\n1.wav,1\n2.wav,2\n", "'1.wav' matches anna/1, דן/1"),
        ("id,rise\nanna/1,1\nanna/2,12 Hz\n", "row 3: '12 Hz' in column 'rise'"),
        ("id,remark\nanna/1,fine\n", "no column of numbers"),
    ],
)
def test_invalid_table_raises_error_with_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_table(tmp_path, text)


def test_legacy_encoding_error_recommends_utf8(tmp_path):
    with pytest.raises(UserError, match="save a table of features as UTF-8"):
        read_table(tmp_path, lambda path: path.write_text("id,rise\nדן/1,1\n", "cp1255"))


def test_corrupt_parquet_raises_user_error(tmp_path):
    with pytest.raises(UserError, match="cannot be read as Parquet"):
        read_table(tmp_path, "id,rise\n", "mine.parquet")


ONE_DAY = {"a": "day1/wav/x.wav", "b": "day1/wav/y.wav"}
TWO_DAYS = ONE_DAY | {"c": "day2/wav/x.wav"}


@pytest.mark.parametrize(
    ("recordings", "cell", "expected_ids"),
    [
        (ONE_DAY, "x", ["a"]),
        (ONE_DAY, "./WAV/x.flac", ["a"]),
        (ONE_DAY, "D:\\copy\\wav\\x.wav", ["a"]),
        (ONE_DAY, "other/x.wav", []),
        (ONE_DAY, "/elsewhere/other/x.wav", []),
        (ONE_DAY, "day2/wav/x.wav", []),
        (ONE_DAY, "/elsewhere/day2/wav/x.wav", []),
        (TWO_DAYS, "/elsewhere/day2/wav/x.wav", ["c"]),
        (TWO_DAYS, "day3/wav/y.wav", []),
        (TWO_DAYS, "wav/x.wav", ["a", "c"]),
        ({"x": ""}, "X.wav", ["x"]),
        ({"x": ""}, "day2/x.wav", []),
        ({"1": "7.wav", "7": "1.wav"}, "1", ["7"]),
    ],
)
def test_path_never_matches_recording_in_another_directory(
    tmp_path, monkeypatch, recordings, cell, expected_ids
):
    monkeypatch.chdir(tmp_path)
    for day in ("day1", "day2"):
        (tmp_path / day / "wav").mkdir(parents=True)
    assert UtteranceIndex(recordings).find_ids(cell, prefer_id=False) == expected_ids


def test_rows_of_utterances_outside_the_study_are_ignored(tmp_path):
    table = UserTable(tmp_path / "mine.csv", TWO_DAYS, [])
    table.path.write_text("file,rise\nday2/wav/x.wav,9\nday1/wav/x.wav,1\n")
    np.testing.assert_equal(read_user_table(table, ["a", "b"]).columns["rise"], [1, np.nan])
    table.path.write_text("file,rise\nday2/wav/x.wav,9\n")
    with pytest.raises(UserError, match="no row matches"):
        read_user_table(table, ["a", "b"])
