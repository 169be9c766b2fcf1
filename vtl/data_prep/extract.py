"""A worker's job: from a few inputs to their records."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from vtl.data_prep.items import Item, Kind, Settings
from vtl.data_prep.twins import content_of
from vtl.errors import VtlError
from vtl.formats.database import Record
from vtl.formats.manifest import EVEN, EVEN_WITH_MOTION, PREPROCESSING
from vtl.formats.records import Key, Keyframe, pixels, to_datum
from vtl.media.pictures import read_image, squash
from vtl.media.pool import describe, heartbeat

_BATCH_BYTES = 2 << 20


class Outcome(NamedTuple):
    """What became of one input. With no records, `note` is the reason."""

    records: int = 0
    digest: int = 0
    note: str = ""
    content: str = ""
    footage: str = ""


class Records(list[tuple[str, Record]]):
    """A batch of records, each with the name of its split."""


class Finished(NamedTuple):
    """The last result of a task: what became of each of its inputs."""

    outcomes: list[Outcome]
    pixel_sum: NDArray[np.uint32]  # over the training records


def add_digests(first: int, second: int) -> int:
    """A sum, so that a database's fingerprint does not depend on the order of work."""
    return (first + second) % (1 << 63)


Notes = dict[str, str]
"""What decoding learns beside the pictures, by the fields of `Outcome`."""
Decoder = Callable[[Item, Settings, Notes], Iterator[Keyframe]]


def decode_image(item: Item, settings: Settings, notes: Notes) -> Iterator[Keyframe]:
    """The one picture of an image."""
    if not (item.path and os.path.isfile(item.path)):
        raise VtlError("not a file")
    if not item.labels:
        raise VtlError("no label")
    yield Keyframe(0, squash(read_image(item.path, item.extent), settings.size))


def decode_video(
    item: Item, settings: Settings, notes: Notes, preprocessing: int = PREPROCESSING
) -> Iterator[Keyframe]:
    """The keyframes of a test video, or the frames to train on."""
    from vtl.media import sampling
    from vtl.media.footage import Footage
    from vtl.media.frame_folder import open_video
    from vtl.media.spread import spread_moments

    assert item.path
    video, cap = open_video(item.path, item.span, preprocessing), settings.frames_per_video
    video.footage = Footage()

    def shrink(sample: sampling.Sample) -> Keyframe:
        return Keyframe(sample.milliseconds, video.picture(sample.frame, settings.size))

    is_even = settings.keyframes in (EVEN, EVEN_WITH_MOTION)
    if is_even and cap and item.split != "test":
        spread = spread_moments(video, settings.keyframes, settings.size, cap)
        yield from (moment.measured() for moment in spread)
    elif is_even or item.split == "test":
        moments = sampling.moments_of(video, settings.keyframes, settings.size)
        yield from (moment.measured() for moment in moments)
    elif cap:
        yield from sampling.at_most(sampling.uniform(video, settings.fps), cap, shrink)
    else:
        yield from map(shrink, sampling.uniform(video, settings.fps))
    notes.update(note=video.damage, content=content_of(item.path), footage=video.footage.as_text())


class Extractor:
    """The work that each worker does: it turns inputs, by their indices, into records."""

    def __init__(
        self,
        kind: Kind,
        settings: Settings,
        items: Sequence[Item],
        classes: int,
        video_decoder: Decoder = decode_video,
    ) -> None:
        self._kind, self._settings, self._items = kind, settings, items
        self._background, self._decode = (
            classes,
            decode_image if kind == "images" else video_decoder,
        )

    def __call__(self, indices: Sequence[int]) -> Iterator[Records | Finished]:
        pixel_sum = np.zeros((3, self._settings.size, self._settings.size), np.uint32)
        outcomes: list[Outcome] = []
        batch, batch_bytes = Records(), 0
        for index in indices:
            heartbeat()
            item = self._items[index]
            for record in self._records(item, pixel_sum, outcomes):
                batch.append((item.split, record))
                batch_bytes += len(record[1])
                if batch_bytes > _BATCH_BYTES:
                    yield batch
                    batch, batch_bytes = Records(), 0
        yield batch
        yield Finished(outcomes, pixel_sum)

    def _records(
        self, item: Item, pixel_sum: NDArray[np.uint32], outcomes: list[Outcome]
    ) -> Iterator[Record]:
        labels = item.labels or (self._background,)
        if item.split == "test" and self._kind == "videos":
            labels = labels[:1]
        count, digest, notes = 0, 0, dict[str, str]()
        try:
            if item.path is None or not os.path.exists(item.path):
                is_link = item.path and os.path.islink(item.path)
                raise VtlError(item.problem or ("a broken link" if is_link else "missing"))
            for milliseconds, picture, motion in self._decode(item, self._settings, notes):
                datum = to_datum(picture, self._settings.jpeg, motion)
                for label in labels:
                    datum.label = label
                    key = Key.of(item.id, milliseconds, label, self._settings.seed).encode()
                    value = datum.SerializeToString()
                    seed = xxhash.xxh3_64_intdigest(key)
                    digest = add_digests(digest, xxhash.xxh3_64_intdigest(value, seed=seed))
                    if item.split == "train":
                        pixel_sum += pixels(datum)
                    count += 1
                    yield key, value
        except (VtlError, OSError) as error:
            if count:  # the sum is spoilt, so the whole task fails and its inputs go one by one
                raise
            notes["note"] = describe(error)
        outcomes.append(Outcome(count, digest, **notes))
