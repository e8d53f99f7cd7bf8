"""Synthetic syllables with a known pitch, and clips of them."""

import numpy as np
import soundfile

from howsaid.audio.clip import Clip


def synthesize_tone(start_hz, end_hz, syllables=4, rate=16_000):
    """Return syllables of 0.25 s between two pauses of 0.2 s, with F0 linear in Hz."""
    times = np.arange(round(0.25 * syllables * rate)) / rate
    phase = 2 * np.pi * (start_hz * times + (end_hz - start_hz) * times**2 / (0.5 * syllables))
    voice = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 20))
    return np.pad(0.2 * voice * (0.05 + np.sin(4 * np.pi * times) ** 2), round(0.2 * rate))


def create_clip(path, samples, rate=16_000, subtype="FLOAT"):
    soundfile.write(path, samples, rate, subtype)
    return Clip(path, None, None, len(samples) / rate, path.name)
