"""The layer-wise forward pass of speech encoders, over several chunks without padding.

The frames of all chunks are concatenated ("packed"). Attention runs on each chunk separately and
all other operations of a layer act on single frames, so no chunk affects another.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu, scaled_dot_product_attention
from transformers import AttentionInterface, AutoConfig, AutoFeatureExtractor, AutoModel

from howsaid.audio.clip import SAMPLE_RATE
from howsaid.features.frozen import PretrainedExtractor

PACKED_ATTENTION = "howsaid_packed"


def compute_packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    chunk_lengths: list[int],
    scaling: float,
    dropout: float = 0.0,
    **unused: Any,
) -> tuple[Tensor, None]:
    """Attend within each chunk; this implements transformers' `AttentionInterface`.

    `query`, `key` and `value` are (1, heads, frames, head size); frames = sum(chunk_lengths).
    """
    chunks = zip(*(part.split(chunk_lengths, dim=2) for part in (query, key, value)), strict=True)
    outputs = [
        scaled_dot_product_attention(*chunk, dropout_p=dropout, scale=scaling).transpose(1, 2)  # type: ignore[misc]
        for chunk in chunks
    ]
    return torch.cat(outputs, dim=1), None


AttentionInterface.register(PACKED_ATTENTION, compute_packed_attention)


class SpeechNetwork:
    """Any model of the wav2vec2 family, run on one chunk at a time by its stock forward pass."""

    def __init__(self, extractor: PretrainedExtractor, device: str) -> None:
        self.preprocessor = extractor.load_pretrained_component(AutoFeatureExtractor)
        self.network = self.load_network(extractor, device)

    def load_network(self, extractor: PretrainedExtractor, device: str) -> Any:
        """Return the transformers module of `extractor`'s model, on `device`."""
        return extractor.load_network(AutoModel, device)

    def preprocess_chunk(self, samples: np.ndarray, **options: Any) -> Tensor:
        """Return the network's input for `samples`; `options` go to the preprocessor."""
        inputs = self.preprocessor(
            samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", **options
        )
        values = inputs[self.preprocessor.model_input_names[0]]
        return values.to(self.network.device, self.network.dtype)

    def compute_hidden_states(self, chunks: Sequence[np.ndarray]) -> Iterator[Sequence[Tensor]]:
        """Yield the embeddings and then each layer's output, as (frames, width) for each chunk."""
        outputs = [
            self.network(self.preprocess_chunk(chunk), output_hidden_states=True).hidden_states
            for chunk in chunks
        ]
        return ([state[0] for state in states] for states in zip(*outputs, strict=True))


class PackedNetwork(SpeechNetwork):
    """A model whose transformer layers run on packed chunks."""

    layers: Sequence[Any]
    final_norm: Any

    def embed_chunk(self, samples: np.ndarray) -> Tensor:
        """Return the first layer's (frames, width) input for `samples`."""
        raise NotImplementedError

    def run_layers(
        self, states: Sequence[Tensor], first_layer: int = 0
    ) -> Iterator[Sequence[Tensor]]:
        """Yield the differentiable output of each layer from the index `first_layer` on.

        `states` is that layer's (frames, width) input for each chunk, and each output has the same
        form. The last one includes Whisper's final layer norm.
        """
        lengths = [len(state) for state in states]
        packed = torch.cat(list(states))[None]
        for layer in self.layers[first_layer:]:
            packed = layer(packed, None, chunk_lengths=lengths)
            yield (self.final_norm(packed) if layer is self.layers[-1] else packed)[0].split(
                lengths
            )

    def compute_hidden_states(self, chunks: Sequence[np.ndarray]) -> Iterator[Sequence[Tensor]]:
        embeddings = [self.embed_chunk(chunk) for chunk in chunks]
        yield embeddings
        yield from self.run_layers(embeddings)


class WhisperNetwork(PackedNetwork):
    """Whisper's encoder on the real frames; its stock forward pass takes 30 seconds only."""

    def load_network(self, extractor: PretrainedExtractor, device: str) -> Any:
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        encoder = extractor.load_network(
            WhisperEncoder,
            device,
            key_mapping={r"^(?:model\.)?encoder\.": ""},
            attn_implementation=PACKED_ATTENTION,
        )
        self.layers, self.final_norm = encoder.layers, encoder.layer_norm
        return encoder

    def embed_chunk(self, samples: np.ndarray) -> Tensor:
        encoder, bands = self.network, self.preprocess_chunk(samples, padding="longest")
        frames = gelu(encoder.conv2(gelu(encoder.conv1(bands))))[0].T.contiguous()
        return frames + encoder.embed_positions.weight[: len(frames)]


class Wav2Vec2Network(PackedNetwork):
    """wav2vec2 and HuBERT. Convolutions run on each chunk, as their group norm spans its frames."""

    def load_network(self, extractor: PretrainedExtractor, device: str) -> Any:
        network = extractor.load_network(AutoModel, device, attn_implementation=PACKED_ATTENTION)
        self.layers, self.final_norm = network.encoder.layers, torch.nn.Identity()
        return network

    def embed_chunk(self, samples: np.ndarray) -> Tensor:
        network = self.network
        frames = network.feature_extractor(self.preprocess_chunk(samples)).transpose(1, 2)
        projected = network.feature_projection(frames)
        # wav2vec2 also returns the normalized input; HuBERT does not.
        frames = projected[0] if isinstance(projected, tuple) else projected
        frames = (frames + network.encoder.pos_conv_embed(frames))[0]
        # A pre-norm model applies this norm to its output, which is not a hidden state.
        return frames if network.config.do_stable_layer_norm else network.encoder.layer_norm(frames)


PACKED_NETWORKS = {
    "whisper": WhisperNetwork,
    "wav2vec2": Wav2Vec2Network,
    "hubert": Wav2Vec2Network,
}


def load_speech_network(extractor: PretrainedExtractor, device: str) -> SpeechNetwork:
    """Load `extractor`'s model on `device`, as a PackedNetwork where its type has one."""
    model_type = extractor.load_pretrained_component(AutoConfig).model_type
    return PACKED_NETWORKS.get(model_type, SpeechNetwork)(extractor, device)
