"""Merging a study's settings into its systems', and refusing keys that would have no effect."""

from collections.abc import Collection, Iterable
from typing import Any

from pydantic import BaseModel, ValidationError

from howsaid.config.fusion import FusionSettings, Grid, SharedSystemSettings, SystemSettings
from howsaid.errors import UserError, format_list, format_suggestion
from howsaid.experiment.spec import SystemSpec

SHARED_KEYS = tuple(SharedSystemSettings.model_fields)
# The keys that apply to one modality only.
MODALITY_KEYS = {
    "acoustic": ("acoustic_features", "scaling", "feature_selection", "augmentation"),
    "lexical": ("lexical_features", "word_vectors"),
}
NETWORK_KEYS = ("seeds", "search", "training")


def is_changed(settings: BaseModel, key: str) -> bool:
    """Tell whether `settings` has another value than the default at `key`."""
    return getattr(settings, key) != type(settings).model_fields[key].default


def merge_settings(study: FusionSettings, system: SystemSettings) -> SystemSettings:
    """Fill the keys that `system` does not set from `study`. `training` merges key by key."""
    values: dict[str, Any] = {
        key: getattr(study, key) for key in SHARED_KEYS if key not in system.model_fields_set
    }
    overrides = {key: getattr(system.training, key) for key in system.training.model_fields_set}
    values["training"] = study.training.model_copy(update=overrides)
    # Either of these two keys replaces the study's choice of lexical features.
    if system.word_vectors and "lexical_features" in values:
        values["lexical_features"] = "word_vectors"
    return system.model_copy(update=values)


def merge_grid(study: FusionSettings, system: SystemSettings) -> Grid:
    """Return the grid of a built-in network: `study`'s, with the keys that `system` replaces."""
    for key in system.grid.keys() - Grid.model_fields.keys():
        raise UserError(f"grid.{key}: unknown key. {format_suggestion(key, Grid.model_fields)}")
    try:
        return Grid.model_validate(dict(study.grid) | system.grid)
    except ValidationError as error:
        details = error.errors()[0]
        raise UserError(
            f"grid.{details['loc'][0]}: {details['msg']}, but found {details['input']!r}."
        ) from error


def reset_unused_keys(settings: SystemSettings, used_keys: Collection[str]) -> SystemSettings:
    """Return `settings` with the default at each shared key that is not in `used_keys`."""
    fields = SystemSettings.model_fields
    defaults = {key: fields[key].default for key in SHARED_KEYS if key not in used_keys}
    return settings.model_copy(update=defaults)


def reject_unused_keys(given: SystemSettings, used_keys: Collection[str], method: str) -> None:
    """Refuse the keys that the system's own settings `given` change, and `method` does not use."""
    unused = [key for key in SHARED_KEYS if key not in used_keys and is_changed(given, key)]
    if unused:
        raise UserError(
            f"{format_list(unused)} would have no effect on the method '{method}' with these "
            "features. Remove it."
        )


def check_grid_use(
    grid: dict[str, list[Any]], swept_keys: Collection[str], names: Iterable[str]
) -> list[str]:
    """Refuse lists in `grid` outside `swept_keys`, and return the unused keys with one value.

    Single values are allowed, so that a study can drop a system without other edits.
    """
    unused = [key for key in grid if key not in swept_keys]
    if lists := [key for key in unused if len(grid[key]) > 1]:
        raise UserError(
            f"grid: {format_list(lists)} would have no effect on {format_list(names)} with these "
            "features. Remove it from `grid`, or add a method that uses it."
        )
    return [f"grid.{key}" for key in unused]


def build_resolved_settings(study: FusionSettings, systems: Iterable[SystemSpec]) -> FusionSettings:
    """Return settings equivalent to `study`, in which each of `systems` states all that it uses."""
    defaults = {key: FusionSettings.model_fields[key].default for key in (*SHARED_KEYS, "grid")}
    resolved = {system.name: system.settings for system in systems}
    return study.model_copy(update=defaults | {"methods": None, "systems": resolved})
