"""`vtl prepare` against ffmpeg and Caffe's own tools, as whole commands on the same cores."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks import material
from benchmarks.measure import Cost, Row, caffe_program, compare, each_video, run, vtl

PEER = "ffmpeg + convert_imageset + compute_image_mean"
_PLAIN_DECODE = "ffmpeg -v error -threads 1 -i {} -f null -"


def _stock_database(folder: str, options: str = "") -> str:
    return (
        f"find {folder} -name '*.jpg' | sed 's/$/ 0/' > list.txt && "
        f"{caffe_program('convert_imageset')} -shuffle {options} ./ list.txt stock && "
        f"{caffe_program('compute_image_mean')} stock mean.binaryproto"
    )


def _settled(command: str) -> Cost:
    """Our commands end with their data on disk, so the peer's must too."""
    cost = run(f"{command} && sync -f .")
    shutil.rmtree("stock", ignore_errors=True)
    return cost


def _prepare(kind: str, name: str) -> Cost:
    os.sync()
    return vtl("prepare", kind, name, name)


def _videos(name: str, codec: str, count: int, seconds: int, width: int, height: int) -> Row:
    material.videos(Path(name), count, seconds, width, height, codec=codec)
    ours = _prepare("videos", name)
    extract = "ffmpeg -v error -i {0} -vf fps=1,scale=256:256 -q:v 2 {0}_%05d.jpg"
    peer = _settled(f"{each_video(f'{name}/train', extract)} && {_stock_database(name)}")
    case = f"prepare {count:,} {codec} videos of {seconds} s, {width}x{height}"
    return compare(case, ours, PEER, peer)


def _keyframes(count: int) -> Row:
    """The long videos again, with the splits swapped."""
    Path(f"keyframes{count}").mkdir()
    for split, other in (("train", "test"), ("test", "train")):
        Path(f"keyframes{count}", split).symlink_to(Path(f"../long{count}", other))
    ours = _prepare("videos", f"keyframes{count}")
    peer = run(each_video(f"long{count}/train", _PLAIN_DECODE))
    return compare(f"keyframes of {count} videos of 80 s", ours, "one plain decode by ffmpeg", peer)


def _images(count: int) -> Row:
    material.images(Path(f"images{count}"), count)
    ours = _prepare("images", f"images{count}")
    peer = _settled(_stock_database(f"images{count}", "-resize_height=256 -resize_width=256"))
    return compare(f"prepare {count:,} images, 500x375", ours, PEER.removeprefix("ffmpeg + "), peer)


def _uncache() -> None:
    """Both sides read from the disk, as they must at the paper's sizes."""
    os.sync()
    for path in Path("data").rglob("data.mdb"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _mix(videos: str, images: str) -> Row:
    """The middle of three turns each, since a disk's speed swings more than a processor's."""
    mixed, ours, peer = Path(f"data/{videos}_plus_{images}_256"), [], []
    for _ in range(3):
        shutil.rmtree(mixed, ignore_errors=True)
        _uncache()
        ours.append(vtl("prepare", "mix", videos, images))
        _uncache()
        peer.append(_settled(f"cp -r {mixed}/train_lmdb stock"))
    size = (mixed / "train_lmdb/data.mdb").stat().st_size
    return compare(f"mix {size / 1e9:.1f} GB", sorted(ours)[1], "cp of the result", sorted(peer)[1])


def rows() -> Iterator[Row]:
    for scale in (1, 10):
        yield _videos(f"long{4 * scale}", "H.264", 4 * scale, 80, 640, 480)
        yield _keyframes(4 * scale)
        yield _videos(f"short{scale}", "H.264", 100 * scale, 7, 320, 240)
        yield _videos(f"phone{scale}", "HEVC", 4 * scale, 10, 1920, 1080)
        yield _videos(f"web{scale}", "VP9", 4 * scale, 20, 854, 480)
        yield _images(1000 * scale)
        yield _mix(f"short{scale}", f"images{1000 * scale}")
        shutil.rmtree("data")
