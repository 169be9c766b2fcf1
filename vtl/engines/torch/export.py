"""A deploy net with its preprocessing, as ONNX."""

import logging
import warnings

import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vtl.engines.interface import WeightsSource
from vtl.engines.torch.engine import load_net
from vtl.engines.torch.precision import computing
from vtl.formats.prototxt import NetFile
from vtl.formats.transform import GREY_FROM_BGR, Transform


class _Recogniser(nn.Module):
    def __init__(
        self, net: NetFile, weights: WeightsSource, blob: str, transform: Transform, classes: int
    ) -> None:
        super().__init__()
        self.net = load_net(net, weights, blob, torch.device("cpu"))
        for parameter in self.net.parameters():
            parameter.data = parameter.data.contiguous()
        self._entries, self._transform, self._classes = list(net.input_shapes()), transform, classes
        self.mean = nn.Buffer(torch.tensor(transform.mean))

    def forward(self, frames: Tensor, others: list[Tensor]) -> tuple[Tensor, Tensor]:
        bgr = frames.float().permute(0, 3, 1, 2)[:, [2, 1, 0]]
        picture = F.interpolate(bgr, self.mean.shape[1:], mode="bilinear").round()
        if len(self.mean) == 1:
            picture = (picture * torch.tensor(GREY_FROM_BGR)[:, None, None]).sum(1, True).round()
        centred = picture - self.mean
        batch = self._transform.centre(centred) * self._transform.scale
        (scores,) = self.net(dict(zip(self._entries, [batch, *others], strict=True)))[1].values()
        scores = scores.flatten(1)[:, : self._classes]
        return scores, scores.mean(0)


def to_onnx(
    net: NetFile, weights: WeightsSource, blob: str, transform: Transform, classes: int
) -> onnx.ModelProto:
    """From `frames` (count x height x width x RGB bytes) to `frame_scores` and their mean.

    Any further input of the net stays one, of floats, with a row for each frame.
    """
    _, *names = shapes = net.input_shapes()
    others = [torch.zeros(2, *shapes[name][1:]) for name in names]
    example = torch.zeros(2, 37, 41, 3, dtype=torch.uint8)
    logger = logging.getLogger("torch.onnx")
    with warnings.catch_warnings(action="ignore"), computing(torch.device("cpu")) as undo:
        undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        module = _Recogniser(net, weights, blob, transform, classes).eval()
        program = torch.onnx.export(
            module,
            (example, others),
            input_names=["frames", *names],
            output_names=["frame_scores", "video_scores"],
            dynamic_shapes=({0: "count", 1: "height", 2: "width"}, [{0: "count"}] * len(others)),
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    for node in model.graph.node:  # tracebacks, with the paths of this machine
        del node.metadata_props[:]
    return model
