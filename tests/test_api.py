"""The library is a good guest: it works wherever it is called from, and changes nothing there."""

import multiprocessing
import os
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
