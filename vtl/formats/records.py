"""One record of a database: its key, and its picture as a Caffe `Datum`."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import xxhash
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb

Pixels = NDArray[np.uint8]

JPEG_QUALITY = 95
_MAX_ID_BYTES = 440  # LMDB allows keys of 511 bytes


class Key(NamedTuple):
    """`HASH:MILLISECONDS:ID`. The seeded hash in front is what shuffles a database."""

    order: str
    milliseconds: int
    id: str

    @classmethod
    def of(cls, id: str, milliseconds: int, label: int, seed: int) -> "Key":
        """The key of one frame of an input, under one label."""
        identity = f"{milliseconds}:{label}:{id}".encode()
        return cls(xxhash.xxh3_64_hexdigest(identity, seed=seed), milliseconds, id)

    @classmethod
    def parse(cls, key: bytes) -> "Key":
        """Read a key as a database stores it."""
        order, milliseconds, id = key.decode().split(":", 2)
        return cls(order, int(milliseconds), id)

    def encode(self) -> bytes:
        """The key as a database stores it."""
        return f"{self.order}:{self.milliseconds}:{self.id}".encode()


class Keyframe(NamedTuple):
    """A picture of height x width x BGR, its time, and the motion around it if that is wanted."""

    milliseconds: int
    picture: Pixels
    motion: NDArray[np.float32] | None = None


class Stretch(NamedTuple):
    """The time that one keyframe stands for, in seconds, and whether a new shot begins with it."""

    start: float
    end: float
    follows_cut: bool


Arrays = tuple[NDArray[Any], ...]
"""What a model takes for one keyframe: its pixels, and its motion if it has any."""


def storable_id(name: str) -> str:
    """`name`, changed only if a key could not hold it."""
    encoded = name.encode(errors="backslashreplace")
    if len(encoded) > _MAX_ID_BYTES:
        tail = encoded[20 - _MAX_ID_BYTES :].decode(errors="ignore")
        return f"{xxhash.xxh3_64_hexdigest(encoded)}~{tail}"
    return encoded.decode()


def to_datum(picture: Pixels, jpeg: bool, motion: NDArray[np.float32] | None = None) -> pb.Datum:
    """The `Datum` of a picture that is height x width x BGR.

    Motion goes into `float_data`, which Caffe ignores where there are pixels.
    """
    height, width, channels = picture.shape
    if jpeg:
        import cv2

        data = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
    else:
        data = planes(picture).tobytes()
    datum = pb.Datum(channels=channels, height=height, width=width, data=data, encoded=jpeg)
    if motion is not None:
        datum.float_data.extend(motion.tolist())
    return datum


def planes(picture: Pixels) -> Pixels:
    """Height x width x channels, as channels x height x width."""
    import cv2

    result = np.empty((picture.shape[2], *picture.shape[:2]), np.uint8)
    cv2.split(picture, list(result))
    return result


def parse_datum(value: bytes | memoryview) -> pb.Datum:
    """The `Datum` that a record holds."""
    try:
        return pb.Datum.FromString(bytes(value))
    except DecodeError:
        raise VtlError("a record is not a Caffe Datum") from None


def pixels(datum: pb.Datum, channels: int | None = None) -> NDArray[Any]:
    """Channels x height x width, as Caffe decodes it. `channels` forces grey or colour."""
    data = np.frombuffer(datum.data, np.uint8)
    if datum.encoded:
        import cv2

        mode = {None: cv2.IMREAD_UNCHANGED, 1: cv2.IMREAD_GRAYSCALE, 3: cv2.IMREAD_COLOR}[channels]
        picture = cv2.imdecode(data, mode) if data.size else None
        if picture is None or picture.dtype != np.uint8:
            raise VtlError("a record holds an image that does not decode to 8 bits")
        return planes(np.atleast_3d(picture))
    values = data if data.size else np.array(datum.float_data, np.float32)
    if not values.size or values.size != datum.channels * datum.height * datum.width:
        raise VtlError("a record's pixels do not match its shape")
    return values.reshape(datum.channels, datum.height, datum.width)


def arrays_of(datum: pb.Datum) -> Arrays:
    """The pixels of a record, followed by its motion if it holds any."""
    if datum.float_data and datum.data:
        return pixels(datum), np.array(datum.float_data, np.float32)
    return (pixels(datum),)


def stacked(rows: Iterable[Arrays]) -> Arrays:
    """Several keyframes as one batch for each input. An image among them has zeros for motion."""
    batches = []
    for column in zip_longest(*rows):
        zeros = np.zeros_like(next(x for x in column if x is not None))
        batches.append(np.stack([zeros if x is None else x for x in column]))
    return tuple(batches)
