"""Detection of audio files that are unreadable, truncated or not audio."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile

from howsaid.audio.decoding import open_container, open_sound_file
from howsaid.digests import get_file_fingerprint
from howsaid.errors import UserError

LFS_POINTER_PREFIX = b"version https://git-lfs"
DECLARED_SIZE = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")
# A program that writes to a pipe declares a placeholder size near 2 or 4 GiB.
PLACEHOLDER_SIZE = 0x7F000000
PLACEHOLDER_FRAME_COUNT = 2**62
# Container timestamps include the encoder's delay and padding.
CONTAINER_TOLERANCE_SECONDS = 0.3
TRUNCATED = "the file is truncated"


class AudioValidationError(UserError):
    """An audio file or segment that cannot be used, for the given `reason`."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}.")
        self.reason = reason


class AudioHeader(NamedTuple):
    seconds: float
    tolerance_seconds: float
    """The amount by which an intact file's decoded duration may be less than `seconds`."""


def read_header(path: Path) -> AudioHeader:
    """Return the duration of `path` without decoding it, or raise AudioValidationError."""
    if not path.is_file():
        raise AudioValidationError(
            path, "it is not a file" if path.exists() else "the file is missing"
        )
    if not os.access(path, os.R_OK):
        raise AudioValidationError(path, "there is no permission to read it")
    with path.open("rb") as file:
        prefix = file.read(1024)
    if not prefix:
        raise AudioValidationError(path, "the file is empty (0 bytes)")
    if prefix.startswith(LFS_POINTER_PREFIX):
        raise AudioValidationError(
            path, "it is a Git LFS pointer, not audio; run `git lfs pull` in its repository"
        )
    with translate_decoder_errors(path):
        if sound_file := open_sound_file(path):
            with sound_file:
                return _read_sound_file_header(path, sound_file, prefix)
        return _read_container_header(path, get_file_fingerprint(path))


@contextmanager
def translate_decoder_errors(path: Path) -> Iterator[None]:
    """Raise AudioValidationError for any error of soundfile or PyAV on `path`."""
    try:
        yield
    except Exception as error:
        import av

        if not isinstance(error, soundfile.SoundFileError | av.FFmpegError | EOFError | ValueError):
            raise
        raise AudioValidationError(
            path, "it cannot be decoded: the file is truncated, corrupt or in no supported format"
        ) from error


def require_finite_samples(path: Path, samples: np.ndarray) -> None:
    """Raise AudioValidationError if the `samples` of `path` contain NaN or infinity."""
    if not np.isfinite(samples).all():
        raise AudioValidationError(path, "it contains NaN or infinite samples")


def require_duration(path: Path, decoded_seconds: float, min_seconds: float) -> None:
    """Raise AudioValidationError if `decoded_seconds` is zero or less than `min_seconds`."""
    if not decoded_seconds:
        raise AudioValidationError(path, "it contains no samples")
    if decoded_seconds < min_seconds:
        raise AudioValidationError(path, TRUNCATED)


def _read_sound_file_header(
    path: Path, sound_file: soundfile.SoundFile, prefix: bytes
) -> AudioHeader:
    if sound_file.frames > PLACEHOLDER_FRAME_COUNT:
        raise AudioValidationError(path, "its header does not state its length; encode it again")
    # libsndfile does not check the length that a SPHERE header declares.
    sphere_count = sound_file.format == "NIST" and re.search(rb"sample_count -i (\d+)", prefix)
    if _is_truncation_logged(sound_file.extra_info) or (
        sphere_count and sound_file.frames < int(sphere_count[1])
    ):
        raise AudioValidationError(path, TRUNCATED)
    seconds = sound_file.frames / sound_file.samplerate
    # The duration of an MP3 without an index is an estimate.
    return AudioHeader(seconds, 0.1 * seconds + 0.1 if sound_file.format == "MP3" else 0.01)


def _is_truncation_logged(log: str) -> bool:
    """Search libsndfile's `log`, its only report of a file that ends early."""
    if "Junk after the last page" in log:
        return True
    sizes = DECLARED_SIZE.search(log)
    # Some writers count a padding byte that they do not write.
    return bool(sizes and int(sizes[2]) + 1 < int(sizes[1]) < PLACEHOLDER_SIZE)


@lru_cache(maxsize=256)
def _read_container_header(path: Path, _file_fingerprint: str) -> AudioHeader:
    """Measure the duration from the packets, since AAC, AMR and streamed WebM declare none."""
    with open_container(path) as container:
        if not container.streams.audio:
            raise AudioValidationError(path, "it has no audio stream")
        stream = container.streams.audio[0]
        declared_end = _get_declared_end(container, stream)
        start, end = None, 0
        for packet in container.demux(stream):
            if packet.pts is not None:
                start = max(packet.pts, 0) if start is None else start
                end = max(end, packet.pts + (packet.duration or 0))
        if end * stream.time_base < declared_end - CONTAINER_TOLERANCE_SECONDS:
            raise AudioValidationError(path, TRUNCATED)
        seconds = float((end - (start or 0)) * stream.time_base)
    # A recorder that drops packets leaves gaps in the timestamps.
    return AudioHeader(seconds, 0.1 * seconds + CONTAINER_TOLERANCE_SECONDS)


def _get_declared_end(container: Any, stream: Any) -> float:
    """Return the end time that an MP4 or WebM header declares for `stream`, or 0."""
    if "mp4" in container.format.name and stream.duration:
        return float(stream.duration * stream.time_base)
    if "webm" in container.format.name and len(container.streams) == 1:
        return (container.duration or 0) / 1e6
    return 0
