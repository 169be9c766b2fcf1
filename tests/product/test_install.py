"""The installed package, outside the checkout and with no Caffe, from videos to a prediction."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import media
from tests.support.runs import ROOT


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def source():
    """A repository of the working tree, so that uncommitted changes are tested too."""
    shutil.copytree(ROOT / "vtl", "source/vtl", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, "source")
    for command in (
        "init -q",
        "add -A",
        "-c user.name=test -c user.email=test@example.com commit -qm test",
    ):
        run("git", *command.split(), cwd="source")
    return Path("source").absolute()


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Into an environment that holds only what the package itself asks for."""
    folder = tmp_path_factory.mktemp("clean") / "env"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin/python"
    pip = (sys.executable, "-m", "pip", "--python", python)
    ours = ("CAFFE_ROOT", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    environment = {key: value for key, value in os.environ.items() if key not in ours}
    environment["PATH"] = str(python.parent)

    def install(requirement):
        run(*pip, "uninstall", "--yes", "vtl-caffe")
        run(*pip, "install", "--no-compile", "-c", ROOT / "tools/constraints.txt", requirement)
        Path("work").mkdir()
        os.chdir("work")
        assert str(folder) in run(python, "-c", "import vtl; print(vtl)", env=environment).stdout
        return environment

    yield install
    shutil.rmtree(folder)


def test_a_wheel_runs_the_papers_method(source, install):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", source)
    environment = install(next(Path("dist").glob("*.whl")))
    run(
        "vtl",
        "prepare",
        "videos",
        "clips",
        media.colour_videos("videos"),
        "--size",
        32,
        env=environment,
    )
    name = "clips_2conv_random_all_32"
    assert "no Caffe found" in run("vtl", "train", name, env=environment).stderr.splitlines()[0]
    (prediction,) = json.loads(
        run("vtl", "predict", name, "videos/test/red/red3.mp4", "--json", env=environment).stdout
    )
    assert set(prediction["scores"]) == set(media.COLOURS)
    for command in (("export", name, "-o", "model.onnx"), ("inspect", "clips")):
        run("vtl", *command, env=environment)
    assert "not found" in run("vtl", "doctor", env=environment).stdout


def test_a_git_url_runs_the_readmes_example(source, install):
    environment = install(f"git+file://{source}")
    for seed, (name, colour) in enumerate(media.COLOURS.items()):
        for index in range(4):
            media.write_video(
                f"videos/{name}/{index}.mp4", media.tinted(colour, 10 * seed + index, 4)
            )
    media.write_video("clip.mp4", media.tinted(media.COLOURS["green"], 99, 4))
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert run("python", "-c", example, env=environment).stdout == "green\n"
    assert Path("models/workouts/report.html").exists()
