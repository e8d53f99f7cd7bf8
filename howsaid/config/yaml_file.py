"""Reading a user's YAML file."""

import argparse
import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from howsaid.errors import UserError

MAX_FILE_BYTES = 2_000_000
MAX_DEPTH = 32
MAX_NODE_COUNT = 100_000


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the top-level mapping of the YAML file at `path`.

    Raises:
        UserError: If the file is unreadable, is not a mapping, repeats a key or exceeds a limit.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UserError(f"{path} is over {MAX_FILE_BYTES:,} bytes, the limit for a config.")
        stream = io.StringIO(content.decode("utf-8"))
        stream.name = str(path)
        _check_limits(yaml.parse(stream, yaml.CSafeLoader), path)
        stream.seek(0)
        duplicates = list(_find_duplicate_keys(yaml.compose(stream, yaml.CSafeLoader)))
        stream.seek(0)
        values = yaml.safe_load(stream)
    except OSError as error:
        raise UserError(f"Cannot read the config {path}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(
            f"{path} is not valid YAML: {error}\nSave it as UTF-8, use plain spaces (no tabs or "
            "non-breaking spaces) and no Markdown fence, and put single quotes around values with "
            "braces, colons or backslashes."
        ) from error
    if duplicates:
        raise UserError(*(f"{path}, {message}" for message in dict.fromkeys(duplicates)))
    if not isinstance(values, dict):
        raise UserError(f"{path} holds no settings. `howsaid init PATH` prints a config.")
    return values


def check_configfile_arguments() -> None:
    """Exit with a message if `read_yaml` refuses a `--configfile` among the process's arguments."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, default=[])
    try:
        for path in parser.parse_known_args()[0].configfile:
            read_yaml(path)
    except UserError as error:
        sys.exit(f"Error: {error}")


def _check_limits(events: Iterable[Any], path: Path) -> None:
    """Check the depth and size that the document would have with its aliases expanded."""
    node_count = 0
    # For each open collection: its anchor, `node_count` at its start, and its height so far.
    stack: list[list[Any]] = [[None, 0, 0]]
    sizes_by_anchor: dict[str, tuple[int, int]] = {}
    for event in events:
        location, height = f"{path}, line {event.start_mark.line + 1}", 0
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append([event.anchor, node_count, 0])
            node_count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start_count, child_height = stack.pop()
            height = child_height + 1
            sizes_by_anchor[anchor] = node_count - start_count, height
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, *_ in stack):
                raise UserError(f"{location}: the alias *{event.anchor} is recursive. Remove it.")
            alias_count, height = sizes_by_anchor.get(event.anchor, (1, 0))
            node_count += alias_count
        elif isinstance(event, yaml.ScalarEvent):
            # A long scalar counts as several nodes, since its aliases are expanded too.
            scalar_count = 1 + len(event.value) // 100
            sizes_by_anchor[event.anchor] = scalar_count, 0
            node_count += scalar_count
        stack[-1][2] = max(stack[-1][2], height)
        if len(stack) - 1 + height > MAX_DEPTH:
            raise UserError(f"{location}: nesting exceeds the limit of {MAX_DEPTH} levels.")
        if node_count > MAX_NODE_COUNT:
            raise UserError(
                f"{location}: the config exceeds the limit of {MAX_NODE_COUNT:,} values, "
                "counting each use of an alias."
            )


def _find_duplicate_keys(node: yaml.Node | None) -> Iterator[str]:
    """Yield a message for each repeated key, of which PyYAML would silently keep the last."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _find_duplicate_keys(item)
    elif isinstance(node, yaml.MappingNode):
        names = set()
        for key, value in node.value:
            if (name := str(key.value)) in names:
                line_number = key.start_mark.line + 1
                yield f"line {line_number}: '{name}' is defined twice. Remove or rename one."
            names.add(name)
            yield from _find_duplicate_keys(value)
