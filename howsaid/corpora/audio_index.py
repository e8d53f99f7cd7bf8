"""The audio index: each recording is decoded once, validated, hashed and fingerprinted."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from howsaid.audio.clip import Clip, compute_sample_digest
from howsaid.audio.decoding import decode_audio
from howsaid.audio.fingerprints import ANCHOR_DTYPE, compute_fingerprint, resample_for_analysis
from howsaid.audio.silence import is_silent
from howsaid.audio.validation import (
    AudioValidationError,
    read_header,
    require_duration,
    require_finite_samples,
    translate_decoder_errors,
)
from howsaid.cores import count_usable_cores
from howsaid.corpora.fingerprint_store import write_fingerprints
from howsaid.corpora.paths import make_absolute_path
from howsaid.digests import get_file_fingerprint
from howsaid.errors import UserError
from howsaid.integrity import is_intact
from howsaid.storage import read_json, write_json

INDEX_DIRECTORY_NAME = "survey"
MAX_SECONDS = 600
# Annotation tools round times, so a segment may end this far past its recording.
END_TOLERANCE_SECONDS = 0.1
MAX_THREAD_COUNT = 8


class Source(NamedTuple):
    """A file, or its segment from `start` to `end` in seconds."""

    file: str
    start: float | None = None
    end: float | None = None


class IndexEntry(NamedTuple):
    seconds: float
    digest: str
    is_silent: bool
    power: float


class Analysis(NamedTuple):
    entry: IndexEntry
    fingerprint: np.ndarray


class DurationLimitError(AudioValidationError):
    """A recording or segment that is longer than `MAX_SECONDS`."""


@dataclass
class AudioIndex:
    clips: dict[Source, Clip] = field(default_factory=dict)
    errors: dict[Source, AudioValidationError] = field(default_factory=dict)
    silent_digests: set[str] = field(default_factory=set)
    """The digests of clips that are digital silence."""
    powers: dict[str, float] = field(default_factory=dict)
    """The variance of each clip's samples, by digest."""


def index_audio_files(paths: list[Path]) -> list[Clip]:
    """Return a clip for each of `paths`, or raise a UserError that names every invalid file."""
    sources = [Source(str(make_absolute_path(path))) for path in paths]
    index = build_audio_index(sources)
    if index.errors:
        raise UserError(*map(str, index.errors.values()))
    return [index.clips[source] for source in sources]


def build_audio_index(sources: list[Source], cache_path: Path | None = None) -> AudioIndex:
    """Index `sources`, decoding only those that the file at `cache_path` lacks, and update it.

    Errors are not cached, because a file server's may be transient.
    """
    index = AudioIndex()
    paths = {file: Path(file) for file, _, _ in sources}
    keys = {}
    for source in sources:
        file, start, end = source
        try:
            keys[source] = f"{file}|{get_file_fingerprint(paths[file])}|{start}|{end}"
        except OSError as error:
            index.errors[source] = _translate_os_error(paths[file], error)
    cached_entries = _read_entries(cache_path)
    entries = {key: cached_entries[key] for key in keys.values() if key in cached_entries}
    fingerprints = {}
    try:
        missing_sources = [source for source, key in keys.items() if key not in entries]
        for source, result in _analyze_sources(missing_sources):
            if isinstance(result, AudioValidationError):
                index.errors[source] = result
            else:
                entries[keys[source]] = result.entry
                fingerprints[result.entry.digest] = result.fingerprint
    finally:
        if cache_path and fingerprints:
            with translate_write_errors(cache_path.parent):
                write_fingerprints(fingerprints, cache_path.parent)
                write_json(entries, cache_path)
    for source, key in keys.items():
        if entry := entries.get(key):
            file, start, end = source
            index.clips[source] = Clip(paths[file], start, end, entry.seconds, entry.digest)
            index.powers[entry.digest] = entry.power
            if entry.is_silent:
                index.silent_digests.add(entry.digest)
    return index


@contextmanager
def translate_write_errors(index_directory: Path) -> Iterator[None]:
    """Raise UserError for an OSError from writing to `index_directory`."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{index_directory} cannot be written: {error.strerror}. "
            "Set `cache` to a writable directory with free space."
        ) from None


def _translate_os_error(path: Path, error: OSError) -> AudioValidationError:
    if isinstance(error, FileNotFoundError):
        return AudioValidationError(path, "the file is missing")
    return AudioValidationError(path, f"the file cannot be opened ({error.strerror})")


def _read_entries(cache_path: Path | None) -> dict[str, IndexEntry]:
    # A missing or corrupt cache file is rebuilt.
    with suppress(OSError, ValueError, TypeError, AttributeError):
        if cache_path and is_intact(cache_path):
            return {key: IndexEntry(*fields) for key, fields in read_json(cache_path).items()}
    return {}


def _analyze_sources(
    sources: list[Source],
) -> Iterator[tuple[Source, Analysis | AudioValidationError]]:
    def try_analyze_source(source: Source) -> Analysis | AudioValidationError:
        try:
            return _analyze_source(Path(source.file), source.start, source.end)
        except AudioValidationError as error:
            # The traceback would keep the decoded samples in memory.
            return type(error)(Path(source.file), error.reason)
        except OSError as error:
            return _translate_os_error(Path(source.file), error)

    if not sources:
        return
    pool = ThreadPoolExecutor(min(count_usable_cores(), MAX_THREAD_COUNT))
    try:
        results = zip(sources, pool.map(try_analyze_source, sources, buffersize=256), strict=True)
        yield from tqdm(
            results, "Reading recordings", len(sources), leave=False, disable=None, delay=1
        )
    finally:
        pool.shutdown(cancel_futures=True)


def _analyze_source(path: Path, start: float | None, end: float | None) -> Analysis:
    header = read_header(path)
    if (start and start >= header.seconds) or (end or 0) > header.seconds + END_TOLERANCE_SECONDS:
        raise AudioValidationError(
            path,
            f"the segment exceeds the recording's end at {header.seconds:.2f} s; "
            "`start` and `end` are in seconds unless `time_unit` is set",
        )
    expected_seconds = min(end or header.seconds, header.seconds) - (start or 0)
    if expected_seconds > MAX_SECONDS:
        raise DurationLimitError(
            path,
            f"its duration of {expected_seconds:,.0f} s exceeds the limit of {MAX_SECONDS} s for "
            "one utterance; split it into utterances with a table's `start` and `end` columns",
        )
    with translate_decoder_errors(path):
        samples, sample_rate = decode_audio(path, start, end)
    seconds = len(samples) / sample_rate
    require_duration(path, seconds, expected_seconds - header.tolerance_seconds)
    require_finite_samples(path, samples)
    digest = compute_sample_digest(samples, sample_rate)
    entry = IndexEntry(seconds, digest, is_silent(samples), float(samples.var(dtype=float)))
    if entry.is_silent:
        return Analysis(entry, np.empty(0, ANCHOR_DTYPE))
    return Analysis(entry, compute_fingerprint(resample_for_analysis(samples, sample_rate)))
