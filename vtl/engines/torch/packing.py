"""Scoring on a processor: each large product runs as one kernel with the layers that follow it."""

import math
from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from vtl.engines.torch import onednn
from vtl.engines.torch.graph import Fusion, Graph, WiredStep
from vtl.engines.torch.imitations import is_plain_sum
from vtl.engines.torch.layers.convolution import window_of
from vtl.engines.torch.layers.registry import Forward
from vtl.engines.vtl_layers import settings_of
from vtl.formats.weights import Weights

_FEWEST_OUTPUTS = 8
_PRODUCT = "Packed product"
_TAKING_BF16 = (_PRODUCT, "Attention", "AttentionPool", "GELU", "LayerNorm over channels", "Slice")


def can_pack(wired: WiredStep) -> bool:
    """Whether a step uses its own weights at many places of each record, as a backbone's do."""
    setup, message = wired.step.setup, wired.step.layer.message
    if wired.kind not in ("Convolution", "InnerProduct") or len(wired.bottoms) != 1:
        return False
    if any(x.name for x in message.param) or len(setup.blobs[0]) < _FEWEST_OUTPUTS:
        return False
    shape, p = setup.shapes[0], message.inner_product_param
    if wired.kind == "InnerProduct":
        return len(shape) == 3 and shape[1] > 1 and p.axis in (2, -1) and not p.transpose
    axis, window = window_of(setup)
    if (len(shape), axis) != (4, 1) or math.prod(shape[2:]) == 1:
        return False
    sides = zip(shape[2:], *window, strict=True)
    return all(side + 2 * pad > gap * (size - 1) for side, size, _, pad, gap in sides)


def _as_affine(wired: WiredStep, axis: int) -> tuple[Tensor, Tensor | float] | None:
    """The factor and the term for each channel, if that is all that a step applies."""
    setup, message = wired.step.setup, wired.step.layer.message
    if wired.kind == "BatchNorm" and axis == 1 and not setup.has_state:
        means, variances, weight = setup.blobs
        total = weight.item() or math.inf
        factor = (variances / total + message.batch_norm_param.eps).rsqrt()
        return factor, means / -total * factor
    if wired.kind == "Scale" and len(wired.bottoms) == 1:
        factor, *bias = setup.blobs
        if factor.ndim == 1 and setup.axis(message.scale_param.axis) == axis:
            return factor, bias[0] if bias else 0.0
    return None


def _activation(wired: WiredStep) -> tuple[str, str] | None:
    message = wired.step.layer.message
    if wired.kind == "GELU":
        return "gelu", settings_of(message)["approximate"] if message.type == "Python" else "none"
    return ("relu", "") if wired.kind == "ReLU" and not message.relu_param.negative_slope else None


class _Packer:
    """Finds each product's group of steps, and makes the kernel for it."""

    def __init__(self, weights: Weights, packed: Collection[str], precision: str) -> None:
        self._weights, self._packed, self._precision = weights, packed, precision
        self._taken_sums: set[int] = set()

    def __call__(self, graph: Graph, place: int) -> Fusion | None:
        product = graph.steps[place]
        name, declared = product.step.layer.message.name, product.step.setup.blobs
        if name not in self._packed or not can_pack(product):
            return None
        stored = zip(self._weights[name], declared, strict=True)
        weights, *own = (torch.from_numpy(np.array(x)).reshape(like.shape) for x, like in stored)
        bias = own[0] if own else weights.new_zeros(len(weights))
        group, bottoms, ending = [product], list(product.bottoms), onednn.Ending()
        axis = 1 if product.kind == "Convolution" else 2
        while (after := graph.only_reader(group[-1])) and (affine := _as_affine(after, axis)):
            weights *= affine[0].reshape(-1, *[1] * (weights.ndim - 1))
            bias = bias * affine[0] + affine[1]
            group.append(after)
        # Both sides of a sum may be products, and only one of them can take it.
        if after and is_plain_sum(after) and after.tops[0] not in self._taken_sums:
            self._taken_sums.add(after.tops[0])
            bottoms += [x for x in after.bottoms if x not in group[-1].tops]
            group.append(after)
            ending, after = onednn.Ending(adds=True), graph.only_reader(after)
        if after and (activation := _activation(after)):
            group.append(after)
            ending = onednn.Ending(ending.adds, *activation)
        return Fusion(group, _PRODUCT, bottoms, self._kernel(product, weights, bias, ending))

    def _kernel(
        self, product: WiredStep, weights: Tensor, bias: Tensor, ending: onednn.Ending
    ) -> Forward:
        shape = product.step.setup.shapes[0]
        dtype = torch.bfloat16 if self._precision == "bf16" else torch.float32
        if product.kind == "InnerProduct":
            return onednn.linear(weights, bias, shape[1], ending, dtype)
        _, window = window_of(product.step.setup)
        if shape[1] <= 3 and window.stride == window.kernel:
            dtype = torch.float32  # embedding patches takes little time, and rounds badly
        return onednn.convolution(weights, bias, window, shape, ending, dtype)


def _in_fp32(wired: WiredStep) -> WiredStep:
    step = wired.step.computed_by(lambda *xs: wired.step.run(*(x.float() for x in xs)))
    return wired._replace(step=step)


def pack(graph: Graph, weights: Weights, layers: Collection[str], precision: str) -> Graph:
    """Replace these layers, for which `can_pack` holds, reading their blobs from `weights`."""
    graph = graph.fused(_Packer(weights, layers, precision))
    if precision != "bf16":
        return graph
    return Graph([x if x.kind in _TAKING_BF16 else _in_fp32(x) for x in graph.steps], graph.kept)
