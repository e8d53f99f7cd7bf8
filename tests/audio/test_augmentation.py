import subprocess
import sys

import numpy as np
import pytest
import soundfile
from pydantic import ValidationError

from howsaid.audio import read_audio
from howsaid.audio.arrays import create_array_clip
from howsaid.audio.transforms import AdditiveNoise, Reverberation, SpeedChange, transform_clip
from howsaid.config.augmentation import AugmentationSettings, RobustnessSettings
from howsaid.errors import UserError
from howsaid.planning.augmentation import add_test_noise, augment_clips, require_disjoint_noise
from tests.audio.signals import synthesize_voice, write_clip

CLIPS = {f"u{seed}": create_array_clip(synthesize_voice(seed), 16_000) for seed in range(8)}


def generate_noise(seed, seconds, sample_rate=16_000):
    return np.random.default_rng(seed).normal(0, 0.1, round(seconds * sample_rate))


def compute_snr_db(clean, noisy):
    return 10 * np.log10(np.mean(clean**2) / np.mean((noisy - clean) ** 2))


@pytest.mark.parametrize("source", ["white", "short.wav", "sparse.wav"])
def test_test_noise_has_the_snr_and_one_excerpt_for_all_levels(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "short.wav", generate_noise(0, 0.3))
    soundfile.write("sparse.wav", np.pad(generate_noise(0, 2, 1000), 350_000), 1000)
    settings = RobustnessSettings(sources={"street": source}, snr_db=[5, 20])
    conditions = add_test_noise(CLIPS, settings, tmp_path / "cache")
    assert list(conditions) == [("street", 5), ("street", 20)]
    residuals = []
    for id_, clip in CLIPS.items():
        clean = read_audio(clip)
        loud, quiet = (read_audio(clips[id_]) for clips in conditions.values())
        assert compute_snr_db(clean, loud) == pytest.approx(5, abs=0.01)
        np.testing.assert_allclose(quiet - clean, (loud - clean) * 10 ** (-15 / 20), atol=1e-6)
        residuals.append(loud - clean)
    assert abs(np.corrcoef(residuals[:2])[0, 1]) < 0.2


def test_noise_leaves_silence_silent():
    clip = transform_clip(create_array_clip(np.zeros(800), 16_000), AdditiveNoise(None, 0, 0))
    assert not read_audio(clip).any()


def test_reverberation_equals_aligned_convolution():
    response = np.concatenate([np.zeros(50), [0.9], generate_noise(0, 0.05)])
    clean = read_audio(CLIPS["u0"])
    expected = np.convolve(clean, response)[50 : 50 + len(clean)]
    expected *= np.linalg.norm(clean) / np.linalg.norm(expected)
    clip = transform_clip(CLIPS["u0"], Reverberation(create_array_clip(response, 16_000)))
    np.testing.assert_allclose(read_audio(clip), expected, atol=1e-5)


def test_speed_change_scales_duration_and_pitch():
    tone = create_array_clip(0.5 * np.sin(2 * np.pi * 400 * np.arange(16_000) / 16_000), 16_000)
    clip = transform_clip(tone, SpeedChange(1.25))
    samples = read_audio(clip)
    assert (clip.seconds, clip.speed, len(samples)) == (0.8, 1.25, 12_800)
    assert np.abs(np.fft.rfft(samples)).argmax() / 0.8 == 500


def test_augmentation_depends_on_content_alone(tmp_path):
    for index in range(3):
        write_clip(tmp_path / "noise" / f"{index}.wav", generate_noise(index, 2))
    write_clip(tmp_path / "room.wav", generate_noise(9, 0.1))
    settings = AugmentationSettings(
        copy_count=2,
        noise={"path": tmp_path / "noise", "snr_db": {"min": 5, "max": 10}},
        reverb={"path": tmp_path / "room.wav"},
        speed=[0.9, 1.1],
    )

    def get_digests(clips):
        copies = augment_clips(clips, settings, tmp_path / "cache")
        return {id_: [copy[id_].digest for copy in copies] for id_ in clips}

    copies = augment_clips(CLIPS, settings, tmp_path / "cache")
    for id_ in CLIPS:
        assert sorted(copy[id_].speed for copy in copies) == [0.9, 1.1]
        for clip in (copy[id_] for copy in copies):
            assert 5 <= clip.transforms[-1].snr_db <= 10
            assert len(read_audio(clip)) == pytest.approx(16_000 * clip.seconds, abs=1)
    digests = get_digests(CLIPS)
    assert len({digest for pair in digests.values() for digest in pair}) == 16
    (tmp_path / "noise" / "0.wav").rename(tmp_path / "noise" / "9.wav")
    assert get_digests({"renamed": CLIPS["u3"]}) == {"renamed": digests["u3"]}
    write_clip(tmp_path / "room.wav", generate_noise(10, 0.1))
    assert get_digests(CLIPS)["u3"] != digests["u3"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "does not exist"),
        ("empty", "contains no audio file"),
        ("silence.wav", "only digital silence"),
        ("text.wav", "cannot be decoded"),
    ],
)
def test_invalid_noise_path_is_rejected(tmp_path, name, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.wav").write_text("not audio")
    write_clip(tmp_path / "silence.wav", np.zeros(800))
    settings = RobustnessSettings(sources={"street": tmp_path / name})
    with pytest.raises(UserError, match=f"robustness.sources.street: .*{message}"):
        add_test_noise(CLIPS, settings, tmp_path / "cache")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "would equal the originals"),
        ({"speed": 1}, "would equal the originals"),
        ({"speed": [0.9], "copy_count": 2}, "would repeat copies"),
        ({"noise": {"path": "white", "snr_db": {"min": 9, "max": 3}}}, "greater than max=3"),
    ],
)
def test_ineffective_augmentation_is_rejected(keys, message):
    with pytest.raises(ValidationError, match=message):
        AugmentationSettings(**keys)


def test_noise_shared_by_training_and_test_is_rejected(tmp_path):
    write_clip(tmp_path / "train" / "a.wav", generate_noise(0, 2))
    write_clip(tmp_path / "test" / "b.wav", generate_noise(1, 2))
    augmentation = AugmentationSettings(noise={"path": tmp_path / "train"})
    robustness = RobustnessSettings(sources={"white": "White", "street": tmp_path / "test"})
    require_disjoint_noise(augmentation, robustness, tmp_path / "cache")
    write_clip(tmp_path / "test" / "copy.wav", generate_noise(0, 2))
    with pytest.raises(UserError, match=r"copy\.wav = .*a\.wav"):
        require_disjoint_noise(augmentation, robustness, tmp_path / "cache")


def test_planning_imports_no_heavy_library():
    code = "import sys, howsaid.planning.augmentation; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "scipy", "av"} & set(modules)


def test_excerpt_of_training_noise_is_rejected(tmp_path):
    noise = generate_noise(0, 70, 8000)
    write_clip(tmp_path / "long.wav", noise, 8000)
    write_clip(tmp_path / "excerpt.flac", 0.5 * noise[170_003:210_000], 8000)
    augmentation = AugmentationSettings(noise={"path": tmp_path / "long.wav"})
    robustness = RobustnessSettings(sources={"street": tmp_path / "excerpt.flac"})
    with pytest.raises(UserError, match=r"excerpt\.flac = .*long\.wav"):
        require_disjoint_noise(augmentation, robustness, tmp_path / "cache")
