"""Syllable boundaries, from a Praat TextGrid or from peaks of energy."""

from enum import IntEnum
from itertools import pairwise
from pathlib import Path

import numpy as np
from praatio import textgrid
from scipy.signal import find_peaks

from howsaid.audio.clip import Clip
from howsaid.errors import UserError
from howsaid.features.contours import STEP, Contours

# A nucleus is a voiced peak near the clip's maximum energy, with a local minimum on both sides.
SPEECH_RANGE_DB, MIN_DIP_DB, MIN_SYLLABLE_SECONDS = 25, 2, 0.08
OTHER_UNITS = ("word", "phon", "seg", "sent", "utt", "text", "ort")
PAUSES = {"", "_", "#", "sil", "sp", "<sil>", "<p:>", "<p>", "pause", "silence", "silent"}

Span = tuple[float, float]


class Origin(IntEnum):
    """The source of a clip's syllable boundaries."""

    NOTHING = 0
    TEXTGRID = 1
    NUCLEI = 2
    NUCLEI_DESPITE_TEXTGRID = 3


def find_syllables(clip: Clip, contours: Contours) -> tuple[list[Span], Origin]:
    """Return at least one span in seconds from the start of `clip`, which has `contours`."""
    path = clip.path.with_suffix(".TextGrid")
    if not path.is_file():
        return segment_by_nuclei(contours), Origin.NUCLEI
    offset = clip.start or 0
    times = (np.array(_read_textgrid_syllables(path)) - offset) / clip.speed
    spans = [
        (max(start, 0), min(end, clip.seconds))
        for start, end in times
        if 0 <= (start + end) / 2 < clip.seconds
    ]
    if not spans:
        return segment_by_nuclei(contours), Origin.NUCLEI_DESPITE_TEXTGRID
    return spans, Origin.TEXTGRID


def _read_textgrid_syllables(path: Path) -> list[Span]:
    """Read the tier named for syllables, or the only one unless it is named for another unit."""
    try:
        grid = textgrid.openTextgrid(
            str(path), False, reportingMode="silence", duplicateNamesMode="rename"
        )
    # The parser has no single exception class for an invalid file.
    except Exception as error:
        raise UserError(
            f"{path} cannot be read as a TextGrid ({error}). Save it again from Praat as a text "
            "file, or remove it."
        ) from None
    tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)]
    syllable_tiers = [tier for tier in tiers if "syl" in tier.name.lower()]
    if not syllable_tiers and len(tiers) == 1 and not tiers[0].name.lower().startswith(OTHER_UNITS):
        syllable_tiers = tiers
    entries = syllable_tiers[0].entries if syllable_tiers else ()
    return [(start, end) for start, end, label in entries if label.strip().lower() not in PAUSES]


def segment_by_nuclei(contours: Contours) -> list[Span]:
    """Split `contours` at the minima between nuclei and trim pauses; no nucleus gives one span."""
    energy, times = contours.energy, contours.times
    floor = energy.max() - SPEECH_RANGE_DB
    # The padding allows a peak in the first or last frame.
    peaks = (
        find_peaks(
            np.pad(energy, 1, constant_values=floor - MIN_DIP_DB),
            height=floor,
            prominence=MIN_DIP_DB,
            distance=round(MIN_SYLLABLE_SECONDS / STEP),
        )[0]
        - 1
    )
    nuclei = peaks[contours.voiced[peaks]]
    minima = [left + energy[left:right].argmin() for left, right in pairwise(nuclei)]
    spans = []
    for first, stop in pairwise([0, *minima, len(energy)]):
        speech_frames = first + np.flatnonzero(energy[first:stop] >= floor)
        spans.append((times[speech_frames[0]] - STEP / 2, times[speech_frames[-1]] + STEP / 2))
    return spans
