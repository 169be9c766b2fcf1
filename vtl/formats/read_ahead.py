"""Telling the disk which LMDB records come next. The library never does, which halves its speed."""

import os
import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_AHEAD, _LONGEST_REQUEST = 128, 128 << 10  # Linux may drop the rest of a longer one
_HEADER, _IS_BRANCH, _ON_OWN_PAGES = 16, 1, 1
_MAGIC = struct.pack("=I", 0xBEEFC0DE)  # right after the header only in Caffe's LMDB format


def _places(file: int, size: int, number: int, start: bytes) -> Iterator[tuple[int, int]]:
    """The offset and length of each value below a page, from the key `start` on."""
    page, nodes = os.pread(file, size, number * size), []
    kind, table_end = struct.unpack_from("=10xHH", page)
    for at in struct.unpack_from(f"={(table_end - _HEADER) // 2}H", page, _HEADER):
        low, high, key_length = struct.unpack_from("=IHH", page, at)
        nodes.append((page[at + 8 : at + 8 + key_length], low, high, at + 8 + key_length))
    if kind & _IS_BRANCH:  # its first key stands for everything before its second
        for _, low, high, _ in nodes[bisect_right(nodes, start, 1, key=lambda x: x[0]) - 1 :]:
            yield from _places(file, size, high << 32 | low, start)
        return
    for _, length, flags, at in (node for node in nodes if node[0] >= start):
        is_large = flags & _ON_OWN_PAGES
        yield (
            (struct.unpack_from("=Q", page, at)[0] * size, _HEADER + length) if is_large else (0, 0)
        )


def read_ahead(path: Path, page_size: int, start: bytes) -> Iterator[None]:
    """Ask for the records from `start` on, and one more at each step. It is only advice."""
    with path.open("rb") as file, suppress(struct.error, OverflowError, RecursionError, OSError):
        metas = [file.read(page_size) for _ in range(2)]
        if hasattr(os, "posix_fadvise") and metas[0].startswith(_MAGIC, _HEADER):
            _, root = max(struct.unpack_from("=128xQ8xQ", meta)[::-1] for meta in metas)
            for count, (offset, length) in enumerate(
                _places(file.fileno(), page_size, root, start)
            ):
                for part in range(offset, offset + length, _LONGEST_REQUEST):
                    os.posix_fadvise(
                        file.fileno(), part, offset + length - part, os.POSIX_FADV_WILLNEED
                    )
                if count >= _AHEAD:
                    yield
