"""Watching a run: its log, its progress, and requests to stop."""

import math
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vtl.console import Progress, say
from vtl.errors import VtlError
from vtl.formats import log
from vtl.formats.weights import snapshot_weights, view_weights
from vtl.training.dead_nets import Watch
from vtl.training.snapshots import Snapshots, is_finite
from vtl.training.spec import RunSpec

_FROM_THE_SOLVER = re.compile(r"^I.*solver\.\w+:\d+\] ")  # not from a thread that reads data
_SNAPSHOT_ITERATION = re.compile(r"_iter_(\d+)\.solverstate")


def diverged(spec: RunSpec, symptom: str) -> VtlError:
    """The error for a run whose numbers have blown up."""
    return spec.solver.error(
        "base_lr", f"may be too high: training diverged ({symptom}). Try a tenth of that rate"
    )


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
def watching(
    spec: RunSpec,
    log_file: Path,
    snapshots: Snapshots,
    first: int,
    watch: Watch,
    stop: threading.Event,
) -> Iterator[Callable[[str], None]]:
    """Yield what an engine calls with each line of its log."""
    settings, unfinished = spec.solver.message, list[int]()

    def settle() -> None:
        """A snapshot's line comes before its solver state is written, and the next line after."""
        while unfinished:
            iteration = unfinished.pop()
            weights = snapshot_weights(snapshots.state(iteration))
            if not is_finite(view_weights(weights)):
                raise diverged(spec, f"the weights are not numbers at iteration {iteration}")
            is_asked_for = settings.snapshot and iteration % settings.snapshot == 0
            if is_asked_for or iteration == settings.max_iter or stop.is_set():
                snapshots.deliver(iteration)  # the others are only for the watch
            snapshots.tidy()
            if not stop.is_set():
                watch.look(iteration, weights)

    with (
        log_file.open("a", buffering=1) as file,
        Progress(spec.name, settings.max_iter, "iterations", first) as progress,
    ):

        def on_line(line: str) -> None:
            file.write(line)
            if _FROM_THE_SOLVER.search(line):
                settle()
            if found := log.LOSS.search(line):
                iteration, loss = int(found[1]), float(found[2])
                if math.isnan(loss):
                    raise diverged(spec, f"loss {loss} at iteration {iteration}")
                progress.reach(iteration, f"loss {loss:.3f}")
            elif log.SNAPSHOT.search(line):
                unfinished.append(int(_SNAPSHOT_ITERATION.findall(line)[-1]))
                snapshots.record(unfinished[-1])

        yield on_line
        settle()
