"""PyTorch's process-wide switches, set for our work and put back for the caller's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch


@contextmanager
def float_precision(tf32: bool, autotune: bool) -> Iterator[None]:
    """Allow or forbid TF32, and cuDNN's search for the fastest kernels, inside a block."""
    # There are two interfaces to precision. The older sets both, and cannot be read once the
    # newer has been used.
    backends: Any = torch.backends
    cudnn = backends.cudnn
    newer = (backends.cuda.matmul, backends.mkldnn.matmul, cudnn.conv, cudnn.rnn)
    precisions, benchmark = [x.fp32_precision for x in newer], cudnn.benchmark
    matmul, convolution = "highest", True
    with suppress(RuntimeError):
        matmul = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        convolution = cudnn.allow_tf32
    torch.set_float32_matmul_precision("high" if tf32 else "highest")
    cudnn.allow_tf32, cudnn.benchmark = tf32, autotune
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(matmul)
        cudnn.allow_tf32, cudnn.benchmark = convolution, benchmark
        for backend, precision in zip(newer, precisions, strict=True):
            backend.fp32_precision = precision
