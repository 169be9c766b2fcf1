"""`.caffemodel`, `.solverstate` and `.binaryproto` files as arrays, in either of their forms."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from vtl.errors import VtlError
from vtl.files import replacing
from vtl.formats import caffe_pb2 as pb
from vtl.formats import hdf5, wire

Floats = NDArray[np.float32]
Weights = dict[str, list[Floats]]


@dataclass
class State:
    """A solver's memory between two iterations."""

    iteration: int
    weights_path: str
    history: list[Floats]
    rate_step: int


def fits(stored: Sequence[Sequence[int]], wanted: Sequence[Sequence[int]]) -> bool:
    """Say whether a layer's stored blobs have the wanted shapes. Old files pad to four axes."""
    return len(stored) == len(wanted) and all(
        tuple(have) in (tuple(need), (1,) * (4 - len(need)) + tuple(need))
        for have, need in zip(stored, wanted, strict=True)
    )


def shapes_of(weights: Weights) -> dict[str, list[tuple[int, ...]]]:
    """Return the shapes of each layer's blobs."""
    return {name: [blob.shape for blob in blobs] for name, blobs in weights.items()}


@contextmanager
def _mapped(path: Path, description: str) -> Iterator[memoryview]:
    """The file's bytes. Only the pages that are used get read."""
    try:
        yield np.memmap(path, mode="r").data if path.stat().st_size else memoryview(b"")
    except DecodeError:
        raise VtlError(f"{path}: cut off, or not a {description}") from None


def _array(content: memoryview, path: Path) -> Floats:
    blob, (single, double, *_) = wire.split(
        pb.BlobProto, content, "data", "double_data", "diff", "double_diff"
    )
    sides = ("num", "channels", "height", "width")
    is_old = any(field.name in sides for field, _ in blob.ListFields())
    shape = [getattr(blob, side) for side in sides] if is_old else blob.shape.dim
    data, dtype = (double, np.dtype("<f8")) if double else (single, np.dtype("<f4"))
    if [len(x) for x in data] != [dtype.itemsize * math.prod(shape)] or min(shape, default=0) < 0:
        raise VtlError(f"{path}: damaged; a blob's values do not match its shape")
    return np.frombuffer(data[0], dtype).astype(np.float32, copy=False).reshape(tuple(shape))


def _blob(
    array: Floats, diff: Floats | None = None, header: pb.BlobProto | None = None
) -> list[wire.Part]:
    header = header or pb.BlobProto(shape=pb.BlobShape(dim=array.shape))
    parts: list[wire.Part] = [header.SerializeToString()]
    for field, values in (("data", array), ("diff", diff)):
        if values is not None:
            content = np.ascontiguousarray(values, "<f4").reshape(-1).view(np.uint8).data
            parts += wire.field(pb.BlobProto, field, [content])
    return parts


def _write(path: Path, parts: Iterable[wire.Part]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(parts)


def _stored_layers(content: memoryview) -> Iterator[tuple[str, list[memoryview]]]:
    """The name and the unparsed blobs of each layer, in any of Caffe's three syntaxes."""
    _, (current, old) = wire.split(pb.NetParameter, content, "layer", "layers")
    for entry in current:
        layer, (blobs,) = wire.split(pb.LayerParameter, entry, "blobs")
        yield layer.name, blobs
    for entry in old:
        v1, (blobs, oldest) = wire.split(pb.V1LayerParameter, entry, "blobs", "layer")
        yield v1.name, blobs
        for inner in oldest:
            v0, (blobs,) = wire.split(pb.V0LayerParameter, inner, "blobs")
            yield v0.name, blobs


def view_weights(path: Path) -> Weights:
    """The blobs of each layer that has any. Copy what you keep: Caffe rewrites files in place."""
    if hdf5.is_hdf5(path):
        with hdf5.reading(path, "a .caffemodel.h5") as file:
            weights = hdf5.layer_arrays(file["data"])
    else:
        with _mapped(path, ".caffemodel") as content:
            layers = _stored_layers(content)
            weights = {name: [_array(x, path) for x in blobs] for name, blobs in layers if blobs}
    if not weights:
        raise VtlError(f"{path}: holds no weights")
    return weights


def write_weights(
    path: Path,
    weights: Mapping[str, Sequence[Floats]],
    net: pb.NetParameter | None = None,
    diffs: Mapping[str, Sequence[Floats]] | None = None,
) -> None:
    """Write a `.caffemodel`, as HDF5 if the name ends in `.h5`. `net` adds the layers' settings."""
    if path.suffix == ".h5":
        return write_hdf5_weights(path, weights, diffs)
    return write_binary_weights(path, weights, net, diffs)


def write_hdf5_weights(
    path: Path,
    weights: Mapping[str, Sequence[Floats]],
    diffs: Mapping[str, Sequence[Floats]] | None = None,
) -> None:
    """Write weights as HDF5, whatever the file's name."""
    datasets = {"data": None}
    for group, layers in (("data", weights), ("diff", diffs or {})):
        for name, arrays in layers.items():
            datasets |= hdf5.numbered(f"{group}/{name}", arrays)
    hdf5.write_datasets(path, datasets)


def write_binary_weights(
    path: Path,
    weights: Mapping[str, Sequence[Floats]],
    net: pb.NetParameter | None = None,
    diffs: Mapping[str, Sequence[Floats]] | None = None,
) -> None:
    """Write weights as a protobuf message, whatever the file's name."""
    layers = net.layer if net else [pb.LayerParameter(name=name) for name in weights]
    parts: list[wire.Part] = [pb.NetParameter(name=net.name).SerializeToString()] if net else []
    for layer in layers:
        settings = pb.LayerParameter.FromString(layer.SerializePartialToString())
        settings.ClearField("blobs")
        entry: list[wire.Part] = [settings.SerializePartialToString()]
        for position, array in enumerate(weights.get(layer.name, ())):
            diff = diffs[layer.name][position] if diffs else None
            entry += wire.field(pb.LayerParameter, "blobs", _blob(array, diff))
        parts += wire.field(pb.NetParameter, "layer", entry)
    _write(path, parts)


def view_state(path: Path) -> State:
    """Read a `.solverstate`. Its arrays may be views of the file."""
    if hdf5.is_hdf5(path):
        with hdf5.reading(path, "a .solverstate.h5") as file:
            iteration, step = (int(file[name][0]) for name in ("iter", "current_step"))
            weights_path = file["learned_net"][()].decode()
            return State(iteration, weights_path, hdf5.numbered_arrays(file["history"]), step)
    with _mapped(path, ".solverstate") as content:
        state, (blobs,) = wire.split(pb.SolverState, content, "history")
        if not state.HasField("current_step"):  # the last field that either engine writes
            raise DecodeError
        history = [_array(blob, path) for blob in blobs]
    return State(state.iter, state.learned_net, history, state.current_step)


def write_state(path: Path, state: State) -> None:
    """Write a `.solverstate`, as HDF5 if the name ends in `.h5`."""
    if path.suffix == ".h5":
        datasets = {
            "iter": np.array([state.iteration], np.int32),
            "current_step": np.array([state.rate_step], np.int32),
            # Caffe reads it as a C string, so its size must include the closing zero.
            "learned_net": np.array(state.weights_path.encode() + b"\0"),
            "history": None,
        }
        return hdf5.write_datasets(path, datasets | hdf5.numbered("history", state.history))

    def parts() -> Iterator[wire.Part]:
        head = pb.SolverState(iter=state.iteration, learned_net=state.weights_path)
        yield head.SerializeToString()
        for array in state.history:
            yield from wire.field(pb.SolverState, "history", _blob(array))
        yield pb.SolverState(current_step=state.rate_step).SerializeToString()

    _write(path, parts())


def snapshot_path(prefix: Path, iteration: int) -> Path:
    """The `.solverstate` of an iteration. Its weights lie beside it."""
    return prefix.with_name(f"{prefix.name}_iter_{iteration}.solverstate")


def snapshot_weights(state: Path) -> Path:
    """Return the path of the weights that belong to a `.solverstate`."""
    if state.suffix == ".h5":
        return state.with_suffix("").with_suffix(".caffemodel.h5")
    return state.with_suffix(".caffemodel")


def snapshot_iterations(prefix: Path) -> list[int]:
    """List the iterations that have a `.solverstate`, in order."""
    pattern = re.compile(re.escape(prefix.name) + r"_iter_(\d+)\.solverstate")
    matches = (pattern.fullmatch(path.name) for path in prefix.parent.glob("*.solverstate"))
    return sorted(int(match[1]) for match in matches if match)


def read_blob(path: Path, description: str = ".binaryproto") -> Floats:
    """Read a file that holds one blob."""
    with _mapped(path, description) as content:
        return _array(content, path).copy()


def read_mean(path: Path) -> Floats:
    """Read a `.binaryproto` as channels x height x width."""
    mean = read_blob(path, "mean image")
    if mean.ndim < 3 or mean.size == 0 or math.prod(mean.shape[:-3]) != 1:
        raise VtlError(f"{path}: not a mean image")
    return mean.reshape(mean.shape[-3:])


def write_mean(path: Path, mean: Floats) -> None:
    """Write a `.binaryproto` from channels x height x width."""
    channels, height, width = mean.shape
    header = pb.BlobProto(num=1, channels=channels, height=height, width=width)
    _write(path, _blob(mean, header=header))
