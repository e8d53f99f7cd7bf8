"""The `fine_tuning` settings of a fusion system."""

from typing import Annotated, Literal

from pydantic import Field

from howsaid.config.base import ANY_CASE, Integer, Number, Settings

DEFAULT_LEARNING_RATE, DEFAULT_LORA_LEARNING_RATE = 2e-5, 2e-4


class FineTuning(Settings):
    """Trains a pretrained encoder's top layers, starting from the head of the frozen encoder."""

    layer_count: Annotated[Annotated[Integer, Field(ge=1)] | Literal["all"], ANY_CASE] = 2
    """The number of top transformer layers to train, or `all`."""
    learning_rate: Number | None = Field(default=None, gt=0, le=1)
    """AdamW's peak learning rate. By default 0.00002, or 0.0002 with `lora_rank`."""
    max_epochs: Integer = Field(default=5, ge=1, le=1000)
    """Validation chooses among these epochs and the untuned encoder."""
    lora_rank: Integer | None = Field(default=None, ge=1, le=1024)
    """Trains LoRA adapters of this rank on those layers, instead of their weights."""

    def get_learning_rate(self) -> float:
        """Return `learning_rate`, or the default for the kind of weights that are trained."""
        default = DEFAULT_LORA_LEARNING_RATE if self.lora_rank else DEFAULT_LEARNING_RATE
        return self.learning_rate or default

    def count_frozen_layers(self, total_layer_count: int) -> int:
        """Return how many of an encoder's `total_layer_count` transformer layers stay frozen.

        >>> FineTuning(layer_count=4).count_frozen_layers(12)
        8
        """
        return 0 if self.layer_count == "all" else total_layer_count - self.layer_count
