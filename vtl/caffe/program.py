"""The actions of the `caffe` program, with its log: train, test and time."""

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vtl.caffe import mode
from vtl.caffe.mode import MODE, Timer, log
from vtl.caffe.net import Net
from vtl.caffe.solver import training_of
from vtl.engines.torch.devices import gpu_count
from vtl.errors import Interrupted, VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.log import output_text
from vtl.formats.prototxt import read_solver


@dataclass
class Flags:
    """The program's flags."""

    solver: Path | None
    model: Path | None
    weights: str
    snapshot: Path | None
    gpu: str
    iterations: int
    phase: str
    level: int
    stage: str
    sigint_effect: str
    sighup_effect: str

    @property
    def stages(self) -> list[str]:
        """The names in `-stage`."""
        return list(filter(None, self.stage.split(",")))


def _use_device(gpu: str) -> int:
    """Use the first GPU that `-gpu` lists, and return how many it lists."""
    numbers = [str(x) for x in range(gpu_count() or 1)] if gpu == "all" else gpu.split(",")
    mode.set_mode_cpu()
    if gpu:
        if not all(x.strip().isdecimal() for x in numbers):
            raise VtlError(f"-gpu takes numbers between commas, or 'all', and not '{gpu}'")
        mode.set_device(int(numbers[0]))
        mode.set_mode_gpu()
    log(f"GPU {numbers[0]}: {MODE.engine.gpu}" if MODE.engine.gpu else "Use CPU.")
    return len(numbers)


@contextmanager
def _signalling(events: Mapping[signal.Signals, threading.Event]) -> Iterator[set[int]]:
    """Set an event for each signal, and yield the set of those that have come."""
    seen = set[int]()

    def note(number: int, _: object) -> None:
        seen.add(number)
        events[signal.Signals(number)].set()

    with ExitStack() as undo:
        for number in events:
            undo.callback(signal.signal, number, signal.signal(number, note))
        yield seen


def train(flags: Flags) -> None:
    """Train by a solver, from its start, from weights or from a snapshot."""
    if not flags.solver:
        raise VtlError("train needs -solver FILE")
    if flags.snapshot and flags.weights:
        raise VtlError("give -snapshot to go on with a run, or -weights to fine-tune, but not both")
    file = read_solver(flags.solver)
    settings = file.message
    settings.train_state.level = flags.level
    settings.train_state.stage.extend(flags.stages)
    if flags.weights:
        settings.weights[:] = [flags.weights]
    wants_gpu = settings.HasField("solver_mode") and settings.solver_mode == settings.GPU
    if (gpus := _use_device(flags.gpu or (str(settings.device_id) if wants_gpu else ""))) > 1:
        log(f"The batches that Caffe would give to {gpus} GPUs run in turn on one device")
        settings.iter_size *= gpus
    training = training_of(file)
    training.snapshot = flags.snapshot
    if flags.snapshot:
        log(f"Resuming from {flags.snapshot}")
    with MODE.engine.solver(training) as solver:
        effects = {"stop": training.stop, "snapshot": solver.wants_snapshot}
        events = {
            signal.SIGINT: effects.get(flags.sigint_effect, threading.Event()),
            signal.SIGHUP: effects.get(flags.sighup_effect, threading.Event()),
            signal.SIGTERM: training.stop,
        }
        log("Starting Optimization")
        with _signalling(events) as seen:
            solver.solve()
    if signal.SIGTERM in seen:
        raise Interrupted(f"stopped at iteration {solver.iteration}; go on with -snapshot")
    log("Optimization Done.")


def _net(flags: Flags, phase: int) -> Net:
    if not flags.model:
        raise VtlError("this needs -model FILE")
    _use_device(flags.gpu)
    return Net(flags.model, phase, flags.level, flags.stages)


def test(flags: Flags) -> None:
    """Average a net's outputs over some batches."""
    if not flags.weights:
        raise VtlError("test needs -weights FILE")
    net = _net(flags, pb.TEST)
    for path in flags.weights.split(","):
        net.copy_from(path)
    log(f"Running for {flags.iterations} iterations.")
    loss, sums = 0.0, dict.fromkeys(net.outputs, np.zeros(1))
    for batch in range(flags.iterations):
        loss += net._forward(0, len(net.layers) - 1)
        for name in net.outputs:
            values = net.blobs[name].data.ravel()
            sums[name] = sums[name] + values
            for value in values.tolist():
                log(f"Batch {batch}, {name} = {value:g}")
    log(f"Loss: {loss / flags.iterations:g}")
    for name, total in sums.items():
        for value in (total / flags.iterations).tolist():
            log(output_text(name, value, net.blob_loss_weights[name]))


def time(flags: Flags) -> None:
    """Time each layer of a net, forward and backward."""
    net = _net(flags, pb.Phase.Value(flags.phase))
    last, count, timer, whole = len(net.layers) - 1, flags.iterations, Timer(), Timer()
    log("Performing Forward")
    log(f"Initial loss: {net._forward(0, last):g}")
    log("Performing Backward")
    net._backward(last, 0)
    forward, backward, total = np.zeros(last + 1), np.zeros(last + 1), 0.0
    net.before_forward(lambda _: timer.start())
    net.before_backward(lambda _: timer.start())
    net.after_forward(lambda layer: np.add.at(forward, layer, timer.ms / count))
    net.after_backward(lambda layer: np.add.at(backward, layer, timer.ms / count))
    log("*** Benchmark begins ***")
    log(f"Testing for {count} iterations.")
    for iteration in range(1, count + 1):
        net.clear_param_diffs()
        whole.start()
        net._forward(0, last)
        net._backward(last, 0)
        total += whole.ms
        log(f"Iteration: {iteration} forward-backward time: {whole.ms:g} ms.")
    log("Average time per layer: ")
    for name, there, back in zip(net._layer_names, forward, backward, strict=True):
        log(f"{name:>10}\tforward: {there:g} ms.")
        log(f"{name:>10}\tbackward: {back:g} ms.")
    log(f"Average Forward pass: {forward.sum():g} ms.")
    log(f"Average Backward pass: {backward.sum():g} ms.")
    log(f"Average Forward-Backward: {total / count:g} ms.")
    log(f"Total Time: {total:g} ms.")
    log("*** Benchmark ends ***")


def device_query(flags: Flags) -> None:
    """Name the GPU that would be used."""
    _use_device(flags.gpu or "0")
