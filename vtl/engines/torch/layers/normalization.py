"""Normalisation by neighbours, by the record or by the batch."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.distributed import all_sum
from vtl.engines.torch.layers.arithmetic import along
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.engines.torch.layers.shape import four_axes
from vtl.errors import VtlError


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
        channels = x.shape[1]
        if reach >= channels - 1:
            energy = (x * x).sum(1, keepdim=True)
        else:
            squares = F.pad(x * x, (0, 0, 0, 0, reach, reach))
            energy = reduce(torch.add, [squares[:, i : i + channels] for i in range(size)])
        return x * ((k + alpha / size * energy) ** -beta).to(x.dtype)

    return across


@layer("BatchNorm")
def batch_norm(setup: Setup) -> Forward:
    """Standardise each channel. The blobs are decayed sums of statistics, and their weight."""
    p, processes = setup.layer.batch_norm_param, setup.processes
    means, variances = (setup.blob([setup.shapes[0][setup.axis(1)]], fixed=True) for _ in range(2))
    weight = setup.blob([1], fixed=True)
    eps, decay = p.eps, p.moving_average_fraction

    def stored(x: Tensor) -> Tensor:
        share = torch.where(weight == 0, 0, 1 / weight).detach()
        return F.batch_norm(x, means.detach() * share, variances.detach() * share, eps=eps)

    def average(values: Tensor) -> Tensor:
        local = values.mean([0, *range(2, values.ndim)])
        return local if processes == 1 else all_sum(local) / processes

    def of_batch(bottom: Tensor) -> Tensor:
        if setup.is_probing:
            return stored(bottom)
        x = bottom.float()
        mean = average(x)
        centred = x - along(mean, 1, x)
        variance = average(centred.square())
        count = processes * x.numel() // len(mean)
        with torch.no_grad():
            weight.mul_(decay).add_(1)
            means.mul_(decay).add_(mean)
            variances.mul_(decay).add_(variance, alpha=count / max(count - 1, 1))
        return (centred * along((variance + eps).rsqrt(), 1, x)).to(bottom.dtype)

    uses_stored = p.use_global_stats if p.HasField("use_global_stats") else not setup.training
    setup.has_state = not uses_stored
    return stored if uses_stored else of_batch


@layer("MVN")
def mvn(setup: Setup) -> Forward:
    """Take the mean out of each channel or record, and divide by its standard deviation."""
    p = setup.layer.mvn_param
    axes, eps, divides = (1, 2, 3) if p.across_channels else (2, 3), p.eps, p.normalize_variance

    def forward(bottom: Tensor) -> Tensor:
        x = four_axes(bottom).float()
        centred = x - x.mean(axes, keepdim=True)
        if not divides:
            return centred
        variance = centred.square().mean(axes, keepdim=True)
        # Caffe adds eps to the deviation, but takes the gradient as if it were under the root.
        divisor = variance.detach().sqrt() + eps
        return centred / (divisor + (variance - variance.detach()) / (2 * divisor))

    return forward
