"""Reading text, writing atomically, locking and fingerprinting."""

import ctypes
import errno
import fcntl
import json
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import xxhash

from vtl.errors import VtlError

MAX_TEXT_BYTES = 1 << 30


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8 text, with or without a byte order mark."""
    if path.stat().st_size > limit:
        raise VtlError(f"{path}: larger than the limit of {limit >> 20} MB for this kind of file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise VtlError(
            f"{path}: not UTF-8 text; save it as UTF-8 (in Excel, as 'CSV UTF-8')"
        ) from None


def read_json(path: Path) -> Any:
    """Read JSON, naming the line of any damage."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise VtlError(f"{path}:{error.lineno}: damaged JSON ({error.msg})") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{threading.get_native_id()}.partial")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files in a folder whose writers were killed."""
    for scratch in folder.glob(".*.[0-9]*.partial"):
        with suppress(OSError, ValueError, OverflowError):
            try:
                os.kill(int(scratch.suffixes[-2][1:]), 0)  # which only asks whether it exists
            except ProcessLookupError:
                scratch.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    """Replace a file's content atomically."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Replace a file's content atomically, as UTF-8."""
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    """Replace a file's content atomically, as indented JSON."""
    write_text(path, json.dumps(value, indent=1) + "\n")


def copy_file(source: Path, target: Path) -> None:
    """Copy a file atomically."""
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def link_file(source: Path, target: Path) -> None:
    """Give a file a second name atomically, or copy it where the file system cannot."""
    with replacing(target) as scratch:
        try:
            scratch.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, scratch)


def exchange(first: Path, second: Path) -> None:
    """Swap two folders: in one rename on Linux, and in three where the file system cannot."""
    if sys.platform == "linux":
        here, swap = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
        libc = ctypes.CDLL(None, use_errno=True)
        if libc.renameat2(here, bytes(first), here, bytes(second), swap) == 0:
            return
        if (number := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS):  # such as NFS
            raise OSError(number, os.strerror(number), str(second))
    between = first.with_name(f"{first.name}.{os.urandom(4).hex()}")
    second.rename(between)
    first.rename(second)
    between.rename(first)


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """Be the only writer of `target`, waiting for any other. A killed holder frees it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_name(f".{target.name}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.write(2, f"Waiting for another process that is writing {target}\n".encode())
            fcntl.flock(lock, fcntl.LOCK_EX)
        owner = os.getpid()
        try:
            yield
        finally:
            if os.getpid() == owner:  # else a child forked meanwhile would go on holding it
                fcntl.flock(lock, fcntl.LOCK_UN)


def fingerprint(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def fingerprint_file(path: Path | str) -> str:
    """A hash of a file's content."""
    digest = xxhash.xxh3_128()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
