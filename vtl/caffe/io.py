"""Arrays to and from Caffe's messages, and images to and from a net's input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.caffe.proto import caffe_pb2 as caffe_pb2
from vtl.formats import caffe_pb2 as pb

Array = NDArray[Any]
_LUMINANCE = (0.2125, 0.7154, 0.0721)


def blobproto_to_array(blob: pb.BlobProto, return_diff: bool = False) -> Array:
    """Return a blob's values, or its gradient."""
    values = np.array(blob.diff if return_diff else blob.data, np.float64)
    if any(map(blob.HasField, ("num", "channels", "height", "width"))):
        return values.reshape(blob.num, blob.channels, blob.height, blob.width)
    return values.reshape(tuple(blob.shape.dim))


def array_to_blobproto(arr: Array, diff: Array | None = None) -> pb.BlobProto:
    """Make a blob of these values and, if given, this gradient."""
    values, gradient = (
        np.ravel([] if x is None else x).astype(float).tolist() for x in (arr, diff)
    )
    return pb.BlobProto(shape=pb.BlobShape(dim=arr.shape), data=values, diff=gradient)


def arraylist_to_blobprotovector_str(arraylist: Sequence[Array]) -> bytes:
    """Serialise several arrays."""
    return pb.BlobProtoVector(blobs=map(array_to_blobproto, arraylist)).SerializeToString()


def blobprotovector_str_to_arraylist(serialised: bytes) -> list[Array]:
    """Read several serialised arrays."""
    return [blobproto_to_array(x) for x in pb.BlobProtoVector.FromString(serialised).blobs]


def array_to_datum(arr: Array, label: int | None = None) -> pb.Datum:
    """Make a database record from channels x height x width. Only uint8 is stored as bytes."""
    if arr.ndim != 3:
        raise ValueError(f"Incorrect array shape: {arr.shape} is not channels x height x width")
    channels, height, width = arr.shape
    datum = pb.Datum(channels=channels, height=height, width=width, label=label)
    if arr.dtype == np.uint8:
        datum.data = arr.tobytes()
    else:
        datum.float_data.extend(arr.astype(float).ravel().tolist())
    return datum


def datum_to_array(datum: pb.Datum) -> Array:
    """Return a record that is not encoded, as channels x height x width."""
    values = (
        np.frombuffer(datum.data, np.uint8) if datum.data else np.array(datum.float_data, float)
    )
    return values.reshape(datum.channels, datum.height, datum.width).copy()


def load_image(filename: Any, color: bool = True) -> Array:
    """Read an image as height x width x RGB, or x 1 if not `color`, with values from 0 to 1."""
    from PIL import Image

    with Image.open(filename) as image:
        if image.mode.startswith("I"):
            values = np.asarray(image)[..., None] / 65535
        else:
            is_grey = image.mode in ("1", "L", "LA")
            values = np.atleast_3d(np.asarray(image.convert("L" if is_grey else "RGBA"))) / 255
    if color:
        values = np.broadcast_to(values[..., :3], (*values.shape[:2], 3))
    elif values.shape[2] == 4:
        on_white = 1 - values[..., 3:] * (1 - values[..., :3])
        values = (on_white @ _LUMINANCE)[..., None]
    return np.array(values, np.float32, order="C")


def resize_image(im: Array, new_dims: Sequence[int], interp_order: int = 1) -> Array:
    """Resize height x width x channels. Pictures are smoothed first, as scikit-image does."""
    from scipy import ndimage

    zoom = np.array(new_dims[:2], float) / im.shape[:2]
    result: Array
    if im.shape[-1] not in (1, 3):
        result = ndimage.zoom(im, (*zoom, 1), order=interp_order)
        return result.astype(np.float32)
    darkest = im.min()  # what lies outside the picture counts as this
    sigma = (*np.maximum(0, (1 / zoom - 1) / 2), 0)
    smooth = ndimage.gaussian_filter(im.astype(float) - darkest, sigma, mode="constant")
    planes = [
        ndimage.zoom(plane, zoom, order=interp_order, mode="grid-constant", grid_mode=True)
        for plane in smooth.transpose(2, 0, 1)
    ]
    result = np.stack(planes, 2).clip(smooth.min(), smooth.max()) + darkest
    return np.asarray(result, np.float32)


def oversample(images: Sequence[Array] | Array, crop_dims: Sequence[int] | Array) -> Array:
    """Cut ten crops from each image: its corners, its centre, and those five mirrored."""
    height, width = crop_dims
    down, across = images[0].shape[0] - height, images[0].shape[1] - width
    corners = [(0, 0), (0, across), (down, 0), (down, across), (down // 2, across // 2)]
    crops = [
        image[top : top + height, left : left + width][:, ::step]
        for image in images
        for step in (1, -1)
        for top, left in corners
    ]
    return np.array(crops, np.float32)


class Transformer:
    """Turns images into a net's inputs, and back. `inputs` has the shape of each input blob."""

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, Array] = {}
        self.input_scale: dict[str, float] = {}

    def _shape(self, in_: str) -> tuple[int, ...]:
        if in_ not in self.inputs:
            raise ValueError(f"{in_} is not one of the net inputs: {self.inputs}")
        return tuple(self.inputs[in_][1:])

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        """Reorder an image's axes: (2, 0, 1) puts the channels first."""
        if len(order) != len(self._shape(in_)):
            raise ValueError(f"the order needs an entry for each axis of {self._shape(in_)}")
        self.transpose[in_] = order

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        """Reorder the channels: (2, 1, 0) turns RGB into BGR."""
        if len(order) != self._shape(in_)[0]:
            raise ValueError(f"the order needs an entry for each of {self._shape(in_)[0]} channels")
        self.channel_swap[in_] = order

    def set_raw_scale(self, in_: str, scale: float) -> None:
        """Multiply before the mean is subtracted: 255 for a net that was trained on bytes."""
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_mean(self, in_: str, mean: Array) -> None:
        """Subtract a value for each channel, or an image, which is resized to fit."""
        shape = self._shape(in_)
        if mean.ndim > 3 or (1 if mean.ndim == 2 else len(mean)) != shape[0]:
            raise ValueError(f"a mean of {mean.shape} does not suit an input of {shape}")
        mean = mean[:, None, None] if mean.ndim == 1 else mean.reshape(-1, *mean.shape[-2:])
        if mean.shape[1:] not in ((1, 1), shape[1:]):
            mean = resize_image(mean.transpose(1, 2, 0), shape[1:]).transpose(2, 0, 1)
        self.mean[in_] = mean

    def set_input_scale(self, in_: str, scale: float) -> None:
        """Multiply after the mean is subtracted."""
        self._shape(in_)
        self.input_scale[in_] = scale

    def preprocess(self, in_: str, data: Array) -> Array:
        """Resize, transpose, swap channels, scale, subtract the mean and scale again."""
        values, sides = data.astype(np.float32), self._shape(in_)[1:]
        if values.shape[:2] != sides:
            values = resize_image(values, sides)
        if in_ in self.transpose:
            values = values.transpose(self.transpose[in_])
        if in_ in self.channel_swap:
            values = values[list(self.channel_swap[in_])]
        values *= self.raw_scale.get(in_, 1)
        values -= self.mean.get(in_, 0)
        values *= self.input_scale.get(in_, 1)
        return values

    def deprocess(self, in_: str, data: Array) -> Array:
        """Undo `preprocess`, but for its resizing."""
        shape = self._shape(in_)
        values = data.reshape(data.shape[-len(shape) :]) / np.float32(self.input_scale.get(in_, 1))
        values += self.mean.get(in_, 0)
        values /= self.raw_scale.get(in_, 1)
        if in_ in self.channel_swap:
            values = values[np.argsort(self.channel_swap[in_])]
        if in_ in self.transpose:
            values = values.transpose(np.argsort(self.transpose[in_]))
        return values.squeeze()
