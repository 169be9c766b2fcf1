"""Caffe's LMDB databases."""

import errno
import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import lmdb
from numpy.typing import NDArray

from vtl.errors import VtlError
from vtl.formats.read_ahead import read_ahead
from vtl.formats.records import Arrays, arrays_of, parse_datum, pixels
from vtl.system import disk_waits, free_disk

Record = tuple[bytes, bytes | memoryview]

_CAFFE_LMDB_VERSION = 0  # Caffe cannot read the format of LMDB 1.x
_CUT_OFF = "the database is cut off; delete it and prepare again"
_opening = threading.Lock()
_readers: "weakref.WeakValueDictionary[tuple[int, int], lmdb.Environment]"
_readers = weakref.WeakValueDictionary()


class Damaged(VtlError):
    """A database's file is cut off, or is no database."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Report what goes wrong with a database under its name."""
    try:
        yield
    except (lmdb.Error, VtlError) as error:
        cause = str(error).removeprefix(f"{path}: ").removeprefix(f"{path.resolve()}: ")
        is_damage = isinstance(error, Damaged | lmdb.InvalidError | lmdb.CorruptedError)
        raise (Damaged if is_damage else VtlError)(f"{path}: {cause}") from None


def _refuse_if_cut_off(env: lmdb.Environment, pages: int = 0) -> None:
    """Reading a mapped page past the end of the file would kill the process."""
    stat = env.stat()
    in_use = 2 + stat["branch_pages"] + stat["leaf_pages"] + stat["overflow_pages"]
    if Path(env.path(), "data.mdb").stat().st_size < max(pages, in_use) * stat["psize"]:
        raise Damaged(_CUT_OFF)


class Database:
    """A finished database. It takes no lock, so it may be read-only or another user's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / "data.mdb").is_file():
            raise VtlError(f"{path}: no LMDB database there")
        file = (path / "data.mdb").stat()
        if not file.st_size:
            raise VtlError(f"{path}: {_CUT_OFF}")
        with _opening, naming(path):
            # LMDB allows one handle to a file in each process.
            self._env = _readers.get((file.st_dev, file.st_ino)) or lmdb.open(
                os.path.realpath(path), readonly=True, lock=False
            )
            _readers[file.st_dev, file.st_ino] = self._env
            _refuse_if_cut_off(self._env, self._env.info()["last_pgno"] + 1)
            self._count = self._env.stat()["entries"]
            if not self._count:
                raise VtlError("the database has no records")

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[bytes]:
        """The keys, in order."""
        with naming(self.path), self._env.begin() as reading:
            yield from reading.cursor().iternext(values=False)

    def records(self, start: bytes = b"") -> Iterator[tuple[memoryview, memoryview]]:
        """Keys and values in order from `start`, as views of the file itself."""
        with naming(self.path), self._env.begin(buffers=True) as reading:
            cursor, waits, ahead = reading.cursor(), disk_waits(), None
            # Past the end, it would start again from the first.
            for key, value in cursor if cursor.set_range(start) else ():
                if ahead is None and disk_waits() > waits:  # in memory, it would only cost time
                    ahead = read_ahead(
                        self.path / "data.mdb", self._env.stat()["psize"], bytes(key)
                    )
                if ahead:
                    next(ahead, None)
                yield key, value

    def pictures(self) -> Iterator[tuple[bytes, NDArray[Any], int]]:
        """Key, pixels and label of each record."""
        with naming(self.path):
            for key, value in self.records():
                datum = parse_datum(value)
                yield bytes(key), pixels(datum), datum.label

    def keyframes(self) -> Iterator[tuple[bytes, Arrays, int]]:
        """As `pictures`, with each record's motion after its pixels if it holds any."""
        with naming(self.path):
            for key, value in self.records():
                datum = parse_datum(value)
                yield bytes(key), arrays_of(datum), datum.label

    def picture(self, key: bytes) -> NDArray[Any]:
        """The pixels of the record with this key."""
        with naming(self.path), self._env.begin() as reading:
            if (value := reading.get(key)) is None:
                raise VtlError(f"no record {key!r}")
            return pixels(parse_datum(value))


class Writer:
    """A database being built, by one process. Its map grows as needed.

    Unless `durable`, it outlasts a kill but not a power cut until `flush` has returned.
    """

    def __init__(self, path: Path, map_size: int = 1 << 30, durable: bool = True) -> None:
        self.path = path
        with naming(path):
            self._env = lmdb.open(
                str(path),
                map_size,
                sync=durable,
                lock=False,
                mode=0o777,
                lib_version=_CAFFE_LMDB_VERSION,
            )
            try:
                _refuse_if_cut_off(self._env)
            except Damaged:
                self._env.close()
                raise

    def __len__(self) -> int:
        return self._env.stat()["entries"]

    def put(self, records: list[Record], in_order: bool = False) -> None:
        """Write records in one transaction. With `in_order`, their keys must ascend."""
        with naming(self.path):
            while True:
                try:
                    with self._env.begin(write=True) as writing:
                        given, added = writing.cursor().putmulti(records, append=in_order)
                        if added < given:  # LMDB drops them without a word
                            raise VtlError("records came out of order")
                    return
                except lmdb.MapFullError:
                    self._env.set_mapsize(2 * self._env.info()["map_size"])
                except lmdb.Error:
                    if free_disk(self.path) < 1 << 20:  # LMDB calls a short write an I/O error
                        raise VtlError(os.strerror(errno.ENOSPC)) from None
                    raise

    def __iter__(self) -> Iterator[bytes]:
        with self._env.begin() as reading:
            yield from map(bytes, reading.cursor().iternext(values=False))

    def flush(self) -> None:
        """Wait for the disk. Another thread may call this while records are put."""
        with (self.path / "data.mdb").open("rb") as file:
            os.fsync(file.fileno())

    def delete(self, keys: Iterable[bytes]) -> None:
        """Remove the records with these keys."""
        self._env.set_mapsize(2 * self._env.info()["map_size"])
        with naming(self.path), self._env.begin(write=True) as writing:
            for key in keys:
                writing.delete(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with naming(self.path):
            # Pages freed before they were written leave the file short, as if it were cut off.
            end = (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]
            self._env.close()
        if (self.path / "data.mdb").stat().st_size < end:
            os.truncate(self.path / "data.mdb", end)
