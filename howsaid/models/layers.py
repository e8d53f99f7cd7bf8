"""Layers whose parameters have the layout of `functional`: outputs along the last axis."""

import math

import torch
from torch import Tensor, nn

from howsaid.models import functional
from howsaid.models.batch import SequenceBatch


def create_he_weight(*shape: int) -> nn.Parameter:
    """Return a weight of `shape` with He initialization, for a layer that precedes a ReLU."""
    weight = torch.empty(math.prod(shape[:-1]), shape[-1])
    # torch.nn.init takes the first axis for the outputs.
    nn.init.kaiming_normal_(weight, mode="fan_out", nonlinearity="relu")
    return nn.Parameter(weight.view(shape))


def create_glorot_weight(input_size: int, output_size: int) -> nn.Parameter:
    """Return an (input_size, output_size) weight with Glorot initialization."""
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(input_size, output_size)))


class Linear(nn.Module):
    """A dense layer with the initial (input_size, output_size) `weight` and a zero bias."""

    def __init__(self, weight: nn.Parameter) -> None:
        super().__init__()
        self.weight = weight
        self.bias = nn.Parameter(torch.zeros(weight.shape[-1]))

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.apply_linear(inputs, self.weight, self.bias)


class PooledConvolution(nn.Module):
    """A convolution of width 2, ReLU and max-pooling by 2, on sequences of even length."""

    def __init__(self, channel_count: int, kernel_count: int) -> None:
        super().__init__()
        self.weight = create_he_weight(2, channel_count, kernel_count)
        self.bias = nn.Parameter(torch.zeros(kernel_count))

    def forward(self, frames: SequenceBatch) -> SequenceBatch:
        layout = frames.layout.downsample_rows(2)
        values = functional.convolve_and_pool(
            frames.values, self.weight, self.bias, layout.has_successor
        )
        return SequenceBatch(values, layout)


class BidirectionalGRU(nn.Module):
    """One layer with the equations of `nn.GRU`, and `width` units in each direction."""

    def __init__(self, input_size: int, width: int) -> None:
        super().__init__()
        input_weights = [create_glorot_weight(input_size, 3 * width).data for _ in range(2)]
        state_weights = [nn.init.orthogonal_(torch.empty(width, 3 * width)) for _ in range(2)]
        self.input_weight = nn.Parameter(torch.cat(input_weights, 1))
        self.input_bias = nn.Parameter(torch.zeros(6 * width))
        self.state_weight = nn.Parameter(torch.stack(state_weights))
        self.state_bias = nn.Parameter(torch.zeros(2, 3 * width))

    def forward(self, steps: SequenceBatch) -> SequenceBatch:
        input_gates = functional.apply_linear(steps.values, self.input_weight, self.input_bias)
        states = functional.run_gru(input_gates, self.state_weight, self.state_bias, steps.layout)
        return SequenceBatch(states, steps.layout)
