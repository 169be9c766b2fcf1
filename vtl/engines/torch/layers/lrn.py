"""Local response normalisation."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.layers.kernels import is_plain_cpu
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError

_CACHED_FLOATS = 1 << 18


def _window_sums(x: Tensor, reach: int) -> Tensor:
    """For each channel, the sum of those within `reach` of it."""
    channels = x.shape[1]
    if reach >= channels - 1:
        return x.sum(1, keepdim=True)
    padded = F.pad(x, (0, 0, 0, 0, reach, reach))
    total = padded[:, :channels].clone()
    for start in range(1, 2 * reach + 1):
        total += padded[:, start : start + channels]
    return total


class _AcrossChannels(torch.autograd.Function):
    """LRN a record at a time, which stays in the cache, and with its gradient worked out."""

    @staticmethod
    def forward(context: Any, x: Tensor, reach: int, gain: float, beta: float, k: float) -> Tensor:
        """Compute x * (k + gain * the sum of the neighbours' squares) ^ -beta."""
        context.save_for_backward(x)
        context.settings, y = (reach, gain, beta, k), torch.empty_like(x)
        for part, result in zip(_in_pieces(x), _in_pieces(y), strict=True):
            torch.mul(part, _lrn_factors(part, *context.settings)[1], out=result)
        return y

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        """Find the gradient of `x`."""
        (x,), (reach, gain, beta, _) = context.saved_tensors, context.settings
        found = torch.empty_like(x)
        for part, given, result in zip(*map(_in_pieces, (x, *gradients, found)), strict=True):
            base, factor = _lrn_factors(part, *context.settings)
            torch.mul(given, factor, out=result)
            pull = _window_sums((result * part).div_(base), reach)
            result.addcmul_(part, pull, value=-2 * gain * beta)
        return found, None, None, None, None


def _in_pieces(x: Tensor) -> tuple[Tensor, ...]:
    return torch.split(x, max(1, _CACHED_FLOATS * len(x) // x.numel()))


def _lrn_factors(
    x: Tensor, reach: int, gain: float, beta: float, k: float
) -> tuple[Tensor, Tensor]:
    base = _window_sums(x * x, reach).mul_(gain).add_(k)
    if beta != 0.75:
        return base, base**-beta
    root = base.rsqrt()  # Caffe's default power by two roots, which is several times faster
    return base, root.rsqrt().mul_(root).mul_(root)


@layer("LRN")
def lrn(setup: Setup) -> Forward:
    """Divide each value by the energy of its neighbours, across channels or within one."""
    p = setup.layer.lrn_param
    size, alpha, beta, k, reach = p.local_size, p.alpha, p.beta, p.k, p.local_size // 2
    if size % 2 == 0 or len(setup.shapes[0]) != 4:
        raise VtlError("needs an odd local_size and a bottom of four axes")
    if p.norm_region == p.WITHIN_CHANNEL:  # here Caffe ignores k
        return lambda x: x * (1 + alpha * F.avg_pool2d(x * x, size, 1, reach)) ** -beta

    def across(x: Tensor) -> Tensor:
        if is_plain_cpu(x):
            y: Tensor = _AcrossChannels.apply(x, reach, alpha / size, beta, k)
            return y
        return x * ((k + alpha / size * _window_sums(x * x, reach)) ** -beta).to(x.dtype)

    return across
