"""Rendering self-contained HTML pages, with users' text escaped."""

import base64
import math
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel

from howsaid.planning.resolved_config import convert_settings, format_yaml
from howsaid.storage import write_text


def format_score(value: float | None, digits: int = 3) -> str:
    """Format `value` with `digits` decimals and no leading zero; None and NaN become a dash.

    >>> format_score(0.5871), format_score(-0.25, 2), format_score(-0.0001), format_score(math.nan)
    ('.587', '−.25', '.000', '–')
    """
    if value is None or math.isnan(value):
        return "–"
    text = f"{abs(value):.{digits}f}".removeprefix("0")
    return "−" + text if round(value, digits) < 0 else text


def format_settings(settings: BaseModel) -> str:
    """Format `settings` as YAML, including their defaults."""
    return format_yaml(convert_settings(settings, absolute_paths=False))


def get_versions(*packages: str) -> dict[str, str]:
    """Return the installed versions of Python, howsaid and `packages`, by name."""
    return {"python": python_version()} | {name: version(name) for name in ("howsaid", *packages)}


def render_page(template: str, target: Path, /, **values: Any) -> None:
    """Render the file `template` of templates/ with `values`, and write it to `target`."""

    def encode_file(name: str) -> str:
        content = base64.b64encode(target.with_name(name).read_bytes()).decode()
        return f"data:application/octet-stream;base64,{content}"

    environment = Environment(
        loader=PackageLoader("howsaid.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(score=format_score, count="{:,}".format, percent="{:.0%}".format)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(as_yaml=format_settings, as_data_uri=encode_file)
    write_text(environment.get_template(template).render(values), target)
