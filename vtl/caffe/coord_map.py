"""How places in one top of a `NetSpec` correspond to places in another, for cropping to match."""

from typing import Any

import numpy as np

from vtl.caffe.net_spec import Function, Top, layers

Map = tuple[int | None, Any, Any]
"""A channel axis, and the a and b by which a place x in the axes after it becomes a * x + b."""

PASS_THROUGH_LAYERS = [
    "AbsVal", "BatchNorm", "Bias", "BNLL", "Clip", "Dropout", "Eltwise", "ELU", "Exp", "Log", "LRN",
    "MVN", "Power", "PReLU", "ReLU", "Scale", "Sigmoid", "Split", "Swish", "TanH", "Threshold",
]  # fmt: skip
_IDENTITY: Map = (None, 1, 0)


class UndefinedMapException(Exception):
    """A layer's top has no places that correspond to its bottom's."""


class AxisMismatchException(Exception):
    """Two layers disagree about which axes are spatial."""


def inverse(coord_map: Map) -> Map:
    """Return the map in the other direction."""
    axis, a, b = coord_map
    return axis, 1 / a, -b / a


def compose(base_map: Map, next_map: Map) -> Map:
    """Return the map that applies `next_map` and then `base_map`."""
    (axis, a, b), (next_axis, next_a, next_b) = base_map, next_map
    if None not in (axis, next_axis) and axis != next_axis:
        raise AxisMismatchException(f"the layers work from the axes {axis} and {next_axis}")
    return next_axis if axis is None else axis, a * next_a, a * next_b + b


def coord_map(fn: Function) -> Map:
    """Return the map from a layer's bottom to its top."""
    kind = fn.type_name
    if kind in PASS_THROUGH_LAYERS:
        return _IDENTITY
    if kind == "Crop":
        given = fn.params.get("crop_param", fn.params)
        return given.get("axis", 2) - 1, 1, -np.array(given.get("offset", 0), ndmin=1)
    if kind not in ("Convolution", "Deconvolution", "Im2col", "Pooling"):
        raise UndefinedMapException(f"a {kind} layer does not keep places")
    given = fn.params.get("convolution_param", fn.params.get("pooling_param", fn.params))
    if any(name.endswith(("_h", "_w")) for name in given):
        raise ValueError("give sizes as kernel_size, stride and pad, and not with _h and _w")
    defaults = {"stride": 1, "pad": 0, "dilation": 1} | given
    kernel, stride, pad, dilation = (
        np.array(defaults[name], ndmin=1) for name in ("kernel_size", "stride", "pad", "dilation")
    )
    window = given.get("axis", 1), 1 / stride, (pad - dilation * (kernel - 1) / 2) / stride
    return inverse(window) if kind == "Deconvolution" else window


def _maps_to(top: Top) -> dict[Top, Map]:
    """For each top from which `top` is computed place by place, the map from there to `top`."""
    maps, waiting = {top: _IDENTITY}, [top]
    while waiting:
        later = waiting.pop()
        try:
            step = compose(maps[later], coord_map(later.fn))
        except UndefinedMapException:
            continue
        bottoms = later.fn.inputs[:1] if later.fn.type_name == "Crop" else later.fn.inputs
        waiting += [bottom for bottom in bottoms if bottom not in maps]
        maps = dict.fromkeys(bottoms, step) | maps
    return maps


def coord_map_from_to(top_from: Top, top_to: Top) -> Map:
    """Return the map between two tops, by way of one from which both are computed."""
    to_first, to_second = _maps_to(top_from), _maps_to(top_to)
    for common in reversed(to_second):
        if common in to_first:
            return compose(to_second[common], inverse(to_first[common]))
    raise RuntimeError("the two tops are not connected by layers that keep places")


def crop(top_from: Top, top_to: Top) -> Any:
    """Make the Crop layer that cuts `top_from` down to lie exactly over `top_to`."""
    axis, a, b = coord_map_from_to(top_from, top_to)
    if not np.allclose(a, 1) or np.any(b > 0) or not np.allclose(b, np.round(b)):
        raise AssertionError(f"no crop can undo a scale of {a} and a shift of {b}")
    offsets = [-round(shift) for shift in np.ravel(b).tolist()]
    first_axis = 2 if axis is None else axis + 1
    return layers.Crop(top_from, top_to, crop_param={"axis": first_axis, "offset": offsets})
