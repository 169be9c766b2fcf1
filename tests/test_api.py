"""The library is a good guest: it works wherever it is called from, and changes nothing there."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import vtl
from tests.support.runs import MIXED

pytestmark = [pytest.mark.usefixtures("trained"), pytest.mark.filterwarnings("ignore:.*fork")]


@pytest.fixture
def model(trained, engine):
    return vtl.load(MIXED, engine=engine.name, device="cpu")


@pytest.fixture
def videos(trained):
    return sorted(map(str, Path("videos/test").absolute().rglob("*.mp4")))


def test_threads_get_their_own_videos_scores(model, videos):
    first = threading.Thread(target=model.predict, args=videos[:1])  # and is gone before the rest
    first.start()
    first.join()
    expected = [pytest.approx(model.predict(video).scores, abs=1e-5) for video in videos]
    with ThreadPoolExecutor(4) as threads:
        assert [x.scores for x in threads.map(model.predict, videos * 3)] == expected * 3


def test_pools_and_data_loaders_share_a_model_with_its_parent(model, videos):
    expected = [model.predict(video).label for video in videos]

    class Labels(torch.utils.data.Dataset):
        def __len__(self):
            return len(videos)

        def __getitem__(self, index):
            return model.predict(videos[index]).label

    loader = torch.utils.data.DataLoader(
        Labels(), None, num_workers=2, multiprocessing_context="fork"
    )
    assert list(loader) == expected
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert [x.label for x in pool.map(model.predict, videos)] == expected
    assert model.predict(videos[0]).label == expected[0]


def test_a_model_works_after_the_caller_changes_folder(model, videos):
    os.chdir("videos")
    assert (model.predict(videos[-1]).label, model.metrics["videos"]) == ("red", 6)
    assert model.features(videos[-1]).values.shape == (2, 16)


GUEST = """
import ctypes, os, random, signal, warnings, cv2, numpy, torch
class Heap(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c mapped d e f g h i".split()]
libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Heap
def state():
    before = libc.mallinfo2().mapped
    large = bytearray(1 << 27)  # glibc maps this by itself, unless its settings were changed
    return dict(
        maps=libc.mallinfo2().mapped > before, folder=os.getcwd(), cv2=cv2.getNumThreads(),
        torch=torch.get_num_threads(), sigint=signal.getsignal(signal.SIGINT),
        random=(random.getstate(), torch.get_rng_state().tolist()),
        variables={k: x for k, x in os.environ.items() if k.startswith(("GOMP", "OMP", "THP", "TORCH_CPP"))},
    )
cv2.setNumThreads(3), torch.set_num_threads(2)
before = state()
import vtl
vtl.fit("mine", "videos", images="images", size=64, backbone="resnet18", frames_per_video=1).predict_all("videos")
print([name for name, value in state().items() if value != before[name]])
"""


def test_fitting_and_predicting_leave_the_callers_process_as_it_was():
    clean = {k: x for k, x in os.environ.items() if not k.startswith(("GOMP", "THP", "TORCH_CPP"))}
    done = subprocess.run([sys.executable, "-c", GUEST], capture_output=True, text=True, env=clean)
    assert done.stdout == "[]\n", done.stderr
