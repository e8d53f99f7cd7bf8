"""The arrays that speech and text encoders yield."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from howsaid.features.base import Arrays
from howsaid.features.frozen import PretrainedExtractor


@dataclass
class Encoder(PretrainedExtractor):
    """The base class of frozen encoders. All float arrays are float16.

    `layers` has one row per hidden state, from the embeddings to the last layer. `steps` is the
    sequence of one hidden state. With `frozen_layer_count`, `steps` is replaced by `states`, the
    input of the layer with that index, and `chunk_lengths`, the number of its rows in each chunk.
    """

    frozen_layer_count: int | None = None

    def select_sequence_index(self, layer_count: int) -> int:
        """Return the index of the hidden state whose sequence is stored, given `layer_count`."""
        if self.frozen_layer_count is None:
            return round(2 * layer_count / 3)
        return self.frozen_layer_count

    def build_arrays(self, layers: Tensor, chunks: Sequence[Tensor], stride: int = 1) -> Arrays:
        """Return one item's arrays.

        Args:
            layers: The statistics of each hidden state.
            chunks: The stored hidden state, as (frames, width) for each chunk.
            stride: The number of frames that are averaged to one row of `steps`.
        """
        arrays, frames = {"layers": _convert_to_float16(layers)}, torch.cat(list(chunks)).float()
        if self.frozen_layer_count is None:
            steps = avg_pool1d(frames.T, stride, ceil_mode=True).T
            return arrays | {"steps": _convert_to_float16(steps)}
        lengths = np.array([[len(chunk)] for chunk in chunks], np.int32)
        return arrays | {"states": _convert_to_float16(frames), "chunk_lengths": lengths}


def _convert_to_float16(values: Tensor) -> np.ndarray:
    limit = torch.finfo(torch.float16).max
    return values.clamp(-limit, limit).to("cpu", torch.float16).contiguous().numpy()
