"""How stored pixels become a net's input. Training, scoring and export all ask this file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vtl.formats import caffe_pb2 as pb
from vtl.formats.weights import Floats, read_mean

GREY_FROM_BGR = (0.114, 0.587, 0.299)  # as OpenCV and JPEG have it


@dataclass(frozen=True)
class Transform:
    """Caffe's `transform_param`: subtract the mean, crop, mirror, and then scale."""

    picture_shape: tuple[int, ...]
    """Channels, height and width of a stored picture."""
    crop: tuple[int, int] | None = None
    mirror: bool = False
    scale: float = 1.0
    mean_file: Path | None = None
    mean_values: tuple[float, ...] = ()

    @classmethod
    def of(cls, settings: pb.TransformationParameter, picture_shape: tuple[int, ...]) -> Self:
        """Read a data layer's settings."""
        crop = (settings.crop_size, settings.crop_size) if settings.crop_size else None
        mean_file = Path(settings.mean_file) if settings.mean_file else None
        mean_values = tuple(settings.mean_value)
        return cls(picture_shape, crop, settings.mirror, settings.scale, mean_file, mean_values)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Channels, height and width of what the net receives."""
        return (self.picture_shape[0], *(self.crop or self.picture_shape[1:]))

    @cached_property
    def mean(self) -> Floats:
        """What is subtracted, as an array of the stored picture's shape."""
        if self.mean_file:
            return read_mean(self.mean_file)
        values = np.array(self.mean_values or [0], np.float32)
        return np.broadcast_to(values[:, None, None], self.picture_shape)

    def misfit(self, mean_is_written: bool = True) -> str | None:
        """Why it does not fit the stored pictures, if it does not."""
        shape = self.picture_shape
        if self.mean_values and (self.mean_file or len(self.mean_values) not in (1, shape[0])):
            return "give mean_file, or mean_value once or for each channel"
        if mean_is_written and self.mean.shape != shape:
            return f"the mean is {self.mean.shape}, and the records are {shape}"
        if self.crop and self.crop[0] > min(shape[1:]):
            return f"crop_size {self.crop[0]} exceeds the records, {shape[1:]}"
        return None

    def describe(self) -> str:
        """The steps of `apply` in one sentence, for people who score with stock Caffe."""
        channels, height, width = self.picture_shape
        kind = {1: "Grey pixels, 0-255,", 3: "BGR pixels, 0-255,"}.get(channels, "Values")
        steps = [f"{kind} at {width}x{height}"]
        if self.mean_file:
            steps.append("less the mean image")
        elif any(self.mean_values):
            steps.append(f"less {', '.join(f'{value:g}' for value in self.mean_values)}")
        if self.crop and self.crop != (height, width):
            steps.append(f"cropped to the central {self.crop[1]}x{self.crop[0]}")
        if self.scale != 1:
            steps.append(f"times {self.scale:g}")
        return f"Input: {'; then '.join(steps)}."

    def centre(self, pictures: Any) -> Any:
        """Cut the central crop out of an array or a tensor."""
        height, width = self.input_shape[1:]
        top, left = (pictures.shape[-2] - height) // 2, (pictures.shape[-1] - width) // 2
        return pictures[..., top : top + height, left : left + width]

    def apply(self, pictures: NDArray[Any]) -> Floats:
        """Transform a batch for scoring: the central crop, never mirrored."""
        batch: Floats = np.subtract(self.centre(pictures), self.centre(self.mean), dtype=np.float32)
        return batch if self.scale == 1 else batch * np.float32(self.scale)
