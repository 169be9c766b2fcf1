"""Facts about this machine, and ties between processes."""

import ctypes
import gc
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vtl.console import disk_size
from vtl.errors import VtlError


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def boot_id() -> str:
    """Changes when the machine restarts. Off Linux, it never repeats."""
    if sys.platform == "linux":
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return os.urandom(16).hex()


def disk_waits() -> int:
    """How often this process has waited for a mapped page to be read."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_majflt


def free_disk(path: Path) -> int:
    """The free bytes on the disk that holds, or would hold, `path`."""
    path = path.absolute()
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def require_disk(path: Path, needed: float, advice: str = "") -> None:
    """Refuse to start work that would fill the disk."""
    free = free_disk(path)
    if needed > free:
        raise VtlError(
            f"{path}: needs about {disk_size(needed)} of disk, and {disk_size(free)} is free"
            + (f"; {advice}" if advice else "")
        )


@contextmanager
def forking() -> Iterator[None]:
    """Children forked here never collect our garbage, which may wait for threads they lack."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def die_with_parent() -> None:
    """Call in a child, so that it cannot go on writing after its parent is killed."""
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)


def reuse_freed_memory() -> None:
    """Stop glibc unmapping each large buffer: faulting it in again costs more than filling it."""
    if sys.platform == "linux":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)


def relay(stop: threading.Event, process: "subprocess.Popen[Any]", number: signal.Signals) -> None:
    """Send the signal to a child as soon as `stop` is set."""

    def watch() -> None:
        while process.poll() is None:
            if stop.wait(0.1):
                return process.send_signal(number)

    threading.Thread(target=watch, daemon=True).start()
