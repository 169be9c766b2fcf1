"""Caffe's solver loop: the same iterations, tests, snapshots and log."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from google.protobuf import text_format
from torch import Tensor

from vtl.engines.interface import Training
from vtl.engines.torch.distributed import ProcessGroup
from vtl.engines.torch.optimizers import Optimizer, RateSchedule
from vtl.engines.torch.parameters import Parameters, assign, to_array
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats import weights as files
from vtl.formats.log import log_line, output_text
from vtl.formats.prototxt import NetFile, SolverFile, test_nets
from vtl.formats.solver import starting_weights

Result = tuple[Tensor, dict[str, Tensor]]
"""A pass's loss, and the net's outputs."""


class Solver(ABC):
    """A training net, its test nets and its optimizer. Subclasses say how the nets run."""

    def __init__(self, training: Training, device: torch.device, group: ProcessGroup) -> None:
        self.training, self.settings, self._group = training, training.solver, group
        self.parameters = Parameters(device, max(self.settings.random_seed, 0))
        self.wants_snapshot = threading.Event()
        """Set it for a snapshot after the present iteration."""
        net, text = training.net, text_format.MessageToString(self.settings)
        tests = test_nets(SolverFile(net.path, text, self.settings), net) if not group.rank else []
        self._layers, self._loss_weights = self._build(
            [
                (net, net.full_state(pb.TRAIN, self.settings.train_state)),
                *((test, test.full_state(pb.TEST, state)) for test, state in tests),
            ]
        )
        starts = [training.weights] if training.weights else starting_weights(self.settings)
        state = files.view_state(training.snapshot) if training.snapshot else None
        self.parameters.initialise([_weights_of(training.snapshot, state)] if state else starts)
        self.optimizer = Optimizer(self.settings, self.parameters.blobs(self._layers), device)
        self.iteration, self.schedule = 0, RateSchedule(self.settings)
        self._saved: int | None = None
        self._losses: deque[Tensor] = deque(maxlen=self.settings.average_loss)
        self._shown = 0, time.monotonic()
        self._repeats_exactly = False
        if state:
            self._take_state(state, training.snapshot)

    @abstractmethod
    def _build(
        self, nets: list[tuple[NetFile, pb.NetState]]
    ) -> tuple[list[str], Sequence[Mapping[str, float]]]:
        """Make the nets, training first. Return its layers with blobs, and each's loss weights."""

    @abstractmethod
    def _forward(self, net: int) -> Result:
        """Run one of the nets on its next batch."""

    @abstractmethod
    def _learn(self) -> Result:
        """Run the training net forward and back `iter_size` times, and update its weights."""

    @abstractmethod
    def _seek(self, batch: int) -> None:
        """Make the training net's data go on from this batch."""

    def log(self, message: str) -> None:
        """Write a line of the log."""
        self.training.log(log_line(message))

    def _log_outputs(self, kind: str, net: int, outputs: dict[str, Tensor]) -> None:
        values = ((name, x) for name, blob in outputs.items() for x in blob.flatten().tolist())
        for index, (name, value) in enumerate(values):
            output = output_text(name, value, self._loss_weights[net].get(name, 0))
            self.log(f"    {kind} net output #{index}: {output}")

    def is_due(self, interval: int) -> bool:
        """Say whether something that happens every `interval` iterations happens now."""
        return bool(interval) and self.iteration % interval == 0

    def _test(self) -> None:
        for index in range(len(self._loss_weights) - 1):
            self.log(f"Iteration {self.iteration}, Testing net (#{index})")
            count, sums = self.settings.test_iter[index], dict[str, Tensor]()
            for _ in range(count):
                if self.training.stop.is_set():
                    return self.log("Test interrupted.")
                loss, outputs = self._forward(index + 1)
                for name, blob in {"": loss, **outputs}.items():
                    sums[name] = sums.get(name, 0) + blob.double()
            total = sums.pop("", 0.0)
            if self.settings.test_compute_loss:
                self.log(f"Test loss: {float(total) / max(count, 1):g}")
            self._log_outputs("Test", index + 1, {name: x / count for name, x in sums.items()})

    def snapshot(self) -> None:
        """Write the weights and the solver's state."""
        self._saved = self.iteration
        if self._group.rank:
            return
        path, form = (
            files.snapshot_path(Path(self.settings.snapshot_prefix), self.iteration),
            "binary proto",
        )
        if self.settings.snapshot_format == self.settings.HDF5:
            path, form = path.with_name(f"{path.name}.h5"), "HDF5"
        weights, net = files.snapshot_weights(path), self.training.net
        self.log(f"Snapshotting to {form} file {weights}")
        diffs = self.parameters.arrays(self._layers, True) if self.settings.snapshot_diff else None
        layers = [x.message for x in net.in_phase(pb.TRAIN, self.settings.train_state)]
        message = pb.NetParameter(name=net.message.name, layer=layers)
        files.write_weights(weights, self.parameters.arrays(self._layers), message, diffs)
        self.log(f"Snapshotting solver state to {form} file {path}")
        history = [to_array(tensor) for tensor in self.optimizer.history]
        state = files.State(self.iteration, str(weights), history, self.schedule.step)
        files.write_state(path, state)

    def _take_state(self, state: files.State, path: Path | None) -> None:
        if [x.size for x in state.history] != [x.numel() for x in self.optimizer.history]:
            raise VtlError(f"{path}: belongs to another net or solver type")
        for tensor, array in zip(self.optimizer.history, state.history, strict=True):
            assign(tensor, array)
        self.iteration = self._saved = state.iteration
        self.schedule.step, self._shown = state.rate_step, (state.iteration, time.monotonic())

    def restore(self, path: Path) -> None:
        """Go back to a snapshot."""
        state = files.view_state(path)
        weights = _weights_of(path, state)
        self.parameters.load(files.view_weights(weights), weights)
        self._take_state(state, path)

    def follow_unbroken_run(self) -> None:
        """Make data and dropout depend on the iteration alone. Caffe starts both afresh."""
        self._repeats_exactly = True
        self._seek(self.iteration * self.settings.iter_size)

    def _reseed(self) -> None:
        parameters, is_gpu = self.parameters, self.parameters.device.type == "cuda"
        seed = np.random.SeedSequence([parameters.seed, self.iteration, self._group.rank])
        generator = parameters.generator or (torch.cuda if is_gpu else torch.default_generator)
        generator.manual_seed(int(seed.generate_state(1)[0]))

    def next_rate(self) -> float:
        """Give the optimizer this iteration's learning rate, and return it."""
        drops, rate = self.schedule.step, self.schedule.at(self.iteration)
        if self.settings.lr_policy == "multistep" and drops != self.schedule.step:
            self.log(f"MultiStep Status: Iteration {self.iteration}, step = {self.schedule.step}")
        self.optimizer.set_rate(rate, self.iteration)
        return rate

    def _smoothed_loss(self) -> float:
        return float(self._group.mean(torch.stack(list(self._losses)).mean()))

    def _display(self, outputs: dict[str, Tensor], rate: float) -> None:
        loss, (shown, shown_at) = self._smoothed_loss(), self._shown
        self._shown, lapse = (self.iteration, time.monotonic()), time.monotonic() - shown_at
        speed = f"{(self.iteration - shown) / lapse:g} iter/s, {lapse:g}s/{self.settings.display}"
        self.log(f"Iteration {self.iteration} ({speed} iters), loss = {loss:g}")
        self._log_outputs("Train", 0, {k: self._group.mean(x) for k, x in outputs.items()})
        self.log(f"Iteration {self.iteration}, lr = {rate:g}")

    def _is_stopped(self) -> bool:
        is_set = self.training.stop.is_set()
        return bool(self._group.mean(is_set)) if self._group.size > 1 else is_set

    def step(self, count: int) -> None:
        """Run this many iterations unless stopped, with the tests and snapshots that fall due."""
        s, end = self.settings, self.iteration + count
        self._losses.clear()
        while self.iteration < end and not self._is_stopped():
            if self.is_due(s.test_interval) and (self.iteration or s.test_initialization):
                self._test()
            if self._repeats_exactly and self.parameters.device.type == "cpu":
                self._reseed()
            rate = self.next_rate()
            loss, outputs = self._learn()
            if s.display:
                self._losses.append(loss.clone())
            if self.is_due(s.display):
                self._display(outputs, rate)
            self.iteration += 1
            if self.is_due(s.snapshot) or self.wants_snapshot.is_set():
                self.wants_snapshot.clear()
                self.snapshot()

    def solve(self) -> None:
        """Train until `max_iter` or until asked to stop."""
        s = self.settings
        self.log(f"Solving {self.training.net.message.name}")
        self.log(f"Learning Rate Policy: {s.lr_policy}")
        self._reseed()
        self._shown = self.iteration, time.monotonic()
        self.step(s.max_iter - self.iteration)
        if s.snapshot_after_train and self._saved != self.iteration:
            self.snapshot()
        if self.iteration < s.max_iter:
            return self.log("Optimization stopped early.")
        if self.is_due(s.display):
            self._losses.append(self._forward(0)[0])
            self.log(f"Iteration {self.iteration}, loss = {self._smoothed_loss():g}")
        if self.is_due(s.test_interval):
            self._test()
        self.log("Optimization Done.")


def _weights_of(path: Path | None, state: files.State) -> Path:
    """The weights that a state names or, if the snapshot has been moved, those beside it."""
    named = Path(state.weights_path)
    return named if named.is_file() or path is None else files.snapshot_weights(path)
