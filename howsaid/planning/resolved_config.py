"""config.resolved.yaml: one study with its corpora, explicit defaults and absolute paths."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from howsaid.config.augmentation import WHITE_NOISE, AugmentationNoise, RobustnessSettings
from howsaid.config.corpus import CorpusSettings
from howsaid.features.feature_table import FEATURE_TABLE_SUFFIXES
from howsaid.registry import is_reference

# Settings fields whose strings can name a source file, a feature table or a local model.
COMPONENT_FIELDS = frozenset(
    {"method", "methods", "acoustic_features", "lexical_features", "feature_sets", "transcribe"}
)
HEADER = "# One study with defaults and absolute paths. A copy in an empty directory reruns it.\n"


def format_resolved_config(
    section: str,
    name: str,
    settings: BaseModel,
    corpora: Mapping[str, CorpusSettings],
    cache: Path,
    omitted_keys: Collection[str] = (),
) -> str:
    """Return the YAML of a config that holds only this study, and works in any directory.

    Relative paths start at the working directory.

    Args:
        section: "fusion" or "pfc".
        name: The study's name.
        settings: The study's settings, with any defaults that depend on the corpus filled in.
        corpora: The corpora that the study uses, by name.
        cache: The cache directory, which also pins the revisions of pretrained models.
        omitted_keys: Dotted keys below the study, such as "grid" or "systems.a.seeds", that
            have no effect in it and would be rejected if given.
    """
    study = convert_settings(settings)
    for dotted_key in omitted_keys:
        _remove_key(study, dotted_key)
    config = {"corpora": convert_settings(corpora), section: {name: study}}
    return HEADER + format_yaml(config | {"cache": convert_settings(cache)})


def convert_settings(value: Any, absolute_paths: bool = True, field_name: str = "") -> Any:
    """Convert settings to dicts, lists and scalars, without the fields that are None.

    Args:
        value: A Pydantic model, or a value of one of its fields.
        absolute_paths: Whether to make paths absolute.
        field_name: The innermost model field that contains `value`. Keys of users' mappings, such
            as column names, are not fields, so a label is never mistaken for a path.
    """
    match value:
        # WHITE_NOISE is a keyword that is stored as a Path.
        case AugmentationNoise(path=path) if path == WHITE_NOISE:
            return _convert_fields(value, absolute_paths) | {"path": str(path)}
        case RobustnessSettings(sources=sources):
            fields = _convert_fields(value, absolute_paths)
            fields["sources"] |= {
                name: str(path) for name, path in sources.items() if path == WHITE_NOISE
            }
            return fields
        case BaseModel():
            return _convert_fields(value, absolute_paths)
        case Mapping():
            return {
                key: convert_settings(item, absolute_paths, field_name)
                for key, item in value.items()
            }
        case list() | tuple():
            return [convert_settings(item, absolute_paths, field_name) for item in value]
        case Path() | str() if absolute_paths and _is_path(value, field_name):
            return str(Path(value).expanduser().absolute())
        case Path():
            return str(value)
    return value


def format_yaml(values: Mapping[str, Any]) -> str:
    """Format the plain `values` as YAML, in their order."""
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _convert_fields(model: BaseModel, absolute_paths: bool) -> dict[str, Any]:
    return {
        name: convert_settings(item, absolute_paths, name)
        for name, item in model
        if item is not None
    }


def _is_path(value: Path | str, field_name: str) -> bool:
    if isinstance(value, Path) or field_name == "path":
        return True
    if field_name not in COMPONENT_FIELDS:
        return False
    if is_reference(value):
        return value.rpartition(":")[0].endswith(".py")
    is_local_model = (Path(value).expanduser() / "config.json").is_file()
    return is_local_model or value.lower().endswith(FEATURE_TABLE_SUFFIXES)


def _remove_key(values: dict[str, Any], dotted_key: str) -> None:
    # A system's name can contain dots, so the key is matched by prefix instead of being split.
    values.pop(dotted_key, None)
    for key, item in values.items():
        if isinstance(item, dict) and dotted_key.startswith(f"{key}."):
            _remove_key(item, dotted_key.removeprefix(f"{key}."))
