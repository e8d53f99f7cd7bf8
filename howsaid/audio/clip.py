"""The input of every audio feature extractor: mono, 16 kHz, within ±1."""

import hashlib
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import soxr

from howsaid.audio.decoding import decode_audio

SAMPLE_RATE = 16_000
# openSMILE wraps samples of 1.0 and above around to negative values.
MAX_AMPLITUDE = 32767 / 32768


class Transform(Protocol):
    """A deterministic function of a waveform at `SAMPLE_RATE`."""

    @property
    def key(self) -> str:
        """A string that identifies the transform and its parameters."""

    @property
    def speed(self) -> float:
        """The input's duration divided by the output's."""

    def transform_samples(self, samples: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Clip:
    """A recording or a segment of one. `read_audio` returns its samples."""

    path: Path
    start: float | None
    """The segment's start in the file, in seconds."""
    end: float | None
    """The segment's end in the file, in seconds."""
    seconds: float
    """The duration after `transforms`."""
    digest: str
    """A hash of the decoded samples and `transforms`, independent of the path and mtime."""
    transforms: tuple[Transform, ...] = ()
    decoded: tuple[np.ndarray, int] | None = field(default=None, compare=False, repr=False)
    """Mono samples and their sample rate, for a clip that is held in memory."""

    @property
    def speed(self) -> float:
        """Seconds of the file per second of the clip: 1 unless a transform changes the speed."""
        return math.prod(transform.speed for transform in self.transforms)


def read_audio(clip: Clip) -> np.ndarray:
    """Return the float32 samples of `clip` at `SAMPLE_RATE`, with its transforms applied."""
    samples, sample_rate = clip.decoded or decode_audio(clip.path, clip.start, clip.end)
    if sample_rate != SAMPLE_RATE:
        samples = soxr.resample(samples, sample_rate, SAMPLE_RATE)
    for transform in clip.transforms:
        samples = transform.transform_samples(samples)
    # Attenuation preserves the waveform, whereas clipping would add harmonics.
    peak = float(np.abs(samples).max(initial=0))
    gain = MAX_AMPLITUDE / peak if peak > MAX_AMPLITUDE else 1
    return samples.astype(np.float32, copy=False) * np.float32(gain)


def compute_sample_digest(samples: np.ndarray, sample_rate: int) -> str:
    """Return the `Clip.digest` of mono float32 `samples`."""
    digest = hashlib.sha256(f"{sample_rate} ".encode())
    digest.update(np.ascontiguousarray(samples).data)
    return digest.hexdigest()[:20]
