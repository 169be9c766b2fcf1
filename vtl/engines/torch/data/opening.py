"""From a data layer to its feed."""

import multiprocessing

import torch

from vtl.engines.torch.data.arrays import Hdf5Feed, MemoryFeed
from vtl.engines.torch.data.feed import Feed, Share
from vtl.engines.torch.data.pictures import PictureFeed
from vtl.engines.torch.data.reader import Reader
from vtl.engines.torch.data.sources import DatabaseSource, ImageListSource
from vtl.engines.torch.step import check_type, is_training
from vtl.errors import VtlError
from vtl.formats.prototxt import Layer
from vtl.system import cores

_MOST_WORKERS = 24


def open_feed(
    layer: Layer, training: bool, device: torch.device, seed: int, share: Share | None = None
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
        is_database = message.type == "Data"
        source = DatabaseSource(message) if is_database else ImageListSource(message, seed)
        # Only training on a GPU needs more than a thread, and a pool's worker may not fork.
        is_hungry = training and device.type == "cuda"
        may_fork = is_hungry and not multiprocessing.current_process().daemon
        workers = min(max(cores() // share.on_this_machine, 1), _MOST_WORKERS) if may_fork else 1
        reader = Reader(source, message.transform_param, training, seed, workers, share)
        return PictureFeed(list(message.top), reader, device)
    except VtlError as error:
        raise layer.error(str(error)) from None
    except OSError as error:
        raise layer.error(f"{error.filename}: {error.strerror}") from None
