"""Recognising the plain Caffe layers that imitate LayerNorm and GELU, to run each as one step."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.graph import Fusion, Graph, WiredStep

_ON_EACH_VALUE = ("Power", "Sigmoid", "TanH", "Eltwise")


def is_plain_sum(wired: WiredStep) -> bool:
    """Whether a step adds two bottoms as they are."""
    p = wired.step.layer.message.eltwise_param
    is_sum = wired.kind == "Eltwise" and p.operation == p.SUM
    return is_sum and len(wired.bottoms) == 2 and set(p.coeff) <= {1}


def _is_minus_the_mean(convolution: WiredStep, channels: int) -> bool:
    setup, p = convolution.step.setup, convolution.step.layer.message.convolution_param
    is_pointwise = set(p.stride) <= {1} and not any([*p.pad, p.pad_h, p.pad_w, p.stride_h])
    if not is_pointwise or p.axis != 1 or [x.shape for x in setup.blobs] != [(1, channels, 1, 1)]:
        return False
    (weights,) = setup.blobs
    return not weights.requires_grad and bool((weights * channels + 1).abs().max() < 1e-6)


def _layer_norm(graph: Graph, place: int) -> Fusion | None:
    """A mean over the channels, taken from each; an LRN over them all; and a Scale."""
    group = graph.steps[place : place + 5]
    if [x.kind for x in group] != ["Convolution", "Tile", "Eltwise", "LRN", "Scale"]:
        return None
    mean, tile, centre, divide, scale = group
    channels, lrn = divide.step.setup.shapes[0][1], divide.step.layer.message.lrn_param
    is_wired = (
        (tile.bottoms, divide.bottoms, scale.bottoms) == (mean.tops, centre.tops, divide.tops)
        and sorted(centre.bottoms) == [*mean.bottoms, *tile.tops]
        and graph.is_closed(group)
    )
    divides_by_deviation = (
        (lrn.norm_region, lrn.beta) == (lrn.ACROSS_CHANNELS, 0.5)
        and lrn.local_size >= 2 * channels - 1
        and math.isclose(lrn.alpha * channels, lrn.local_size, rel_tol=1e-6)
    )
    is_affine = scale.step.layer.message.scale_param.axis == 1 and (
        [x.shape for x in scale.step.setup.blobs] == [(channels,)] * 2
    )
    if not (is_wired and is_plain_sum(centre) and divides_by_deviation and is_affine):
        return None
    if not _is_minus_the_mean(mean, channels):
        return None
    (gain, bias), eps = scale.step.setup.blobs, lrn.k

    def forward(x: Tensor) -> Tensor:
        return F.layer_norm(x.permute(0, 2, 3, 1), (channels,), gain, bias, eps).permute(0, 3, 1, 2)

    return Fusion(group, "LayerNorm over channels", mean.bottoms, forward)


def _gelu(graph: Graph, place: int) -> Fusion | None:
    """Layers that work on each value of one blob alone, and together give its GELU."""
    source, group = graph.steps[place].bottoms[:1], list[WiredStep]()
    known = set(source)
    for wired in graph.steps[place:]:
        if wired.kind not in _ON_EACH_VALUE or not known.issuperset(wired.bottoms):
            break
        group.append(wired)
        known.update(wired.tops)
    if len(group) < 2 or not graph.is_closed(group):
        return None
    # Whatever their constants, they are a function of one number, which is simply tried.
    device = group[0].step.setup.parameters.device
    x = torch.linspace(-8, 8, 1001, dtype=torch.float32, device=device).sinh()
    values = {source[0]: x.clone()}
    for wired in group:
        (values[wired.tops[0]],) = wired.step.run(*(values[bottom] for bottom in wired.bottoms))
    if not torch.allclose(values[group[-1].tops[0]], F.gelu(x), rtol=1e-6, atol=1e-5):
        return None
    return Fusion(group, "GELU", source, F.gelu)


def fuse_imitations(graph: Graph) -> Graph:
    """Call this once the weights are in place, as they are among the constants that count."""
    return graph.fused(_layer_norm).fused(_gelu)
