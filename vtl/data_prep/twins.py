"""Knowing when two videos are the same footage."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import xxhash

from vtl.data_prep.items import Item, Kind
from vtl.formats.manifest import Video
from vtl.media.numbered import frames_in

if TYPE_CHECKING:
    from vtl.media.footage import Footage

_PIECES, _PIECE_BYTES = 16, 1 << 18


def size_of(path: str) -> int:
    """The bytes in a file or a folder of frames, or 0 if it is not there."""
    if os.path.isdir(path):
        return sum(map(size_of, frames_in(path)))
    return os.path.getsize(path) if os.path.isfile(path) else 0


def version_of(path: str) -> tuple[int, int] | None:
    """The size and the time of change of a file or a folder of frames, if it is there."""
    if not os.path.exists(path):
        return None
    found = [os.stat(path)]
    if stat.S_ISDIR(found[0].st_mode):
        found = [os.stat(frame) for frame in frames_in(path) if os.path.exists(frame)]
    return sum(x.st_size for x in found), sum(x.st_mtime_ns for x in found)


def content_of(path: str) -> str:
    """A fingerprint of a file's bytes: all of a small one, and pieces spread over a large one."""
    digest = xxhash.xxh3_128(str(size := size_of(path)).encode())
    if os.path.isdir(path):
        frames = [x for x in frames_in(path) if os.path.isfile(x)]
        digest.update("".join(map(content_of, frames[:: 1 + len(frames) // _PIECES])).encode())
        return digest.hexdigest()
    with open(path, "rb") as file:
        for offset in range(0, size, max(_PIECE_BYTES, size // _PIECES)):
            file.seek(offset)
            digest.update(file.read(_PIECE_BYTES))
    return digest.hexdigest()


def _identical(paths: Sequence[str], sides: dict[str, set[str]]) -> Iterator[list[str]]:
    """Sets of files with the same bytes. Only files of equal size are read."""
    by_size = defaultdict(list)
    for path in paths:
        by_size[size_of(path)].append(path)
    for size, alike in by_size.items():
        splits = {split for path in alike for split in sides[path]}
        if size and len(alike) > 1 and splits not in ({"train"}, {"test"}):
            by_content = defaultdict(list)
            for path in alike:
                if os.access(path, os.R_OK):
                    by_content[content_of(path)].append(path)
            yield from (same for same in by_content.values() if len(same) > 1)


def _footage(paths: Sequence[str], whole: bool, workers: int | None) -> dict[str, "Footage"]:
    """The footage of those files that decode: all of it, or only the first frame and the length."""
    from vtl.media import sampling
    from vtl.media.pool import Pool, TaskEnd

    def look(some: Sequence[str]) -> Iterator[dict[str, "Footage"]]:
        yield {x: seen for x in some if (seen := sampling.footage_of(x, whole))}

    step = 1 if whole else min(32, 1 + len(paths) // 16)
    found: dict[str, Footage] = {}
    with Pool(look, (paths[x : x + step] for x in range(0, len(paths), step)), workers) as pool:
        for some, result in pool:
            if not isinstance(result, TaskEnd):
                found |= result
            elif result.failure and len(some) > 1:
                pool.tasks.extend([path] for path in some)
    return {path: found[path] for path in paths if path in found}


def _same_footage(
    starts: dict[str, "Footage"], by_path: dict[str, list[Item]], workers: int | None
) -> Iterator[list[str]]:
    """Pairs of files that show the same. Only those that start alike are decoded any further."""
    from vtl.media.footage import same_footage, starting_alike

    def on_side(side: str, found: dict[str, "Footage"]) -> tuple[list[str], list["Footage"]]:
        paths = [path for path in found if any(x.split in (side, "") for x in by_path[path])]
        return paths, [found[path] for path in paths]

    def unit(path: str) -> str:  # a split that we make keeps a group together anyway
        item = by_path[path][0]
        return item.group if item.group and not item.split else path

    (tested, test), (trained, train) = on_side("test", starts), on_side("train", starts)
    suspects = set()
    for index, alike in starting_alike(test, train):
        if others := {trained[x] for x in alike if unit(trained[x]) != unit(tested[index])}:
            suspects |= others | {tested[index]}
    wholes = _footage(sorted(suspects), True, workers)
    (tested, test), (trained, train) = on_side("test", wholes), on_side("train", wholes)
    yield from (
        [tested[a], trained[b]] for a, b in same_footage(test, train) if tested[a] != trained[b]
    )


def find_twins(
    kind: Kind, items: Sequence[Item], workers: int | None, decoded: Sequence[Video] = ()
) -> Iterator[list[Item]]:
    """Sets of inputs that must lie on one side of a split: clips of a file, copies, re-encodings.

    Where the inputs have their splits, sets within one split may be passed over. If they have
    been `decoded` already, what was seen then saves a look at each.
    """
    by_path, sides = defaultdict(list), defaultdict(set)
    for item in items:
        if item.path and not item.extent:
            by_path[item.path].append(item)
            sides[item.path].add(item.split)
    paths, sets = list(by_path), list[list[str]]()
    if kind == "videos":
        from vtl.media.footage import Footage

        seen = {video.id: Footage.from_text(video.footage) for video in decoded}
        starts = {path: seen[x.id] for path, (x, *_) in by_path.items() if x.id in seen}
        starts = starts or _footage(paths, False, workers)
        sets += _same_footage(starts, by_path, workers)
        if any(item.split for item in items):  # identical junk, such as error pages, is no leak
            paths = list(starts)
    sets += _identical(paths, sides)
    yield from (same for same in by_path.values() if len(same) > 1)
    yield from ([item for path in same for item in by_path[path][:1]] for same in sets)


def seen_among(videos: Sequence[Video], known: Sequence[Video]) -> list[Video]:
    """Those of `videos` that are the same footage as one of `known`, or part of the same file.

    Names count only where a video's content was not recorded, as in manifests of format 1.
    """
    from vtl.media.footage import Footage, same_footage

    contents = {video.content for video in known}
    ids = {video.id for video in known}
    ids_without_content = {video.id for video in known if not video.content}
    footages = ([Footage.from_text(video.footage) for video in some] for some in (videos, known))
    encoded_again = {index for index, _ in same_footage(*footages)}

    def is_seen(index: int, video: Video) -> bool:
        if not video.content:
            return video.id in ids
        return (
            video.content in contents or video.id in ids_without_content or index in encoded_again
        )

    return [video for index, video in enumerate(videos) if is_seen(index, video)]
