"""Sums, products and maxima of blobs."""

from functools import reduce

import torch
from torch import Tensor

from vtl.engines.torch.layers.kernels import is_plain_cpu
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb


def along(values: Tensor, axis: int, x: Tensor) -> Tensor:
    """Shape `values` so that they line up with the axes of `x` from `axis` on."""
    if values.shape != x.shape[axis : axis + values.ndim]:
        raise VtlError(f"{tuple(values.shape)} does not match {tuple(x.shape)} from axis {axis}")
    return values.reshape(values.shape + (1,) * (x.ndim - axis - values.ndim)).to(x.dtype)


def affine(x: Tensor, factor: Tensor, term: Tensor, axis: int, may_overwrite: bool) -> Tensor:
    """Compute x * factor + term, with those two lined up from `axis` on."""
    spread_term, spread_factor = along(term, axis, x), along(factor, axis, x)
    if is_plain_cpu(x):
        if not torch.is_grad_enabled():
            return torch.addcmul(spread_term, x, spread_factor, out=x if may_overwrite else None)
        if axis == 1 and factor.ndim == 1:  # this finds all three gradients in one pass
            zeros, ones = torch.zeros_like(factor), torch.ones_like(factor)
            return torch.batch_norm(x, factor, term, zeros, ones, False, 0.0, 0.0, False)
    return torch.addcmul(spread_term, x, spread_factor)


def _operand(
    setup: Setup, p: pb.ScaleParameter | pb.BiasParameter, default: float
) -> tuple[int, torch.Size, Tensor | None]:
    """The axis and shape of the second operand, and its learned blob unless it is a bottom."""
    if len(setup.shapes) > 1:
        return setup.axis(p.axis) if setup.shapes[1] else 0, setup.shapes[1], None
    axis = setup.axis(p.axis)
    if not -1 <= p.num_axes <= len(setup.shapes[0]) - axis:
        raise VtlError(f"its bottom has no {p.num_axes} axes from axis {axis}")
    shape = setup.shapes[0][axis : None if p.num_axes < 0 else axis + p.num_axes]
    filler = p.filler if p.HasField("filler") else pb.FillerParameter(value=default)
    return axis, shape, setup.blob(shape, filler)


@layer("Scale")
def scale(setup: Setup) -> Forward:
    """Multiply by a learned blob or by a second bottom, and add any bias."""
    p = setup.layer.scale_param
    axis, shape, own = _operand(setup, p, default=1)
    if not p.bias_term:
        return lambda x, factor=own: x * along(factor, axis, x)
    bias = setup.blob(shape, p.bias_filler)
    return lambda x, factor=own: affine(x, factor, bias, axis, setup.may_overwrite)


@layer("Bias")
def bias(setup: Setup) -> Forward:
    """Add a learned blob or a second bottom."""
    axis, _, own = _operand(setup, setup.layer.bias_param, default=0)
    return lambda x, term=own: x + along(term, axis, x)


@layer("Eltwise")
def eltwise(setup: Setup) -> Forward:
    """Take the product, the maximum or the weighted sum of the bottoms."""
    p, count = setup.layer.eltwise_param, len(setup.shapes)
    if count < 2 or len(p.coeff) not in (0, count):
        raise VtlError("needs two or more bottoms, and a coeff for each or for none")
    if p.operation == p.PROD and p.coeff:
        raise VtlError("a product takes no coeff")
    is_product, is_maximum = p.operation == p.PROD, p.operation == p.MAX
    first, *others = list(p.coeff) or [1.0] * count

    def forward(total: Tensor, *xs: Tensor) -> Tensor:
        if any(x.shape != total.shape for x in xs):
            raise VtlError(f"its bottoms differ in shape: {[tuple(x.shape) for x in (total, *xs)]}")
        if is_product:
            return reduce(torch.mul, xs, total)
        if is_maximum:  # on a tie, Caffe favours the second bottom and then the earlier
            return reduce(lambda best, x: x.where(x > best, best), (total, *xs[1:]), xs[0])
        total = total if first == 1 else first * total
        for coefficient, x in zip(others, xs, strict=True):
            total = torch.add(total, x, alpha=coefficient)
        return total

    return forward


@layer("Reduction")
def reduction(setup: Setup) -> Forward:
    """Sum or average the values, their sizes or their squares, from `axis` on."""
    p = setup.layer.reduction_param
    axis, coefficient, is_mean = setup.axis(p.axis), p.coeff, p.operation == p.MEAN
    term = {p.ASUM: torch.abs, p.SUMSQ: torch.square}.get(p.operation, torch.positive)

    def forward(x: Tensor) -> Tensor:
        terms = term(x.float().flatten(axis))
        return coefficient * (terms.mean(-1) if is_mean else terms.sum(-1))

    return forward


@layer("ArgMax")
def arg_max(setup: Setup) -> Forward:
    """Give the places of the `top_k` largest values, or those values. The later wins a tie."""
    p = setup.layer.argmax_param
    count, wants_values, has_axis = p.top_k, p.out_max_val, p.HasField("axis")
    axis = setup.axis(p.axis) if has_axis else 1

    def forward(bottom: Tensor) -> Tensor:
        x = (bottom if has_axis else bottom[..., None].flatten(1)).detach().float().flip(axis)
        if not 1 <= count <= x.shape[axis]:
            raise VtlError(f"top_k must be from 1 to {x.shape[axis]}")
        if count == 1:
            values, order = x.max(axis, keepdim=True)
        else:
            ranked = x.sort(dim=axis, descending=True, stable=True)
            values, order = (part.narrow(axis, 0, count) for part in ranked)
        places = (x.shape[axis] - 1 - order).float()
        if has_axis:
            return values if wants_values else places
        rows = torch.stack([places, values] if wants_values else [places], 1)
        return rows.reshape(rows.shape + (1,) * (bottom.ndim - 3))

    return forward
