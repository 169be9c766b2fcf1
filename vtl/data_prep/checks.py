"""What can be found wrong with a build before it starts: a leak, or too little disk."""

import os
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from vtl.data_prep.items import Item, Kind, Settings
from vtl.errors import VtlError
from vtl.files import fingerprint_file
from vtl.media.pool import Pool, TaskEnd
from vtl.system import require_disk

_PAGE = 4096
_JPEG_SHARE = 0.2
_DURATION_PROBES = 9
_MOST_GROWTH = 2000  # no video grows by more than this on becoming raw frames at 1 fps


def file_size(item: Item) -> int:
    """The size of an input in bytes, or 0 if it is missing."""
    if item.extent:
        return item.extent[1]
    return os.path.getsize(item.path) if item.path and os.path.isfile(item.path) else 0


def identical_files(items: Sequence[Item]) -> Iterator[list[Item]]:
    """Sets of inputs with the same content. Only files of equal size are read."""
    by_size = defaultdict(list)
    for item in items:
        if not item.extent and (size := file_size(item)):
            by_size[size].append(item)
    for alike in by_size.values():
        if len(alike) > 1 and {item.split for item in alike} not in ({"train"}, {"test"}):
            by_content = defaultdict(list)
            for item in alike:
                if item.path and os.access(item.path, os.R_OK):
                    by_content[fingerprint_file(item.path)].append(item)
            yield from (same for same in by_content.values() if len(same) > 1)


def _stated_seconds(items: Sequence[Item], workers: int | None) -> dict[Item, float]:
    """The header's duration, for those of `items` that are videos at all."""
    from vtl.media.video import Video, stated_seconds

    def probe(item: Item) -> Iterator[float]:
        with Video(item.path or "").open() as opened:
            yield stated_seconds(*opened)

    with Pool(probe, items, workers) as pool:
        return {item: result for item, result in pool if not isinstance(result, TaskEnd)}


def refuse_leaks(source: Path, kind: Kind, items: Sequence[Item], workers: int | None) -> None:
    """Refuse a split that has the same video on both sides."""
    tested = {item.id for item in items if item.split == "test"}
    for item in items:
        if item.split == "train" and item.id in tested:
            raise VtlError(f"{source}: {item.id} is in both the training and the test split")
    if kind == "images":  # the public image sets have such copies, and are scored with them
        return
    sides = [{item.split: item for item in same} for same in identical_files(items)]
    twins = {pair["train"]: pair["test"] for pair in sides if len(pair) > 1}
    # Identical junk, such as two saved error pages, is no leak.
    if leaks := sorted(_stated_seconds(list(twins), workers), key=lambda item: item.id):
        others = f" (and {len(leaks) - 1} more pairs)" if len(leaks) > 1 else ""
        raise VtlError(
            f"{leaks[0].path} (train) and {twins[leaks[0]].path} (test) are the same video"
            f"{others}; remove one of them"
        )


def record_bytes(size: int, jpeg: bool) -> float:
    """About how much disk one record takes."""
    return 3 * size * size * (_JPEG_SHARE if jpeg else 1) + (_PAGE / 2 if jpeg else _PAGE)


def require_room(
    target: Path, kind: Kind, items: Iterable[Item], settings: Settings, workers: int | None
) -> None:
    """Refuse a build whose records would not fit on the disk."""
    each = record_bytes(settings.size, settings.jpeg)
    if kind == "images":
        records = float(sum(item.path is not None for item in items))
    else:
        sizes = {item: size for item in items if (size := file_size(item))}
        try:
            return require_disk(target, _MOST_GROWTH * max(settings.fps, 1) * sum(sizes.values()))
        except VtlError:
            probes = list(sizes)[:: max(1, len(sizes) // _DURATION_PROBES)]
        seconds = _stated_seconds(probes, workers)
        per_byte = statistics.median([seconds[item] / sizes[item] for item in seconds] or [0])
        records = sum(
            size * per_byte / 2
            if item.split == "test"
            else min(size * per_byte * settings.fps, settings.frames_per_video or float("inf"))
            for item, size in sizes.items()
        )
    advice = "" if settings.jpeg else "--jpeg takes about a fifth of that or less"
    require_disk(target, records * each, advice)
