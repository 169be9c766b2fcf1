"""Which engine and device to use on this machine, and why."""

import os
import subprocess
from typing import TYPE_CHECKING, NamedTuple

from vtl.console import say
from vtl.engines.caffe.engine import CaffeEngine
from vtl.engines.caffe.install import find_caffe
from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.system import cores

if TYPE_CHECKING:
    from vtl.engines.torch.engine import TorchEngine

NO_CAFFE = "no Caffe found: run tools/install_caffe.sh or set CAFFE_ROOT"


class EngineChoice(NamedTuple):
    """An engine, and why it was chosen."""

    engine: Engine
    reason: str

    @property
    def device(self) -> str:
        """The device, in words."""
        return f"GPU ({self.engine.gpu})" if self.engine.gpu else f"CPU ({cores()} cores)"

    def __str__(self) -> str:
        return f"Engine {self.engine.name} on {self.device}: {self.reason}"


def _ask_nvidia_smi() -> subprocess.CompletedProcess[str] | None:
    query = ["nvidia-smi", "--query-gpu=index,name", "--format=csv,noheader"]
    try:
        return subprocess.run(query, capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None


def local_gpus() -> dict[str, str]:
    """The name of each GPU that this process may use, by its entry in CUDA_VISIBLE_DEVICES."""
    listing = _ask_nvidia_smi()
    if listing is None or listing.returncode:
        return {}
    names = dict(line.split(", ", 1) for line in listing.stdout.splitlines() if ", " in line)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(names)).split(",")
    return {id: names.get(id, id) for id in visible if id in names or id.startswith(("GPU", "MIG"))}


def torch_engine(use_gpu: bool) -> "TorchEngine":
    """Make the torch engine. Importing PyTorch takes over a second, so it waits until now."""
    from vtl.engines.torch.engine import TorchEngine

    return TorchEngine(use_gpu)


def unused_gpu(engine: Engine) -> str | None:
    """If there is a GPU that `engine` does not use: which it is, and how to put that right."""
    if engine.gpu:
        return None
    if gpu := next(iter(local_gpus().values()), None):
        problem = torch_engine(use_gpu=True).gpu_problem
        if problem is None:
            return f"The {gpu} is not used: this Caffe cannot drive it, but --engine torch can."
        return f"The {gpu} is not used. {problem}"
    answer = _ask_nvidia_smi()
    if answer and answer.returncode and "driver" in (said := answer.stdout + answer.stderr).lower():
        cause = said.strip().splitlines()[0]
        return f"No GPU is used, as nvidia-smi says: {cause} Reinstall the driver, or reboot."
    return None


def choose(
    name: str | None = None,
    device: str | None = None,
    needs_torch: str | None = None,
    precision: str = "fp32",
) -> EngineChoice:
    """Pick an engine that works here. `needs_torch` names a wish that only PyTorch can meet."""
    if precision != "fp32":
        needs_torch = precision
    if name == "caffe" and needs_torch:
        raise VtlError(f"{needs_torch} needs --engine torch")
    if name == "torch" or needs_torch:
        torch = torch_engine(device != "cpu")
        torch.check_precision(precision)
        choice = EngineChoice(torch, "as asked" if name else f"{needs_torch} needs it")
    else:
        choice = _caffe_if_it_works(device != "cpu", is_required=name == "caffe")
    unused = None if device == "cpu" else unused_gpu(choice.engine)
    if device == "gpu" and not choice.engine.gpu:
        cause = unused or "None was found; in Docker, add --gpus all."
        raise VtlError(f"the {choice.engine.name} engine has no GPU that it can drive. {cause}")
    if unused:
        say(unused)
    return choice


def _caffe_if_it_works(use_gpu: bool, is_required: bool) -> EngineChoice:
    caffe = find_caffe()
    if caffe is None:
        if is_required:
            raise VtlError(NO_CAFFE)
        return EngineChoice(torch_engine(use_gpu), "no Caffe found")
    reason = "as asked" if is_required else "the reference"
    if use_gpu and (gpu := next(iter(local_gpus().values()), None)):
        if caffe.problem(on_gpu=True) is None:
            return EngineChoice(CaffeEngine(caffe, gpu), reason)
        reason = f"this Caffe cannot drive the {gpu}"
        if not is_required and (engine := torch_engine(use_gpu)).gpu:
            return EngineChoice(engine, reason)
    if (problem := caffe.problem(on_gpu=False)) is None:
        return EngineChoice(CaffeEngine(caffe, None), reason)
    reason = f"{caffe.program} cannot run a convolution on the CPU ({problem})"
    if is_required:
        raise VtlError(f"{reason}. Use --engine torch, or give it a GPU (in Docker: --gpus all)")
    return EngineChoice(torch_engine(use_gpu), reason)
