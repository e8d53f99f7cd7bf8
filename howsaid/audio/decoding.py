"""Decoding to mono float32 samples: with soundfile, or with PyAV for other containers."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

BLOCK_FRAME_COUNT = 2**20
# Playlist demuxers are excluded: they open the files and URLs that a playlist names.
CONTAINER_FORMATS = "mov,matroska,amr,aac,asf,avi,flv,mpeg,mpegts"
# A lossy decoder needs the preceding packets to converge after a seek.
PREROLL_SECONDS = 0.5


class _SequentialSoundFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Disable soundfile's seek after each read, which resets MP3 and Opus decoder state."""
        return False


def decode_audio(
    path: Path, start: float | None = None, end: float | None = None
) -> tuple[np.ndarray, int]:
    """Return the mean of the channels from `start` to `end` (seconds), and its sample rate."""
    blocks, sample_rates = zip(*decode_blocks(path, start, end), strict=True)
    return np.concatenate(blocks), sample_rates[0]


def decode_blocks(
    path: Path, start: float | None = None, end: float | None = None
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the result of `decode_audio` in one or more blocks of bounded size."""
    if sound_file := open_sound_file(path):
        with sound_file:
            yield from _decode_sound_file(sound_file, start or 0, end)
    else:
        with open_container(path) as container:
            yield from _decode_container(container, start or 0, end)


def open_sound_file(path: Path) -> soundfile.SoundFile | None:
    """Open `path` with soundfile, or return None if its content is in another format."""
    try:
        return _SequentialSoundFile(path)
    # soundfile raises TypeError for a .raw file, which has no sample rate.
    except (soundfile.SoundFileError, TypeError):
        return None


def open_container(path: Path) -> Any:
    """Open `path` with PyAV, as one of `CONTAINER_FORMATS`."""
    import av

    return av.open(
        path,
        container_options={"format_whitelist": CONTAINER_FORMATS},
    )


def _decode_sound_file(
    sound_file: soundfile.SoundFile, start: float, end: float | None
) -> Iterator[tuple[np.ndarray, int]]:
    sample_rate = sound_file.samplerate
    if start_index := round(start * sample_rate):
        sound_file.seek(start_index)
    end_index = sound_file.frames if end is None else round(end * sample_rate)
    remaining_count = max(0, end_index - start_index)
    while True:
        frame_count = min(remaining_count, BLOCK_FRAME_COUNT)
        block = sound_file.read(frame_count, dtype="float32", always_2d=True)
        yield _average_channels(block), sample_rate
        remaining_count -= frame_count
        if not remaining_count or len(block) < frame_count:
            return


def _decode_container(
    container: Any, start: float, end: float | None
) -> Iterator[tuple[np.ndarray, int]]:
    import av

    stream = container.streams.audio[0]
    frames = container.decode(stream)
    if (frame := next(frames, None)) is None:
        raise EOFError("the audio stream has no frames")
    # Times are relative to the first decoded sample, as in a WAV conversion of the file.
    origin, sample_rate, offset = frame.time or 0, frame.sample_rate, 0
    if start > PREROLL_SECONDS:
        container.seek(int((origin + start - PREROLL_SECONDS) / stream.time_base), stream=stream)
        frames = container.decode(stream)
        if (frame := next(frames, None)) is None:
            raise EOFError(f"the audio stream has no frames at start={start}")
        offset = round((frame.time - origin) * sample_rate)
    start_index = round(start * sample_rate)
    end_index = None if end is None else round(end * sample_rate)
    converter = av.AudioResampler(format="flt")
    for converted in chain.from_iterable(map(converter.resample, chain([frame], frames))):
        block = converted.to_ndarray().reshape(converted.samples, -1)
        stop = None if end_index is None else max(0, end_index - offset)
        yield _average_channels(block[max(0, start_index - offset) : stop]), sample_rate
        offset += len(block)
        if end_index is not None and offset >= end_index:
            return


def _average_channels(block: np.ndarray) -> np.ndarray:
    return block[:, 0] if block.shape[1] == 1 else block.mean(axis=1)
