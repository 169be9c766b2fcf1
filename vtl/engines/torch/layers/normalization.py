"""Normalisation by the batch or by the record."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.distributed import all_sum
from vtl.engines.torch.layers.arithmetic import affine, along
from vtl.engines.torch.layers.kernels import is_plain_cpu
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.engines.torch.layers.shape import four_axes


@layer("BatchNorm")
def batch_norm(setup: Setup) -> Forward:
    """Standardise each channel. The blobs are decayed sums of statistics, and their weight."""
    p, processes = setup.layer.batch_norm_param, setup.processes
    means, variances = (setup.blob([setup.shapes[0][setup.axis(1)]], fixed=True) for _ in range(2))
    weight = setup.blob([1], fixed=True)
    eps, decay = p.eps, p.moving_average_fraction

    def stored(x: Tensor) -> Tensor:
        if not is_plain_cpu(x):
            share = torch.where(weight == 0, 0, 1 / weight).detach()
            return F.batch_norm(x, means.detach() * share, variances.detach() * share, eps=eps)
        total = weight.item() or math.inf
        factor = (variances.detach() / total).add_(eps).rsqrt_()
        return affine(x, factor, (means.detach() / -total).mul_(factor), 1, setup.may_overwrite)

    def average(values: Tensor) -> Tensor:
        local = values.mean([0, *range(2, values.ndim)])
        return local if processes == 1 else all_sum(local) / processes

    def of_batch(bottom: Tensor) -> Tensor:
        if setup.is_probing:
            return stored(bottom)
        x, count = bottom.float(), processes * bottom.numel() // len(means)
        if processes == 1 and count > 1:  # with a momentum of 1, it leaves the batch's statistics
            mean, unbiased = torch.zeros_like(means), torch.zeros_like(means)
            y = F.batch_norm(x, mean, unbiased, training=True, momentum=1.0, eps=eps)
        else:
            mean = average(x)
            centred = x - along(mean, 1, x)
            variance = average(centred.square())
            y = centred * along((variance + eps).rsqrt(), 1, x)
            unbiased = variance * (count / max(count - 1, 1))
        with torch.no_grad():
            weight.mul_(decay).add_(1)
            means.mul_(decay).add_(mean)
            variances.mul_(decay).add_(unbiased)
        return y.to(bottom.dtype)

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
