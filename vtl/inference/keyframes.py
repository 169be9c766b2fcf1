"""From files, or from pictures in memory, to a model's keyframes and what it makes of each."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

from vtl.engines.interface import Scorer
from vtl.formats.manifest import EVEN, EVEN_WITH_MOTION
from vtl.formats.records import Arrays, Keyframe, Pixels, Stretch, arrays_of, stacked, to_datum
from vtl.formats.weights import Floats
from vtl.inference.collection import is_still
from vtl.inference.model import Model
from vtl.media import motion, sampling
from vtl.media.arrays import FramesInMemory
from vtl.media.frame_folder import open_video
from vtl.media.pictures import read_image, squash
from vtl.media.pool import Pool, TaskEnd
from vtl.media.video import Video
from vtl.system import cores

Source = str | Pixels | FramesInMemory
"""A file or a folder of frames, a still image in BGR, or a program's own frames."""


class Decoded(NamedTuple):
    """A keyframe as a database would hold it. Only one for segments has a `stretch`."""

    seconds: float
    arrays: Arrays
    stretch: Stretch | None = None


class Scored(NamedTuple):
    """A keyframe's scores, or its values of some other blob."""

    seconds: float
    values: Floats
    stretch: Stretch | None = None


Notice = str | TaskEnd
"""After a video's keyframes come its damage, which may be "", and then its end."""


def _decoded(model: Model, keyframe: Keyframe, stretch: Stretch | None = None) -> Decoded:
    datum = to_datum(keyframe.picture, model.run.jpeg, keyframe.motion)
    return Decoded(keyframe.milliseconds / 1000, arrays_of(datum), stretch)


def _keyframes_of(
    model: Model, source: Source, for_segments: bool, threads: int = 1
) -> Iterator[Decoded | str]:
    if isinstance(source, str):
        if is_still(source):
            yield from _keyframes_of(model, read_image(source), for_segments)
            return
        video = open_video(source, preprocessing=model.run.preprocessing)
        video.threads, method = threads, model.keyframes
    elif isinstance(source, Video):
        # Frames in memory have no encoder, whose choice of key frames one could follow.
        video, method = source, "shots" if model.keyframes == "iframes" else model.keyframes
    else:
        unknown = motion.UNKNOWN if model.sees_motion else None
        yield _decoded(model, Keyframe(0, squash(source, model.size), unknown), Stretch(0, 0, True))
        return
    if for_segments:
        for moment, stretch in sampling.every_second(video, model.size, model.sees_motion):
            yield _decoded(model, moment.measured(), stretch)
    else:
        for moment in sampling.moments_of(video, method, model.size):
            yield _decoded(model, moment.measured())
    yield video.damage


def decode(
    model: Model, sources: Sequence[Source], batch: int, for_segments: bool = False
) -> Generator[tuple[int, Decoded | Notice], None, None]:
    """Each source's keyframes and notices, by its index. Files are read by worker processes."""
    model.require_pictures()
    if not all(isinstance(source, str) for source in sources):
        for index, source in enumerate(sources):
            yield from ((index, x) for x in _keyframes_of(model, source, for_segments))
            yield index, TaskEnd()
        return

    def by_batches(index: int) -> Iterator[list[Decoded | str]]:
        # A pipe holds about one picture. This way a worker decodes a batch while one is scored.
        found, threads = [], max(1, cores() // len(sources))
        for event in _keyframes_of(model, sources[index], for_segments, threads):
            found.append(event)
            if len(found) == batch:
                yield found
                found = []
        yield found

    with Pool(by_batches, range(len(sources)), None) as pool:
        for index, result in pool:
            events: Sequence[Decoded | Notice] = result if isinstance(result, list) else [result]
            yield from ((index, event) for event in events)


def score_keyframes(
    events: Iterable[tuple[int, Decoded | Notice]], score: Scorer, batch: int
) -> Iterator[tuple[int, Scored | Notice]]:
    """The same events in the same order, with each keyframe scored."""
    waiting: list[tuple[int, Decoded | Notice]] = []

    def flush() -> Iterator[tuple[int, Scored | Notice]]:
        pictures = [event.arrays for _, event in waiting if isinstance(event, Decoded)]
        rows = iter(score(*stacked(pictures)) if pictures else ())
        for index, event in waiting:
            if isinstance(event, Decoded):
                yield index, Scored(event.seconds, next(rows), event.stretch)
            else:
                yield index, event
        waiting.clear()

    frames = 0
    for index, event in events:
        waiting.append((index, event))
        if isinstance(event, Decoded):
            frames += 1
        if frames == batch:
            yield from flush()
            frames = 0
    yield from flush()


def score_live(model: Model, score: Scorer, frames: FramesInMemory) -> Iterator[Scored]:
    """A keyframe a second, each scored as soon as the frames of its motion have come."""
    method = EVEN_WITH_MOTION if model.sees_motion else EVEN
    for moment in sampling.moments_of(frames, method, model.size, every=1):
        seconds, arrays, _ = _decoded(model, moment.measured())
        yield Scored(frames.origin + seconds, score(*stacked([arrays]))[0])
