import pytest

from howsaid.corpora.path_resolver import PathResolver
from tests.corpora.factories import get_error_message, list_cells, load_table, write_files


@pytest.mark.parametrize(
    ("paths", "is_explicit", "expected"),
    [
        (["C:/me/session1/a.wav"], False, ["a.wav"]),
        (["C:/me/wav/a.wav"], False, ["wav/a.wav"]),
        (["C:/me/other/a.wav"], False, [None]),
        (["C:/me/other/a.wav"], True, ["a.wav"]),
        (["/absent/me/wav/a.wav"], True, ["wav/a.wav"]),
        (["/absent/me/wav/a.wav"], False, [None]),
        (["C:/me/session2/a.wav"], True, [None]),
        (["C:/me/session2/wav/a.wav"], False, [None]),
        (["C:/me/day1/a.wav", "C:/me/day2/a.wav"], True, ["day1/a.wav", None]),
        (["C:/me/x/wav/a.wav", "C:/me/y/wav/a.wav"], True, [None, None]),
        (["C:/x/wav/a.wav", "D:/y/wav/a.wav"], True, [None, None]),
        (["day2/a.wav", "**/day1/a"], True, [None, "day1/a.wav"]),
    ],
)
def test_paths_never_resolve_to_another_session(tmp_path, paths, is_explicit, expected):
    root = tmp_path / "session1"
    write_files(root, dict.fromkeys(["a.wav", "wav/a.wav", "day1/a.wav", "../session2/b.wav"], ""))
    files = PathResolver(root, is_explicit).resolve_paths(paths)
    assert [file if (root / file).exists() else None for file in files] == [
        name and str(root / name) for name in expected
    ]


@pytest.mark.parametrize(
    ("headers", "cells", "keys"),
    [
        ("start,duration", "0.5,1", {}),
        ("offset,Duration", "0.5,1", {"columns": {"start": "offset"}}),
        ("start,end", "0 days 00:00:00.5,0 days 00:00:01.500000", {}),
        ("start,end", "500ms,PT1.5S", {}),
        ("start,end", "500,1500", {"time_unit": "ms"}),
        ("start,duration", "8000,16000", {"time_unit": 16000}),
    ],
)
def test_time_notations_give_same_segment(tmp_path, headers, cells, keys):
    write_files(tmp_path, {"long.wav": None})
    corpus = load_table(tmp_path, f"file,speaker,{headers}\nlong.wav,a,{cells}\n", **keys)
    assert {id_: clip.seconds for id_, clip in corpus.clips.items()} == {"long@0.5-1.5": 1}


def test_segment_without_start_is_refused(tmp_path):
    write_files(tmp_path, {"long.wav": None})
    table = "file,speaker,start,duration\nlong.wav,a,0,1\nlong.wav,a,NA,1\n"
    assert "missing in row 3" in get_error_message(load_table, tmp_path, table)


def test_millisecond_header_requires_time_unit(tmp_path):
    write_files(tmp_path, {"long.wav": None})
    table, columns = "file,speaker,end_ms\nlong.wav,a,2\n", {"end": "end_ms"}
    assert "`time_unit`" in get_error_message(load_table, tmp_path, table, columns=columns)


def test_file_template_and_transcript_files_fill_columns(tmp_path):
    files = {
        "a/d01_2.wav": None,
        "a/d01_2.txt": "so it\r\ngoes".encode("utf-16"),
        "b/d03_4.wav": None,
    }
    write_files(tmp_path, files)
    table = "speaker,Dialog,Turn\na,1,2.0\nb,3,4\n"
    keys = {"file": "{speaker}/d{dialog:2}_{Turn}.wav", "text_file": "{directory}/{stem}.txt"}
    corpus = load_table(tmp_path, table, **keys)
    assert list_cells(corpus, "id", "text") == [["a/d01_2", "so it goes"], ["b/d03_4", ""]]
    assert "No transcript file for 1 row: d03_4.txt." in corpus.notes
    assert "Did you mean 'Turn'?" in get_error_message(
        load_table, tmp_path, table, file="{Trun}.wav"
    )


def load_joined_table(directory, content, by, **keys):
    write_files(directory, {"day1/a.wav": None, "day2/a.wav": None, "more.csv": content})
    table = "file,speaker,take\nday1/a.wav,01,x\nday2/a.wav,02,y\n"
    return load_table(directory, table, join={"path": directory / "more.csv", "by": by, **keys})


@pytest.mark.parametrize(
    ("content", "by", "keys", "expected"),
    [
        ("Who;age\n2;30\n1.0;20\n", "speaker", {"columns": {"speaker": "Who"}}, ["20", "30"]),
        ("file,age\nDay2\\a,30\nday3/a.wav,40\n", "file", {}, ["", "30"]),
    ],
)
def test_join_adds_columns_to_matching_rows(tmp_path, content, by, keys, expected):
    assert load_joined_table(tmp_path, content, by, **keys).rows["age"].tolist() == expected


@pytest.mark.parametrize(
    ("content", "by", "expected"),
    [
        ("file,age\na.wav,30\n", "file", "matches several recordings"),
        ("speaker,age\n1,20\n01,30\n", "speaker", "rows 2 and 3: different values"),
        ("speaker,age\n9,20\n", "speaker", "no speaker of the corpus"),
        ("speaker,take\n1,z\n", "speaker", "'x' in the corpus and 'z' in more.csv"),
        ("who,age\n1,20\n", "speaker", "has no column 'speaker'"),
    ],
)
def test_ambiguous_join_is_refused(tmp_path, content, by, expected):
    assert expected in get_error_message(load_joined_table, tmp_path, content, by)
