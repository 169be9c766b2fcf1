"""The learnable blobs of a solver's nets, shared between them by layer name as in Caffe."""

from dataclasses import dataclass

import torch
from torch import nn

from vtl.engines.torch.fillers import FILLERS, filled
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.weights import Floats, Weights, fits, shapes_of


@dataclass(eq=False)
class Blob:
    """A learnable blob, with how it starts and how it learns."""

    tensor: nn.Parameter
    filler: pb.FillerParameter
    spec: pb.ParamSpec


def to_array(tensor: torch.Tensor) -> Floats:
    """Return a tensor's values in Caffe's order, in main memory."""
    return tensor.detach().contiguous().cpu().numpy()


def assign(tensor: torch.Tensor, array: Floats) -> None:
    """Copy an array into a tensor of the same size."""
    if tensor.is_cpu:
        tensor.detach().numpy()[...] = array.reshape(tensor.shape)
    else:
        tensor.detach().copy_(torch.from_numpy(array.copy()).reshape(tensor.shape))


class Parameters:
    """The learnable blobs of one or more nets."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.by_layer: dict[str, list[Blob]] = {}
        self._by_shared_name: dict[str, Blob] = {}

    def declare(
        self,
        layer: pb.LayerParameter,
        index: int,
        shape: tuple[int, ...],
        filler: pb.FillerParameter,
        fixed: bool,
    ) -> nn.Parameter:
        """Return a layer's blob, making it unless another layer or net already has."""
        if filler.type not in FILLERS or (filler.sparse >= 0 and filler.type != "gaussian"):
            raise VtlError(f"the filler '{filler.type}' is unknown, or cannot be sparse")
        spec = pb.ParamSpec(lr_mult=0) if fixed else pb.ParamSpec()
        if index < len(layer.param):
            spec.CopyFrom(layer.param[index])
        if fixed and spec.lr_mult:
            raise VtlError("its statistics are not learned, so each 'param' needs lr_mult: 0")
        own = self.by_layer.setdefault(layer.name, [])
        if index == len(own):
            if (blob := self._by_shared_name.get(spec.name)) is None:
                layout = torch.channels_last if len(shape) == 4 else torch.contiguous_format
                tensor = torch.empty(shape, device=self.device, memory_format=layout)
                blob = Blob(nn.Parameter(tensor), filler, spec)
                if spec.name:
                    self._by_shared_name[spec.name] = blob
            for field in ("lr_mult", "decay_mult"):
                if len({getattr(x, field) for x in (spec, blob.spec) if x.HasField(field)}) > 1:
                    raise VtlError(f"the shared parameter '{spec.name}' has two values of {field}")
            blob.spec.MergeFrom(pb.ParamSpec.FromString(spec.SerializeToString()))
            own.append(blob)
        if own[index].tensor.shape != shape:
            raise VtlError(f"needs {shape}, and shares a blob of {tuple(own[index].tensor.shape)}")
        return own[index].tensor

    def blobs(self, layers: list[str] | None = None) -> list[Blob]:
        """List each blob once, in the order of Caffe's solver state."""
        names = self.by_layer if layers is None else layers
        return list(dict.fromkeys(blob for name in names for blob in self.by_layer[name]))

    def shapes(self) -> dict[str, list[tuple[int, ...]]]:
        """Return the shapes of each layer's blobs."""
        return {name: [tuple(x.tensor.shape) for x in own] for name, own in self.by_layer.items()}

    def initialise(self, weights: Weights, seed: int = 0) -> None:
        """Copy the layers that `weights` has, by name, and fill the rest."""
        loaded, wanted, stored = set(), self.shapes(), shapes_of(weights)
        for name in filter(weights.__contains__, wanted):
            if not fits(stored[name], wanted[name]):
                raise VtlError(f"layer '{name}' has another shape than its stored weights")
            for blob, array in zip(self.by_layer[name], weights[name], strict=True):
                assign(blob.tensor, array)
                loaded.add(blob)
        generator = torch.Generator(self.device).manual_seed(seed)
        for blob in self.blobs():
            if blob not in loaded:
                blob.tensor.detach().copy_(filled(blob.filler, blob.tensor.shape, generator))
            blob.tensor.requires_grad_(blob.spec.lr_mult != 0)

    def arrays(self, layers: list[str]) -> Weights:
        """Return the values of these layers' blobs, as a `.caffemodel` holds them."""
        return {name: [to_array(blob.tensor) for blob in self.by_layer[name]] for name in layers}
