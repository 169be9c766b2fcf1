"""A smaller image dataset, drawn from a prepared one. It keeps the whole test split."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from vtl import workspace
from vtl.console import Progress
from vtl.data_prep import checks, staging
from vtl.errors import VtlError
from vtl.files import copy_file, fingerprint
from vtl.formats.database import Database, Record, Writer, naming
from vtl.formats.manifest import Manifest, Split, find_manifest, read_manifest, write_manifest
from vtl.formats.records import Key, parse_datum, pixels
from vtl.formats.weights import write_mean
from vtl.system import require_disk
from vtl.workspace import DatasetFolder

_RECORDS_AT_A_TIME = 256


def _built_from(whole: Manifest, share: float) -> str:
    return fingerprint([share, *(split.fingerprint for split in whole.splits.values())])


def is_current(whole_name: str, name: str, size: int, share: float) -> bool:
    """Whether the subset needs no drawing. One that the user prepared under its name never does."""
    target = workspace.dataset(name, size)
    present, whole = find_manifest(target), find_manifest(workspace.dataset(whole_name, size))
    if present and not (whole and "drawn_from" in present.settings):
        return True
    return bool(whole and staging.up_to_date(target, _built_from(whole, share)))


def _first_of_each_class(database: Database, wanted: list[int]) -> Iterator[Record]:
    """The database is shuffled, so these are a random draw."""
    left, missing = list(wanted), sum(wanted)
    for key, value in database.records():
        if left[label := parse_datum(value).label]:
            left[label] -= 1
            yield bytes(key), bytes(value)
            if not (missing := missing - 1):
                return


def _share_test_split(source: DatasetFolder, target: DatasetFolder) -> None:
    """A finished database is never written again, so a hard link serves where one can be made."""
    original, copy = (folder.database("test") / "data.mdb" for folder in (source, target))
    copy.parent.mkdir()
    with suppress(OSError):
        return os.link(original, copy)
    copy_file(original, copy)


def draw(whole_name: str, name: str, size: int, share: float) -> Manifest:
    """Build the dataset `name` from this share, or at least one, of each class's images."""
    source, target = workspace.dataset(whole_name, size), workspace.dataset(name, size)
    whole = read_manifest(source)
    if whole.kind != "images":
        raise VtlError(f"'{whole_name}' holds {whole.kind}, and a small set is drawn from images.")
    wanted = [x and max(1, round(x * share)) for x in whole.splits["train"].written_per_class]
    built_from, total = _built_from(whole, share), sum(wanted)
    with staging.staged(target) as folder:
        if current := staging.up_to_date(target, built_from):
            return current
        shutil.rmtree(folder.path, ignore_errors=True)
        folder.path.mkdir()
        require_disk(folder.path, total * checks.record_bytes(size, whole.settings["jpeg"]))
        records = _first_of_each_class(Database(source.database("train")), wanted)
        pixel_sum, labels, ids = np.zeros((3, size, size), np.int64), Counter[int](), set[str]()
        with (
            Writer(folder.database("train")) as writer,
            Progress(f"Drawing {name}", total, "records") as progress,
        ):
            while part := list(islice(records, _RECORDS_AT_A_TIME)):
                with naming(source.database("train")):
                    for key, value in part:
                        pixel_sum += pixels(datum := parse_datum(value))
                        labels[datum.label] += 1
                        ids.add(Key.parse(key).id)
                writer.put(part, in_order=True)
                progress.advance(len(part))
        if "test" in whole.splits:
            _share_test_split(source, folder)
        write_mean(folder.mean, pixel_sum.astype(np.float32) / np.float32(labels.total()))
        per_class = [labels[label] for label in range(len(wanted))]
        drawn = fingerprint([share, whole.splits["train"].fingerprint])
        train = Split(len(ids), len(ids), labels.total(), drawn, per_class, [0] * len(wanted))
        manifest = replace(
            whole,
            name=name,
            settings=whole.settings | {"drawn_from": whole_name},
            built_from=built_from,
            splits=whole.splits | {"train": train},
            rejected=[reject for reject in whole.rejected if reject.split == "test"],
        )
        write_manifest(folder, manifest)
    return manifest
