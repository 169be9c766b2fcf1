"""The fastest solver: each net is one PyTorch module, from stored bytes to the loss."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing

import torch

from vtl.engines.interface import Training
from vtl.engines.torch.cuda_graph import Batch, ForwardPass, TrainingStep
from vtl.engines.torch.data.arrays import FeatureFeed
from vtl.engines.torch.data.feed import Feed, Share
from vtl.engines.torch.data.opening import open_feed
from vtl.engines.torch.distributed import ProcessGroup
from vtl.engines.torch.imitations import fuse_imitations
from vtl.engines.torch.net import Net
from vtl.engines.torch.solver import Result, Solver
from vtl.engines.torch.step import FEEDS, check_wiring
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import leading_to
from vtl.formats.prototxt import NetFile


class GraphSolver(Solver):
    """Keeps no blob for a script to see, so a step can be one CUDA graph or be compiled."""

    def __init__(
        self, training: Training, device: torch.device, group: ProcessGroup, cleanup: ExitStack
    ) -> None:
        self._cleanup = cleanup
        super().__init__(training, device, group)
        for forward in self._passes:
            forward.net.rewrite(fuse_imitations)
        if device.type == "cuda" or training.compile:
            # Graphs and compiled nets draw from PyTorch's own generator, which is then put back.
            cleanup.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
            self.parameters.generator = None
        steps = self.settings.max_iter - self.iteration
        self._step = TrainingStep(self._passes[0], self.optimizer, training, steps)

    def _build(
        self, nets: list[tuple[NetFile, pb.NetState]]
    ) -> tuple[list[str], Sequence[Mapping[str, float]]]:
        self._passes = [self._pass(*net, is_first=not index) for index, net in enumerate(nets)]
        self._batches = [_batches(forward, 0) for forward in self._passes]
        return self._passes[0].net.layers_with_blobs, [x.net.loss_weight for x in self._passes]

    def _pass(self, file: NetFile, state: pb.NetState, is_first: bool) -> ForwardPass:
        group, parameters, training = self._group, self.parameters, state.phase == pb.TRAIN
        share = Share(group.rank, group.size, group.local_size) if is_first else Share()
        layers = file.in_phase(state.phase, state)
        sources = [layer for layer in layers if layer.message.type in FEEDS]
        features = self.training.features if is_first and group.size == 1 else None
        feeds: list[Feed] = []
        inputs: dict[str, Sequence[int]] = {}
        for index, layer in enumerate(sources):
            check_wiring(layer, inputs)
            if layer.message.type == "MemoryData":
                raise layer.error("only a script can give MemoryData its data; see `vtl python`")
            if features and index == 0:
                feed: Feed = FeatureFeed(
                    layer.message, features.blob, features.path, parameters.device
                )
            else:
                feed = open_feed(layer, training, parameters.device, parameters.seed + index, share)
            feeds.append(self._cleanup.enter_context(closing(feed)))
            inputs |= feed.shapes
        if features:
            skipped = leading_to(layers, [features.blob])
            # Their blobs still go into every snapshot.
            picture = {sources[0].message.top[0]: (1, *features.input_shape)}
            frozen = Net(skipped, picture, parameters, training).layers_with_blobs
            unmade = {top for layer in skipped for top in layer.message.top} - {features.blob}
            unmade -= set(sources[0].message.top[1:])
            layers = [x for x in layers if x not in skipped and not unmade & set(x.message.bottom)]
        net = Net(layers, inputs, parameters, training, share.processes)
        if features:
            net.layers_with_blobs[:0] = frozen
        return ForwardPass(feeds, net, parameters.device, self.training.precision)

    @torch.no_grad()
    def _forward(self, net: int) -> Result:
        result: Result = self._passes[net](self._batches[net]())
        return result

    @torch.enable_grad()
    def _learn(self) -> Result:
        return self._step(self._batches[0])

    def _seek(self, batch: int) -> None:
        self._batches[0] = _batches(self._passes[0], batch)


def _batches(forward: ForwardPass, first: int) -> Callable[[], Batch]:
    streams = [feed.batches(first) for feed in forward.feeds]
    return lambda: [next(stream) for stream in streams]
