"""Selecting and locking devices, and configuring a process for training."""

import ctypes
import os
import platform
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import torch
from filelock import FileLock, Timeout

from howsaid.errors import UserError

# The parameters of glibc's mallopt.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LOCK_POLL_SECONDS = 0.2


def resolve_device(name: str) -> str:
    """Return "cuda" if this machine has a GPU and `name` is "cuda" or "auto", else "cpu".

    Raises:
        UserError: If `name` is "cuda" and there is no GPU.
    """
    if name == "cpu":
        return name
    if torch.cuda.is_available():
        return "cuda"
    if name == "cuda":
        raise UserError(
            "training.device is 'cuda', but PyTorch finds no GPU on this machine; "
            "run where there is one, or set it to 'auto' or 'cpu'"
        )
    return "cpu"


@contextmanager
def lock_device(device_type: str) -> Iterator[str]:
    """Yield a torch device of `device_type`: "cpu", or the first GPU that no other job has locked.

    If this user's jobs hold all GPUs, wait for one. It is the current CUDA device meanwhile.
    """
    if device_type == "cpu":
        yield device_type
        return
    # Indices differ between processes with different CUDA_VISIBLE_DEVICES; UUIDs do not.
    uuids = [torch.cuda.get_device_properties(i).uuid for i in range(torch.cuda.device_count())]
    directory = Path(tempfile.gettempdir())
    locks = [FileLock(directory / f"howsaid-{os.getuid()}-gpu-{uuid}.lock") for uuid in uuids]
    while (index := _acquire_first_lock(locks)) is None:
        time.sleep(LOCK_POLL_SECONDS)
    try:
        with torch.cuda.device(index):
            yield f"cuda:{index}"
    finally:
        torch.cuda.empty_cache()
        locks[index].release()


def _acquire_first_lock(locks: list[FileLock]) -> int | None:
    for index, lock in enumerate(locks):
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return index
    return None


def select_precision(device: str) -> Literal["fp32", "bf16"]:
    """Return bf16 only if `device` multiplies it in hardware: emulated, it is slower than fp32."""
    if device.startswith("cuda"):
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return "bf16" if is_native else "fp32"


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Make torch's summation order independent of its thread count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def prepare_process() -> None:
    """Tune this process for training. Snakemake fills the other cores with other jobs."""
    torch.set_num_threads(1)
    # RMSprop's averages for unused weights decay into denormals, which are slow to compute with.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed buffers, or every batch would fault its pages in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 256 << 20)
