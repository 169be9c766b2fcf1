"""What a workspace holds, read quickly, and whatever state its folders are in."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from vtl import workspace
from vtl.errors import VtlError
from vtl.files import read_json, read_text
from vtl.formats.fit import find_fit
from vtl.formats.manifest import read_manifest
from vtl.formats.run import find_run
from vtl.training.health import cause_of_death
from vtl.workspace import DatasetFolder, ModelFolder

Entry = dict[str, Any]
FOREIGN = "foreign"
_MODEL_FIELDS = ("kind", "classes", "map", "accuracy", "expected_map", "videos", "images")
_DATASET_FIELDS = ("kind", "classes", "train", "test")
_UNFINISHED = ".unfinished"


def bytes_in(folder: Path) -> int:
    """A folder's size. A file with two names counts once, and links are not followed."""
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # a running job may have just removed it
                status = os.lstat(os.path.join(parent, name))
                is_sparse = name == "data.mdb"
                sizes[status.st_ino] = (
                    min(status.st_size, 512 * status.st_blocks) if is_sparse else status.st_size
                )
    return sum(sizes.values())


def _folders(parent: Path) -> list[Path]:
    """The visible folders, and those that so far exist only as unfinished work."""
    names = {path.name for path in parent.glob("[!._]*") if os.path.isdir(path)}
    names |= {x.name[1:].removesuffix(_UNFINISHED) for x in parent.glob(f".?*{_UNFINISHED}")}
    return [parent / name for name in sorted(names)]


def _number(value: object) -> float | None:
    if value is None or isinstance(value, int | float):
        return value
    raise TypeError(value)


def _read_model(path: Path, entry: Entry) -> None:
    folder = ModelFolder(path)
    run = find_run(folder)
    if run is None:
        is_begun = folder.unfinished.path.exists() or folder.snapshot_ledger.exists()
        entry["state"] = "unfinished" if is_begun else FOREIGN
        return
    fit = find_fit(folder)
    entry["kind"] = "fitted" if fit else "trained" if run.train_data else "imported"
    if cause := cause_of_death(folder):
        entry.update(state="dead", note=cause)
    elif not run.done:
        entry.update(state="unfinished")
    else:
        entry["classes"] = len(read_text(folder.classes).splitlines())
        folder.weights.stat()
        stored = read_json(folder.metrics) if folder.metrics.exists() else {}
        stored = {"accuracy": stored.get("top1"), **stored, **(fit.estimate if fit else {})}
        entry.update({key: _number(stored.get(key)) for key in _MODEL_FIELDS[2:]})
        if folder.unfinished.path.exists():
            entry["note"] = "a successor is unfinished"


def _read_dataset(path: Path, entry: Entry) -> None:
    folder = DatasetFolder(path)
    is_ours = folder.manifest.exists() and (folder.mean.exists() or any(path.glob("*_lmdb")))
    if not is_ours:
        entry["state"] = "unfinished" if folder.unfinished.path.exists() else FOREIGN
        return
    manifest = read_manifest(folder)
    entry.update(kind=manifest.kind, classes=len(manifest.classes))
    for name, split in manifest.splits.items():
        entry[name] = _number(split.written)
        (folder.database(name) / "data.mdb").stat()


def _entry(path: Path, fields: tuple[str, ...], read: Callable[[Path, Entry], None]) -> Entry:
    entry: Entry = {"name": path.name, "path": str(path), "state": "ready", "note": None}
    entry |= dict.fromkeys(fields)
    try:
        read(path, entry)
    except VtlError as error:
        entry.update(state="damaged", note=str(error))
    except OSError as error:
        entry.update(state="damaged", note=f"{error.filename}: {error.strerror}")
    except (TypeError, AttributeError):
        entry.update(state="damaged", note="its records are not as vtl writes them")
    # Another's folder may hold a million files, so it is not measured.
    parts = (path, path.with_name(f".{path.name}{_UNFINISHED}"))
    return entry | {"bytes": None if entry["state"] == FOREIGN else sum(map(bytes_in, parts))}


def inventory() -> dict[str, list[Entry]]:
    """The workspace's models, datasets and caches."""
    models = [_entry(x, _MODEL_FIELDS, _read_model) for x in _folders(workspace.MODELS)]
    for entry in models:
        is_measured = entry["bytes"] is not None
        previous = workspace.model(entry["name"]).previous
        entry["previous_bytes"] = bytes_in(previous) if is_measured else None
    caches = (workspace.features("any").parent, workspace.backbone_weights("any").parent)
    return {
        "models": models,
        "datasets": [_entry(x, _DATASET_FIELDS, _read_dataset) for x in _folders(workspace.DATA)],
        "caches": [{"path": str(x), "bytes": bytes_in(x)} for x in caches if x.exists()],
    }
