"""A net as Caffe keeps it: every blob stays, and any range of layers runs forward or back."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Self

import torch
from torch import Tensor

from vtl.engines.torch.blob import Blob, SyncedArray
from vtl.engines.torch.data.opening import open_feed
from vtl.engines.torch.nodes import FeedNode, Node, PythonNode, SplitNode, TensorNode
from vtl.engines.torch.parameters import Parameters
from vtl.engines.torch.splits import with_splits
from vtl.engines.torch.step import FEEDS, OVERWRITABLE, check_type, check_weights, tops_of
from vtl.engines.vtl_layers import kind_of
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import loss_weights
from vtl.formats.prototxt import Layer, NetFile

Hook = Callable[[int], object]
_LARGE = 1 << 16


class BlobNet:
    """The layers of one phase, with their blobs. Call `prepare` once the weights are in place."""

    def __init__(
        self,
        layers: Sequence[Layer],
        parameters: Parameters,
        training: bool,
        force_backward: bool = False,
        beside_script: bool = False,
    ) -> None:
        self.parameters, self._training, self._force_backward = parameters, training, force_backward
        self._beside_script = beside_script
        self.nodes: list[Node] = []
        self.blobs: dict[str, Blob] = {}
        self.loss_weight: dict[str, float] = {}
        self.layers_with_blobs: list[str] = []
        self.hooks: dict[str, list[Hook]] = {}
        """By "before_forward", "after_backward" and so on. Each is given the layer's number."""
        self._losses: list[tuple[int, Blob, float]] = []
        self._open = ExitStack()
        self.close = weakref.finalize(self, self._open.close)
        for layer in layers:
            check_type(layer)
        unread = set[str]()
        for layer in with_splits(layers):
            self._add(layer)
            unread = unread - set(layer.message.bottom) | set(layer.message.top)
        self.outputs = sorted(unread)
        self.inputs = [top for x in layers if x.message.type == "Input" for top in x.message.top]

    @classmethod
    def of(cls, file: NetFile, state: pb.NetState, parameters: Parameters) -> Self:
        """Build the layers of a file that a state, with its phase, includes."""
        layers, training = file.in_phase(state.phase, state), state.phase == pb.TRAIN
        return cls(layers, parameters, training, file.message.force_backward, beside_script=True)

    def _add(self, layer: Layer) -> None:
        message, tops = layer.message, []
        bottoms = [self.blobs[name] for name in message.bottom]
        for name, weight in zip(tops_of(message), loss_weights(message), strict=False):
            if name not in message.bottom:
                self.blobs[name] = Blob(SyncedArray(()))
            tops.append(self.blobs[name])
            self.loss_weight[name] = weight
            if weight:
                tops[-1].count_as_loss(weight)
                self._losses.append((len(self.nodes), tops[-1], weight))
        node: Node
        if message.type in FEEDS:
            seed = self.parameters.seed + sum(isinstance(x, FeedNode) for x in self.nodes)
            device = self.parameters.device
            feed = open_feed(layer, self._training, device, seed, None, self._beside_script)
            node = FeedNode(layer, bottoms, tops, self.parameters)
            node.build(self._open.enter_context(closing(feed)))
        elif message.type == "Split" and not layer.text:
            node = SplitNode(layer, bottoms, tops, self.parameters)
            node.build()
        else:
            kind = PythonNode if kind_of(message) == "Python" else TensorNode
            node = kind(layer, bottoms, tops, self.parameters)
            node.build(self._training)
        check_weights(layer, len(node.handle.blobs), self.layers_with_blobs)
        if node.handle.blobs:
            self.layers_with_blobs.append(message.name)
        self.nodes.append(node)

    def _find_needed_gradients(self) -> None:
        """As in Caffe, a gradient is computed only on the way from a loss to something learned."""
        above_learned = set[Blob]()
        for node in self.nodes:
            has_gradient = [blob in above_learned for blob in node.bottoms]
            node.propagate_down = list(node.layer.message.propagate_down) or has_gradient
            learns = any(blob.spec.lr_mult for blob in node.handle.blobs)
            node.needs_backward = learns or any(has_gradient)
            if node.needs_backward:
                above_learned.update(node.tops)
        under_loss, cut_off = {blob for _, blob, _ in self._losses}, set[Blob]()
        for node in reversed(self.nodes):
            leads_to_loss = not under_loss.isdisjoint(node.tops)
            if not leads_to_loss or (node.needs_backward and cut_off.issuperset(node.tops)):
                node.needs_backward, node.propagate_down = False, [False] * len(node.bottoms)
            if leads_to_loss:
                under_loss.update(node.bottoms)
            bottoms = zip(node.bottoms, node.propagate_down, strict=True)
            cut_off.update(blob for blob, passes in bottoms if not passes)

    def prepare(self) -> None:
        """Decide which gradients are needed, and which layers may overwrite their bottoms."""
        self._find_needed_gradients()
        overwritable = set[Blob]()
        for node in self.nodes:
            if self._force_backward:
                node.needs_backward, node.propagate_down = True, [True] * len(node.bottoms)
                for blob in node.handle.blobs:
                    blob.tensor.requires_grad_(not blob.is_fixed)
            if isinstance(node, TensorNode):
                setup = node.step.setup
                is_expected = self._training or self._force_backward or setup.has_state
                node.records = node.needs_backward and is_expected
                in_place = node.bottoms == node.tops and overwritable.issuperset(node.tops)
                # A ReLU finds its gradient from its top, and on large blobs that saves much memory.
                is_large_relu = node.layer.message.type == "ReLU" and node.tops[0].count > _LARGE
                setup.may_overwrite = in_place and (is_large_relu or not node.needs_backward)
            overwritable.difference_update(node.tops)
            if node.layer.message.type in OVERWRITABLE:
                overwritable.update(node.tops)

    def _call_hooks(self, moment: str, index: int) -> None:
        for hook in self.hooks.get(moment, ()):
            hook(index)

    def reshape(self) -> None:
        """Bring every blob's shape into line with the inputs'."""
        for node in self.nodes:
            node.reshape()

    def forward(self, start: int = 0, end: int | None = None) -> None:
        """Run the layers from number `start` to number `end`, both included."""
        indices = range(start, len(self.nodes) if end is None else end + 1)
        if not self.hooks:  # memory that is freed all at once is reused, and not left in scraps
            for index in indices:
                self.nodes[index].release()
        with torch.no_grad():
            for index in indices:
                if self.hooks:
                    self._call_hooks("before_forward", index)
                self.nodes[index].forward()
                if self.hooks:
                    self._call_hooks("after_forward", index)

    def backward(self, start: int | None = None, end: int = 0) -> None:
        """Run the layers backwards from number `start` down to number `end`, both included."""
        with torch.no_grad():
            for index in range(len(self.nodes) - 1 if start is None else start, end - 1, -1):
                if self.hooks:
                    self._call_hooks("before_backward", index)
                if self.nodes[index].needs_backward:
                    self.nodes[index].backward()
                if self.hooks:
                    self._call_hooks("after_backward", index)

    def loss(self, start: int = 0, end: int | None = None) -> Tensor:
        """Return the weighted sum of the losses that a range of layers last gave."""
        device, last = self.parameters.device, len(self.nodes) if end is None else end
        terms = [
            weight * blob.values.read(device).sum()
            for index, blob, weight in self._losses
            if start <= index <= last
        ]
        return sum(terms[1:], terms[0]) if terms else torch.zeros(())

    def output_values(self) -> dict[str, Tensor]:
        """Return the blobs that no layer reads."""
        return {name: self.blobs[name].values.read(self.parameters.device) for name in self.outputs}

    def release_gradients(self) -> None:
        """Free the blobs' gradients that a whole backward pass, about to follow, will replace."""
        for node in self.nodes:
            if node.needs_backward and not isinstance(node, PythonNode) and not self.hooks:
                for blob, passes in zip(node.bottoms, node.propagate_down, strict=True):
                    if passes and blob not in node.tops:
                        blob.gradient.tensor = None

    def clear_param_diffs(self) -> None:
        """Zero the learnable blobs' gradients, to which each backward pass adds."""
        for node in self.nodes:
            for blob in node.handle.blobs:
                blob.gradient.write(None)
