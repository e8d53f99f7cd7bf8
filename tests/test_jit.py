import numba
import pytest
from numba.core.caching import _CacheLocator
from numba.core.codegen import JITCPUCodegen

from howsaid import jit


def double_value(value):
    return 2 * value


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "compute_code_digest", lambda module: "original")


def count_cache_hits(argument=2):
    kernel = jit.compile_kernel(double_value)
    assert kernel(argument) == 2 * argument
    return kernel.stats.cache_hits.total()


def test_cache_is_keyed_by_signature_cpu_and_code(tmp_path, monkeypatch):
    assert [count_cache_hits(value) for value in (2, 2, 0.25, 0.25, 2)] == [0, 1, 0, 1, 1]
    monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda self: ("x86_64", "other", ""))
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]
    monkeypatch.setattr(jit, "compute_code_digest", lambda module: "edited")
    assert count_cache_hits() == 0
    # There is no shared index that concurrent processes could corrupt.
    assert [path.suffix for path in tmp_path.glob("*/*")] == [".nbc"] * 4


@pytest.mark.parametrize("size", [0, 100])
def test_truncated_entry_is_recompiled(tmp_path, size):
    count_cache_hits()
    (path,) = tmp_path.glob("*/*")
    path.write_bytes(path.read_bytes()[:size])
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]


def test_kernel_runs_without_writable_directory(monkeypatch):
    def raise_permission_error(locator):
        raise PermissionError

    monkeypatch.setattr(_CacheLocator, "ensure_cache_path", raise_permission_error)
    assert [count_cache_hits(), count_cache_hits()] == [0, 0]
