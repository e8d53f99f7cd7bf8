import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from howsaid.corpora.audio_index import index_audio_files
from howsaid.features import mel


def synthesize_noise(seconds=1.0):
    noise = np.random.default_rng(0).normal(0, 0.03, round(16_000 * seconds))
    return signal.lfilter([1], [1, -0.7], noise).astype(np.float32)


def test_filterbanks_equal_numpy_reference():
    samples = synthesize_noise()
    frames = np.lib.stride_tricks.sliding_window_view(samples, 400)[::160]
    power = np.abs(np.fft.rfft(frames * signal.get_window("hamming", 400))) ** 2
    edges = 700 * (np.geomspace(1 + 20 / 700, 1 + 7600 / 700, 42) - 1)
    hertz = np.fft.rfftfreq(400, 1 / 16_000)
    triangles = np.array([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(40)])
    np.testing.assert_allclose(mel.compute_log_mel(samples), np.log(power @ triangles.T), atol=0.01)


@pytest.mark.parametrize(
    "samples", [np.zeros(16_000, np.float32), synthesize_noise(0.01), synthesize_noise(0.02)]
)
def test_silent_and_short_clips_yield_finite_frames(samples):
    frames = mel.compute_log_mel(samples)
    assert len(frames) >= 1
    assert np.isfinite(frames).all()


@pytest.mark.parametrize(
    ("rate", "subtype"),
    [(16_000, "PCM_24"), (16_000, "FLOAT"), (44_100, "PCM_16"), (48_000, "FLOAT")],
)
def test_filterbanks_are_independent_of_bit_depth_and_sample_rate(tmp_path, rate, subtype):
    paths = [tmp_path / "plain.wav", tmp_path / "copy.wav"]
    soundfile.write(paths[0], synthesize_noise(), 16_000, "PCM_16")
    soundfile.write(paths[1], soxr.resample(synthesize_noise(), 16_000, rate, "VHQ"), rate, subtype)
    plain, copy = (
        item["steps"]
        for item in mel.MelExtractor().extract_features(index_audio_files(paths), "cpu")
    )
    np.testing.assert_allclose(copy[:, :-1], plain[:, :-1], atol=0.1)
    assert np.abs(copy - plain).mean() < 0.01
