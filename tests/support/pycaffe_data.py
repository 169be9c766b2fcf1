"""The files that the pycaffe scripts and the data layers' tests read."""

from pathlib import Path

import cv2
import h5py
import numpy as np

from tests.support import nets

SUPPORT = Path(__file__).parent
PYTHON_NET = """
layer { name: "d" type: "Python" top: "data" top: "target" python_param { module: "python_layers" layer: "Counting" param_str: "3" } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" convolution_param { num_output: 2 kernel_size: 2 weight_filler { value: 0.1 } } }
layer { name: "gain" type: "Python" bottom: "conv" top: "gain" param { lr_mult: 3 } python_param { module: "python_layers" layer: "Gain" } }
layer { name: "fc" type: "InnerProduct" bottom: "gain" top: "fc" inner_product_param { num_output: 3 } }
layer { name: "loss" type: "Python" bottom: "fc" bottom: "target" top: "loss" loss_weight: 0.5 python_param { module: "python_layers" layer: "SquaredError" } }
"""


def write_all():
    """A database, four images of different sizes, two HDF5 files, and a net of Python layers."""
    rng = np.random.default_rng(0)
    nets.write_database()
    for index in range(4):
        cv2.imwrite(
            f"image {index}.png", rng.integers(0, 256, (9 + index, 14 - 2 * index, 3), np.uint8)
        )
    Path("images.txt").write_text("".join(f"image {index}.png {index % 3}\n" for index in range(4)))
    for name, labels in (("a.h5", [0, 1, 2, 2, 0]), ("b.h5", [1, 0])):
        with h5py.File(name, "w") as file:
            file["data"], file["label"] = rng.normal(0, 1, (len(labels), 2, 3)), labels
    Path("files.txt").write_text("a.h5\nb.h5\n")
    Path("python_net.prototxt").write_text(PYTHON_NET)
