"""Poolings: modules that map the modalities' states to one vector for each utterance."""

import torch
from torch import Tensor, nn

from howsaid.models import functional
from howsaid.models.batch import SequenceBatch
from howsaid.models.layers import create_glorot_weight


def compute_mean(states: SequenceBatch) -> Tensor:
    """Return `states.compute_mean()`, from a kernel if there is one."""
    return functional.compute_means(states.values, states.layout)


class Pooling(nn.Module):
    """The base class. `forward` takes a SequenceBatch of width `input_size` for each modality.

    It returns (..., batch_size, output_size). Axes are counted from the end, because a stack of
    models adds a leading axis to inputs, parameters and buffers.
    """

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.input_size = input_size

    @property
    def output_size(self) -> int:
        return self.input_size


class MeanPooling(Pooling):
    def forward(self, states: SequenceBatch) -> Tensor:
        return compute_mean(states)


class ConcatPooling(Pooling):
    @property
    def output_size(self) -> int:
        return 2 * self.input_size

    def forward(self, acoustic: SequenceBatch, lexical: SequenceBatch) -> Tensor:
        return torch.cat([compute_mean(acoustic), compute_mean(lexical)], -1)


class SumPooling(Pooling):
    def forward(self, acoustic: SequenceBatch, lexical: SequenceBatch) -> Tensor:
        return compute_mean(acoustic) + compute_mean(lexical)


class ProductPooling(Pooling):
    def forward(self, acoustic: SequenceBatch, lexical: SequenceBatch) -> Tensor:
        return compute_mean(acoustic) * compute_mean(lexical)


class OuterProductPooling(Pooling):
    @property
    def output_size(self) -> int:
        return self.input_size**2

    def forward(self, acoustic: SequenceBatch, lexical: SequenceBatch) -> Tensor:
        product = compute_mean(acoustic).unsqueeze(-1) @ compute_mean(lexical).unsqueeze(-2)
        return product.flatten(-2)


class CompactBilinearPooling(Pooling):
    """The count sketch of the outer product: the circular convolution of both sides' sketches."""

    hashes: Tensor
    signs: Tensor

    def __init__(self, input_size: int, cbp_width: int) -> None:
        super().__init__(input_size)
        self.sketch_size = cbp_width
        self.register_buffer("hashes", torch.randint(cbp_width, (2, input_size)))
        self.register_buffer("signs", 2 * torch.randint(2, (2, input_size), dtype=torch.int8) - 1)

    @property
    def output_size(self) -> int:
        return self.sketch_size

    def forward(self, acoustic: SequenceBatch, lexical: SequenceBatch) -> Tensor:
        means = torch.stack([compute_mean(acoustic), compute_mean(lexical)], -3)
        signed = means * self.signs.unsqueeze(-2)
        sketches = signed.new_zeros(*signed.shape[:-1], self.sketch_size)
        sketches = sketches.scatter_add(-1, self.hashes.unsqueeze(-2).expand_as(signed), signed)
        acoustic_spectrum, lexical_spectrum = torch.fft.rfft(sketches).unbind(-3)
        return torch.fft.irfft(acoustic_spectrum * lexical_spectrum, n=self.sketch_size)


class AttentionPooling(Pooling):
    """Each word attends over the acoustic steps: the mean of [word, context, word × context]."""

    def __init__(self, input_size: int) -> None:
        super().__init__(input_size)
        self.query = create_glorot_weight(input_size, input_size)

    @property
    def output_size(self) -> int:
        return 3 * self.input_size

    def forward(self, acoustic: SequenceBatch, lexical: SequenceBatch) -> Tensor:
        keys, key_mask = acoustic.to_padded()
        words, word_mask = lexical.to_padded()
        scaled_query = self.query / self.input_size**0.5
        queries, _ = SequenceBatch(lexical.values @ scaled_query, lexical.layout).to_padded()
        # Not -inf, which would give NaN for the empty sequences that pad a batch.
        scores = torch.where(key_mask.unsqueeze(-2), queries @ keys.mT, torch.finfo(keys.dtype).min)
        context = (scores.softmax(-1) * word_mask.unsqueeze(-1)) @ keys
        sums = torch.cat([words.sum(-2), context.sum(-2), (context * words).sum(-2)], -1)
        return sums / lexical.lengths.clamp(min=1).unsqueeze(-1)
