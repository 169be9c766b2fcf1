"""A prototxt's layers as one PyTorch module, which keeps no blob longer than it is needed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vtl.engines.torch.parameters import Parameters
from vtl.engines.torch.step import (
    FEEDS,
    OVERWRITABLE,
    Step,
    check_type,
    check_weights,
    check_wiring,
    tops_of,
)
from vtl.engines.vtl_layers import kind_of
from vtl.formats.deploy import loss_weights
from vtl.formats.prototxt import Layer


class _WiredStep(NamedTuple):
    step: Step
    bottoms: list[tuple[str, bool]]
    """Each name, and whether a gradient may pass."""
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
        self._device = parameters.device
        self.processes, self._steps = processes, list[_WiredStep]()
        self.layers_with_blobs: list[str] = []
        self.loss_weight: dict[str, float] = {}
        shapes = {name: torch.Size(shape) for name, shape in inputs.items()}
        unread, overwritable = set(shapes), set[str]()
        for layer in layers:
            message, bottoms, tops = (
                layer.message,
                list(layer.message.bottom),
                tops_of(layer.message),
            )
            if message.type in FEEDS or (message.type == "Input" and set(tops) & set(inputs)):
                continue
            check_type(layer)
            if kind_of(message) == "Python":
                raise layer.error("a Python layer cannot be exported, or shared among processes")
            check_wiring(layer, shapes.keys() - {"(automatic)"})
            step = Step(layer, [shapes[x] for x in bottoms], parameters, training, processes)
            shapes.update(zip(tops, step.top_shapes(step.setup.shapes), strict=True))
            check_weights(layer, step.setup.declared, self.layers_with_blobs)
            if step.setup.declared:
                self.layers_with_blobs.append(message.name)
            passes, weights = message.propagate_down or [True] * len(bottoms), loss_weights(message)
            step.setup.may_overwrite = bottoms == tops and set(tops) <= overwritable and all(passes)
            wiring = list(zip(bottoms, passes, strict=True))
            self._steps.append(_WiredStep(step, wiring, tops, weights))
            self.loss_weight.update(zip(tops, weights, strict=False))
            unread = unread - set(bottoms) | set(message.top)
            overwritable -= {*bottoms, *tops}
            if message.type in OVERWRITABLE and not any(weights):
                overwritable.update(tops)
        self.outputs = sorted(unread) if keep is None else list(keep)
        self.weights = nn.ParameterList(x.tensor for x in parameters.blobs(self.layers_with_blobs))
        self.needs_host = any(x.step.setup.needs_host for x in self._steps)
        self.has_state = any(x.step.setup.has_state for x in self._steps)
        # Each blob is freed after the last layer that uses it.
        self._spent, used_later = list[set[str]](), set(self.outputs)
        for wired in reversed(self._steps):
            self._spent.insert(0, {*dict(wired.bottoms), *wired.tops} - used_later)
            used_later |= self._spent[0]

    def forward(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the weighted sum of the losses, and the blobs to keep."""
        blobs, terms = dict(inputs), []
        for (step, bottoms, tops, weights), spent in zip(self._steps, self._spent, strict=True):
            results = step.run(
                *[blobs[x] if passes else blobs[x].detach() for x, passes in bottoms]
            )
            blobs.update(zip(tops, results, strict=True))
            for result, weight in zip(results, weights, strict=False):
                if weight:
                    terms.append(weight * result.float().sum())
            for name in spent:
                del blobs[name]
        loss = sum(terms[1:], terms[0]) if terms else torch.zeros((), device=self._device)
        return loss, {name: blobs[name] for name in self.outputs}
