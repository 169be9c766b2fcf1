"""Transfer learning for video recognition with scarce training data, exact to Caffe."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vtl.errors import VtlError

if TYPE_CHECKING:
    from vtl.api import FrameFeatures, Recogniser, fit, load
    from vtl.eval.segments import Segment
    from vtl.inference.inputs import ModelInputs
    from vtl.inference.predict import Prediction

__all__ = [
    "FrameFeatures",
    "ModelInputs",
    "Prediction",
    "Recogniser",
    "Segment",
    "VtlError",
    "fit",
    "load",
]


def __getattr__(name: str) -> Any:
    # On first use, so that the command starts without NumPy.
    if name in __all__:
        return getattr(import_module("vtl.eval.segments" if name == "Segment" else "vtl.api"), name)
    raise AttributeError(f"module 'vtl' has no attribute '{name}'")
