"""Building a dataset's databases, mean and manifest from its inputs."""

import dataclasses
from array import array
from collections.abc import Iterator, Sequence
from functools import reduce
from importlib import import_module

import numpy as np
import xxhash

from vtl import workspace
from vtl.console import Progress, say
from vtl.data_prep import checks, splitting, staging
from vtl.data_prep.extract import (
    Decoder,
    Extractor,
    Finished,
    Outcome,
    Records,
    add_digests,
    decode_video,
)
from vtl.data_prep.items import SPLITS, Item, Kind, Listing, PackedItems, Settings, Source
from vtl.data_prep.journal import Journal, can_go_on, open_journal
from vtl.data_prep.layouts import read_layout
from vtl.data_prep.twins import find_twins, version_of
from vtl.errors import VtlError
from vtl.files import fingerprint
from vtl.formats.manifest import PREPROCESSING, Manifest, Rejected, Split, Video, write_manifest
from vtl.formats.versioned import FORMAT
from vtl.formats.weights import write_mean
from vtl.media.pool import Pool, TaskEnd
from vtl.system import cores
from vtl.workspace import DatasetFolder

_TASK_ITEMS = 32
_TASK_BYTES = 4 << 20


def list_inputs(source: Source, settings: Settings, workers: int | None = None) -> Listing:
    """Every input with its labels, split and group. It says how it has read them."""
    listing = read_layout(source)
    for note in listing.notes:
        say(note)
    listing = with_split(source, listing, settings, workers)
    if all(item.split == "train" for item in listing.items):
        say(
            "Every file is for training, so nothing is tested. --test-fraction would hold some out."
        )
    return listing


def with_split(
    source: Source, listing: Listing, settings: Settings, workers: int | None = None
) -> Listing:
    """Give the inputs their groups, and a split if they have none, and check it."""
    items, given = listing.items, {item.split for item in listing.items if item.path}
    is_unsplit = given <= {""} or bool(settings.test_fraction and given == {"train"})
    if settings.test_fraction and not is_unsplit:
        raise VtlError(f"{source.path} has a split of its own, so --test-fraction cannot be used.")
    if is_unsplit or source.kind == "videos":
        items = splitting.with_groups(items, settings.group_pattern, source.path)
    elif settings.group_pattern:
        raise VtlError(f"{source.path} has a split of its own, so --group-pattern cannot be used.")
    if is_unsplit:
        items = [item._replace(split="") for item in items] if "train" in given else items
        items = splitting.make_split(items, settings, find_twins(source.kind, items, workers))
    else:
        items = [item if item.split else item._replace(split="train") for item in items]
        checks.refuse_misspelt_classes(source.path, listing)
    if settings.per_class:
        items = splitting.limit_per_class(items, settings.per_class, settings.seed)
    found = {item.split for item in items if item.path}
    if is_unsplit and "test" not in found:
        raise VtlError(
            f"{source.path}: too few files or groups to make a test split. Some class "
            "needs two that differ, as a group, and the clips or copies of a video, stay together."
        )
    for split in SPLITS:
        if split not in found and (split == "train" or any(x.split == split for x in items)):
            raise VtlError(
                f"{source.path}: found no file of the {split} split. For a sheet, --columns split= "
                "has a new split made."
            )
    return Listing(listing.classes, PackedItems(items), listing.notes, is_unsplit)


def prepare(name: str, source: Source, settings: Settings, workers: int | None = None) -> Manifest:
    """Read `source` and build the dataset `name` from it."""
    workspace.check_dataset_name(name)
    return build(name, source, list_inputs(source, settings, workers), settings, workers)


def build(
    name: str,
    source: Source,
    listing: Listing,
    settings: Settings,
    workers: int | None = None,
    video_decoder: Decoder = decode_video,
) -> Manifest:
    """Build the dataset `name` from `listing`, going on from any earlier try."""
    target = workspace.dataset(name, settings.size)
    # Before the fork, so that each worker does not import it again.
    import_module("vtl.media.sampling" if source.kind == "videos" else "PIL.Image")
    plan = fingerprint(
        [FORMAT, PREPROCESSING, source.kind, dataclasses.asdict(settings), listing.classes]
    )
    stamps = np.fromiter(map(_stamp, listing.items), np.int64)
    built_from = fingerprint([plan, reduce(add_digests, map(int, stamps))])
    with staging.staged(target) as folder:
        current = staging.up_to_date(target, built_from)
        unread = {item.id for item in listing.items if item.problem} if current else set()
        if current and all(x.reason == "missing" or x.id in unread for x in current.rejected):
            say(f"{target.path} is up to date")
            return current
        checks.refuse_shared_ids(source.path, listing.items)
        # Images are not checked: the public sets have copies, and are scored with them.
        may_leak = source.kind == "videos" and not listing.has_made_split
        check_later = may_leak and checks.are_short(listing.items)
        if may_leak and not check_later:
            checks.refuse_twins(listing.items, workers)
        staging.resume_or_start(folder, plan, lambda: can_go_on(folder, settings.size, stamps))
        with open_journal(folder, settings.size, stamps) as journal:
            _fill(journal, folder, source.kind, listing, settings, workers, video_decoder)
        manifest = _make_manifest(name, source.kind, listing, journal, settings, built_from)
        for split, counts in manifest.splits.items():
            if not counts.records:
                rejected = [reject for reject in manifest.rejected if reject.split == split]
                first = min(rejected, key=lambda reject: reject.reason == "missing")
                raise VtlError(
                    f"{source.path}: none of the {counts.inputs} {split} files could be used "
                    f"({first.id}: {first.reason})"
                )
        if check_later:
            checks.refuse_twins(listing.items, workers, manifest.videos)
        records = np.float32(manifest.splits["train"].records)
        write_mean(folder.mean, journal.pixel_sum.astype(np.float32) / records)
        write_manifest(folder, manifest)
    return manifest


def _stamp(item: Item) -> int:
    """Changes whenever the records of this input might."""
    version = version_of(item.path) if item.path else None
    facts = (item.id, item.labels, item.split, item.group, item.problem, version)
    return xxhash.xxh3_64_intdigest(repr(facts).encode()) >> 1


def _tasks(sizes: Sequence[int], indices: Sequence[int], workers: int) -> Iterator[Sequence[int]]:
    """Small files go several to a task, and fewer near the end, so that no worker idles."""
    start, size = 0, 0
    for end, file_size in enumerate(sizes, 1):
        size += file_size
        most = min(_TASK_ITEMS, (len(indices) + 1 - end) // (2 * workers))
        if end - start >= most or size >= _TASK_BYTES:
            yield indices[start:end]
            start, size = end, 0


def _fill(
    journal: Journal,
    folder: DatasetFolder,
    kind: Kind,
    listing: Listing,
    settings: Settings,
    workers: int | None,
    video_decoder: Decoder,
) -> None:
    items = listing.items
    in_split = {x: np.fromiter((item.split == x for item in items), bool) for x in SPLITS}

    def drop_leftovers() -> None:
        for split, members in in_split.items():
            written = np.flatnonzero(members & (journal.records > 0))
            ids = (items[int(index)].id for index in written)
            journal.keep_only(split, ids, journal.records[written].sum())

    drop_leftovers()
    todo = array("q", np.flatnonzero(journal.records == 0))
    if len(todo) < len(items):
        say(f"Going on from {len(items) - len(todo):,} of {len(items):,} {kind}")
    checks.require_room(folder.path.parent, kind, (items[i] for i in todo), settings, workers)
    sizes = array("q", (checks.file_size(items[index]) for index in todo))
    extract = Extractor(kind, settings, items, len(listing.classes), video_decoder)
    retried: set[int] = set()
    with (
        Progress(f"Preparing {kind}", len(items), kind, len(items) - len(todo)) as progress,
        Pool(extract, _tasks(sizes, todo, workers or cores()), workers) as pool,
    ):
        for task, result in pool:
            if isinstance(result, Records):
                journal.add(result)
            elif isinstance(result, Finished):
                journal.finish(task, result)
                progress.advance(len(task))
            elif isinstance(result, TaskEnd) and result.failure and not journal.outcome(task[0]):
                if len(task) > 1 or (result.crashed and task[0] not in retried):
                    retried.update(task)
                    pool.tasks.extend([index] for index in task)
                else:
                    journal.set_outcome(task[0], Outcome(note=result.failure))
                    progress.advance()
    drop_leftovers()


def _make_manifest(
    name: str, kind: Kind, listing: Listing, journal: Journal, settings: Settings, built_from: str
) -> Manifest:
    classes = listing.classes
    counts, present = [0] * len(classes), {item.split for item in listing.items}
    splits = {x: Split(0, 0, 0, "", counts.copy(), counts.copy()) for x in SPLITS if x in present}
    asked = dataclasses.asdict(settings)
    manifest = Manifest(name, kind, settings.size, classes, asked, built_from, splits)
    manifest.preprocessing, manifest.has_made_split = PREPROCESSING, listing.has_made_split
    digests = dict.fromkeys(SPLITS, 0)
    for index, item in enumerate(listing.items):
        records, digest, note, content, footage = journal.outcome(index) or Outcome()
        split, labels = splits[item.split], list(item.labels)
        split.inputs += 1
        split.records += records
        digests[item.split] = add_digests(digests[item.split], digest)
        for label in labels:
            (split.written_per_class if records else split.rejected_per_class)[label] += 1
        if not records:
            manifest.rejected.append(Rejected(item.id, item.split, labels, note))
            continue
        split.written += 1
        if kind == "videos":
            video = Video(item.id, item.split, labels, item.group, records, note, content, footage)
            manifest.videos.append(video)
    for split_name, split in splits.items():
        # A test record holds only its video's first label.
        labelled = sorted((x.id, x.labels) for x in manifest.videos if x.split == split_name)
        split.fingerprint = fingerprint([digests[split_name], classes, labelled])
    return manifest
