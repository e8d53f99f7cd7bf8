"""Speech emotion and prosody studies, from recordings to report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from howsaid.api.model import Model, load_model
    from howsaid.errors import UserError
    from howsaid.pfc.score import pfc_scores

__all__ = ["Model", "UserError", "load_model", "pfc_scores"]
# Imported on first use, so that the command line starts without NumPy.
_MODULES = {
    "Model": "api.model",
    "UserError": "errors",
    "load_model": "api.model",
    "pfc_scores": "pfc.score",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'howsaid' has no attribute {name!r}")
    return getattr(import_module(f"howsaid.{_MODULES[name]}"), name)
