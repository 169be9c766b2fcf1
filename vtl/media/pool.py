"""Worker processes that stream their results, and may hang or crash without harm."""

import gc
import math
import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Generic, Self, TypeVar

import cv2

from vtl.errors import VtlError
from vtl.system import cores, reuse_freed_memory

PATIENCE_SECONDS = 30
_HEARTBEAT_SECONDS = 0.1
_MOST_FAULTS = 100  # after so many, there is no point in trying the other files

Task = TypeVar("Task")
Result = TypeVar("Result")

_next_heartbeat = math.inf  # never, outside a worker
_parent = 0
# One fork at a time: filelock, which PyTorch and the hub's client use, refuses two at once.
_forking = threading.Lock()


def _free_the_lock() -> None:
    global _forking
    _forking = threading.Lock()  # the thread that held it does not exist in a child


os.register_at_fork(after_in_child=_free_the_lock)


@dataclass(frozen=True)
class TaskEnd:
    """The last result of every task. It says why the task failed, if it did."""

    failure: str | None = None
    crashed: bool = False
    is_our_fault: bool = False


def heartbeat() -> None:
    """Show progress. The alarm ends a worker that shows none, even inside a C library."""
    global _next_heartbeat
    if (now := time.monotonic()) >= _next_heartbeat:
        if os.getppid() != _parent:
            os._exit(1)
        signal.alarm(PATIENCE_SECONDS)
        _next_heartbeat = now + _HEARTBEAT_SECONDS


def describe(error: VtlError | OSError) -> str:
    """The cause of a failure, in words to put after a file's name."""
    return getattr(error, "strerror", None) or str(error)


def _leave_the_parent(pipe: Connection) -> None:
    """Let go of all that the fork copied from the caller, and set the process up for decoding."""
    gc.freeze()  # the caller's garbage may wait for threads that a fork does not have
    gc.enable()
    # Holding the caller's locks and pipes would keep others waiting for them. Standard error
    # goes too, as decoders grumble there without naming the file.
    inherited = {int(name) for name in os.listdir("/dev/fd")}
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in inherited - {pipe.fileno(), nothing}:
        os.dup2(nothing, descriptor)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    cv2.setNumThreads(0)
    reuse_freed_memory()


def _serve(work: Callable[[Any], Iterable[Any]], pipe: Connection, parent: int) -> None:
    global _next_heartbeat, _parent
    _next_heartbeat, _parent = 0, parent
    _leave_the_parent(pipe)

    def results(task: Any) -> Iterator[Any]:
        try:
            heartbeat()
            yield from work(task)
        except (VtlError, OSError) as error:
            yield TaskEnd(describe(error))
        except MemoryError:
            yield TaskEnd("there is not enough memory to decode it")
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            yield TaskEnd(f"a fault in vtl-caffe or a library it uses ({cause})", is_our_fault=True)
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
    """Runs the generator `work` on each task. Tasks may be added while results are read.

    A fault of our own that most tasks run into is raised once, and not put down to their files.
    """

    def __init__(
        self, work: Callable[[Task], Iterable[Result]], tasks: Iterable[Task], workers: int | None
    ) -> None:
        self.tasks = deque(tasks)
        self._work = work
        self._limit = workers or cores()
        self._processes: dict[Connection, int] = {}
        self._busy: dict[Connection, Task] = {}

    def __iter__(self) -> Iterator[tuple[Task, Result | TaskEnd]]:
        faults, successes = Counter[str | None](), 0
        while (self.tasks or self._busy) and faults.total() < successes + _MOST_FAULTS:
            self._hand_out()
            ready: list[Any] = wait(list(self._busy))
            for pipe in ready:
                task = self._busy[pipe]
                try:
                    result = pipe.recv()
                except (EOFError, OSError):
                    hung = self._end(pipe) == signal.SIGALRM
                    result = TaskEnd(f"the decoder {'hung' if hung else 'crashed'}", crashed=True)
                if isinstance(result, TaskEnd):
                    if result.is_our_fault:
                        faults[result.failure] += 1
                    elif not result.failure:
                        successes += 1
                    del self._busy[pipe]
                    self._hand_out()
                yield task, result
        if faults.total() > successes:
            raise VtlError(
                f"Decoding stopped on {faults.most_common(1)[0][0]}. Your files are not the "
                "cause. Install the newest vtl-caffe, and please report it if it remains."
            )

    def _hand_out(self) -> None:
        while self.tasks and len(self._busy) < self._limit:
            pipe = next((x for x in self._processes if x not in self._busy), None)
            if pipe is None:
                with _forking:
                    pipe = self._start()
            self._busy[pipe] = self.tasks.popleft()
            with suppress(OSError):  # if the worker has died, reading from it will tell
                pipe.send(self._busy[pipe])

    def _start(self) -> Connection:
        """A plain fork, as `multiprocessing` lets no worker of its own start processes."""
        (pipe, other_end), parent, collecting = Pipe(), os.getpid(), gc.isenabled()
        if collecting:
            gc.disable()  # until the worker has set the caller's garbage aside
        try:
            if (process := os.fork()) == 0:
                _serve(self._work, other_end, parent)
        finally:
            if os.getpid() != parent:
                os._exit(1)
            if collecting:
                gc.enable()
        other_end.close()
        self._processes[pipe] = process
        return pipe

    def _end(self, pipe: Connection) -> int:
        """Stop a worker, and return the signal that it died of."""
        process = self._processes.pop(pipe)
        pipe.close()
        with suppress(ProcessLookupError, ChildProcessError):  # the caller may reap children itself
            os.kill(process, signal.SIGKILL)
            return os.WTERMSIG(os.waitpid(process, 0)[1])
        return 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pipe in list(self._processes):
            self._end(pipe)
