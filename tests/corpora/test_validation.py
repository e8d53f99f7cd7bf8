import pytest

from howsaid.corpora.unused_files import describe_unused_files
from howsaid.corpora.validation import require_known_speakers, require_plausible_target
from tests.corpora.factories import get_error_message, load_table, write_files


@pytest.mark.parametrize(
    ("headers", "first", "second", "columns"),
    [
        ("offset,duration", "0,1", "1,1", {}),
        ("offset,duration", "0.5,1", "1,1", {"end": "offset"}),
        ("start,EndTime", "0,1", "1,2", {}),
        ("a,b", "0 days,0 days 00:00:01", "0 days 00:00:01,0 days 00:00:02", {}),
    ],
)
def test_unused_time_columns_are_refused(tmp_path, headers, first, second, columns):
    write_files(tmp_path, {"long.wav": None})
    table = f"file,speaker,{headers}\nlong.wav,a,{first}\nlong.wav,a,{second}\n"
    assert "are not used" in get_error_message(load_table, tmp_path, table, columns=columns)


def test_shared_file_with_different_text_is_noted(tmp_path):
    write_files(tmp_path, {"a.wav": None})
    corpus = load_table(tmp_path, "file,speaker,text,duration\na.wav,a,good,0.4\na.wav,a,bad,0.4\n")
    assert len(corpus.clips) == 2 and "2 rows share their audio" in corpus.notes[0]


def test_split_names_as_speakers_are_refused(tmp_path):
    assert "that is a split" in get_error_message(load_table, tmp_path, "speaker\nTrain\ntest\n")
    assert len(load_table(tmp_path, "speaker\nVal\nDev\ntest\nAnn\nBo\nCy\n").rows) == 6


def test_split_as_target_is_refused(tmp_path):
    rows = load_table(tmp_path, "speaker,Set,y\na,Train,x\nb,Development,y\nc,Test1,test\n").rows
    assert "holds the split" in get_error_message(require_plausible_target, rows["Set"])
    require_plausible_target(rows["y"])


def test_corpus_without_speakers_says_what_to_set(tmp_path):
    message = get_error_message(
        require_known_speakers, load_table(tmp_path, "who,text\na,hi\n").rows
    )
    assert "`columns: {speaker: COLUMN}`" in message and "who" in message


def test_unused_audio_and_side_files_are_noted(tmp_path):
    files = dict.fromkeys(["s1/a.wav", "s2/b.wav", "results/c.wav"])
    write_files(tmp_path, files | dict.fromkeys(["s1/a.txt", "people.csv", "README.txt"], "x"))
    corpus = load_table(tmp_path, "file,speaker\ns1/a.wav,a\n")
    recordings, side_files = describe_unused_files(corpus, tmp_path / ".cache")
    assert "1 audio file: s2/b.wav." in recordings
    assert "2 side files: people.csv, s1/a.txt." in side_files
