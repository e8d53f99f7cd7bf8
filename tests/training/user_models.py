"""Modules as users write them, loaded by reference."""

import random

import numpy as np
import torch
from torch import nn


class StatefulModel(nn.Module):
    """Has dropout, batch norm, buffers, and tied, frozen, unused, lazy and sparse parameters."""

    def __init__(self, input_sizes, output_size, widths, note=None):
        super().__init__()
        width = widths.pop()
        self.gru = nn.GRU(input_sizes["lexical"], width, batch_first=True)
        self.hidden = nn.Sequential(
            nn.Linear(width, width), nn.BatchNorm1d(width), nn.Dropout(0.3), nn.Linear(width, width)
        )
        self.hidden[3].weight = self.hidden[0].weight
        self.frozen = nn.Linear(width, width).requires_grad_(False)
        self.unused = nn.Linear(1, 1)
        self.length_embedding = nn.Embedding(10, width, sparse=True)
        self.output = nn.LazyLinear(output_size)
        self.register_buffer("projection", torch.randn(width, width), persistent=False)
        self.register_buffer("gain", torch.rand(width).bfloat16())

    def forward(self, batch):
        values, mask = batch.pop("lexical").to_padded()
        if self.training:
            values += 0.01 * random.random() * np.random.rand()
        means = (self.gru(values)[0] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        features = self.hidden(means + self.length_embedding(mask.sum(1)))
        return self.output(self.frozen(features) @ self.projection * self.gain)


class FaultyModel(nn.Module):
    def __init__(self, input_sizes, output_size, fault):
        super().__init__()
        self.fault, self.output = fault, nn.Linear(input_sizes["lexical"], output_size)
        if fault == "constructor":
            raise KeyError("no such layer")

    def forward(self, batch):
        outputs = self.output(batch["lexical"].compute_mean())
        match self.fault:
            case "shape":
                return outputs[:, :1]
            case "tuple":
                return outputs, outputs
            case "nan":
                return outputs * torch.nan
            case "evaluation_nan":
                return outputs if self.training else outputs * torch.nan
            case "detached":
                return outputs.detach()
            case "exception":
                return outputs @ outputs
        return outputs


class PlainClass:
    def __init__(self, input_sizes, output_size):
        self.output_size = output_size
