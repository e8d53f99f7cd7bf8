"""Detection of digital silence and of low-level background noise."""

import numpy as np

from howsaid.audio.clip import SAMPLE_RATE

# About three steps of 16-bit audio: lossy codecs do not decode silence as exact zeros.
MAX_SILENT_RANGE = 1e-4
FRAME_LENGTH = SAMPLE_RATE // 20
INAUDIBLE_DBFS = -75
BACKGROUND_DBFS = -45
MIN_SPEECH_RANGE_DB = 8


def is_silent(samples: np.ndarray) -> bool:
    """Return whether `samples` are digital silence: empty, or constant within `MAX_SILENT_RANGE`.

    >>> is_silent(np.full(100, 0.2)), is_silent(np.array([0.0, 0.01]))
    (True, False)
    """
    return not len(samples) or float(samples.max()) - float(samples.min()) < MAX_SILENT_RANGE


def is_near_silent(samples: np.ndarray) -> bool:
    """Return whether `samples`, at `SAMPLE_RATE`, are silence or steady low-level noise.

    That is, the loudest 50 ms frame is below `INAUDIBLE_DBFS`; or it is below `BACKGROUND_DBFS`
    and within `MIN_SPEECH_RANGE_DB` of the lowest decile. Speech at a low gain varies more.
    """
    if is_silent(samples):
        return True
    frame_length = min(FRAME_LENGTH, len(samples))
    frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
    levels_db = 10 * np.log10(frames.var(axis=1) + 1e-20)
    peak_db = levels_db.max()
    if peak_db < INAUDIBLE_DBFS:
        return True
    # Zero padding does not count as the background level.
    background_db = np.quantile(levels_db[levels_db > -120], 0.1)
    return bool(peak_db < BACKGROUND_DBFS and peak_db - background_db < MIN_SPEECH_RANGE_DB)
