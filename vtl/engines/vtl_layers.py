"""The `Python` layers that come with vtl: how a prototxt names them, and where their module is."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vtl.errors import VtlError
from vtl.files import fingerprint, write_bytes
from vtl.formats import caffe_pb2 as pb

MODULE = "vtl_layers"
SOURCE = Path(__file__).parent / "caffe" / "python" / f"{MODULE}.py"
_DEFAULTS: dict[str, dict[str, Any]] = {
    "LayerNorm": {"eps": 1e-6},
    "GELU": {"approximate": "none"},
    "PatchTokens": {"grid": 0, "class_token": 0},
    "SelectToken": {"index": 0},
    "Attention": {"heads": 1},
    "AttentionPool": {"heads": 1},
}


def kind_of(layer: pb.LayerParameter) -> str:
    """The name of a layer's class if it is one of these, and otherwise its type."""
    p = layer.python_param
    is_ours = layer.type == "Python" and p.module == MODULE and p.layer in _DEFAULTS
    return p.layer if is_ours else layer.type


def python_param(kind: str, **settings: object) -> pb.PythonParameter:
    """Name one of these layers, with its settings."""
    text = " ".join(f"{key}={value}" for key, value in settings.items())
    return pb.PythonParameter(module=MODULE, layer=kind, param_str=text or None)


def settings_of(layer: pb.LayerParameter) -> dict[str, Any]:
    """Read the `param_str` of one of these layers."""
    kind = layer.python_param.layer
    settings = dict(_DEFAULTS[kind])
    for pair in layer.python_param.param_str.split():
        key, _, value = pair.partition("=")
        try:
            settings[key] = type(settings[key])(value)
        except (KeyError, ValueError):
            example = python_param(kind, **_DEFAULTS[kind]).param_str
            raise VtlError(f"cannot read '{pair}'; write its param_str like '{example}'") from None
    return settings


def is_needed(layers: Iterable[pb.LayerParameter]) -> bool:
    """Whether any layer of a net is one of these."""
    return any(kind_of(layer) != layer.type for layer in layers)


def copy_module(layers: Iterable[pb.LayerParameter], folder: Path) -> None:
    """Put the module in a folder, for stock Caffe, if any of these layers needs it."""
    if is_needed(layers):
        write_bytes(folder / SOURCE.name, SOURCE.read_bytes())


def fingerprint_other_modules(layers: Iterable[pb.LayerParameter]) -> str | None:
    """Changes with the code of a user's own Python layers, but not with whole lines of comment."""
    code = []
    for name in sorted({x.python_param.module for x in layers if kind_of(x) == "Python"}):
        stems = (Path(folder, *name.split(".")) for folder in sys.path)
        paths = (x for stem in stems for x in (stem / "__init__.py", Path(f"{stem}.py")))
        if (path := next(filter(Path.is_file, paths), None)) is None:
            return None
        lines = map(str.rstrip, path.read_text("utf-8", "replace").splitlines())
        code += [line for line in lines if line and not line.lstrip().startswith("#")]
    return fingerprint(code) if code else None
