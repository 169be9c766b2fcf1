"""The same scripts on real pycaffe and on ours."""

import contextlib
import re

import numpy as np
import pytest

from tests.support import oracle, pycaffe_data, real_caffe
from tests.support.nets import distance

FILE = pycaffe_data.SUPPORT / "pycaffe_scripts.py"
SCRIPTS = re.findall(r"^def (\w+)\(\):", FILE.read_text(), re.MULTILINE)


def task(name):
    return {"do": "script", "file": str(FILE), "function": name}


@pytest.fixture(scope="module")
def recorded(caffe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripts")
    with contextlib.chdir(folder):
        pycaffe_data.write_all()
        return dict(zip(SCRIPTS, real_caffe.ask(caffe, *map(task, SCRIPTS)), strict=True))


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_gives_what_it_gives_on_real_pycaffe(recorded, name, monkeypatch):
    monkeypatch.syspath_prepend(pycaffe_data.SUPPORT)
    pycaffe_data.write_all()
    oracle.caffe.install()
    ours, theirs = oracle.script(task(name)), dict(recorded[name])
    del theirs["weights"]
    assert ours.keys() == theirs.keys()
    for key, value in theirs.items():
        if np.issubdtype(value.dtype, np.str_):
            assert str(ours[key]) == str(value), key
        else:
            assert distance(ours[key], value) < 1e-4, key
