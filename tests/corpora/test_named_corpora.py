import shutil

import pandas as pd
import pytest

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.load import read_raw_corpus
from tests.corpora.factories import (
    get_real_data_path,
    list_cells,
    load_test_corpus,
    write_files,
    write_recording,
)


@pytest.mark.parametrize(
    ("format", "file", "other_file", "expected"),
    [
        (
            "ravdess",
            "Actor_12/03-01-02-02-02-01-12.wav",
            "Actor_12/03-01-09-02-02-01-12.wav",
            {
                "speaker": "12",
                "gender": "female",
                "emotion": "calm",
                "valence": "neutral",
                "intensity": "strong",
                "text": "Dogs are sitting by the door",
            },
        ),
        (
            "emodb",
            "wav/03a01Wa.wav",
            "wav/03a01Xa.wav",
            {"speaker": "03", "gender": "male", "emotion": "anger", "valence": "negative"},
        ),
        (
            "cremad",
            "AudioWAV/1001_DFA_HAP_XX.wav",
            "AudioWAV/readme.wav",
            {"speaker": "1001", "sentence": "DFA", "emotion": "happy", "valence": "positive"},
        ),
        (
            "tess",
            "OAF_ps/OA_bite_ps.wav",
            "XY_bite_ps.wav",
            {"speaker": "OAF", "text": "Say the word bite"},
        ),
        ("savee", "DC_sa01.wav", "DC_x01.wav", {"speaker": "DC", "emotion": "sadness"}),
        (
            "esd",
            "0011/Sad/0011_001051.wav",
            "0011/0011_1.wav",
            {"speaker": "0011", "language": "en"},
        ),
    ],
)
def test_file_names_give_columns(tmp_path, format, file, other_file, expected):
    path = write_recording(tmp_path / file)
    write_recording(tmp_path / other_file)
    corpus = load_test_corpus(tmp_path, format)
    assert corpus.rows[["id", *expected]].to_dict("records") == [{"id": path.stem, **expected}]
    assert len(corpus.skipped) == 1


def test_savee_directories_give_unique_ids(tmp_path):
    write_files(tmp_path, dict.fromkeys(["DC/su01.wav", "JE/su01.wav"]))
    assert list_cells(load_test_corpus(tmp_path, "savee"), "id", "emotion") == [
        ["DC_su01", "surprise"],
        ["JE_su01", "surprise"],
    ]


def test_nested_copy_of_release_is_skipped(tmp_path):
    write_recording(tmp_path / "OAF_sad/OAF_bite_sad.wav")
    shutil.copytree(tmp_path / "OAF_sad", tmp_path / "copy/OAF_sad")
    corpus = load_test_corpus(tmp_path, "tess")
    assert (len(corpus.rows), corpus.skipped["id"].tolist()) == (
        1,
        ["copy/OAF_sad/OAF_bite_sad.wav"],
    )


def test_esd_transcripts_are_utf16_or_gb18030(tmp_path):
    files = {
        "0001/Sad/evaluation/0001_000001.wav": None,
        "0012/Angry/train/0012_000001.wav": None,
        "0001/0001.txt": "0001_000001\t下雨了。\t伤心\r\n".encode("gb18030"),
        "0012/0012.txt": "0012_000001\tIt rains, again.\tAngry\r\n".encode("utf-16"),
    }
    write_files(tmp_path, files)
    assert list_cells(load_test_corpus(tmp_path, "esd"), "text", "emotion", "split") == [
        ["下雨了。", "Sad", "validation"],
        ["It rains, again.", "Angry", "train"],
    ]


def test_msp_podcast_joins_transcripts_and_test_sets(tmp_path):
    labels = "FileName,EmoClass,SpkrID,Split_Set\na.wav,A,7,Test2\nb.wav,X,Unknown,Development\n"
    files = {"Audios/a.wav": None, "Audios/b.wav": None, "Transcripts/a.txt": "so it goes\n"}
    write_files(tmp_path, files | {"Labels/labels_consensus.csv": labels})
    corpus = load_test_corpus(tmp_path, "msp_podcast")
    assert list_cells(corpus, "speaker", "text", "emotion", "split", "Split_Set") == [
        ["7", "so it goes", "angry", "test", "Test2"],
        ["Unknown", "", "", "validation", "Development"],
    ]


def test_meld_takes_clips_from_directory_of_each_split(tmp_path):
    table = "Utterance,Speaker,Dialogue_ID,Utterance_ID,StartTime\nHi,{},0,1,0:10:00\n"
    clips = ["dev_splits_complete/dia0_utt1.wav", "train/train_splits/dia0_utt1.wav"]
    tables = {
        "dev_sent_emo.csv": table.format("Ann"),
        "train/train_sent_emo.csv": table.format("Bo"),
    }
    write_files(tmp_path, dict.fromkeys(clips) | tables)
    assert list_cells(load_test_corpus(tmp_path, "meld"), "id", "speaker", "split", "file") == [
        ["dev/dia0_utt1", "Ann", "validation", str(tmp_path / clips[0])],
        ["train/dia0_utt1", "Bo", "train", str(tmp_path / clips[1])],
    ]


def read_real_rows(format):
    return read_raw_corpus(CorpusSettings(format=format, path=get_real_data_path(format))).rows


def test_real_ravdess_has_published_counts(tmp_path):
    corpus = load_test_corpus(tmp_path, "ravdess", get_real_data_path("ravdess"))
    counts = corpus.rows["valence"].value_counts().to_dict()
    assert counts == {"negative": 384, "positive": 192, "neutral": 144}
    assert "03-01-03-01-02-01-07 = 03-01-03-01-02-02-07" in corpus.notes[0]


def test_real_emodb_has_published_counts():
    rows = read_real_rows("emodb")
    counts = rows["emotion"].value_counts().sort_index().tolist()
    assert counts == [127, 81, 46, 69, 71, 79, 62]
    assert rows.groupby("gender")["speaker"].nunique().tolist() == [5, 5]


def test_real_cremad_matches_its_tables():
    rows = read_real_rows("cremad").set_index("id")
    votes = pd.read_csv(get_real_data_path("cremad/processedResults/summaryTable.csv"), dtype="str")
    votes = votes.set_index("FileName").loc[rows.index]
    assert (len(rows), rows["speaker"].nunique(), rows["text"].nunique()) == (3671, 45, 12)
    assert rows["VoiceVote"].tolist() == votes["VoiceVote"].str.replace(":", "|").tolist()
    levels = votes["VoiceLevel"].str.split(":").explode().astype(float).groupby(level=0, sort=False)
    assert rows["VoiceLevel"].astype(float).tolist() == pytest.approx(levels.mean().tolist())
    assert rows.loc["1002_DFA_ANG_XX", ["gender", "Age"]].tolist() == ["female", "21"]


def test_real_meld_has_published_counts():
    rows = read_real_rows("meld")
    assert (rows["id"].nunique(), rows["speaker"].nunique()) == (9989, 260)
    assert set(rows["Sentiment"]) == {"negative", "neutral", "positive"}
