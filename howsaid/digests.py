"""Cache keys: digests of data, settings and source code."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent
# Imports of these modules are not followed. They either compute nothing, or their results
# enter each key as data. A caller can still name one explicitly.
UNTRACKED_MODULES = (
    "howsaid.config",
    "howsaid.cores",
    "howsaid.corpora",
    "howsaid.digests",
    "howsaid.errors",
    "howsaid.integrity",
    "howsaid.planning",
    "howsaid.registry",
    "howsaid.runtime",
    "howsaid.startup",
    "howsaid.storage",
)


def compute_digest(*parts: Any) -> str:
    """Return 20 hexadecimal digits that identify `parts`.

    Args:
        parts: Settings, dataclasses or JSON values. The order of a mapping's keys is significant.
    """
    text = json.dumps(parts, default=_convert_to_jsonable)
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()


def _convert_to_jsonable(value: Any) -> Any:
    # Imported on first use, so that the training code runs without Pydantic.
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)


def get_file_fingerprint(path: Path) -> str:
    """Return a string that changes whenever the file at `path` is written, without reading it.

    The ctime detects a replacement that preserves the size and the mtime.
    """
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


@cache
def compute_code_digest(*modules: str) -> str:
    """Hash the syntax trees of `modules` and of the howsaid modules that they import.

    Comments, docstrings, formatting and `if TYPE_CHECKING:` blocks do not affect the digest.
    """
    digests: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in digests:
            digests[module], imports = _analyze_module(module)
            pending.extend(imports)
    return compute_digest(sorted(digests.items()))


def compute_source_digest(path: Path) -> str:
    """Hash the syntax tree of the Python file at `path`, as `compute_code_digest` does.

    Raises:
        SyntaxError: If the file is not valid Python.
    """
    return compute_digest(ast.unparse(_parse_source(path)))


def compute_template_digest(*names: str) -> str:
    """Hash the report templates with these `names`, and those that all pages share."""
    directory = PACKAGE / "reports" / "templates"
    return compute_digest(
        [(directory / name).read_text("utf-8") for name in ("base.html", "style.css", *names)]
    )


@cache
def _analyze_module(module: str) -> tuple[str, list[str]]:
    """Return the digest of `module` alone, and the tracked modules that it imports."""
    tree = _parse_source(_get_source_path(module))
    imports = [
        name
        for name in _list_imported_names(tree)
        if name.startswith("howsaid.")
        and not name.startswith(UNTRACKED_MODULES)
        and _get_source_path(name).is_file()
    ]
    return compute_digest(ast.unparse(tree)), imports


def _get_source_path(module: str) -> Path:
    stem = PACKAGE.parent.joinpath(*module.split("."))
    return stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")


def _parse_source(path: Path) -> ast.Module:
    """Parse the file at `path`, omitting the statements that have no effect at run time."""
    tree = ast.parse(path.read_bytes(), path)
    for node in _walk_statements(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = filter(_is_executed_statement, body)
    return tree


def _walk_statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield `node` and its nested statements. Unlike `ast.walk`, skip expressions, for speed."""
    yield node
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield from _walk_statements(child)


def _is_executed_statement(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant()) | ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=[]):
            return False
    return True


def _list_imported_names(tree: ast.Module) -> Iterator[str]:
    for node in _walk_statements(tree):
        if isinstance(node, ast.ImportFrom):
            yield str(node.module)
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
