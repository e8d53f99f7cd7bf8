"""Synthetic signals and encoders for the audio tests."""

import av
import numpy as np
import soundfile

from howsaid.corpora.audio_index import index_audio_files


def synthesize_voice(seed, seconds=1.0, sample_rate=16_000):
    """Return harmonics whose pitch and amplitude contours are unique to `seed`."""
    positions = np.arange(round(seconds * sample_rate)) * 12 / sample_rate
    knots = np.random.default_rng(seed).random((int(positions[-1]) + 2, 2)).T
    pitch, gain = (np.interp(positions, np.arange(len(row)), row) for row in knots)
    phase = 2 * np.pi * np.cumsum(100 + 120 * pitch) / sample_rate
    return (0.02 + 0.2 * gain) * sum(np.sin(k * phase) / k for k in range(1, 12))


def write_clip(path, samples, sample_rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, sample_rate, "FLOAT" if path.suffix == ".wav" else None)
    return index_audio_files([path])[0]


def encode_container(path, samples, sample_rate, container_format, codec, **options):
    with av.open(str(path), "w", container_format, options) as container:
        stream = container.add_stream(codec, sample_rate, layout="mono")
        stream.codec_context.bit_rate = 64_000
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = sample_rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path
