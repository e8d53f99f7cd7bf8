"""The protocol that built-in and users' feature extractors implement."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Protocol

import numpy as np

InputType = Literal["audio", "text"]
# The features of one item: two-dimensional arrays by name.
Arrays = dict[str, np.ndarray]


class FeatureExtractor(Protocol):
    """Computes features of each item, independently of all other items."""

    @property
    def input_type(self) -> InputType:
        """Whether the items are `Clip`s ("audio") or strings ("text")."""

    def extract_features(self, items: Sequence[Any], device: str) -> Iterator[Arrays]:
        """Yield the features of each of `items`, in order.

        Args:
            items: `Clip`s or strings, according to `input_type`.
            device: "cpu" or "cuda".
        """
