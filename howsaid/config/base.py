"""Field types and base models that the config sections share."""

import math
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
)

MAX_CLASSES = 50

Cell = str | bool | int | float


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _normalize_choice(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _require_distinct_values(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("the list is empty; give at least one value")
    if repeated := [value for index, value in enumerate(values) if value in values[:index]]:
        raise ValueError(f"{repeated[0]} is listed twice; remove one")
    return values


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def _reject_nan(value: float) -> float:
    if math.isnan(value):
        raise ValueError("expected a number")
    return value


def _validate_name(name: str) -> str:
    if not all(letter.isalnum() or letter in "_-. " for letter in name) or name[:1] in "-. ":
        raise ValueError(
            "this name becomes a directory: use letters, digits, spaces, '_', '-' or '.'"
        )
    return name


Integer = Annotated[int, BeforeValidator(_reject_boolean)]
Number = Annotated[float, BeforeValidator(_reject_boolean), AfterValidator(_reject_nan)]
Name = Annotated[str, StringConstraints(max_length=80), AfterValidator(_validate_name)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
LISTED, DISTINCT = BeforeValidator(_wrap_in_list), AfterValidator(_require_distinct_values)
Cells = Annotated[list[Cell], LISTED, DISTINCT]
ANY_CASE = BeforeValidator(_normalize_choice)


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


class StudySettings(Settings):
    corpus: str
    """A name under `corpora`."""
    where: dict[str, Cells] = {}
    """Keeps the matching rows, such as `{emotion: [calm, angry]}`."""
