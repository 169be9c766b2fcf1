"""Caffe's solver loop: the same iterations, tests, snapshots and log."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vtl.engines.interface import Training
from vtl.engines.torch.cuda_graph import Batch, ForwardPass, TrainingStep
from vtl.engines.torch.distributed import ProcessGroup
from vtl.engines.torch.feed import DatabaseFeed, FeatureFeed, Feed
from vtl.engines.torch.net import Net
from vtl.engines.torch.optimizers import Optimizer, RateSchedule
from vtl.engines.torch.parameters import Parameters, assign, to_array
from vtl.engines.torch.reader import Reader
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats import weights as files
from vtl.formats.deploy import leading_to
from vtl.formats.log import log_line
from vtl.system import cores


class Solver:
    """A training net, its test nets and its optimizer."""

    def __init__(
        self, training: Training, device: torch.device, group: ProcessGroup, cleanup: ExitStack
    ) -> None:
        self._training, self._settings = training, training.solver
        self._device, self._group, self._cleanup = device, group, cleanup
        self._seed = max(self._settings.random_seed, 0)
        self.parameters = Parameters(device)
        self._train = self._pass(pb.TRAIN, self._settings.train_state)
        states = list(self._settings.test_state) or [pb.NetState()] * len(self._settings.test_iter)
        self._tests = [self._pass(pb.TEST, state) for state in states if group.rank == 0]
        self._layers = self._train.net.layers_with_blobs
        state = files.view_state(training.snapshot) if training.snapshot else None
        start = Path(state.weights_path) if state else training.weights
        self.parameters.initialise(files.view_weights(start) if start else {}, self._seed)
        self._optimizer = Optimizer(self._settings, self.parameters.blobs(self._layers), device)
        self.iteration = state.iteration if state else 0
        self._rate = RateSchedule(self._settings, state.rate_step if state else 0)
        if state:
            if [x.size for x in state.history] != [x.numel() for x in self._optimizer.history]:
                raise VtlError(f"{training.snapshot}: belongs to another net or solver type")
            for tensor, array in zip(self._optimizer.history, state.history, strict=True):
                assign(tensor, array)
        self._test_batches = [_batches(test, 0) for test in self._tests]

    def _pass(self, phase: int, state: pb.NetState) -> ForwardPass:
        training, group = phase == pb.TRAIN, self._group
        rank, processes = (group.rank, group.size) if training else (0, 1)
        layers = self._training.net.in_phase(phase, state)
        sources = [layer for layer in layers if layer.message.type == "Data"]
        features = self._training.features if training and processes == 1 else None
        feeds: list[Feed] = []
        for layer in sources:
            if layer.message.data_param.batch_size % processes:
                raise layer.error(f"batch_size does not divide among {processes} processes")
            if features:
                feeds.append(FeatureFeed(layer.message, features.blob, features.path, self._device))
            else:
                is_hungry = training and self._device.type == "cuda"
                workers = min(max(cores() // group.local_size, 1), 24) if is_hungry else 1
                reader = Reader(layer.message, training, self._seed, workers, rank, processes)
                feed = DatabaseFeed(layer.message, reader, self._device)
                feeds.append(self._cleanup.enter_context(closing(feed)))
        if features:
            skipped = leading_to(layers, [features.blob])
            # Their blobs still go into every snapshot.
            picture = {sources[0].message.top[0]: (1, *features.input_shape)}
            frozen = Net(skipped, picture, self.parameters, training).layers_with_blobs
            unmade = {top for layer in skipped for top in layer.message.top} - {features.blob}
            unmade -= set(sources[0].message.top[1:])
            layers = [x for x in layers if x not in skipped and not unmade & set(x.message.bottom)]
        inputs = {name: shape for feed in feeds for name, shape in feed.shapes.items()}
        net = Net(layers, inputs, self.parameters, training, processes)
        if features:
            net.layers_with_blobs[:0] = frozen
        return ForwardPass(feeds, net, self._device, self._training.precision)

    def _log(self, message: str) -> None:
        self._training.log(log_line(message))

    def _log_outputs(self, kind: str, net: Net, outputs: dict[str, Tensor]) -> None:
        values = ((name, x) for name, blob in outputs.items() for x in blob.flatten().tolist())
        for index, (name, value) in enumerate(values):
            weight = net.loss_weight.get(name)
            weighted = f" (* {weight:g} = {weight * value:g} loss)" if weight else ""
            self._log(f"    {kind} net output #{index}: {name} = {value:g}{weighted}")

    def _is_due(self, interval: int) -> bool:
        return bool(interval) and self.iteration % interval == 0

    @torch.no_grad()
    def _test(self) -> None:
        for index, (test, batches) in enumerate(zip(self._tests, self._test_batches, strict=True)):
            self._log(f"Iteration {self.iteration}, Testing net (#{index})")
            count, sums = self._settings.test_iter[index], dict[str, Tensor]()
            for _ in range(count):
                if self._training.stop.is_set():
                    return
                loss, outputs = test(batches())
                for name, blob in {"": loss, **outputs}.items():
                    sums[name] = sums.get(name, 0) + blob.float() / count
            total = sums.pop("", 0.0)
            if self._settings.test_compute_loss:
                self._log(f"Test loss: {float(total):g}")
            self._log_outputs("Test", test.net, sums)

    def _snapshot(self) -> None:
        if self._group.rank == 0:
            path = files.snapshot_path(Path(self._settings.snapshot_prefix), self.iteration)
            weights = files.snapshot_weights(path)
            self._log(f"Snapshotting to binary proto file {weights}")
            files.write_weights(weights, self.parameters.arrays(self._layers))
            self._log(f"Snapshotting solver state to binary proto file {path}")
            history = [to_array(tensor) for tensor in self._optimizer.history]
            state = files.State(self.iteration, str(weights), history, self._rate.step)
            files.write_state(path, state)

    def _reseed(self) -> None:
        """Dropout then depends on the iteration, not on where the run was resumed."""
        seed = np.random.SeedSequence([self._seed, self.iteration, self._group.rank])
        generator = torch.cuda if self._device.type == "cuda" else torch.default_generator
        generator.manual_seed(int(seed.generate_state(1)[0]))

    def solve(self) -> None:
        """Train until `max_iter` or until asked to stop, and leave a snapshot either way."""
        s, group, on_gpu = self._settings, self._group, self._device.type == "cuda"
        left = s.max_iter - self.iteration
        step = TrainingStep(self._train, self._optimizer, self._training, left)
        batches = _batches(self._train, self.iteration * s.iter_size)
        self._log(f"Solving {self._training.net.message.name}")
        self._log(f"Learning Rate Policy: {s.lr_policy}")
        losses: deque[Tensor] = deque(maxlen=s.average_loss)

        def smoothed() -> float:
            return float(group.mean(torch.stack(list(losses)).mean()))

        shown, shown_at, saved = self.iteration, time.monotonic(), self.iteration
        self._reseed()
        while self.iteration < s.max_iter and not group.mean(self._training.stop.is_set()):
            if self._is_due(s.test_interval) and (self.iteration or s.test_initialization):
                self._test()
            if not on_gpu:
                self._reseed()
            rate = self._rate.at(self.iteration)
            self._optimizer.set_rate(rate, self.iteration)
            loss, outputs = step(batches)
            losses.append(loss.clone())
            if self._is_due(s.display):
                mean_loss = smoothed()
                lapse = time.monotonic() - shown_at
                speed = f"{(self.iteration - shown) / lapse:g} iter/s, {lapse:g}s/{s.display} iters"
                shown, shown_at = self.iteration, shown_at + lapse
                self._log(f"Iteration {self.iteration} ({speed}), loss = {mean_loss:g}")
                means = {name: group.mean(blob) for name, blob in outputs.items()}
                self._log_outputs("Train", self._train.net, means)
                self._log(f"Iteration {self.iteration}, lr = {rate:g}")
            self.iteration += 1
            if self._is_due(s.snapshot):
                self._snapshot()
                saved = self.iteration
        if saved != self.iteration:
            self._snapshot()
        if self.iteration < s.max_iter:
            return self._log("Optimization stopped early.")
        if self._is_due(s.display):
            with torch.no_grad():
                losses.append(self._train(batches())[0])
            self._log(f"Iteration {self.iteration}, loss = {smoothed():g}")
        if self._is_due(s.test_interval):
            self._test()
        self._log("Optimization Done.")


def _batches(forward: ForwardPass, first: int) -> Callable[[], Batch]:
    streams: list[Iterator[list[Tensor]]] = [feed.batches(first) for feed in forward.feeds]
    return lambda: [next(stream) for stream in streams]
