"""Where pictures come from: an LMDB database, or a list of image files."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.errors import VtlError
from vtl.files import read_text
from vtl.formats import caffe_pb2 as pb
from vtl.formats.database import Database, naming
from vtl.formats.records import parse_datum, pixels, planes

Labelled = tuple[NDArray[Any], int]


class Source(ABC):
    """Labelled pictures, as channels x height x width, in an order that starts again at its end."""

    path: Path
    batch_size: int
    example: NDArray[Any]
    is_encoded: bool

    @abstractmethod
    def bookmarks(self, first: int, step: int) -> Iterator[Any]:
        """Yield what `read` needs to start at picture number `first`, and at every `step` after."""

    @abstractmethod
    def read(self, bookmark: Any) -> Iterator[Labelled]:
        """Yield pictures without end. Each is valid until the next."""

    def close(self) -> None:  # noqa: B027
        """Let go of whatever is open."""


class DatabaseSource(Source):
    """The records of a Data layer."""

    def __init__(self, layer: pb.LayerParameter) -> None:
        self.path, self.batch_size = Path(layer.data_param.source), layer.data_param.batch_size
        self._database, transform = Database(self.path), layer.transform_param
        if transform.force_color and transform.force_gray:
            raise VtlError("give force_color or force_gray, not both")
        self._channels = 3 if transform.force_color else 1 if transform.force_gray else None
        with naming(self.path):
            first = parse_datum(next(self._database.records())[1])
            self.example, self.is_encoded = pixels(first, self._channels), first.encoded
        # Raw records share the bytes before their pixels, which can then be used unparsed.
        header = pb.Datum(
            channels=first.channels, height=first.height, width=first.width, data=first.data
        )
        is_raw = first.data and not first.encoded
        self._header = header.SerializeToString()[: -self.example.size] if is_raw else b""

    def bookmarks(self, first: int, step: int) -> Iterator[bytes]:
        """Yield the keys of those records."""
        keys = chain.from_iterable(repeat(self._database))
        return islice(keys, first % len(self._database), None, step)

    def read(self, bookmark: bytes) -> Iterator[Labelled]:
        """Yield the records from this key on."""
        header, shape, size = self._header, self.example.shape, self.example.size
        laps = chain([self._database.records(bookmark)], iter(self._database.records, None))
        with naming(self.path):
            for _, value in chain.from_iterable(laps):
                if header and value[: len(header)] == header and len(value) >= len(header) + size:
                    picture = np.frombuffer(value, np.uint8, size, len(header)).reshape(shape)
                    yield picture, parse_datum(value[len(header) + size :]).label
                else:
                    datum = parse_datum(value)
                    yield pixels(datum, self._channels), datum.label


def read_image_list(settings: pb.ImageDataParameter) -> list[tuple[str, int]]:
    """Read the `FILE LABEL` lines that an ImageData layer names."""
    path, entries = Path(settings.source), []
    for line in filter(None, map(str.strip, read_text(path).splitlines())):
        name, *last = line.rsplit(None, 1)
        label = re.match(r"[+-]?\d+", last[0]) if last else None
        entries.append((settings.root_folder + name, int(label[0]) if label else 0))
    if not entries:
        raise VtlError(f"{path}: lists no images")
    return entries


class ImageListSource(Source):
    """The files of an ImageData layer."""

    is_encoded = True

    def __init__(self, layer: pb.LayerParameter, seed: int) -> None:
        self._settings = p = layer.image_data_param
        if bool(p.new_height) != bool(p.new_width):
            raise VtlError("give new_height and new_width together")
        self.path, self.batch_size, self._entries = Path(p.source), p.batch_size, read_image_list(p)
        self._skipped = int(np.random.default_rng(seed).integers(p.rand_skip or 1))
        self._order = lru_cache(2)(
            lambda lap: np.random.default_rng([seed, lap, 1]).permutation(len(self._entries))
        )
        self.example = next(self.read(self._skipped))[0]

    def bookmarks(self, first: int, step: int) -> Iterator[int]:
        """Yield the numbers of those pictures."""
        return count(self._skipped + first, step)

    def read(self, bookmark: int) -> Iterator[Labelled]:
        """Yield the pictures from this number on, decoded and resized as Caffe does it."""
        import cv2

        p, position = self._settings, bookmark
        while True:
            lap, line = divmod(position, len(self._entries))
            name, label = self._entries[self._order(lap)[line] if p.shuffle else line]
            mode = cv2.IMREAD_COLOR if p.is_color else cv2.IMREAD_GRAYSCALE
            picture = cv2.imread(name, mode) if Path(name).is_file() else None
            if picture is None:
                raise VtlError(f"{self.path}: lists {name}, which is missing or is not an image")
            if p.new_height:
                picture = cv2.resize(picture, (p.new_width, p.new_height))
            yield planes(np.atleast_3d(picture)), label
            position += 1
