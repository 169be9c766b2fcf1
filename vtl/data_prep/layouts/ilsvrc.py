"""ILSVRC2012, as folders or as the official tars, with the devkit's or Caffe's labels."""

import os
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from vtl.data_prep.items import Item, Listing, Source
from vtl.data_prep.layouts import scan, tables
from vtl.errors import VtlError

_GROUND_TRUTH = "ILSVRC2012_validation_ground_truth.txt"

_Image = tuple[str, str, str, tuple[int, int] | None]
"""Folder (the synset, where there is one), file name, path and extent."""


def _members(path: str, folder: str, offset: int = 0) -> Iterator[_Image]:
    """The images in a tar or a tar of tars, located without unpacking."""
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            with tarfile.open(fileobj=file, mode="r:") as archive:
                for member in archive:
                    name = PurePosixPath(member.name)
                    if name.suffix == ".tar":
                        yield from _members(path, name.stem, member.offset_data)
                    elif member.isfile() and scan.is_media(name.name, "images"):
                        extent = (member.offset_data, member.size)
                        yield name.parent.name or folder, name.name, path, extent
    except tarfile.TarError as error:
        raise VtlError(f"{path}: cut off, or not a plain tar file ({error})") from None


def _images(root: Path, part: str) -> Iterator[_Image]:
    names = (part, f"ILSVRC2012_img_{part}", f"ILSVRC2012_img_{part}.tar")
    place = next((found for name in names for found in scan.find_files(root, name, depth=1)), None)
    if place is None:
        raise VtlError(f"{root}: has neither {part}/ nor {names[-1]}")
    if place.is_file():
        yield from _members(str(place), "")
        return
    for path in scan.media_files(place, "images"):
        folder, name = os.path.split(path)
        yield os.path.basename(folder), name, path, None
    for archive in sorted(place.glob("n*.tar")):
        if not archive.with_suffix("").is_dir():
            yield from _members(str(archive), archive.stem)


def _number(file: Path, line: int, text: str, valid: range) -> int:
    if not text.isdecimal() or int(text) not in valid:
        raise VtlError(f"{file}:{line}: expected a label from {valid.start} to {valid.stop - 1}")
    return int(text)


def devkit_labels(meta: Path, truth: Path) -> tuple[list[str], dict[str, str]]:
    """The sorted synsets, and each validation image's. The devkit counts in meta.mat's order."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        rows = loadmat(meta, squeeze_me=True)["synsets"]
        synsets = {int(x["ILSVRC2012_ID"]): str(x["WNID"]) for x in rows if not x["num_children"]}
    except (MatReadError, OSError, ValueError, KeyError, IndexError, TypeError):
        raise VtlError(f"{meta}: cut off, or not the ILSVRC2012 devkit's meta.mat") from None
    valid = range(1, len(synsets) + 1)
    labels = {
        f"ILSVRC2012_val_{position:08}": synsets[_number(truth, line, text, valid)]
        for position, (line, text) in enumerate(tables.lines(truth), 1)
    }
    return sorted(synsets.values()), labels


def caffe_labels(file: Path, synsets: list[str]) -> dict[str, str]:
    """Caffe counts from 0 in sorted synset order."""
    labels = {}
    for line, text in tables.lines(file):
        words = text.split()
        label = _number(file, line, words[-1], range(len(synsets)))
        labels[PurePosixPath(words[0]).stem] = synsets[label]
    return labels


def _validation_labels(folder: Path, trained: list[str]) -> tuple[list[str], dict[str, str]]:
    def near(name: str) -> Path | None:
        patterns = (name, f"data/{name}", f"*devkit*/data/{name}")
        found = [path for pattern in patterns for path in folder.glob(pattern)]
        return found[0] if found else None

    if (meta := near("meta.mat")) and (truth := near(_GROUND_TRUTH)):
        return devkit_labels(meta, truth)
    if caffe_list := near("val.txt"):
        listed = near("synsets.txt") or near("synset_words.txt")
        synsets = sorted(x.split()[0] for _, x in tables.lines(listed)) if listed else trained
        return synsets, caffe_labels(caffe_list, synsets)
    if packed := near("ILSVRC2012_devkit_t12.tar.gz"):
        try:
            with tempfile.TemporaryDirectory() as scratch, tarfile.open(packed) as archive:
                for member in archive:
                    name = PurePosixPath(member.name).name
                    if name in ("meta.mat", _GROUND_TRUTH) and (
                        content := archive.extractfile(member)
                    ):
                        Path(scratch, name).write_bytes(content.read())
                return devkit_labels(Path(scratch, "meta.mat"), Path(scratch, _GROUND_TRUTH))
        except (tarfile.TarError, EOFError):
            raise VtlError(f"{packed}: cut off, or not the devkit") from None
    return trained, {}


def read(source: Source) -> Listing:
    """List ILSVRC2012's training and validation images with their synsets."""
    train = list(_images(source.path, "train"))
    annotations = source.annotations or source.path
    classes, truth = _validation_labels(annotations, sorted({image[0] for image in train}))
    labels = {synset: (index,) for index, synset in enumerate(classes)}
    items = []
    for synset, name, path, extent in train:
        if synset not in labels:
            raise VtlError(f"{path}: '{synset}' is not an ILSVRC2012 synset")
        items.append(Item(f"{synset}/{name}", path, labels[synset], "train", extent=extent))
    for folder, name, path, extent in _images(source.path, "val"):
        stem = os.path.splitext(name)[0]
        if (synset := truth.pop(stem, folder)) not in labels:
            raise VtlError(
                f"{annotations}: no label for {name}; it takes the devkit (meta.mat and "
                f"{_GROUND_TRUTH}) or Caffe's val.txt"
            )
        items.append(Item(stem, path, labels[synset], "test", extent=extent))
    items += [Item(stem, None, labels[synset], "test") for stem, synset in truth.items()]
    return Listing(classes, items)
