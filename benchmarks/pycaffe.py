"""`net.forward()` and `solver.step(1)` through `vtl python`, against real pycaffe."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks import famous_nets
from benchmarks.measure import Row, caffe_program, run, vtl

_SCRIPT = str(Path(__file__).with_name("pycaffe_timing.py"))
_SOLVER = 'net: "net.prototxt" base_lr: 1e-5 lr_policy: "fixed" momentum: 0.9 weight_decay: 5e-4'
_SECONDS = "2"


def row(name: str, batch: int, training: bool) -> Row:
    """Time one call on both pycaffes. It includes writing the input and reading any output."""
    Path("net.prototxt").write_text(famous_nets.prototxt(name, batch, training))
    Path("solver.prototxt").write_text(_SOLVER)
    arguments = [_SCRIPT, "solver.prototxt" if training else "net.prototxt", _SECONDS]
    ours, peer = vtl("python", *arguments), run([str(caffe_program("python")), *arguments])
    case = f"{name}, batch {batch}, {'solver.step(1)' if training else 'net.forward()'}"
    speed, peer_speed = (batch / float(cost.output) for cost in (ours, peer))
    return Row(case, "images/s", speed, ours.megabytes, "pycaffe", peer_speed, peer.megabytes)


def rows() -> Iterator[Row]:
    """Yield a row for each net, batch size and call."""
    for name, training, batch in product(famous_nets.NETS, (False, True), (1, 32)):
        yield row(name, batch, training)
