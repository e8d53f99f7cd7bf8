"""The built-in networks, and the batch type that every model receives."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from howsaid.models.batch import SequenceBatch

__all__ = ["SequenceBatch"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that planning can import `spec` without torch.
    if name == "SequenceBatch":
        from howsaid.models.batch import SequenceBatch

        return SequenceBatch
    raise AttributeError(f"module 'howsaid.models' has no attribute {name!r}")
