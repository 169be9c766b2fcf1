import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vtl as library
from tests.support import media, nets, runs
from tests.support.nets import read_weights
from vtl import workspace
from vtl.fitting import decisions, keyframe_cache
from vtl.formats.manifest import read_manifest
from vtl.formats.prototxt import read_net
from vtl.formats.scores import read_scores
from vtl.formats.transform import Transform

SMALL = ("--size", 64, "--backbone", "resnet18", "--frames-per-video", 2, "--device", "cpu")
MODEL, FILES = workspace.model("mine"), workspace.prototxt("mine")


def table_of_scores():
    return np.array([video.scores for video in read_scores(MODEL.scores)])


def stored_videos():
    return read_manifest(workspace.dataset("mine-fit", 64)).videos


def test_by_default_it_tells_sitting_from_standing_and_stock_caffe_agrees(vtl, caffe):
    media.acted_videos("videos/train", range(6))
    media.acted_videos("videos/test", range(6, 9))
    said = vtl("fit", "mine", "videos", "--size", 64, "--device", "cpu")
    assert "mine: MAP 1.000 on 6 test videos (18 keyframes" in said.out
    assert "motion (backbone siglip" in said.err and "mine" in MODEL.report.read_text()
    assert list(read_net(MODEL.deploy).input_shapes()) == ["data", "motion"]
    assert runs.stored("mine")["expected_map"] == runs.stored("mine", "fit.json")["expected_map"]
    sizes = [path.stat().st_size for path in MODEL.path.rglob("*")]
    assert sum(sizes) < 1.05 * MODEL.weights.stat().st_size
    ours = table_of_scores()
    vtl("eval", "mine", "--engine", "caffe")
    assert table_of_scores() == pytest.approx(ours, abs=0.02)  # ours may be in reduced precision
    predicted = library.load("mine").predict("videos/test/sits/6.mp4").scores
    assert [predicted["sits"], predicted["stands"]] == pytest.approx(ours[0], abs=0.02)


def test_without_motion_it_has_one_input_and_plain_layers(vtl, prepared, caffe):
    vtl("fit", "mine", "videos", *SMALL, "--backbone", "convnext", "--no-motion")
    net = read_net(MODEL.deploy)
    assert list(net.input_shapes()) == ["data"]
    assert "Python" not in {layer.type for layer in net.message.layer}
    assert "MAP 1.000" in vtl("eval", "mine", "--engine", "caffe").out


def test_clips_of_a_recording_stay_on_one_side_whatever_their_names(vtl):
    for scene in range(8):
        name, path = (("sits", media.sits), ("stands", media.stands))[scene % 2]
        pictures = media.acted(scene, path, seconds=1.8)
        for clip in range(3):
            file = f"videos/{name}/{(3 * scene + clip) * 37 % 101}.mp4"
            media.write_video(file, pictures[6 * clip : 6 * clip + 6])
    said = vtl("fit", "mine", "videos", *SMALL)
    scenes = {"train": set(), "test": set()}
    for video in stored_videos():
        scenes[video.split].add(int(Path(video.id).stem) * pow(37, -1, 101) % 101 // 3)
    assert scenes["test"] and not scenes["test"] & scenes["train"]
    assert "too few independent recordings" in said.err
    assert runs.stored("mine")["expected_map"] is None


def test_a_refit_computes_only_the_new_videos(vtl, prepared, monkeypatch):
    vtl("fit", "mine", "videos", *SMALL)
    vtl("fit", "mine", "videos", *SMALL)
    assert not MODEL.previous.exists()
    media.write_video("videos/train/red/new.mp4", media.tinted(media.COLOURS["red"], 999, 6), fps=2)
    decode, apply, transformed = keyframe_cache.decode_video, Transform.apply, []

    def decode_only_the_new(item, *rest):
        assert item.id.endswith("new.mp4")
        return decode(item, *rest)

    monkeypatch.setattr(keyframe_cache, "decode_video", decode_only_the_new)
    monkeypatch.setattr(Transform, "apply", lambda *x: transformed.extend(x[1]) or apply(*x))
    assert "on 6 test videos" in vtl("fit", "mine", "videos", *SMALL).out
    assert (len(transformed), len(stored_videos())) == (2, 16)


def test_all_trains_on_everything_and_keeps_the_estimate(vtl):
    media.acted_videos("videos/train", range(5))
    media.acted_videos("videos/test", range(5, 7))
    assert "Expect MAP" in vtl("fit", "mine", "videos", *SMALL, "--all").err
    assert {video.split for video in stored_videos()} == {"train"}
    assert runs.stored("mine", "fit.json")["videos"] == [7, 7]
    assert library.load("mine").predict("videos/test/stands/5.mp4").label == "stands"


def test_one_video_a_class_is_enough(vtl):
    media.acted_videos("videos", [0])
    assert "every video is for training" in vtl("fit", "mine", "videos", *SMALL).err
    new = media.write_video("new.mp4", media.acted(0, media.sits, seconds=1.5))
    assert library.load("mine").predict(new).label == "sits"


def test_a_video_may_have_several_labels(vtl, caffe):
    rows = ["path,labels"]
    for seed in range(18):
        tints = [["red"], ["green"], ["red", "green"]][seed % 3]
        colour = (30, 40 + 160 * ("green" in tints), 40 + 160 * ("red" in tints))
        rows.append(
            f"{media.write_video(f'{seed}.mp4', media.tinted(colour, seed, 4))},{';'.join(tints)}"
        )
    Path("sheet.csv").write_text("\n".join(rows))
    vtl("fit", "mine", "sheet.csv", *SMALL, "--all")
    model = library.load("mine")
    assert min(model.predict("2.mp4").scores.values()) > 0.6
    assert model.predict("0.mp4").scores["green"] < 0.4
    runs.edit(FILES.solver, r"max_iter: \d+", "max_iter: 2")
    vtl("train", "mine", "--engine", "caffe")
    assert min(library.load("mine").predict("2.mp4").scores.values()) > 0.6


def test_unmarked_time_is_the_background(vtl):
    for seed in range(2):
        tints = (100, media.COLOURS["red"], 100)
        parts = [media.tinted(x, 3 * seed + i, 8) for i, x in enumerate(tints)]
        media.write_video(f"{seed}.mp4", [picture for part in parts for picture in part], fps=2)
    Path("sheet.csv").write_text("path,start,end,label\n0.mp4,4,8,red\n1.mp4,4,8,red\n")
    vtl("fit", "mine", "sheet.csv", *SMALL, "--unmarked", "ignore", fails="at least two classes")
    assert "4 clips of unmarked time" in vtl("fit", "mine", "sheet.csv", *SMALL, "--all").err
    timeline = library.load("mine").predict("0.mp4", timeline=True).timeline
    assert [scores["red"] > 0.5 for _, scores in timeline] == [0, 0, 1, 1, 0, 0]


def test_the_test_split_has_no_say_in_the_model(vtl, prepared):
    vtl("fit", "mine", "videos", *SMALL)
    first = FILES.solver.read_text(), MODEL.weights.read_bytes()
    for a, b in (("red", "was-red"), ("blue", "red"), ("was-red", "blue")):
        Path("videos/test", a).rename(Path("videos/test", b))
    shutil.rmtree(MODEL.path)
    vtl("fit", "mine", "videos", *SMALL)
    assert (FILES.solver.read_text(), MODEL.weights.read_bytes()) == first
    assert runs.stored("mine")["map"] < 0.7


def test_the_prototxt_can_be_edited_and_trained_on_either_engine(vtl, caffe):
    media.acted_videos("videos/train", range(3))
    media.acted_videos("videos/test", [3])
    vtl("fit", "mine", "videos", *SMALL)
    assert "done already" in vtl("train", "mine", "--device", "cpu").err
    fitted = {
        name: [x.copy() for x in blobs] for name, blobs in read_weights(MODEL.weights).items()
    }
    runs.edit(FILES.solver, r"max_iter: \d+", "max_iter: 3")
    runs.edit(FILES.solver, r"base_lr: \S+", "base_lr: 0.001")
    vtl("fit", "mine", "videos", *SMALL, fails="edited by hand")
    assert "frozen features once" in vtl("train", "mine", "--device", "cpu").err
    from_features = read_weights(MODEL.weights)
    assert not np.array_equal(from_features["classifier"][0], fitted["classifier"][0])
    assert "expected_map" not in runs.stored("mine")  # it was not this model's
    assert "MAP 1.000" in vtl("train", "mine", "--engine", "caffe", "--restart").out
    nets.assert_same_weights(from_features, read_weights(MODEL.weights))


def test_images_of_a_classs_name_count_as_that_class(vtl, prepared):
    Path("images/train/red").rename("images/train/RED")
    shutil.rmtree("images/test")
    vtl("fit", "mine", "videos", "--images", "images", *SMALL)
    mixed = workspace.dataset("mine-fit", 64, "mine-fit-images")
    assert read_manifest(mixed).units == ["blue", "green", "red", "(background)", "cyan"]
    images = {
        (key.id.split("/")[1], label)
        for key, _, label in media.records(mixed.database("train"))
        if key.id.endswith("png")
    }
    assert images == {("RED", 2), ("cyan", 4)}
    assert (
        next(iter(json.loads(vtl("predict", "mine", "videos/test/red", "--json").out)[0]["scores"]))
        == "red"
    )
    assert "mine-fit-images_64" in vtl("doctor").out


def test_policy_all_fine_tunes_the_backbone(vtl, prepared, monkeypatch):
    monkeypatch.setitem(decisions._LEAST_ITERATIONS, "all", 1)
    assert "on 6 test videos" in vtl("fit", "mine", "videos", *SMALL, "--policy", "all").out
    start = read_weights(workspace.backbone_weights("resnet18"))
    assert not np.array_equal(read_weights(MODEL.weights)["conv1"][0], start["conv1"][0])
    sizes = [path.stat().st_size for path in MODEL.path.rglob("*")]
    assert sum(sizes) < 1.05 * MODEL.weights.stat().st_size
    assert "done already" in vtl("train", "mine", "--device", "cpu").err


def test_too_little_to_learn_from_is_explained(vtl):
    media.write_video("videos/only/a.mp4", media.tinted(100, 0, 3))
    vtl(
        "fit",
        "mine",
        "videos",
        *SMALL,
        fails="videos: needs training videos of at least two classes",
    )
    vtl("fit", "../mine", "videos", fails="cannot name a model")
    media.touch("junk/a/1.mp4", "junk/b/2.mp4")
    vtl("fit", "mine", "junk", *SMALL, fails="none of the 2 train files could be used")
