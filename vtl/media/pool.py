"""Worker processes that stream their results, and may hang or crash without harm."""

import math
import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, Generic, Self, TypeVar

from vtl.errors import VtlError
from vtl.media.line import Line
from vtl.system import cores, die_with_parent, forking, reuse_freed_memory

PATIENCE_SECONDS = 30
_PULSE_SECONDS = 0.1

Task = TypeVar("Task")
Result = TypeVar("Result")

_next_pulse = math.inf  # never, outside a worker


@dataclass(frozen=True)
class Ended:
    """The last word on a task."""

    failure: str | None = None
    crashed: bool = False


def pulse() -> None:
    """Show progress. The alarm ends a worker that shows none, even inside a C library."""
    global _next_pulse
    if (now := time.monotonic()) >= _next_pulse:
        signal.alarm(PATIENCE_SECONDS)
        _next_pulse = now + _PULSE_SECONDS


def describe(error: Exception) -> str:
    if isinstance(error, VtlError):
        return str(error)
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"


def _serve(work: Callable[[Any], Iterable[Any]], line: Line) -> None:
    global _next_pulse
    _next_pulse = 0
    line.become_child()
    die_with_parent()
    reuse_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # decoders grumble without naming the file

    def results(task: Any) -> Iterator[Any]:
        try:
            pulse()
            yield from work(task)
        except Exception as error:
            yield Ended(describe(error))
        else:
            yield Ended()

    while True:
        for sent, result in enumerate(results(line.receive())):
            signal.alarm(0)  # waiting for the parent is not hanging
            _next_pulse = 0
            if sent:
                line.receive()  # it has taken the one before
            line.send(result)
            if not isinstance(result, Ended):
                pulse()


class Pool(Generic[Task, Result]):
    """Runs the generator `work` on each task. Tasks may be added while results are read."""

    def __init__(
        self, work: Callable[[Task], Iterable[Result]], tasks: Iterable[Task], workers: int | None
    ) -> None:
        self.tasks = deque(tasks)
        self._work = work
        self._limit = workers or cores()
        self._processes: dict[Line, Any] = {}
        self._busy: dict[Line, Task] = {}

    def __iter__(self) -> Iterator[tuple[Task, Result | Ended]]:
        while self.tasks or self._busy:
            self._hand_out()
            busy: list[Any] = list(self._busy)
            ready: list[Any] = wait(busy)
            for line in ready:
                task = self._busy[line]
                try:
                    result = line.receive()
                    if not isinstance(result, Ended):
                        line.send(None)
                except (EOFError, OSError):
                    result = self._bury(line)
                if isinstance(result, Ended):
                    del self._busy[line]
                    self._hand_out()
                yield task, result

    def _hand_out(self) -> None:
        while self.tasks and len(self._busy) < self._limit:
            line = next((x for x in self._processes if x not in self._busy), None) or self._start()
            self._busy[line] = self.tasks.popleft()
            line.send(self._busy[line])

    def _start(self) -> Line:
        context = multiprocessing.get_context("fork")
        line = Line()
        process = context.Process(target=_serve, args=(self._work, line), daemon=True)
        with forking():
            process.start()
        line.become_parent()
        self._processes[line] = process
        return line

    def _bury(self, line: Line) -> Ended:
        process = self._processes.pop(line)
        process.join()
        line.close()
        hung = process.exitcode == -signal.SIGALRM
        return Ended("the decoder hung" if hung else "the decoder crashed", crashed=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for line, process in self._processes.items():
            process.kill()
            process.join()
            line.close()
