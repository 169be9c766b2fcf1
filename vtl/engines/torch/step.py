"""One layer, ready to run: built from its settings, with its shapes known and its faults named."""

import inspect
from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import copy

import torch
from torch import Tensor

from vtl.engines.torch.blob import layout_of
from vtl.engines.torch.layers.registry import LAYERS, PYTHON_LAYERS, Forward, Setup
from vtl.engines.torch.parameters import Parameters
from vtl.engines.vtl_layers import kind_of
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import Layer

FEEDS = ("Data", "ImageData", "HDF5Data", "MemoryData")
TYPES = sorted({*LAYERS, *FEEDS, "Python"})
# The tops of these are new tensors that their own gradients do not need.
OVERWRITABLE = ("Convolution", "InnerProduct", "BatchNorm", "Scale", "Eltwise")
# How PyTorch and our layers fail on bottoms that do not fit.
LAYER_ERRORS = (VtlError, RuntimeError, TypeError, ValueError, IndexError, ZeroDivisionError)


def check_type(layer: Layer) -> None:
    """Refuse, by name, a layer that this engine does not have."""
    message, advice = layer.message, "Real Caffe runs it, with --engine caffe."
    if message.type == "WindowData":
        raise layer.error(f"the torch engine has no WindowData layer. {advice}")
    if message.type not in TYPES:
        raise layer.error(f"BVLC Caffe has no type '{message.type}'; is it a typo, or a fork's?")
    if message.type == "Data" and message.data_param.backend != pb.DataParameter.LMDB:
        cause = "the torch engine does not read LevelDB, which is the default without"
        raise layer.error(f"{cause} 'backend: LMDB'. {advice}")


def check_wiring(layer: Layer, blobs: Collection[str]) -> None:
    """Refuse a layer whose bottoms, tops and rules do not suit the blobs made before it."""
    message = layer.message
    for bottom in message.bottom:
        if bottom not in blobs:
            raise layer.error(f"no layer before it makes the bottom '{bottom}'")
    for index, top in enumerate(message.top):
        is_taken = top in blobs or top in message.top[:index]
        if is_taken and message.bottom[index : index + 1] != [top]:
            raise layer.error(f"another layer already makes the top '{top}'")
    if len(message.loss_weight) not in (0, len(tops_of(message))):
        raise layer.error("needs a loss_weight for each top, or none")
    if len(message.propagate_down) not in (0, len(message.bottom)):
        raise layer.error("needs a propagate_down for each bottom, or none")
    if message.include and message.exclude:
        raise layer.error("give 'include' or 'exclude', not both")


def check_weights(layer: Layer, count: int, names_with_blobs: Collection[str]) -> None:
    """Refuse a layer whose `param` entries or name do not suit its `count` learnable blobs."""
    if len(layer.message.param) > count:
        raise layer.error(f"has more 'param' entries than its {count} blobs")
    if count and layer.message.name in names_with_blobs:
        raise layer.error("another layer with weights has the same name")


def tops_of(layer: pb.LayerParameter) -> list[str]:
    """List a layer's tops. A loss that names none still has one."""
    return list(layer.top) or (["(automatic)"] if layer.type.endswith("Loss") else [])


def is_training(layer: pb.LayerParameter, net_is_training: bool) -> bool:
    """Say whether a layer acts as in training. Its own `phase` overrules the net's."""
    return layer.phase == pb.TRAIN if layer.HasField("phase") else net_is_training


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether an error of PyTorch's is for want of memory."""
    return isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error)


class Step:
    """A layer as a function from tensors to tensors."""

    def __init__(
        self,
        layer: Layer,
        shapes: list[torch.Size],
        parameters: Parameters,
        training: bool,
        processes: int = 1,
    ) -> None:
        message, self.layer = layer.message, layer
        self.setup = Setup(message, shapes, is_training(message, training), processes, parameters)
        self._top_count = len(tops_of(message))
        if not shapes and message.type not in ("Input", "DummyData", "Parameter"):
            raise layer.error("needs a bottom")
        kind = kind_of(message)
        try:
            self._forward = (LAYERS if kind == message.type else PYTHON_LAYERS)[kind](self.setup)
        except OSError as error:
            raise layer.error(f"{error.filename}: {error.strerror}") from None
        except LAYER_ERRORS as error:
            raise self.explained(error, shapes) from None
        try:
            inspect.signature(self._forward).bind(*shapes)
        except TypeError:
            raise layer.error(f"a {kind} cannot take {len(shapes)} bottoms") from None

    def computed_by(self, forward: Forward) -> "Step":
        """Make a step that runs another function, and whose faults name this layer."""
        step = copy(self)
        step._forward = forward
        return step

    def explained(self, error: Exception, shapes: Sequence[torch.Size]) -> Exception:
        """Turn a failure of this layer into a message with its file and line."""
        if is_out_of_memory(error):
            return error
        if isinstance(error, VtlError):
            return self.layer.error(str(error))
        detail = str(error).partition("\n")[0]
        return self.layer.error(f"does not fit its bottoms {[tuple(x) for x in shapes]}: {detail}")

    def run(self, *bottoms: Tensor) -> Sequence[Tensor]:
        """Compute the tops."""
        try:
            results = self._forward(*bottoms)
        except LAYER_ERRORS as error:
            raise self.explained(error, [x.shape for x in bottoms]) from None
        tops = [results] if isinstance(results, Tensor) else results
        if len(tops) != self._top_count:
            raise self.layer.error(f"makes {len(tops)} tops, and names {self._top_count}")
        return tops

    def top_shapes(self, shapes: Sequence[torch.Size]) -> list[torch.Size]:
        """Find the tops' shapes for bottoms of these shapes, changing nothing."""
        batches = {shape[:1] for shape in shapes}
        if len(batches) == 1 and shapes[0] and not self.setup.mixes_records:
            with suppress(VtlError):  # an empty batch takes no time, where the layer allows one
                found = self._probe([torch.Size([0, *shape[1:]]) for shape in shapes])
                if all(shape[:1] == (0,) for shape in found):
                    return [torch.Size([shapes[0][0], *shape[1:]]) for shape in found]
        return self._probe(shapes)

    @torch.no_grad()
    def _probe(self, shapes: Sequence[torch.Size]) -> list[torch.Size]:
        device, self.setup.is_probing = self.setup.parameters.device, True
        try:
            blanks = (torch.zeros(shape, dtype=torch.float32, device=device) for shape in shapes)
            tops = self.run(*(x.contiguous(memory_format=layout_of(x.ndim)) for x in blanks))
            return [top.shape for top in tops]
        finally:
            self.setup.is_probing = False
