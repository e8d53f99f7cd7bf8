"""The paper's initial feature set: 48 features with one value per syllable, and the F0 centroid."""

from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np

from howsaid.audio.clip import Clip, read_audio
from howsaid.features.base import Arrays
from howsaid.features.contours import MFCCS, STEP, Contours, compute_contours
from howsaid.features.syllables import Origin, Span, find_syllables

SPAN_NAMES = [
    *(
        f"{contour}_{statistic}"
        for contour in ("f0", "f0_diff", "energy")
        for statistic in ("max", "min", "mean", "var")
    ),
    "f0_range",
    "f0_diff_range",
    "f0_peak_position",
    "f0_amplitude_tilt",
    "f0_duration_tilt",
]
NAMES = [
    *SPAN_NAMES,
    *(f"{name}_to_end" for name in SPAN_NAMES),
    *(f"mfcc_{number:02}" for number in range(1, MFCCS + 1)),
    "duration",
]
CENTROID = "f0_centroid"


class InitialExtractor:
    """Yields `syllables` (syllables, 48), `centroid` (1, 1) and `origin` (1, 1), an `Origin`."""

    input_type: Final = "audio"

    def extract_features(self, items: Sequence[Clip], device: str) -> Iterator[Arrays]:
        """Yield the arrays of each of the clips `items`. `device` is unused."""
        return map(_measure_clip, items)


def _measure_clip(clip: Clip) -> Arrays:
    rows, centroid, origin = np.full((1, len(NAMES)), np.nan), np.nan, Origin.NOTHING
    if contours := compute_contours(read_audio(clip)):
        spans, origin = find_syllables(clip, contours)
        rows, centroid = compute_syllable_features(contours, spans), compute_f0_centroid(contours)
    return {
        "syllables": rows.astype(np.float32),
        "centroid": np.array([[centroid]], np.float32),
        "origin": np.array([[origin]], np.int8),
    }


def compute_syllable_features(contours: Contours, spans: list[Span]) -> np.ndarray:
    """Return (syllables, 48) values of `contours` over `spans`, in the order of NAMES."""
    slope = np.diff(contours.f0, prepend=contours.f0[0]) / STEP
    rows = []
    for start, end in spans:
        syllable = _select_frames(contours, start, end)
        remainder = _select_frames(contours, start, spans[-1][1])
        statistics = [
            _compute_statistics(contours.f0[frames], slope[frames], contours.energy[frames])
            for frames in (syllable, remainder)
        ]
        rows.append(
            np.concatenate([*statistics, contours.mfcc[syllable].mean(axis=0), [end - start]])
        )
    return np.array(rows)


def _select_frames(contours: Contours, start: float, end: float) -> slice:
    """Return the frames from `start` to `end`, or the next one if there is none."""
    first, stop = np.searchsorted(contours.times, [start, end])
    first = min(first, len(contours.times) - 1)
    return slice(first, max(stop, first + 1))


def _compute_statistics(f0: np.ndarray, slope: np.ndarray, energy: np.ndarray) -> list[float]:
    moments = [
        reduce(values)
        for values in (f0, slope, energy)
        for reduce in (np.max, np.min, np.mean, np.var)
    ]
    return [*moments, np.ptp(f0), np.ptp(slope), *compute_shape(f0)]


def compute_shape(f0: np.ndarray) -> tuple[float, float, float]:
    """Return the peak position of `f0` in [0, 1], and its amplitude and duration tilts in [-1, 1].

    The amplitude tilt compares the rise to the peak with the fall from it. The duration tilt
    compares the number of rising frames with the number of falling frames.

    >>> [round(value, 2) for value in compute_shape(np.array([0, 1, 2, 3, 2]))]
    [0.75, 0.5, 0.5]
    """
    if np.isnan(f0).any():
        return np.nan, np.nan, np.nan
    if not np.ptp(f0):
        return 0.5, 0.0, 0.0
    peak, steps = f0.argmax(), np.diff(f0)
    return (
        float(peak / len(steps)),
        _compute_tilt(f0[peak] - f0[0], f0[peak] - f0[-1]),
        _compute_tilt(int((steps > 0).sum()), int((steps < 0).sum())),
    )


def _compute_tilt(rise: float, fall: float) -> float:
    return float((rise - fall) / (rise + fall)) if rise + fall else 0.0


def compute_f0_centroid(contours: Contours) -> float:
    """Return Σ t F0(t) / Σ F0(t), with F0 in Hz and t from 0 to 1 over the voiced interval.

    It is ½ if the F0 of `contours` is constant, and greater if it rises.
    """
    voiced = np.flatnonzero(contours.voiced)
    if len(voiced) < 2:
        return np.nan
    hertz = 100 * 2 ** (contours.f0[voiced[0] : voiced[-1] + 1] / 12)
    return float(np.average(np.linspace(0, 1, len(hertz)), weights=hertz))
