"""A frozen speech encoder's hidden states, computed on the real frames of each clip."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from howsaid.audio.clip import SAMPLE_RATE, Clip, read_audio
from howsaid.features.base import Arrays, InputType
from howsaid.features.encoder import Encoder
from howsaid.features.frozen import group_clips, split_into_chunks
from howsaid.features.speech_networks import SpeechNetwork, load_speech_network

FRAMES_PER_STEP = 4
BATCH_SECONDS = {"cpu": 20, "cuda": 240}
# A frame is silent if it is this far below the clip's loudest, and also below the absolute level.
SILENCE_RANGE_DB, SILENCE_DBFS = 40, -50
FRAME_SAMPLES, MARGIN_FRAMES = SAMPLE_RATE // 50, 5


@dataclass
class SpeechEncoder(Encoder):
    """A row of `layers` is the mean and then the std over time. `steps` has a row per 80 ms."""

    input_type: ClassVar[InputType] = "audio"
    trims_silence: bool = False

    def extract_features(self, items: Sequence[Clip], device: str) -> Iterator[Arrays]:
        """Yield the arrays of each of the clips `items`, computed on `device`."""
        network = self.load_once(partial(load_speech_network, self), device)
        encode_batch = partial(self._encode_batch, network)
        return self.map_batches(encode_batch, group_clips(items, BATCH_SECONDS[device]))

    def _encode_batch(self, network: SpeechNetwork, clips: list[Clip]) -> Iterator[Arrays]:
        waveforms = map(read_audio, clips)
        if self.trims_silence:
            waveforms = map(trim_silence, waveforms)
        clip_chunks = list(map(split_into_chunks, waveforms))
        sequence_index = self.select_sequence_index(network.network.config.num_hidden_layers)
        all_chunks = [chunk for chunks in clip_chunks for chunk in chunks]
        statistics: list[Tensor] = []
        sequences: list[Tensor] = []
        # A long clip runs chunk by chunk, which bounds the memory of the activations.
        for group in batched(all_chunks, len(clips), strict=False):
            by_layer = []
            for index, states in enumerate(network.compute_hidden_states(group)):
                by_layer.append(torch.stack([_compute_moments(state) for state in states]))
                if index == sequence_index:
                    sequences += states
            statistics += torch.stack(by_layer, dim=1)
        stop = 0
        for chunks in clip_chunks:
            start, stop = stop, stop + len(chunks)
            layers = _merge_moments(statistics[start:stop], sequences[start:stop])
            yield self.build_arrays(layers, sequences[start:stop], FRAMES_PER_STEP)


def trim_silence(samples: np.ndarray) -> np.ndarray:
    """Remove the leading and trailing silence of `samples`, apart from a margin of 0.1 seconds.

    >>> len(trim_silence(np.pad(np.sin(np.arange(SAMPLE_RATE)), SAMPLE_RATE))) / SAMPLE_RATE
    1.2
    """
    if not (frame_count := len(samples) // FRAME_SAMPLES):
        return samples
    powers = samples[: frame_count * FRAME_SAMPLES].reshape(frame_count, -1).var(axis=1)
    threshold = min(powers.max() * 10 ** (-SILENCE_RANGE_DB / 10), 10 ** (SILENCE_DBFS / 10))
    first, last = np.flatnonzero(powers >= threshold)[[0, -1]]
    start, stop = max(first - MARGIN_FRAMES, 0), last + 1 + MARGIN_FRAMES
    return samples[start * FRAME_SAMPLES : stop * FRAME_SAMPLES]


def _compute_moments(frames: Tensor) -> Tensor:
    """Return the mean and the variance of `frames` over time, as (2, width)."""
    frames = frames.float()
    mean = frames.mean(dim=0)
    return torch.stack([mean, (frames - mean).square_().mean(dim=0)])


def _merge_moments(moments: list[Tensor], chunks: list[Tensor]) -> Tensor:
    """Return (layers, 2 * width) means and stds from each chunk's (layers, 2, width) moments."""
    means, variances = torch.stack(moments).unbind(dim=2)
    lengths = means.new_tensor([len(chunk) for chunk in chunks])[:, None, None]
    weights = lengths / lengths.sum()
    mean = (weights * means).sum(dim=0)
    variance = (weights * (variances + (means - mean).square())).sum(dim=0)
    return torch.cat([mean, variance.sqrt()], dim=1)
