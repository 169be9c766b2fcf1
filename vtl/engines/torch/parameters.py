"""The learnable blobs of a solver's nets, shared between them by layer name as in Caffe."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from vtl.engines.torch.blob import Blob, SyncedWeights, layout_of
from vtl.engines.torch.fillers import check_filler, fill
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.weights import Floats, Weights, fits, view_weights

Start = pb.FillerParameter | Tensor | None
"""A filler, the first values, or None to leave the values as they are."""


class Learnable(Blob):
    """A learnable blob, with how it starts and how it learns."""

    values: SyncedWeights

    def __init__(self, tensor: Tensor, start: Start, fixed: bool) -> None:
        self.tensor, self.start, self.is_fixed = nn.Parameter(tensor), start, fixed
        self.spec = pb.ParamSpec()
        super().__init__(SyncedWeights(self.tensor))

    def share_values(self, other: "Learnable") -> None:
        """From now on, hold the very values that `other` holds."""
        self.tensor.data, self.values = other.tensor.data, other.values


@dataclass
class _Use:
    """One layer's use of a blob, whose shape differs only if it is shared as PERMISSIVE."""

    blob: Learnable
    shape: tuple[int, ...]
    is_owner: bool


def to_array(tensor: Tensor) -> Floats:
    """Return a tensor's values in Caffe's order, in main memory."""
    return tensor.detach().contiguous().cpu().numpy()


def assign(tensor: Tensor, array: Floats) -> None:
    """Copy an array into a tensor of the same size."""
    if tensor.is_cpu:
        tensor.detach().numpy()[...] = array.reshape(tensor.shape)
    else:
        tensor.data.copy_(torch.from_numpy(array.copy()).reshape(tensor.shape))


def _spec_of(layer: pb.LayerParameter, index: int, fixed: bool) -> pb.ParamSpec:
    spec = pb.ParamSpec(lr_mult=0) if fixed else pb.ParamSpec()
    if index < len(layer.param):
        spec.CopyFrom(layer.param[index])
    if fixed and len(layer.param) == 3:  # Caffe takes these for an old file's, and overrules them
        spec.lr_mult = spec.decay_mult = 0
    if fixed and spec.lr_mult:
        raise VtlError("its statistics are not learned, so each 'param' needs lr_mult: 0")
    return spec


class Parameters:
    """The learnable blobs of one or more nets, and the source of their random numbers."""

    def __init__(self, device: torch.device, seed: int = 0) -> None:
        self.device, self.seed = device, seed
        self.generator: torch.Generator | None = torch.Generator(device).manual_seed(seed)
        """None stands for PyTorch's own, which a CUDA graph or a compiled net needs."""
        self._uses: dict[str, list[_Use]] = {}
        self._by_shared_name: dict[str, Learnable] = {}

    def declare(
        self,
        layer: pb.LayerParameter,
        index: int,
        shape: tuple[int, ...],
        start: pb.FillerParameter | Tensor,
        fixed: bool,
    ) -> Tensor:
        """Return a layer's blob, making it unless another layer or net already has."""
        spec, own = _spec_of(layer, index, fixed), self._uses.setdefault(layer.name, [])
        if index < len(layer.blobs):
            given = layer.blobs[index]
            start = torch.tensor(given.data or given.double_data, dtype=torch.float32)
            if start.numel() != math.prod(shape):
                raise VtlError(f"its 'blobs' entry number {index} does not fill {shape}")
        elif not isinstance(start, Tensor):
            check_filler(start, shape)
        if index == len(own):
            blob = self._by_shared_name.get(spec.name)
            own.append(_Use(blob or self._new(shape, start, fixed), shape, is_owner=blob is None))
            self._merge(own[index].blob, spec)
        tensor = own[index].blob.tensor
        if tensor.shape == shape:
            return tensor
        if spec.share_mode != spec.PERMISSIVE or tensor.numel() != math.prod(shape):
            raise VtlError(f"needs {shape}, and shares a blob of {tuple(tensor.shape)}")
        tensor.data = tensor.data.contiguous()
        return tensor.view(shape)

    def adopt(self, layer: pb.LayerParameter, index: int, blob: Learnable) -> None:
        """Take up a blob that a Python layer made, or tie it to the one that it shares."""
        spec, own = _spec_of(layer, index, False), self._uses.setdefault(layer.name, [])
        blob.tensor.data = blob.values.read(blob.tensor.device).data.to(self.device)
        if index == len(own):
            owner = self._by_shared_name.get(spec.name, blob)
            own.append(_Use(owner, tuple(blob.shape), is_owner=owner is blob))
            self._merge(owner, spec)
        if (owner := own[index].blob).shape != blob.shape:
            raise VtlError(f"needs {blob.shape}, and shares a blob of {owner.shape}")
        vars(blob).update(vars(owner))

    def _new(
        self, shape: tuple[int, ...], start: pb.FillerParameter | Tensor, fixed: bool
    ) -> Learnable:
        layout = layout_of(len(shape))
        tensor = torch.empty(shape, dtype=torch.float32, device=self.device, memory_format=layout)
        return Learnable(tensor, start, fixed)

    def _merge(self, blob: Learnable, spec: pb.ParamSpec) -> None:
        for field in ("lr_mult", "decay_mult"):
            if len({getattr(x, field) for x in (spec, blob.spec) if x.HasField(field)}) > 1:
                raise VtlError(f"the shared parameter '{spec.name}' has two values of {field}")
        blob.spec.MergeFromString(spec.SerializeToString())
        if spec.name:
            self._by_shared_name[spec.name] = blob

    def of(self, layer: str) -> list[Learnable]:
        """List one layer's blobs."""
        return [use.blob for use in self._uses.get(layer, ())]

    def blobs(self, layers: Iterable[str] | None = None) -> list[Learnable]:
        """List each blob once, in the order of Caffe's solver state."""
        names = self._uses if layers is None else layers
        return list(dict.fromkeys(blob for name in names for blob in self.of(name)))

    def shapes(self) -> dict[str, list[tuple[int, ...]]]:
        """Return the shapes of each layer's blobs."""
        return {name: [use.shape for use in uses] for name, uses in self._uses.items()}

    def load(self, weights: Weights, source: object = "the weights file") -> set[Learnable]:
        """Copy in the layers that `weights` has, by name, and return the blobs that were set."""
        pairs: list[tuple[Learnable, Floats]] = []
        for name in filter(weights.__contains__, self._uses):
            uses, arrays = self._uses[name], weights[name]
            # An HDF5 file holds a shared blob only under its first layer.
            present = [x for x in arrays if x.size]
            needed = uses if len(present) == len(uses) else [x for x in uses if x.is_owner]
            stored, wanted = [x.shape for x in present], [x.shape for x in needed]
            if not fits(stored, wanted):
                raise VtlError(
                    f"layer '{name}' needs blobs of {wanted}, and {source} has {stored}. "
                    "To learn this layer afresh, rename it."
                )
            pairs += zip((use.blob for use in needed), present, strict=True)
        for blob, array in pairs:
            assign(blob.tensor, array)
            blob.values.changed()
        return {blob for blob, _ in pairs}

    def initialise(self, sources: Sequence[Weights | Path] = ()) -> None:
        """Copy each set of weights in turn, and fill the blobs that none of them has."""
        loaded = set[Learnable]()
        for x in sources:
            loaded |= self.load(view_weights(x), x) if isinstance(x, Path) else self.load(x)
        for blob in self.blobs():
            blob.tensor.requires_grad_(blob.spec.lr_mult != 0)
            if blob in loaded or blob.start is None:
                continue
            values = blob.tensor.data
            if isinstance(blob.start, Tensor):
                values.copy_(blob.start.reshape(values.shape))
            else:
                in_order = values.contiguous()
                fill(in_order, blob.start, self.generator)
                values.copy_(in_order)
            blob.values.changed()

    def move_to(self, device: torch.device) -> None:
        """Move every blob to another device."""
        for blob in self.blobs():
            blob.tensor.data = blob.values.read(self.device).data.to(device)
        self.seed += 1
        self.device, self.generator = device, torch.Generator(device).manual_seed(self.seed)

    def arrays(self, layers: Iterable[str], diffs: bool = False) -> Weights:
        """Return the values, or gradients, of these layers' blobs as a `.caffemodel` holds them."""

        def array(use: _Use) -> Floats:
            synced = use.blob.gradient if diffs else use.blob.values
            values = to_array(synced.read(self.device))
            return values if use.is_owner else values.reshape(use.shape)

        return {name: [array(x) for x in self._uses[name]] for name in layers if name in self._uses}
