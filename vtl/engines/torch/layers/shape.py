"""Layers that only move values about."""

import torch
from torch import Tensor

from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError


@layer("Concat")
def concat(setup: Setup) -> Forward:
    """Join the bottoms along an axis."""
    p = setup.layer.concat_param
    axis = setup.axis(p.concat_dim if p.HasField("concat_dim") else p.axis)
    return lambda *xs: torch.cat(xs, axis)


@layer("Slice")
def slice_(setup: Setup) -> Forward:
    """Cut an axis at the given points, or into equal parts."""
    p, tops = setup.layer.slice_param, len(setup.layer.top)
    axis = setup.axis(p.slice_dim if p.HasField("slice_dim") else p.axis)
    points = list(p.slice_point)
    if not points and setup.shapes[0][axis] % tops:
        raise VtlError(f"{setup.shapes[0][axis]} does not divide into {tops} equal slices")
    if axis and points and not 0 < min(points) <= max(points) < setup.shapes[0][axis]:
        raise VtlError(f"slice_point lies outside 1 to {setup.shapes[0][axis] - 1}")
    return lambda x: x.tensor_split(points, axis) if points else x.chunk(tops, axis)


@layer("Split")
def split(setup: Setup) -> Forward:
    """Give each top the bottom's value."""
    copies = len(setup.layer.top)
    return lambda x: [x] * copies


@layer("Silence")
def silence(setup: Setup) -> Forward:
    """Use up blobs, so that they are not outputs of the net."""
    return lambda *xs: []


@layer("Tile")
def tile(setup: Setup) -> Forward:
    """Repeat the bottom along an axis."""
    axis, tiles = setup.axis(setup.layer.tile_param.axis), setup.layer.tile_param.tiles
    if axis and setup.shapes[0][axis] == 1:
        return lambda x: x.expand(*x.shape[:axis], tiles, *x.shape[axis + 1 :])
    return lambda x: torch.cat([x] * tiles, axis)


@layer("Flatten")
def flatten(setup: Setup) -> Forward:
    """Merge a range of axes into one."""
    first, last = setup.layer.flatten_param.axis, setup.layer.flatten_param.end_axis
    return lambda x: x.flatten(first, last)


@layer("Reshape")
def reshape(setup: Setup) -> Forward:
    """Replace a range of axes. A 0 keeps an axis as it is, and -1 takes what is left."""
    p, axes = setup.layer.reshape_param, len(setup.shapes[0])
    start = p.axis if p.axis >= 0 else axes + p.axis + 1
    end, dims = axes if p.num_axes < 0 else start + p.num_axes, list(p.shape.dim)

    def forward(x: Tensor) -> Tensor:
        middle = [dim or x.shape[start + index] for index, dim in enumerate(dims)]
        return x.reshape(*x.shape[:start], *middle, *x.shape[end:])

    return forward
