"""The network in standard torch.nn layers on padded batches: the reference for FusionModel."""

from types import SimpleNamespace

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn


def create_mask(lengths, max_length):
    return torch.arange(max_length) < lengths[:, None]


def compute_masked_mean(states, lengths):
    return (states * create_mask(lengths, states.shape[1])[..., None]).sum(1) / lengths[:, None]


class ReferenceStream(nn.Module):
    def __init__(self, kind, width, point):
        super().__init__()
        self.kind = kind
        if self.kind == "encoded":
            self.projection = nn.Linear(width, 2 * point.gru_width)
            return
        self.convolutions = nn.ModuleList()
        for _ in range(5 if self.kind == "filterbanks" else 0):
            self.convolutions.append(nn.Conv1d(width, point.conv_kernels, 2))
            width = point.conv_kernels
        self.gru = nn.GRU(
            width, point.gru_width, point.gru_layers, batch_first=True, bidirectional=True
        )

    def forward(self, sequences):
        lengths = torch.tensor([len(sequence) for sequence in sequences])
        steps = rnn.pad_sequence(sequences, batch_first=True)
        if self.kind == "encoded":
            return torch.tanh(self.projection(steps)), lengths
        if self.convolutions:
            lengths = lengths + -lengths % 32
            frames = functional.pad(steps.mT, (0, -steps.shape[1] % 32))
            for convolution in self.convolutions:
                frames = functional.max_pool1d(
                    convolution(functional.pad(frames, (0, 1))), 2
                ).relu()
                lengths = lengths // 2
                frames = frames * create_mask(lengths, frames.shape[2])[:, None]
            steps = frames.mT
        packed = rnn.pack_padded_sequence(steps, lengths, batch_first=True, enforce_sorted=False)
        return rnn.pad_packed_sequence(self.gru(packed)[0], batch_first=True)

    def export_tensors(self, read):
        if self.kind == "encoded":
            return {"weight": read(self.projection.weight).T, "bias": read(self.projection.bias)}
        tensors = {}
        for layer, convolution in enumerate(self.convolutions):
            tensors[f"conv{layer}.weight"] = read(convolution.weight).permute(2, 1, 0)
            tensors[f"conv{layer}.bias"] = read(convolution.bias)
        for layer in range(self.gru.num_layers):
            directions = {
                name: [
                    read(getattr(self.gru, f"{name}_l{layer}{suffix}"))
                    for suffix in ("", "_reverse")
                ]
                for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
            }
            tensors[f"gru{layer}.input_weight"] = torch.cat(directions["weight_ih"]).T
            tensors[f"gru{layer}.input_bias"] = torch.cat(directions["bias_ih"])
            tensors[f"gru{layer}.state_weight"] = torch.stack(directions["weight_hh"]).mT
            tensors[f"gru{layer}.state_bias"] = torch.stack(directions["bias_hh"])
        return tensors


class ReferenceModel(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.method, streams = (spec.component.options[key] for key in ("pooling", "streams"))
        point = SimpleNamespace(**{"cbp_width": None, **spec.hyperparameters})
        self.streams = nn.ModuleDict(
            {
                name: ReferenceStream(kind, spec.input_sizes[name], point)
                for name, kind in streams.items()
            }
        )
        width = 2 * point.gru_width
        self.pooled_width = {
            "concat": 2 * width,
            "outer": width**2,
            "cbp": point.cbp_width,
            "attention": 3 * width,
        }.get(self.method, width)
        if self.method == "cbp":
            self.hashes = torch.randint(point.cbp_width, (2, width))
            self.signs = 2 * torch.randint(2, (2, width), dtype=torch.int8) - 1
        self.query = nn.Linear(width, width, bias=False) if self.method == "attention" else None
        self.dense = nn.Linear(self.pooled_width, point.dense_width) if point.dense_width else None
        self.output = nn.Linear(point.dense_width or self.pooled_width, spec.output_size)

    def forward(self, inputs):
        """Take a list of (steps, width) tensors for each modality."""
        features = self.pool_states([stream(inputs[name]) for name, stream in self.streams.items()])
        return self.output(self.dense(features).relu() if self.dense else features)

    def pool_states(self, states):
        means = [compute_masked_mean(*stream) for stream in states]
        match self.method:
            case "acoustic" | "lexical":
                return means[0]
            case "concat":
                return torch.cat(means, 1)
            case "sum":
                return means[0] + means[1]
            case "product":
                return means[0] * means[1]
            case "outer":
                return torch.einsum("bi,bj->bij", *means).flatten(1)
            case "cbp":
                # The count sketch of the explicit outer product, with no Fourier transform.
                bins = (self.hashes[0][:, None] + self.hashes[1]) % self.pooled_width
                outer = torch.einsum(
                    "bi,bj->bij", means[0] * self.signs[0], means[1] * self.signs[1]
                )
                sketch = torch.zeros(len(outer), self.pooled_width)
                return sketch.index_add(1, bins.flatten(), outer.flatten(1))
            case "attention":
                (keys, key_lengths), (words, word_lengths) = states
                key_mask = create_mask(key_lengths, keys.shape[1])[:, None]
                context = functional.scaled_dot_product_attention(
                    self.query(words), keys, keys, key_mask
                )
                return compute_masked_mean(
                    torch.cat([words, context, words * context], 2), word_lengths
                )

    def export_tensors(self, read):
        """Return `read` of each parameter, with FusionModel's names and layout."""
        tensors = {
            f"{modality}.{name}": value
            for modality, stream in self.streams.items()
            for name, value in stream.export_tensors(read).items()
        }
        if self.query:
            tensors["pooling.query"] = read(self.query.weight).T
        for name, layer in {"dense": self.dense, "output": self.output}.items():
            if layer:
                tensors |= {
                    f"{name}.weight": read(layer.weight).T,
                    f"{name}.bias": read(layer.bias),
                }
        return tensors

    def export_weights(self):
        tensors = {
            name: value.clone(memory_format=torch.contiguous_format)
            for name, value in self.export_tensors(torch.detach).items()
        }
        if self.method == "cbp":
            tensors |= {"pooling.hashes": self.hashes, "pooling.signs": self.signs}
        return tensors

    def export_gradients(self):
        return self.export_tensors(lambda parameter: parameter.grad)
