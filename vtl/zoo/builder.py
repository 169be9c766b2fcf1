"""A few helpers that let a net be written the way a paper describes it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from google.protobuf.message import Message
from numpy.typing import NDArray

from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import render_layer


class Published(Protocol):
    """The tensors of a published model, by name."""

    def __getitem__(self, name: str, /) -> NDArray[Any]: ...


Origin = Callable[[Published], Sequence[NDArray[Any]]]
"""Makes a layer's blobs from the tensors of a published model."""


def gaussian(std: float) -> pb.FillerParameter:
    """A filler that draws from a normal distribution."""
    return pb.FillerParameter(type="gaussian", std=std)


def constant(value: float) -> pb.FillerParameter:
    """A filler that sets one value."""
    return pb.FillerParameter(type="constant", value=value)


def learning(blobs: int, rate: float = 1) -> list[pb.ParamSpec]:
    """Weights, then a bias at twice the rate without decay. A rate of 0 freezes them all."""
    weights = pb.ParamSpec(lr_mult=rate, decay_mult=1 if rate else 0)
    return [weights, *[pb.ParamSpec(lr_mult=2 * rate, decay_mult=0)] * (blobs - 1)]


class Builder:
    """Appends layers, each fed by the one before. Tracks the shape, to annotate and count."""

    def __init__(self, side: int, frozen: bool) -> None:
        self.top = "data"
        self.channels, self.side = 3, side
        self._picture_side = side
        self.conv_rate = 0 if frozen else 1
        self.parameters = 0
        self.multiplications = 0
        self.origins: dict[str, Origin] = {}
        self._parts: list[str | pb.LayerParameter] = []

    def comment(self, text: str) -> None:
        """Append a comment, after an empty line."""
        self._parts.append("\n" + "\n".join(f"# {line}" for line in text.splitlines()))

    def add(
        self,
        name: str,
        kind: str,
        *,
        in_place: bool = False,
        origin: Origin | None = None,
        **fields: Any,
    ) -> str:
        """Append a layer of any type, and return its top."""
        fields.setdefault("bottom", [self.top])
        fields.setdefault("top", [self.top if in_place else name])
        self._parts.append(pb.LayerParameter(name=name, type=kind, **fields))
        self.top = fields["top"][0] if fields["top"] else self.top
        if origin:
            self.origins[name] = origin
        return self.top

    def back_to_pixels(self) -> None:
        """Let the next layer read the blob `data`."""
        self.top, self.channels, self.side = "data", 3, self._picture_side

    def rename_top(self, name: str) -> None:
        """Give the last layer's top another name."""
        last = next(x for x in reversed(self._parts) if not isinstance(x, str))
        self.top = last.top[0] = name

    def append(self, layer: pb.LayerParameter) -> None:
        """Append a layer as it is."""
        self._parts.append(layer)

    def data(self, phase: str, source: Path, batch: int, transform: Message) -> None:
        """Append a Data layer that reads an LMDB in one phase."""
        reading = pb.DataParameter(source=str(source), batch_size=batch, backend="LMDB")
        settings: dict[str, Any] = {"transform_param": transform, "data_param": reading}
        tops = ["data", "label"]
        self.add("data", "Data", bottom=[], top=tops, include=[{"phase": phase}], **settings)

    def conv(
        self,
        name: str,
        kernels: int,
        size: int,
        stride: int = 1,
        pad: int = 0,
        groups: int = 1,
        *,
        filler: pb.FillerParameter | None = None,
        bias: float | None = 0,
        fixed: bool = False,
        origin: Origin | None = None,
    ) -> str:
        """Append a convolution. With `bias=None` it has no bias."""
        settings = pb.ConvolutionParameter(
            num_output=kernels,
            kernel_size=[size],
            stride=[stride] if stride != 1 else [],
            pad=[pad] if pad else [],
            group=groups if groups != 1 else None,
            weight_filler=filler or pb.FillerParameter(type="msra"),
            bias_filler=None if bias is None else constant(bias),
        )
        if bias is None:
            settings.bias_term = False
        if groups == self.channels > 1:  # Caffe's cuDNN layer needs handles for every group
            settings.MergeFrom(pb.ConvolutionParameter(engine="CAFFE"))
        weights = kernels * self.channels // groups * size * size
        self.channels, self.side = kernels, (self.side + 2 * pad - size) // stride + 1
        self.parameters += weights + (0 if bias is None else kernels)
        self.multiplications += weights * self.side**2
        param = learning(1 if bias is None else 2, 0 if fixed else self.conv_rate)
        return self.add(name, "Convolution", param=param, convolution_param=settings, origin=origin)

    def max_pool(self, name: str, size: int, pad: int = 0) -> str:
        """Append a max pooling of stride 2."""
        self.side = -(-(self.side + 2 * pad - size) // 2) + 1  # Caffe rounds up
        settings = pb.PoolingParameter(pool="MAX", kernel_size=size, stride=2, pad=pad or None)
        return self.add(name, "Pooling", pooling_param=settings)

    def global_pool(self, name: str) -> str:
        """Append an average over the whole picture."""
        self.side = 1
        return self.add(name, "Pooling", pooling_param={"pool": "AVE", "global_pooling": True})

    def relu(self, name: str) -> str:
        """Append a ReLU, in place."""
        return self.add(name, "ReLU", in_place=True)

    def affine(self, name: str, origin: Origin, in_place: bool = True) -> str:
        """Append a learned scale and bias for each channel."""
        self.parameters += 2 * self.channels
        param = [pb.ParamSpec(lr_mult=self.conv_rate, decay_mult=0)] * 2
        settings: dict[str, Any] = {"param": param, "scale_param": {"bias_term": True}}
        return self.add(name, "Scale", in_place=in_place, origin=origin, **settings)

    def dense(self, name: str, units: int, std: float, bias: float, rate: float = 1) -> str:
        """Append a fully connected layer."""
        weights = units * self.channels * self.side**2
        self.channels, self.side = units, 1
        self.parameters += weights + units
        self.multiplications += weights
        settings = pb.InnerProductParameter(
            num_output=units, weight_filler=gaussian(std), bias_filler=constant(bias)
        )
        return self.add(name, "InnerProduct", param=learning(2, rate), inner_product_param=settings)

    @property
    def shape(self) -> str:
        """The shape of the last top, as CxHxW."""
        return f"{self.channels}x{self.side}x{self.side}"

    def text(self) -> str:
        """The net so far, as prototxt."""
        return "\n".join(x if isinstance(x, str) else render_layer(x) for x in self._parts) + "\n"
