"""Sums and products of blobs."""

from functools import reduce

import torch
from torch import Tensor

from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb


def along(values: Tensor, axis: int, x: Tensor) -> Tensor:
    """Shape `values` so that they line up with the axes of `x` from `axis` on."""
    return values.reshape(values.shape + (1,) * (x.ndim - axis - values.ndim)).to(x.dtype)


@layer("Scale")
def scale(setup: Setup) -> Forward:
    """Multiply by a learned blob or by a second bottom, and add any bias."""
    p = setup.layer.scale_param
    axis = setup.axis(p.axis)
    if len(setup.shapes) == 1:
        shape = setup.shapes[0][axis : None if p.num_axes < 0 else axis + p.num_axes]
        own = setup.blob(shape, p.filler if p.HasField("filler") else pb.FillerParameter(value=1))
    else:
        shape, own = setup.shapes[1], None
    if not p.bias_term:
        return lambda x, factor=own: x * along(factor, axis, x)
    bias = setup.blob(shape, p.bias_filler)
    return lambda x, factor=own: torch.addcmul(along(bias, axis, x), x, along(factor, axis, x))


@layer("Eltwise")
def eltwise(setup: Setup) -> Forward:
    """Take the product, the maximum or the weighted sum of the bottoms."""
    p, count = setup.layer.eltwise_param, len(setup.shapes)
    if count < 2 or len(set(setup.shapes)) > 1 or len(p.coeff) not in (0, count):
        raise VtlError("needs two or more bottoms of one shape, and a coeff for each or for none")
    if p.operation == p.PROD:
        if p.coeff:
            raise VtlError("a product takes no coeff")
        return lambda *xs: reduce(torch.mul, xs)
    if p.operation == p.MAX:  # on a tie, Caffe favours the second bottom and then the earlier
        return lambda a, b, *rest: reduce(lambda best, x: x.where(x > best, best), (b, a, *rest))
    first, *others = list(p.coeff) or [1.0] * count

    def weighted_sum(total: Tensor, *xs: Tensor) -> Tensor:
        total = total if first == 1 else first * total
        for coefficient, x in zip(others, xs, strict=True):
            total = torch.add(total, x, alpha=coefficient)
        return total

    return weighted_sum
