"""Caffe's training log, which both engines write."""

import os
import re
from datetime import datetime
from pathlib import Path

LOSS = re.compile(r"\] Iteration (\d+)(?: \(.*\))?, loss = (\S+)")
SNAPSHOT = re.compile(r"\] Snapshotting solver state to ")
_TEST = re.compile(r"\] Iteration (\d+), Testing net")
_TEST_LOSS = re.compile(r"Test net output #\d+: \S+ = \S+ \(\* \S+ = (\S+) loss\)")


def log_line(message: str) -> str:
    """Put the prefix of Caffe's log lines before a message."""
    return f"I{datetime.now():%m%d %H:%M:%S.%f} {os.getpid():5} solver.py:0] {message}\n"


def loss_curves(path: Path) -> tuple[dict[int, float], dict[int, float]]:
    """Training and test loss by iteration. Where a resumed run repeats one, the later counts."""
    train: dict[int, float] = {}
    test: dict[int, float] = {}
    tested = 0
    with path.open(errors="replace") as log:
        for line in log:
            if not line.endswith("\n"):
                break
            if found := LOSS.search(line):
                train[int(found[1])] = float(found[2])
            elif found := _TEST.search(line):
                tested = int(found[1])
                test.pop(tested, None)
            elif found := _TEST_LOSS.search(line):
                test[tested] = test.get(tested, 0.0) + float(found[1])
    return dict(sorted(train.items())), dict(sorted(test.items()))


def output_text(name: str, value: float, loss_weight: float) -> str:
    """Show one value of a net's output, with its share of the loss if it has one."""
    weighted = f" (* {loss_weight:g} = {loss_weight * value:g} loss)" if loss_weight else ""
    return f"{name} = {value:g}{weighted}"
