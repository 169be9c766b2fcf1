import dataclasses
import shutil

from vtl import workspace
from vtl.data_prep.twins import seen_among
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
