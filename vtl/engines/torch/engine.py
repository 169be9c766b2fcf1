"""The torch engine."""

import atexit
import gc
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress

import torch

from vtl.engines.interface import Scorer, Shapes, Training, WeightsSource, weights_for
from vtl.engines.torch.distributed import ProcessGroup
from vtl.engines.torch.layers.registry import LAYERS
from vtl.engines.torch.net import SOURCES, Net
from vtl.engines.torch.optimizers import METHODS, solver_type
from vtl.engines.torch.parameters import Parameters
from vtl.engines.torch.precision import float_precision
from vtl.engines.torch.solver import Solver
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import SCORES, leading_to
from vtl.formats.prototxt import NetFile, SolverFile
from vtl.formats.weights import Floats
from vtl.system import reuse_freed_memory

TF32 = True
_NOT_HERE = "is not supported by the torch engine. Use --engine caffe to run it."


def load_net(net: NetFile, weights: WeightsSource, blob: str, device: torch.device) -> Net:
    """Build a deploy net as far as `blob`, with its weights."""
    parameters = Parameters(device)
    layers = leading_to(net.in_phase(pb.TEST), [blob])
    module = Net(layers, net.input_shapes(), parameters, training=False, keep=[blob])
    parameters.initialise(weights_for(net, parameters.shapes(), weights, blob))
    return module.requires_grad_(False)


def _usable_gpu(index: int) -> torch.device | None:
    if torch.cuda.is_available():
        with suppress(RuntimeError):  # this PyTorch may have no kernels for an old card
            device = torch.device("cuda", index)
            torch.cuda.set_device(device)
            torch.ones(1, device=device).item()
            return device
    return None


class TorchEngine:
    """Runs prototxt on PyTorch, on a GPU if asked to and able to."""

    name = "torch"

    def __init__(self, use_gpu: bool) -> None:
        self._group, self._is_training = ProcessGroup(), False
        gpu = _usable_gpu(self._group.local_rank) if use_gpu else None
        self.device = gpu or torch.device("cpu")
        self.gpu = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else None
        if not self.gpu:
            reuse_freed_memory()
        self._group.join(bool(self.gpu))
        if self._group.size > 1:
            atexit.register(self._leave)

    def _leave(self) -> None:
        with suppress(RuntimeError):
            if self._group.rank == 0 and not self._is_training:
                self._group.broadcast(None)
            # Gloo's threads end only once nothing refers to the group, and abort if Python exits.
            gc.collect()
            torch.distributed.destroy_process_group()

    @property
    def gpu_problem(self) -> str | None:
        """Why this engine is not on a GPU, and the fix."""
        return None if self.gpu else "Install a CUDA build of PyTorch that suits it and its driver."

    def check_precision(self, precision: str) -> None:
        """Refuse bf16 on a processor without it, where it is far slower than fp32."""
        if precision == "bf16" and not (self.gpu or torch.cpu._is_avx512_bf16_supported()):
            raise VtlError("this processor has no bf16 instructions; use --precision fp32")

    def versions(self) -> dict[str, str]:
        """Return PyTorch's version."""
        return {"torch": str(torch.__version__)}

    def check(self, net: NetFile, solver: SolverFile | None = None) -> None:
        """Refuse, by file and line, whatever this engine would not honour."""
        if net.unknown_field:
            raise VtlError(f"{net.unknown_field} It is a typo, or it {_NOT_HERE}")
        for layer in net.layers:
            if layer.message.type not in (*LAYERS, *SOURCES):
                raise layer.error(f"the type '{layer.message.type}' is a typo, or it {_NOT_HERE}")
            if layer.message.pooling_param.round_mode or layer.message.HasField("phase"):
                raise layer.error(f"round_mode, or a phase of its own, {_NOT_HERE}")
            if layer.message.blobs:
                raise layer.error(f"'blobs' in a prototxt {_NOT_HERE}")
            source = layer.message.data_param
            if layer.message.type == "Data" and source.backend != source.LMDB:
                raise layer.error(f"LevelDB {_NOT_HERE}")
        if solver:
            settings = solver.message
            for field in (
                "test_net",
                "test_net_param",
                "weights",
                "debug_info",
                "snapshot_diff",
                "device_id",
            ):
                if getattr(settings, field):
                    raise solver.error(field, _NOT_HERE)
            if solver_type(settings) not in METHODS:
                field = "solver_type" if settings.HasField("solver_type") else "type"
                raise solver.error(field, f"{solver_type(settings)} {_NOT_HERE}")
            if settings.regularization_type not in ("L1", "L2"):
                raise solver.error("regularization_type", "must be L1 or L2")
            if len(settings.test_state) not in (0, len(settings.test_iter)):
                raise solver.error("test_state", "must be given once for each test_iter")

    def shapes(self, net: NetFile) -> Shapes:
        """Return the shapes of a net's parameters and blobs."""
        parameters = Parameters(self.device)
        module = Net(net.in_phase(pb.TEST), net.input_shapes(), parameters, training=False)
        return Shapes(parameters.shapes(), module.shapes)

    @contextmanager
    def _computing(self, fast: bool, net: NetFile) -> Iterator[None]:
        """Training on a GPU uses TF32; scoring never does."""
        try:
            with float_precision(tf32=fast and TF32 and bool(self.gpu), autotune=fast):
                yield
        except (RuntimeError, BrokenExecutor) as error:
            exhausted = isinstance(error, torch.OutOfMemoryError | BrokenExecutor)
            if exhausted or "allocate memory" in str(error):
                advice = "lower batch_size and raise iter_size"
                raise VtlError(f"{net.path}: out of memory; {advice}") from None
            raise

    @contextmanager
    def scorer(self, net: NetFile, weights: WeightsSource, blob: str = SCORES) -> Iterator[Scorer]:
        """Yield a function from a batch of inputs to the rows of `blob`."""
        module, (entry,) = load_net(net, weights, blob, self.device), net.input_shapes()

        @torch.inference_mode()
        def score(batch: Floats) -> Floats:
            pictures = torch.from_numpy(batch).to(self.device)
            with self._computing(False, net):
                _, outputs = module({entry: pictures.contiguous(memory_format=torch.channels_last)})
            values: Floats = outputs[blob].reshape(len(batch), -1).cpu().numpy()
            return values

        yield score

    @torch.inference_mode(False)  # and gradients on, whatever the caller has switched off
    def train(self, training: Training) -> None:
        """Run a solver, together with the other processes if `torchrun` started some."""
        if self._group.rank == 0:
            own = ("log", "stop")
            self._group.broadcast({k: x for k, x in vars(training).items() if k not in own})
        self._is_training = True
        with ExitStack() as cleanup, self._computing(True, training.net):
            Solver(training, self.device, self._group, cleanup).solve()
        self._is_training = False

    def follow(self) -> None:
        """Take part in each training of the first process, which alone decides when to stop."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        try:
            while task := self._group.broadcast():
                self.train(Training(**task))
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            raise VtlError(f"training process {self._group.rank} stopped: {cause}") from None
