"""Process-wide speed-ups. The command may make them; the library leaves its caller's alone."""

import os
import warnings

from vtl.system import reuse_freed_memory


def tune_process() -> None:
    """Set the allocator and PyTorch up for speed. Call this before PyTorch is imported."""
    reuse_freed_memory()
    # OpenMP's idle threads spin for milliseconds, which on a busy machine costs tenfold.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    # Huge pages: filling a large tensor otherwise spends most of its time on page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # PyTorch's warnings are advice to the programmer, which a user cannot act on.
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    warnings.filterwarnings("ignore", module="torch._inductor")
