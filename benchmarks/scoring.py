"""`vtl eval`, `predict` and `report` with the paper's 5conv, against pycaffe."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import material
from benchmarks.measure import Row, caffe_program, compare, each_video, run, vtl
from vtl import workspace
from vtl.formats.database import Database

NAME = "clips_5conv_random_all"
_PYCAFFE = Path(__file__).with_name("plain_pycaffe.py")


def predict_rows(label: str, model: str, folder: str, size: int) -> Iterator[Row]:
    frames = f"ffmpeg -v error -y -i {{0}} -vf fps=0.5,scale={size}:{size} -q:v 2 {{0}}_%03d.jpg"
    script = f"{caffe_program('python')} {_PYCAFFE} {workspace.model(model).path} {folder}"
    peer = run(f"{each_video(folder, frames)} && {script}")
    case = f"predict {len(list(Path(folder).rglob('*.mp4')))} clips, {label}"
    yield compare(case, vtl("predict", model, folder), "ffmpeg + pycaffe", peer)
    python = run([sys.executable, "-c", f"import vtl; vtl.load('{model}').predict_all('{folder}')"])
    yield compare(f"{case}, from Python", python, "ffmpeg + pycaffe", peer)


def rows() -> Iterator[Row]:
    for count in (20, 200):
        material.videos(Path("clips"), count, 8, 320, 240, many="test")
        # The test clips are copies, so it takes two training classes to show that the net lives.
        Path("clips/train/b").mkdir()
        material.video(Path("clips/train/b/other.mp4"), 1, 320, 240, "H.264", seed=2)
        vtl("prepare", "videos", "clips", "clips")
        vtl("generate", NAME, "--epochs", 0.01, "--batch", 16)
        vtl("train", NAME, "--engine", "torch", "--restart")
        database = Database(workspace.dataset("clips", 256).database("test"))
        arguments = (
            caffe_program("python"),
            _PYCAFFE,
            workspace.model(NAME).path,
            database.path,
            len(database),
        )
        peer = run([*map(str, arguments)])
        for engine in ("caffe", "torch"):
            ours = vtl("eval", NAME, "--engine", engine)
            yield compare(
                f"eval {len(database)} keyframes, 5conv, {engine}",
                ours,
                "pycaffe on the TEST net",
                peer,
            )
        yield from predict_rows("5conv", NAME, "clips/test", 256)
        peer = run(
            [sys.executable, "-m", "benchmarks.plain_report", str(workspace.model(NAME).path)]
        )
        yield compare(f"report on {count} videos", vtl("report"), "its plots by scikit-learn", peer)
        shutil.rmtree("clips")
