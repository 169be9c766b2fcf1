"""A prototxt's layers as one PyTorch module, which keeps no blob longer than it is needed."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count

import torch
from torch import Tensor, nn

from vtl.engines.torch.graph import Graph, WiredStep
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
        self.processes, steps, numbers = processes, list[WiredStep](), count()
        self._inputs = {name: next(numbers) for name in inputs}
        values = dict(self._inputs)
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
            check_weights(layer, len(step.setup.blobs), self.layers_with_blobs)
            if step.setup.blobs:
                self.layers_with_blobs.append(message.name)
            passes, weights = message.propagate_down or [True] * len(bottoms), loss_weights(message)
            step.setup.may_overwrite = bottoms == tops and set(tops) <= overwritable and all(passes)
            read, written = [values[x] for x in bottoms], [next(numbers) for _ in tops]
            values.update(zip(tops, written, strict=True))
            steps.append(WiredStep(step, kind_of(message), read, list(passes), written, weights))
            self.loss_weight.update(zip(tops, weights, strict=False))
            unread = unread - set(bottoms) | set(message.top)
            overwritable -= {*bottoms, *tops}
            if message.type in OVERWRITABLE and not any(weights):
                overwritable.update(tops)
        self.outputs = sorted(unread) if keep is None else list(keep)
        self.weights = nn.ParameterList(x.tensor for x in parameters.blobs(self.layers_with_blobs))
        self.needs_host = any(x.step.setup.needs_host for x in steps)
        self.has_state = any(x.step.setup.has_state for x in steps)
        self._kept = {name: values[name] for name in self.outputs}
        self.graph = Graph(steps, self._kept.values())
        self._spent = self.graph.spent()

    def rewrite(self, change: Callable[[Graph], Graph]) -> None:
        """Replace the steps by others that compute the same."""
        self.graph = change(self.graph)
        self._spent = self.graph.spent()

    def forward(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the weighted sum of the losses, and the blobs to keep."""
        values, terms = {self._inputs[name]: x for name, x in inputs.items()}, []
        for wired, spent in zip(self.graph.steps, self._spent, strict=True):
            bottoms = zip(wired.bottoms, wired.passes_gradient, strict=True)
            results = wired.step.run(
                *[values[x] if passes else values[x].detach() for x, passes in bottoms]
            )
            values.update(zip(wired.tops, results, strict=True))
            for result, weight in zip(results, wired.loss_weights, strict=False):
                if weight:
                    terms.append(weight * result.float().sum())
            for number in spent:
                del values[number]
        loss = sum(terms[1:], terms[0]) if terms else torch.zeros((), device=self._device)
        return loss, {name: values[number] for name, number in self._kept.items()}
