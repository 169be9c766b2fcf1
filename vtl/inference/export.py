"""Writing a model as one ONNX file."""

import json
from pathlib import Path

from vtl.engines.choice import torch_engine
from vtl.files import write_bytes
from vtl.inference.model import Model


def export(model: Model, output: Path) -> None:
    """Write the model with its preprocessing and class names."""
    from vtl.engines.torch.export import to_onnx

    model.require_pictures()
    weights, classes = model.weights, model.classes
    with model.scorer(torch_engine(use_gpu=False)) as score:
        score(model.mean[None])  # a model that cannot score is refused, as when predicting
    exported = to_onnx(model.net, weights, model.output, model.transform, len(classes))
    exported.doc_string = "frames: one video's keyframes, as count x height x width x RGB bytes."
    for key, value in (("classes", json.dumps(classes)), ("size", str(model.size))):
        exported.metadata_props.add(key=key, value=value)
    write_bytes(output, exported.SerializeToString())
