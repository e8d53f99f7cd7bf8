"""Loading and running frozen pretrained models."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.utils import logging

from howsaid.audio.clip import SAMPLE_RATE, Clip
from howsaid.errors import UserError, format_count, format_list

# Whisper's window. Attention over longer inputs would also need much memory in other encoders.
MAX_CHUNK_SAMPLES = 30 * SAMPLE_RATE
MIN_CHUNK_SAMPLES = SAMPLE_RATE // 10
# Prefixes of the parameters that no hidden state depends on.
UNUSED_PARAMETERS = ("pooler.", "masked_spec_embed")


@dataclass
class PretrainedExtractor:
    """The base class of extractors that run a pretrained model.

    Attributes:
        name: The model's name, for messages.
        directory: The model's files.
        precision: "fp32" or "bf16".
        thread_count: The number of batches to process concurrently.
    """

    name: str
    directory: Path
    precision: str = "fp32"
    thread_count: int = 1
    _loaded: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def load_once[Loaded](self, load: Callable[[str], Loaded], device: str) -> Loaded:
        """Return `load(device)`, which is kept for later calls with the same `device`."""
        if device not in self._loaded:
            self._loaded[device] = load(device)
        return self._loaded[device]

    def load_pretrained_component(self, loader: Any, **options: Any) -> Any:
        """Return `loader.from_pretrained(directory, **options)`, without running custom code."""
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            return loader.from_pretrained(self.directory, trust_remote_code=False, **options)
        # transformers, safetensors and torch share no exception class for invalid files.
        except Exception as error:
            raise UserError(
                f"'{self.name}' cannot be loaded ({type(error).__name__}: {error}). Use a model "
                "that transformers loads without custom code."
            ) from error

    def load_network(self, loader: Any, device: str, **options: Any) -> Any:
        """Return the network on `device`, in evaluation mode and without gradients.

        Args:
            loader: A transformers model class.
            device: "cpu" or "cuda".
            options: Keyword arguments of `from_pretrained`.

        Raises:
            UserError: If the checkpoint lacks a parameter, which would be initialized randomly.
        """
        network, loading_info = self.load_pretrained_component(
            loader,
            dtype=torch.bfloat16 if self.precision == "bf16" else torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **options,
        )
        keys = {
            *loading_info["missing_keys"],
            *(key for key, *_ in loading_info["mismatched_keys"]),
        }
        if missing_keys := sorted(key for key in keys if not key.startswith(UNUSED_PARAMETERS)):
            raise UserError(
                f"The checkpoint of '{self.name}' has missing or misshapen weights for "
                f"{format_count(len(missing_keys), 'parameter')} of {type(network).__name__} "
                f"({format_list(missing_keys, limit=3)}), which would be random. It may use "
                "another key prefix or custom code; save it from a stock transformers class."
            )
        return network.eval().requires_grad_(False).to(device)

    def map_batches[Batch, Result](
        self, function: Callable[[Batch], Iterable[Result]], batches: Iterable[Batch]
    ) -> Iterator[Result]:
        """Yield the results of `function` for each of `batches`, in order.

        Each batch runs on one thread, so results do not depend on `thread_count`, and one batch is
        decoded while others are encoded.
        """

        def run_batch(batch: Batch) -> list[Result]:
            with torch.inference_mode():
                return list(function(batch))

        previous_thread_count = torch.get_num_threads()
        # MKL and OpenMP keep a thread count per thread.
        pool = ThreadPoolExecutor(self.thread_count, "", torch.set_num_threads, (1,))
        futures: deque[Future[list[Result]]] = deque()
        try:
            for batch in batches:
                futures.append(pool.submit(run_batch, batch))
                if len(futures) > 2 * self.thread_count:
                    yield from futures.popleft().result()
            while futures:
                yield from futures.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(previous_thread_count)


def group_clips(clips: Iterable[Clip], max_seconds: float) -> Iterator[list[Clip]]:
    """Yield runs of consecutive `clips` of at most `max_seconds` in total, or of a single clip."""
    batch: list[Clip] = []
    for clip in clips:
        if batch and sum(member.seconds for member in batch) + clip.seconds > max_seconds:
            yield batch
            batch = []
        batch.append(clip)
    if batch:
        yield batch


def split_into_chunks(samples: np.ndarray) -> list[np.ndarray]:
    """Split `samples` into equal chunks of at most 30 seconds, padded to at least 0.1 seconds.

    >>> [len(chunk) // SAMPLE_RATE for chunk in split_into_chunks(np.zeros(70 * SAMPLE_RATE))]
    [23, 23, 23]
    """
    padded = np.pad(samples, (0, max(0, MIN_CHUNK_SAMPLES - len(samples))))
    return np.array_split(padded, math.ceil(len(padded) / MAX_CHUNK_SAMPLES))
