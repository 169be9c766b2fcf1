"""What pycaffe keeps for the whole process: the device, the seed and the log."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import TextIO

from vtl.console import say
from vtl.engines.torch import devices
from vtl.engines.torch.engine import TorchEngine
from vtl.formats.log import log_line


@dataclass
class _Mode:
    engine: TorchEngine = field(default_factory=lambda: TorchEngine(use_gpu=False))
    gpu_index: int | None = None
    seeds: Random = field(default_factory=Random)
    log_level: int | None = None
    log_file: TextIO | None = None
    has_warned: bool = False


MODE = _Mode()


def set_mode_cpu() -> None:
    """Run every net on the CPU from now on."""
    MODE.engine = TorchEngine(use_gpu=False)


def set_mode_gpu() -> None:
    """Run every net on the GPU from now on. With none to use, say why and stay on the CPU."""
    MODE.engine = TorchEngine(use_gpu=True, gpu_index=MODE.gpu_index)
    if MODE.engine.gpu_problem and not MODE.has_warned:
        say(f"vtl: a GPU was asked for, but this runs on the CPU. {MODE.engine.gpu_problem}")
        MODE.has_warned = True


def set_device(index: int) -> None:
    """Choose the GPU that `set_mode_gpu` stands for."""
    MODE.gpu_index = index
    if MODE.engine.gpu:
        set_mode_gpu()


def set_random_seed(seed: int) -> None:
    """Make the fillers, dropout and shuffling of the nets made from now on repeatable."""
    MODE.seeds = Random(int(seed))


def next_seed() -> int:
    """Return the seed for a new net or solver."""
    return MODE.seeds.getrandbits(62)


def init_log(level: int = 0, to_stderr: bool = True) -> None:
    """Set the log's level, as `GLOG_minloglevel` does. Any level above 0 silences it."""
    MODE.log_level = level


def write_log(line: str) -> None:
    """Put a finished line of the log on standard error, unless the log is silenced."""
    level = os.environ.get("GLOG_minloglevel") if MODE.log_level is None else MODE.log_level  # noqa: SIM112
    if level in (None, 0, "", "0"):
        sys.stderr.write(line)
        if MODE.log_file:
            MODE.log_file.write(line)


@contextmanager
def also_logging_to(folder: Path) -> Iterator[None]:
    """Keep the log in a new file too, to which `caffe.INFO` in that folder then leads."""
    path = folder / f"caffe.log.INFO.{time.strftime('%Y%m%d-%H%M%S')}.{os.getpid()}"
    with path.open("w", buffering=1) as MODE.log_file:
        (folder / "caffe.INFO").unlink(missing_ok=True)
        (folder / "caffe.INFO").symlink_to(path.name)
        try:
            yield
        finally:
            MODE.log_file = None


def log(message: str) -> None:
    """Write a line to the log."""
    write_log(log_line(message))


def solver_count() -> int:
    """Return how many solvers train together, which in a script is always one."""
    return 1


def solver_rank() -> int:
    """Return this solver's number among them."""
    return 0


def has_nccl() -> bool:
    """Say that a script cannot train on several GPUs. `torchrun -m vtl train` can."""
    return False


class Timer:
    """A stopwatch that waits for the device to finish its work."""

    def __init__(self) -> None:
        self._started: float | None = None
        self._seconds = 0.0

    def start(self) -> None:
        """Start from zero."""
        devices.wait_for(MODE.engine.device)
        self._started = time.perf_counter()

    def stop(self) -> None:
        """Stop, if running."""
        if self._started is not None:
            devices.wait_for(MODE.engine.device)
            self._seconds, self._started = time.perf_counter() - self._started, None

    @property
    def ms(self) -> float:
        """The milliseconds from start to stop. Asking stops the watch."""
        self.stop()
        return 1000 * self._seconds
