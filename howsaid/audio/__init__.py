"""Clips, decoding and waveform transforms.

These names are for users' feature extractors. The package itself imports the submodules, because
code digests follow module imports.
"""

from howsaid.audio.clip import SAMPLE_RATE, Clip, read_audio

__all__ = ["SAMPLE_RATE", "Clip", "read_audio"]
