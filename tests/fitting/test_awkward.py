"""Sources and workspaces that are one step off the usual."""

import json
import shutil
import subprocess
from pathlib import Path

import cv2
import pytest

import vtl as library
from tests.fitting.test_fit import FILES, MODEL, SMALL, stored_videos, table_of_scores
from tests.support import media, runs
from vtl import workspace
from vtl.data_prep.items import Item
from vtl.data_prep.overlaps import cut_at_overlaps
from vtl.inference import collection


def cut(*ranges):
    items = [Item(f"a#t={a},{b}", "a", (label,), span=(a, b)) for a, b, label in ranges]
    return sorted((*item.span, item.labels) for item in cut_at_overlaps(items))


def test_shared_time_has_every_label_unless_the_marks_are_only_rough():
    assert cut((0, 10, 0), (6, 14, 1)) == [(0, 6, (0,)), (6, 10, (0, 1)), (10, 14, (1,))]
    assert cut((0, 10, 0), (0.2, 4, 1)) == [(0.2, 4, (0, 1)), (4, 10, (0,))]
    assert cut((0, 9, 0), (4, 4.5, 1)) == [(0, 4, (0,)), (4, 4.5, (0, 1)), (4.5, 9, (0,))]
    assert cut((0, 10, 0), (9, 14, 1)) == [(0, 10, (0,)), (9, 14, (1,))]
    assert cut((0, 10, 0), (5, 14, 0)) == [(0, 10, (0,)), (5, 14, (0,))]


def test_overlapping_ranges_give_overlapping_segments(vtl):
    rows = ["file,from,to,what,part"]
    for seed in range(4):
        colours = ((30, 40, 200), (30, 200, 200), (30, 200, 40), 100)
        parts = [media.tinted(x, 4 * seed + i, 8) for i, x in enumerate(colours)]
        media.write_video(f"a/b/c/{seed}.mp4", [x for part in parts for x in part], fps=2)
        part = "train" if seed else "test"
        rows += [f"{seed}.mp4,0,8,red,{part}", f"{seed}.mp4,4,12,green,{part}"]
    Path("a/b/c/sheet.csv").write_text("\n".join(rows))
    sheet = ("a/b/c/sheet.csv", "--columns", "path=file,start=from,end=to,label=what,split=part")
    assert "has all of their labels" in vtl("fit", "mine", *sheet, *SMALL).err
    segments = library.load("mine").predict("a/b/c/1.mp4", segments=True).segments
    assert [(x.label, x.start, x.end) for x in segments] == [("red", 0, 8), ("green", 4, 12)]
    own = json.loads(vtl("eval", "mine", "--json").out)["by_time"]
    assert own["positives"] == {"green": 8, "red": 8}
    assert json.loads(vtl("eval", "mine", *sheet, "--json").out)["by_time"] == own


def test_flawed_videos_are_named_and_a_class_with_none_gets_no_score(vtl, prepared):
    media.touch("videos/train/junk/1.mp4")
    Path("videos/train/blue/copy.mp4").write_bytes(Path("videos/train/red/red0.mp4").read_bytes())
    whole = Path(
        media.write_video("whole.mkv", media.tinted(100, 5, 200), options={"g": "10"})
    ).read_bytes()
    Path("videos/train/red/cut.mkv").write_bytes(whole[: len(whole) * 2 // 3])
    result = vtl("fit", "mine", "videos", *SMALL)
    said = result.err
    assert "note: some classes have no training videos" in result.out
    assert "Using what decodes of 'train/red/cut.mkv'" in said
    assert "'train/blue/copy.mp4' and 'train/red/red0.mp4' are one video" in said
    assert table_of_scores()[:, library.load("mine").classes.index("junk")].max() < 1e-4


def test_a_model_with_motion_and_images_can_be_trained_on(vtl):
    media.acted_videos("videos", range(3))
    Path("images/sits").mkdir(parents=True)
    for seed in range(4):
        cv2.imwrite(f"images/sits/{seed}.png", media.acted(seed, media.sits, 0.1)[0])
    vtl("fit", "mine", "videos", "--images", "images", "--all", *SMALL)
    runs.edit(FILES.solver, r"max_iter: \d+", "max_iter: 2")
    vtl("train", "mine", "--device", "cpu")
    assert library.load("mine").predict("videos/stands/0.mp4").label == "stands"


def test_damaged_caches_and_a_killed_fits_scratch_files_leave_no_trace(vtl, prepared):
    vtl("fit", "mine", "videos", *SMALL)
    first, cache = MODEL.weights.read_bytes(), workspace.features("").parent
    with subprocess.Popen(["true"]) as ended:
        abandoned, in_use = (cache / f".x.keyframes.{x}.partial" for x in (ended.pid, 1))
    media.touch(abandoned, in_use)
    for start, length in ((0.9, 0.001), (0, 1)):
        for path in [*cache.glob("*.keyframes"), *cache.glob("*.sqlite")]:
            content = bytearray(path.read_bytes())
            offset, count = (int(share * len(content)) for share in (start, length))
            content[offset : offset + count] = b"\x7f" * count
            path.write_bytes(content)
        vtl("fit", "mine", "videos", *SMALL)
        assert MODEL.weights.read_bytes() == first
    assert in_use.exists() and not abandoned.exists()


def test_clips_of_one_test_recording_count_as_one(vtl):
    media.acted_videos("videos/train", range(2))
    for scene in range(4):
        name, path = (("sits", media.sits), ("stands", media.stands))[scene % 2]
        pictures = media.acted(10 + scene, path, seconds=1.8)
        for clip in range(3):
            media.write_video(f"videos/test/{name}/{scene}{clip}.mp4", pictures[6 * clip :][:6])
    assert "these 12 videos count as 4" in vtl("fit", "mine", "videos", *SMALL).out
    assert len({video.group for video in stored_videos() if video.split == "test"}) == 4
    own, again = (json.loads(vtl("eval", "mine", *x, "--json").out) for x in ([], ["videos/test"]))
    assert (again["observations"], again["map"]) == (4, pytest.approx(own["map"]))


def test_a_model_keeps_its_figures_when_its_dataset_is_replaced_or_deleted(vtl, prepared):
    vtl("fit", "mine", "videos", *SMALL)
    figures = vtl("eval", "mine").out
    media.write_video("other/red/a.mp4", media.tinted(100, 0, 3))
    media.touch("other/junk/a.mp4")
    vtl("fit", "mine", "other", *SMALL, fails="at least two classes")
    assert vtl("eval", "mine").out == figures
    shutil.rmtree("data")
    said = vtl("eval", "mine")
    assert said.out == figures and "from its last evaluation" in said.err
    vtl("eval", "mine", "--pool", "max", fails="no longer holds this model's test videos")
    vtl("eval", "mine", "other/red/a.mp4", fails="one video has no labels")


def test_eval_reads_frames_as_videos_and_decodes_no_training_video(vtl, prepared, monkeypatch):
    vtl("fit", "mine", "videos", *SMALL)
    for name in ("red", "blue"):
        for number, picture in enumerate(media.tinted(media.COLOURS[name], 77, 12)):
            for folder in (Path("frames", name, "clip"), Path("stills", name)):
                folder.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(f"{folder}/{number:03}.png", picture)
    assert "MAP 1.000 on 2 test videos" in vtl("eval", "mine", "frames").out
    assert "on 24 test images" in vtl("eval", "mine", "stills").out
    Path("videos/test/red").rename("videos/train/red/new")
    decode = collection.decode_video

    def decode_only_the_new(item, *rest, **named):
        return decode(item, *rest, **named) if "new" in item.id else pytest.fail(item.id)

    monkeypatch.setattr(collection, "decode_video", decode_only_the_new)
    found = json.loads(vtl("eval", "mine", "videos/train", "--json").out)
    assert (found["videos"], found["trained_on"], found["rejected"]) == (2, 9, 0)
