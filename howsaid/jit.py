"""Compiling numba kernels, with an on-disk cache that is safe on shared file systems.

numba's cache numbers its data files in an index that it updates without a lock, so concurrent
processes can swap the code for two CPUs or two signatures. It also ignores edits to the files of
called functions. Here, each entry is one file, named by a digest of all that it depends on.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from howsaid.digests import compute_code_digest, compute_digest
from howsaid.storage import write_atomically


class KernelStore:
    """Replaces numba's index and data files for `function`, in the directory that numba chose."""

    def __init__(self, function: Callable[..., Any], directory: Path) -> None:
        self.function, self.directory = function, directory

    def _get_path(self, key: Any) -> Path:
        """`key` holds the signature, the target CPU with its features, and the bytecode's hash."""
        module = self.function.__module__
        digest = compute_digest(repr(key), numba.__version__, compute_code_digest(module))
        return self.directory / f"{module}.{self.function.__name__}-{digest}.nbc"

    # numba calls `load` and `save` by these names.
    def load(self, key: Any) -> Any:
        try:
            return pickle.loads(self._get_path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError), write_atomically(self._get_path(key)) as temporary_path:
            temporary_path.write_bytes(dumps(data))


def compile_kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Return `numba.njit(**options)(function)`, cached on disk for each CPU and signature.

    The cache is in NUMBA_CACHE_DIR, else beside the source, else in the user's cache directory.
    If none of them is writable, each process compiles.
    """
    dispatcher = numba.njit(**options)(function)
    # numba raises RuntimeError if it finds no writable directory.
    with suppress(RuntimeError):
        cache: Any = FunctionCache(function)
        cache._cache_file = KernelStore(function, Path(cache.cache_path))
        dispatcher._cache = cache
    return dispatcher
