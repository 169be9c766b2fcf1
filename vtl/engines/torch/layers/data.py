"""Layers that make up their tops or write their bottoms out. Those that read data are feeds."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from vtl.engines.torch.fillers import check_filler, fill
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.engines.torch.layers.shape import four_axes
from vtl.engines.torch.parameters import to_array
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.hdf5 import append_rows

_T = TypeVar("_T")


def _for_each_top(setup: Setup, name: str, values: Sequence[_T]) -> list[_T]:
    tops = len(setup.layer.top)
    if len(values) not in (1, tops):
        raise VtlError(f"give '{name}' once, or once for each of its {tops} tops")
    return list(values) if len(values) == tops else [values[0]] * tops


def _filled(
    setup: Setup, shapes: Sequence[Sequence[int]], fillers: Sequence[pb.FillerParameter]
) -> Forward:
    parameters, specs = setup.parameters, list(zip(map(tuple, shapes), fillers, strict=True))
    for shape, filler in specs:
        check_filler(filler, shape)
    setup.constant_tops = {i for i, filler in enumerate(fillers) if filler.type == "constant"}

    def forward() -> list[Tensor]:
        tops = [torch.empty(x, dtype=torch.float32, device=parameters.device) for x, _ in specs]
        if not setup.is_probing:
            for top, filler in zip(tops, fillers, strict=True):
                fill(top, filler, parameters.generator)
        return tops

    return forward


@layer("Input")
def input_(setup: Setup) -> Forward:
    """Give zeros, until the caller puts values in their place."""
    shapes = _for_each_top(setup, "shape", setup.layer.input_param.shape or [pb.BlobShape()])
    return _filled(setup, [x.dim for x in shapes], [pb.FillerParameter()] * len(shapes))


@layer("DummyData")
def dummy_data(setup: Setup) -> Forward:
    """Give tops that fillers draw."""
    p, sides = setup.layer.dummy_data_param, ("num", "channels", "height", "width")
    shapes: list[Sequence[int]]
    if any(getattr(p, side) for side in sides):
        shapes = list(zip(*(_for_each_top(setup, x, getattr(p, x)) for x in sides), strict=True))
    else:
        shapes = [x.dim for x in _for_each_top(setup, "shape", p.shape)]
    fillers = _for_each_top(setup, "data_filler", p.data_filler or [pb.FillerParameter()])
    return _filled(setup, shapes, fillers)


@layer("HDF5Output")
def hdf5_output(setup: Setup) -> Forward:
    """Write two bottoms as "data" and "label". Where Caffe would abort, later batches are added."""
    path, is_new = Path(setup.layer.hdf5_output_param.file_name), True
    if not path.name:
        raise VtlError("needs a file_name")
    setup.needs_host = setup.has_state = True

    def forward(data: Tensor, label: Tensor) -> list[Tensor]:
        nonlocal is_new
        rows = {"data": four_axes(data), "label": four_axes(label)}
        if not setup.is_probing:
            append_rows(path, {name: to_array(x.float()) for name, x in rows.items()}, is_new)
            is_new = False
        return []

    return forward
