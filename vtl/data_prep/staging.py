"""Building a dataset out of sight, and putting it in place whole."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vtl.errors import VtlError
from vtl.files import locked, write_text
from vtl.formats.database import Database
from vtl.formats.manifest import Manifest, find_manifest
from vtl.formats.weights import read_mean
from vtl.workspace import DatasetFolder


def _swap_in(target: DatasetFolder) -> None:
    """Every step can be repeated, so a kill between two of them loses nothing."""
    old = target.path.with_name(f".{target.path.name}.replaced")
    if target.unfinished.manifest.exists():
        if target.path.exists():
            shutil.rmtree(old, ignore_errors=True)
            target.path.rename(old)
        target.unfinished.path.rename(target.path)
    shutil.rmtree(old, ignore_errors=True)
    for name in ("journal.sqlite", "journal.sqlite-journal", "plan"):
        (target.path / name).unlink(missing_ok=True)


@contextmanager
def staged(target: DatasetFolder) -> Iterator[DatasetFolder]:
    """Yield the folder to build in. It replaces `target` once it has a manifest."""
    with locked(target.path):
        if target.path.exists() and not target.manifest.exists() and any(target.path.iterdir()):
            raise VtlError(f"{target.path}: holds files that vtl did not make. Use another name.")
        _swap_in(target)
        yield target.unfinished
        _swap_in(target)


def up_to_date(target: DatasetFolder, built_from: str) -> Manifest | None:
    """The manifest, if the dataset is whole and was made from the same inputs."""
    try:
        manifest = find_manifest(target)
        if manifest is None or manifest.built_from != built_from:
            return None
        read_mean(target.mean)
        splits = manifest.splits.items()
        whole = all(len(Database(target.database(name))) == x.records for name, x in splits)
    except (VtlError, OSError):
        return None
    return manifest if whole else None


def resume_or_start(folder: DatasetFolder, plan: str, is_usable: Callable[[], bool]) -> None:
    """Keep what an earlier try left only if it followed the same plan, and is still usable."""
    marker = folder.path / "plan"
    if not (marker.exists() and marker.read_bytes() == plan.encode() and is_usable()):
        shutil.rmtree(folder.path, ignore_errors=True)
        write_text(marker, plan)
