"""Layers that users write in Python, and how one is found."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch

from vtl.engines.torch.blob import Blob
from vtl.engines.torch.parameters import Learnable
from vtl.formats import prototxt
from vtl.workspace import ModelFolder


class BlobList(list[Learnable]):
    """A layer's learnable blobs."""

    def add_blob(self, *shape: int) -> None:
        """Give a Python layer one more learnable blob, of zeros. Call this in its `setup`."""
        self.append(Learnable(torch.zeros(shape, dtype=torch.float32), start=None, fixed=False))


class Layer:
    """A layer of a net. Subclass it, and name the class in a `Python` layer's `python_param`."""

    type = "Python"
    blobs: BlobList
    param_str: str
    phase: int

    def __init__(self, settings: Any = None) -> None:
        self.blobs = BlobList()

    def setup(self, bottom: list[Blob], top: list[Blob]) -> None:
        """Check the bottoms and read `param_str`. This is called once."""

    def reshape(self, bottom: list[Blob], top: list[Blob]) -> None:
        """Shape the tops. This is called before each forward pass."""

    def forward(self, bottom: list[Blob], top: list[Blob]) -> None:
        """Write the tops' `data`."""
        raise NotImplementedError(f"{self.__class__.__name__} has no forward method")

    def backward(self, top: list[Blob], propagate_down: list[bool], bottom: list[Blob]) -> None:
        """Write the `diff` of each bottom for which `propagate_down` is true."""
        raise NotImplementedError(f"{self.__class__.__name__} has no backward method")


def _model_folder_of(module: ModuleSpec) -> Path | None:
    """A model may come from anyone, so code that lies among its files is never run."""
    places = [module.origin] if module.has_location else module.submodule_search_locations or []
    for place in filter(None, places):
        for path in (Path(place).absolute(), Path(place).resolve()):
            for folder in map(ModelFolder, (path, *path.parents)):
                if folder.weights.is_file() and folder.run.is_file():
                    return folder.path
    return None


def make_layer(layer: prototxt.Layer) -> Layer:
    """Make an instance of the class that a `Python` layer names, from the user's own path."""
    p = layer.message.python_param
    if not p.layer or not p.module or p.module.startswith("."):
        raise layer.error("needs a python_param with a module and a layer")
    if "caffe" not in sys.modules:
        # By name, as it is the user's module, above both of us, that will `import caffe`.
        import_module("vtl.caffe").install()
    for name in accumulate(p.module.split("."), lambda package, part: f"{package}.{part}"):
        try:
            found = (
                getattr(sys.modules[name], "__spec__", None)
                if name in sys.modules
                else find_spec(name)
            )
        except ModuleNotFoundError as error:
            raise layer.error(f"cannot import '{p.module}': {error}") from None
        if found is None and name not in sys.modules:
            raise layer.error(f"there is no module '{name}'; add its folder to PYTHONPATH")
        if found and (folder := _model_folder_of(found)):
            advice = "If you trust it, copy it to a folder of your own on PYTHONPATH."
            raise layer.error(f"'{name}' is not imported from the model in {folder}. {advice}")
    kind = getattr(import_module(p.module), p.layer, None)
    if not isinstance(kind, type) or not issubclass(kind, Layer):
        raise layer.error(f"'{p.module}' has no subclass of caffe.Layer named '{p.layer}'")
    instance = kind(layer.message)
    vars(instance).setdefault("blobs", BlobList())  # its __init__ may not have called ours
    instance.param_str = p.param_str
    return instance
