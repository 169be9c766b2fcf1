"""PyTorch's process-wide switches, set while our work runs and put back for the caller's."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

_IMPORTED_IN = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # among a Linux process's flags
_BACKENDS: Any = torch.backends


def _saved_switches() -> Callable[[], None]:
    """Return a function that puts the switches back as they are now."""
    # There are two interfaces to precision. The older sets both, and cannot be read once the
    # newer has been used.
    cudnn, mkldnn = _BACKENDS.cudnn, _BACKENDS.mkldnn
    newer = (_BACKENDS.cuda.matmul, mkldnn.matmul, mkldnn.conv, cudnn.conv, cudnn.rnn)
    precisions, benchmark = [x.fp32_precision for x in newer], cudnn.benchmark
    matmul, convolution = "highest", True
    with suppress(RuntimeError):
        matmul = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        convolution = cudnn.allow_tf32

    def restore() -> None:
        torch.set_float32_matmul_precision(matmul)
        cudnn.allow_tf32, cudnn.benchmark = convolution, benchmark
        for backend, precision in zip(newer, precisions, strict=True):
            backend.fp32_precision = precision

    return restore


class _Switches:
    """What the threads now at work have asked for. The strictest wish holds for them all."""

    def __init__(self) -> None:
        self.wishes: list[tuple[bool, bool]] = []
        self._lock, self._restore = threading.Lock(), lambda: None
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self.wishes, self._lock = [], threading.Lock()

    def _apply(self) -> None:
        tf32, autotune = map(all, zip(*self.wishes, strict=True))
        torch.set_float32_matmul_precision("high" if tf32 else "highest")
        _BACKENDS.cudnn.allow_tf32, _BACKENDS.cudnn.benchmark = tf32, autotune
        _BACKENDS.mkldnn.conv.fp32_precision = "ieee"

    @contextmanager
    def set_to(self, tf32: bool, autotune: bool) -> Iterator[None]:
        """Allow or forbid TF32, and cuDNN's search for the fastest kernels, inside a block."""
        with self._lock:
            if not self.wishes:
                self._restore = _saved_switches()
            self.wishes.append((tf32, autotune))
            self._apply()
        try:
            yield
        finally:
            with self._lock, suppress(ValueError):  # a fork inside the block forgets the wish
                self.wishes.remove((tf32, autotune))
                (self._apply if self.wishes else self._restore)()


_switches = _Switches()
float_precision = _switches.set_to


@cache
def _was_forked(process: int) -> bool:
    if sys.platform != "linux":
        return process != _IMPORTED_IN
    flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
    return bool(int(flags) & _FORKED_WITHOUT_EXEC)


def computing(device: torch.device, tf32: bool = False, autotune: bool = False) -> ExitStack:
    """Make a block compute as Caffe does, whatever the caller has set and wherever it runs."""
    stack, mkldnn = ExitStack(), _BACKENDS.mkldnn
    is_exact = {mkldnn.matmul.fp32_precision, mkldnn.conv.fp32_precision} <= {"none", "ieee"}
    if device.type != "cpu" or not is_exact or _switches.wishes:
        stack.enter_context(float_precision(tf32, autotune))
    if torch.is_inference_mode_enabled():
        stack.enter_context(torch.inference_mode(False))
    if torch.is_autocast_enabled(device.type):
        stack.enter_context(torch.autocast(device.type, enabled=False))
    if _was_forked(os.getpid()) and threading.current_thread() is threading.main_thread():
        # OpenMP would wait for ever for the threads that only the parent has.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
    return stack
