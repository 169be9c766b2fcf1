"""Generated videos, images and databases to time things on."""

import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np

from vtl import workspace
from vtl.formats.database import Record, Writer
from vtl.formats.manifest import Manifest, Split, write_manifest
from vtl.formats.records import Key, Pixels, to_datum
from vtl.formats.weights import write_mean

_ENCODERS = {
    "H.264": "libx264 -preset veryfast",
    "HEVC": "libx265 -preset veryfast -x265-params log-level=none",
    "VP9": "libvpx-vp9 -deadline realtime -cpu-used 8",
}


def texture(rng: np.random.Generator, width: int, height: int) -> Pixels:
    """Detail at every scale, so that it compresses about as a photograph does."""
    layers = [
        cv2.resize(
            rng.normal(0, strength, (cells, cells, depth)).astype(np.float32),
            (width, height),
            interpolation=cv2.INTER_CUBIC,
        ).reshape(height, width, depth)
        for cells, strength, depth in ((4, 40, 3), (16, 22, 3), (64, 14, 1), (256, 7, 1))
    ]
    return np.asarray(np.clip(sum(layers, np.float32(120)), 0, 255), np.uint8)


def database(name: str, records: int, jpeg: bool = False, size: int = 256) -> None:
    """A prepared image set, written directly."""
    rng, folder = np.random.default_rng(0), workspace.dataset(name, size)
    folder.path.mkdir(parents=True)
    datums = [to_datum(texture(rng, size, size), jpeg) for _ in range(64)]
    splits = {}
    for split, count in (("train", records), ("test", 16)):
        with Writer(folder.database(split), map_size=4 * size * size * count + (1 << 24)) as writer:
            for start in range(0, count, 2048):
                chunk: list[Record] = []
                for index in range(start, min(start + 2048, count)):
                    datum = datums[index % len(datums)]
                    datum.label = int(rng.integers(10))
                    chunk.append(
                        (Key(f"{index:016x}", 0, str(index)).encode(), datum.SerializeToString())
                    )
                writer.put(chunk, in_order=True)
        splits[split] = Split(count, count, count, name)
    write_mean(folder.mean, np.full((3, size, size), 120, np.float32))
    settings = {"jpeg": jpeg, "keyframes": "shots", "shares_classes": False}
    write_manifest(folder, Manifest(name, "images", size, [*"0123456789"], settings, name, splits))


def _places(root: Path, count: int, suffix: str, many: str = "train") -> list[Path]:
    """`count` files of two classes in the split `many`, and last a single one in the other."""
    paths = [root / many / "ab"[index % 2] / f"{index}{suffix}" for index in range(count)]
    paths.append(root / ("test" if many == "train" else "train") / "a" / f"single{suffix}")
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    return paths


def images(root: Path, count: int, width: int = 500, height: int = 375) -> None:
    rng = np.random.default_rng(1)
    pictures = [cv2.imencode(".jpg", texture(rng, width, height))[1].tobytes() for _ in range(32)]
    for index, path in enumerate(_places(root, count, ".jpg")):
        path.write_bytes(pictures[index % len(pictures)])


def video(
    path: Path,
    seconds: float,
    width: int,
    height: int,
    codec: str,
    seed: int = 0,
    direction: int = 1,
) -> None:
    """A pan over a texture with a moving inset, at 30 fps in the encoder's own frame structure."""
    still = path.with_suffix(".png")
    cv2.imwrite(str(still), texture(np.random.default_rng(seed), 2 * width, 2 * height))
    pan = f"crop={width}:{height}:(1+sin({direction}*t/2))*{width // 2}:(1+cos(t/3))*{height // 2}"
    inset = f"testsrc2={width // 2}x{height // 2}:30"
    graph = f"[0]loop=-1:1,setpts=N/30/TB,{pan}[a];{inset}[b];[a][b]overlay"
    reading = f"ffmpeg -v error -y -framerate 30 -i {still} -filter_complex {graph}"
    writing = f"-t {seconds} -pix_fmt yuv420p -c:v {_ENCODERS[codec]} {path}"
    subprocess.run(f"{reading} {writing}".split(), check=True)
    still.unlink()


def videos(
    root: Path,
    count: int,
    seconds: float,
    width: int,
    height: int,
    many: str = "train",
    codec: str = "H.264",
) -> None:
    *copies, single = _places(root, count, ".mp4", many)
    video(copies[0], seconds, width, height, codec)
    for path in copies[1:]:
        shutil.copyfile(copies[0], path)
    video(single, 1, width, height, codec, seed=1)
