"""Layers that only move values about."""

from collections.abc import Sequence
from itertools import cycle, pairwise

import torch
from torch import Tensor

from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError


def four_axes(x: Tensor) -> Tensor:
    """View a blob as num x channels x height x width, as Caffe's older layers do."""
    if x.ndim > 4:
        raise VtlError("needs bottoms of four axes at most")
    return x.reshape(x.shape + (1,) * (4 - x.ndim))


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
    if points and len(points) != tops - 1:
        raise VtlError(f"needs {tops - 1} slice_point entries for its {tops} tops, or none")

    def forward(x: Tensor) -> Sequence[Tensor]:
        length = x.shape[axis]
        if not points and length % tops:
            raise VtlError(f"{length} does not divide into {tops} equal slices")
        lengths = [b - a for a, b in pairwise([0, *points, length])]
        if points and min(lengths) < 1:
            raise VtlError(f"slice_point must rise, from 1 to {length - 1} at most")
        return x.split_with_sizes(lengths, axis) if points else x.chunk(tops, axis)

    return forward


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
    if tiles < 1:
        raise VtlError("needs a number of tiles")

    def forward(x: Tensor) -> Tensor:
        if axis and x.shape[axis] == 1:
            return x.expand(*x.shape[:axis], tiles, *x.shape[axis + 1 :])
        return torch.cat([x] * tiles, axis)

    return forward


@layer("Flatten")
def flatten(setup: Setup) -> Forward:
    """Merge a range of axes into one."""
    p = setup.layer.flatten_param
    first, last = setup.axis(p.axis), setup.axis(p.end_axis)
    return lambda x: x.unsqueeze(first) if first == last + 1 else x.flatten(first, last)


@layer("Reshape")
def reshape(setup: Setup) -> Forward:
    """Replace a range of axes. A 0 keeps an axis as it is, and -1 takes what is left."""
    p, axes = setup.layer.reshape_param, len(setup.shapes[0])
    start = p.axis if p.axis >= 0 else axes + p.axis + 1
    end, dims = axes if p.num_axes < 0 else start + p.num_axes, list(p.shape.dim)
    if not 0 <= start <= end <= axes:
        raise VtlError(f"axis and num_axes reach outside its bottom's {axes} axes")
    setup.mixes_records = True

    def forward(x: Tensor) -> Tensor:
        middle = [dim or x.shape[start + index] for index, dim in enumerate(dims)]
        return x.reshape([*x.shape[:start], *middle, *x.shape[end:]])

    return forward


@layer("Crop")
def crop(setup: Setup) -> Forward:
    """Cut the first bottom down to the second's size, from `axis` on."""
    first = setup.axis(setup.layer.crop_param.axis)
    axes, offsets = range(first, len(setup.shapes[0])), list(setup.layer.crop_param.offset) or [0]
    if len(offsets) not in (1, len(axes)):
        raise VtlError(f"give offset once, or once for each of the {len(axes)} cropped axes")

    def forward(x: Tensor, like: Tensor) -> Tensor:
        for axis, offset in zip(axes, cycle(offsets)):
            x = x.narrow(axis, offset, like.shape[axis])
        return x

    return forward


@layer("BatchReindex")
def batch_reindex(setup: Setup) -> Forward:
    """Pick records of the first bottom by the indices in the second."""
    setup.mixes_records = True
    return lambda x, indices: x.index_select(0, indices.long())


@layer("Filter")
def filter_(setup: Setup) -> Forward:
    """Keep the records for which the last bottom is not 0."""
    setup.mixes_records = setup.needs_host = True

    def forward(*bottoms: Tensor) -> list[Tensor]:
        is_kept = bottoms[-1].reshape(len(bottoms[0])) != 0
        return [x if setup.is_probing else x[is_kept] for x in bottoms[:-1]]

    return forward
