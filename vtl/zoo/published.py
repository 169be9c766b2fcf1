"""Turning a backbone's published weights into a `.caffemodel`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl import workspace
from vtl.console import say
from vtl.errors import VtlError
from vtl.files import fingerprint_file
from vtl.formats.weights import Weights, view_weights, write_weights
from vtl.zoo.architectures import BACKBONES
from vtl.zoo.backbones import add_backbone
from vtl.zoo.builder import Builder, Published

_FILE = "model.safetensors"


class Tensors:
    """The tensors of an open file, each read when it is asked for."""

    def __init__(self, file: Any) -> None:
        self._file, self._names = file, set(file.keys())

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.asarray(self._file.get_tensor(self._known(name)))

    def rows(self, name: str, indices: Iterable[int]) -> NDArray[Any]:
        """Read only some rows of a matrix."""
        matrix = self._file.get_slice(self._known(name))
        return np.concatenate([matrix[index : index + 1] for index in indices])

    def _known(self, name: str) -> str:
        if name not in self._names:
            raise KeyError(name)
        return name


@contextmanager
def reading(net: str, file: Path) -> Iterator[Tensors]:
    """Open a published model's `.safetensors` file, and explain what goes wrong in reading it."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(file, "numpy") as opened:
            yield Tensors(opened)
    except (SafetensorError, TypeError, ValueError) as error:
        raise VtlError(f"{file}: cut off, or not a .safetensors file ({error})") from None
    except KeyError as error:
        raise VtlError(f"{file}: has no tensor {error}, so it is not {BACKBONES[net]}") from None


def blobs_from(model: Published, net: Builder) -> Weights:
    """The blobs of each layer of a net, made from a published model's tensors."""
    return {
        layer: [np.ascontiguousarray(blob, np.float32) for blob in origin(model)]
        for layer, origin in net.origins.items()
    }


def convert(net: str, file: Path) -> Weights:
    """Read a published `.safetensors` file as the blobs of our layers."""
    if net not in BACKBONES:
        raise VtlError(f"{file}: only {', '.join(BACKBONES)} start from .safetensors files")
    builder = Builder(224, frozen=True)
    add_backbone(builder, net)
    with reading(net, file) as model:
        return blobs_from(model, builder)


def download(net: str, name: str = _FILE) -> Path:
    """Fetch a file of a backbone from the Hugging Face hub, unless it is cached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(BACKBONES[net], name), str):
        return Path(cached)
    say(f"Downloading {name} of {BACKBONES[net]} from the Hugging Face hub")
    try:
        return Path(hf_hub_download(BACKBONES[net], name))
    except Exception as error:  # the hub's client passes on the errors of whatever it uses
        raise VtlError(
            f"could not download {BACKBONES[net]} ({type(error).__name__}); "
            f"fetch its {name} another way and pass it with --weights"
        ) from None


def published_weights(net: str, own_copy: Path | None = None) -> Path:
    """The backbone's `.caffemodel`, made on first use from the hub's file or from the user's."""
    path = workspace.backbone_weights(net)
    if own_copy:
        path = path.with_stem(f"{net}-{fingerprint_file(own_copy)[:12]}")
    if not path.exists():
        if net not in BACKBONES:
            raise VtlError(
                f"{path} is not there. For caffenet, put your copy of BVLC's "
                "bvlc_reference_caffenet.caffemodel there, or pass it with --weights"
            )
        file = own_copy or download(net)
        weights = view_weights(file) if file.suffix == ".caffemodel" else convert(net, file)
        write_weights(path, weights)
    return path
