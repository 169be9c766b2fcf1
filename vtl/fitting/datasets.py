"""The videos and images of a fit: listing them, splitting them by recording, and storing them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vtl import workspace
from vtl.console import say
from vtl.data_prep import splitting
from vtl.data_prep.build import build, with_split
from vtl.data_prep.items import Item, Listing, Settings, Source, span_in
from vtl.data_prep.layouts import read_layout
from vtl.data_prep.overlaps import cut_at_overlaps
from vtl.data_prep.twins import find_twins
from vtl.data_prep.unmarked import unmarked_clips
from vtl.errors import VtlError
from vtl.eval.metrics import Array
from vtl.files import fingerprint
from vtl.formats.manifest import Manifest, Video, split_warnings
from vtl.formats.run import find_run

_OWN_IMAGES, _OTHER_IMAGES = 1100, 400
_MOST_NAMED = 10


def list_videos(source: Source, settings: Settings, uses_all: bool, unmarked: str) -> Listing:
    """Every video with its labels and its group, and with its split if the source gives one."""
    listing = read_layout(source)
    for note in listing.notes:
        say(note)
    items = cut_at_overlaps(listing.items)
    if items != list(listing.items):
        say("Where ranges of different classes overlap, that time has all of their labels.")
    if unmarked == "background" and (clips := unmarked_clips(listing.items)):
        say(
            f"{len(clips):,} clips of unmarked time count as showing none of the classes. "
            "If the classes occur there too, give --unmarked ignore."
        )
        items += clips
    if len({item.labels for item in items if item.path}) < 2:
        raise VtlError(f"{source.path}: needs training videos of at least two classes")
    if uses_all:
        items = [item._replace(split="train") for item in items]
    if any(item.split for item in items if item.path):
        return with_split(source, replace(listing, items=items), settings)
    items = splitting.with_groups(items, settings.group_pattern, source.path)
    return Listing(listing.classes, items, has_made_split=True)


def with_recordings(listing: Listing, some: Sequence[Item], recordings: Array) -> Listing:
    """Make the recording of each of `some` items its group, named after the first of its clips."""
    names: dict[int, str] = {}
    for item, recording in zip(some, recordings.tolist(), strict=True):
        names.setdefault(recording, item.group or item.id)
    name_of = {x.id: names[y] for x, y in zip(some, recordings.tolist(), strict=True)}
    items = [item._replace(group=name_of.get(item.id, item.group)) for item in listing.items]
    return replace(listing, items=items)


def split_by_recording(
    listing: Listing, readable: Sequence[Item], recordings: Array, settings: Settings
) -> Listing:
    """Hold some recordings out for testing. Where none can be spared, everything is trained on."""
    items, ids = with_recordings(listing, readable, recordings).items, {x.id for x in readable}
    items = splitting.make_split(items, settings, find_twins("videos", items, None))
    if not any(item.split == "test" and item.id in ids for item in items):
        say("No class has two independent recordings, so every video is for training.")
        items = [item._replace(split="train") for item in items]
    if settings.per_class:
        items = splitting.limit_per_class(items, settings.per_class, settings.seed)
    return replace(listing, items=items)


def flaws_of(videos: Manifest) -> Iterator[str]:
    """What the user should know about the videos that were stored, or could not be."""
    left_out = [f"Left out {x.id!r}: {x.reason}" for x in videos.rejected]
    damaged = [f"Using what decodes of {x.id!r}: {x.note}" for x in videos.videos if x.note]
    first, copies = dict[object, Video](), []
    for video in videos.videos:
        other = first.setdefault((video.content, span_in(video.id)), video)
        if other.labels != video.labels:
            copies.append(
                f"Warning: {other.id!r} and {video.id!r} are one video with different labels. "
                "Remove one, or give it both labels in a sheet."
            )
    for lines in (left_out, damaged, copies):
        yield from lines[:_MOST_NAMED]
        if more := len(lines[_MOST_NAMED:]):
            yield f"And {more:,} more like these."
    yield from (f"Warning: {warning}" for warning in split_warnings(videos))


def prepare_images(name: str, path: Path, classes: list[str], size: int) -> Manifest:
    """All go to training. Classes that the videos lack get a small share, as they help less."""
    source = Source(path, "images")
    listing, own = read_layout(source), {name.casefold() for name in classes}
    shared = {label for label, name in enumerate(listing.classes) if name.casefold() in own}
    items = [item._replace(split="train") for item in listing.items if item.labels]
    kept = []
    for is_shared, budget, count in (
        (True, _OWN_IMAGES, len(shared)),
        (False, _OTHER_IMAGES, len(listing.classes) - len(shared)),
    ):
        some = [item for item in items if (item.labels[0] in shared) == is_shared]
        kept += splitting.limit_per_class(some, max(1, budget // max(count, 1)), seed=0)
    say(f"Adding {len(kept):,} images; {len(shared)} of their classes are the videos' own")
    return build(name, source, Listing(listing.classes, kept), Settings(size, shares_classes=True))


def dataset_name(model: str, size: int) -> str:
    """NAME-fit, with a suffix wherever two models' names could come to the same."""
    plain = model.lower().replace("_", "-") + "-fit"
    others = (find_run(x) for x in workspace.models() if x != workspace.model(model))
    folder = str(workspace.dataset(plain, size).path)
    if plain == f"{model}-fit" and not any(
        run and folder in (run.test_data, str(Path(run.train_data).parent)) for run in others
    ):
        return plain
    return f"{plain}-{fingerprint(model)[:6]}"
