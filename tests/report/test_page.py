import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support import runs

HOSTILE = "<b>$x^$ =sum 映像"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture
def page():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser.new_page()
        browser.close()


def test_the_report_in_a_browser(vtl, trained, page):
    for split in ("train", "test"):
        Path("videos", split, "red").rename(Path("videos", split, HOSTILE))
    vtl("prepare", "videos", "clips", "videos", "--size", 32)
    vtl("train", runs.MIXED, "--engine", "torch")
    for name in (
        "ccv_5conv_ilsvrc_fc",
        "ccv_2conv_random_all",
    ):  # so that there is a plot against the paper
        shutil.copytree(f"models/{runs.MIXED}", f"models/{name}")
    vtl("report")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("report.html").absolute().as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.get_by_alt_text("Ours against the paper's").is_visible()
    row = page.get_by_role("row").filter(has=page.get_by_role("link", name="ccv_5conv_ilsvrc_fc"))
    assert row.get_by_role("cell").all_inner_texts()[2].strip() == "0.561"
    section = page.locator(f"#run-{runs.MIXED}")
    for title in (
        "Loss",
        "95% intervals",
        "Precision and recall",
        "before fine-tuning",
        "After fine-tuning",
    ):
        assert section.get_by_alt_text(title).count() == 1
    assert section.get_by_alt_text("keyframe").count() == 12
    assert HOSTILE in section.inner_text() and section.locator("figcaption b").count() == 0
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_frames_can_be_left_out_and_an_empty_workspace_has_a_report(vtl, trained):
    vtl("report", "--no-frames")
    assert "image/jpeg" not in Path("report.html").read_text()
    shutil.rmtree("models")
    vtl("report", "-o", "out/empty.html")
    assert "No run has been evaluated" in Path("out/empty.html").read_text()


def test_kernels_stand_side_by_side_on_wide_and_narrow_screens(vtl, trained, page):
    vtl("prepare", "images", "others", "images", "--size", 32)
    mixed = "clips_2conv_random_all_plus_stills_32"
    for name in ("others_2conv_32", runs.SCRATCH, mixed):
        runs.slim(name, 5)
        vtl("train", name, "--engine", "torch")
    vtl("report")
    page.goto(Path("report.html").absolute().as_uri())
    figure_4, figure_6 = page.locator("#kernels .side-by-side").all()
    captions = [x.locator("figcaption").all_inner_texts() for x in (figure_4, figure_6)]
    assert [[x.removesuffix(" (seed 1)") for x in row] for row in captions] == [
        ["others", "stills"],
        ["clips", "clips + stills", "others", "stills"],
    ]
    sheets = [x.get_attribute("src") for x in figure_6.locator("img").all()]
    assert sheets[1] == page.locator(f"#run-{mixed} img.kernels").get_attribute("src") != sheets[0]
    for width in (1300, 360):
        page.set_viewport_size({"width": width, "height": 800})
        left, right = (x.bounding_box() for x in figure_6.locator("img").all()[:2])
        assert left["y"] == pytest.approx(right["y"], abs=1) and left["x"] < right["x"]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
