"""A frozen text encoder's hidden states."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched, chain, islice
from typing import Any, Final

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from howsaid.errors import UserError
from howsaid.features.base import Arrays
from howsaid.features.encoder import Encoder

MAX_CHUNK_TOKENS = 512
BATCH_TOKENS = {"cpu": 1024, "cuda": 8192}
# Texts are grouped by length within windows of this many, which bounds the memory.
WINDOW_SIZE = 2048

# The index of a chunk, its (layers, width) sums over tokens, and its stored hidden state.
ChunkResult = tuple[int, Tensor, Tensor]


class TextEncoder(Encoder):
    """A row of `layers` is the mean over the tokens of all chunks. `steps` has a row per token."""

    input_type: Final = "text"

    def extract_features(self, items: Sequence[str], device: str) -> Iterator[Arrays]:
        """Yield the arrays of each of the texts `items`, computed on `device`."""
        network, tokenizer = self.load_once(self._load_model, device)
        chunk_size = min(MAX_CHUNK_TOKENS, tokenizer.model_max_length, _count_positions(network))
        for texts in batched(items, WINDOW_SIZE, strict=False):
            tokens = tokenizer(list(texts), return_special_tokens_mask=True)
            pairs = zip(tokens["input_ids"], tokens["special_tokens_mask"], strict=True)
            text_chunks = [split_tokens(token_ids, mask, chunk_size) for token_ids, mask in pairs]
            chunks = list(chain.from_iterable(text_chunks))
            batches = _group_by_length(chunks, BATCH_TOKENS[device])
            results = self.map_batches(partial(self._encode_batch, network, chunks), batches)
            ordered_results = iter(sorted(results, key=lambda result: result[0]))
            for chunk_count in map(len, text_chunks):
                _, chunk_sums, chunk_states = zip(
                    *islice(ordered_results, chunk_count), strict=True
                )
                layers = torch.stack(chunk_sums).sum(dim=0) / sum(map(len, chunk_states))
                yield self.build_arrays(layers, chunk_states)

    def _load_model(self, device: str) -> tuple[Any, Any]:
        network = self.load_network(AutoModel, device)
        tokenizer = self.load_pretrained_component(AutoTokenizer)
        # Without its files, transformers builds a tokenizer that maps every word to one token.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise UserError(
                f"The tokenizer files of '{self.name}' are missing. Save the tokenizer to the "
                "model's directory with save_pretrained."
            )
        return network, tokenizer

    def _encode_batch(
        self, network: Any, chunks: list[list[int]], indices: Sequence[int]
    ) -> Iterator[ChunkResult]:
        token_ids = torch.tensor([chunks[index] for index in indices], device=network.device)
        states = network(token_ids, output_hidden_states=True).hidden_states
        sums = torch.stack([state.float().sum(dim=1) for state in states], dim=1)
        sequences = states[self.select_sequence_index(len(states) - 1)]
        return zip(indices, sums.cpu(), sequences.cpu(), strict=True)


def split_tokens(token_ids: list[int], special_mask: list[int], max_length: int) -> list[list[int]]:
    """Split `token_ids` into chunks of at most `max_length`, each with the special tokens.

    `special_mask` is 1 for the tokens that the tokenizer added at both ends.

    >>> split_tokens([101, 5, 6, 7, 102], [1, 0, 0, 0, 1], max_length=4)
    [[101, 5, 6, 102], [101, 7, 102]]
    """
    if len(token_ids) <= max_length:
        # A tokenizer without special tokens gives none for an empty text.
        return [token_ids or [0]]
    start, stop = special_mask.index(0), len(token_ids) - special_mask[::-1].index(0)
    prefix, suffix = token_ids[:start], token_ids[stop:]
    bodies = batched(token_ids[start:stop], max_length - len(prefix) - len(suffix), strict=False)
    return [[*prefix, *body, *suffix] for body in bodies]


def _count_positions(network: Any) -> int:
    """Return the number of tokens that `network` accepts; RoBERTa reserves its first positions."""
    reserved_count = getattr(getattr(network, "embeddings", None), "padding_idx", -1) + 1
    return getattr(network.config, "max_position_embeddings", MAX_CHUNK_TOKENS) - reserved_count


def _group_by_length(chunks: list[list[int]], max_tokens: int) -> Iterator[Sequence[int]]:
    """Yield batches of indices of `chunks` that have equal lengths, and so need no padding."""
    by_length = defaultdict(list)
    for index, token_ids in enumerate(chunks):
        by_length[len(token_ids)].append(index)
    for length, indices in by_length.items():
        yield from batched(indices, max(1, max_tokens // length), strict=False)
