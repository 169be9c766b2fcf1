import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import vtl as library
from tests.support import media
from tests.support.runs import MIXED
from vtl.inference.class_names import embed_phrases
from vtl.inference.text import logit_scale_and_bias

RED, BLUE = "a red wall", "BlueSky"


def test_names_alone_make_a_model(vtl):
    media.write_video("both.mp4", [np.full((32, 32, 3), x, np.uint8) for x in
                                   [(0, 0, 220)] * 6 + [(230, 150, 60)] * 6], fps=2)  # fmt: skip
    media.write_image("red.png", media.tinted((0, 0, 220), 0)[0])
    said = vtl("predict", "siglip", "both.mp4", "red.png", "--classes", f"{RED}, {BLUE}",
               "--segments", "--json")  # fmt: skip
    video, still = json.loads(said.out)
    assert [(x["start"], x["end"], x["label"]) for x in video["segments"]] == [
        (0, 3, RED),
        (3, 6, BLUE),
    ]
    assert still["label"] == RED
    assert sum(path.stat().st_size for path in Path().rglob("*")) < 200_000

    model = pickle.loads(
        pickle.dumps(library.load("siglip", classes=[RED, BLUE], precision="fp32"))
    )
    (features,) = model.features("red.png").values
    cosines = embed_phrases([RED, "blue sky"]) @ features / np.linalg.norm(features)
    scores = model.predict("red.png").scores
    assert np.log(scores[RED] / scores[BLUE]) == pytest.approx(
        logit_scale_and_bias().scale * (cosines[0] - cosines[1]), abs=1e-3
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "needs the names of the classes"),
        (["--classes", "dog"], "two or more"),
        (["--classes", "dog,c3"], "'c3' tells siglip nothing"),
        (["--classes", "JumpRope,jump rope"], "both read as 'jump rope'"),
    ],
)
def test_names_that_cannot_work_are_refused(vtl, options, message):
    vtl("predict", "siglip", "any.mp4", *options, fails=message)


def test_a_model_of_that_name_wins(vtl, trained):
    shutil.copytree(f"models/{MIXED}", "models/siglip")
    assert library.load("siglip").classes == list(media.COLOURS)
    assert "red3.mp4" in vtl("predict", "siglip", "videos/test", "--classes", "red").out
