"""The built-in network: a stream for each modality, a pooling and one or two dense layers."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from howsaid.models.batch import Batch
from howsaid.models.layers import Linear, create_glorot_weight, create_he_weight
from howsaid.models.spec import OFFSET_INPUT, POOLINGS, STREAMS, StreamKind
from howsaid.registry import load_component


class FusionModel(nn.Module):
    """The network of the fusion study. The streams are its trunk, and the rest is its head.

    Args:
        input_sizes: The number of features in a step, by modality. With OFFSET_INPUT, the network
            learns a residual: that input is added to the outputs, and the output layer starts at 0.
        output_size: The number of outputs for an utterance.
        pooling: A key of POOLINGS.
        streams: A key of STREAMS for each modality of `pooling`.
        stream_options: Further keyword arguments of the streams' classes, by modality.
        hyperparameters: Those of `list_grid_keys`. Others are ignored.
    """

    def __init__(
        self,
        input_sizes: Mapping[str, int],
        output_size: int,
        pooling: str,
        streams: Mapping[str, StreamKind],
        stream_options: Mapping[str, Mapping[str, Any]] | None = None,
        **hyperparameters: Any,
    ) -> None:
        super().__init__()
        pooling_spec = POOLINGS[pooling]
        self.modalities = pooling_spec.modalities
        for modality in self.modalities:
            stream_spec = STREAMS[streams[modality]]
            options = {key: hyperparameters[key] for key in stream_spec.grid_keys}
            options |= (stream_options or {}).get(modality, {})
            stream_class = load_component(stream_spec.reference)
            self.add_module(modality, stream_class(input_size=input_sizes[modality], **options))
        self.pooling = load_component(pooling_spec.reference)(
            input_size=2 * hyperparameters["gru_width"],
            **{key: hyperparameters[key] for key in pooling_spec.grid_keys},
        )
        width, dense_width = self.pooling.output_size, hyperparameters.get("dense_width")
        self.dense = Linear(create_he_weight(width, dense_width)) if dense_width else None
        self.output = Linear(create_glorot_weight(dense_width or width, output_size))
        self.has_offset = OFFSET_INPUT in input_sizes
        if self.has_offset:
            nn.init.zeros_(self.output.weight)

    @property
    def length_multiples(self) -> dict[str, int]:
        """The multiple to which each stream pads its input. Collating to it saves a copy."""
        return {
            modality: getattr(self.get_submodule(modality), "length_multiple", 1)
            for modality in self.modalities
        }

    def run_trunk(self, batch: Batch) -> Batch:
        """Return each modality's states for `batch`, and its other inputs unchanged."""
        return batch | {name: self.get_submodule(name)(batch[name]) for name in self.modalities}

    def run_head(self, states: Batch) -> Tensor:
        """Map the trunk's `states` to (..., batch_size, output_size)."""
        features = self.pooling(*(states[modality] for modality in self.modalities))
        if self.dense is not None:
            features = self.dense(features).relu()
        # The output layer is small, and stays in fp32.
        weight, bias = self.output.weight, self.output.bias
        if features.ndim == 2:
            outputs = torch.addmm(bias, features, weight)
        else:
            outputs = torch.baddbmm(bias.unsqueeze(-2), features, weight)
        return outputs + states[OFFSET_INPUT].compute_mean() if self.has_offset else outputs

    def forward(self, batch: Batch) -> Tensor:
        return self.run_head(self.run_trunk(batch))
