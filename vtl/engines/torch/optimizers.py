"""Caffe's learning rates and update rules."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from vtl.engines.torch.parameters import Blob
from vtl.formats import caffe_pb2 as pb

METHODS = ("SGD", "Nesterov", "Adam")
_CACHED_FLOATS = 1 << 19


def solver_type(solver: pb.SolverParameter) -> str:
    """Name the update rule, which old solvers give as `solver_type`."""
    if not solver.HasField("solver_type"):
        return solver.type
    old_name = solver.SolverType.Name(solver.solver_type)
    return next((name for name in METHODS if name.upper() == old_name), old_name)


class RateSchedule:
    """A solver's `lr_policy`. `step` counts the rate drops, as Caffe's solver state does."""

    def __init__(self, solver: pb.SolverParameter, step: int = 0) -> None:
        self._solver, self.step = solver, step

    def at(self, iteration: int) -> float:
        """Return the learning rate of an iteration."""
        s = self._solver
        match s.lr_policy:
            case "step":
                self.step = iteration // s.stepsize
                factor = s.gamma**self.step
            case "multistep":
                if self.step < len(s.stepvalue) and iteration >= s.stepvalue[self.step]:
                    self.step += 1
                factor = s.gamma**self.step
            case "exp":
                factor = s.gamma**iteration
            case "inv":
                factor = (1 + s.gamma * iteration) ** -s.power
            case "poly":
                factor = (1 - iteration / s.max_iter) ** s.power
            case "sigmoid":
                factor = (1 + math.tanh(s.gamma * (iteration - s.stepsize) / 2)) / 2
            case _:
                factor = 1
        return float(s.base_lr * factor)


class Optimizer:
    """A solver's update rule. Unlike in PyTorch, momentum includes the rate, so a drop fades in."""

    def __init__(self, solver: pb.SolverParameter, blobs: list[Blob], device: torch.device) -> None:
        self._method = solver_type(solver)
        self._momentum, self._momentum2 = solver.momentum, solver.momentum2
        self._delta, self._decay = solver.delta, solver.weight_decay
        self._clip, self._parts = solver.clip_gradients, solver.iter_size
        self._is_l1 = solver.regularization_type == "L1"
        # A tensor, so that a captured graph sees it change.
        self._rate = torch.zeros((), device=device)
        self._rate_value = 0.0
        kinds = 2 if self._method == "Adam" else 1
        self.history = [torch.zeros_like(blob.tensor) for _ in range(kinds) for blob in blobs]
        self._learning = [
            (blob.tensor, self.history[i :: len(blobs)], blob.spec.lr_mult, blob.spec.decay_mult)
            for i, blob in enumerate(blobs)
            if blob.spec.lr_mult
        ]
        self.weights: list[Tensor] = [entry[0] for entry in self._learning]

    def set_rate(self, rate: float, iteration: int) -> None:
        """Set the learning rate of the next update."""
        if self._method == "Adam":
            steps = iteration + 1
            rate *= math.sqrt(1 - self._momentum2**steps) / (1 - self._momentum**steps)
        if rate != self._rate_value:
            self._rate.fill_(rate)
            self._rate_value = rate

    @torch.no_grad()
    def apply(self, gradients: list[Tensor]) -> None:
        """Update the weights. `gradients`, summed over `iter_size` batches, are overwritten."""
        factor: Tensor | float | None = 1 / self._parts if self._parts > 1 else None
        if self._clip >= 0 and gradients:
            norm = torch.stack([x.square().sum() for x in gradients]).sum().sqrt()
            factor = torch.where(norm > self._clip, self._clip / norm, 1) / self._parts
        for entry, gradient in zip(self._learning, gradients, strict=True):
            weights, history, lr_mult, decay_mult = entry
            rate, tensors = self._rate * lr_mult, [weights, gradient, *history]
            pieces: Iterable[Sequence[Tensor]] = [tensors]
            if weights.is_cpu and weights.numel() > _CACHED_FLOATS:  # each piece stays in the cache
                rows = max(1, _CACHED_FLOATS * len(weights) // weights.numel())
                pieces = zip(*(x.split(rows) for x in tensors), strict=True)
            for piece in pieces:
                self._move(piece, rate, decay_mult * self._decay, factor)

    def _move(
        self, tensors: Sequence[Tensor], rate: Tensor, decay: float, factor: Tensor | float | None
    ) -> None:
        weights, gradient, velocity, *rest = tensors
        if factor is not None:
            gradient.mul_(factor)
        if decay:
            gradient.add_(weights.sign() if self._is_l1 else weights, alpha=decay)
        if self._method == "Adam":
            velocity.lerp_(gradient, 1 - self._momentum)
            energy = rest[0].lerp_(gradient.square_(), 1 - self._momentum2)
            weights.sub_(velocity / energy.sqrt().add_(self._delta) * rate)
            return
        velocity.mul_(self._momentum).addcmul_(gradient, rate)
        if self._method == "Nesterov":
            weights.sub_(gradient.mul_(rate).add_(velocity, alpha=self._momentum))
        else:
            weights.sub_(velocity)
