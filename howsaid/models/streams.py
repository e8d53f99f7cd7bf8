"""Streams: modules that map one modality's input to states of width 2 × gru_width."""

from torch import nn

from howsaid.models import functional
from howsaid.models.batch import SequenceBatch
from howsaid.models.layers import BidirectionalGRU, PooledConvolution, create_glorot_weight

CONVOLUTION_COUNT = 5


def _create_grus(input_size: int, layer_count: int, width: int) -> dict[str, nn.Module]:
    return {
        f"gru{index}": BidirectionalGRU(2 * width if index else input_size, width)
        for index in range(layer_count)
    }


class RecurrentStream(nn.Sequential):
    """Bidirectional GRUs."""

    def __init__(self, input_size: int, gru_layers: int, gru_width: int) -> None:
        super().__init__()
        for name, layer in _create_grus(input_size, gru_layers, gru_width).items():
            self.add_module(name, layer)


class FilterbankStream(nn.Sequential):
    """Five pooled convolutions, then bidirectional GRUs."""

    length_multiple = 2**CONVOLUTION_COUNT

    def __init__(self, input_size: int, conv_kernels: int, gru_layers: int, gru_width: int) -> None:
        super().__init__()
        for index in range(CONVOLUTION_COUNT):
            channel_count = conv_kernels if index else input_size
            self.add_module(f"conv{index}", PooledConvolution(channel_count, conv_kernels))
        for name, layer in _create_grus(conv_kernels, gru_layers, gru_width).items():
            self.add_module(name, layer)

    def forward(self, frames: SequenceBatch) -> SequenceBatch:
        return super().forward(frames.pad_to_multiple(self.length_multiple))


class ProjectionStream(nn.Module):
    """A projection of each step, with tanh."""

    def __init__(self, input_size: int, gru_width: int) -> None:
        super().__init__()
        self.weight = create_glorot_weight(input_size, 2 * gru_width)
        self.bias = nn.Parameter(self.weight.new_zeros(2 * gru_width))

    def forward(self, steps: SequenceBatch) -> SequenceBatch:
        projected = functional.apply_linear(steps.values, self.weight, self.bias)
        return SequenceBatch(projected.tanh(), steps.layout)
