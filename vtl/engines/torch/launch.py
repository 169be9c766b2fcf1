"""Whether `torchrun` started this process. Asking does not import PyTorch."""

import os


def is_one_of_several() -> bool:
    """Say whether there is a whole group to join. A stray RANK, as schedulers leave, is none."""
    rank, size = (os.environ.get(name, "") for name in ("RANK", "WORLD_SIZE"))
    has_address = all(os.environ.get(name) for name in ("MASTER_ADDR", "MASTER_PORT"))
    return has_address and rank.isdecimal() and size.isdecimal() and int(size) > max(int(rank), 1)
