"""The processes that `torchrun` starts. The first runs the job, and the others follow it."""

import os
from datetime import timedelta
from functools import cache
from importlib import import_module
from typing import Any

import torch
import torch.distributed as dist


class Team:
    def __init__(self) -> None:
        self.size = int(os.environ.get("WORLD_SIZE", 1))
        self.rank = int(os.environ.get("RANK", 0))
        self.local_rank = int(os.environ.get("LOCAL_RANK", 0))
        self.local_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1))

    def join(self, on_gpu: bool) -> None:
        if self.size > 1 and not dist.is_initialized():
            # Imported any later, its default arguments would keep the group alive for ever.
            import_module("torch.distributed.nn")
            # The others wait while the first mixes a database or evaluates.
            backend = "cpu:gloo,cuda:nccl" if on_gpu else "gloo"
            dist.init_process_group(backend, timeout=timedelta(days=7))

    def tell(self, message: Any = None) -> Any:
        """What the first process says."""
        box = [message]
        if self.size > 1:
            dist.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]

    def mean(self, value: torch.Tensor) -> torch.Tensor:
        value = value.float().cpu().clone()
        if self.size > 1:
            dist.all_reduce(value)
        return value / self.size

    def any(self, flag: bool) -> bool:
        return bool(self.mean(torch.tensor(flag))) if self.size > 1 else flag


class SumOverTeam(torch.autograd.Function):
    """Every process gets the sum, and so every process's gradient flows back to each term."""

    @staticmethod
    def forward(_: Any, term: torch.Tensor) -> torch.Tensor:
        total = term.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return SumOverTeam.forward(context, *gradients)


@cache
def team() -> Team:
    return Team()
