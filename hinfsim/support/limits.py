"""Refuse what cannot fit on this machine before any of it is allocated or written."""

import contextlib
import functools
import os
import resource
import shutil
from pathlib import Path

from .errors import InputError


def require_memory(size: float, what: str, advice: str) -> None:
    """Refuse `what` if its `size` in bytes is more than this process can have."""
    if size > _memory_limit():
        raise InputError(
            f"{what} would need {format_size(size)} of memory, and this machine allows "
            f"{format_size(_memory_limit())}. {advice}"
        )


def require_disk(size: float, folder: Path, what: str, advice: str) -> None:
    """Refuse `what` if its `size` in bytes is more than is free where `folder` will be."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if size > free:
        raise InputError(
            f"{what} would need {format_size(size)} of disk, and {format_size(free)} is free. "
            f"{advice}"
        )


def format_size(size: float) -> str:
    """A number of bytes for people: 1.23 GB."""
    units = ("bytes", "kB", "MB", "GB", "TB", "PB")
    power = next((p for p in range(len(units)) if size < 999.5 * 1000**p), len(units) - 1)
    return f"{size / 1000**power:.3g} {units[power]}"


@functools.cache
def _memory_limit() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with contextlib.suppress(OSError, ValueError):  # A container's limit, where there is one.
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)
