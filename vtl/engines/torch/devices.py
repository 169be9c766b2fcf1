"""What this PyTorch can do with this machine's GPU and processor."""

import warnings

import torch

from vtl.engines.torch.layers.kernels import HAS_ONEDNN
from vtl.errors import VtlError

_INSTALL = "https://pytorch.org/get-started/locally/"


def gpu_problem(index: int | None = None) -> str | None:
    """Say why this PyTorch cannot drive a GPU, and what to do about it. None if it can."""
    pytorch = f"PyTorch {torch.__version__}"
    if not torch.backends.cuda.is_built():
        return f"{pytorch} is a build for the CPU alone. Install a CUDA build: {_INSTALL}"
    with warnings.catch_warnings(action="ignore"):  # it would say the same at length
        try:
            torch.cuda.init()
        except RuntimeError as error:
            if "too old" in str(error) or "insufficient" in str(error):
                return (
                    f"The NVIDIA driver is too old for {pytorch}, which needs CUDA "
                    f"{torch.version.cuda}. Update it, or install a build for its CUDA: {_INSTALL}"
                )
            if "fork" in str(error):
                return "A forked process cannot use its parent's GPU. Start it with 'spawn'."
            return f"{pytorch} finds no GPU: {str(error).partition('. ')[0]}."
        if (index or 0) >= torch.cuda.device_count():
            return f"There is no GPU number {index}; {torch.cuda.device_count()} can be seen."
        try:
            torch.ones(1, device="cuda" if index is None else f"cuda:{index}").item()
        except RuntimeError as error:
            name, (major, minor) = (
                torch.cuda.get_device_name(index),
                torch.cuda.get_device_capability(index),
            )
            if "no kernel image" not in str(error):
                return f"{pytorch} fails on the {name}: {str(error).splitlines()[0]}"
            return (
                f"{pytorch} has no kernels for the {name} (compute capability {major}.{minor}). "
                f"Install a build that has; for a V100 or older, the one for CUDA 12.6: {_INSTALL}"
            )
    return None


def _processor_has_bf16() -> bool:
    features = torch.cpu.get_capabilities()
    return any(features.get(x) for x in ("avx512_bf16", "amx_bf16", "bf16", "sve_bf16"))


def has_onednn(device: torch.device) -> bool:
    """Say whether oneDNN's kernels for x86 processors can run on a device."""
    return device.type == "cpu" and HAS_ONEDNN


def scoring_precisions(device: torch.device) -> list[str]:
    """List the precisions in which a device scores, the fastest first."""
    has_bf16 = has_onednn(device) and _processor_has_bf16()
    may_use_it = has_bf16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return ["bf16", "fp32"] if may_use_it else ["fp32"]


def check_bf16(device: torch.device) -> None:
    """Refuse a device that would only emulate bf16, which is far slower than fp32."""
    if device.type == "cuda":
        name = f"the {torch.cuda.get_device_name(device)}"
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        name, has_it = "this processor", _processor_has_bf16()
    if not has_it:
        raise VtlError(
            f"{name} has no bf16 instructions, so --precision bf16 would be far slower than "
            "fp32. Leave the option out."
        )


def gpu_count() -> int:
    """Return how many GPUs this PyTorch can see."""
    return torch.cuda.device_count()


def wait_for(device: torch.device) -> None:
    """Return once the device has done all that it was given."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
