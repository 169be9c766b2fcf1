"""The peer that most people would write: 5conv in eager PyTorch, fed by a DataLoader.

Usage: python -m benchmarks.plain_pytorch DATASET POLICY PRECISION STEPS; prints images/s.
"""

import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, RandomSampler

from vtl.formats.database import Database
from vtl.formats.records import parse_datum, pixels
from vtl.system import cores

BATCH = 256


class Crops(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self._keys = list(self._database)

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        datum = parse_datum(next(self._database.records(self._keys[index]))[1])
        top, left, mirror = torch.randint(30, (3,)).tolist()
        crop = torch.tensor(pixels(datum)[:, top : top + 227, left : left + 227])
        return crop.flip(2) if mirror % 2 else crop, datum.label


def main(dataset: str, policy: str, precision: str, steps: str) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    body = nn.Sequential(
        nn.Conv2d(3, 96, 11, 4), nn.ReLU(True), nn.MaxPool2d(3, 2),
        nn.Conv2d(96, 256, 5, padding=2, groups=2), nn.ReLU(True), nn.MaxPool2d(3, 2),
        nn.Conv2d(256, 384, 3, padding=1), nn.ReLU(True),
        nn.Conv2d(384, 384, 3, padding=1, groups=2), nn.ReLU(True),
        nn.Conv2d(384, 256, 3, padding=1, groups=2), nn.ReLU(True), nn.MaxPool2d(3, 2),
    ).requires_grad_(policy == "all")  # fmt: skip
    net = nn.Sequential(
        body, nn.Flatten(), nn.Linear(9216, 4096), nn.ReLU(True), nn.Dropout(),
        nn.Linear(4096, 2048), nn.ReLU(True), nn.Dropout(), nn.Linear(2048, 10),
    ).to(device)  # fmt: skip
    optimiser = torch.optim.SGD(net.parameters(), 1e-4, 0.9, weight_decay=5e-4)
    data, warm_up = Crops(Path(dataset)), max(1, int(steps) // 3)
    sampler = RandomSampler(data, num_samples=BATCH * (warm_up + int(steps)))
    loader = DataLoader(
        data, BATCH, sampler=sampler, num_workers=max(1, cores() - 2), pin_memory=device == "cuda"
    )
    for step, (crops, labels) in enumerate(loader, 1):
        with torch.autocast(device, torch.bfloat16, precision == "bf16"):
            scores = net(crops.to(device, non_blocking=True).float() - 120)
            loss = nn.functional.cross_entropy(scores, labels.to(device, non_blocking=True))
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(net.parameters(), 4)
        optimiser.step()
        if step in (warm_up, len(loader)):
            loss.item()
            if step == warm_up:
                began = time.perf_counter()
    print(BATCH * int(steps) / (time.perf_counter() - began))


if __name__ == "__main__":
    main(*sys.argv[1:])
