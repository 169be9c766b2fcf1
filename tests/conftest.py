import contextlib
import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from tests.support import media, runs
from vtl.cli import main
from vtl.data_prep.build import prepare
from vtl.data_prep.items import Settings, Source
from vtl.engines.caffe.engine import CaffeEngine
from vtl.engines.caffe.install import find_caffe
from vtl.engines.choice import NO_CAFFE, EngineChoice, torch_engine
from vtl.paper.experiments import train_and_evaluate
from vtl.training.loading import load_spec
from vtl.training.plan import make_plan
from vtl.training.spec import RunOptions

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def caffe():
    """Real Caffe. Only a run that does not require it may go without."""
    found = find_caffe()
    if found is None:
        required = os.environ.get("CI") or os.environ.get("VTL_REQUIRE_CAFFE")
        (pytest.fail if required else pytest.skip)(NO_CAFFE)
    return found


@pytest.fixture(scope="session")
def caffe_engine(caffe):
    return CaffeEngine(caffe, gpu=None)


@pytest.fixture(scope="session")
def cpu_torch():
    return torch_engine(use_gpu=False)


@pytest.fixture(params=["caffe", "torch"])
def engine(request):
    return request.getfixturevalue("caffe_engine" if request.param == "caffe" else "cpu_torch")


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def vtl(capfd, monkeypatch):
    """The command, run in this process. It must succeed, or fail saying `fails`."""

    def run(*arguments, fails=None):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["vtl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        result = Result(stopped.value.code or 0, *capfd.readouterr())
        if fails is None:
            assert result.status == 0, result.err
        else:
            assert result.status != 0, result.out
            assert fails in result.err
        return result

    return run


@pytest.fixture(scope="session")
def _prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    with contextlib.chdir(folder):
        prepare("clips", Source(Path(media.colour_videos("videos")), "videos"), Settings(32))
        prepare("stills", Source(Path(media.colour_images("images")), "images"), Settings(32))
    return folder


@pytest.fixture
def prepared(_prepared, tmp_path):
    """A workspace with `clips` (three colours of video) and `stills`, at size 32."""
    shutil.copytree(_prepared, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def _trained(_prepared, tmp_path_factory, cpu_torch):
    folder = tmp_path_factory.mktemp("trained")
    shutil.copytree(_prepared, folder, dirs_exist_ok=True)
    with contextlib.chdir(folder):
        for name in (runs.SOURCE, runs.MIXED):
            runs.slim(name, 60)
        for step in make_plan(load_spec(runs.MIXED, RunOptions()), cpu_torch):
            train_and_evaluate(step, EngineChoice(cpu_torch, ""))
    return folder


@pytest.fixture
def trained(_trained, tmp_path):
    """The same, with slim models of `runs.SOURCE` and `runs.MIXED`."""
    shutil.copytree(_trained, tmp_path, dirs_exist_ok=True)
