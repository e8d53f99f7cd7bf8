"""The `training` settings of a fusion study."""

from typing import Annotated, Literal

from pydantic import Field

from howsaid.config.base import ANY_CASE, Integer, Number, Settings


class Training(Settings):
    """The optimizer and its schedule."""

    batch_size: Integer = Field(default=32, ge=1, le=4096)
    """Utterances in a batch."""
    learning_rate: Number = Field(default=0.001, gt=0, le=1)
    """RMSprop's initial learning rate."""
    halve_from_epoch: Integer = Field(default=5, ge=1)
    """From this epoch on, an epoch that does not improve the validation score halves the rate."""
    max_epochs: Integer = Field(default=50, ge=1, le=10_000)
    """Training stops here, or after six halvings."""
    device: Annotated[Literal["auto", "cpu", "cuda"], ANY_CASE] = "auto"
    """`auto` uses a GPU if there is one and it is faster. `cuda` also requests one from Slurm."""
    precision: Annotated[Literal["auto", "fp32", "bf16"], ANY_CASE] = "auto"
    """`auto` is `bf16` if the job's hardware supports it, and `fp32` for your own model."""
