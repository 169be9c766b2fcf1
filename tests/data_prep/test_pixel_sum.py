import numpy as np
import pytest

from vtl.data_prep.pixel_sum import PixelSum


@pytest.mark.parametrize("count", [0, 1, 257, 258, 514, 515, 1000])
def test_the_brightest_pictures_do_not_overflow(count):
    pixel_sum, picture = PixelSum(1), np.array([255, 1, 0], np.uint8).reshape(3, 1, 1)
    for _ in range(count):
        pixel_sum.add(picture)
    assert pixel_sum.total().ravel().tolist() == [255 * count, count, 0]
