"""Nets with a second input."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from vtl.engines.torch.export import to_onnx
from vtl.errors import VtlError
from vtl.formats.prototxt import parse_net
from vtl.formats.transform import Transform
from vtl.formats.weights import write_weights

NET = parse_net(
    """
layer { name: "data" type: "Input" top: "data" top: "motion"
  input_param { shape { dim: 1 dim: 3 dim: 2 dim: 2 } shape { dim: 1 dim: 5 } } }
layer { name: "flat" type: "Flatten" bottom: "data" top: "flat" }
layer { name: "both" type: "Concat" bottom: "flat" bottom: "motion" top: "both" }
layer { name: "fc" type: "InnerProduct" bottom: "both" top: "prob"
  inner_product_param { num_output: 4 bias_term: false } }
""",
    Path("net"),
)
RNG = np.random.default_rng(0)
FRAMES = RNG.integers(0, 256, (3, 2, 2, 3), np.uint8)
DATA = np.float32(FRAMES[..., ::-1].transpose(0, 3, 1, 2))
MOTION, MATRIX = np.float32(RNG.normal(0, 99, (3, 5))), np.float32(RNG.normal(0, 1, (4, 17)))
EXPECTED = np.hstack([DATA.reshape(3, -1), MOTION]) @ MATRIX.T
WEIGHTS = Path("net.caffemodel")


def test_a_scorer_takes_an_array_for_each_input(engine):
    write_weights(WEIGHTS, {"fc": [MATRIX]})
    with engine.scorer(NET, WEIGHTS) as score:
        assert score(DATA, MOTION) == pytest.approx(EXPECTED, abs=1e-3)
        with pytest.raises(VtlError, match=r"inputs \['data', 'motion'\], and was given 1"):
            score(DATA)
        with pytest.raises(VtlError, match=r"batches of \[3, 2\]"):
            score(DATA, MOTION[:2])
    with engine.scorer(NET, WEIGHTS, "flat") as score:
        assert np.array_equal(score(DATA), DATA.reshape(3, -1))


def test_onnx_passes_a_second_input_through():
    write_weights(WEIGHTS, {"fc": [MATRIX]})
    model = to_onnx(NET, WEIGHTS, "prob", Transform((3, 2, 2)), 4)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for count in (1, 3):
        frames, _ = session.run(None, {"frames": FRAMES[:count], "motion": MOTION[:count]})
        assert frames == pytest.approx(EXPECTED[:count], abs=1e-3)
