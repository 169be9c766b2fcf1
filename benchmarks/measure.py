"""Timing a whole command, and the memory that is its own."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from vtl.engines.caffe.install import find_caffe
from vtl.engines.choice import NO_CAFFE
from vtl.system import cores

_CHECKOUT = Path(__file__).resolve().parents[1]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


class Row(NamedTuple):
    case: str
    unit: str
    ours: float
    our_megabytes: float | None
    peer_name: str
    peer: float
    peer_megabytes: float | None = None

    def __str__(self) -> str:
        def figure(value: float, megabytes: float | None) -> str:
            number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
            return f"{number} {self.unit}" + (f", {megabytes:,.0f} MB" if megabytes else "")

        ratio = self.peer / self.ours if self.unit == "s" else self.ours / self.peer
        ours, peer = figure(self.ours, self.our_megabytes), figure(self.peer, self.peer_megabytes)
        return f"| {self.case} | {ours} | {self.peer_name} | {peer} | {ratio:.2f} |"


def compare(case: str, ours: Cost, peer_name: str, peer: Cost) -> Row:
    return Row(case, "s", ours.seconds, ours.megabytes, peer_name, peer.seconds, peer.megabytes)


def _own_memory(pids: Sequence[int]) -> int:
    """Bytes that are not a mapped file's, with pages shared after a fork counted once."""
    # Working out the shares walks every mapped page, which slows the process that it measures.
    file, prefix = ("smaps_rollup", "Pss_") if len(pids) > 1 else ("status", "Rss")
    text = "".join(Path(f"/proc/{pid}/{file}").read_text() for pid in pids)
    return 1024 * sum(map(int, re.findall(rf"{prefix}(?:Anon|Shmem):\s+(\d+)", text)))


def run(command: Sequence[str] | str) -> Cost:
    """Memory is the peak over the command and its children, without mapped files."""
    peak, finished = 0, threading.Event()
    path = os.pathsep.join(filter(None, [str(_CHECKOUT), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = psutil.Popen(
            command,
            shell=isinstance(command, str),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env={**os.environ, "PYTHONPATH": path},
        )

        def watch() -> None:
            nonlocal peak
            while not finished.wait(0.25):
                with suppress(psutil.Error, OSError):
                    family = (process, *process.children(recursive=True))
                    peak = max(peak, _own_memory([member.pid for member in family]))

        threading.Thread(target=watch).start()
        try:
            output = process.communicate()[0]
        finally:
            finished.set()
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read()[-4000:]}")
    return Cost(time.perf_counter() - began, peak / 1e6, output)


def vtl(*arguments: object) -> Cost:
    return run([sys.executable, "-m", "vtl", *map(str, arguments)])


def caffe_program(name: str) -> Path:
    caffe = find_caffe() or sys.exit(f"this benchmark's peer is Caffe; {NO_CAFFE}")
    return Path(caffe.python) if name == "python" else caffe.program.with_name(name)


def each_video(folder: str, command: str) -> str:
    """A shell command that runs `command` on every video, one for each core at a time."""
    return f"find {folder} -name '*.mp4' | xargs -P {cores()} -I @ sh -c '{command.format('@')}'"
