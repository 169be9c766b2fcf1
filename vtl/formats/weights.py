"""`.caffemodel`, `.solverstate` and `.binaryproto` files as arrays."""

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
from vtl.formats import wire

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
    blob, (data,) = wire.split(pb.BlobProto, content, "data")
    old_style = blob.HasField("num")
    shape = (blob.num, blob.channels, blob.height, blob.width) if old_style else blob.shape.dim
    if [len(x) for x in data] != [4 * math.prod(shape)] or min(shape, default=0) < 0:
        raise VtlError(f"{path}: damaged, or not in single precision")
    return np.frombuffer(data[0], "<f4").reshape(tuple(shape))


def _blob(array: Floats, header: pb.BlobProto | None = None) -> list[wire.Part]:
    header = header or pb.BlobProto(shape=pb.BlobShape(dim=array.shape))
    data = np.ascontiguousarray(array, "<f4").reshape(-1).view(np.uint8).data
    return [header.SerializeToString(), *wire.field(pb.BlobProto, "data", [data])]


def _write(path: Path, parts: Iterable[wire.Part]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(parts)


def view_weights(path: Path) -> Weights:
    """The blobs of each layer that has any. Copy what you keep: Caffe rewrites files in place."""
    weights = {}
    with _mapped(path, ".caffemodel") as content:
        _, (current, old) = wire.split(pb.NetParameter, content, "layer", "layers")
        layers: list[tuple[pb.LayerParameter | pb.V1LayerParameter, list[list[memoryview]]]] = [
            *(wire.split(pb.LayerParameter, x, "blobs") for x in current),
            *(wire.split(pb.V1LayerParameter, x, "blobs") for x in old),
        ]
        for layer, (blobs,) in layers:
            if blobs:
                weights[layer.name] = [_array(blob, path) for blob in blobs]
    if not weights:
        raise VtlError(f"{path}: holds no weights")
    return weights


def write_weights(path: Path, weights: Mapping[str, Sequence[Floats]]) -> None:
    """Write a `.caffemodel`."""

    def parts() -> Iterator[wire.Part]:
        for name, arrays in weights.items():
            layer: list[wire.Part] = [pb.LayerParameter(name=name).SerializeToString()]
            for array in arrays:
                layer += wire.field(pb.LayerParameter, "blobs", _blob(array))
            yield from wire.field(pb.NetParameter, "layer", layer)

    _write(path, parts())


def view_state(path: Path) -> State:
    """Read a `.solverstate`. Its arrays are views of the file."""
    with _mapped(path, ".solverstate") as content:
        state, (blobs,) = wire.split(pb.SolverState, content, "history")
        if not state.HasField("current_step"):  # the last field that either engine writes
            raise DecodeError
        history = [_array(blob, path) for blob in blobs]
    return State(state.iter, state.learned_net, history, state.current_step)


def write_state(path: Path, state: State) -> None:
    """Write a `.solverstate`."""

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
    return state.with_suffix(".caffemodel")


def snapshot_iterations(prefix: Path) -> list[int]:
    """List the iterations that have a `.solverstate`, in order."""
    pattern = re.compile(re.escape(prefix.name) + r"_iter_(\d+)\.solverstate")
    matches = (pattern.fullmatch(path.name) for path in prefix.parent.glob("*.solverstate"))
    return sorted(int(match[1]) for match in matches if match)


def read_mean(path: Path) -> Floats:
    """Read a `.binaryproto` as channels x height x width."""
    with _mapped(path, "mean image") as content:
        mean = _array(content, path)
    if mean.ndim < 3 or mean.size == 0 or math.prod(mean.shape[:-3]) != 1:
        raise VtlError(f"{path}: not a mean image")
    return mean.reshape(mean.shape[-3:]).copy()


def write_mean(path: Path, mean: Floats) -> None:
    """Write a `.binaryproto` from channels x height x width."""
    channels, height, width = mean.shape
    _write(path, _blob(mean, pb.BlobProto(num=1, channels=channels, height=height, width=width)))
