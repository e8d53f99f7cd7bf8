"""Clips that are held in memory: from an array, or from a sliding window over a recording."""

import math
from collections.abc import Iterable, Iterator
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from howsaid.audio.clip import SAMPLE_RATE, Clip, compute_sample_digest, read_audio
from howsaid.audio.decoding import decode_blocks
from howsaid.audio.validation import (
    read_header,
    require_duration,
    require_finite_samples,
    translate_decoder_errors,
)
from howsaid.errors import UserError

ARRAY_PATH = Path("<array>")
MAX_CHANNEL_COUNT = 64
MIN_SAMPLE_RATE = 1000
# The zero level and the full scale of each PCM type.
PCM_SCALES = {"uint8": (128, 2**7), "int16": (0, 2**15), "int32": (0, 2**31)}


def create_array_clip(waveform: ArrayLike, sample_rate: float) -> Clip:
    """Return a clip of `waveform`, whose `path` is `ARRAY_PATH`.

    Args:
        waveform: Floats in ±1, or uint8, int16 or int32 PCM. The shape is (samples),
            (samples, channels) or (channels, samples); channels are averaged.
        sample_rate: Samples per second.

    >>> create_array_clip(np.zeros((2, 22_050), np.int16), 44_100).seconds
    0.5
    """
    if not isinstance(sample_rate, Real) or sample_rate < MIN_SAMPLE_RATE or sample_rate % 1:
        raise UserError(
            f"sample_rate={sample_rate!r}: expected an integer of at least {MIN_SAMPLE_RATE} Hz."
        )
    samples = np.asarray(waveform)
    if samples.dtype.kind != "f" and samples.dtype.name not in PCM_SCALES:
        raise UserError(
            f"The waveform has dtype {samples.dtype}: expected floats in ±1, or PCM as "
            f"{', '.join(PCM_SCALES)}."
        )
    require_duration(ARRAY_PATH, samples.size, 0)
    if samples.ndim != 1 and (samples.ndim != 2 or min(samples.shape) > MAX_CHANNEL_COUNT):
        raise UserError(
            f"The waveform has shape {samples.shape}: expected (samples), (samples, channels) or "
            "(channels, samples)."
        )
    zero_level, full_scale = PCM_SCALES.get(samples.dtype.name, (0, 1))
    samples = (samples.astype(np.float32) - zero_level) / full_scale
    if samples.ndim == 2:
        samples = samples.mean(axis=int(np.argmin(samples.shape)))
    require_finite_samples(ARRAY_PATH, samples)
    return _create_clip(ARRAY_PATH, None, None, samples, int(sample_rate))


def iterate_windows(source: Path | Clip, window: float, hop: float) -> Iterator[Clip]:
    """Yield a clip for each window of `source`, with its `start` and `end` in seconds.

    Windows start every `hop` seconds until one reaches the end of the audio, so the last may be
    shorter than `window`. A file is decoded as a stream, in constant memory.

    Args:
        source: An audio file of any length, or a clip.
        window: The length of a window, in seconds.
        hop: The interval between the starts of windows, in seconds.

    >>> clip = create_array_clip(np.zeros(4500), 1000)
    >>> [(part.start, part.end) for part in iterate_windows(clip, window=3, hop=1)]
    [(0.0, 3.0), (1.0, 4.0), (2.0, 4.5)]
    """
    for name, seconds in {"window": window, "hop": hop}.items():
        if not 1 / MIN_SAMPLE_RATE <= seconds < math.inf:
            raise UserError(f"{name}={seconds}: expected at least {1 / MIN_SAMPLE_RATE} seconds.")
    if isinstance(source, Path):
        return _split_blocks(source, 0, _decode_validated_blocks(source), window, hop)
    decoded = source.decoded if not source.transforms else None
    blocks = [decoded or (read_audio(source), SAMPLE_RATE)]
    return _split_blocks(source.path, source.start or 0, blocks, window, hop)


def _decode_validated_blocks(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    header = read_header(path)
    decoded_seconds = 0.0
    with translate_decoder_errors(path):
        for block, sample_rate in decode_blocks(path):
            require_finite_samples(path, block)
            decoded_seconds += len(block) / sample_rate
            yield block, sample_rate
    require_duration(path, decoded_seconds, header.seconds - header.tolerance_seconds)


def _split_blocks(
    path: Path, origin: float, blocks: Iterable[tuple[np.ndarray, int]], window: float, hop: float
) -> Iterator[Clip]:
    # `pending` holds the samples from `start_index` to `sample_count`.
    pending: list[np.ndarray] = []
    sample_count = start_index = window_index = 0
    sample_rate = SAMPLE_RATE

    def create_window(samples: np.ndarray) -> Clip:
        start = origin + start_index / sample_rate
        end = origin + (start_index + len(samples)) / sample_rate
        return _create_clip(path, start, end, samples.copy(), sample_rate)

    for block, sample_rate in blocks:
        pending.append(block[max(0, start_index - sample_count) :])
        sample_count += len(block)
        window_length = round(window * sample_rate)
        # A window that ends at `sample_count` may be the last, so it waits for the next block.
        while start_index + window_length < sample_count:
            buffer = pending[0] if len(pending) == 1 else np.concatenate(pending)
            yield create_window(buffer[:window_length])
            window_index += 1
            next_index = round(window_index * hop * sample_rate)
            pending, start_index = [buffer[next_index - start_index :]], next_index
        if start_index >= sample_count:
            pending = []
    if start_index < sample_count:
        yield create_window(np.concatenate(pending))


def _create_clip(
    path: Path, start: float | None, end: float | None, samples: np.ndarray, sample_rate: int
) -> Clip:
    digest = compute_sample_digest(samples, sample_rate)
    return Clip(path, start, end, len(samples) / sample_rate, digest, (), (samples, sample_rate))
