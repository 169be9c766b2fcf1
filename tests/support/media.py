"""Generated videos and images whose right answers are known."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from vtl.data_prep.build import list_inputs
from vtl.data_prep.items import Settings, Source
from vtl.formats.database import Database
from vtl.formats.records import Key

COLOURS = {"blue": (200, 40, 40), "green": (40, 200, 40), "red": (40, 40, 200)}


def write_video(
    path,
    pictures,
    fps=10,
    codec="libx264",
    times=None,
    options=None,
    matrix=None,
    **container_options,
):
    """`pictures` are BGR, and `times` are in milliseconds."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", **container_options) as container:
        height, width = pictures[0].shape[:2]
        stream = container.add_stream(codec, fps, options or {}, width=width, height=height)
        stream.codec_context.pix_fmt = {"mjpeg": "yuvj420p", "png": "rgb24"}.get(codec, "yuv420p")
        stream.codec_context.thread_count = 1
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if matrix:
            stream.set_display_matrix(matrix)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts = times[index] if times else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return str(path)


def numbered(count, width=64, height=48):
    """Pictures that show their own index, as eight stripes."""
    bits = (np.arange(count)[:, None] >> np.arange(8) & 1).astype(np.uint8) * 255
    return [
        np.ascontiguousarray(
            np.broadcast_to(row.repeat(width // 8)[None, :, None], (height, width, 3))
        )
        for row in bits
    ]


def moving(count):
    scene = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 40, 3), np.uint8), (320, 48))
    return [np.ascontiguousarray(scene[:, index : index + 64]) for index in range(count)]


def number_on(picture):
    stripes = picture[picture.shape[0] // 2, picture.shape[1] // 16 :: picture.shape[1] // 8, 1]
    return int((stripes > 127) @ (1 << np.arange(8)))


def tinted(colour, seed, count=1, width=48, height=32):
    rng = np.random.default_rng(seed)
    scene = cv2.resize(rng.normal(0, 25, (4, 4, 3)), (width + count, height)) + colour
    return [np.clip(scene[:, i : i + width], 0, 255).astype(np.uint8) for i in range(count)]


def colour_videos(root, train=3, test=2, seconds=3):
    for label, (name, colour) in enumerate(COLOURS.items()):
        for index in range(train + test):
            path = Path(root, "train" if index < train else "test", name, f"{name}{index}.mp4")
            write_video(path, tinted(colour, 100 * label + index, 2 * seconds), fps=2)
    return root


def write_image(path, picture):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), picture)


def colour_images(root, train=12, test=2, classes=None):
    classes = classes or {"cyan": (200, 200, 40), "red": COLOURS["red"]}
    for label, (name, colour) in enumerate(classes.items()):
        for index in range(train + test):
            path = Path(root, "train" if index < train else "test", name, f"{index}.png")
            write_image(path, tinted(colour, 1000 * label + index + 5000)[0])
    return root


def touch(*paths):
    """Files that are only listed, never decoded."""
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))


def records(path):
    return [
        (Key.parse(key), picture.copy(), label)
        for key, picture, label in Database(Path(path)).pictures()
    ]


def raw_records(path):
    return [(bytes(key), bytes(value)) for key, value in Database(Path(path)).records()]


def listed(path, kind="videos", settings=None, **source):
    """What `vtl prepare` would take from a source: by id, the split, labels and whether found."""
    listing = list_inputs(Source(Path(path), kind, **source), settings or Settings(), workers=1)
    return {
        x.id: (x.split, [listing.classes[label] for label in x.labels], bool(x.path))
        for x in listing.items
    }


def _texture(rng, side, cells):
    return cv2.resize(rng.integers(30, 226, (cells, cells, 3), np.uint8), (side, side))


def acted(seed, path, seconds=2.0, fps=10, side=112, camera=lambda time: (0, 0)):
    """A patch that follows `path` over a scene of its own. Both give (x, y) in picture sides."""
    rng = np.random.default_rng(seed)
    scene = (_texture(rng, 448, 40) * rng.uniform(0.4, 1, 3)).astype(np.uint8)
    patch, pictures = _texture(rng, 72, 6), []
    for time in np.arange(round(seconds * fps)) / fps:
        whole = scene.copy()
        x, y = (round(188 + 224 * offset) for offset in path(time))
        whole[y : y + 72, x : x + 72] = patch
        x, y = (round(112 + 224 * offset) for offset in camera(time))
        shown = whole[y : y + 224, x : x + 224]
        pictures.append(cv2.resize(shown, (side, side), interpolation=cv2.INTER_AREA))
    return pictures


def sits(time):
    return 0, 0.2 * time - 0.2


def stands(time):
    return 0, 0.2 - 0.2 * time


def acted_videos(root, seeds):
    """Two classes that differ only in their direction: each scene is in both."""
    for name, path in (("sits", sits), ("stands", stands)):
        for seed in seeds:
            write_video(Path(root, name, f"{seed}.mp4"), acted(seed, path))
    return root
