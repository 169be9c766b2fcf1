"""Caffe's learning rates and update rules."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from vtl.engines.torch.parameters import Learnable
from vtl.formats import caffe_pb2 as pb
from vtl.formats.solver import solver_type

_CACHED_FLOATS = 1 << 19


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
                factor = max(1 - iteration / s.max_iter, 0) ** s.power
            case "sigmoid":
                factor = (1 + math.tanh(s.gamma * (iteration - s.stepsize) / 2)) / 2
            case _:
                factor = 1
        return float(s.base_lr * factor)


def _laid_out_as(weights: Tensor, gradient: Tensor) -> Tensor:
    """The fused step walks through memory, and never looks at strides."""
    layout = torch.contiguous_format if weights.is_contiguous() else torch.channels_last
    return gradient.contiguous(memory_format=layout)


class Optimizer:
    """A solver's update rule. Unlike in PyTorch, momentum includes the rate, so a drop fades in."""

    def __init__(
        self, solver: pb.SolverParameter, blobs: list[Learnable], device: torch.device
    ) -> None:
        self._method, self._rms_decay = solver_type(solver), solver.rms_decay
        self._momentum, self._momentum2 = solver.momentum, solver.momentum2
        self._delta, self._decay = solver.delta, solver.weight_decay
        self._clip, self._parts = solver.clip_gradients, solver.iter_size
        self._is_l1 = solver.regularization_type == "L1"
        # A tensor, so that a captured graph sees it change.
        self._rate = torch.zeros((), dtype=torch.float32, device=device)
        self._rate_value = 0.0
        kinds = 2 if self._method in ("Adam", "AdaDelta") else 1
        self.history = [torch.zeros_like(blob.tensor) for _ in range(kinds) for blob in blobs]
        self.blobs = [blob for blob in blobs if blob.spec.lr_mult]
        """Those that learn."""
        self._histories = [
            self.history[i :: len(blobs)] for i, x in enumerate(blobs) if x.spec.lr_mult
        ]
        self.first_history = [history[0] for history in self._histories]
        self.weights: list[Tensor] = [blob.tensor for blob in self.blobs]
        self._multipliers = [(blob.spec.lr_mult, blob.spec.decay_mult) for blob in self.blobs]
        self._may_fuse = self._method == "SGD" and self._momentum > 0 and not self._is_l1
        self._alike: dict[tuple[float, float], list[int]] = {}
        for index, multipliers in enumerate(self._multipliers):
            self._alike.setdefault(multipliers, []).append(index)

    def move_to(self, device: torch.device) -> None:
        """Follow the weights to another device."""
        if self._rate.device != device:
            for tensor in (self._rate, *self.history):
                tensor.data = tensor.to(device)

    def set_rate(self, rate: float, iteration: int) -> None:
        """Set the learning rate of the next update."""
        if self._method == "Adam":
            steps = iteration + 1
            rate *= math.sqrt(1 - self._momentum2**steps) / (1 - self._momentum**steps)
        if rate != self._rate_value:
            self._rate.fill_(rate)
            self._rate_value = rate

    @torch.no_grad()
    def apply(self, gradients: list[Tensor]) -> list[Tensor]:
        """Update the weights, and return the moves. This overwrites `gradients`."""
        factor: Tensor | float | None = 1 / self._parts if self._parts > 1 else None
        if self._clip >= 0 and gradients:
            by_row = (torch.linalg.vector_norm(x, dim=-1) for x in gradients)  # no copy of x
            norm = torch.stack([x.square().sum() for x in by_row]).sum().sqrt()
            factor = torch.where(norm > self._clip, self._clip / norm, 1) / self._parts
        if self._may_fuse and self._rate.is_cpu and not torch.compiler.is_compiling():
            return self._fused_sgd(
                gradients if factor is None else [x.mul_(factor) for x in gradients]
            )
        for index, (lr_mult, decay_mult) in enumerate(self._multipliers):
            weights = self.weights[index]
            if not torch.compiler.is_compiling():
                weights = weights.data  # unseen by autograd, so a script can go backward again
            rate, tensors = (
                self._rate * lr_mult,
                [weights, gradients[index], *self._histories[index]],
            )
            pieces: Iterable[Sequence[Tensor]] = [tensors]
            if weights.is_cpu and weights.numel() > _CACHED_FLOATS:  # each piece stays in the cache
                rows = max(1, _CACHED_FLOATS * len(weights) // weights.numel())
                pieces = zip(*(x.split(rows) for x in tensors), strict=True)
            for part, gradient, *history in pieces:
                if factor is not None:
                    gradient.mul_(factor)
                if decay := decay_mult * self._decay:
                    gradient.add_(part.sign() if self._is_l1 else part, alpha=decay)
                part.sub_(self._move(gradient, history, rate))
        return self.first_history if self._method == "SGD" else gradients

    def _fused_sgd(self, gradients: list[Tensor]) -> list[Tensor]:
        """One pass over memory. PyTorch's rule is Caffe's when the rate is given as dampening."""
        for (lr_mult, decay_mult), members in self._alike.items():
            weights = [self.weights[index].data for index in members]
            torch._fused_sgd_(
                weights,
                [_laid_out_as(x, gradients[i]) for i, x in zip(members, weights, strict=True)],
                [self.first_history[index] for index in members],
                weight_decay=decay_mult * self._decay,
                momentum=self._momentum,
                lr=1.0,
                dampening=1 - self._rate_value * lr_mult,
                nesterov=False,
                maximize=False,
                is_first_step=False,
            )
        return self.first_history

    def _move(self, gradient: Tensor, history: list[Tensor], rate: Tensor) -> Tensor:
        """What to subtract from the weights: SGD's history, or else `gradient` overwritten."""
        first, last, momentum, delta = history[0], history[-1], self._momentum, self._delta
        match self._method:
            case "SGD":
                return first.mul_(momentum).addcmul_(gradient, rate)
            case "Nesterov":
                first.mul_(momentum).addcmul_(gradient, rate)
                return gradient.mul_(rate).add_(first, alpha=momentum)
            case "AdaGrad":
                gradient.div_(first.addcmul_(gradient, gradient).sqrt().add_(delta))
            case "RMSProp":
                energy = first.lerp_(gradient.square(), 1 - self._rms_decay)
                gradient.div_(energy.sqrt().add_(delta))
            case "AdaDelta":
                first.lerp_(gradient.square(), 1 - momentum)
                gradient.mul_((last + delta).div_(first + delta).sqrt_())
                last.lerp_(gradient.square(), 1 - momentum)
            case _:
                first.lerp_(gradient, 1 - momentum)
                last.lerp_(gradient.square_(), 1 - self._momentum2)
                gradient.copy_(first).div_(last.sqrt().add_(delta))
        return gradient.mul_(rate)
