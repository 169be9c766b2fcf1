"""Caffe's weight fillers."""

import math
from collections.abc import Sequence

import torch

from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb

_FILLERS = ("constant", "gaussian", "uniform", "xavier", "msra", "positive_unitball", "bilinear")


def check_filler(filler: pb.FillerParameter, shape: Sequence[int]) -> None:
    """Refuse a filler that cannot fill a blob of this shape."""
    if filler.type not in _FILLERS:
        raise VtlError(f"the filler '{filler.type}' is not one of {', '.join(_FILLERS)}")
    if filler.sparse >= 0 and filler.type != "gaussian":
        raise VtlError("only a gaussian filler can be sparse")
    if filler.type == "bilinear" and (len(shape) != 4 or shape[2] != shape[3]):
        raise VtlError("the bilinear filler needs a square kernel of two axes")
    if filler.type == "gaussian" and filler.std < 0:
        raise VtlError("a filler's std cannot be negative")
    if filler.type == "uniform" and filler.min > filler.max:
        raise VtlError("a filler's min cannot be above its max")


def _fan(filler: pb.FillerParameter, shape: torch.Size) -> float:
    fan_in, fan_out = (shape.numel() / axis for axis in (*shape, 1, 1)[:2])
    return (fan_in, fan_out, (fan_in + fan_out) / 2)[filler.variance_norm]


def fill(blob: torch.Tensor, filler: pb.FillerParameter, generator: torch.Generator | None) -> None:
    """Give a contiguous blob the filler's values."""
    shape = blob.shape
    match filler.type:
        case "gaussian":
            blob.normal_(filler.mean, filler.std, generator=generator)
            if filler.sparse >= 0:
                draws = torch.empty_like(blob).uniform_(generator=generator)
                blob.masked_fill_(draws >= filler.sparse / shape[0], 0)
        case "uniform":
            blob.uniform_(filler.min, filler.max, generator=generator)
        case "xavier":
            bound = math.sqrt(3 / _fan(filler, shape))
            blob.uniform_(-bound, bound, generator=generator)
        case "msra":
            blob.normal_(0, math.sqrt(2 / _fan(filler, shape)), generator=generator)
        case "positive_unitball":
            rows = blob.uniform_(generator=generator).view(shape[0], -1)
            rows /= rows.sum(1, keepdim=True)
        case "bilinear":
            places = torch.arange(shape[-1], device=blob.device)
            ramp = 1 - (places - (shape[-1] - 1) / 2).abs() / math.ceil(shape[-1] / 2)
            blob.copy_(torch.outer(ramp, ramp))
        case _:
            blob.fill_(filler.value)
