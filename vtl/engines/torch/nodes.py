"""Layers as pycaffe runs them: each on its own, from its bottom blobs to its top blobs."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from vtl.engines.torch import python_layer
from vtl.engines.torch.blob import Blob, layout_of
from vtl.engines.torch.data.feed import Feed
from vtl.engines.torch.parameters import Parameters
from vtl.engines.torch.step import Step, is_training
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import Layer


class Node:
    """A layer with its blobs. `handle` is what a script sees of it."""

    def __init__(
        self, layer: Layer, bottoms: list[Blob], tops: list[Blob], parameters: Parameters
    ) -> None:
        self.layer, self.bottoms, self.tops, self.parameters = layer, bottoms, tops, parameters
        self.handle = python_layer.Layer()
        self.handle.type = layer.message.type
        self.needs_backward, self.propagate_down = False, [False] * len(bottoms)

    def reshape(self) -> None:
        """Shape the tops for the bottoms."""

    def release(self) -> None:
        """Free whatever the next forward pass will replace."""

    def forward(self) -> None:
        """Compute the tops."""

    def backward(self) -> None:
        """Set the bottoms' gradients, and add to those of the learnable blobs."""


class _Overwritable(torch.autograd.Function):
    """The same memory under a new name, since PyTorch lets nothing overwrite a graph's input."""

    @staticmethod
    def forward(context: object, x: Tensor) -> Tensor:
        """Pass the values on."""
        return x.detach()

    @staticmethod
    def backward(context: object, *gradients: Tensor) -> Tensor:
        """Pass the gradient back."""
        return gradients[0]


class TensorNode(Node):
    """One of the engine's own layers. PyTorch works out its gradients, for this layer alone."""

    def build(self, training: bool) -> None:
        """Make the layer's function and its learnable blobs."""
        shapes = [blob.values.shape for blob in self.bottoms]
        self.step = Step(self.layer, shapes, self.parameters, training)
        if self.step.setup.blobs:
            self.handle.blobs.extend(self.parameters.of(self.layer.message.name))
        self.records = False
        """Whether `forward` prepares for `backward`, which otherwise runs the layer again."""
        self._shapes = shapes, self.step.top_shapes(shapes)
        self._inputs: list[Tensor] | None = None
        self._outputs: Sequence[Tensor] | None = None
        self.reshape()
        constants = self.step.setup.constant_tops
        if constants and self.layer.message.type != "Input":
            for index, values in enumerate(self.step.run()):
                self.tops[index].values.write(values if index in constants else None)
        self._own_tops = [top for top in self.tops if self.bottoms and top not in self.bottoms]
        self._is_idle = bool(constants) and len(constants) == len(self.tops)

    def reshape(self) -> None:
        """Shape the tops for the bottoms. Without bottoms, their shapes are the script's affair."""
        shapes = [blob.values.shape for blob in self.bottoms]
        if shapes != self._shapes[0]:
            self._shapes = shapes, self.step.top_shapes(shapes)
        for top, shape in zip(self.tops, self._shapes[1], strict=True):
            if shapes or not top.values.shape:
                top.values.reshape(shape)

    def release(self) -> None:
        """Free whatever the next forward pass will replace."""
        self._inputs = self._outputs = None
        for top in self._own_tops:
            top.values.tensor = None

    def _run(self, inputs: list[Tensor], records: bool) -> Sequence[Tensor]:
        self._inputs, self._outputs = inputs if self.needs_backward else None, None
        if not records:
            return self.step.run(*inputs)
        self._inputs = [
            x.detach().requires_grad_() if passes else x
            for x, passes in zip(inputs, self.propagate_down, strict=True)
        ]
        with torch.enable_grad():
            may_overwrite = self.step.setup.may_overwrite
            given = [_Overwritable.apply(*self._inputs)] if may_overwrite else self._inputs
            self._outputs = self.step.run(*given)
        return [x.detach() for x in self._outputs]

    def forward(self) -> None:
        """Compute the tops."""
        if self._is_idle:
            return
        device, setup = self.parameters.device, self.step.setup
        for blob in self.handle.blobs:
            blob.values.read(device)
        if self.handle.blobs:
            setup.memo = self.handle.blobs[0].values.memo
        results = self._run([blob.values.read(device) for blob in self.bottoms], self.records)
        for index, result in enumerate(results):
            if index not in setup.constant_tops:
                self.tops[index].values.write(result)
        if setup.has_state:
            for blob in self.handle.blobs:
                blob.values.changed()

    def backward(self) -> None:
        """Set the bottoms' gradients, and add to those of the learnable blobs."""
        device = self.parameters.device
        learning = [x for x in self.handle.blobs if x.tensor.requires_grad]
        if not learning and not any(self.propagate_down):
            return
        for blob in learning:
            blob.values.read(device)
        if self._outputs is None:
            self._run(self._inputs or [x.values.read(device) for x in self.bottoms], records=True)
        assert self._inputs is not None and self._outputs is not None
        outputs, given = [], []
        for output, top in zip(self._outputs, self.tops, strict=True):
            if output.requires_grad and not (gradient := top.gradient).is_blank():
                outputs.append(output)
                given.append(gradient.read(device))
        wanted = [x for x in self._inputs if x.requires_grad] + [x.tensor for x in learning]
        found: Sequence[Tensor | None] = [None] * len(wanted)
        if outputs:
            try:
                found = torch.autograd.grad(outputs, wanted, given, True, allow_unused=True)
            except RuntimeError as error:
                raise self.step.explained(error, [x.shape for x in self._inputs]) from None
        gradients = iter(found)
        for bottom, passes in zip(self.bottoms, self.propagate_down, strict=True):
            if passes:
                bottom.gradient.write(next(gradients))
        for blob, term in zip(learning, gradients, strict=True):
            if term is not None:
                _accumulate(blob, term, given)


def _accumulate(blob: Blob, term: Tensor, others: list[Tensor]) -> None:
    """The solver overwrites the sum, so it gets memory of its own, laid out as the weights are."""
    gradient, layout = blob.gradient, layout_of(term.ndim)
    if not gradient.is_blank():
        term = gradient.read(term.device) + term
    is_borrowed = any(term.data_ptr() == other.data_ptr() for other in others)
    if is_borrowed or not term.is_contiguous(memory_format=layout):
        term = term.clone(memory_format=layout)
    gradient.write(term)


class SplitNode(Node):
    """A Split that Caffe adds by itself. Its tops share the bottom's values, as they do there."""

    def build(self) -> None:
        """Tie the tops to the bottom."""
        for top in self.tops:
            top.values = self.bottoms[0].values

    def backward(self) -> None:
        """Sum the tops' gradients."""
        if self.propagate_down[0]:
            gradients = [top.gradient for top in self.tops]
            terms = [x.read(self.parameters.device) for x in gradients if not x.is_blank()]
            self.bottoms[0].gradient.write(reduce(torch.add, terms) if terms else None)


class FeedNode(Node):
    """A layer that reads data."""

    def build(self, feed: Feed) -> None:
        """Take over an open feed."""
        self.feed = feed
        self.seek(0)
        for top, shape in zip(self.tops, feed.shapes.values(), strict=True):
            top.reshape(*shape)

    def seek(self, batch: int) -> None:
        """Go on from this batch."""
        self._batches = self.feed.batches(batch)

    def forward(self) -> None:
        """Put the next batch into the tops."""
        try:
            tops = self.feed.tops(next(self._batches))
        except VtlError as error:
            self.seek(0)
            raise self.layer.error(str(error)) from None
        for top, values in zip(self.tops, tops.values(), strict=True):
            top.values.write(values)


class PythonNode(Node):
    """A layer that the user wrote, which works on the blobs' arrays."""

    def build(self, training: bool) -> None:
        """Make the user's object, and set it up."""
        message, self.handle = self.layer.message, python_layer.make_layer(self.layer)
        self.handle.phase = pb.TRAIN if is_training(message, training) else pb.TEST
        self.handle.setup(self.bottoms, self.tops)
        self.reshape()
        try:
            for index, blob in enumerate(self.handle.blobs):
                self.parameters.adopt(message, index, blob)
        except VtlError as error:
            raise self.layer.error(str(error)) from None

    def reshape(self) -> None:
        """Let the user's object shape the tops."""
        self.handle.reshape(self.bottoms, self.tops)

    def forward(self) -> None:
        """Let the user's object shape the tops and compute them."""
        self.reshape()
        self.handle.forward(self.bottoms, self.tops)

    def backward(self) -> None:
        """Let the user's object set the gradients."""
        self.handle.backward(self.tops, self.propagate_down, self.bottoms)
