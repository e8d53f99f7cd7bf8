"""openSMILE's functionals: one feature vector per clip."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np
import opensmile

from howsaid.audio.clip import SAMPLE_RATE, Clip, read_audio
from howsaid.features.base import Arrays

FEATURE_SETS = {
    "is11": opensmile.FeatureSet.IS11,
    "egemaps": opensmile.FeatureSet.eGeMAPSv02,
    "compare": opensmile.FeatureSet.ComParE_2016,
}


class OpenSmileExtractor:
    """Yields `values`, of shape (1, features), with NaN where a feature cannot be computed."""

    input_type: Final = "audio"

    def __init__(self, feature_set: str) -> None:
        self.smile = opensmile.Smile(FEATURE_SETS[feature_set], opensmile.FeatureLevel.Functionals)

    def extract_features(self, items: Sequence[Clip], device: str) -> Iterator[Arrays]:
        """Yield the functionals of each of the clips `items`. `device` is unused."""
        return ({"values": self._compute_functionals(read_audio(clip))} for clip in items)

    def _compute_functionals(self, samples: np.ndarray) -> np.ndarray:
        missing = np.full((1, len(self.smile.feature_names)), np.nan, np.float32)
        # For digital silence openSMILE returns the floors of its logarithms, not measurements.
        if not samples.any():
            return missing
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Segment too short")
            values = self.smile(samples, SAMPLE_RATE).reshape(1, -1)
        return np.where(np.isfinite(values), values, missing).astype(np.float32)


def get_feature_names(feature_set: str) -> list[str]:
    """Return the name of each column of `values` for `feature_set`, a key of `FEATURE_SETS`."""
    return list(OpenSmileExtractor(feature_set).smile.feature_names)
