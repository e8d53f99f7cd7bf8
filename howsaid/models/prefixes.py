"""Nested names in a flat mapping, such as `gru.bias`, the only kind that safetensors stores."""

from collections.abc import Mapping


def add_prefix[Value](prefix: str, values: Mapping[str, Value]) -> dict[str, Value]:
    """Return `values` with `prefix` and a dot before each key."""
    return {f"{prefix}.{name}": value for name, value in values.items()}


def strip_prefix[Value](prefix: str, values: Mapping[str, Value]) -> dict[str, Value]:
    """Return the items of `values` whose keys start with `prefix` and a dot, without those.

    >>> strip_prefix("gru", {"gru.bias": 1, "dense.bias": 2})
    {'bias': 1}
    """
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in values.items() if name.startswith(start)}
