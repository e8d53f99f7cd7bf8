"""Transformed clips for augmentation and robustness tests. Draws depend on clip content alone."""

import math
import random
from collections.abc import Callable, Mapping
from itertools import accumulate
from pathlib import Path

from howsaid.audio.clip import Clip, Transform
from howsaid.audio.transforms import AdditiveNoise, Reverberation, SpeedChange, transform_clip
from howsaid.audio.validation import AudioValidationError, read_header
from howsaid.config.augmentation import WHITE_NOISE, AugmentationSettings, RobustnessSettings
from howsaid.corpora.audio_index import INDEX_DIRECTORY_NAME, AudioIndex, Source, build_audio_index
from howsaid.corpora.duplicates import find_copies
from howsaid.corpora.paths import find_files, make_absolute_path
from howsaid.digests import compute_code_digest, compute_digest
from howsaid.errors import UserError, format_list

# Longer noise recordings are split, so that mixing one clip decodes a bounded amount.
MAX_SEGMENT_SECONDS = 30
# A segment 40 dB below its recording's loudest segment is a pause.
MIN_SEGMENT_POWER_RATIO = 1e-4
NOISE_KEY = "augmentation.noise.path"


def augment_clips(
    clips: Mapping[str, Clip], settings: AugmentationSettings, cache_directory: Path
) -> list[dict[str, Clip]]:
    """Return `settings.copy_count` mappings, each with a transformed copy of every clip.

    Args:
        clips: The original clips, by utterance id.
        settings: The transforms, which apply in the order speed, reverb, noise.
        cache_directory: Holds the index of the noise recordings and impulse responses.
    """
    noise, speeds = settings.noise, settings.speed or [1]
    draw_recording = noise and _create_noise_sampler(noise.path, NOISE_KEY, cache_directory)
    responses = settings.reverb and _list_impulse_responses(settings.reverb.path, cache_directory)
    copies: list[dict[str, Clip]] = [{} for _ in range(settings.copy_count)]
    for id_, clip in clips.items():
        generator = random.Random(f"augmentation {clip.digest}")
        # Consecutive copies cycle through the speeds and rooms from a random start.
        speed_offset, response_offset = generator.getrandbits(32), generator.getrandbits(32)
        for copy_index, copy in enumerate(copies):
            transforms: list[Transform] = []
            if (speed := speeds[(speed_offset + copy_index) % len(speeds)]) != 1:
                transforms.append(SpeedChange(speed))
            if responses:
                response = responses[(response_offset + copy_index) % len(responses)]
                transforms.append(Reverberation(response))
            if noise and draw_recording:
                snr_db = generator.uniform(noise.snr_db.min, noise.snr_db.max)
                recording, seed = draw_recording(generator), generator.getrandbits(64)
                transforms.append(AdditiveNoise(recording, snr_db, seed))
            copy[id_] = transform_clip(clip, *transforms)
    return copies


def add_test_noise(
    clips: Mapping[str, Clip], settings: RobustnessSettings, cache_directory: Path
) -> dict[tuple[str, float], dict[str, Clip]]:
    """Return a noisy version of `clips` for each source name and SNR in `settings`.

    All SNRs of one clip and source share the same noise excerpt.

    Args:
        clips: The clean clips, by utterance id.
        settings: The noise sources and SNRs.
        cache_directory: Holds the index of the noise recordings.
    """
    conditions: dict[tuple[str, float], dict[str, Clip]] = {}
    for name, path in settings.sources.items():
        draw_recording = _create_noise_sampler(path, f"robustness.sources.{name}", cache_directory)
        draws = {}
        for id_, clip in clips.items():
            generator = random.Random(f"robustness {clip.digest}")
            draws[id_] = draw_recording(generator), generator.getrandbits(64)
        for snr_db in settings.snr_db:
            conditions[name, float(snr_db)] = {
                id_: transform_clip(clips[id_], AdditiveNoise(recording, snr_db, seed))
                for id_, (recording, seed) in draws.items()
            }
    return conditions


def require_disjoint_noise(
    augmentation: AugmentationSettings | None,
    robustness: RobustnessSettings | None,
    cache_directory: Path,
) -> None:
    """Raise UserError if a noise recording of `augmentation` is also in `robustness`, by content.

    Processed copies and excerpts count.
    White noise may serve both, because its draws are independent.
    """
    if not (augmentation and augmentation.noise and robustness):
        return
    if augmentation.noise.path == WHITE_NOISE:
        return
    training_segments = _list_noise_segments(augmentation.noise.path, NOISE_KEY, cache_directory)
    for name, path in robustness.sources.items():
        if path == WHITE_NOISE:
            continue
        key = f"robustness.sources.{name}"
        test_segments = _list_noise_segments(path, key, cache_directory)
        copies = find_copies(
            dict(enumerate(test_segments)),
            dict(enumerate(training_segments)),
            cache_directory,
            include_excerpts=True,
        )
        pairs = {f"{test_segments[i].path} = {training_segments[j].path}" for i, j in copies}
        if pairs:
            raise UserError(
                f"{key} and {NOISE_KEY} contain the same noise recording, so the test noise would "
                f"be trained on: {format_list(sorted(pairs), limit=5)}. Remove it from one of them."
            )


def _create_noise_sampler(
    path: Path, key: str, cache_directory: Path
) -> Callable[[random.Random], Clip | None]:
    """Return a function that draws a noise segment, with probability proportional to duration."""
    if path == WHITE_NOISE:
        return lambda _: None
    segments = _list_noise_segments(path, key, cache_directory)
    cumulative_seconds = list(accumulate(segment.seconds for segment in segments))
    return lambda generator: generator.choices(segments, cum_weights=cumulative_seconds)[0]


def _list_noise_segments(path: Path, key: str, cache_directory: Path) -> list[Clip]:
    sources = [source for file in _list_files(path, key) for source in _split_recording(file)]
    index = _index_sources(sources, path, key, cache_directory)
    max_powers: dict[Path, float] = {}
    for clip in index.clips.values():
        max_powers[clip.path] = max(max_powers.get(clip.path, 0), index.powers[clip.digest])
    return [
        clip
        for clip in _list_distinct_clips(index)
        if index.powers[clip.digest] >= MIN_SEGMENT_POWER_RATIO * max_powers[clip.path]
    ]


def _list_impulse_responses(path: Path, cache_directory: Path) -> list[Clip]:
    key = "augmentation.reverb.path"
    sources = [Source(str(file)) for file in _list_files(path, key)]
    return _list_distinct_clips(_index_sources(sources, path, key, cache_directory))


def _list_files(path: Path, key: str) -> list[Path]:
    path = make_absolute_path(path)
    if not path.exists():
        raise UserError(f"{key}: {path} does not exist. Name an audio file or a directory.")
    files = [path / name for name in find_files(path)] if path.is_dir() else [path]
    if not files:
        raise UserError(f"{key}: the directory {path} contains no audio file.")
    return files


def _split_recording(path: Path) -> list[Source]:
    """Split `path` into equal segments of at most `MAX_SEGMENT_SECONDS`."""
    try:
        header = read_header(path)
    except AudioValidationError:
        # The index reports this error together with those of the other files.
        return [Source(str(path))]
    if header.seconds <= MAX_SEGMENT_SECONDS:
        return [Source(str(path))]
    # The file may end anywhere within the header's tolerance.
    seconds = header.seconds - header.tolerance_seconds
    count = math.ceil(seconds / MAX_SEGMENT_SECONDS)
    return [
        Source(str(path), seconds * index / count, seconds * (index + 1) / count)
        for index in range(count)
    ]


def _index_sources(sources: list[Source], path: Path, key: str, cache: Path) -> AudioIndex:
    name = compute_digest(
        make_absolute_path(path), compute_code_digest("howsaid.corpora.audio_index")
    )
    index = build_audio_index(sources, cache / INDEX_DIRECTORY_NAME / f"{name}.json")
    if index.errors:
        messages = list(dict.fromkeys(map(str, index.errors.values())))
        raise UserError(f"{key}: {format_list(messages, limit=5)}")
    if all(clip.digest in index.silent_digests for clip in index.clips.values()):
        raise UserError(f"{key}: {path} contains only digital silence.")
    return index


def _list_distinct_clips(index: AudioIndex) -> list[Clip]:
    """Return the non-silent clips in digest order, so that file names do not affect the draws."""
    clips = {clip.digest: clip for clip in index.clips.values()}
    return [clips[digest] for digest in sorted(clips.keys() - index.silent_digests)]
