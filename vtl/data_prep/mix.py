"""The mixed database: a dataset's frames shuffled together with as many images."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from vtl import workspace
from vtl.console import Progress
from vtl.data_prep import checks, staging
from vtl.errors import VtlError
from vtl.formats.database import Damaged, Database, Record, Writer, naming
from vtl.formats.manifest import Manifest, Split, mix_fingerprint, read_manifest, write_manifest
from vtl.formats.records import parse_datum, pixels
from vtl.formats.weights import read_mean, write_mean
from vtl.system import boot_id, cores, require_disk

_PART_BYTES = 4 << 20

_Drawn = tuple[bool, memoryview, memoryview]  # whether it is an image, its key and its value


def image_labels(videos: Manifest, images: Manifest) -> list[int]:
    """Each image class's label in the mix: a new one after the videos', unless it is shared."""
    shareable = videos.classes if images.settings["shares_classes"] else []
    shared = {name.casefold(): label for label, name in enumerate(shareable)}
    new = count(len(videos.scored_units))
    return [shared[x] if x in shared else next(new) for x in map(str.casefold, images.classes)]


def mixed_manifest(videos: Manifest, images: Manifest) -> Manifest:
    """What mixing the two gives, known before any record is copied."""
    for given, kind in ((videos, "videos"), (images, "images")):
        if given.kind != kind:
            raise VtlError(f"'{given.name}' holds {given.kind}, and mixing needs {kind} there.")
    frames = videos.splits["train"].records
    drawn = min(frames, images.splits["train"].records)
    built_from = mix_fingerprint(videos, images)
    labelled = zip(images.classes, image_labels(videos, images), strict=True)
    return Manifest(
        name=f"{videos.name}_plus_{images.name}",
        kind="mixed",
        size=videos.size,
        classes=videos.classes,
        image_classes=[name for name, label in labelled if label > len(videos.classes)],
        settings={"videos": videos.name, "images": images.name, "frames": frames, "drawn": drawn},
        built_from=built_from,
        splits={"train": Split(frames + drawn, frames + drawn, frames + drawn, built_from)},
    )


def mixed_bytes(videos: Manifest, images: Manifest) -> float:
    """About how much disk the mix of the two takes."""
    counts = mixed_manifest(videos, images).settings
    return sum(
        counts[part] * checks.record_bytes(manifest.size, manifest.settings["jpeg"])
        for part, manifest in (("frames", videos), ("drawn", images))
    )


def mix(videos_name: str, images_name: str, size: int) -> Manifest:
    """Build the mixed database of two prepared datasets, unless it is up to date."""
    videos_folder, images_folder = (workspace.dataset(x, size) for x in (videos_name, images_name))
    videos, images = read_manifest(videos_folder), read_manifest(images_folder)
    manifest = mixed_manifest(videos, images)
    target = workspace.dataset(videos_name, size, plus=images_name)
    frames, total = manifest.settings["frames"], manifest.splits["train"].records
    with staging.staged(target) as folder:
        if current := staging.up_to_date(target, manifest.built_from):
            return current
        # Commits do not wait for the disk, so nothing from before a reboot can be trusted.
        plan = f"{manifest.built_from} {boot_id()}"
        staging.resume_or_start(folder, plan, lambda: _is_readable(folder))
        pixel_sum = np.rint(read_mean(videos_folder.mean).astype(np.float64) * frames)
        # Both are shuffled already, so the first images are a random draw without replacement.
        sources = {False: _records(videos_folder, videos), True: _records(images_folder, images)}
        is_image = np.random.default_rng(0).permutation(total) >= frames
        records = ((image, *next(sources[image])) for image in is_image.tolist())
        with Writer(folder.database("train"), durable=False) as writer:
            require_disk(target.path, mixed_bytes(videos, images) * (1 - len(writer) / total))
            pixel_sum += _copy(records, writer, total, size, image_labels(videos, images))
        write_mean(folder.mean, pixel_sum.astype(np.float32) / np.float32(total))
        write_manifest(folder, manifest)
    return manifest


def _is_readable(folder: workspace.DatasetFolder) -> bool:
    try:
        with Writer(folder.database("train")):
            return True
    except Damaged:
        return False


def _records(
    folder: workspace.DatasetFolder, manifest: Manifest
) -> Iterator[tuple[memoryview, memoryview]]:
    database = Database(folder.database("train"))
    if len(database) != manifest.splits["train"].records:
        raise VtlError(f"{database.path}: does not match its manifest. Prepare the dataset again.")
    return database.records()


def _copy(
    records: Iterator[_Drawn], writer: Writer, total: int, size: int, labels: list[int]
) -> NDArray[np.int64]:
    """Append what the database still lacks, and return the sum of all the images' pixels."""
    present, share = len(writer), max(1, _PART_BYTES // (3 * size * size))

    def relabel(start: int, part: Future[list[_Drawn]]) -> tuple[list[Record], NDArray[np.uint32]]:
        part_sum, relabelled = np.zeros((3, size, size), np.uint32), list[Record]()
        for position, (is_image, key, value) in enumerate(part.result(), start):
            if is_image:
                datum = parse_datum(value)
                part_sum += pixels(datum)
                datum.label = labels[datum.label]
                value = memoryview(datum.SerializeToString())
            if position >= present:
                relabelled.append((b"%016x" % position + key[16:], value))
        return relabelled, part_sum

    image_sum, threads = np.zeros((3, size, size), np.int64), min(cores(), 8)
    with (
        ThreadPoolExecutor(1) as reader,
        ThreadPoolExecutor(threads) as decoders,
        ThreadPoolExecutor(1) as disk,
        Progress("Mixing", total, "records", present) as progress,
        naming(writer.path),
    ):
        parts = (
            decoders.submit(relabel, start, reader.submit(list, islice(records, share)))
            for start in range(0, total, share)
        )
        pending, flushing = deque(islice(parts, threads)), disk.submit(writer.flush)
        while pending:
            relabelled, part_sum = pending.popleft().result()
            pending.extend(islice(parts, 1))
            image_sum += part_sum
            writer.put(relabelled, in_order=True)
            progress.advance(len(relabelled))
            if flushing.done():  # so the disk never idles
                flushing.result()
                flushing = disk.submit(writer.flush)
        flushing.result()
    writer.flush()
    return image_sum
