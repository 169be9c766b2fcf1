"""The databases of a build in progress, with the record of which inputs they hold."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import numpy as np
from numpy.typing import NDArray

from vtl.data_prep.extract import Finished, Outcome, Records
from vtl.data_prep.items import SPLITS
from vtl.errors import VtlError
from vtl.formats.database import Damaged, Record, Writer
from vtl.formats.records import Key
from vtl.workspace import DatasetFolder

_COMMIT_BYTES = 24 << 20
_COMMIT_SECONDS = 2.0
_TABLES = """
    pragma journal_mode = persist;
    pragma synchronous = normal;
    create table if not exists done (
        stamp integer primary key, records, digest, note, content, footage
    );
    create table if not exists total (id integer primary key, pixel_sum);
"""


class Journal:
    """Records reach the disk before the journal says so, and writing one twice changes nothing.

    `stamps` identifies each input, and what is known of an input goes by its index.
    """

    def __init__(
        self,
        log: sqlite3.Connection,
        writers: dict[str, Writer],
        disk: ThreadPoolExecutor,
        size: int,
        stamps: NDArray[np.int64],
    ) -> None:
        self._log, self._writers, self._disk, self._stamps = log, writers, disk, stamps
        log.executescript(_TABLES)
        self.records, self.digests = np.zeros((2, len(stamps)), np.int64)
        self._texts: dict[int, tuple[str, str, str]] = {}
        (done,) = log.execute("select count(*) from done").fetchone()
        query = "select records, digest, note, content, footage from done where stamp = ?"
        for index, stamp in enumerate(map(int, stamps) if done else ()):
            if row := log.execute(query, (stamp,)).fetchone():
                self.set_outcome(index, Outcome(*row))
        # The mean cannot forget an input that has changed since it was added.
        unchanged = done == np.count_nonzero(self.records)
        self.is_usable = bool(unchanged and sum(map(len, writers.values())) >= self.records.sum())
        self.pixel_sum = np.zeros((3, size, size), np.int64)
        for (stored,) in log.execute("select pixel_sum from total"):
            self.pixel_sum += np.frombuffer(stored, np.int64).reshape(self.pixel_sum.shape)
        self._writing: Future[None] | None = None
        self._begin()

    def set_outcome(self, index: int, outcome: Outcome) -> None:
        """Note what became of an input."""
        self.records[index], self.digests[index] = outcome.records, outcome.digest
        if outcome.note or outcome.content:
            self._texts[index] = (outcome.note, outcome.content, outcome.footage)

    def outcome(self, index: int) -> Outcome | None:
        """What became of an input, or None if it has not been tried."""
        records, texts = self.records.item(index), self._texts.get(index, ())
        return Outcome(records, self.digests.item(index), *texts) if records or texts else None

    def _begin(self) -> None:
        self._records: dict[str, list[Record]] = {split: [] for split in SPLITS}
        self._rows: list[tuple[int | str, ...]] = []
        self._bytes, self._began = 0, time.monotonic()

    def add(self, new: Records) -> None:
        """Queue records to be written."""
        for split, record in new:
            self._records[split].append(record)
            self._bytes += len(record[1])
        self._commit_if_due()

    def finish(self, indices: Sequence[int], finished: Finished) -> None:
        """Count the inputs of a finished task as done."""
        self.pixel_sum += finished.pixel_sum
        for index, outcome in zip(indices, finished.outcomes, strict=True):
            self.set_outcome(index, outcome)
            if outcome.records:  # a rejected input is tried again, as the cause may have passed
                self._rows.append((int(self._stamps[index]), *outcome))
        self._commit_if_due()

    def _commit_if_due(self) -> None:
        if self._bytes > _COMMIT_BYTES or time.monotonic() - self._began > _COMMIT_SECONDS:
            self._commit()

    def _commit(self) -> None:
        records, rows, pixel_sum = self._records, self._rows, self.pixel_sum.tobytes()

        def write() -> None:
            for split, batch in records.items():
                if batch:
                    self._writers[split].put(batch)
            if rows:
                with self._log:
                    self._log.executemany("insert into done values (?, ?, ?, ?, ?, ?)", rows)
                    self._log.execute("replace into total values (0, ?)", (pixel_sum,))

        self._wait()
        self._writing = self._disk.submit(write)  # decoding goes on while the disk catches up
        self._begin()

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def keep_only(self, split: str, ids: Iterable[str], records: int) -> None:
        """Flush, then drop what unfinished or failed inputs left behind."""
        self._commit()
        self._wait()
        writer = self._writers[split]
        if len(writer) != records:
            kept = set(ids)
            writer.delete([key for key in writer if Key.parse(key).id not in kept])
        if len(writer) != records:
            raise VtlError(f"{writer.path.parent}: it is damaged, so delete it and prepare again.")


@contextmanager
def open_journal(folder: DatasetFolder, size: int, stamps: NDArray[np.int64]) -> Iterator[Journal]:
    """Open the journal and the databases of the build in `folder`."""
    path = folder.path / "journal.sqlite"
    try:
        with ExitStack() as stack:
            log = stack.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
            writers = {x: stack.enter_context(Writer(folder.database(x))) for x in SPLITS}
            yield Journal(log, writers, stack.enter_context(ThreadPoolExecutor(1)), size, stamps)
    except sqlite3.OperationalError as error:
        raise VtlError(f"{path}: {error}") from None
    except sqlite3.Error:
        raise Damaged(f"{folder.path}: it is damaged, so delete it and prepare again.") from None


def can_go_on(folder: DatasetFolder, size: int, stamps: NDArray[np.int64]) -> bool:
    """Whether an unfinished build is whole as far as it got, and its inputs are unchanged."""
    try:
        with open_journal(folder, size, stamps) as journal:
            return journal.is_usable
    except Damaged:  # a full disk can cut off a file as it is first written
        return False
