"""Validation of a config's values, with an error message for each invalid key."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from howsaid.config.project import Config
from howsaid.config.yaml_file import read_yaml
from howsaid.errors import UserError, format_suggestion

PLACEHOLDER = "REQUIRED"


def load_config(values: Mapping[str, Any], files: Iterable[str | Path] = ()) -> Config:
    """Validate a config.

    Args:
        values: The parsed config.
        files: The files that `values` came from, which are checked for duplicate keys.

    Raises:
        UserError: With one problem for each invalid key.
    """
    for file in files:
        read_yaml(Path(file))
    if placeholder_keys := [key for key, value in walk_values(values) if value == PLACEHOLDER]:
        raise UserError(
            *(
                f"{key}: replace {PLACEHOLDER} with a value. `howsaid init` could not determine "
                "it, and lists the candidates in a comment."
                for key in dict.fromkeys(placeholder_keys)
            )
        )
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        # A key with a union type fails once for each member.
        errors_by_key = defaultdict(list)
        for details in error.errors():
            errors_by_key[_get_key_path(details, values)].append(details)
        raise UserError(
            *(_format_error(key, found) for key, found in errors_by_key.items())
        ) from error


def walk_values(values: Any, key_path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each scalar in the nested `values` with its dotted key, prefixed by `key_path`.

    >>> list(walk_values({"a": {"b": [1, 2]}}))
    [('a.b', 1), ('a.b', 2)]
    """
    if isinstance(values, Mapping):
        for key, value in values.items():
            yield from walk_values(value, f"{key_path}.{key}" if key_path else str(key))
    elif isinstance(values, list | tuple):
        for value in values:
            yield from walk_values(value, key_path)
    else:
        yield key_path, values


def _get_key_path(details: ErrorDetails, values: Any) -> tuple[str, ...]:
    """Keep the parts of an error's location that are keys in the user's file."""
    keys = []
    for part in details["loc"]:
        given = {str(key): key for key in values} if isinstance(values, Mapping) else {}
        if str(part) in given:
            keys.append(str(part))
            values = values[given[str(part)]]
    return (*keys, str(details["loc"][-1])) if details["type"] == "missing" else tuple(keys)


def _format_error(key: tuple[str, ...], failures: list[ErrorDetails]) -> str:
    first = failures[0]
    location, given = ".".join(key), first["input"]
    if first["type"] == "extra_forbidden":
        return f"{location}: unknown key. {_suggest_key(key)}"
    if first["type"] == "missing":
        return f"{location}: this key is required. Add it."
    if any(failure["loc"][-1:] == ("[key]",) for failure in failures) and isinstance(given, bool):
        return (
            f"{'.'.join(key)}: YAML reads names such as yes and no as true and false. Quote them."
        )
    if first["type"] == "literal_error" and len(failures) == 1:
        choices = first["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{location}: '{given}' is not known. {format_suggestion(str(given), choices)}"
    if value_errors := [failure for failure in failures if failure["type"] == "value_error"]:
        cause = str(value_errors[0]["ctx"]["error"])
        return f"{location}: {cause}." if location else cause
    expected = dict.fromkeys(
        "a mapping of keys to values"
        if failure["type"] in ("model_type", "dict_type")
        else failure["msg"].removeprefix("Input should be ")
        for failure in failures
    )
    found = "nothing" if given is None else repr(given)
    return f"{location}: expected {' or '.join(expected)}, but found {found}."


def _list_nested_models(annotation: Any, path: str) -> Iterator[tuple[str, type[BaseModel]]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield path, annotation
    inner_path = f"{path}.<name>" if get_origin(annotation) is dict else path
    for argument in get_args(annotation):
        yield from _list_nested_models(argument, inner_path)


def list_sections(model: type[BaseModel] = Config, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted path and class of `model`, which is at `path`, and of each nested section.

    In a path, `<name>` is a key that the user chooses.
    """
    yield path, model
    for key, field in model.model_fields.items():
        for inner_path, inner in _list_nested_models(field.annotation, f"{path}.{key}".lstrip(".")):
            yield from list_sections(inner, inner_path)


def _suggest_key(key: tuple[str, ...]) -> str:
    *parents, name = key
    sibling_keys: list[str] = []
    locations: dict[type, str] = {}
    for path, model in list_sections():
        steps = path.split(".") if path else []
        if len(steps) == len(parents) and all(
            step in ("<name>", parent) for step, parent in zip(steps, parents, strict=True)
        ):
            sibling_keys = list(model.model_fields)
        elif name in model.model_fields:
            locations.setdefault(model, f"under '{path}'" if path else "at the top level")
    return (
        f"It belongs {' or '.join(locations.values())}."
        if locations
        else format_suggestion(name, sibling_keys)
    )
