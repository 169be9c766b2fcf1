import os
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.support import media, real_caffe, runs
from vtl import system, workspace
from vtl.data_prep import extract, journal, mix, staging
from vtl.data_prep.build import prepare
from vtl.data_prep.items import Settings, Source
from vtl.formats.database import Writer
from vtl.formats.manifest import read_manifest
from vtl.formats.weights import read_mean
from vtl.media import pool, sampling

CLIPS = workspace.dataset("clips", 32)
MIX = workspace.dataset("clips", 32, "stills")
PREPARE = ("prepare", "videos", "clips", "videos", "--size", 32)


def contents(folder):
    databases = [media.raw_records(path) for path in sorted(folder.path.glob("*_lmdb"))]
    return databases, folder.mean.read_bytes(), folder.manifest.read_bytes()


@pytest.mark.parametrize("options", [[], ["--jpeg"]], ids=["raw", "jpeg"])
@pytest.mark.parametrize("kind", ["videos", "images"])
def test_red_lands_in_channel_two(vtl, kind, options):
    for split, side in (("train", 32), ("test", 48)):
        red = np.full((side, side, 3), (0, 0, 255), np.uint8)
        if kind == "videos":
            media.write_video(f"in/{split}/red/a.mp4", [red] * 3)
        else:
            media.write_image(f"in/{split}/red/a.png", red)
    vtl("prepare", kind, "x", "in", "--size", 16, *options)
    stored = [media.records(f"data/x_16/{split}_lmdb")[0][1] for split in ("train", "test")]
    for planes in (*stored, read_mean(Path("data/x_16/mean.binaryproto"))):
        assert planes.mean((1, 2)) == pytest.approx([0, 0, 255], abs=4)


@pytest.mark.parametrize("options", [[], ["--jpeg"]], ids=["raw", "jpeg"])
def test_the_mean_equals_compute_image_means(vtl, prepared, caffe, options):
    vtl("prepare", "images", "stills", "images", "--size", 32, *options)
    vtl("prepare", "mix", "clips", "stills", "--size", 32)
    for folder in workspace.datasets():
        real_caffe.program(caffe, "compute_image_mean", folder.database("train"), "theirs")
        assert np.array_equal(read_mean(folder.mean), read_mean(Path("theirs")))


def test_frames_are_counted_labelled_and_keyed(prepared):
    manifest = read_manifest(CLIPS)
    assert manifest.classes == ["blue", "green", "red"]
    train = media.records(CLIPS.database("train"))
    assert Counter(key.milliseconds for key, _, _ in train) == {0: 9, 1000: 9, 2000: 9}
    assert all(
        label == picture.mean((1, 2)).argmax() and manifest.classes[label] in key.id
        for key, picture, label in train
    )
    assert Counter(key.id for key, _, _ in media.records(CLIPS.database("test"))) == {
        x.id: x.records for x in manifest.videos if x.split == "test"
    }


def test_every_window_of_a_mix_has_all_sources_and_disjoint_labels(vtl):
    vtl(
        "prepare",
        "videos",
        "clips",
        media.colour_videos("videos", train=4, seconds=20),
        "--size",
        32,
    )
    vtl("prepare", "images", "stills", media.colour_images("images", train=150), "--size", 32)
    vtl("prepare", "mix", "clips", "stills", "--size", 32)
    mixed = media.records(MIX.database("train"))
    images = [(key.id, label) for key, _, label in mixed if key.id.endswith(".png")]
    assert (len(mixed), len(set(images))) == (480, 240)
    assert {(id.split("/")[1], label) for id, label in images} == {("cyan", 4), ("red", 5)}
    for start in range(0, 480, 60):
        window = mixed[start : start + 60]
        assert {label for _, _, label in window} == {0, 1, 2, 4, 5}
        assert len({key.id for key, _, label in window if label < 3}) >= 8


def test_a_smaller_corpus_is_mixed_in_whole_and_a_stopped_mix_goes_on(vtl, prepared, monkeypatch):
    arguments = ("prepare", "mix", "clips", "stills", "--size", 32)
    vtl(*arguments)
    whole = contents(MIX)
    assert len(whole[0][0]) == 27 + 24
    shutil.rmtree(MIX.path)
    monkeypatch.setattr(mix, "_PART_BYTES", 30_000)
    put, written = Writer.put, []

    def failing(self, records, in_order):
        if len(written) == 2:
            written.append(0)
            raise OSError(28, "No space left on device")
        written.append(len(records))
        put(self, records, in_order)

    monkeypatch.setattr(Writer, "put", failing)
    vtl(*arguments, fails="No space left")
    assert not MIX.path.exists()
    vtl(*arguments)
    assert (contents(MIX), sum(written)) == (whole, 51)


def test_a_database_that_is_not_its_manifests_is_not_mixed(vtl, prepared):
    shutil.copy("data/stills_32/test_lmdb/data.mdb", "data/stills_32/train_lmdb/data.mdb")
    vtl("prepare", "mix", "clips", "stills", "--size", 32, fails="train_lmdb: does not match")


def test_a_mix_from_before_a_reboot_is_not_trusted(vtl, prepared, monkeypatch):
    arguments = ("prepare", "mix", "clips", "stills", "--size", 32)
    vtl(*arguments)
    whole = contents(MIX)
    shutil.rmtree(MIX.path)
    with monkeypatch.context() as before:
        before.setattr(mix, "boot_id", lambda: "earlier")
        before.setattr(mix, "write_mean", lambda *_: os.stat("power"))
        vtl(*arguments, fails="power")
    with Writer(MIX.unfinished.database("train")) as writer:  # as if its pages never arrived
        writer.put([(key, bytes(10)) for key in list(writer)])
    vtl(*arguments)
    assert contents(MIX) == whole


def test_every_input_is_written_or_rejected_by_name(vtl, prepared):
    media.touch(
        "videos/train/red/bad.MP4",
        "videos/train/red/._x.mp4",
        "videos/.DS_Store",
        "videos/train/red/notes.txt",
    )
    shutil.copy("videos/train/red/red0.mp4", "videos/train/red/фильм ü 映像.MOV")
    shutil.copy("videos/train/red/red0.mp4", os.fsdecode(b"videos/train/red/caf\xe9.mp4"))
    assert "rejected train/red/bad.MP4: not a video" in vtl(*PREPARE).out
    train = read_manifest(CLIPS).splits["train"]
    assert (train.inputs, train.written, train.rejected_per_class) == (12, 11, [0, 0, 1])
    shown = vtl("inspect", "clips").out
    assert shown.splitlines()[3].split() == ["red", "5", "1", "2", "0"]
    assert "bad.MP4" in shown
    assert (CLIPS.path / "contact_sheet.png").read_bytes().startswith(b"\x89PNG")


def test_a_decoder_that_hangs_or_crashes_costs_only_its_file(vtl, prepared, monkeypatch):
    uniform = sampling.uniform

    def faulty(video, fps):
        for count, picture in enumerate(uniform(video, fps)):
            if count == 2 and video.path.endswith("red0.mp4"):
                os.kill(os.getpid(), signal.SIGKILL)
            if count == 2 and video.path.endswith("blue1.mp4"):
                time.sleep(600)
            yield picture

    with monkeypatch.context() as patch:
        patch.setattr(sampling, "uniform", faulty)
        patch.setattr(extract, "_BATCH_BYTES", 1)  # so that the faulty files leave records behind
        patch.setattr(pool, "PATIENCE_SECONDS", 2)
        vtl(*PREPARE, "--seed", 1)
    reasons = {x.id: x.reason for x in read_manifest(CLIPS).rejected}
    assert reasons == {
        "train/blue/blue1.mp4": "the decoder hung",
        "train/red/red0.mp4": "the decoder crashed",
    }
    with_faults = contents(CLIPS)[:2]
    for id in reasons:
        Path("videos", id).unlink()
    vtl(*PREPARE, "--seed", 1)
    assert contents(CLIPS)[:2] == with_faults


def test_workers_and_rival_builds_change_nothing(vtl, prepared):
    expected = contents(CLIPS)
    assert "up to date" in vtl(*PREPARE).err
    shutil.rmtree(CLIPS.path)
    rivals = [runs.start(*PREPARE, "--workers", workers) for workers in (1, 5)]
    assert [(rival.communicate(), rival.returncode)[1] for rival in rivals] == [0, 0]
    assert contents(CLIPS) == expected


@pytest.mark.parametrize("commits", [2, 5, 11, 20])
def test_a_killed_build_goes_on_to_the_same_records(vtl, prepared, monkeypatch, commits):
    expected = contents(CLIPS)
    shutil.rmtree(CLIPS.path)
    if (child := os.fork()) == 0:
        put, count = Writer.put, iter(range(commits))

        def fatal(self, records):
            put(self, records)
            if next(count, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)

        monkeypatch.setattr(Writer, "put", fatal)
        monkeypatch.setattr(journal, "_COMMIT_BYTES", 1)
        monkeypatch.setattr(extract, "_BATCH_BYTES", 1)
        try:
            vtl(*PREPARE, "--workers", 1)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert not CLIPS.path.exists()
    said = vtl(*PREPARE).err
    assert commits < 20 or "Going on from" in said
    assert contents(CLIPS) == expected


def test_a_kill_between_the_two_renames_loses_nothing(vtl, prepared):
    expected = contents(CLIPS)
    CLIPS.path.rename(CLIPS.unfinished.path)
    with staging.staged(CLIPS):
        assert contents(CLIPS) == expected


def test_a_failed_rebuild_leaves_the_old_database(vtl, prepared):
    expected = contents(CLIPS)
    media.touch(*Path("videos/test").glob("*/*"))
    vtl(*PREPARE, fails="none of the 6 test files could be used")
    assert contents(CLIPS) == expected


def test_too_little_disk_is_said_up_front(vtl, prepared, monkeypatch):
    monkeypatch.setattr(system, "free_disk", lambda path: 1_000_000)
    vtl("prepare", "videos", "big", "videos", fails="needs about")
    vtl("prepare", "images", "big", "images", fails="needs about 6 MB of disk, and 1 MB is free")


def test_the_same_video_in_both_splits_is_refused(vtl, prepared):
    for split in ("train", "test"):
        Path(f"videos/{split}/red/gone.mp4").write_text("<html>gone</html>")
    vtl(*PREPARE)
    shutil.copy("videos/train/red/red0.mp4", "videos/test/blue/renamed.mp4")
    vtl(
        *PREPARE,
        fails="red0.mp4 (train) and videos/test/blue/renamed.mp4 (test) are the same video",
    )


def test_a_folder_of_the_users_is_never_replaced(vtl, prepared):
    media.touch("data/mine_32/precious")
    vtl("prepare", "videos", "mine", "videos", "--size", 32, fails="files that vtl did not make")
    assert Path("data/mine_32/precious").exists()


def test_several_labels_are_several_records_and_none_is_background(vtl, prepared):
    rows = [
        "train/red/red0.mp4,red;blue,train",
        "train/blue/blue0.mp4,,train",
        "test/red/red3.mp4,red;blue,test",
        "test/red/red4.mp4,,test",
    ]
    Path("videos/list.csv").write_text("\n".join(["path,labels,split", *rows]))
    vtl("prepare", "videos", "x", "videos/list.csv", "--size", 32)
    assert Counter(label for _, _, label in media.records("data/x_32/train_lmdb")) == {
        0: 3,
        1: 3,
        2: 3,
    }
    assert {(key.id, label) for key, _, label in media.records("data/x_32/test_lmdb")} == {
        ("test/red/red3.mp4", 0),
        ("test/red/red4.mp4", 2),
    }
    assert [x.labels for x in read_manifest(workspace.dataset("x", 32)).videos] == [
        [0, 1],
        [],
        [0, 1],
        [],
    ]


@pytest.mark.parametrize("finished", [True, False], ids=["finished", "stopped"])
def test_an_input_that_changed_leaves_no_trace(vtl, prepared, monkeypatch, finished):
    def paint(level):  # a BMP keeps its size
        media.write_image("images/train/red/x.bmp", np.full((8, 8, 3), level, np.uint8))

    arguments, folder = ("prepare", "images", "x", "images", "--size", 8), workspace.dataset("x", 8)
    paint(0)
    vtl(*arguments)
    expected = contents(folder)[:2]
    shutil.rmtree(folder.path)
    paint(255)
    with monkeypatch.context() as patch:
        if not finished:
            patch.setattr("vtl.data_prep.build.write_mean", lambda *_: os.stat("power"))
        vtl(*arguments, fails=None if finished else "power")
    paint(0)
    vtl(*arguments)
    assert contents(folder)[:2] == expected


def test_frames_per_video_caps_training_videos_only(vtl, prepared):
    test = read_manifest(CLIPS).splits["test"].records
    vtl(*PREPARE, "--frames-per-video", 1)
    assert [split.records for split in read_manifest(CLIPS).splits.values()] == [9, test]


def test_images_that_share_a_class_with_the_videos_take_its_label(prepared):
    prepare("shared", Source(Path("images"), "images"), Settings(32, shares_classes=True))
    mix.mix("clips", "shared", 32)
    mixed = media.records("data/clips_plus_shared_32/train_lmdb")
    labels = {(key.id.split("/")[1], label) for key, _, label in mixed if key.id.endswith(".png")}
    assert labels == {("cyan", 4), ("red", 2)}


@pytest.mark.parametrize("room", [0, 4096, 8192])
@pytest.mark.parametrize("folder", [CLIPS, MIX], ids=["plain", "mixed"])
def test_files_that_a_full_disk_cut_off_are_made_again(vtl, prepared, monkeypatch, folder, room):
    arguments = PREPARE if folder == CLIPS else ("prepare", "mix", "clips", "stills", "--size", 32)
    vtl(*arguments)
    expected = contents(folder)
    shutil.rmtree(folder.path)
    with monkeypatch.context() as patch:
        for module in ("build", "mix"):
            patch.setattr(f"vtl.data_prep.{module}.write_mean", lambda *_: os.stat("full"))
        vtl(*arguments, fails="full")
    os.truncate(folder.unfinished.database("train") / "data.mdb", room)
    vtl(*arguments)
    assert contents(folder) == expected
