from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from howsaid.corpora import duplicates
from howsaid.corpora.audio_index import index_audio_files
from howsaid.corpora.duplicates import find_copies, find_duplicate_groups
from tests.audio.signals import encode_container, synthesize_voice, write_clip
from tests.corpora.factories import get_real_data_path, load_table

DEMO_DIRECTORY = Path(__file__).parents[2] / "demo"


def write_copies(directory, samples):
    """Write processed copies of 16 kHz `samples`, and return their clips by file name."""
    versions = {
        "gain.flac": (0.3 * samples, 16_000),
        "inverted.wav": (0.05 - samples, 16_000),
        "one_sample.wav": (samples[1:], 16_000),
        "trimmed.wav": (samples[3001:-1234], 16_000),
        "padded.wav": (np.pad(samples, 2 * len(samples)), 16_000),
        "8k.wav": (soxr.resample(samples, 16_000, 8000), 8000),
        "44k.mp3": (soxr.resample(0.5 * samples, 16_000, 44_100)[777:], 44_100),
        "lossy.mp3": (0.9 * samples, 16_000),
    }
    clips = {name: write_clip(directory / name, *version) for name, version in versions.items()}
    path = encode_container(directory / "lossy.m4a", samples, 16_000, "mp4", "aac")
    return clips | {path.name: index_audio_files([path])[0]}


def test_processed_copies_match_their_original_alone(tmp_path):
    originals = {
        seed: write_clip(tmp_path / f"{seed}.wav", synthesize_voice(seed, 1.5))
        for seed in range(20)
    }
    for name, clip in write_copies(tmp_path, synthesize_voice(7, 1.5)).items():
        assert find_copies(originals, {name: clip}, tmp_path / "cache") == [(7, name)]


def test_real_speech_has_no_false_match_and_copies_are_found(tmp_path):
    paths = sorted(get_real_data_path("ravdess/Actor_07").iterdir())
    paths += sorted(get_real_data_path("emodb/wav").glob("*a01*"))
    clips = dict(zip((path.stem for path in paths), index_audio_files(paths), strict=True))
    (group,) = find_duplicate_groups(list(clips.values()), tmp_path / "survey")
    assert [paths[index].stem for index in group] == [f"03-01-03-01-02-0{n}-07" for n in (1, 2)]
    copies = write_copies(tmp_path, soundfile.read(clips["03a01Fa"].path)[0])
    assert find_copies(clips, copies, tmp_path) == [("03a01Fa", name) for name in copies]


def test_synthetic_voices_with_one_phrase_do_not_match(tmp_path):
    clips = index_audio_files(sorted(DEMO_DIRECTORY.glob("questions/**/*_home_question.opus")))
    assert len(clips) == 42 and find_duplicate_groups(clips, tmp_path) == []


@pytest.mark.parametrize(("noise_std", "harmonic_count"), [(0.01, 5), (0.003, 5), (0.003, 40)])
def test_equal_tones_with_independent_noise_do_not_match(tmp_path, noise_std, harmonic_count):
    phase = 2 * np.pi * 125 * np.arange(8000) / 16_000
    tone = 0.2 * sum(np.sin(k * phase) / k for k in range(1, harmonic_count + 1))
    noises = np.random.default_rng(0).normal(0, noise_std, (20, len(tone)))
    clips = [write_clip(tmp_path / f"{i}.wav", tone + noise) for i, noise in enumerate(noises)]
    clips.append(write_clip(tmp_path / "copy.wav", 0.5 * (tone + noises[3])[1:]))
    assert find_duplicate_groups(clips, tmp_path) == [[3, 20]]


def test_crosstalk_and_silence_do_not_match(tmp_path):
    first, second = synthesize_voice(0, 2), synthesize_voice(1, 2)
    signals = [
        first + 0.3 * second,
        second + 0.3 * first,
        np.zeros(9000),
        np.zeros(9000),
        first[:9],
    ]
    clips = [write_clip(tmp_path / f"{i}.wav", signal) for i, signal in enumerate(signals)]
    assert find_duplicate_groups(clips, tmp_path) == []


def test_every_member_of_a_large_group_is_found(tmp_path):
    samples = synthesize_voice(0)
    clips = [write_clip(tmp_path / f"{i}.wav", samples[7 * i :]) for i in range(30)]
    assert find_duplicate_groups(clips, tmp_path) == [list(range(30))]


def test_processed_copy_is_dropped_across_speakers_and_kept_within_one(tmp_path):
    for name, seed, gain in [("a1", 0, 1), ("b1", 0, 0.5), ("a2", 1, 1), ("a3", 1, 0.5)]:
        write_clip(tmp_path / f"{name}.wav", gain * synthesize_voice(seed))
    corpus = load_table(tmp_path, "speaker,file,text\na,a1,x\nb,b1,y\na,a2,x\na,a3,x\n")
    assert list(corpus.clips) == corpus.rows["id"].tolist() == ["a2", "a3"]
    assert dict(corpus.skipped.to_numpy()) == {
        "a1": "the same recording as b1, of speaker 'b'",
        "b1": "the same recording as a1, of speaker 'a'",
    }
    assert "Kept duplicate recordings within one speaker: a2 = a3." in corpus.notes


@pytest.mark.parametrize(
    ("start", "end", "text", "expected_skipped"),
    [
        (1, 2.99, "hello", ["first", "second"]),
        (1.2, 3.2, "", ["first", "second"]),
        (1.1, 3.1, "let me finish", []),
        (2, 4, "", []),
        (1.4, 2.8, "", []),
    ],
)
def test_only_nearly_equal_segments_are_copies(tmp_path, start, end, text, expected_skipped):
    write_clip(tmp_path / "talk.wav", synthesize_voice(0, 6))
    rows = ["first,a,1,3,Hello", f"second,b,{start},{end},{text}", "third,c,5,6,bye"]
    table = "id,speaker,start,end,text,file\n" + "".join(f"{row},talk.wav\n" for row in rows)
    assert load_table(tmp_path, table).skipped["id"].tolist() == expected_skipped


def test_simultaneous_turns_in_separate_files_are_kept(tmp_path):
    dialogue = synthesize_voice(0, 3)
    write_clip(tmp_path / "a.wav", dialogue)
    write_clip(tmp_path / "b.wav", dialogue[4000:40_000])
    table = "speaker,file,text,dialog\na,a.wav,as I said,d1\nb,b.wav,let me finish,d1\n"
    assert len(load_table(tmp_path, table).clips) == 2


def test_search_is_cached_and_survives_corrupt_files(tmp_path, monkeypatch):
    clips = [write_clip(tmp_path / f"{i}.wav", synthesize_voice(i // 2)[i:]) for i in range(3)]
    directory = tmp_path / "survey"
    assert find_duplicate_groups(clips, directory) == [[0, 1]]
    with monkeypatch.context() as patch:
        patch.setattr(duplicates, "compute_fingerprint", None)
        assert find_duplicate_groups(clips[::-1], directory) == [[1, 2]]
        patch.setattr(duplicates, "match_fingerprints", None)
        assert find_duplicate_groups(clips, directory) == [[0, 1]]
    for path in directory.iterdir():
        path.write_bytes(path.read_bytes()[:-3])
    assert find_duplicate_groups(clips, directory) == [[0, 1]]
