"""What can be found wrong with a build before it starts: its split, or too little disk."""

import difflib
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from vtl.data_prep.items import SPLITS, Item, Kind, Listing, Settings
from vtl.data_prep.twins import find_twins, size_of
from vtl.errors import VtlError
from vtl.formats.manifest import Video
from vtl.media.pool import Pool, TaskEnd
from vtl.system import require_disk

_SHORT_VIDEO_BYTES = 1 << 20
_PAGE = 4096
_JPEG_SHARE = 0.2
_DURATION_PROBES = 9
_MOST_GROWTH = 2000  # no video grows by more than this on becoming raw frames at 1 fps


def file_size(item: Item) -> int:
    """The size of an input in bytes, or 0 if it is missing."""
    if item.extent:
        return item.extent[1]
    return size_of(item.path) if item.path else 0


def stated_seconds(items: Sequence[Item], workers: int | None) -> dict[Item, float]:
    """The header's duration, for those of `items` that are videos at all."""
    from vtl.media.sampling import footage_of

    def probe(item: Item) -> Iterator[float]:
        if footage := footage_of(item.path or "", whole=False):
            yield footage.seconds

    with Pool(probe, items, workers) as pool:
        return {item: result for item, result in pool if not isinstance(result, TaskEnd)}


def refuse_shared_ids(source: Path, items: Sequence[Item]) -> None:
    """Refuse a split that lists the same input on both sides."""
    tested = {item.id for item in items if item.split == "test"}
    for item in items:
        if item.split == "train" and item.id in tested:
            raise VtlError(f"{source}: {item.id} is in both the training and the test split.")


def are_short(items: Sequence[Item]) -> bool:
    """Whether the videos are so short that a first look at each would slow a build down."""
    sizes = [file_size(item) for item in items if item.path]
    return not any(item.span for item in items) and sum(sizes) < _SHORT_VIDEO_BYTES * len(sizes)


def refuse_twins(items: Sequence[Item], workers: int | None, decoded: Sequence[Video] = ()) -> None:
    """Refuse a split that has the same footage on both sides."""
    twins = find_twins("videos", items, workers, decoded)
    sides = ({item.split: item for item in same} for same in twins)
    leaks = sorted({(x["train"].path, x["test"].path) for x in sides if len(x) > 1})
    if not leaks:
        return
    (trained, test), more = leaks[0], f" (and {len(leaks) - 1:,} more)" if leaks[1:] else ""
    if trained == test:
        raise VtlError(
            f"{trained}{more} has clips in both the training and the test split. Put all the "
            "clips of a file on one side, or have a split made with --columns split="
        )
    raise VtlError(
        f"{trained} (train) and {test} (test) are the same video{more}. Testing on it would "
        "flatter the model, so remove one of them."
    )


def plain_name(name: str) -> str:
    """A class's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def misspelling_of(
    name: str, known: set[str], tested: set[str], cutoff: float = 0.85
) -> str | None:
    """The one of the `known` classes that a name probably means, if any."""
    plain = plain_name(name)
    # Among classes that are tested too, only the same letters count as a misspelling.
    alike = {plain_name(x): x for x in known if x not in tested or plain_name(x) == plain}
    for match in difflib.get_close_matches(plain, alike, cutoff=cutoff):
        if re.findall(r"\d+", match) == re.findall(r"\d+", plain):
            return alike[match]
    return None


def refuse_misspelt_classes(source: Path, listing: Listing) -> None:
    """Refuse a class that only the test split has, if training has one of nearly that name."""
    train, test = (
        {listing.classes[x] for item in listing.items if item.split == split for x in item.labels}
        for split in SPLITS
    )
    for name in sorted(test - train):
        if meant := misspelling_of(name, train, test):
            raise VtlError(
                f"{source}: the test split has the class '{name}', which the training split "
                f"lacks. It is probably '{meant}' misspelt, so spell them alike."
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
        seconds = stated_seconds(probes, workers)
        per_byte = statistics.median([seconds[item] / sizes[item] for item in seconds] or [0])
        records = 0.0
        for item, size in sizes.items():
            start, end = item.span or (0, float("inf"))
            length = min(size * per_byte, end - start)
            frames = min(length * settings.fps, settings.frames_per_video or float("inf"))
            records += length / 2 if item.split == "test" else frames
    advice = "" if settings.jpeg else "--jpeg takes about a fifth of that or less"
    require_disk(target, records * each, advice)
