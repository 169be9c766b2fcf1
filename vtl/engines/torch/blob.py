"""Blobs as pycaffe shows them: tensors on a device, which a script reads and writes as arrays."""

import math
import operator
import weakref
from collections.abc import Sequence

import torch
from torch import Tensor

from vtl.engines.torch.precision import computing
from vtl.formats.weights import Floats

CPU = torch.device("cpu")


def layout_of(axes: int) -> torch.memory_format:
    """Return the order in memory in which convolutions are fastest."""
    return torch.channels_last if axes == 4 else torch.contiguous_format


class SyncedArray:
    """A tensor, and a copy on the host that is kept in step only while a script holds it."""

    def __init__(self, shape: Sequence[int], value: float = 0) -> None:
        self.shape, self._value = torch.Size(shape), value
        self.tensor: Tensor | None = None
        """None stands for `value` everywhere."""
        self._host: Tensor | None = None
        self._lent: weakref.ref[Floats] | None = None
        # Holds the array until any writes to it are taken up, even if the script lets go of it.
        self._touched: Floats | None = None

    def array(self) -> Floats:
        """Lend the values out. Writes to the array count for as long as it or any view lives."""
        array = self._lent() if self._lent else None
        if array is None:
            if self._host is None:
                with computing(CPU):
                    self._host = torch.empty(self.shape, dtype=torch.float32, device=CPU)
                    self._download(self._host)
            array = self._host.numpy()
            self._lent = weakref.ref(array)
        self._touched = array
        return array

    def _download(self, host: Tensor) -> None:
        if self.tensor is None:
            host.fill_(self._value)
        else:
            host.copy_(self.tensor.detach())

    def _upload(self, host: Tensor, device: torch.device) -> None:
        self.tensor = host.to(device, copy=True, memory_format=layout_of(host.ndim))

    def _let_go(self) -> bool:
        """Stop holding the lent array, and say whether the script still does."""
        self._touched = None
        if self._lent is not None and self._lent() is None:
            self._lent = None
        return self._lent is not None

    def is_blank(self) -> bool:
        """Say whether the values are surely all zero."""
        return self.tensor is None and self._lent is None and not self._value

    def read(self, device: torch.device) -> Tensor:
        """Return the values, with whatever a script has written."""
        if self._lent is not None and self._host is not None:
            self._upload(self._host, device)
            self._let_go()
        if self.tensor is None:
            self.tensor = torch.full(self.shape, self._value, dtype=torch.float32, device=device)
        elif self.tensor.device != device:
            self.tensor = self.tensor.to(device)
        return self.tensor

    def write(self, tensor: Tensor | None) -> None:
        """Take new values, which an array that is lent out then shows too."""
        self.tensor = tensor
        if tensor is not None and tensor.shape != self.shape:
            self.shape, self._host, self._lent, self._touched = tensor.shape, None, None, None
        elif self._host is not None:
            if self._let_go():
                self._download(self._host)
            else:
                self._host = None

    def reshape(self, shape: torch.Size) -> None:
        """Change the shape. As in Caffe, values stay unless more room is needed."""
        if shape == self.shape:
            return
        kept = None
        has_values = self.tensor is not None or self._lent is not None
        if has_values and not self._value and shape.numel() <= self.shape.numel():
            with computing(CPU):
                old = self.read(CPU if self.tensor is None else self.tensor.device)
                kept = old.reshape(-1)[: shape.numel()].reshape(shape)
        self.shape, self.tensor = shape, kept
        self._host = self._lent = self._touched = None


class SyncedWeights(SyncedArray):
    """The same for a learnable tensor, which layers refer to and so is only changed in place."""

    tensor: Tensor

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(tensor.shape)
        self.tensor = tensor
        self.memo: dict[object, Tensor] = {}
        """What layers have worked out from the values, until those may have changed."""

    def array(self) -> Floats:
        """Lend the values out: the tensor's own memory, where that is in Caffe's order."""
        if self._host is None and self.tensor.is_cpu and self.tensor.is_contiguous():
            self._host = self.tensor.data
        return super().array()

    def _download(self, host: Tensor) -> None:
        if host.data_ptr() != self.tensor.data_ptr():
            host.copy_(self.tensor.data)

    def _upload(self, host: Tensor, device: torch.device) -> None:
        if host.data_ptr() != self.tensor.data_ptr():
            self.tensor.data.copy_(host)

    def read(self, device: torch.device) -> Tensor:
        """Return the tensor, wherever it is, with whatever a script has written."""
        if self._lent is not None and self._host is not None:
            self._upload(self._host, device)
            self._let_go()
            self.memo.clear()
        return self.tensor

    def changed(self) -> None:
        """Note that the tensor has been changed in place."""
        self.write(self.tensor)
        self.memo.clear()

    def reshape(self, shape: torch.Size) -> None:
        """Change the shape, as a Python layer may do with blobs of its own."""
        if shape != self.shape:
            device, tensor, plain = self.tensor.device, self.tensor, SyncedArray(self.shape)
            plain.write(self.read(device).data)
            plain.reshape(shape)
            tensor.data, self.shape = plain.read(device), shape
            self.memo.clear()
            self._host = self._lent = self._touched = None


class Blob:
    """Values and their gradient, as the writable arrays `data` and `diff`."""

    def __init__(self, values: SyncedArray) -> None:
        self.values, self._gradient = values, SyncedArray(values.shape)

    def count_as_loss(self, weight: float) -> None:
        """Make the gradient start as a loss weight, as it does in Caffe."""
        self._gradient = SyncedArray(self.values.shape, weight)

    @property
    def gradient(self) -> SyncedArray:
        """The gradient, which follows the values' shape."""
        self._gradient.reshape(self.values.shape)
        return self._gradient

    @property
    def data(self) -> Floats:
        """The values."""
        return self.values.array()

    @data.setter
    def data(self, values: Floats) -> None:
        """Copy values in."""
        self.values.array()[...] = values

    @property
    def diff(self) -> Floats:
        """The gradient."""
        return self.gradient.array()

    @diff.setter
    def diff(self, values: Floats) -> None:
        """Copy a gradient in."""
        self.gradient.array()[...] = values

    @property
    def shape(self) -> list[int]:
        """The length of each axis."""
        return list(self.values.shape)

    @property
    def count(self) -> int:
        """The number of values."""
        return math.prod(self.values.shape)

    def reshape(self, *shape: int) -> None:
        """Change the shape. The net follows at its next `reshape` or `forward`."""
        if min(shape, default=0) < 0:
            raise ValueError(f"a blob cannot have the shape {shape}")
        self.values.reshape(torch.Size(map(operator.index, shape)))

    def _side(self, axis: int) -> int:
        if len(self.values.shape) > 4:
            raise ValueError("num, channels, height and width need four axes at most; use shape")
        return (*self.values.shape, 1, 1, 1, 1)[axis]

    num = property(lambda self: self._side(0))
    channels = property(lambda self: self._side(1))
    height = property(lambda self: self._side(2))
    width = property(lambda self: self._side(3))
