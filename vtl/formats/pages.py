"""The index of an LMDB file. The library reads a record even to list its key, and never ahead."""

import os
import struct
import sys
import weakref
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TypeVar

from vtl.errors import VtlError

DAMAGED = "the database is damaged; delete it and prepare again"

_AHEAD = 128
_SURELY_FETCHED = 128 << 10  # Linux may drop the rest of a longer request
_MAGIC = struct.pack("=I", 0xBEEFC0DE)
_BRANCH, _LEAF = 1, 2
_ON_OWN_PAGES = 1
_NODE, _PAGE_NUMBER = struct.Struct("=IHH"), struct.Struct("=Q")
_META = struct.Struct("=78xH32xQ8xQ")  # the main tree's depth and root, and the commit's number

_Name = TypeVar("_Name")


class _Layout(NamedTuple):
    header: int
    origin: int
    """Where the offsets within a page count from."""
    key_padding: int


_LMDB_0, _LMDB_1 = _Layout(16, 0, 0), _Layout(24, 24, 1)


class Index:
    """Of a file that LMDB has opened, and that no longer changes."""

    def __init__(self, path: Path, page_size: int) -> None:
        self._file, self._page_size = os.open(path, os.O_RDONLY), page_size
        weakref.finalize(self, os.close, self._file)
        self._file_size = os.fstat(self._file).st_size
        metas = [self._page(0), self._page(1)]
        self._layout = _LMDB_0 if metas[0].startswith(_MAGIC, _LMDB_0.header) else _LMDB_1
        commits = (_META.unpack_from(meta, self._layout.header) for meta in metas)
        self._depth, self._root, _ = max(commits, key=itemgetter(2))

    def places(self, start: bytes = b"") -> Iterator[tuple[bytes, int, int]]:
        """Each key from `start`, with the offset and length of its own pages, or 0 for none."""
        try:
            for leaf in self._leaves(self._root, self._depth, start):
                yield from leaf
        except (struct.error, OverflowError, RecursionError):
            raise VtlError(DAMAGED) from None

    def fetching(self, places: Iterable[tuple[_Name, int, int]]) -> Iterator[_Name]:
        """The name of each place, while the disk is already at work on those after it."""
        requested = deque[_Name]()
        for name, offset, length in places:
            end = min(offset + length, self._file_size)
            if sys.platform == "linux":
                for part in range(offset, end, _SURELY_FETCHED):
                    os.posix_fadvise(self._file, part, end - part, os.POSIX_FADV_WILLNEED)
            requested.append(name)
            if len(requested) > _AHEAD:
                yield requested.popleft()
        yield from requested

    def _page(self, number: int) -> bytes:
        return os.pread(self._file, self._page_size, number * self._page_size)

    def _leaves(
        self, number: int, depth: int, start: bytes
    ) -> Iterator[list[tuple[bytes, int, int]]]:
        page, size = self._page(number), self._page_size
        header, origin, key_padding = self._layout
        own_number, kind, table_end = struct.unpack_from(f"=Q{header - 14}xHH", page)
        if own_number != number or kind & (_BRANCH | _LEAF) != (_BRANCH if depth > 1 else _LEAF):
            raise VtlError(DAMAGED)
        entries = []
        for offset in struct.unpack_from(f"={(origin + table_end - header) // 2}H", page, header):
            low, high, key_length = _NODE.unpack_from(page, origin + offset)
            key_end = origin + offset + _NODE.size + key_length
            key = page[key_end - key_length : key_end]
            if depth > 1:
                entries.append((key, (high << 32 | low) * size, size))
            elif high & _ON_OWN_PAGES:
                (first,) = _PAGE_NUMBER.unpack_from(page, key_end + (key_length & key_padding))
                entries.append((key, first * size, header + low))
            else:
                entries.append((key, 0, 0))
        if depth == 1:
            yield entries[bisect_left(entries, start, key=itemgetter(0)) :]
            return
        # A branch's first key stands for everything before its second.
        children = entries[bisect_right(entries, start, 1, key=itemgetter(0)) - 1 :]
        for child in self.fetching((offset // size, offset, size) for _, offset, _ in children):
            yield from self._leaves(child, depth - 1, start)
