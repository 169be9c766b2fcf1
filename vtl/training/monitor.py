"""Watching a run: its log, its progress, and requests to stop."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vtl.console import Progress, say
from vtl.errors import VtlError
from vtl.formats import log
from vtl.training.snapshots import Snapshots
from vtl.training.spec import RunSpec

_SATURATED_LOSS = 87.3365  # -log of the smallest float, where Caffe's softmax loss sticks


def diverged(spec: RunSpec, symptom: str) -> VtlError:
    """The error for a run whose numbers have blown up."""
    return spec.solver.error("base_lr", f"may be too high: training diverged ({symptom})")


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Set by Ctrl-C or SIGTERM. A second Ctrl-C does not wait for the snapshot."""
    stop = threading.Event()

    def request(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()
        say("Stopping after this iteration, with a snapshot")

    is_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, request) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def watching(spec: RunSpec, snapshots: Snapshots, first: int) -> Iterator[Callable[[str], None]]:
    """Yield what an engine calls with each line of its log."""
    total = spec.solver.message.max_iter
    with (
        spec.folder.log.open("a", buffering=1) as file,
        Progress(spec.name, total, "iterations", first) as progress,
    ):
        iteration = first

        def on_line(line: str) -> None:
            nonlocal iteration
            file.write(line)
            if found := log.LOSS.search(line):
                iteration, loss = int(found[1]), float(found[2])
                if not math.isfinite(loss):
                    raise diverged(spec, f"loss {loss} at iteration {iteration}")
                progress.reach(iteration, f"loss {loss:.3f}")
            elif found := log.TRAIN_OUTPUT.search(line):
                if abs(float(found[1]) - _SATURATED_LOSS) < 1e-3:
                    raise diverged(spec, f"loss {found[1]} at iteration {iteration}")
            elif log.SNAPSHOT.search(line):
                snapshots.tidy()

        yield on_line
