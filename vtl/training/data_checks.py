"""Checking a run's data layers against their files, and its labels against the classifier."""

import re
from pathlib import Path

import numpy as np

from vtl.files import read_text
from vtl.formats import hdf5
from vtl.formats.database import Database, naming
from vtl.formats.manifest import Manifest, find_manifest
from vtl.formats.prototxt import Layer
from vtl.formats.records import parse_datum, pixels
from vtl.formats.sources import batch_of, hdf5_files, reads_lmdb, source_of
from vtl.formats.transform import Transform
from vtl.training.spec import RunSpec
from vtl.workspace import DatasetFolder
from vtl.zoo.head import Head

_MEAN_ROUNDING = 2  # published nets round a mean differently here and there


def _is_to_be_mixed(spec: RunSpec, path: Path) -> bool:
    return bool(spec.mixed_from) and path.parent == spec.data.path


def record_shape(spec: RunSpec, layer: Layer) -> tuple[int, ...]:
    """The shape of an LMDB's records in Caffe, which forces grey or colour only on encoded ones."""
    transform, source = layer.message.transform_param, Path(layer.message.data_param.source)
    if spec.mixed_from and _is_to_be_mixed(spec, source):
        is_grey = transform.force_gray and all(x.settings["jpeg"] for x in spec.mixed_from)
        return (1 if is_grey else 3, spec.mixed_from[0].size, spec.mixed_from[0].size)
    return stored_shape(layer)


def stored_shape(layer: Layer) -> tuple[int, ...]:
    """As `record_shape`, of an LMDB that is there."""
    transform = layer.message.transform_param
    channels = 1 if transform.force_gray else 3 if transform.force_color else None
    database = Database(Path(layer.message.data_param.source))
    with naming(database.path):
        return pixels(parse_datum(next(database.records())[1]), channels).shape


def check_data_layer(spec: RunSpec, layer: Layer) -> None:
    """Refuse a layer whose files are missing, or whose transform does not fit its records."""
    message, transform = layer.message, layer.message.transform_param
    if message.type in ("Input", "MemoryData"):
        raise layer.error("gets its data only from a script; run that script with `vtl python`")
    if batch_of(message) == 0 or (batch_of(message) and not source_of(message)):
        raise layer.error("needs a source and a batch_size")
    source = source_of(message)
    data = DatasetFolder(source.parent if source else Path())
    manifest = find_manifest(data) if source == data.database("test") else None
    if manifest and "test" not in manifest.splits:
        raise layer.error(
            f"{data.path} has no test split. Prepare it again with --test-fraction, or "
            "remove this layer and the solver's test settings to train without testing"
        )
    mean_file = Path(transform.mean_file) if transform.mean_file else None
    for path in filter(None, (source, mean_file)):
        if not (path.exists() or _is_to_be_mixed(spec, path)):
            raise layer.error(f"{path} is not there. Paths count from the current folder")
    if transform.force_color and transform.force_gray:
        raise layer.error("give force_color or force_gray, not both")
    if not reads_lmdb(message):
        if message.type == "Data" and Path(message.data_param.source, "data.mdb").exists():
            raise layer.error("reads an LMDB, so it needs 'backend: LMDB'")
        return
    mean_is_written = mean_file is not None and not _is_to_be_mixed(spec, mean_file)
    if problem := Transform.of(transform, record_shape(spec, layer)).misfit(mean_is_written):
        raise layer.error(problem)


def check_same_preprocessing(train: Transform, test: Transform, layer: Layer) -> None:
    """Refuse a TEST phase that forgets the scale or the mean of the TRAIN phase."""

    def is_centred(transform: Transform) -> bool:
        return bool(transform.mean_file or any(transform.mean_values))

    values = (np.array(x.mean_values or [np.nan]) for x in (train, test))
    is_shifted = (np.abs(np.subtract(*values)) > _MEAN_ROUNDING).any()
    if train.scale != test.scale or is_centred(train) != is_centred(test) or is_shifted:
        raise layer.error(
            "its scale or mean is not that of the TRAIN phase, so the net would be scored on "
            "other pixels than it learns from. Give both layers the same"
        )


def check_units(
    spec: RunSpec, manifest: Manifest, head: Head, classifier: Layer, units: int
) -> None:
    """Refuse a classifier that does not fit the classes. The background may go without a unit."""
    tested = find_manifest(spec.test_data) if spec.test_data else None
    if tested and tested.classes != manifest.classes:
        raise classifier.error(
            f"it would train on '{manifest.name}' and be tested on '{tested.name}', whose "
            "classes differ. Give both phases the same dataset"
        )
    read = [video for video in manifest.videos if video.split == "train"]
    if tested and spec.test_layer and spec.solver.message.test_iter:
        read += [video for video in tested.videos if video.split == "test"]
    sees_background = head.labels in spec.data_layer.message.top and not all(x.labels for x in read)
    is_optional = manifest.kind == "videos" and not sees_background
    if units != len(manifest.units) and not (is_optional and units == len(manifest.classes)):
        problem = f"has {units} outputs, and {spec.data.path} has {len(manifest.units)} labels"
        if manifest.kind == "videos":
            problem += f" ({len(manifest.classes)} classes, and one for videos with no label)"
        if spec.experiment:
            problem += f"; `vtl generate {spec.name} --epochs 20` sizes it anew"
        raise classifier.error(problem)


def _labels_in(layer: Layer, blob: str) -> set[int]:
    """The values that a data layer gives in `blob`, as far as its files tell."""
    message, source = layer.message, source_of(layer.message)
    if source and message.type == "HDF5Data" and blob in message.top:
        labels = set[int]()
        for path in hdf5_files(message):
            with hdf5.reading(path, f"an HDF5 file with the dataset '{blob}'") as file:
                labels.update(np.unique(file[blob][()]).astype(int).tolist())
        return labels
    if source and message.type == "ImageData" and message.top[1:] == [blob]:
        return set(map(int, re.findall(r"(?m) (-?\d+)\s*$", read_text(source))))
    if source and reads_lmdb(message) and message.top[1:] == [blob]:
        with naming(source):
            return {parse_datum(value).label for _, value in Database(source).records()}
    return set()


def check_labels(spec: RunSpec, head: Head, classifier: Layer, units: int) -> None:
    """Refuse a label with no unit. Release builds of Caffe would read past their arrays."""
    loss = head.loss.message.loss_param
    ignored = {loss.ignore_label} if loss.HasField("ignore_label") else set()
    for layer in spec.data_layers:
        labels = _labels_in(layer, head.labels) - ignored
        if outside := sorted(label for label in labels if not 0 <= label < units):
            source = source_of(layer.message)
            raise classifier.error(
                f"has {units} outputs, and {source} has label {outside[-1]}. Labels count from 0, "
                "and num_output must be above the largest"
            )
