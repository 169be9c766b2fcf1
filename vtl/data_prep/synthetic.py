"""The demo's generated data: patterned patches on clutter, as stills and as short clips."""

from pathlib import Path

import av
import cv2
import numpy as np

from vtl.formats.records import Pixels

SIDE = 48
_CONTRAST = 0.2  # at full contrast, the paper's learning rate is too high for a small batch
_PATTERNS = {
    "rows": lambda x, y: np.sin(y),
    "columns": lambda x, y: np.sin(x),
    "checks": lambda x, y: np.sin(0.8 * x) * np.sin(0.8 * y),
    "rings": lambda x, y: np.sin(np.hypot(x, y)),
    "diagonals": lambda x, y: np.sin(0.7 * (x + y)),
    "plain": lambda x, y: 1 + 0 * x,
}
VIDEO_CLASSES = ("rows", "columns", "checks", "rings")


def _scene(rng: np.random.Generator, pattern: str, frames: int) -> list[Pixels]:
    """Colours and clutter are fixed within a scene, so a few scenes are easy to overfit."""
    clutter = cv2.resize(rng.normal(0, 35, (3, 3, 3)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    ink = rng.uniform(40, 90, 3) * rng.choice([-1, 1])
    start, end = rng.uniform(0.35, 0.65, (2, 2)) * SIDE
    pitch, radius = rng.uniform(0.6, 0.9), rng.uniform(0.3, 0.42) * SIDE
    pictures = []
    for centre in np.linspace(start, end, frames):
        y, x = np.indices((SIDE, SIDE)) - centre[:, None, None]
        patch = np.sign(_PATTERNS[pattern](pitch * x, pitch * y)) * (np.hypot(x, y) < radius)
        picture = clutter + patch[..., None] * ink + rng.normal(0, 6, clutter.shape)
        pictures.append((128 + _CONTRAST * picture).astype(np.uint8))
    return pictures


def write_images(root: Path, per_class: dict[str, int]) -> None:
    """Write class folders of stills, with `per_class` in each split."""
    rng = np.random.default_rng(0)
    for split, count in per_class.items():
        for pattern in _PATTERNS:
            (root / split / pattern).mkdir(parents=True, exist_ok=True)
            for index in range(count):
                (picture,) = _scene(rng, pattern, 1)
                cv2.imwrite(str(root / split / pattern / f"{index}.png"), picture)


def write_videos(root: Path, per_class: dict[str, int], seconds: int = 8, fps: int = 2) -> None:
    """Write class folders of clips, with `per_class` in each split."""
    rng = np.random.default_rng(1)
    for split, count in per_class.items():
        for pattern in VIDEO_CLASSES:
            (root / split / pattern).mkdir(parents=True, exist_ok=True)
            for index in range(count):
                with av.open(str(root / split / pattern / f"{index}.mp4"), "w") as container:
                    stream = container.add_stream(
                        "mpeg4", fps, width=SIDE, height=SIDE, bit_rate=200_000
                    )
                    for picture in _scene(rng, pattern, seconds * fps):
                        container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
                    container.mux(stream.encode())
