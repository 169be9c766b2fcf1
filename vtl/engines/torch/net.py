"""A prototxt's layers as one PyTorch module."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vtl.engines.interface import Shape
from vtl.engines.torch.layers.registry import LAYERS, Forward, Setup
from vtl.engines.torch.parameters import Parameters
from vtl.errors import VtlError
from vtl.formats.deploy import loss_weights, probe_batch
from vtl.formats.prototxt import Layer

SOURCES = ("Data", "Input")
# Their results are new tensors that their own gradients do not need.
_OVERWRITABLE = ("Convolution", "InnerProduct", "Scale", "Eltwise")
# How PyTorch and our layers fail on bottoms that do not fit.
_SHAPE_ERRORS = (RuntimeError, TypeError, ValueError, IndexError, ZeroDivisionError)


class _Step(NamedTuple):
    run: Forward
    bottoms: list[str]
    blocked: list[bool]
    tops: list[str]
    loss_weights: list[float]


class Net(nn.Module):
    """The layers of one phase, in order, with the learnable blobs that `parameters` holds."""

    def __init__(
        self,
        layers: Sequence[Layer],
        inputs: Mapping[str, Sequence[int]],
        parameters: Parameters,
        training: bool,
        processes: int = 1,
        keep: Sequence[str] | None = None,
    ) -> None:
        """`keep` names the blobs to return; by default, as in Caffe, those that nothing reads."""
        super().__init__()
        self.processes, self._steps = processes, list[_Step]()
        self.layers_with_blobs: list[str] = []
        self.loss_weight: dict[str, float] = {}
        blobs = {
            name: torch.zeros(probe_batch(layers, shape[0]), *shape[1:], device=parameters.device)
            for name, shape in inputs.items()
        }
        unread, overwritable = set(blobs), set[str]()
        for layer in layers:
            message = layer.message
            if message.type in SOURCES:
                continue
            bottoms, tops = list(message.bottom), list(message.top)
            if not tops and message.type.endswith("Loss"):
                tops = ["(automatic)"]
            in_place = bottoms == tops and set(tops) <= overwritable and all(message.propagate_down)
            try:
                _check_wiring(layer, blobs, self.layers_with_blobs)
                shapes = [blobs[x].shape for x in bottoms]
                setup = Setup(message, shapes, training, processes, in_place, parameters)
                blocked = [not x for x in message.propagate_down] or [False] * len(bottoms)
                forward = LAYERS[message.type](setup)
                step = _Step(forward, bottoms, blocked, tops, loss_weights(message))
                with torch.no_grad():
                    _run(step, blobs)
                if len(message.param) > setup.declared:
                    raise VtlError(f"has more 'param' entries than its {setup.declared} blobs")
            except (VtlError, *_SHAPE_ERRORS) as error:
                raise layer.error(_cause(error, layer, blobs)) from None
            self._steps.append(step)
            if setup.declared:
                self.layers_with_blobs.append(message.name)
            self.loss_weight.update(zip(tops, step.loss_weights, strict=False))
            unread = unread - set(bottoms) | set(tops)
            overwritable -= {*bottoms, *tops}
            if message.type in _OVERWRITABLE and not any(step.loss_weights):
                overwritable.update(tops)
        self.shapes: dict[str, Shape] = {name: tuple(x.shape) for name, x in blobs.items()}
        self.outputs = sorted(unread) if keep is None else list(keep)
        self.weights = nn.ParameterList(x.tensor for x in parameters.blobs(self.layers_with_blobs))
        # Each blob is freed after the last layer that uses it.
        self._spent, used_later = list[set[str]](), set(self.outputs)
        for step in reversed(self._steps):
            self._spent.insert(0, {*step.bottoms, *step.tops} - used_later)
            used_later |= self._spent[0]

    def forward(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the weighted sum of the losses, and the blobs to keep."""
        blobs, terms = dict(inputs), []
        for step, spent in zip(self._steps, self._spent, strict=True):
            _run(step, blobs)
            for top, weight in zip(step.tops, step.loss_weights, strict=False):
                if weight:
                    terms.append(weight * blobs[top].float().sum())
            for name in spent:
                del blobs[name]
        loss = sum(terms[1:], terms[0]) if terms else torch.zeros(())
        return loss, {name: blobs[name] for name in self.outputs}


def _run(step: _Step, blobs: dict[str, Tensor]) -> None:
    bottoms = zip(step.bottoms, step.blocked, strict=True)
    results = step.run(*[blobs[x].detach() if blocked else blobs[x] for x, blocked in bottoms])
    tops = [results] if isinstance(results, Tensor) else results
    blobs.update(zip(step.tops, tops, strict=True))


def _check_wiring(layer: Layer, blobs: Mapping[str, Tensor], names_with_blobs: list[str]) -> None:
    message = layer.message
    for bottom in message.bottom:
        if bottom not in blobs:
            raise VtlError(f"no layer before it makes the bottom '{bottom}'")
    for index, top in enumerate(message.top):
        if top in blobs and list(message.bottom[index : index + 1]) != [top]:
            raise VtlError(f"another layer already makes the top '{top}'")
    if message.name in names_with_blobs:
        raise VtlError("another layer with weights has the same name")
    if len(message.loss_weight) not in (0, len(message.top) or 1):
        raise VtlError("needs a loss_weight for each top, or none")


def _cause(error: Exception, layer: Layer, blobs: Mapping[str, Tensor]) -> str:
    if isinstance(error, VtlError):
        return str(error)
    shapes = [tuple(blobs[name].shape[1:]) for name in layer.message.bottom]
    tops, detail = len(layer.message.top), str(error).partition("\n")[0]
    return f"does not fit its {tops} tops and its bottoms {shapes}: {detail}"
