"""What `eval`, `report` and `list` say about a fitted model."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

import vtl as library
from tests.report.test_page import HOSTILE, page  # noqa: F401
from tests.support import media, runs
from vtl import workspace
from vtl.formats.scores import read_scores, write_scores

FIT = {"size": 64, "backbone": "resnet18", "frames_per_video": 1, "device": "cpu"}
MODEL, NONE = workspace.model("mine"), "none of these"


@pytest.fixture(scope="module")
def _fitted(tmp_path_factory):
    """`mine` has a test video in the wrong folder, and `whole` has no test videos."""
    folder = tmp_path_factory.mktemp("fitted")
    with contextlib.chdir(folder):
        media.acted_videos("videos/train", range(6))
        media.acted_videos("videos/test", range(6, 8))
        library.fit("whole", "videos/train", all=True, **FIT)
        Path("videos/test/stands/7.mp4").rename("videos/test/sits/wrong.mp4")
        for split in ("train", "test"):
            Path("videos", split, "stands").rename(Path("videos", split, HOSTILE))
        library.fit("mine", "videos", **FIT)
        for cache in ("models/_pretrained", "data/_features"):
            shutil.rmtree(cache)
    return folder


@pytest.fixture(autouse=True)
def fitted(_fitted, tmp_path):
    shutil.copytree(_fitted, tmp_path, dirs_exist_ok=True)


def test_eval_gives_accuracy_confusion_and_the_estimate(vtl):
    found = json.loads(vtl("eval", "mine", "--json", "--precision", "fp32").out)
    assert found == runs.stored("mine") and found["accuracy"] == 0.75
    assert found["confusion"]["sits"] == {HOSTILE: 1, "sits": 2}
    assert [x["video"] for x in found["mistakes"]] == ["test/sits/wrong.mp4"]
    assert found["expected_map"] == runs.stored("mine", "fit.json")["expected_map"] > 0.8
    said = vtl("eval", "mine").out
    assert said.startswith("mine: MAP") and "3 of 4 right" in said and "too small" in said


def test_a_new_folder_may_lack_classes_and_have_others(vtl):
    shutil.copytree("videos/test/sits", "new/sits", ignore=shutil.ignore_patterns("wrong*"))
    assert "MAP is 1 whatever the model does" in vtl("eval", "mine", "new").out
    media.write_video("new/lawn/a.mp4", media.tinted(media.COLOURS["green"], 0, 3))
    found = json.loads(vtl("eval", "mine", "new", "--json").out)
    assert found["unknown_classes"] == {"lawn": 1} and sum(found["confusion"][NONE].values()) == 1
    assert found["recall"]["sits"] == 1 and found["expected_map"] > 0.8
    Path("new/sits").rename("new/sitts")
    vtl("eval", "mine", "new", fails="is probably 'sits' misspelt")
    shutil.rmtree("new/sitts")
    said = vtl("eval", "mine", "new").out
    assert said.startswith("mine: no MAP on 1 test videos") and "lawn (1)" in said


def test_a_model_without_test_videos_gives_its_estimate(vtl):
    expected = runs.stored("whole", "fit.json")["expected_map"]
    found = json.loads(vtl("eval", "whole", "--json").out)
    assert (found["expected_map"], found["map"], found["held_out"]["videos"]) == (
        expected,
        None,
        12,
    )
    assert library.load("whole").metrics["expected_map"] == expected
    assert "each scored while its recording" in workspace.model("whole").report.read_text()
    workspace.model("whole").held_out.unlink()
    assert f"no test videos. Expected MAP {expected:.3f}" in vtl("eval", "whole").out
    vtl("report", "whole")
    assert "Expected MAP" in Path("report.html").read_text()


def test_the_report_in_a_browser(vtl, page):  # noqa: F811
    first, *others = read_scores(MODEL.held_out)
    relabelled = first._replace(labels=[0], scores=[0, 1])
    write_scores(MODEL.held_out, [HOSTILE, "sits"], [relabelled, *others])
    vtl("report")
    page.goto(Path("report.html").absolute().as_uri())
    assert "paper" not in page.inner_text("body") and page.locator("#run-whole").count() == 1
    section = page.locator("#run-mine")
    assert section.locator(".tiles b").all_inner_texts()[0] == "0.750"
    for part, video in ((".mistakes", "wrong.mp4"), (".mislabelled", first.id)):
        (card,) = section.locator(f"{part} figure").all()
        assert video in card.inner_text() and HOSTILE in card.inner_text()
        assert card.get_by_alt_text("keyframe").count()
    assert section.locator("img").count() == section.get_by_alt_text("keyframe").count()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_report_needs_neither_frames_nor_data_nor_new_records(vtl):
    def report(*options):
        vtl("report", "mine", *options)
        text = Path("report.html").read_text()
        assert "3 of 4 right" in text and "wrong.mp4" in text
        return text

    assert "image/jpeg" in report() and "image/jpeg" not in report("--no-frames")
    shutil.rmtree("data")
    assert "Frames are missing" in report()
    new = ("accuracy", "precision", "recall", "confusion", "mistakes", "expected", "observations")
    old = {x: y for x, y in runs.stored("mine").items() if not (x.startswith(new) or "_int" in x)}
    MODEL.metrics.write_text(json.dumps(old))
    MODEL.fit.unlink()
    assert "Expected MAP" not in report() and "mine" in vtl("diff").out


def test_list_gives_their_figures(vtl):
    mine, whole = json.loads(vtl("list", "--json").out)["models"]
    assert (mine["kind"], mine["accuracy"], mine["videos"]) == ("fitted", 0.75, 4)
    assert whole["map"] is None and whole["expected_map"] > 0.8
    assert mine["bytes"] == pytest.approx(MODEL.weights.stat().st_size, rel=0.05)
