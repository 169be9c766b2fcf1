"""The processes that `torchrun` starts. The first runs the job, and the others follow it."""

import atexit
import gc
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from vtl.errors import VtlError


@dataclass
class ProcessGroup:
    """This process's place among those that train together. By default it is alone."""

    size: int = 1
    rank: int = 0
    local_rank: int = 0
    local_size: int = 1
    is_training: bool = False

    def join(self, on_gpu: bool) -> None:
        """Connect to the other processes that `torchrun` started."""
        self.size, self.rank = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
        self.local_rank = int(os.environ.get("LOCAL_RANK", 0))
        self.local_size = int(os.environ.get("LOCAL_WORLD_SIZE", self.local_rank + 1))
        if on_gpu:
            if self.local_size > (gpus := torch.cuda.device_count()):
                raise VtlError(
                    f"torchrun started {self.local_size} processes here, and there are only "
                    f"{gpus} GPUs. Use --nproc-per-node {gpus}, or --device cpu."
                )
            torch.cuda.set_device(self.local_rank)
        # Imported any later, its default arguments would keep the group alive for ever.
        import_module("torch.distributed.nn")
        # The others wait while the first mixes a database or evaluates.
        backend = "cpu:gloo,cuda:nccl" if on_gpu else "gloo"
        dist.init_process_group(backend, timeout=timedelta(days=7))
        atexit.register(self._leave)

    def _leave(self) -> None:
        with suppress(RuntimeError):
            if self.rank == 0 and not self.is_training:
                self.broadcast(None)
            # Gloo's threads end only once nothing refers to the group, and abort if Python exits.
            gc.collect()
            dist.destroy_process_group()

    def broadcast(self, message: Any = None) -> Any:
        """Return the message that the first process gave."""
        box = [message]
        if self.size > 1:
            dist.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]

    def mean(self, value: Tensor | bool) -> Tensor:
        """Average a value over the processes. A flag gives the share of them that set it."""
        own = torch.as_tensor(value).float().cpu()
        return all_sum(own) / self.size if self.size > 1 else own


GROUP = ProcessGroup()
"""The one that engines train in. Only the `vtl` command joins others to it."""


def all_sum(term: Tensor) -> Tensor:
    """Sum over the processes. Every process's gradient flows back to each term."""
    total = term.detach().clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total)
    if term.requires_grad:
        total = total + (term - term.detach())
        total.register_hook(all_sum)
    return total
