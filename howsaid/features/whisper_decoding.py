"""Batched greedy decoding with Whisper.

Unlike transformers' `generate`, it detects the language, detects speech and decodes with one
projection of the encoder's output, and it limits each text by its number of characters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from howsaid.audio.clip import SAMPLE_RATE

# Stops the repetition loops that noise can cause. Speech stays below this in any script, whereas
# tokens per second differ tenfold between languages.
BASE_CHARACTERS, CHARACTERS_PER_SECOND = 64, 40
# A loop of one multi-token character is detected sooner by its few distinct tokens.
LOOP_WINDOW, LOOP_DISTINCT_TOKENS = 64, 4
MULTILINGUAL_VOCABULARY_SIZE = 51_865


@dataclass
class Hypothesis:
    """The decoder's output for one chunk.

    Attributes:
        no_speech_probability: Whisper's estimate that the chunk contains no speech.
        tokens: The generated text tokens.
        text: `tokens`, decoded.
        is_truncated: Whether the decoder ran out of positions before the text ended.
    """

    no_speech_probability: float
    tokens: list[int] = field(default_factory=list)
    text: str = ""
    is_truncated: bool = True


def decode_chunks(network: Any, processor: Any, chunks: Sequence[np.ndarray]) -> list[Hypothesis]:
    """Transcribe `chunks` of at most 30 seconds, each in its detected language.

    Args:
        network: A WhisperForConditionalGeneration.
        processor: Its WhisperProcessor.
        chunks: Samples at `SAMPLE_RATE`.
    """
    config = network.generation_config
    bands = processor(list(chunks), sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
    # One window's 1,500 frames already saturate the matrix multiplications.
    windows = bands.to(network.device, network.dtype).split(1)
    encoded = torch.cat([network.get_encoder()(window).last_hidden_state for window in windows])
    cache: Any = None

    def compute_logits(tokens: list[list[int]]) -> torch.Tensor:
        nonlocal cache
        output = network(
            encoder_outputs=(encoded,),
            decoder_input_ids=torch.tensor(tokens, device=network.device),
            cache=cache,
            use_cache=True,
        )
        cache = output.cache
        return output.logits[:, -1].float()

    logits = compute_logits([[network.config.decoder_start_token_id]] * len(chunks))
    inputs = _build_prompts(network, processor.tokenizer, logits)
    # <|nospeech|> precedes the prompt's last token, <|notimestamps|>, in every Whisper vocabulary.
    no_speech = logits.softmax(dim=1)[:, inputs[0][-1] - 1]
    hypotheses = [Hypothesis(probability) for probability in no_speech.tolist()]
    end_token = processor.tokenizer.eos_token_id
    suppressed = [token for token in config.suppress_tokens or () if token < end_token]
    pending = list(zip(hypotheses, chunks, strict=True))
    for step in range(network.config.max_target_positions - len(inputs[0])):
        # All other special tokens, and the timestamps, follow the end token.
        logits = compute_logits(inputs)[:, : end_token + 1]
        logits[:, suppressed] = -torch.inf
        if step == 0:
            logits[:, config.begin_suppress_tokens or []] = -torch.inf
        tokens = logits.argmax(dim=1).tolist()
        for (hypothesis, chunk), token in zip(pending, tokens, strict=True):
            if token != end_token:
                hypothesis.tokens.append(token)
                hypothesis.text = processor.tokenizer.decode(hypothesis.tokens).strip()
            hypothesis.is_truncated = token != end_token and not _has_repetition_loop(
                hypothesis, len(chunk)
            )
        rows = [row for row, (hypothesis, _) in enumerate(pending) if hypothesis.is_truncated]
        if not rows:
            break
        if len(rows) < len(pending):
            cache.batch_select_indices(torch.tensor(rows, device=network.device))
            encoded, pending = encoded[rows], [pending[row] for row in rows]
        inputs = [[tokens[row]] for row in rows]
    return hypotheses


def _has_repetition_loop(hypothesis: Hypothesis, sample_count: int) -> bool:
    window = hypothesis.tokens[-LOOP_WINDOW:]
    if len(window) == LOOP_WINDOW and len(set(window)) <= LOOP_DISTINCT_TOKENS:
        return True
    character_limit = BASE_CHARACTERS + CHARACTERS_PER_SECOND * sample_count / SAMPLE_RATE
    return len(hypothesis.text) >= character_limit


def _build_prompts(network: Any, tokenizer: Any, logits: torch.Tensor) -> list[list[int]]:
    """Return the tokens that follow the start token, given the `logits` at that token."""
    start, translate, transcribe, no_timestamps = tokenizer.convert_tokens_to_ids(
        ["<|startoftranscript|>", "<|translate|>", "<|transcribe|>", "<|notimestamps|>"]
    )
    if network.config.vocab_size < MULTILINGUAL_VOCABULARY_SIZE:
        return [[no_timestamps]] * len(logits)
    # A model that was fine-tuned on one language may name it.
    if name := (getattr(network.generation_config, "language", None) or "").strip("<|>").lower():
        token = tokenizer.convert_tokens_to_ids(f"<|{TO_LANGUAGE_CODE.get(name, name)}|>")
        languages = [token] * len(logits)
    else:
        languages = (start + 1 + logits[:, start + 1 : translate].argmax(dim=1)).tolist()
    return [[language, transcribe, no_timestamps] for language in languages]
