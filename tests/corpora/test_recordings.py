import os
import shutil
import unicodedata

import numpy as np
import pytest

from howsaid.audio.clip import read_audio
from howsaid.corpora import audio_index
from howsaid.corpora.audio_index import index_audio_files
from tests.corpora.factories import generate_noise, get_error_message, load_table, write_recording


def synthesize_tone(rate):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate // 2) / rate)


def read_samples(path):
    return read_audio(*index_audio_files([path]))


def format_table(*files):
    return "speaker,file\n" + "".join(f"a,{file}\n" for file in files)


@pytest.mark.parametrize("rate", [16_000, 44_100, 48_000])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_bit_depth_and_sample_rate_do_not_change_samples(tmp_path, rate, subtype):
    samples = read_samples(
        write_recording(tmp_path / "a.wav", synthesize_tone(rate), rate, subtype=subtype)
    )
    np.testing.assert_allclose(samples[200:-200], synthesize_tone(16_000)[200:-200], atol=1e-3)


@pytest.mark.parametrize("peak", [1.0, 3.0])
def test_peaks_do_not_wrap_around(tmp_path, peak):
    samples = read_samples(
        write_recording(
            tmp_path / "a.wav", 2 * peak * synthesize_tone(48_000), 48_000, subtype="FLOAT"
        )
    )
    assert np.abs(samples).max() < 1
    assert np.corrcoef(samples, synthesize_tone(16_000))[0, 1] > 0.999


def test_speech_on_the_second_channel_is_used(tmp_path):
    stereo = np.column_stack([np.zeros(8000), synthesize_tone(16_000)])
    assert (
        np.corrcoef(
            read_samples(write_recording(tmp_path / "a.wav", stereo)), synthesize_tone(16_000)
        )[0, 1]
        > 0.999
    )


def test_short_and_silent_clips_are_kept_and_counted(tmp_path):
    write_recording(tmp_path / "20ms.wav", generate_noise(1, 0.02))
    write_recording(tmp_path / "200ms.wav", generate_noise(2, 0.2))
    write_recording(tmp_path / "quiet.wav", np.zeros(8000))
    write_recording(tmp_path / "still.wav", np.zeros(8000))
    corpus = load_table(
        tmp_path, format_table("20ms.wav", "200ms.wav", "quiet.wav", "") + "b,still.wav"
    )
    assert [clip.seconds for clip in corpus.clips.values()] == [0.02, 0.2, 0.5, 0.5]
    assert len(corpus.rows) == 5 and corpus.skipped.empty
    assert "Digital silence in 2 rows: quiet, still." in corpus.notes
    assert "Under 0.32 s of audio in 2 rows: 20ms, 200ms." in corpus.notes


@pytest.mark.parametrize(
    ("stored_path", "table_path"),
    [
        ("הקלטות שלי/שאלה.wav", "הקלטות שלי/שאלה.wav"),
        ("{a} it's $HOME [1].wav", "{a} it's $HOME [1].wav"),
        ('say "hi".wav', '"say ""hi"".wav"'),
        ("Take/A.WAV", "take/a.wav"),
        ("take/a.wav", ".\\take\\a.wav"),
        ("take/a.wav", "C:\\Users\\me\\take\\a.wav"),
        ("take/a.flac", "take/a"),
        (unicodedata.normalize("NFD", "été/é.wav"), "été/é.wav"),
        ("été/é.wav", unicodedata.normalize("NFD", "été/é.wav")),
    ],
)
def test_path_spellings_resolve_to_the_file(tmp_path, stored_path, table_path):
    path = write_recording(tmp_path / "audio" / stored_path)
    corpus = load_table(tmp_path, format_table(table_path), audio_dir=tmp_path / "audio")
    assert corpus.rows["file"].tolist() == [str(path)]
    assert [clip.path for clip in corpus.clips.values()] == [path]


def test_default_ids_come_from_the_path(tmp_path):
    files = ["s1/a.wav", "s2/a.wav", "b.wav", "b.flac"]
    for file in files:
        write_recording(tmp_path / file)
    ids = load_table(tmp_path, format_table(*files, "s1/a.wav")).rows["id"].tolist()
    assert ids == ["s1/a", "s2/a", "b.wav", "b.flac", "s1/a~2"]


def test_unreadable_recordings_are_reported_together_or_skipped(tmp_path):
    content = write_recording(tmp_path / "valid.wav").read_bytes()
    (tmp_path / "empty.wav").touch()
    (tmp_path / "truncated.wav").write_bytes(content[:5000])
    (tmp_path / "phone.m4a").write_bytes(b"\0\0\0\x1cftypM4A " + bytes(200))
    (tmp_path / "directory.wav").mkdir()
    write_recording(tmp_path / "nan.wav", np.array([0, np.nan] * 4000), subtype="FLOAT")
    reasons = {
        "empty.wav": "the file is empty",
        "truncated.wav": "the file is truncated",
        "phone.m4a": "it cannot be decoded",
        "directory.wav": "it is not a file",
        "nan.wav": "it contains NaN",
        "missing.wav": "the file is missing",
    }
    table = format_table("valid.wav", *reasons)
    message = get_error_message(load_table, tmp_path, table)
    assert "skip_unreadable" in message and "valid.wav" not in message
    corpus = load_table(tmp_path, table, skip_unreadable=True)
    assert corpus.rows["id"].tolist() == list(corpus.clips) == ["valid"]
    for (file, reason), skipped_reason in zip(
        reasons.items(), corpus.skipped["reason"], strict=True
    ):
        assert f"{file}: {reason}" in message and f"{file}: {reason}" in skipped_reason


def test_error_for_all_missing_files_suggests_audio_dir(tmp_path):
    assert "`audio_dir`" in get_error_message(
        load_table, tmp_path, format_table("a.wav"), skip_unreadable=True
    )


@pytest.mark.parametrize(
    "format", ["WAV", "FLAC", "OGG", "MP3", "AIFF", "NIST", "AU", "W64", "RF64"]
)
def test_truncation_is_detected_in_each_format(tmp_path, format):
    path = write_recording(tmp_path / "a.wav", generate_noise(0, 4), format=format)
    assert index_audio_files([path])[0].seconds == pytest.approx(4, abs=0.1)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "truncated" in get_error_message(index_audio_files, [path])


def test_wav_with_placeholder_size_is_accepted(tmp_path):
    content = bytearray(write_recording(tmp_path / "a.wav").read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    (tmp_path / "a.wav").write_bytes(content)
    assert index_audio_files([tmp_path / "a.wav"])[0].seconds == 0.4


def test_long_recording_is_rejected_without_decoding(tmp_path, monkeypatch):
    write_recording(tmp_path / "long.wav", generate_noise(0, 700, rate=1000), rate=1000)
    assert len(load_table(tmp_path, "speaker,file,start,end\na,long.wav,690,695\n").clips) == 1
    monkeypatch.setattr(audio_index, "decode_audio", lambda *_: pytest.fail("the file was decoded"))
    assert "`start` and `end`" in get_error_message(load_table, tmp_path, format_table("long.wav"))


def test_segments_may_overlap_but_not_exceed_the_recording(tmp_path):
    samples = generate_noise(0, 3)
    write_recording(tmp_path / "talk.wav", samples)
    table = "speaker;file;start;end\na;talk.wav;0,5;2\nb;talk.wav;0:01.5;3,02\nb;talk.wav;2;\n"
    clips = load_table(tmp_path, table).clips
    assert list(clips) == ["talk@0.5-2", "talk@1.5-3.02", "talk@2"]
    np.testing.assert_allclose(read_audio(clips["talk@0.5-2"]), samples[8000:32_000], atol=1e-4)
    message = get_error_message(
        load_table, tmp_path, table + "a;talk.wav;500;900\na;talk.wav;2;1\n"
    )
    assert "are in seconds" in message and "row 6 ('2' to '1')" in message


def test_exact_copies_across_speakers_or_splits_are_dropped(tmp_path):
    first = write_recording(tmp_path / "a1.wav")
    write_recording(tmp_path / "b1.flac", np.column_stack([read_samples(first)] * 2))
    shutil.copy(write_recording(tmp_path / "a2.wav"), tmp_path / "a3.wav")
    shutil.copy(write_recording(tmp_path / "a4.wav"), tmp_path / "a5.wav")
    rows = ["a,a1,train", "b,b1,train", "a,a2,train", "a,a3,train", "a,a4,train", "a,a5,test"]
    corpus = load_table(tmp_path, "\n".join(["speaker,file,split", *rows]))
    assert corpus.rows["id"].tolist() == list(corpus.clips) == ["a2", "a3"]
    assert dict(corpus.skipped.to_numpy()) == {
        "a1": "the same recording as b1, of speaker 'b'",
        "b1": "the same recording as a1, of speaker 'a'",
        "a4": "the same recording as a5, of split 'test'",
        "a5": "the same recording as a4, of split 'train'",
    }
    assert "a2 = a3" in corpus.notes[-1]


def test_audio_index_decodes_only_changed_files(tmp_path, monkeypatch):
    decoded, decode = [], audio_index.decode_audio
    monkeypatch.setattr(
        audio_index, "decode_audio", lambda *s: decoded.append(s[0].name) or decode(*s)
    )
    older = write_recording(tmp_path / "older.wav")
    write_recording(tmp_path / "a.wav")
    replaced = write_recording(tmp_path / "b.wav")
    table = format_table("a.wav", "b.wav")
    first = load_table(tmp_path, table).clips
    cache_paths = (tmp_path / ".cache").rglob("*.json")
    (index_path,) = (path for path in cache_paths if "a.wav" in path.read_text())
    inode = index_path.stat().st_ino
    assert load_table(tmp_path, table).clips == first
    assert len(decoded) == 2 and index_path.stat().st_ino == inode

    os.utime(older, (0, 0))
    shutil.copy2(older, replaced)
    second = load_table(tmp_path, table).clips
    assert decoded[2:] == ["b.wav"]
    assert second["a"] == first["a"] and second["b"].digest == index_audio_files([older])[0].digest

    index_path.write_text("[corrupt")
    assert load_table(tmp_path, table).clips == second
