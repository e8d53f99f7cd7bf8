"""Checkpoints of trainings, as safetensors files."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from howsaid.models.prefixes import add_prefix, strip_prefix
from howsaid.storage import write_atomically
from howsaid.training.schedule import History

FINISHED_SUFFIX, PAUSED_SUFFIX = ".safetensors", ".paused"
ARRAY_GROUPS = ("best_weights", "last_weights", "square_averages")

Arrays = dict[str, np.ndarray]


@dataclass
class Checkpoint:
    """The state of a training after its last epoch in `history`.

    Attributes:
        history: A row for each epoch.
        torch_versions: The versions of torch that trained those epochs.
        best_weights: The state dict after the best epoch; without validation, after the last.
        validation_outputs: The undecoded outputs of `best_weights`.
        last_weights: The state dict after the last epoch. Empty once the training is finished.
        square_averages: RMSprop's state by parameter name. Empty once the training is finished.
    """

    history: History = field(default_factory=list)
    torch_versions: list[str] = field(default_factory=list)
    best_weights: Arrays = field(default_factory=dict)
    validation_outputs: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    last_weights: Arrays = field(default_factory=dict)
    square_averages: Arrays = field(default_factory=dict)


def write_checkpoint(checkpoint: Checkpoint, stem: Path) -> None:
    """Write `checkpoint` to the path `stem` plus a suffix.

    Finished and paused checkpoints have different suffixes, so that a concurrent job that pauses
    the same training cannot replace a finished one.
    """
    arrays = {"validation_outputs": np.ascontiguousarray(checkpoint.validation_outputs)}
    for group in ARRAY_GROUPS:
        arrays |= add_prefix(group, getattr(checkpoint, group))
    header = json.dumps([checkpoint.history, checkpoint.torch_versions])
    suffix = PAUSED_SUFFIX if checkpoint.last_weights else FINISHED_SUFFIX
    with write_atomically(f"{stem}{suffix}") as temporary_path:
        temporary_path.write_bytes(save(arrays, {"howsaid": header}))
    if suffix == FINISHED_SUFFIX:
        Path(f"{stem}{PAUSED_SUFFIX}").unlink(missing_ok=True)


def read_checkpoint(stem: Path | None, include_weights: bool = True) -> Checkpoint:
    """Read the checkpoint at the path `stem`; an empty one if it is missing or truncated.

    Without `include_weights`, only the history, versions and validation outputs are read.
    """
    # A concurrent job may finish a paused training between two of these reads.
    for suffix in (FINISHED_SUFFIX, PAUSED_SUFFIX, FINISHED_SUFFIX) if stem else ():
        try:
            with safe_open(f"{stem}{suffix}", "np") as file:
                history, torch_versions = json.loads(file.metadata()["howsaid"])
                names = file.offset_keys() if include_weights else ["validation_outputs"]
                arrays = {name: file.get_tensor(name) for name in names}
        except (FileNotFoundError, SafetensorError):
            continue
        groups = {group: strip_prefix(group, arrays) for group in ARRAY_GROUPS}
        return Checkpoint(
            history, torch_versions, validation_outputs=arrays["validation_outputs"], **groups
        )
    return Checkpoint()
