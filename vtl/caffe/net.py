"""pycaffe's `Net`."""

import os
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vtl.caffe.mode import MODE, next_seed
from vtl.engines.torch.blob import Blob
from vtl.engines.torch.blob_net import BlobNet, Hook
from vtl.engines.torch.data.arrays import MemoryFeed
from vtl.engines.torch.engine import check_net
from vtl.engines.torch.nodes import FeedNode
from vtl.engines.torch.parameters import Parameters
from vtl.engines.torch.precision import computing
from vtl.engines.torch.step import tops_of
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats import weights as files
from vtl.formats.prototxt import read_net

FileName = str | bytes | os.PathLike[str]
Arrays = dict[str, NDArray[Any]]


class MissingFile(VtlError, RuntimeError):
    """A file is not there. Scripts catch it as the RuntimeError that pycaffe raises."""


def existing_file(name: FileName) -> Path:
    """Return a file's path, or raise the error that pycaffe raises for a missing one."""
    path = Path(os.fsdecode(name))
    if not path.is_file():
        raise MissingFile(f"Could not open file {path}")
    return path


class Net:
    """A net from a prototxt, as `Net(file, phase, weights=...)` or `Net(file, weights, phase)`."""

    def __init__(
        self,
        network_file: FileName,
        phase: int | FileName,
        level: int | None = None,
        stages: Sequence[str] | None = None,
        weights: FileName | None = None,
    ) -> None:
        if isinstance(phase, str | bytes | os.PathLike):
            weights, phase, level = phase, pb.TEST if level is None else level, 0
        file = read_net(existing_file(network_file))
        check_net(file)
        state = pb.NetState(phase=pb.Phase.Name(phase), level=level or 0, stage=stages)
        sources = [] if weights is None else [existing_file(weights)]
        parameters = Parameters(MODE.engine.device, next_seed())
        with computing(parameters.device):
            net = BlobNet.of(file, state, parameters)
            parameters.initialise(sources)
            net.prepare()
        self._show(net, file.message.name)

    @classmethod
    def _of(cls, net: BlobNet, name: str) -> Self:
        shown = cls.__new__(cls)
        shown._show(net, name)
        return shown

    def _show(self, net: BlobNet, name: str) -> None:
        self._net, self._name, nodes = net, name, net.nodes
        self.blobs: OrderedDict[str, Blob] = OrderedDict(net.blobs)
        self.layers, self.inputs, self.outputs = [x.handle for x in nodes], net.inputs, net.outputs
        self._layer_names = [node.layer.message.name for node in nodes]
        self._blob_names, self._blobs = list(net.blobs), list(net.blobs.values())
        named = list(zip(self._layer_names, nodes, strict=True))
        self.layer_dict = OrderedDict((name, x.handle) for name, x in named)
        self.params = OrderedDict((name, x.handle.blobs) for name, x in named if x.handle.blobs)
        self.top_names = OrderedDict((name, tops_of(x.layer.message)) for name, x in named)
        self.bottom_names = OrderedDict((name, list(x.layer.message.bottom)) for name, x in named)
        self.blob_loss_weights = OrderedDict((x, net.loss_weight[x]) for x in net.blobs)

    def _running(self) -> AbstractContextManager[object]:
        """As in Caffe, the mode at the time of a call decides the device."""
        device, parameters = MODE.engine.device, self._net.parameters
        if parameters.device != device:
            parameters.move_to(device)
        return computing(device)

    def _number(self, layer: str) -> int:
        if layer not in self.layer_dict:
            raise ValueError(f"the net has no layer named '{layer}'")
        return self._layer_names.index(layer)

    def _forward(self, start: int, end: int) -> float:
        with self._running():
            self._net.forward(start, end)
            return float(self._net.loss(start, end))

    def _backward(self, start: int, end: int) -> None:
        with self._running():
            self._net.backward(start, end)

    def _check_batches(self, given: Mapping[str, NDArray[Any]], expected: list[str]) -> None:
        if given and set(given) != set(expected):
            raise ValueError(
                f"give arrays for all of {expected} or for none, not for {list(given)}"
            )
        for name, array in given.items():
            if array.shape[:1] != tuple(self.blobs[name].shape[:1]):
                cause = (
                    f"'{name}' is {array.shape}, and its blob is {tuple(self.blobs[name].shape)}"
                )
                raise ValueError(f"Input is not batch sized: {cause}")

    def forward(
        self,
        blobs: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **inputs: NDArray[Any],
    ) -> Arrays:
        """Run from `start` to `end`. Return the outputs, or `end`'s tops, and `blobs`."""
        first = 0 if start is None else self._number(start)
        last = None if end is None else self._number(end)
        self._check_batches(inputs, self.inputs)
        with self._running():
            for name, array in inputs.items():
                self.blobs[name].data[...] = array
            self._net.forward(first, last)
            results = self.outputs if end is None else self.top_names[end]
            return {name: self.blobs[name].data for name in (*results, *(blobs or ()))}

    def backward(
        self,
        diffs: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **outputs: NDArray[Any],
    ) -> Arrays:
        """Run back from `start` to `end`. Return the gradients of the inputs, and of `diffs`."""
        first = None if start is None else self._number(start)
        last = 0 if end is None else self._number(end)
        self._check_batches(outputs, self.outputs)
        with self._running():
            for name, array in outputs.items():
                self.blobs[name].diff[...] = array
            self._net.backward(first, last)
            results = self.inputs if end is None else self.bottom_names[end]
            return {name: self.blobs[name].diff for name in (*results, *(diffs or ()))}

    def _batch(self, arrays: Mapping[str, NDArray[Any]]) -> Iterator[Arrays]:
        """The arrays in batches of the net's size, the last one filled up with zeros."""
        size = self._blobs[0].shape[0]
        for start in range(0, min(map(len, arrays.values()), default=0), size):
            parts = {name: np.asarray(x[start : start + size]) for name, x in arrays.items()}
            yield {
                name: np.pad(part, [(0, size - len(part))] + [(0, 0)] * (part.ndim - 1))
                for name, part in parts.items()
            }

    def forward_all(self, blobs: Sequence[str] | None = None, **inputs: NDArray[Any]) -> Arrays:
        """Run `forward` over inputs of any length, a batch at a time."""
        results = [_copied(self.forward(blobs, None, None, **x)) for x in self._batch(inputs)]
        return _joined(results, inputs)

    def forward_backward_all(
        self,
        blobs: Sequence[str] | None = None,
        diffs: Sequence[str] | None = None,
        **arrays: NDArray[Any],
    ) -> tuple[Arrays, Arrays]:
        """Run `forward` and `backward` over inputs and output gradients of any length."""
        values, gradients = [], []
        given = (
            {x: arrays[x] for x in names if x in arrays} for names in (self.inputs, self.outputs)
        )
        for inputs, outputs in zip_longest(*map(self._batch, given)):
            values.append(_copied(self.forward(blobs, None, None, **(inputs or {}))))
            gradients.append(_copied(self.backward(diffs, None, None, **(outputs or {}))))
        return _joined(values, arrays), _joined(gradients, arrays)

    def reshape(self) -> None:
        """Bring every blob's shape into line with the inputs'."""
        with self._running():
            self._net.reshape()

    def clear_param_diffs(self) -> None:
        """Zero the parameters' gradients, to which each backward pass adds."""
        with self._running():
            self._net.clear_param_diffs()

    def set_input_arrays(self, data: NDArray[Any], labels: NDArray[Any]) -> None:
        """Give the MemoryData layer the arrays that it is to read."""
        for node in self._net.nodes:
            if isinstance(node, FeedNode) and isinstance(node.feed, MemoryFeed):
                return node.feed.reset(data, labels)
        raise RuntimeError("set_input_arrays needs a net with a MemoryData layer")

    def copy_from(self, weights: FileName) -> None:
        """Copy in the layers of a `.caffemodel` that have the same names as ours."""
        path = existing_file(weights)
        stored = {k: x for k, x in files.view_weights(path).items() if k in self.params}
        with self._running():
            self._net.parameters.load(stored, path)

    load_hdf5 = copy_from

    def share_with(self, other: "Net") -> None:
        """Use the very weights of `other`, in the layers that have the same names."""
        for name in filter(other.params.__contains__, self.params):
            ours, theirs = ([x.shape for x in net.params[name]] for net in (self, other))
            if ours != theirs:
                raise VtlError(f"layer '{name}' has blobs of {ours}, and cannot share {theirs}")
            for blob, source in zip(self.params[name], other.params[name], strict=True):
                blob.share_values(source)

    def _weights(self) -> files.Weights:
        with self._running():
            return self._net.parameters.arrays(self._net.layers_with_blobs)

    def save(self, file: FileName) -> None:
        """Write a `.caffemodel`."""
        net = pb.NetParameter(name=self._name, layer=[x.layer.message for x in self._net.nodes])
        files.write_binary_weights(Path(os.fsdecode(file)), self._weights(), net)

    def save_hdf5(self, file: FileName) -> None:
        """Write the weights as HDF5."""
        files.write_hdf5_weights(Path(os.fsdecode(file)), self._weights())

    def before_forward(self, hook: Hook) -> None:
        """Call `hook` with each layer's number before that layer runs forward."""
        self._net.hooks.setdefault("before_forward", []).append(hook)

    def after_forward(self, hook: Hook) -> None:
        """Call `hook` with each layer's number after that layer has run forward."""
        self._net.hooks.setdefault("after_forward", []).append(hook)

    def before_backward(self, hook: Hook) -> None:
        """Call `hook` with each layer's number before that layer runs backward."""
        self._net.hooks.setdefault("before_backward", []).append(hook)

    def after_backward(self, hook: Hook) -> None:
        """Call `hook` with each layer's number after that layer has run backward."""
        self._net.hooks.setdefault("after_backward", []).append(hook)


def _copied(arrays: Arrays) -> Arrays:
    return {name: np.array(array, ndmin=1) for name, array in arrays.items()}


def _joined(batches: list[Arrays], inputs: Arrays) -> Arrays:
    """The batches end to end, without the rows that only filled the last one up."""
    count = min(map(len, inputs.values()), default=0)
    if not count:
        raise ValueError("needs at least one input, as name=array")
    return {name: np.concatenate([x[name] for x in batches])[:count] for name in batches[0]}
