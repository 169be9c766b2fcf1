import os
from pathlib import Path

import pytest

from tests.support import media
from tests.support.media import listed
from vtl.errors import VtlError


def classes(found):
    return {label for _, labels, _ in found.values() for label in labels}


@pytest.mark.parametrize(
    "pattern",
    ["z/pets/{c}/{s}{n}", "z/a/b/{s}/{c}/{n}", "z/{s}/{s}/{c}/{n}", "z/{s}/videos/{c}/{n}", "z/{c}/{s}/{n}"],
)  # fmt: skip
def test_class_folders_are_found_wherever_they_are_wrapped(pattern):
    cases = [(c, s, n) for c in ("cat", "dog") for s in ("train", "test") for n in range(2)]
    media.touch(
        *(pattern.format(c=c, s=s, n=n) + ".mp4" for c, s, n in cases), "z/__MACOSX/x/._0.mp4"
    )
    found = listed("z")
    assert (len(found), classes(found)) == (8, {"cat", "dog"})
    assert "pets" in pattern or all(split in id for id, (split, _, _) in found.items())


def test_a_folder_of_frames_is_one_video_unless_it_belongs_to_one():
    frames = [
        "wave/v0/img_",
        "wave/v0/flow_x_",
        "wave/day/v1/",
        "run/a/",
        "run/thumbs/",
        "run/frames/",
    ]
    media.touch(*(f"d/{x}{n}.jpg" for x in frames for n in (9, 10)), "d/run/a.mp4", "d/run/b.mp4")
    assert set(listed("d")) == {"wave/v0", "wave/day/v1", "run/a.mp4", "run/b.mp4"}


def test_numbered_stills_do_not_hide_the_videos_near_them():
    media.touch(
        *(f"d/a/{day}/{n}.jpg" for day in "xy" for n in (1, 2)),
        "d/a/x/1.dav",
        "d/a/y/cam/2.mp4",
        "d/b/3.mp4",
    )
    assert set(listed("d")) == {"a/x/1.dav", "a/y/cam/2.mp4", "b/3.mp4"}


def test_class_folders_of_photographs_are_not_videos():
    media.touch(*(f"d/{c}/{n}.jpg" for c in "ab" for n in range(3)))
    with pytest.raises(VtlError, match="expected a folder of videos for each class"):
        listed("d")


@pytest.mark.parametrize(
    ("link", "target"),
    [("a/up", ".."), ("a/top", "../../.."), ("a/next", "../b"), ("a/own", "."), ("up", ".."), ("a/t", "../../test")],
)  # fmt: skip
def test_a_link_back_into_the_dataset_adds_nothing(link, target):
    media.touch(*(f"d/{s}/{c}/1.mp4" for s in ("train", "test") for c in "ab"))
    expected = listed("d")
    os.symlink(target, f"d/train/{link}")
    assert listed("d") == expected


def test_a_link_to_elsewhere_is_followed():
    media.touch("d/a/1.mp4", "d/a/2.mp4", "more/3.mp4")
    os.symlink("../../more", "d/a/more")
    assert set(listed("d")) == {"a/1.mp4", "a/2.mp4", "a/more/3.mp4"}


def test_bad_links_and_names_stop_nothing_and_stay_text(vtl, prepared):
    os.symlink("self.mp4", "videos/train/red/self.mp4")
    media.touch("videos/train/loose\x1b[41m.mp4", "videos/train/red/bad\x1b[41m.mp4")
    result = vtl("prepare", "videos", "x", "videos", "--size", 8)
    assert "self.mp4: a broken link" in result.out
    assert (result.out + result.err).count("\\x1b[41m") == 2
    assert "\x1b" not in vtl("prepare", "videos", "x", "gone\x1b[41m", fails="gone").err


def test_hmdb51():
    media.touch("h/run/a b.avi", "h/run/b.avi", "h/run/c.avi", "h/sit/b.avi", "s/x")
    for fold in (1, 2):
        Path(f"s/run_test_split{fold}.txt").write_text(
            f"a b.avi {fold} \nb.avi {3 - fold}\nc.avi 0\n"
        )
        Path(f"s/sit_test_split{fold}.txt").write_text("b.avi 1\n")
    assert listed("h", annotations=Path("s"), fold=2) == {
        "run/a b": ("test", ["run"], True),
        "run/b": ("train", ["run"], True),
        "sit/b": ("train", ["sit"], True),
    }
