import pytest
from hypothesis import given
from hypothesis import strategies as st

from howsaid.corpora.pattern import Pattern, parse_paths
from howsaid.errors import UserError
from tests.corpora.factories import (
    SEEDED,
    get_error_message,
    load_table,
    load_test_corpus,
    write_recording,
)


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("{a}_{b}.wav", "deep/x_3.5.WAV", {"a": "x", "b": "3.5"}),
        ("{a}_{b}", "x_y.flac", {"a": "x", "b": "y"}),
        ("{a}_{b}.wav", "x_y.flac", None),
        ("{a}_*.wav", "x_y_z.wav", {"a": "x"}),
        ("{a}_{b+}_{c}.wav", "x_good_day_z.wav", {"a": "x", "b": "good_day", "c": "z"}),
        ("{a:2}{b}.wav", "07sad.wav", {"a": "07", "b": "sad"}),
        ("{a}/{a}-{b}.wav", "x/x-y.wav", {"a": "x", "b": "y"}),
        ("{a}/{a}-{b}.wav", "w/x-y.wav", None),
        ("{{{a}}} ($).wav", "{x} ($).wav", {"a": "x"}),
        ("{a}\\{b}.wav", "e\u0301/y.wav", {"a": "é", "b": "y"}),
    ],
)
def test_pattern_parses_fields(pattern, path, expected):
    assert Pattern(pattern).parse_path(path) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.wav", "names in braces"),
        ("{a_{b}.wav", "has a '{'"),
        ("{a}{b}.wav", "nothing between them"),
        ("{a}_{b}.wav", "more than one way"),
    ],
)
def test_invalid_and_ambiguous_patterns_are_refused(pattern, expected):
    assert expected in get_error_message(lambda: parse_paths(Pattern(pattern), ["x_y_z.wav"]))


def test_directory_skips_mismatches_and_symlink_loops(tmp_path):
    directory = tmp_path / "הקלטות שלי"
    for name in ["דנה_שלום_שאלה.WAV", "more/007_$it's {x}_חיווי.wav", "mic test.wav"]:
        write_recording(directory / name)
    (directory / "._דנה_שלום_שאלה.WAV").write_bytes(b"\0")
    (directory / "more" / "loop").symlink_to(directory)
    corpus = load_test_corpus(
        directory, "folder", pattern="{Who}_{phrase}_{prosody}.wav", columns={"speaker": "Who"}
    )
    assert corpus.rows[["speaker", "phrase", "prosody"]].to_numpy().tolist() == [
        ["007", "$it's {x}", "חיווי"],
        ["דנה", "שלום", "שאלה"],
    ]
    assert corpus.skipped["id"].tolist() == ["mic test.wav"]
    assert "such as mic test.wav" in get_error_message(
        load_test_corpus, directory, "folder", pattern="{speaker}-{x}.wav"
    )


def test_pattern_adds_columns_to_table(tmp_path):
    write_recording(tmp_path / "ann_sad.wav")
    table = "file,text\nann_sad.wav,hi\n"
    row = load_table(tmp_path, table, pattern="{speaker}_{mood}.wav").rows.iloc[0]
    assert (row["speaker"], row["mood"], row["text"]) == ("ann", "sad", "hi")
    assert "ann_sad.wav (row 2)" in get_error_message(
        load_table, tmp_path, table, pattern="{speaker}-x.wav"
    )
    assert "Both" in get_error_message(load_table, tmp_path, table, pattern="{speaker}_{text}.wav")


TOKENS = [*"_-/.*{}\\]^ :+aß", "{a}", "{b+}", "{c:2}", ".wav"]


@SEEDED
@given(
    st.lists(st.sampled_from(TOKENS), max_size=8).map("".join) | st.text(),
    st.text("_-/.ab{}", max_size=12) | st.text(),
)
def test_arbitrary_pattern_gives_fields_or_user_error(text, name):
    try:
        pattern = Pattern(text)
        (fields,) = parse_paths(pattern, [name])
    except UserError as error:
        assert "`pattern`" in str(error)
    else:
        assert fields is None or (list(fields) == pattern.names and all(fields.values()))


@SEEDED
@given(st.lists(st.text("abאב1 $.{", min_size=1), min_size=3, max_size=3), st.sampled_from("_-/"))
def test_field_values_round_trip(values, separator):
    pattern = Pattern(separator.join(["{a}", "{b}", "{c}"]) + ".wav")
    assert list(pattern.parse_path(separator.join(values) + ".wav").values()) == values
