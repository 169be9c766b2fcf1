"""Worker processes that stream their results, and may hang or crash without harm."""

import math
import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, Self, TypeVar

from vtl.errors import VtlError
from vtl.system import cores, die_with_parent, forking, reuse_freed_memory

PATIENCE_SECONDS = 30
_HEARTBEAT_SECONDS = 0.1

Task = TypeVar("Task")
Result = TypeVar("Result")

_next_heartbeat = math.inf  # never, outside a worker


@dataclass(frozen=True)
class TaskEnd:
    """The last result of every task. It says why the task failed, if it did."""

    failure: str | None = None
    crashed: bool = False


def heartbeat() -> None:
    """Show progress. The alarm ends a worker that shows none, even inside a C library."""
    global _next_heartbeat
    if (now := time.monotonic()) >= _next_heartbeat:
        signal.alarm(PATIENCE_SECONDS)
        _next_heartbeat = now + _HEARTBEAT_SECONDS


def describe(error: Exception) -> str:
    """The cause of a failure, in words to put after a file's name."""
    if isinstance(error, VtlError):
        return str(error)
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"


def _serve(work: Callable[[Any], Iterable[Any]], pipe: Connection) -> None:
    global _next_heartbeat
    _next_heartbeat = 0
    die_with_parent()
    reuse_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # decoders grumble without naming the file

    def results(task: Any) -> Iterator[Any]:
        try:
            heartbeat()
            yield from work(task)
        except Exception as error:
            yield TaskEnd(describe(error))
        else:
            yield TaskEnd()

    while True:
        for result in results(pipe.recv()):
            signal.alarm(0)  # waiting for the parent is not hanging
            _next_heartbeat = 0
            pipe.send(result)
            if not isinstance(result, TaskEnd):
                heartbeat()


class Pool(Generic[Task, Result]):
    """Runs the generator `work` on each task. Tasks may be added while results are read."""

    def __init__(
        self, work: Callable[[Task], Iterable[Result]], tasks: Iterable[Task], workers: int | None
    ) -> None:
        self.tasks = deque(tasks)
        self._work = work
        self._limit = workers or cores()
        self._processes: dict[Connection, Any] = {}
        self._busy: dict[Connection, Task] = {}

    def __iter__(self) -> Iterator[tuple[Task, Result | TaskEnd]]:
        while self.tasks or self._busy:
            self._hand_out()
            busy: list[Any] = list(self._busy)
            ready: list[Any] = wait(busy)
            for pipe in ready:
                task = self._busy[pipe]
                try:
                    result = pipe.recv()
                except (EOFError, OSError):
                    result = self._reap(pipe)
                if isinstance(result, TaskEnd):
                    del self._busy[pipe]
                    self._hand_out()
                yield task, result

    def _hand_out(self) -> None:
        while self.tasks and len(self._busy) < self._limit:
            pipe = next((x for x in self._processes if x not in self._busy), None) or self._start()
            self._busy[pipe] = self.tasks.popleft()
            pipe.send(self._busy[pipe])

    def _start(self) -> Connection:
        context = multiprocessing.get_context("fork")
        pipe, other_end = context.Pipe()
        process = context.Process(target=_serve, args=(self._work, other_end), daemon=True)
        with forking():
            process.start()
        other_end.close()
        self._processes[pipe] = process
        return pipe

    def _reap(self, pipe: Connection) -> TaskEnd:
        process = self._processes.pop(pipe)
        process.join()
        pipe.close()
        hung = process.exitcode == -signal.SIGALRM
        return TaskEnd("the decoder hung" if hung else "the decoder crashed", crashed=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pipe, process in self._processes.items():
            process.kill()
            process.join()
            pipe.close()
