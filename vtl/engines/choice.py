"""Which engine and device to use on this machine, and why."""

import os
import subprocess
from typing import NamedTuple

from vtl.engines.caffe.engine import CaffeEngine
from vtl.engines.caffe.install import find_caffe
from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.system import cores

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


def local_gpus() -> dict[str, str]:
    """The name of each GPU that this process may use, by its entry in CUDA_VISIBLE_DEVICES."""
    query = ["nvidia-smi", "--query-gpu=index,name", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return {}
    names = dict(line.split(", ", 1) for line in listing.stdout.splitlines() if ", " in line)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(names)).split(",")
    return {id: names.get(id, id) for id in visible if id in names or id.startswith(("GPU", "MIG"))}


def torch_engine(use_gpu: bool) -> Engine:
    """Make the torch engine. Importing PyTorch takes over a second, so it waits until now."""
    from vtl.engines.torch.engine import TorchEngine

    return TorchEngine(use_gpu)


def choose(
    name: str | None = None, device: str | None = None, needs_torch: str | None = None
) -> EngineChoice:
    """`needs_torch` names something asked for that only the torch engine has."""
    if name == "caffe" and needs_torch:
        raise VtlError(f"{needs_torch} needs --engine torch")
    choice = _choose(name, device != "cpu", needs_torch)
    if device == "gpu" and not choice.engine.gpu:
        raise VtlError(
            f"the {choice.engine.name} engine has no GPU that it can drive; see vtl doctor"
        )
    return choice


def _choose(name: str | None, use_gpu: bool, needs_torch: str | None) -> EngineChoice:
    if name == "torch" or needs_torch:
        return EngineChoice(
            torch_engine(use_gpu), "as asked" if name else f"{needs_torch} needs it"
        )
    caffe = find_caffe()
    if caffe is None:
        if name:
            raise VtlError(NO_CAFFE)
        return EngineChoice(torch_engine(use_gpu), "no Caffe found")
    gpu = next(iter(local_gpus().values()), None) if use_gpu else None
    if gpu is None or caffe.drives_gpu():
        return EngineChoice(CaffeEngine(caffe, gpu), "as asked" if name else "the reference")
    reason = f"this Caffe cannot drive the {gpu}"
    if not name and (engine := torch_engine(use_gpu)).gpu:
        return EngineChoice(engine, reason)
    return EngineChoice(
        CaffeEngine(caffe, None), reason + ("" if name else ", nor can this PyTorch")
    )
