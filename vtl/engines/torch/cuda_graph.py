"""One iteration, as fast as the device allows: plain, replayed as a CUDA graph, or compiled."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from vtl.console import say
from vtl.engines.interface import Training
from vtl.engines.torch.data.feed import Feed
from vtl.engines.torch.net import Net
from vtl.engines.torch.optimizers import Optimizer

Batch = list[list[Tensor]]
"""What each feed gave."""
Result = tuple[Tensor, dict[str, Tensor]]

_WARM_UP_STEPS = 3
_TIMED_STEPS = range(10, 30)
_WORTH_COMPILING_SECONDS = 240  # compiling takes about a minute, and saves a third
_STEPS_AHEAD = 3


class ForwardPass(nn.Module):
    """From stored bytes to the loss."""

    def __init__(
        self, feeds: Sequence[Feed], net: Net, device: torch.device, precision: str
    ) -> None:
        super().__init__()
        self.feeds, self.net = feeds, net
        self.device_type, self._is_bf16 = device.type, precision == "bf16"

    def forward(self, batch: Batch) -> Result:
        """Return the loss and the net's outputs for what the feeds gave."""
        inputs: dict[str, Tensor] = {}
        for feed, part in zip(self.feeds, batch, strict=True):
            inputs.update(feed.tops(part))
        with torch.autocast(self.device_type, torch.bfloat16, self._is_bf16, cache_enabled=False):
            loss, outputs = self.net.forward(inputs)
        return loss, {name: blob.detach() for name, blob in outputs.items()}


class TrainingStep:
    """Calling it runs one iteration: `iter_size` passes forward and back, and an update."""

    def __init__(
        self, forward: ForwardPass, optimizer: Optimizer, training: Training, steps: int
    ) -> None:
        self._optimizer, self._parts, self._steps_left = optimizer, training.solver.iter_size, steps
        self._on_gpu, processes = forward.device_type == "cuda", forward.net.processes
        self._forward: Callable[[Batch], Result] = forward
        self._apply: Callable[[list[Tensor]], object] = optimizer.apply
        self._unsynchronised: Callable[[], Any] = nullcontext
        self._forgiving: Callable[[], Any] = nullcontext
        if processes > 1:
            self._forward = shared = nn.parallel.DistributedDataParallel(
                forward, find_unused_parameters=True
            )
            self._unsynchronised = shared.no_sync
        is_fixed = not forward.net.needs_host and not any(x.may_change_shape for x in forward.feeds)
        self._uses_graph = self._on_gpu and processes == 1 and is_fixed
        self._may_compile = training.compile is None and self._uses_graph
        self._in_flight: deque[torch.cuda.Event] = deque()
        self._taken, self._timer = 0, 0.0
        self._graph: tuple[torch.cuda.CUDAGraph, list[Batch], Result] | None = None
        if training.compile:
            self._compile()

    def _compile(self) -> None:
        say("Compiling the net, which takes about a minute")
        # Where no compiler is installed, the run goes on uncompiled.
        self._forgiving = lambda: torch._dynamo.config.patch(suppress_errors=True)
        self._forward = torch.compile(self._forward, dynamic=False)
        if self._on_gpu:
            self._apply = torch.compile(self._apply, dynamic=False)
        self._graph, self._taken, self._may_compile = None, 0, False

    def _step(self, next_batch: Callable[[], Batch]) -> Result:
        weights = self._optimizer.weights
        for weight in weights:
            weight.grad = None
        losses = []
        for part in range(1, self._parts + 1):
            with nullcontext() if part == self._parts else self._unsynchronised():
                loss, outputs = self._forward(next_batch())
                if loss.requires_grad:
                    loss.backward()
            losses.append(loss.detach())
        self._apply([torch.zeros_like(x) if x.grad is None else x.grad for x in weights])
        return torch.stack(losses).mean(), outputs

    def _replay(self, next_batch: Callable[[], Batch]) -> Result:
        if self._graph is None:
            inputs = [
                [[x.clone() for x in part] for part in next_batch()] for _ in range(self._parts)
            ]
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                self._graph = graph, inputs, self._step(iter(inputs).__next__)
        else:
            for batch in self._graph[1]:
                for targets, sources in zip(batch, next_batch(), strict=True):
                    for target, source in zip(targets, sources, strict=True):
                        target.copy_(source)
        self._graph[0].replay()
        return self._graph[2]

    def _compile_if_worth_it(self) -> None:
        if self._taken in (_TIMED_STEPS.start, _TIMED_STEPS.stop):
            torch.cuda.synchronize()
            self._timer = time.monotonic() - self._timer
        seconds_left = self._timer / len(_TIMED_STEPS) * self._steps_left
        if self._taken == _TIMED_STEPS.stop and seconds_left > _WORTH_COMPILING_SECONDS:
            self._compile()

    def __call__(self, next_batch: Callable[[], Batch]) -> Result:
        if self._may_compile:
            self._compile_if_worth_it()
        replays = self._uses_graph and self._taken >= _WARM_UP_STEPS
        with self._forgiving():
            result = self._replay(next_batch) if replays else self._step(next_batch)
        self._taken += 1
        self._steps_left -= 1
        if self._on_gpu:  # queued steps each hold a batch in memory
            self._in_flight.append(torch.cuda.current_stream().record_event())
            if len(self._in_flight) > _STEPS_AHEAD:
                self._in_flight.popleft().synchronize()
        return result
