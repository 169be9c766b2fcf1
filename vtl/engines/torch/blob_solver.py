"""The solver that scripts and Python layers need: its nets keep every blob and gradient."""

from collections.abc import Callable, Mapping, Sequence

import torch

from vtl.engines.interface import Training
from vtl.engines.torch.blob import Blob
from vtl.engines.torch.blob_net import BlobNet
from vtl.engines.torch.distributed import ProcessGroup
from vtl.engines.torch.nodes import FeedNode
from vtl.engines.torch.solver import Result, Solver
from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import NetFile


class BlobSolver(Solver):
    """Runs its nets a layer at a time, in one process."""

    def __init__(self, training: Training, device: torch.device) -> None:
        super().__init__(training, device, ProcessGroup())
        self.on_start: list[Callable[[], object]] = []
        self.on_gradients_ready: list[Callable[[], object]] = []
        for net in self.nets:
            net.prepare()
        if self.settings.debug_info:
            self.nets[0].hooks = {
                "after_forward": [lambda index: self._log_sizes(index, forward=True)],
                "after_backward": [lambda index: self._log_sizes(index, forward=False)],
            }

    def _build(
        self, nets: list[tuple[NetFile, pb.NetState]]
    ) -> tuple[list[str], Sequence[Mapping[str, float]]]:
        self.files = [file for file, _ in nets]
        self.nets = [BlobNet.of(file, state, self.parameters) for file, state in nets]
        return self.nets[0].layers_with_blobs, [net.loss_weight for net in self.nets]

    def _forward(self, net: int) -> Result:
        self.nets[net].forward()
        return self.nets[net].loss(), self.nets[net].output_values()

    def _learn(self) -> Result:
        net, losses = self.nets[0], []
        net.clear_param_diffs()
        for callback in self.on_start:
            callback()
        for _ in range(self.settings.iter_size):
            net.release_gradients()
            net.forward()
            if self.settings.display:
                losses.append(net.loss())
            net.backward()
        for callback in self.on_gradients_ready:
            callback()
        self.update()
        return torch.stack(losses).mean() if losses else torch.zeros(()), net.output_values()

    def update(self) -> None:
        """Move the weights by their gradients. As in Caffe, each `diff` then holds that move."""
        optimizer, device, gradients = self.optimizer, self.parameters.device, []
        for blob, history in zip(optimizer.blobs, optimizer.first_history, strict=True):
            blob.values.read(device)
            gradient = blob.gradient.read(device)
            gradients.append(gradient.clone() if gradient is history else gradient)
        for blob, move in zip(optimizer.blobs, optimizer.apply(gradients), strict=True):
            blob.values.changed()
            blob.gradient.write(move)

    def _seek(self, batch: int) -> None:
        for node in self.nets[0].nodes:
            if isinstance(node, FeedNode):
                node.seek(batch)

    def close(self) -> None:
        """Stop reading data."""
        for net in self.nets:
            net.close()

    def _log_sizes(self, index: int, forward: bool) -> None:
        """Write `debug_info`: the mean size of what a layer has just computed."""
        node = self.nets[0].nodes[index]
        if not self.is_due(self.settings.display) or not (forward or node.needs_backward):
            return
        message, blobs = node.layer.message, list[tuple[str, Blob]]()
        if forward:
            blobs += [(f"top blob {x}", y) for x, y in zip(message.top, node.tops, strict=False)]
        else:
            bottoms = zip(message.bottom, node.bottoms, node.propagate_down, strict=True)
            blobs += [(f"bottom blob {name}", blob) for name, blob, passes in bottoms if passes]
        blobs += [(f"param blob {number}", x) for number, x in enumerate(node.handle.blobs)]
        way, part = ("Forward", "data") if forward else ("Backward", "diff")
        for name, blob in blobs:
            values = (blob.values if forward else blob.gradient).read(self.parameters.device)
            size = float(values.detach().abs().mean())
            self.log(f"    [{way}] Layer {message.name}, {name} {part}: {size:g}")
