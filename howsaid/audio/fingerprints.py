"""Acoustic fingerprints, which survive gain changes, trimming, resampling and lossy codecs.

A fingerprint is a set of anchors at the maxima of the energy envelope, so it needs no frame
alignment. Each anchor has a 128-bit SimHash of the spectral changes around it. Similar hashes only
nominate a pair of clips; `is_same_waveform` decides.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

# Telephone bandwidth, which every resampled copy retains.
ANALYSIS_RATE = 8000
MIN_HZ, MAX_HZ = 100, 3400
SAMPLES_PER_MS = ANALYSIS_RATE // 1000
ENVELOPE_WINDOW_MS = 41
MIN_ANCHOR_DISTANCE_MS = 20
MIN_ANCHOR_COUNT, ANCHORS_PER_SECOND = 32, 4
FRAME_LENGTH = 512
FRAME_OFFSETS = SAMPLES_PER_MS * np.array([-48, -24, 0, 24, 48])
BAND_COUNT = 32
# Power 40 dB below an anchor's strongest band is mostly codec and quantization noise.
FLOOR_POWER_RATIO = 1e-4
# The RMS change in log power below which an anchor is stationary and identifies nothing.
MIN_SPECTRAL_CHANGE = 0.05
HASH_BYTE_COUNT = 16
ANCHOR_DTYPE = np.dtype([("time_ms", "<i4"), ("hash", "u1", HASH_BYTE_COUNT)])

# Anchors are sorted by each rotation of these hash bytes and compared with their neighbors in
# that order (Charikar, 2002), which takes O(n log n) time.
KEY_BYTES = np.array([0, 1, 3, 7])
NEIGHBOR_COUNT = 3
MAX_HAMMING_DISTANCE = 24

COHERENCE_FRAME_LENGTH = 256
COHERENCE_FLOOR_RATIO = 1e-6
MIN_WEIGHTED_COHERENCE = 0.85
MIN_MEDIAN_COHERENCE = 0.6
MAX_LAG_FRAMES = 16
MAX_INCOHERENCE_RATIO = 0.7


def resample_for_analysis(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return mono `samples` at `ANALYSIS_RATE`, without DC offset and with a peak of about 1."""
    centered = samples - samples.mean()
    return soxr.resample(centered / (np.abs(centered).max() or 1), sample_rate, ANALYSIS_RATE, "MQ")


def compute_fingerprint(samples: np.ndarray) -> np.ndarray:
    """Return the anchors of `samples`, at `ANALYSIS_RATE`, as an array of `ANCHOR_DTYPE`."""
    margin = FRAME_OFFSETS[-1] + FRAME_LENGTH // 2
    padded = np.pad(samples, (margin, margin + SAMPLES_PER_MS))
    times_ms = _find_anchor_times(samples)
    frame_starts = (times_ms * SAMPLES_PER_MS + FRAME_OFFSETS[-1])[:, None] + FRAME_OFFSETS
    spectra = _compute_spectra(sliding_window_view(padded, FRAME_LENGTH)[frame_starts])
    edges = np.linspace(0, spectra.shape[-1], BAND_COUNT + 1, endpoint=False).astype(int)
    powers = np.add.reduceat(spectra.real**2 + spectra.imag**2, edges, axis=-1)
    floors = FLOOR_POWER_RATIO * powers.max(axis=(1, 2), keepdims=True) + 1e-30
    changes = np.diff(np.diff(np.log(powers + floors), axis=1), axis=2)
    projection = _create_projection()
    descriptors = changes.reshape(-1, len(projection))
    anchors = np.empty(len(times_ms), ANCHOR_DTYPE)
    anchors["time_ms"] = times_ms
    anchors["hash"] = np.packbits(descriptors @ projection > 0, axis=1)
    return anchors[np.square(descriptors).mean(axis=1) > MIN_SPECTRAL_CHANGE**2]


def match_fingerprints(fingerprints: Sequence[np.ndarray]) -> np.ndarray:
    """Return a row for each pair of similar anchors in two different `fingerprints`.

    The columns are the lower index, the higher index, the time in ms at which the second clip
    starts within the first, and the Hamming distance between the hashes.
    """
    anchors = np.concatenate([np.empty(0, ANCHOR_DTYPE), *fingerprints])
    owners = np.repeat(np.arange(len(fingerprints)), [len(item) for item in fingerprints])
    hashes = np.ascontiguousarray(anchors["hash"])
    pairs = np.empty(0, np.int64)
    for rotation in range(HASH_BYTE_COUNT):
        key_bytes = hashes.take((KEY_BYTES + rotation) % HASH_BYTE_COUNT, axis=1)
        # Sorting keys with the index in their low bits is faster than a stable argsort.
        keys = key_bytes.view(np.int32).ravel().astype(np.int64)
        entries = np.sort(keys << 32 | np.arange(len(anchors)))
        indices = entries & 0xFFFFFFFF
        low, high = (words[indices] for words in hashes.view(np.uint64).T)
        for step in range(1, NEIGHBOR_COUNT + 1):
            distances = np.bitwise_count(low[step:] ^ low[:-step])
            distances += np.bitwise_count(high[step:] ^ high[:-step])
            ranks = np.flatnonzero(distances <= MAX_HAMMING_DISTANCE)
            first, second = np.sort([indices[ranks], indices[ranks + step]], axis=0)
            is_match = owners[first] != owners[second]
            pairs = np.union1d(pairs, first[is_match] << 32 | second[is_match])
    first, second = pairs >> 32, pairs & 0xFFFFFFFF
    offsets_ms = anchors["time_ms"][first] - anchors["time_ms"][second]
    distances = np.bitwise_count(hashes[first] ^ hashes[second]).sum(axis=1, dtype=int)
    return np.column_stack([owners[first], owners[second], offsets_ms, distances])


def is_same_waveform(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two signals differ only by a linear filter and codec noise.

    Both are at `ANALYSIS_RATE`, equally long, and aligned to within a few milliseconds.
    """
    hop = COHERENCE_FRAME_LENGTH // 2
    # Coherence over few frames is high by chance.
    if len(first) < 8 * hop:
        return False
    first_spectra, second_spectra = (
        _compute_spectra(sliding_window_view(samples, COHERENCE_FRAME_LENGTH)[::hop])
        for samples in (first, second)
    )
    weighted, median = _compute_coherences(first_spectra, second_spectra)
    if not (weighted >= MIN_WEIGHTED_COHERENCE and median >= MIN_MEDIAN_COHERENCE):
        return False
    # A steady tone is as coherent at any lag, whereas a copy also shares the original's noise.
    lag = min(MAX_LAG_FRAMES, len(first_spectra) // 3)
    _, lagged_median = _compute_coherences(first_spectra[lag:], second_spectra[:-lag])
    return 1 - median <= MAX_INCOHERENCE_RATIO * (1 - lagged_median)


def _compute_coherences(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the power-weighted and the median coherence of two (frames, bins) spectrograms."""
    cross_power = np.abs((first * second.conj()).sum(axis=0))
    first_power, second_power = (
        np.square(np.abs(spectra)).sum(axis=0, dtype=float) + 1e-30 for spectra in (first, second)
    )
    # Two microphones in one dialogue are coherent in phase, but weight the voices differently.
    weighted = cross_power.sum() / np.sqrt(first_power.sum() * second_power.sum())
    # Two synthetic tones of one pitch are coherent at the harmonics, but not between them.
    is_above_floor = first_power >= COHERENCE_FLOOR_RATIO * first_power.max()
    coherences = (cross_power / np.sqrt(first_power * second_power))[is_above_floor]
    return float(weighted), float(np.median(coherences))


def _find_anchor_times(samples: np.ndarray) -> np.ndarray:
    """Return the times in ms of the highest local maxima of the energy envelope."""
    # Pre-emphasis suppresses the rumble that codecs filter out.
    energies = np.square(samples[1:] - 0.9 * samples[:-1])
    duration_ms = len(energies) // SAMPLES_PER_MS
    if duration_ms <= ENVELOPE_WINDOW_MS:
        return np.empty(0, int)
    energies = np.einsum("ij->i", energies[: duration_ms * SAMPLES_PER_MS].reshape(duration_ms, -1))
    envelope = np.convolve(energies, np.hanning(ENVELOPE_WINDOW_MS), "same")
    times = 1 + np.flatnonzero((envelope[1:-1] > envelope[:-2]) & (envelope[1:-1] >= envelope[2:]))
    radius = MIN_ANCHOR_DISTANCE_MS
    neighborhoods = envelope.take(times[:, None] + np.arange(-radius, radius + 1), mode="clip")
    times = times[envelope[times] >= neighborhoods.max(axis=1)]
    count = max(MIN_ANCHOR_COUNT, ANCHORS_PER_SECOND * duration_ms // 1000)
    return times[np.argsort(envelope[times])[-count:]]


def _compute_spectra(frames: np.ndarray) -> np.ndarray:
    length = frames.shape[-1]
    spectra = np.fft.rfft(frames * np.hanning(length).astype(np.float32))
    return spectra[..., MIN_HZ * length // ANALYSIS_RATE : MAX_HZ * length // ANALYSIS_RATE]


@cache
def _create_projection() -> np.ndarray:
    # RandomState's stream is frozen across NumPy versions, so cached fingerprints stay comparable.
    shape = (len(FRAME_OFFSETS) - 1) * BAND_COUNT, 8 * HASH_BYTE_COUNT
    return np.linalg.qr(np.random.RandomState(0).standard_normal(shape)).Q.astype(np.float32)
