"""Every backbone takes BGR less one mean. What its published model took is folded into it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MEAN_BGR = (103.53, 116.28, 123.675)
PIXEL_SCALE = 1 / 64


class Normalisation(NamedTuple):
    """The mean and the deviation with which a published model standardises RGB from 0 to 1."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @property
    def of_our_mean(self) -> NDArray[Any]:
        """What it makes of a pixel that is MEAN_BGR."""
        return np.asarray((np.array(MEAN_BGR[::-1]) / 255 - self.mean) / self.deviation)


IMAGENET = Normalisation((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def for_bgr_pixels(kernels: NDArray[Any], published: Normalisation = IMAGENET) -> NDArray[Any]:
    """Kernels that took normalised RGB, made to take scaled BGR less the mean."""
    deviation = np.array(published.deviation) * 255
    return np.asarray(kernels / (PIXEL_SCALE * deviation[:, None, None]))[:, ::-1]
