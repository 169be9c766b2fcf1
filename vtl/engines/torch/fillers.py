"""Caffe's weight fillers."""

import math

import torch

from vtl.formats import caffe_pb2 as pb

FILLERS = ("constant", "gaussian", "uniform", "xavier", "msra", "positive_unitball", "bilinear")


def _fan(filler: pb.FillerParameter, shape: torch.Size) -> float:
    fan_in, fan_out = (shape.numel() / axis for axis in (*shape, 1, 1)[:2])
    return (fan_in, fan_out, (fan_in + fan_out) / 2)[filler.variance_norm]


def filled(
    filler: pb.FillerParameter, shape: torch.Size, generator: torch.Generator
) -> torch.Tensor:
    """Return a new blob with the filler's values."""
    blob = torch.empty(shape, device=generator.device)
    match filler.type:
        case "gaussian":
            blob.normal_(filler.mean, filler.std, generator=generator)
            if filler.sparse >= 0:
                draws = torch.empty_like(blob).uniform_(generator=generator)
                blob[draws >= filler.sparse / shape[0]] = 0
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
            factor = math.ceil(shape[-1] / 2)
            ramp = 1 - (torch.arange(shape[-1]) - (shape[-1] - 1) / 2).abs() / factor
            blob.copy_(torch.outer(ramp, ramp))
        case _:
            blob.fill_(filler.value)
    return blob
