"""Caffe's learning rates and update rules."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from vtl.engines.torch.parameters import Blob
from vtl.formats import caffe_pb2 as pb

METHODS = ("SGD", "Nesterov", "Adam")
_CACHED_FLOATS = 1 << 19


def method_of(solver: pb.SolverParameter) -> str:
    if not solver.HasField("solver_type"):
        return solver.type
    old_name = solver.SolverType.Name(solver.solver_type)
    return next((name for name in METHODS if name.upper() == old_name), old_name)


class Rate:
    """`step` is the count of rate drops, which Caffe keeps in its solver state."""

    def __init__(self, solver: pb.SolverParameter, step: int = 0) -> None:
        self._solver, self.step = solver, step

    def at(self, iteration: int) -> float:
        s = self._solver
        match s.lr_policy:
            case "step":
                self.step = iteration // s.stepsize
                factor = s.gamma**self.step
            case "multistep":
                self.step += self.step < len(s.stepvalue) and iteration >= s.stepvalue[self.step]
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


class Update:
    """The history holds the rate already applied, unlike PyTorch's, so a rate drop fades in."""

    def __init__(
        self, solver: pb.SolverParameter, blobs: Sequence[Blob], device: torch.device
    ) -> None:
        self._method = method_of(solver)
        self._momentum, self._momentum2, self._delta = (
            solver.momentum,
            solver.momentum2,
            solver.delta,
        )
        self._clip, self._parts = solver.clip_gradients, solver.iter_size
        self._is_l1 = solver.regularization_type == "L1"
        # A tensor, so that a captured graph sees it change.
        self._rate = torch.zeros((), device=device)
        self._rate_value = 0.0
        kinds = 2 if self._method == "Adam" else 1
        self.history = [torch.zeros_like(blob.tensor) for _ in range(kinds) for blob in blobs]
        self._learning = [
            (
                blob.tensor,
                self.history[index :: len(blobs)],
                blob.spec.lr_mult,
                blob.spec.decay_mult * solver.weight_decay,
            )
            for index, blob in enumerate(blobs)
            if blob.spec.lr_mult
        ]
        self.weights: list[Tensor] = [entry[0] for entry in self._learning]

    def set_rate(self, rate: float, iteration: int) -> None:
        if self._method == "Adam":
            steps = iteration + 1
            rate *= math.sqrt(1 - self._momentum2**steps) / (1 - self._momentum**steps)
        if rate != self._rate_value:
            self._rate.fill_(rate)
            self._rate_value = rate

    @torch.no_grad()
    def apply(self, gradients: list[Tensor]) -> None:
        """`gradients` are summed over `iter_size` batches, and are overwritten."""
        factor: Tensor | float | None = 1 / self._parts if self._parts > 1 else None
        if self._clip >= 0 and gradients:
            norm = torch.stack([x.square().sum() for x in gradients]).sum().sqrt()
            factor = torch.where(norm > self._clip, self._clip / norm, 1) / self._parts
        for (weights, history, lr_mult, decay), gradient in zip(
            self._learning, gradients, strict=True
        ):
            rate, tensors = self._rate * lr_mult, [weights, gradient, *history]
            pieces = [tensors]
            if weights.is_cpu and weights.numel() > _CACHED_FLOATS:  # each piece stays in the cache
                rows = max(1, _CACHED_FLOATS * len(weights) // weights.numel())
                pieces = [
                    list(piece) for piece in zip(*(x.split(rows) for x in tensors), strict=True)
                ]
            for piece in pieces:
                self._move(piece, rate, decay, factor)

    def _move(
        self, tensors: list[Tensor], rate: Tensor, decay: float, factor: Tensor | float | None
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
