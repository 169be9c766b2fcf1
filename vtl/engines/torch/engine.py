"""The torch engine."""

import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from vtl.engines.interface import (
    Inputs,
    Scorer,
    Shapes,
    Training,
    WeightsSource,
    check_scoring_precision,
    weights_for,
)
from vtl.engines.torch import devices
from vtl.engines.torch.blob import layout_of
from vtl.engines.torch.blob_net import BlobNet
from vtl.engines.torch.blob_solver import BlobSolver
from vtl.engines.torch.distributed import GROUP
from vtl.engines.torch.graph_solver import GraphSolver
from vtl.engines.torch.imitations import fuse_imitations
from vtl.engines.torch.net import Net
from vtl.engines.torch.packing import can_pack, pack
from vtl.engines.torch.parameters import Parameters
from vtl.engines.torch.precision import computing
from vtl.engines.torch.solver import Solver
from vtl.engines.torch.step import FEEDS, check_type, is_out_of_memory
from vtl.engines.vtl_layers import kind_of
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import SCORES, leading_to
from vtl.formats.prototxt import NetFile, SolverFile, read_net, test_nets
from vtl.formats.solver import check_solver
from vtl.formats.weights import Floats

TF32 = True


def check_net(net: NetFile) -> None:
    """Refuse a field that Caffe's schema lacks, or the layer of another fork that it belongs to."""
    if net.unknown_field:
        for layer in net.layers:
            check_type(layer)
        raise VtlError(f"{net.unknown_field} BVLC Caffe has none; is it a typo, or a fork's?")


def load_net(
    net: NetFile,
    weights: WeightsSource,
    blob: str,
    device: torch.device,
    packed_as: str | None = None,
) -> Net:
    """Build a deploy net as far as `blob`. `packed_as` is a precision for oneDNN's kernels."""
    parameters = Parameters(device)
    layers = leading_to(net.in_phase(pb.TEST), [blob])
    module = Net(layers, net.input_shapes(), parameters, training=False, keep=[blob])
    arrays = weights_for(net, parameters.shapes(), weights, blob)
    packed = {x.step.layer.message.name for x in module.graph.steps if packed_as and can_pack(x)}
    # The weights to be packed go straight from the file, so that they are never held twice.
    parameters.load({name: blobs for name, blobs in arrays.items() if name not in packed})
    module.requires_grad_(False).rewrite(fuse_imitations)
    if packed_as:
        module.rewrite(lambda graph: pack(graph, arrays, packed, packed_as))
    return module


class TorchEngine:
    """Runs prototxt on PyTorch, on a GPU if asked to and able to."""

    name = "torch"

    def __init__(self, use_gpu: bool, gpu_index: int | None = None) -> None:
        self.gpu_problem: str | None = devices.gpu_problem(gpu_index) if use_gpu else None
        """Why the GPU that was asked for is not used, and what to do about it."""
        self.device = torch.device("cpu")
        self.gpu: str | None = None
        if use_gpu and not self.gpu_problem:
            if gpu_index is not None:
                torch.cuda.set_device(gpu_index)
            self.device = torch.device("cuda", torch.cuda.current_device())
            self.gpu = torch.cuda.get_device_name(self.device)

    def versions(self) -> dict[str, str]:
        """Return PyTorch's version."""
        return {"torch": str(torch.__version__)}

    def check_precision(self, precision: str) -> None:
        """Refuse bf16 on a device that has no instructions for it."""
        if precision == "bf16":
            devices.check_bf16(self.device)

    def scoring_precisions(self) -> list[str]:
        """List those that pay on this device, the fastest first."""
        return devices.scoring_precisions(self.device)

    def check(self, net: NetFile, solver: SolverFile | None = None) -> None:
        """Refuse, by file and line, whatever this engine would not honour."""
        if solver:
            check_solver(solver)
        for file in (net, *(test for test, _ in (test_nets(solver, net) if solver else ()))):
            check_net(file)
            for layer in file.layers:
                check_type(layer)

    def shapes(self, net: NetFile) -> Shapes:
        """Return the shapes of the TRAIN phase, or of TEST if the net is a deploy net for that."""
        train, test = net.in_phase(pb.TRAIN), net.in_phase(pb.TEST)
        reads_data = any(layer.message.type in FEEDS for layer in train)
        training, parameters = (
            reads_data or len(train) >= len(test),
            Parameters(torch.device("cpu")),
        )
        with computing(parameters.device):
            built = BlobNet(train if training else test, parameters, training)
        built.close()
        return Shapes(parameters.shapes(), {k: tuple(x.shape) for k, x in built.blobs.items()})

    @contextmanager
    def _computing(self, fast: bool, net: NetFile) -> Iterator[None]:
        """Training on a GPU uses TF32; scoring never does."""
        try:
            with computing(self.device, tf32=fast and TF32 and bool(self.gpu), autotune=fast):
                yield
        except (RuntimeError, BrokenExecutor) as error:
            if isinstance(error, BrokenExecutor) or is_out_of_memory(error):
                advice = "lower batch_size and raise iter_size"
                raise VtlError(f"{net.path}: out of memory; {advice}") from None
            raise

    @contextmanager
    def scorer(
        self, net: NetFile, weights: WeightsSource, blob: str = SCORES, precision: str = "fp32"
    ) -> Iterator[Scorer]:
        """Yield a function from a batch of inputs to the rows of `blob`. Threads may share it."""
        check_scoring_precision(self, precision)
        layers, entries = leading_to(net.in_phase(pb.TEST), [blob]), Inputs(net, blob)
        with self._computing(False, net):
            if any(kind_of(layer.message) == "Python" for layer in layers):
                parameters = Parameters(self.device)
                module: Net | BlobNet = BlobNet(layers, parameters, training=False)
                parameters.initialise([weights_for(net, parameters.shapes(), weights, blob)])
            else:
                packed_as = precision if devices.has_onednn(self.device) else None
                module = load_net(net, weights, blob, self.device, packed_as)
        turn = (
            threading.Lock() if isinstance(module, BlobNet) or module.has_state else nullcontext()
        )

        def forward(inputs: dict[str, Tensor]) -> Tensor:
            if isinstance(module, Net):
                return module.forward(inputs)[1][blob]
            for name in inputs.keys() & module.blobs.keys():
                module.blobs[name].values.write(inputs[name].clone())
            module.forward()
            return module.blobs[blob].values.read(self.device)

        def tensor(batch: Floats) -> Tensor:
            values = torch.from_numpy(batch).to(self.device)
            return values.contiguous(memory_format=layout_of(batch.ndim))

        def score(*batches: Floats) -> Floats:
            with turn, self._computing(False, net), torch.no_grad():
                inputs = {name: tensor(x) for name, x in entries.named(batches).items()}
                values: Floats = forward(inputs).float().reshape(len(batches[0]), -1).cpu().numpy()
            return values

        yield score

    @contextmanager
    def solver(self, training: Training) -> Iterator[Solver]:
        """Yield the fastest solver that can run this training."""
        settings, net = training.solver, training.net
        files = [net, *map(read_net, map(Path, settings.test_net))]
        layers = [
            x
            for file in (*(x.message for x in files), *settings.test_net_param)
            for x in file.layer
        ]
        has_python = any(kind_of(layer) == "Python" for layer in layers)
        with ExitStack() as cleanup, self._computing(True, net):
            if not (has_python or settings.debug_info or settings.snapshot_diff):
                yield GraphSolver(training, self.device, GROUP, cleanup)
            elif GROUP.size > 1 or training.precision != "fp32" or training.compile:
                raise VtlError(
                    f"{net.path}: Python layers, debug_info and snapshot_diff run a layer at a "
                    "time, so they go without torchrun, bf16 and --compile"
                )
            else:
                yield cleanup.enter_context(closing(BlobSolver(training, self.device)))

    def train(self, training: Training) -> None:
        """Run a solver, together with the other processes if `torchrun` started some."""
        if GROUP.rank == 0:
            task = {k: x for k, x in vars(training).items() if k not in ("log", "stop")}
            GROUP.broadcast(task | {"on_gpu": bool(self.gpu)})
        settings = copy(training.solver)
        settings.snapshot_after_train = GROUP.is_training = True
        with self.solver(replace(training, solver=settings)) as solver:
            solver.follow_unbroken_run()
            solver.solve()
        GROUP.is_training = False


def join_group(use_gpu: bool) -> bool:
    """Join the processes that `torchrun` started, and say whether this one leads them.

    Each of the others takes part in every training of the first, and returns when that has ended.
    """
    GROUP.join(use_gpu and not devices.gpu_problem())
    if GROUP.rank == 0:
        return True
    for number in (signal.SIGINT, signal.SIGTERM):  # the first alone decides when to stop
        signal.signal(number, signal.SIG_IGN)
    try:
        while task := GROUP.broadcast():
            on_gpu = task.pop("on_gpu")
            TorchEngine(on_gpu).train(Training(**task))
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        raise VtlError(f"training process {GROUP.rank} stopped: {cause}") from None
    return False
