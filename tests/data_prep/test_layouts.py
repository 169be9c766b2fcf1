import io
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from tests.support import media
from tests.support.media import listed
from vtl.data_prep.build import list_inputs
from vtl.data_prep.items import Item, Settings, Source
from vtl.data_prep.splitting import limit_per_class, make_split
from vtl.errors import VtlError


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())


CLEAN = "path,labels,split\nv/a b.mp4,cat,train\nv/é.mp4,cat|dog,train\nv/c.mp4,dog,test\n"
FORMS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "title and blanks": "My videos, 2026\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "other headings": CLEAN.replace("path,labels,split", "File Name, CLASS ,Set").replace(
        "train", "Training"
    ),
    "other order": 'id,split,label,video\n1,train,cat,"v/a b.mp4"\n2,train,dog;cat,v/é.mp4\n3,val,dog,./v/c.mp4',
    "a row for each label": CLEAN.replace("cat|dog,train", "cat,train\nv/é.mp4,dog,train"),
    "no header": CLEAN.partition("\n")[2],
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_a_csv_as_people_save_it(text):
    media.touch("v/a b.mp4", "v/é.mp4", "v/c.mp4")
    write({"list.csv": text})
    assert listed("list.csv") == {
        "v/a b.mp4": ("train", ["cat"], True),
        "v/é.mp4": ("train", ["cat", "dog"], True),
        "v/c.mp4": ("test", ["dog"], True),
    }


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("v/d.mp4,cat,later", r"list.csv:5: the split 'later'"),
        ("v/d.mp4,cat,", "list.csv:5: some rows have a split"),
        ("v/c.mp4,cat,train", "list.csv:5: v/c.mp4 is in both"),
        ("v/d.mp4,Cat,train", "'Cat' and 'cat' one class"),
        ("v/d.mp4,cat\0,train", "not one line of plain text"),
        ('v/d.mp4,"cat,dog",train', "list.csv:5: is 'cat,dog' one class or several"),
        ("v/d.mp4,cat,dog,train", "list.csv:5: more cells"),
        ('"v/d.mp4,cat,train\nv/e.mp4,cat,train', "list.csv:5: a quote is not closed"),
    ],
)
def test_an_ambiguous_csv_is_explained(row, cause):
    media.touch("v/c.mp4")
    write({"list.csv": CLEAN + row})
    with pytest.raises(VtlError, match=cause):
        listed("list.csv")


def test_caffes_own_lists():
    media.touch("d/train/a 1.jpg", "d/train/b.jpg", "d/val/b.jpg")
    write({"d/train.txt": "a 1.jpg 10\r\n\r\nb.jpg\t2 \r\ngone.jpg 2", "d/val.txt": "b.jpg 10\n"})
    assert list_inputs(Source(Path("d"), "images"), Settings()).classes == ["2", "10"]
    assert listed("d", "images") == {
        "train/a 1.jpg": ("train", ["10"], True),
        "train/b.jpg": ("train", ["2"], True),
        "gone.jpg": ("train", ["2"], False),
        "val/b.jpg": ("test", ["10"], True),
    }


@pytest.mark.parametrize("pattern", ["d/{c}/v_{c}_g{g:02}_c{n}.avi", "d/{c}/person{g}/{n}.avi"])
def test_a_made_split_is_stratified_and_keeps_groups_together(pattern):
    group_of = {pattern.format(c=c, g=g, n=n): g for c in "ab" for g in range(8) for n in range(3)}
    media.touch(*group_of)
    found = listed("d")
    assert Counter((split, labels[0]) for split, labels, _ in found.values()) == {
        ("train", "a"): 18,
        ("train", "b"): 18,
        ("test", "a"): 6,
        ("test", "b"): 6,
    }
    assert len({(group_of[f"d/{id}"], x[0]) for id, x in found.items()}) == 8
    assert found == listed("d") != listed("d", settings=Settings(seed=6))


def test_a_made_split_keeps_identical_files_together():
    write({f"d/{c}/{n}{copy}.mp4": f"{c}{n}" for c in "ab" for n in range(8) for copy in "xy"})
    assert len({(id[:3], split) for id, (split, _, _) in listed("d").items()}) == 16


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1, max_size=40),
    st.integers(0, 99),
)
def test_any_made_split_keeps_groups_whole_and_every_class_in_training(rows, seed):
    items = make_split(
        [Item(str(i), "nowhere", (c,), group=f"g{g}") for i, (c, g) in enumerate(rows)],
        Settings(seed=seed),
    )
    assert len({(x.group, x.split) for x in items}) == len({x.group for x in items})
    assert {x.labels for x in items if x.split == "train"} == {x.labels for x in items}


def test_a_class_may_be_called_train_and_a_stray_folder_is_named():
    media.touch(*(f"d/{c}/day{n}/a.mp4" for c in ("train", "car") for n in range(4)))
    assert {labels[0] for _, labels, _ in listed("d").values()} == {"train", "car"}
    media.touch("d/test/day0/b.mp4")
    assert list_inputs(Source(Path("d"), "videos"), Settings()).notes[1:] == [
        "d/car: left out, as it is in no split"
    ]


def test_per_class_thins_only_the_training_split():
    media.touch(
        *(f"d/{split}/{c}/{n}.jpg" for split in ("Train", "Val") for c in "ab" for n in range(5))
    )
    found = listed("d", "images", Settings(per_class=2))
    assert Counter((split, labels[0]) for split, labels, _ in found.values()) == {
        ("train", "a"): 2,
        ("train", "b"): 2,
        ("test", "a"): 5,
        ("test", "b"): 5,
    }


def test_ccv():
    media.touch(
        "v/-0n50a7seNI.flv",
        "v/-0n50a7seNI.info.json",
        "v/x/A title [bbbbbbbbbbb].WEBM",
        "v/ccccccccccc.mp4",
        "v/ddddddddddd.mp4.part",
    )
    write(
        {
            "a/categoryName.txt": "Dog\r\nCat",
            "a/trainVidID.txt": "-0n50a7seNI\nbbbbbbbbbbb\n",
            "a/trainLabel.txt": "1 1 \n0 0 \n",
            "a/testVidID.txt": "ccccccccccc\nddddddddddd\n",
            "a/testLabel.txt": "0 1 \n1 0 \n\n",
        }
    )
    assert listed("v", annotations=Path("a")) == {
        "-0n50a7seNI": ("train", ["Dog", "Cat"], True),
        "bbbbbbbbbbb": ("train", [], True),
        "ccccccccccc": ("test", ["Cat"], True),
        "ddddddddddd": ("test", ["Dog"], False),
    }
    write({"a/testLabel.txt": "0 1\n1\n"})
    with pytest.raises(VtlError, match=r"testLabel.txt:2: expected 2 flags"):
        listed("v", annotations=Path("a"))


def test_med11():
    media.touch(*(f"m/videos/HVC00000{n}.mp4" for n in range(1, 6)))
    write(
        {
            "m/doc/EVENTS_2011_EventDB.csv": '"EventID","EventName"\n"E006","Party"\n"E001","Board"\n',
            "m/doc/EVENTS_2011_JudgementMD.csv": '"ClipID","EventID","INSTANCE_TYPE","NOTE"\n"000001","E006","positive","a, b"\n"000002","E001","near_miss",""\n',
            "m/doc/DEVT_2011_JudgementMD.csv": "INSTANCE_TYPE;EventID;ClipID\r\npositive;E001;3\r\npositive;NULL;2\r\n",
            "m/doc/MED11TEST_2011_TrialIndex.csv": '"TrialID","ClipID","EventID"\n"000004.E006","000004","E006"\n"000005.E006","000005","E006"\n',
            "m/doc/MED11TEST_2011_Ref.csv": '"TrialID","Targ"\n"000004.E006","y"\n"000005.E006","n"\n',
        }
    )
    assert listed("m") == {
        "HVC000001": ("train", ["Party"], True),
        "HVC000003": ("train", ["Board"], True),
        "HVC000004": ("test", ["Party"], True),
    }


def test_ucf101():
    media.touch(
        "u/UCF-101/HandstandPushups/v_HandStandPushups_g08_c01.avi",
        "u/UCF-101/Archery/v_Archery_g01_c01.avi",
    )
    write(
        {
            "u/lists/classInd.txt": "1 Archery\r\n2 HandstandPushups\r\n",
            "u/lists/trainlist02.txt": "HandstandPushups/v_HandstandPushups_g08_c01.avi 2\r\n",
            "u/lists/testlist02.txt": "Archery/v_Archery_g01_c01.avi\r\n",
        }
    )
    assert listed("u", fold=2) == {
        "v_HandstandPushups_g08_c01": ("train", ["HandstandPushups"], True),
        "v_Archery_g01_c01": ("test", ["Archery"], True),
    }


def pack(path, members, mode="w"):
    Path(path).parent.mkdir(exist_ok=True)
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return Path(path).read_bytes()


def test_ilsvrc_from_tars_with_the_devkit_equals_folders_with_caffes_labels(vtl):
    names = [
        "train/n01/n01_1.JPEG",
        "train/n02/n02_1.JPEG",
        *(f"val/ILSVRC2012_val_{n:08}.JPEG" for n in (1, 2, 3)),
    ]
    for seed, name in enumerate(names):
        media.write_image(f"folders/{name}", media.tinted(100, seed)[0])
    write(
        {
            "folders/val.txt": "".join(
                f"{Path(x).name} {label}\n" for x, label in zip(names[2:], (1, 1, 0), strict=True)
            )
        }
    )
    content = {Path(x).name: Path("folders", x).read_bytes() for x in names}
    inner = {
        f"{n}.tar": pack("inner.tar", {f"{n}_1.JPEG": content.pop(f"{n}_1.JPEG")})
        for n in ("n02", "n01")
    }
    pack("tars/ILSVRC2012_img_train.tar", inner)
    pack("tars/ILSVRC2012_img_val.tar", content)
    fields = [("ILSVRC2012_ID", object), ("WNID", object), ("num_children", object)]
    savemat(
        "meta.mat", {"synsets": np.array([(1, "n02", 0), (2, "n01", 0), (3, "n00", 2)], fields)}
    )
    devkit = {
        "devkit/data/meta.mat": Path("meta.mat").read_bytes(),
        "devkit/data/ILSVRC2012_validation_ground_truth.txt": b"1\n1\n2\n",
    }
    pack("tars/ILSVRC2012_devkit_t12.tar.gz", devkit, "w:gz")
    vtl("prepare", "images", "a", "tars", "--size", 16)
    vtl("prepare", "images", "b", "folders", "--size", 16, "--layout", "ilsvrc")
    assert {key.id[-1]: label for key, _, label in media.records("data/a_16/test_lmdb")} == {
        "1": 1,
        "2": 1,
        "3": 0,
    }
    for split in ("train", "test"):
        assert media.raw_records(f"data/a_16/{split}_lmdb") == media.raw_records(
            f"data/b_16/{split}_lmdb"
        )


@pytest.mark.parametrize("content", [b"", b"path,labels\n", b"\xff\xfep\0", b"just words"])
def test_an_empty_or_unreadable_list_is_named(vtl, content):
    Path("list.csv").write_bytes(content)
    vtl("prepare", "videos", "x", "list.csv", fails="vtl: list.csv:")


def test_validation_is_tested_on_unless_there_is_a_test_split():
    media.touch("d/train/a/1.mp4", "d/val/a/2.mp4")
    assert listed("d")["val/a/2.mp4"][0] == "test"
    media.touch("d/test/a/3.mp4")
    assert [listed("d")[x][0] for x in ("val/a/2.mp4", "test/a/3.mp4")] == ["train", "test"]


@given(st.lists(st.sets(st.integers(0, 3)), max_size=40), st.integers(1, 4))
def test_per_class_counts_every_label_and_drops_no_video_that_fits(label_sets, limit):
    items = [Item(str(i), "a", tuple(sorted(x)), "train") for i, x in enumerate(label_sets)]
    kept = limit_per_class(items, limit, 0)
    counts = Counter(label for item in kept for label in item.labels or [None])
    assert max(counts.values(), default=0) <= limit
    for item in set(items) - set(kept):
        assert any(counts[label] == limit for label in item.labels or [None])


def test_per_class_does_not_starve_a_rare_class():
    items = [Item(str(i), "a", (0,) if i else (0, 1), "train") for i in range(50)]
    assert all(items[0] in limit_per_class(items, 2, seed) for seed in range(5))
