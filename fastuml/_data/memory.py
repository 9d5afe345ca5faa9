"""Keep a job within memory, or refuse it before the system kills the process for trying."""

import math
import mmap
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fastuml._data.types import Array

_ALWAYS_FITS = 1 << 26
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise `MemoryError` if `what` needs more than this process may use."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {n_bytes / 2**30:,.1f} GiB of memory, but the limit here is "
            f"{limit / 2**30:,.1f} GiB. {remedy}"
        )


def is_large_map(array: Array) -> bool:
    """Whether `array` lies in a file, and so may be larger than memory."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap) and 8 * array.size > _ALWAYS_FITS


def empty_on_disk(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An array in a temporary file, which goes when the array does."""
    n_bytes, folder = math.prod(shape) * dtype.itemsize, tempfile.gettempdir()
    if n_bytes > shutil.disk_usage(folder).free:  # a full disk would kill the process
        raise MemoryError(
            f"Converting a memory-mapped array needs {n_bytes / 2**30:,.1f} GiB in {folder}. Set "
            "TMPDIR to a larger disk, or store the array as float32 in C order."
        )
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def memory_limit() -> float:
    """The least of the machine's, the container's and the process's limits, in bytes."""
    if sys.platform == "win32":  # it does not overcommit, so the allocation itself fails at once
        return float("inf")
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    texts = [path.read_text().strip() for path in _cgroup_files() if os.access(path, os.R_OK)]
    limits += [int(text) for text in texts if text.isdigit()]
    return min(limit for limit in limits if limit > 0)


def _cgroup_files() -> Iterator[Path]:
    """Where this process's cgroup, and each one that contains it, may state a limit on memory."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:  # version 2
                yield _CGROUPS / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield _CGROUPS / "memory" / folder / "memory.limit_in_bytes"
