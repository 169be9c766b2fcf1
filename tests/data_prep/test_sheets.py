import datetime
import math
import re
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import media
from tests.support.media import listed
from vtl.data_prep.items import Settings, Source
from vtl.data_prep.layouts import cells, read_layout
from vtl.errors import VtlError

CAT_DOG = {"v/a.mp4": ["cat"], "v/b.mp4": ["dog"], "v/c.mp4": ["cat"]}


@pytest.fixture(autouse=True)
def _videos(_workspace):
    media.touch(*CAT_DOG)


def read(text, columns=""):
    """Rows are given on one line, joined by ' / '."""
    if text:
        Path("s.csv").write_text(text.replace(" / ", "\n"))
    return read_layout(Source(Path("s.csv" if text else "s.xlsx"), "videos", columns=columns))


def labels(text, columns=""):
    listing = read(text, columns)
    return {x.id: [listing.classes[n] for n in x.labels] for x in listing.items if x.path}


@pytest.mark.parametrize(
    "text",
    [
        "Filename,Behaviour,Notes / v/a.mp4,cat,ok / v/b.mp4,dog,train / v/c.mp4,cat,",
        "Datei;Tier / v/a.mp4;cat / v/b.mp4;dog / v/c.mp4;cat",
        "Datei;Tier / a;cat / b;dog / c;cat",
        "a;cat / b;dog / c;cat",
        ",animal,recording / 0,cat,A.MP4 / 1,dog,b.mp4 / 2,cat,C:\\clips\\v\\c.mp4",
        "video_id,label_id,label / a,0,cat / b,1,dog / c,0,cat",
        "file,cat,dog / a.mp4,1,0 / b.mp4,0,1 / c.mp4,1.0,0.0",
        "file,cat,dog,comment / a.mp4,x,,dark / b.mp4,,X, / c.mp4,TRUE,no,",
        "file,label,is_cc,set / a.mp4,cat,0,1 / b.mp4,dog,1,2 / c.mp4,cat,1,3",
        "file,labels / a.mp4,['cat'] / b.mp4,dog;N/A / c.mp4,cat",
        "``` / file,cat,dog / a.mp4,1E+00,0 / b.mp4,0,1 / c.mp4,1,0 / Total,2,1 / ```",
        "file label / a.mp4 cat / b.mp4\tdog / c.mp4 cat",
    ],
)
def test_the_files_and_labels_are_found(text):
    assert labels(text) == CAT_DOG


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("file,label,label 2 / a.mp4,cat,in / b.mp4,dog,", "", [["cat", "in"], ["dog"]]),
        ("file,person,car / a.mp4,1,1 / b.mp4,0,0", "", [["car", "person"], []]),
        ("a.mp4 0 1 1 / b.mp4 1 0 0", "", [["1", "2"], ["0"]]),
        ("a.mp4 3 7 / b.mp4 5", "", [["3", "7"], ["5"]]),
        ("a.mp4 300 1 / b.mp4 250 0", "label=3", [["1"], ["0"]]),
        ('file,label / a.mp4,"cat, in" / b.mp4,dog', "commas=split", [["cat", "in"], ["dog"]]),
        ('file,label / a.mp4,"cat, in" / b.mp4,dog', "commas=keep", [["cat, in"], ["dog"]]),
        ("x,p,q / a,cat,in / b,dog,out", "path=X,label=p+q", [["cat", "in"], ["dog", "out"]]),
        ("in,n,label / v,a,cat / v,b,dog", "path={in}/{n}.mp4,start=", [["cat"], ["dog"]]),
    ],
)
def test_several_labels_and_the_option(text, columns, expected):
    assert list(labels(text, columns).values()) == expected


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("a.mp4 300 1 / b.mp4 250 0", "", "--columns label=3"),
        ("a.mp4,cat,ok / b.mp4,dog,dark", "", "could be column 2, column 3"),
        ("file,species,behaviour / a,cat,eat / b,cat,run", "", "'species', 'behaviour'"),
        ("file,cat,dog,sky / a,1,0,grey / b,0,1,blue", "", "'sky', or the flags"),
        ('file,label / a,"cat, in" / b,"dog, out"', "", "s.csv:2: is 'cat, in' one class"),
        ("file,label,site,actor / a,x,1,1 / b,x,1,2 / c,x,2,2", "", "the group could be"),
        ("file,label,start_frame,end_frame / a,cat,0,50", "", "not in frames"),
        ("file,label,start / a,cat,4", "", "a start with no end"),
        ("file,label,start,end / a,cat,soon,4", "", "s.csv:2: the start 'soon'"),
        ("file,label / a,cat", "group=site", "group=site names none of its columns"),
        ("file,label / a,cat", "colour=label", "cannot use 'colour=label'"),
        ("file,label / a,push up / b,Push_up.", "", "one class? Spell them alike"),
        ("file,notes / a,ok", "", "no column seems to hold the labels"),
    ],
)
def test_what_is_unclear_is_asked_about(text, columns, message):
    with pytest.raises(VtlError, match=re.escape(message)):
        read(text, columns)


def test_the_reading_names_every_column():
    assert read("File,Class,Site,Notes / a,cat,x,ok / b,dog,x, / c,cat,y,").notes == [
        "Reading s.csv: files from 'File'; labels from 'Class'; groups from 'Site'. Unused: 'Notes'."
    ]


def test_the_widest_of_nested_groups_is_taken():
    listing = read("file,label,camera,site / a,x,1,n / b,x,1,n / c,x,2,n / d,x,3,s")
    assert [x.group for x in listing.items] == ["n", "n", "n", "s"]


@pytest.mark.parametrize("word", ["N/A", "n.a.", "?", "-", "NaN", "TBD", "unknown", "#N/A", "-1"])
def test_a_placeholder_is_left_out_and_a_blank_is_announced(word):
    listing = read(f"file,label / a,cat / b,{word} / c,")
    assert listing.classes == ["cat"]
    assert {x.id: x.problem for x in listing.items if not x.path} == {
        "v/b.mp4": f"line 3: it is unlabelled ('{word}')"
    }
    assert "such as v/c.mp4, have no label" in listing.notes[1]


def test_a_bare_name_in_two_folders_is_told_by_its_row_or_refused():
    media.touch("cat/1.mp4", "dog/1.mp4", "x/007.mp4")
    assert labels("file,label / 1.mp4,cat / 1.mp4,dog / 7,cat / y/a.mp4,cat") == {
        "cat/1.mp4": ["cat"],
        "dog/1.mp4": ["dog"],
        "x/007.mp4": ["cat"],
    }
    with pytest.raises(VtlError, match=r"s.csv:2: '1.mp4' could be .*cat/1.mp4 or .*dog/1.mp4"):
        read("file,label / 1.mp4,bird")


@pytest.mark.parametrize(
    "text",
    [
        "video,label,time_start,time_end / a,walk,1.5,4 / a,run,61,3725",
        "Media file name,Behavior,Start (s),Stop (s) / a.mp4,walk,0:01.5,0:00:04 / a.mp4,run,1:01,1:02:05",
        "file;class;from;duration / a;walk;1,5;2,5 / a;run;61;3664",
        "file,label,start_ms,end_ms,start_frame / a,walk,1500,4000,1 / a,run,61000,3725000,9",
        'file,label,start,end / a,walk,1.5E+00,4 s / a,run,61,"3,725.0"',
        "id,actions / a,walk 1.50 4.00;run 61.0 3725.0",
    ],
)
def test_each_range_of_time_is_a_clip(text):
    assert labels(text) == {"v/a.mp4#t=1.5,4": ["walk"], "v/a.mp4#t=61,3725": ["run"]}
    assert [x.span for x in read(text).items] == [(1.5, 4), (61, 3725)]


def test_a_file_named_after_its_range_is_not_cut_again():
    media.touch("k/-0n50a7seNI_000417_000427.mp4")
    rows = "label,youtube_id,time_start,time_end / x,-0n50a7seNI,417,427 / x,-0n50a7seNI,1,11"
    assert [(bool(x.path), x.span) for x in read(rows).items] == [(True, None), (False, (1, 11))]


@given(st.integers(0, 48 * 3600 * 1000))
def test_a_time_reads_the_same_in_either_form(milliseconds):
    clock = f"{milliseconds // 3600_000}:{milliseconds // 60_000 % 60:02}:{milliseconds % 60_000 / 1000:06.3f}"
    assert math.isclose(cells.seconds(clock), cells.seconds(str(milliseconds / 1000)))


def test_a_workbook():
    workbook = openpyxl.Workbook()
    workbook.active.append(["How to label", "Ask first"])
    for name, rows in {
        "Train": [["a.mp4", 3.0, datetime.time(0, 1, 2), 70], ["b.mp4", None, None, None]],
        "Test": [["c.mp4", "dog", 0, 1.5]],
    }.items():
        worksheet = workbook.create_sheet(name)
        for row in [["My clips"], [], ["File", "Label", "Start", "End"], *rows]:
            worksheet.append([None, *row])
    workbook["Train"].merge_cells("C4:C5")
    workbook.save("s.xlsx")
    assert listed("s.xlsx") == {
        "v/a.mp4#t=62,70": ("train", ["3"], True),
        "v/b.mp4": ("train", ["3"], True),
        "v/c.mp4#t=0,1.5": ("test", ["dog"], True),
    }
    Path("s.xlsx").write_text("file,label")
    with pytest.raises(VtlError, match="no workbook"):
        read("")


def test_other_text_is_sent_back_to_excel():
    Path("s.csv").write_bytes("file,label\na,caf\xe9".encode("cp1252"))
    with pytest.raises(VtlError, match="CSV UTF-8"):
        listed("s.csv")


def test_a_list_of_frame_folders_with_their_counts():
    media.touch(*(f"f/{x}/img_{n:05}.jpg" for x in "pq" for n in (1, 2, 3)))
    assert labels("f/p 3 7 / q 3 0") == {"f/p": ["7"], "f/q": ["0"]}


def test_a_split_that_is_given_stands_and_options_are_used_or_refused():
    read("file,label,split / a,cat,train / b,cat,train / c,cat,train")
    assert {x[0] for x in listed("s.csv").values()} == {"train"}
    held_out = listed("s.csv", settings=Settings(test_fraction=0.3))
    assert sorted(x[0] for x in held_out.values()) == ["test", "train", "train"]
    read("file,label,split / a,cat,train / b,cat,train / c,cat,test")
    for source, option, chosen in (
        ("s.csv", "--test-fraction", {"settings": Settings(test_fraction=0.25)}),
        ("s.csv", "--group-pattern", {"settings": Settings(group_pattern="take(.)")}),
        ("s.csv", "--fold", {"fold": 1}),
        (".", "--columns", {"columns": "label=x"}),
        (".", "--annotations", {"annotations": Path("s.csv"), "layout": "folders"}),
    ):
        with pytest.raises(VtlError, match=option):
            listed(source, **chosen)
