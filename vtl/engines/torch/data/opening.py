"""From a data layer to its feed."""

import multiprocessing
from contextlib import ExitStack

import torch

from vtl.engines.torch.data.arrays import Hdf5Feed, MemoryFeed
from vtl.engines.torch.data.feed import Feed, Share
from vtl.engines.torch.data.pictures import PictureFeed
from vtl.engines.torch.data.reader import Reader
from vtl.engines.torch.data.remote import RemoteDatabaseSource
from vtl.engines.torch.data.sources import DatabaseSource, ImageListSource, Source
from vtl.engines.torch.step import check_type, is_training
from vtl.errors import VtlError
from vtl.formats.prototxt import Layer
from vtl.system import cores

_MOST_WORKERS = 24


def open_feed(
    layer: Layer,
    training: bool,
    device: torch.device,
    seed: int,
    share: Share | None = None,
    beside_script: bool = False,
) -> Feed:
    """Start reading a data layer. The caller closes the feed."""
    message, share = layer.message, share or Share()
    training = is_training(message, training)
    check_type(layer)
    try:
        if message.bottom or not message.top:
            raise VtlError("a data layer needs tops, and takes no bottoms")
        if message.type == "MemoryData":
            return MemoryFeed(message, device)
        if message.type == "HDF5Data":
            return Hdf5Feed(message, device, seed, share)
        if len(message.top) > 2:
            raise VtlError("makes two tops at most: the pictures and their labels")
        # Only training on a GPU needs more than a thread, and a pool's worker may not fork.
        may_fork = (
            training and device.type == "cuda" and not multiprocessing.current_process().daemon
        )
        source: Source
        if message.type == "ImageData":
            source = ImageListSource(message, seed)
        elif beside_script:
            source, may_fork = RemoteDatabaseSource(message), False
        else:
            source = DatabaseSource(message)
        workers = min(max(cores() // share.on_this_machine, 1), _MOST_WORKERS) if may_fork else 1
        with ExitStack() as on_failure:
            on_failure.callback(source.close)
            reader = Reader(source, message.transform_param, training, seed, workers, share)
            on_failure.pop_all()
        return PictureFeed(list(message.top), reader, device)
    except VtlError as error:
        raise layer.error(str(error)) from None
    except OSError as error:
        raise layer.error(f"{error.filename}: {error.strerror}") from None
