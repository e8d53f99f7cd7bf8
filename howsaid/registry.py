"""Loading a component from a reference: `"file.py:Class"` or `"package.module:Class"`.

Built-in components are registered by name as references of the second form, so that planning can
name them without importing them.
"""

import ast
import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from howsaid.digests import compute_digest
from howsaid.errors import UserError, format_suggestion

REFERENCE_PATTERN = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[^\W\d]\w*)")


@dataclass(frozen=True)
class ComponentSpec:
    """A reference to a class, and JSON-serializable keyword arguments for its constructor."""

    reference: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_builtin(self) -> bool:
        return re.fullmatch(r"howsaid(\.\w+)+(?<!\.py):\w+", self.reference) is not None


def is_reference(text: str) -> bool:
    """Tell whether `text` has the form of a reference.

    >>> is_reference("models.py:MyModel"), is_reference("openai/whisper-small")
    (True, False)
    """
    return REFERENCE_PATTERN.fullmatch(text) is not None


def load_component(reference: str) -> Any:
    """Import and return the object that `reference` names.

    Raises:
        UserError: If the module or the name is missing, or the import raises an exception.
    """
    module_name, _, name = reference.rpartition(":")
    with report_component_errors(reference):
        if module_name.endswith(".py"):
            module = _import_file(find_source_file(reference))
        else:
            module = importlib.import_module(module_name)
    if not hasattr(module, name):
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise UserError(f"{module_name} defines no '{name}'. {format_suggestion(name, classes)}")
    return getattr(module, name)


def find_source_file(reference: str) -> Path:
    """Return the absolute path of the file that `reference` names, without executing any code.

    Raises:
        UserError: If there is no such file or module.
    """
    module_name = reference.rpartition(":")[0]
    if module_name.endswith(".py"):
        path = Path(module_name).expanduser().absolute()
        if not path.is_file():
            raise UserError(
                f"'{reference}': there is no file {path}. Relative paths start at {Path.cwd()}."
            )
        return path
    package, *submodules = module_name.split(".")
    spec = importlib.util.find_spec(package) if package else None
    candidates = [Path(spec.origin)] if spec and spec.origin and not submodules else []
    for directory in (spec and spec.submodule_search_locations) or ():
        stem = Path(directory, *submodules)
        candidates += [stem / "__init__.py", stem.with_suffix(".py")]
    for path in candidates:
        if path.is_file():
            return path
    raise UserError(
        f"'{reference}': module '{module_name}' is not installed. Install it, or name its file, "
        'as in "models.py:MyModel".'
    )


def list_source_files(reference: str) -> list[Path]:
    """Return the file that `reference` names, then the modules beside it that it imports."""
    paths = [find_source_file(reference)]
    module_name = reference.rpartition(":")[0]
    depth = 0 if module_name.endswith(".py") else module_name.count(".")
    root = paths[0].parents[depth + (paths[0].name == "__init__.py")]
    for path in paths:
        for stem in _list_imported_stems(path, root):
            for candidate in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"):
                # The other packages in site-packages are libraries, not the user's code.
                is_local = root.name != "site-packages" or paths[0].is_relative_to(
                    root / candidate.relative_to(root).parts[0]
                )
                if is_local and candidate not in paths and candidate.is_file():
                    paths.append(candidate)
    return paths


def _list_imported_stems(path: Path, root: Path) -> Iterator[Path]:
    # A syntax error is reported, with its line, when the file is imported.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                base, names = root, [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = path.parents[node.level - 1] if node.level else root
                names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
            else:
                continue
            for parts in (name.split(".") for name in names):
                if parts[0] != "howsaid" and base.is_relative_to(root):
                    yield from (base.joinpath(*parts[: end + 1]) for end in range(len(parts)))


def compute_source_digest(reference: str) -> str:
    """Hash `reference`'s class name and the content of its source files, without importing them."""
    contents = [path.read_bytes().hex() for path in list_source_files(reference)]
    return compute_digest(reference.rpartition(":")[2], contents)


def get_registered[Entry](entries: Mapping[str, Entry], name: str, key: str) -> Entry:
    """Return `entries[name]`, or raise a UserError on config key `key` with the nearest name."""
    if name not in entries:
        raise UserError(f"{key}: '{name}' is not known. {format_suggestion(name, entries)}")
    return entries[name]


@cache
def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"howsaid_user_{compute_digest(path)}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # The file may import its siblings.
    sys.path.append(str(path.parent))
    # Cached bytecode is validated by whole-second mtime and size, and can be stale after an edit.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


@contextmanager
def report_component_errors(reference: str) -> Iterator[None]:
    """Convert an exception in a user's component to a UserError that names its line.

    Exceptions of built-in components and UserErrors propagate unchanged.
    """
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if ComponentSpec(reference).is_builtin:
            raise
        traceback.print_exception(error)
        source = str(find_source_file(reference))
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == source]
        location = f" at line {frames[-1].lineno} ({frames[-1].line})" if frames else ""
        raise UserError(
            f"'{reference}' raised {type(error).__name__}{location}: {error}"
        ) from error
