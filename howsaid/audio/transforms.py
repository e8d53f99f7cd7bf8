"""Waveform transforms, which `read_audio` applies when it reads a clip."""

import hashlib
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from typing import ClassVar

import numpy as np
import soxr

from howsaid.audio.clip import SAMPLE_RATE, Clip, Transform, read_audio
from howsaid.digests import compute_code_digest

# A noise excerpt has at least this fraction of its recording's power, which excludes pauses.
MIN_EXCERPT_POWER_RATIO = 0.1


@dataclass(frozen=True)
class AdditiveNoise:
    """Noise whose mean square is `snr_db` below the waveform's."""

    recording: Clip | None
    """The noise, looped if it is shorter than the waveform. None is white Gaussian noise."""
    snr_db: float
    seed: int
    """Selects the excerpt of `recording`, or the white noise."""
    speed: ClassVar[float] = 1

    @property
    def key(self) -> str:
        source = self.recording.digest if self.recording else "white"
        return f"noise {source} {float(self.snr_db)} {self.seed}"

    def transform_samples(self, samples: np.ndarray) -> np.ndarray:
        generator = np.random.default_rng(self.seed)
        if self.recording:
            noise = _draw_excerpt(_read_cached_clip(self.recording), len(samples), generator)
        else:
            noise = generator.standard_normal(len(samples))
        return samples + _scale_power(noise, _compute_power(samples) * 10 ** (-self.snr_db / 10))


@dataclass(frozen=True)
class Reverberation:
    """Convolution with an impulse response. The timing, duration and power are preserved."""

    impulse_response: Clip
    speed: ClassVar[float] = 1

    @property
    def key(self) -> str:
        return f"reverberation {self.impulse_response.digest}"

    def transform_samples(self, samples: np.ndarray) -> np.ndarray:
        # Planning imports this module, and scipy.signal is slow to import.
        from scipy.signal import fftconvolve

        response = _read_cached_clip(self.impulse_response)
        delay = int(np.abs(response).argmax())
        convolved = fftconvolve(samples, response[: delay + len(samples)])
        return _scale_power(convolved[delay : delay + len(samples)], _compute_power(samples))


@dataclass(frozen=True)
class SpeedChange:
    """Resampling that multiplies both tempo and pitch by `speed`."""

    speed: float

    @property
    def key(self) -> str:
        return f"speed {float(self.speed)}"

    def transform_samples(self, samples: np.ndarray) -> np.ndarray:
        return soxr.resample(samples, SAMPLE_RATE * self.speed, SAMPLE_RATE)


def transform_clip(clip: Clip, *transforms: Transform) -> Clip:
    """Return `clip` with `transforms` appended, without decoding it.

    The new `digest` hashes the old one, each transform's key and this module's code.
    """
    seconds, digest = clip.seconds, clip.digest
    for transform in transforms:
        seconds /= transform.speed
        text = f"{digest} {transform.key} {_compute_implementation_key()}"
        digest = hashlib.sha256(text.encode()).hexdigest()[:20]
    all_transforms = (*clip.transforms, *transforms)
    return Clip(clip.path, clip.start, clip.end, seconds, digest, all_transforms, clip.decoded)


@cache
def _compute_implementation_key() -> str:
    versions = [version(library).split(".")[:2] for library in ("numpy", "scipy", "soxr")]
    return f"{compute_code_digest(__name__)} {versions}"


@lru_cache(maxsize=32)
def _read_cached_clip(clip: Clip) -> np.ndarray:
    return read_audio(clip)


def _draw_excerpt(noise: np.ndarray, length: int, generator: np.random.Generator) -> np.ndarray:
    # A DC offset is inaudible, so it must not count as noise power.
    noise = noise - noise.mean(dtype=np.float64)
    if len(noise) <= length:
        return np.resize(np.roll(noise, generator.integers(len(noise))), length)
    cumulative_energy = np.concatenate([[0], np.cumsum(noise**2)])
    energies = cumulative_energy[length:] - cumulative_energy[: len(noise) + 1 - length]
    offset = generator.choice(np.flatnonzero(energies >= MIN_EXCERPT_POWER_RATIO * energies.mean()))
    return noise[offset : offset + length]


def _compute_power(samples: np.ndarray) -> float:
    return float(np.square(samples, dtype=np.float64).sum()) / max(1, len(samples))


def _scale_power(samples: np.ndarray, power: float) -> np.ndarray:
    current_power = _compute_power(samples)
    return samples * (power / current_power) ** 0.5 if current_power else samples
