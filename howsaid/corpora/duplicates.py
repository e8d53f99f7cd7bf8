"""Detection of clips that are copies of one recording, exactly or after processing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from howsaid.audio.clip import Clip
from howsaid.audio.decoding import decode_audio
from howsaid.audio.fingerprints import (
    SAMPLES_PER_MS,
    compute_fingerprint,
    is_same_waveform,
    match_fingerprints,
    resample_for_analysis,
)
from howsaid.audio.silence import is_silent
from howsaid.corpora.audio_index import INDEX_DIRECTORY_NAME, translate_write_errors
from howsaid.corpora.fingerprint_store import read_fingerprints, write_fingerprints
from howsaid.digests import compute_code_digest, compute_digest
from howsaid.integrity import is_intact
from howsaid.storage import read_json, write_json

# Shared audio makes a copy if it covers this fraction of the shorter clip,
MIN_OVERLAP_RATIO = 0.85
# and this fraction of the longer clip's duration or energy.
MIN_RETAINED_RATIO = 0.5
MIN_EXCERPT_SECONDS = 1
OFFSET_BIN_MS = 16
# A pair of anchors scores this minus its Hamming distance. Clips are compared from the minimum sum.
MAX_ANCHOR_SCORE, MIN_CANDIDATE_SCORE = 28, 14
# Bounds the number of waveform comparisons on repetitive synthetic signals.
MAX_REJECTIONS_PER_CLIP = 4


def find_copies[Key, OtherKey](
    clips: Mapping[Key, Clip],
    other_clips: Mapping[OtherKey, Clip],
    cache_directory: Path,
    include_excerpts: bool = False,
) -> list[tuple[Key, OtherKey]]:
    """Return the key of each pair of a clip and another clip that are the same recording.

    Args:
        clips: Clips from the audio index. Digital silence matches nothing.
        other_clips: The clips to compare them with.
        cache_directory: The project's cache, which holds fingerprints and earlier results.
        include_excerpts: Also match clips that share only `MIN_EXCERPT_SECONDS` of audio.
    """
    keys, other_keys = list(clips), list(other_clips)
    groups = find_duplicate_groups(
        [*clips.values(), *other_clips.values()],
        cache_directory / INDEX_DIRECTORY_NAME,
        include_excerpts,
    )
    pairs = {
        pair
        for group in groups
        for pair in product(
            [index for index in group if index < len(keys)],
            [index - len(keys) for index in group if index >= len(keys)],
        )
    }
    return [(keys[index], other_keys[other_index]) for index, other_index in sorted(pairs)]


def find_duplicate_groups(
    clips: list[Clip], index_directory: Path, include_excerpts: bool = False
) -> list[list[int]]:
    """Return groups of indices into `clips`, each of which is one recording.

    Overlap is not transitive, so a segment may be in several groups. The parameters are those of
    `find_copies`, with `index_directory` as the audio index's directory.
    """
    identities = [(clip.digest, str(clip.path), clip.start) for clip in clips]
    code_digest = compute_code_digest(__name__)
    name = f"duplicates-{compute_digest(identities, include_excerpts, code_digest)}.json"
    # A missing or corrupt cache file is rebuilt.
    if is_intact(index_directory / name):
        return read_json(index_directory / name)
    with translate_write_errors(index_directory):
        groups = _search_duplicate_groups(clips, index_directory, include_excerpts)
        write_json(groups, index_directory / name)
    return groups


def _search_duplicate_groups(
    clips: list[Clip], index_directory: Path, include_excerpts: bool
) -> list[list[int]]:
    indices_by_digest = defaultdict(list)
    for index, clip in enumerate(clips):
        indices_by_digest[clip.digest].append(index)
    distinct_clips = [clips[indices_by_digest[digest][0]] for digest in sorted(indices_by_digest)]
    fingerprints = _load_fingerprints(distinct_clips, index_directory)
    digest_groups: list[Collection[str]] = [
        *_group_by_waveform(distinct_clips, fingerprints, include_excerpts),
        *_find_overlapping_segments(clips),
    ]
    groups = (
        sorted(index for digest in digests for index in indices_by_digest[digest])
        for digests in digest_groups
    )
    return sorted(
        group
        for group in groups
        if len(group) > 1 and not is_silent(_decode_clip(clips[group[0]])[0])
    )


def _load_fingerprints(clips: list[Clip], index_directory: Path) -> list[np.ndarray]:
    stored = read_fingerprints({clip.digest for clip in clips}, index_directory)
    computed = {
        clip.digest: compute_fingerprint(_read_for_analysis(clip))
        for clip in clips
        if clip.digest not in stored
    }
    write_fingerprints(computed, index_directory)
    stored |= computed
    return [stored[clip.digest] for clip in clips]


def _group_by_waveform(
    clips: list[Clip], fingerprints: list[np.ndarray], include_excerpts: bool
) -> list[list[str]]:
    """Partition the digests of `clips` into the connected components of verified matches."""
    components = [[index] for index in range(len(clips))]
    rejection_counts: Counter[int] = Counter()
    read_samples = lru_cache(maxsize=8)(_read_for_analysis)
    for first, second, offset_ms in _rank_candidates(fingerprints):
        if (
            components[first] is components[second]
            or max(rejection_counts[first], rejection_counts[second]) >= MAX_REJECTIONS_PER_CLIP
            or not _is_plausible_copy(clips[first], clips[second], offset_ms, include_excerpts)
        ):
            continue
        samples = read_samples(clips[first]), read_samples(clips[second])
        if not _is_verified_copy(*samples, offset_ms * SAMPLES_PER_MS, include_excerpts):
            rejection_counts.update([first, second])
            continue
        smaller, larger = sorted([components[first], components[second]], key=len)
        larger += smaller
        for index in smaller:
            components[index] = larger
    return [
        [clips[member].digest for member in component]
        for index, component in enumerate(components)
        if component[0] == index
    ]


def _rank_candidates(fingerprints: list[np.ndarray]) -> list[list[int]]:
    """Return the two indices and the offset in ms of each candidate pair, best score first."""
    matches = match_fingerprints(fingerprints)
    matches = matches[np.lexsort(matches.T[::-1])]
    bins = np.column_stack([matches[:, :2], (matches[:, 2] + OFFSET_BIN_MS // 2) // OFFSET_BIN_MS])
    _, starts, counts = np.unique(bins, axis=0, return_index=True, return_counts=True)
    scores = np.add.reduceat(MAX_ANCHOR_SCORE - matches[:, 3], starts)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= MIN_CANDIDATE_SCORE)]
    return matches[(starts + counts // 2)[order], :3].tolist()


def _is_plausible_copy(first: Clip, second: Clip, offset_ms: int, include_excerpts: bool) -> bool:
    # Intersecting segments of one file are compared by their times instead.
    if first.path == second.path and _compute_segment_overlap(first, second) > 0:
        return False
    offset = offset_ms / 1000
    overlap = min(first.seconds, offset + second.seconds) - max(0, offset)
    return overlap >= MIN_OVERLAP_RATIO * min(first.seconds, second.seconds) or (
        include_excerpts and overlap >= MIN_EXCERPT_SECONDS
    )


def _is_verified_copy(
    first: np.ndarray, second: np.ndarray, offset: int, include_excerpts: bool
) -> bool:
    """Compare two signals, where `second` starts at sample `offset` of `first`."""
    first_part, second_part = first[max(0, offset) :], second[max(0, -offset) :]
    length = min(len(first_part), len(second_part))
    first_part, second_part = first_part[:length], second_part[:length]
    is_retained = all(
        length >= MIN_RETAINED_RATIO * len(whole)
        or part @ part >= MIN_RETAINED_RATIO * (whole @ whole)
        for whole, part in [(first, first_part), (second, second_part)]
    )
    return (is_retained or include_excerpts) and is_same_waveform(first_part, second_part)


def _find_overlapping_segments(clips: list[Clip]) -> set[frozenset[str]]:
    """Return the digests of segment pairs that share `MIN_OVERLAP_RATIO` of each one's time."""
    segments_by_path = defaultdict(set)
    for clip in clips:
        segments_by_path[clip.path].add(clip)
    return {
        frozenset([first.digest, second.digest])
        for segments in segments_by_path.values()
        for first, second in _iterate_overlapping_pairs(segments)
        if first.digest != second.digest
    }


def _iterate_overlapping_pairs(clips: Collection[Clip]) -> Iterator[tuple[Clip, Clip]]:
    segments = sorted(clips, key=lambda clip: clip.start or 0)
    for index, first in enumerate(segments):
        max_start = (first.start or 0) + (1 - MIN_OVERLAP_RATIO) * first.seconds
        for other_index in range(index + 1, len(segments)):
            second = segments[other_index]
            if (second.start or 0) > max_start:
                break
            min_overlap = MIN_OVERLAP_RATIO * max(first.seconds, second.seconds)
            if _compute_segment_overlap(first, second) >= min_overlap:
                yield first, second


def _compute_segment_overlap(first: Clip, second: Clip) -> float:
    first_start, second_start = first.start or 0, second.start or 0
    end = min(first_start + first.seconds, second_start + second.seconds)
    return end - max(first_start, second_start)


def _decode_clip(clip: Clip) -> tuple[np.ndarray, int]:
    return decode_audio(clip.path, clip.start, clip.end)


def _read_for_analysis(clip: Clip) -> np.ndarray:
    return resample_for_analysis(*_decode_clip(clip))
