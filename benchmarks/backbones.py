"""Each backbone on frames of 224 pixels, against the same architecture in timm."""

import copy
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import Row
from vtl.engines.choice import torch_engine
from vtl.formats.deploy import input_layer
from vtl.formats.prototxt import parse_net
from vtl.formats.weights import Floats
from vtl.system import reuse_freed_memory
from vtl.zoo.backbones import add_backbone
from vtl.zoo.builder import Builder
from vtl.zoo.published import published_weights

_SIDE, _BATCH, _TURNS = 224, 6, 4
_IN_TIMM = {
    "resnet18": ("resnet18", {}),
    "resnet50": ("resnet50", {}),
    "convnext": ("convnext_tiny", {}),
    "dinov2": ("vit_small_patch14_dinov2", {"img_size": _SIDE}),
    "siglip": ("vit_base_patch16_siglip_224", {}),
}
Call = Callable[[], object]


def _timm_calls(backbone: str, frames: Floats, precision: str) -> dict[str, Call]:
    """Eager, with random weights. A convolutional net is tried in both memory layouts."""
    try:
        import timm
    except ImportError:
        sys.exit("this benchmark's peer is timm; run: pip install -e '.[benchmarks]'")
    name, options = _IN_TIMM[backbone]
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    model = timm.create_model(name, num_classes=0, **options).eval().to(dtype)
    batch = torch.from_numpy(frames).to(dtype)
    calls = {"plain": partial(model, batch)}
    if not name.startswith("vit"):
        other = copy.deepcopy(model).to(memory_format=torch.channels_last)
        calls["channels last"] = partial(other, batch.contiguous(memory_format=torch.channels_last))
    return {f"timm {precision} {layout}": torch.inference_mode()(x) for layout, x in calls.items()}


def _frames_a_second(calls: Mapping[str, Call]) -> dict[str, float]:
    """The best of several turns each, taken in rotation, by processor time."""
    rates = dict.fromkeys(calls, 0.0)
    for _ in range(_TURNS):
        for name, call in calls.items():
            began = time.process_time()
            call()
            rates[name] = max(rates[name], _BATCH / (time.process_time() - began))
    return rates


def _rows_of(backbone: str) -> Iterator[Row]:
    engine, builder = torch_engine(use_gpu=False), Builder(_SIDE, frozen=True)
    add_backbone(builder, backbone)
    shape = (_BATCH, 3, _SIDE, _SIDE)
    net = parse_net(input_layer({"data": shape}) + builder.text(), Path(backbone))
    frames = np.random.default_rng(0).standard_normal(shape, np.float32)
    precisions, calls = engine.scoring_precisions()[::-1], dict[str, Call]()
    with ExitStack() as stack:
        for precision in precisions:
            scorer = engine.scorer(net, published_weights(backbone), "features", precision)
            calls[precision] = partial(stack.enter_context(scorer), 58 * frames)
            calls |= _timm_calls(backbone, frames, precision)
        rates = _frames_a_second(calls)
    for index, ours in enumerate(precisions):
        for peer in (f"timm {x}" for x in precisions[: index + 1]):
            best = max(rate for name, rate in rates.items() if name.startswith(peer))
            yield Row(f"{backbone}, {ours}", "frames/s", rates[ours], None, peer, best)


def rows() -> Iterator[Row]:
    reuse_freed_memory()  # as the command does; here it serves both sides
    for backbone in _IN_TIMM:
        yield from _rows_of(backbone)
