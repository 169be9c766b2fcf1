"""The records of an LMDB that Caffe's own tools made, as a collection of images."""

from collections.abc import Iterator
from pathlib import Path

from vtl.console import Progress
from vtl.errors import VtlError
from vtl.formats.database import Database
from vtl.formats.manifest import Video
from vtl.formats.records import Arrays, Key
from vtl.inference.collection import Collection
from vtl.inference.model import Model


def of_database(model: Model, path: Path, labelled: bool) -> Collection:
    """Each record once, under its key. If `labelled`, its label is one of the model's classes."""
    if model.sees_motion:
        raise VtlError(f"{path} holds no motion, which {model.folder.path} needs")
    database, found = Database(path), Collection("images", model.classes if labelled else [])
    wanted = model.transform.picture_shape

    def pictures() -> Iterator[tuple[Key, Arrays]]:
        with Progress(f"Scoring {path}", len(database), "records") as progress:
            for raw, picture, label in database.pictures():
                key = raw.decode(errors="backslashreplace")
                if picture.shape != wanted:
                    raise VtlError(
                        f"{path}: the record '{key}' is {picture.shape}, and {model.folder.path} "
                        f"takes {wanted}. Give the folder or the list of the images themselves"
                    )
                if labelled and label not in range(len(model.classes)):
                    raise VtlError(
                        f"{path}: the record '{key}' has the label {label}, and "
                        f"{model.folder.path} has the classes 0 to {len(model.classes) - 1}"
                    )
                found.items[key] = Video(key, "test", [label], "", 1)
                progress.advance()
                yield Key("", 0, key), (picture,)
        if not labelled:
            _name_classes_by_their_labels(found)

    found.pictures = pictures()
    return found


def _name_classes_by_their_labels(found: Collection) -> None:
    labels = sorted({item.labels[0] for item in found.items.values()})
    places = {label: place for place, label in enumerate(labels)}
    found.classes = [str(label) for label in labels]
    for item in found.items.values():
        item.labels[0] = places[item.labels[0]]
