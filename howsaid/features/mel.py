"""Log mel filterbanks: 40 bands, a 25 ms Hamming window, a 10 ms step."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Final

import numpy as np
import torch
from torchaudio.transforms import MelSpectrogram

from howsaid.audio.clip import SAMPLE_RATE, Clip, read_audio
from howsaid.features.base import Arrays

BAND_COUNT, WINDOW_SAMPLES, HOP_SAMPLES = 40, 400, 160
# Just above the power of 16-bit quantization noise, so that the bit depth has no effect.
POWER_FLOOR = 1e-7


class MelExtractor:
    """Yields `steps`, the (frames, 40) float16 filterbanks."""

    input_type: Final = "audio"

    def extract_features(self, items: Sequence[Clip], device: str) -> Iterator[Arrays]:
        """Yield the filterbanks of each of the clips `items`. `device` is unused."""
        return ({"steps": compute_log_mel(read_audio(clip))} for clip in items)


@cache
def _build_transform() -> MelSpectrogram:
    return MelSpectrogram(
        SAMPLE_RATE,
        n_fft=WINDOW_SAMPLES,
        hop_length=HOP_SAMPLES,
        f_min=20,
        # Resamplers differ in their roll-off above this frequency.
        f_max=7600,
        n_mels=BAND_COUNT,
        window_fn=torch.hamming_window,
        center=False,
    )


def compute_log_mel(samples: np.ndarray) -> np.ndarray:
    """Return (frames, 40) filterbanks; `samples` shorter than the window give one frame."""
    padded = np.pad(samples, (0, max(0, WINDOW_SAMPLES - len(samples))))
    power = _build_transform()(torch.from_numpy(padded))
    return (power + POWER_FLOOR).log().T.contiguous().numpy().astype(np.float16)
