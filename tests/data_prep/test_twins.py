import dataclasses
import shutil
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.support import media, runs
from vtl import workspace
from vtl.data_prep.items import Item
from vtl.data_prep.splitting import with_groups
from vtl.data_prep.twins import find_twins, seen_among
from vtl.formats.manifest import read_manifest


def prepared_videos(vtl, name, source):
    vtl("prepare", "videos", name, source, "--size", 16)
    return read_manifest(workspace.dataset(name, 16)).videos


def test_a_video_is_known_by_its_content_and_by_its_name_only_without_one(vtl, prepared):
    known = [x for x in read_manifest(workspace.dataset("clips", 32)).videos if x.split == "train"]
    shutil.move("videos/train/red/red0.mp4", "videos/test/red/renamed.mp4")
    shutil.move("videos/test/red/red3.mp4", "videos/train/red/red0.mp4")
    videos = [x for x in prepared_videos(vtl, "x", "videos") if "/red/" in x.id]
    same = {"train/red/red1.mp4", "train/red/red2.mp4"}
    assert {x.id for x in seen_among(videos, known)} == {*same, "test/red/renamed.mp4"}
    old = [dataclasses.replace(x, content="", footage="") for x in known]
    assert {x.id for x in seen_among(videos, old)} == {*same, "train/red/red0.mp4"}


def scene(seed, count=30, walker=None, noise=0):
    """A fixed camera. A small figure crosses it, from a place that `walker` decides."""
    still = cv2.resize(np.random.default_rng(seed).integers(0, 200, (6, 8, 3), np.uint8), (96, 72))
    grain, pictures = np.random.default_rng([seed, noise]), []
    for index in range(count):
        picture = np.clip(still + grain.normal(0, 6 if noise else 0, still.shape), 0, 255).astype(
            np.uint8
        )
        if walker is not None and index:
            picture[walker : walker + 12, 2 * index : 2 * index + 8] = 255
        pictures.append(picture)
    return pictures


def twins_among(*paths):
    items = [Item(path, path, ()) for path in paths]
    return {frozenset(x.id for x in same) for same in find_twins("videos", items, 1)}


COPIES = {
    "b.mkv": lambda x: {"pictures": x},
    "b.avi": lambda x: {"pictures": x, "codec": "mpeg4"},
    "b.ts": lambda x: {"pictures": x, "options": {"crf": "30"}},
    "small.mp4": lambda x: {"pictures": [cv2.resize(y, (64, 48)) for y in x]},
    "slow.mp4": lambda x: {"pictures": x[::2], "fps": 5},
    "turned.mp4": lambda x: {
        "pictures": [cv2.rotate(y, cv2.ROTATE_180) for y in x],
        "matrix": [-65536, 0, 0, 0, -65536, 0, 0, 0, 1 << 30],
    },
}


@pytest.mark.parametrize("name", COPIES)
def test_footage_is_known_in_any_encoding(name):
    media.write_video("a.mp4", scene(0, walker=10))
    media.write_video(name, **COPIES[name](scene(0, walker=10)))
    assert twins_among("a.mp4", name) == {frozenset(["a.mp4", name])}


def test_sharp_edges_survive_an_awkward_scale():
    cards = [
        np.kron(
            np.random.default_rng(x // 5).integers(0, 2, (4, 4, 3)), np.full((32, 32, 1), 255)
        ).astype(np.uint8)
        for x in range(30)
    ]
    scaled = [cv2.resize(x, (200, 150), interpolation=cv2.INTER_AREA) for x in cards]
    assert twins_among(media.write_video("a.mp4", cards), media.write_video("b.mp4", scaled))


def test_other_clips_of_one_scene_are_no_twins():
    def noise(colour, seed):
        grain = np.random.default_rng(seed).normal(0, 30, (30, 48, 64, 3))
        return list(np.clip(grain + colour, 0, 255).astype(np.uint8))

    clips = [scene(0, walker=x) for x in (5, 25, 50)] + [scene(0, noise=x) for x in (1, 2, 3)]
    clips += [scene(0, 40, walker=5)] + [
        noise(media.COLOURS[x], y) for x in ("red", "blue") for y in (1, 2)
    ]
    assert not twins_among(*(media.write_video(f"{n}.mp4", x) for n, x in enumerate(clips)))


def test_a_twin_is_found_among_many_clips_of_a_fixed_camera():
    clips = [scene(0, 12, walker=14 * x) for x in range(5)] + [
        scene(0, 12, noise=x) for x in range(1, 21)
    ]
    paths = [media.write_video(f"{n}.mp4", x) for n, x in enumerate(clips)]
    copy = media.write_video("copy.avi", scene(0, 12, walker=28), codec="mpeg4")
    assert twins_among(*paths, copy) == {frozenset(["2.mp4", copy])}


@pytest.mark.parametrize("short_bytes", [0, 1 << 20], ids=["long videos", "short videos"])
def test_twins_are_kept_together_refused_across_a_split_and_known_to_a_model(
    vtl, monkeypatch, short_bytes
):
    monkeypatch.setattr("vtl.data_prep.checks._SHORT_VIDEO_BYTES", short_bytes)
    for n in range(8):
        media.write_video(f"d/{'ab'[n % 2]}/{n}.mp4", scene(n, walker=9))
        media.write_video(f"d/{'ab'[n % 2]}/{n}.avi", scene(n, walker=9), codec="mpeg4")
    videos = prepared_videos(vtl, "x", "d")
    assert len({(x.id[:-4], x.split) for x in videos}) == 8
    known = [x for x in videos if x.split == "train" and x.id.endswith(".mp4")]
    assert seen_among(videos, known) == [x for x in videos if x.split == "train"]
    Path("d/s.csv").write_text("a/0.mp4,a,train\nb/1.mp4,b,train\na/0.avi,a,test\n")
    vtl(
        "prepare", "videos", "y", "d/s.csv", fails="0.mp4 (train) and d/a/0.avi (test) are the same"
    )


def test_clips_of_one_file_hold_their_own_frames_and_stay_on_one_side(vtl):
    rows = ["file,label,start,end"]
    for n in range(4):
        media.write_video(f"{n}.mp4", media.numbered(250)[50 * n :][:60])
        rows += [f"{n}.mp4,walk,0,2", f"{n}.mp4,run,0:03,0:05"]
    Path("s.csv").write_text("\n".join(rows))
    vtl("prepare", "videos", "x", "s.csv", "--size", 64)
    videos = read_manifest(workspace.dataset("x", 64)).videos
    assert len({(x.id[0], x.split) for x in videos}) == 4
    assert len(seen_among(videos, videos[:1])) == 2
    found = Counter(
        (media.number_on(picture.transpose(1, 2, 0)) - 50 * int(key.id[0]), label)
        for key, picture, label in media.records("data/x_64/train_lmdb")
    )
    assert found == {(0, 1): 3, (10, 1): 3, (30, 0): 3, (40, 0): 3}
    Path("s.csv").write_text("file,label,start,end,split\n0.mp4,a,0,2,train\n0.mp4,a,3,5,test")
    vtl("prepare", "videos", "x", "s.csv", fails="0.mp4 has clips in both")


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ("moto_g7_1 moto_g7_2 pixel_1 pixel_2", ["", "", "", ""]),
        ("moto_g7_1 Moto_g8_1 moto_g9_1", ["", "", ""]),
        ("trip_g1 walk run", ["", "", ""]),
        ("v_Run_g08_c01 walk run", ["g08", "", ""]),
        ("run_g1_a run_g2_a run_g3_a", ["g1", "g2", "g3"]),
    ],
)
def test_a_name_gives_a_group_only_by_a_scheme(names, groups):
    items = with_groups([Item(f"{x}.mp4", None, ()) for x in names.split()], None, Path())
    assert [x.group for x in items] == groups


def test_lopsided_classes_are_named_with_their_cause(vtl, prepared):
    arguments = ("prepare", "videos", "x", "videos", "--size", 8)
    shutil.move("videos/test/green", "videos/test/greens")
    vtl(*arguments, fails="'greens', which the training split lacks. It is probably 'green'")
    shutil.move("videos/test/greens", "videos/test/pink")
    media.touch(*Path("videos/test/red").iterdir())
    said = vtl(*arguments).out
    assert "no training videos, as none are listed, perhaps by a slip in a name: 'pink'" in said
    assert "no test videos, as all of theirs are missing or unreadable: 'red'" in said


def test_a_group_across_the_split_is_reported_beside_every_figure(vtl, trained):
    vtl("prepare", "videos", "clips", "videos", "--size", 32, "--group-pattern", "red")
    warning = "groups are in both training and test, which may flatter the result: "
    for command in (("train", runs.MIXED, "--engine", "torch"), ("eval", runs.MIXED), ("diff",)):
        assert warning in vtl(*command).out
    vtl("report", "-o", "report.html")
    assert warning in Path("report.html").read_text()
