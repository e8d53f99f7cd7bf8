"""Pitch, energy and MFCCs every 10 ms, from Praat."""

from dataclasses import dataclass

import numpy as np
import parselmouth

from howsaid.audio.clip import SAMPLE_RATE

STEP = 0.01
MFCCS = 13
# Praat's longest window, three periods of the lowest pitch, must fit with a margin.
MIN_SECONDS = 0.07
LOWEST_HZ, HIGHEST_HZ = 60, 700
# Praat's -300 dB for digital silence would dominate the energy statistics.
ENERGY_RANGE_DB = 60


@dataclass(frozen=True, eq=False)
class Contours:
    """Frame-level measurements at `times`, in seconds."""

    times: np.ndarray
    voiced: np.ndarray
    f0: np.ndarray
    """In semitones from 100 Hz, interpolated over unvoiced frames; NaN if no frame is voiced."""
    energy: np.ndarray
    """In dB."""
    mfcc: np.ndarray
    """(frames, 13), without the 0th, which is energy."""


def compute_contours(samples: np.ndarray) -> Contours | None:
    """Return the contours of `samples`, or None if they are too short or constant."""
    if len(samples) < MIN_SECONDS * SAMPLE_RATE or not np.ptp(samples):
        return None
    sound = parselmouth.Sound(samples.astype(float), SAMPLE_RATE)
    pitch = _track_pitch(sound)
    times, hertz = pitch.xs(), pitch.selected_array["frequency"]
    voiced = hertz > 0
    f0 = np.full(len(times), np.nan)
    if voiced.any():
        f0 = np.interp(times, times[voiced], 12 * np.log2(hertz[voiced] / 100))
    intensity = sound.to_intensity(minimum_pitch=100, time_step=STEP)
    energy = np.interp(times, intensity.xs(), intensity.values[0])
    cepstra = sound.to_mfcc(MFCCS, window_length=0.0125, time_step=STEP, maximum_frequency=2750)
    mfcc = np.array([np.interp(times, cepstra.xs(), row) for row in cepstra.to_array()[1:]]).T
    return Contours(times, voiced, f0, energy.clip(min=energy.max() - ENERGY_RANGE_DB), mfcc)


def _track_pitch(sound: parselmouth.Sound) -> parselmouth.Pitch:
    """Track twice, the second time in the speaker's F0 range, which avoids most octave jumps."""
    first = sound.to_pitch_ac(2 * STEP, LOWEST_HZ, pitch_ceiling=HIGHEST_HZ)
    hertz = first.selected_array["frequency"]
    low, high = np.percentile(hertz[hertz > 0], [25, 75]) if hertz.any() else (0, HIGHEST_HZ)
    # A question may end an octave above the rest of its sentence.
    floor, ceiling = max(0.7 * low, LOWEST_HZ), min(2.5 * high, 1000)
    return sound.to_pitch_ac(STEP, floor, pitch_ceiling=ceiling)
