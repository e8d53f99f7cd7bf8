"""The top layers of a pretrained encoder, run on the cached output of its frozen layers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from howsaid.errors import UserError

# Frames × width × layers. Above this, activations are recomputed in the backward pass.
MAX_ACTIVATION_COUNT = 20_000_000

# Maps each chunk's (frames, width) input to, for each top layer, each chunk's output.
LayerRunner = Callable[[Sequence[Tensor]], Iterable[Sequence[Tensor]]]


class TopLayers(nn.Module):
    """Computes the statistics that the extractor stores as the last rows of `layers`.

    Dropout stays off, so the untrained module reproduces those rows.

    Args:
        layers: The modules to train.
        run_layers: Runs them.
        includes_std: Whether a row holds the standard deviation over time after the mean.
        lora_rank: If given, only LoRA adapters on the linear layers of `layers` are trained.
    """

    def __init__(
        self,
        layers: Iterable[nn.Module],
        run_layers: LayerRunner,
        includes_std: bool,
        lora_rank: int | None = None,
    ) -> None:
        super().__init__()
        self.layers, self.run_layers = nn.ModuleList(layers), run_layers
        self.includes_std = includes_std
        self.requires_grad_(not lora_rank)
        if lora_rank:
            _inject_lora(self.layers, lora_rank)
        self.eval()

    def forward(self, utterances: Sequence[Sequence[Tensor]]) -> Tensor:
        """Map the (frames, width) chunks of each of `utterances` to (utterances, features)."""
        groups = list(self._group_utterances(utterances))
        if len(groups) == 1 or not torch.is_grad_enabled():
            return torch.cat([self._pool_states(group) for group in groups])
        return torch.cat([checkpoint(self._pool_states, g, use_reentrant=False) for g in groups])

    def _group_utterances(self, utterances: Sequence[Sequence[Tensor]]) -> Iterator[list[Any]]:
        group: list[Sequence[Tensor]] = []
        activation_count = 0
        for chunks in utterances:
            count = len(self.layers) * sum(chunk.numel() for chunk in chunks)
            if group and activation_count + count > MAX_ACTIVATION_COUNT:
                yield group
                group, activation_count = [], 0
            group.append(chunks)
            activation_count += count
        yield group

    def _pool_states(self, utterances: Sequence[Sequence[Tensor]]) -> Tensor:
        lengths = [sum(map(len, chunks)) for chunks in utterances]
        statistics = []
        for outputs in self.run_layers([chunk for chunks in utterances for chunk in chunks]):
            states = torch.cat(list(outputs)).float().split(lengths)
            means = [frames.mean(dim=0) for frames in states]
            statistics.append(torch.stack(means))
            if self.includes_std:
                variances = [(s - m).square().mean(0) for s, m in zip(states, means, strict=True)]
                # The square root has no gradient at 0.
                statistics.append(torch.stack(variances).clamp(min=1e-12).sqrt())
        return torch.cat(statistics, dim=1)


class StockRunner:
    """Runs the top layers of a transformers model through its stock forward pass.

    The frozen layers are deleted, the model gets a placeholder input of the right length, and a
    hook replaces the input of the first top layer.

    Args:
        network: A text model or one of the wav2vec2 family. It is modified.
        frozen_layer_count: The index of the first top layer.
        is_speech: Whether `network` takes audio.
    """

    def __init__(self, network: Any, frozen_layer_count: int, is_speech: bool) -> None:
        self.network, self.is_speech = network, is_speech
        layers = _find_layers(network.encoder if is_speech else network, network.config)
        self.layers = list(layers[frozen_layer_count:])
        # WavLM's first layer computes the position bias of all layers.
        del layers[int(network.config.model_type == "wavlm") : frozen_layer_count]
        if is_speech:
            network.feature_extractor = nn.Identity()

    def __call__(self, chunks: Sequence[Tensor]) -> Iterator[Sequence[Tensor]]:
        """Yield, for each top layer, its output for each of `chunks`."""
        if self.is_speech:
            outputs = [self._run_network(c[None], self._create_frames(c)) for c in chunks]
            return ([state[0] for state in states] for states in zip(*outputs, strict=True))
        mask = pad_sequence([c.new_ones(len(c), dtype=torch.long) for c in chunks], True)
        states = self._run_network(pad_sequence(list(chunks), True), mask, attention_mask=mask)
        return (
            [row[: len(chunk)] for row, chunk in zip(state, chunks, strict=True)]
            for state in states
        )

    def _create_frames(self, chunk: Tensor) -> Tensor:
        config = self.network.config
        if hasattr(config, "conv_dim"):
            return chunk.new_zeros(1, config.conv_dim[-1], len(chunk))
        return chunk.new_zeros(1, len(chunk), config.feature_projection_input_dim)

    def _run_network(self, states: Tensor, placeholder: Tensor, **options: Any) -> Sequence[Tensor]:
        with self.layers[0].register_forward_pre_hook(lambda _, inputs: (states, *inputs[1:])):
            outputs = self.network(placeholder, output_hidden_states=True, **options)
        return outputs.hidden_states[-len(self.layers) :]


class TunedHead(nn.Module):
    """The part of a linear head that reads the top layers, together with those layers.

    Args:
        encoder: The top layers.
        weight: The head's initial (features, outputs) weights for their statistics.
        max_z_score: The bound of the standardized statistics.
    """

    def __init__(self, encoder: TopLayers, weight: Tensor, max_z_score: float) -> None:
        super().__init__()
        self.encoder, self.weight = encoder, nn.Parameter(weight)
        self.max_z_score = max_z_score

    def forward(self, utterances: Sequence[Sequence[Tensor]], mean: Tensor, std: Tensor) -> Tensor:
        """Score `utterances`, whose statistics are standardized by their rows of `mean`, `std`."""
        z_scores = (self.encoder(utterances) - mean) / std
        with torch.autocast(z_scores.device.type, enabled=False):
            return z_scores.clamp(-self.max_z_score, self.max_z_score) @ self.weight


def get_trainable_parameters(module: nn.Module) -> dict[str, nn.Parameter]:
    """Return the parameters of `module` that fine-tuning changes, by name."""
    return {name: value for name, value in module.named_parameters() if value.requires_grad}


def _find_layers(module: nn.Module, config: Any) -> nn.ModuleList:
    for candidate in module.modules():
        if isinstance(candidate, nn.ModuleList) and len(candidate) == config.num_hidden_layers:
            return candidate
    raise UserError(
        f"fine_tuning: models of type '{config.model_type}' have no list of separate layers. "
        "Choose another encoder, or remove `fine_tuning`."
    )


def _inject_lora(layers: nn.Module, rank: int) -> None:
    # Imported on use: it takes seconds.
    from peft import LoraConfig, inject_adapter_in_model

    names = [name for name, module in layers.named_modules() if isinstance(module, nn.Linear)]
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=names), layers)
