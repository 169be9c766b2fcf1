"""pycaffe's interface, on the torch engine. `vtl python` makes it what `import caffe` gives."""

import sys
from pathlib import Path

from vtl.caffe import classifier, coord_map, draw, io, net_spec, proto
from vtl.caffe.classifier import Classifier
from vtl.caffe.mode import (
    Timer,
    has_nccl,
    init_log,
    log,
    set_device,
    set_mode_cpu,
    set_mode_gpu,
    set_random_seed,
    solver_count,
    solver_rank,
)
from vtl.caffe.net import Net
from vtl.caffe.net_spec import NetSpec, layers, params, to_proto
from vtl.caffe.solver import (
    AdaDeltaSolver,
    AdaGradSolver,
    AdamSolver,
    NesterovSolver,
    RMSPropSolver,
    SGDSolver,
    Solver,
    get_solver,
)
from vtl.engines.torch.blob import Blob
from vtl.engines.torch.python_layer import Layer
from vtl.engines.torch.step import TYPES
from vtl.formats.caffe_pb2 import TEST, TRAIN

__version__ = "1.0.0"
__all__ = [
    "TEST", "TRAIN", "AdaDeltaSolver", "AdaGradSolver", "AdamSolver", "Blob", "Classifier", "Layer",
    "NesterovSolver", "Net", "NetSpec", "RMSPropSolver", "SGDSolver", "Solver", "Timer",
    "classifier", "coord_map", "draw", "get_solver", "has_nccl", "init_log", "install", "io",
    "layer_type_list", "layers", "log", "net_spec", "params", "proto", "set_device", "set_mode_cpu",
    "set_mode_gpu", "set_random_seed", "solver_count", "solver_rank", "to_proto",
]  # fmt: skip

# pycaffe keeps its classes in two inner modules, which some scripts name.
_caffe = pycaffe = sys.modules[__name__]


def layer_type_list() -> list[str]:
    """List the types of layer that a net may have."""
    return list(TYPES)


def install() -> None:
    """Make `import caffe` give this module, here and in processes that multiprocessing starts."""
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{__name__}."):
            sys.modules[name.removeprefix("vtl.")] = module
    sys.modules["caffe._caffe"] = sys.modules["caffe.pycaffe"] = pycaffe
    if (folder := str(Path(__file__).with_name("alias"))) not in sys.path:
        sys.path.append(folder)
