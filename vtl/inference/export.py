"""Writing a model as one ONNX file."""

import json
from pathlib import Path

from vtl.engines.choice import torch_engine
from vtl.files import write_bytes
from vtl.formats.deploy import MOTION
from vtl.inference.model import Model

_FRAMES = "frames: one video's keyframes, as count x height x width x RGB bytes."
_MOTION = (
    "count x {} floats that describe the optical flow in the 3 s around each keyframe. "
    "With zeros, as for a still image, the model goes by appearance alone."
)
_WHERE_FROM = "In Python, vtl.load(MODEL).inputs(VIDEO).onnx gives the inputs for a video."


def export(model: Model, output: Path) -> None:
    """Write the model with its preprocessing and class names."""
    from vtl.engines.torch.export import to_onnx

    model.require_pictures()
    weights, classes = model.weights, model.classes
    with model.scorer(torch_engine(use_gpu=False)) as score:
        score(model.mean[None])  # a model that cannot score is refused, as when predicting
    exported = to_onnx(model.net, weights, model.output, model.transform, len(classes))
    lines, metadata = [_FRAMES], {"classes": json.dumps(classes), "size": str(model.size)}
    if model.sees_motion:
        metadata[MOTION] = _MOTION.format(model.net.input_shapes()[MOTION][1])
        lines.append(f"{MOTION}: {metadata[MOTION]}")
    if model.thresholds:
        metadata["thresholds"] = json.dumps(model.thresholds)
    exported.doc_string = "\n".join([*lines, _WHERE_FROM])
    for key, value in metadata.items():
        exported.metadata_props.add(key=key, value=value)
    write_bytes(output, exported.SerializeToString())
