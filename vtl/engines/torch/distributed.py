"""The processes that `torchrun` starts. The first runs the job, and the others follow it."""

import os
from datetime import timedelta
from importlib import import_module
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


class ProcessGroup:
    """This process's place among those that train together, which may be itself alone."""

    def __init__(self) -> None:
        self.size = int(os.environ.get("WORLD_SIZE", 1))
        self.rank = int(os.environ.get("RANK", 0))
        self.local_rank = int(os.environ.get("LOCAL_RANK", 0))
        self.local_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1))

    def join(self, on_gpu: bool) -> None:
        """Connect to the other processes, if there are any."""
        if self.size > 1 and not dist.is_initialized():
            # Imported any later, its default arguments would keep the group alive for ever.
            import_module("torch.distributed.nn")
            # The others wait while the first mixes a database or evaluates.
            backend = "cpu:gloo,cuda:nccl" if on_gpu else "gloo"
            dist.init_process_group(backend, timeout=timedelta(days=7))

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


def all_sum(term: Tensor) -> Tensor:
    """Sum over the processes. Every process's gradient flows back to each term."""
    total = term.detach().clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total)
    if term.requires_grad:
        total = total + (term - term.detach())
        total.register_hook(all_sum)
    return total
