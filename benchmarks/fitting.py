"""`vtl fit` and `vtl predict`, against a script with PyAV and timm, and against pycaffe."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import material
from benchmarks.measure import Cost, Row, compare, run, vtl
from benchmarks.scoring import predict_rows
from vtl import workspace
from vtl.inference.model import Model
from vtl.zoo.published import published_weights

_TIMM = {"siglip": "vit_base_patch16_siglip_224", "dinov2": "vit_small_patch14_dinov2"}


def _clips(folder: Path, seeds: range) -> None:
    """Each is new, as vtl computes nothing twice. The classes pan in opposite directions."""
    for seed in seeds:
        (path := folder / ("right", "left")[seed % 2] / f"{seed}.mp4").parent.mkdir(
            parents=True, exist_ok=True
        )
        material.video(path, 8, 320, 240, "H.264", seed, direction=(1, -1)[seed % 2])


def _script(command: str, backbone: str, folder: str) -> Cost:
    return run([sys.executable, "-m", "benchmarks.plain_timm", command, _TIMM[backbone], folder])


def rows() -> Iterator[Row]:
    for backbone in (*_TIMM, "convnext"):
        published_weights(backbone)
    for count in (8, 80):
        name, test = f"clips{count}", f"clips{count}/test"
        _clips(Path(name, "train"), range(10 * count, 10 * count + count * 3 // 4))
        _clips(Path(test), range(11 * count, 11 * count + count // 4))
        for backbone in _TIMM:
            vtl_fit = ("fit", backbone + name, name, "--backbone", backbone)
            ours, peer = vtl(*vtl_fit), "PyAV + timm"
            assert Model(workspace.model(backbone + name)).sees_motion
            yield compare(
                f"fit {count} clips, {backbone}", ours, peer, _script("fit", backbone, name)
            )
            script, case = (
                _script("predict", backbone, test),
                f"predict {count // 4} clips, {backbone}",
            )
            yield compare(case, vtl("predict", backbone + name, test), peer, script)
            python = f"import vtl; vtl.load('{backbone + name}').predict_all('{test}')"
            yield compare(f"{case}, from Python", run([sys.executable, "-c", python]), peer, script)
            if count == 80 and backbone == "siglip":
                _clips(Path(name, "train"), range(4))
                yield compare("fit again, with 4 more", vtl(*vtl_fit), "the first fit", ours)
                for seed in range(4):
                    next(Path(name).rglob(f"{seed}.mp4")).unlink()
            shutil.rmtree(workspace.features("").parent)  # so that the next fit decodes too
    yield from _beside_pycaffe("clips8")


def _beside_pycaffe(folder: str) -> Iterator[Row]:
    """With a model that stock Caffe runs unaided. It has no fit, so its features must stand in."""
    ours = vtl("fit", "plain", folder, "--backbone", "convnext", "--no-motion")
    predictions = list(predict_rows("convnext with no motion", "plain", folder, 224))
    peer = "ffmpeg + pycaffe, for the features alone"
    yield Row(
        "fit, convnext with no motion", "s", ours.seconds, ours.megabytes, peer, predictions[0].peer
    )
    yield from predictions
