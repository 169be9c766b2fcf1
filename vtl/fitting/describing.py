"""From videos to what fitting needs of each: the features and the motion of a few keyframes."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from vtl.console import Progress
from vtl.data_prep.extract import Notes
from vtl.data_prep.items import Item, Settings
from vtl.eval.metrics import Array, truth_of
from vtl.eval.recordings import colours_of, find_recordings
from vtl.eval.vectors import normalised
from vtl.fitting.examples import Examples
from vtl.fitting.feature_store import FeatureStore
from vtl.fitting.keyframe_cache import cached_keyframes
from vtl.formats.database import Database
from vtl.formats.records import planes
from vtl.media.pool import Pool, TaskEnd
from vtl.media.sampling import at_most


class Description(NamedTuple):
    """One video."""

    frames: Array
    """The pictures that the backbone is spent on; once it has been, their normalised features."""
    motion: Array | None
    """That of those frames, and in a last row the mean of all its keyframes'."""
    colours: Array
    content: str


def most_spread(length: int, count: int) -> list[int]:
    """`count` of `length` places. More are chosen by adding to fewer, so features stay of use."""
    places = (
        int(length * ((0.25 + int(f"{x:016b}"[::-1], 2) / 2**16) % 1)) for x in range(4 * length)
    )
    return sorted(list(dict.fromkeys(places))[:count])


def describe(
    items: Sequence[Item], settings: Settings, store: FeatureStore, frames: int
) -> dict[str, Description]:
    """By id, for those of the videos that can be read. The backbone sees `frames` of each."""

    def read(index: int) -> Iterator[Description]:
        notes = Notes()
        every = cached_keyframes(items[index], settings, notes)  # a test video's are not thinned
        keyframes = at_most(every, settings.frames_per_video or frames, lambda x: x)
        chosen = [keyframes[x] for x in most_spread(len(keyframes), frames)]
        motion = None
        if keyframes[0].motion is not None:
            usual = np.array([x.motion for x in keyframes]).mean(0)
            motion = np.array([*(x.motion for x in chosen), usual])
        colours = colours_of(np.stack([x.picture for x in keyframes]))
        pictures = np.stack([planes(x.picture) for x in chosen])
        yield Description(pictures, motion, colours, notes["content"])

    described, waiting = dict[str, Description](), dict[str, Description]()

    def flush() -> None:
        rows = iter(store.of([picture for x in waiting.values() for picture in x.frames]))
        for id, video in waiting.items():
            features = np.array(list(islice(rows, len(video.frames))))
            described[id] = video._replace(frames=normalised(features))
        waiting.clear()

    readable = [index for index, item in enumerate(items) if item.path]
    with (
        Progress("Describing", len(readable), "videos") as progress,
        Pool(read, readable, None) as pool,
    ):
        for index, result in pool:
            if isinstance(result, TaskEnd):  # building the dataset names any that failed
                progress.advance()
                continue
            waiting[items[index].id] = result
            if sum(len(x.frames) for x in waiting.values()) + frames > store.batch:
                flush()
    flush()
    return described


def describe_images(
    database: Database, labels: dict[int, int], store: FeatureStore
) -> tuple[Array, Array] | None:
    """The normalised features of those images whose label is in `labels`, and its value there."""
    wanted = ((x, labels[label]) for _, x, label in database.pictures() if label in labels)
    features, classes = [], list[int]()
    while chunk := list(islice(wanted, store.batch)):
        features.append(store.of([picture for picture, _ in chunk]))
        classes += [label for _, label in chunk]
    return (normalised(np.concatenate(features)), np.array(classes)) if classes else None


def recordings_of(items: Sequence[Item], described: dict[str, Description]) -> Array:
    """A number for each of some described videos, which clips of one recording share."""
    videos = [described[item.id] for item in items]
    return find_recordings(
        np.array([video.frames.mean(0) for video in videos]),
        np.array([video.colours for video in videos]),
        np.array([(*item.labels, -1)[0] for item in items]),
        [item.group for item in items],
        [video.content for video in videos],
    )


def examples_of(items: Sequence[Item], described: dict[str, Description], classes: int) -> Examples:
    """Some described videos as arrays."""
    videos = [described[item.id] for item in items]
    motions = [video.motion for video in videos if video.motion is not None]
    return Examples(
        truth_of([list(item.labels) for item in items], classes),
        recordings_of(items, described),
        np.repeat(np.arange(len(videos)), [len(video.frames) for video in videos]),
        np.concatenate([video.frames for video in videos]),
        np.concatenate([rows[:-1] for rows in motions]) if motions else None,
        np.array([rows[-1] for rows in motions]) if motions else None,
    )
