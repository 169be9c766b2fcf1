"""What can be told of a net's data layers without running them: their files and their lengths."""

import math
from collections.abc import Iterable
from pathlib import Path

from vtl.files import fingerprint, fingerprint_file, read_text
from vtl.formats import caffe_pb2 as pb
from vtl.formats import hdf5
from vtl.formats.database import Database

_IMAGES_SAMPLED = 2000  # looking at a million files would take minutes on a network
_Settings = pb.DataParameter | pb.ImageDataParameter | pb.HDF5DataParameter


def _settings(layer: pb.LayerParameter) -> _Settings | None:
    by_type: dict[str, _Settings] = {
        "Data": layer.data_param,
        "ImageData": layer.image_data_param,
        "HDF5Data": layer.hdf5_data_param,
    }
    return by_type.get(layer.type)


def reads_lmdb(layer: pb.LayerParameter) -> bool:
    """Whether this is a Data layer on an LMDB."""
    return layer.type == "Data" and layer.data_param.backend == pb.DataParameter.LMDB


def source_of(layer: pb.LayerParameter) -> Path | None:
    """The database or the list that a layer reads. Layers that make their own data have none."""
    settings = _settings(layer)
    return Path(settings.source) if settings and settings.source else None


def batch_of(layer: pb.LayerParameter) -> int | None:
    """The batch size, if the layer's settings state it."""
    settings = _settings(layer)
    return settings.batch_size if settings else None


def hdf5_files(layer: pb.LayerParameter) -> list[Path]:
    """The files in an HDF5Data layer's list."""
    return [Path(name) for name in read_text(Path(layer.hdf5_data_param.source)).split()]


def count_records(layer: pb.LayerParameter) -> int | None:
    """How many records a layer gives before it starts again, where that can be known."""
    source = source_of(layer)
    if source and reads_lmdb(layer):
        return len(Database(source))
    if source and layer.type == "ImageData":
        return len([line for line in read_text(source).splitlines() if line.strip()])
    if source and layer.type == "HDF5Data":
        rows = 0
        for path in hdf5_files(layer):
            with hdf5.reading(path, f"an HDF5 file with the dataset '{layer.top[0]}'") as file:
                rows += len(file[layer.top[0]])
        return rows
    return None


def stamp_of(path: Path) -> str | None:
    """Tells whether a large file has changed, without reading it."""
    return f"{path.stat().st_size}@{path.stat().st_mtime_ns}" if path.exists() else None


def fingerprint_sources(layers: Iterable[pb.LayerParameter]) -> str:
    """Changes whenever the databases, lists or HDF5 files of these layers do."""
    facts = []
    for layer in layers:
        source = source_of(layer)
        if source and layer.type == "Data":
            facts.append(stamp_of(source / "data.mdb"))
        elif source and source.is_file():
            facts.append(fingerprint_file(source))
            facts += map(stamp_of, hdf5_files(layer) if layer.type == "HDF5Data" else [])
    return fingerprint(facts)


def fingerprint_listed_images(layers: Iterable[pb.LayerParameter]) -> str | None:
    """Changes when ImageData layers' images do, by the sizes of a sample spread over each list."""
    sizes = []
    for layer in layers:
        if layer.type == "ImageData" and (source := source_of(layer)) and source.is_file():
            lines = [line for line in read_text(source).splitlines() if line.strip()]
            for line in lines[:: math.ceil(len(lines) / _IMAGES_SAMPLED) or 1]:
                path = Path(layer.image_data_param.root_folder + line.rsplit(maxsplit=1)[0])
                if not path.is_file():  # a model outlasts its data
                    return None
                sizes.append(path.stat().st_size)
    return fingerprint(sizes) if sizes else None
