"""Faster start-up and exit for processes that load large libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def suspend_gc() -> Iterator[None]:
    """Disable garbage collection in the block, and exclude its objects from later collections.

    Imported objects persist until exit, and traversing them takes a third of the start-up time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
