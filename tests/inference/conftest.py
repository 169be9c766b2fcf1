import contextlib

import pytest

import vtl
from tests.support import media


@pytest.fixture(scope="session")
def sees_motion(tmp_path_factory):
    """The folder of a fitted model that tells `media.sits` from `media.stands`."""
    folder = tmp_path_factory.mktemp("fitted")
    with contextlib.chdir(folder):
        media.acted_videos("videos", range(5))
        vtl.fit("mine", "videos", backbone="resnet18", size=64, all=True, device="cpu")
    return folder / "models" / "mine"
