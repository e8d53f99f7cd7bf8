"""Transcripts from Whisper, in the language that it detects."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched, islice
from typing import Final

import numpy as np
from transformers import AutoProcessor, WhisperForConditionalGeneration

from howsaid.audio.clip import SAMPLE_RATE, Clip, read_audio
from howsaid.audio.silence import BACKGROUND_DBFS, is_near_silent
from howsaid.features.base import Arrays
from howsaid.features.frozen import PretrainedExtractor, split_into_chunks
from howsaid.features.whisper_decoding import Hypothesis, decode_chunks

BATCH_SIZE = 6
# A shorter chunk exhausts the decoder only in a repetition loop.
MIN_SPLIT_SECONDS = 5
# The threshold of OpenAI's implementation.
MAX_NO_SPEECH_PROBABILITY = 0.6
# Whisper's usual output for audio without speech.
HALLUCINATED_TEXTS = ("you", "thank you", "thanks for watching", "thank you for watching")

Decoder = Callable[[Sequence[np.ndarray]], list[Hypothesis]]


class Transcriber(PretrainedExtractor):
    """Yields `utf8`, the bytes of the transcript as one column. Without speech, it is empty."""

    input_type: Final = "audio"

    def extract_features(self, items: Sequence[Clip], device: str) -> Iterator[Arrays]:
        """Yield the transcript of each of the clips `items`, computed on `device`."""
        decode = self.load_once(self._load_decoder, device)

        def transcribe_batch(clips: Sequence[Clip]) -> Iterator[Arrays]:
            clip_chunks = [split_into_chunks(read_audio(clip)) for clip in clips]
            all_chunks = (chunk for chunks in clip_chunks for chunk in chunks)
            batches = batched(all_chunks, BATCH_SIZE, strict=False)
            texts = (text for batch in batches for text in transcribe_chunks(decode, batch))
            for chunks in clip_chunks:
                text = " ".join(filter(None, islice(texts, len(chunks))))
                yield {"utf8": np.frombuffer(text.encode(), np.uint8).reshape(-1, 1)}

        return self.map_batches(transcribe_batch, batched(items, BATCH_SIZE, strict=False))

    def _load_decoder(self, device: str) -> Decoder:
        network = self.load_network(WhisperForConditionalGeneration, device)
        return partial(decode_chunks, network, self.load_pretrained_component(AutoProcessor))


def transcribe_chunks(decode: Decoder, chunks: Sequence[np.ndarray]) -> list[str]:
    """Return the text that `decode` gives for each of `chunks`, or "" if it has no speech."""
    texts = [""] * len(chunks)
    indices = [index for index, chunk in enumerate(chunks) if not is_near_silent(chunk)]
    hypotheses = decode([chunks[index] for index in indices]) if indices else []
    for index, hypothesis in zip(indices, hypotheses, strict=True):
        chunk = chunks[index]
        if _is_hallucination(hypothesis, chunk):
            continue
        texts[index] = hypothesis.text
        # The decoder's 448 positions hold about ten seconds of Telugu or Bengali.
        if hypothesis.is_truncated and len(chunk) > MIN_SPLIT_SECONDS * SAMPLE_RATE:
            texts[index] = " ".join(filter(None, transcribe_chunks(decode, _split_at_pause(chunk))))
    return texts


def _is_hallucination(hypothesis: Hypothesis, samples: np.ndarray) -> bool:
    """Tell whether `samples` lack speech. The probability alone also rejects isolated words."""
    if hypothesis.no_speech_probability <= MAX_NO_SPEECH_PROBABILITY:
        return False
    # At this level, `is_near_silent` tests only whether the energy is steady.
    gain = 10 ** ((BACKGROUND_DBFS - 10) / 20) / samples.std()
    return hypothesis.text.lower().strip(".!") in HALLUCINATED_TEXTS or is_near_silent(
        gain * samples
    )


def _split_at_pause(samples: np.ndarray) -> list[np.ndarray]:
    """Split `samples` at the 50 ms frame with the least energy in their middle third."""
    frame_length, start = SAMPLE_RATE // 20, len(samples) // 3
    frames = samples[start : 2 * start - start % frame_length].reshape(-1, frame_length)
    return np.split(
        samples, [start + frames.var(axis=1).argmin() * frame_length + frame_length // 2]
    )
