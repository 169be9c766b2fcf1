"""A database read by a child process.

The lmdb library lets a process open a database only once, and scripts often open theirs too.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

from vtl.engines.torch.data.sources import DatabaseSource, Labelled, Source
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb

_PACKAGE_FOLDER = Path(__file__).parents[4]


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


class RemoteDatabaseSource(Source):
    """The records of a Data layer, as `DatabaseSource` gives them."""

    def __init__(self, layer: pb.LayerParameter) -> None:
        self.path, self.batch_size = Path(layer.data_param.source), layer.data_param.batch_size
        folders = filter(None, [os.environ.get("PYTHONPATH"), str(_PACKAGE_FOLDER)])
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(folders)},
            start_new_session=True,  # Ctrl-C is the script's to handle
        )
        try:
            self.example, self.is_encoded = self._ask(layer.SerializeToString())
        except VtlError:
            self.close()
            raise

    def _ask(self, request: object) -> Any:
        assert self._child.stdin and self._child.stdout
        try:
            _send(self._child.stdin, request)
            answer = pickle.load(self._child.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            answer = VtlError(f"{self.path}: the process that reads it has died")
        if isinstance(answer, Exception):
            raise answer
        return answer

    def bookmarks(self, first: int, step: int) -> Iterator[int]:
        """Yield the numbers of those records."""
        return count(first, step)

    def read(self, bookmark: int) -> Iterator[Labelled]:
        """Yield the records from this number on."""
        for first in count(bookmark, self.batch_size):
            yield from self._ask(first)

    def close(self) -> None:
        """End the child."""
        self._child.kill()
        self._child.communicate()


def _serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    """Answer a layer's settings with its first picture, and each record's number with a batch."""
    try:
        source = DatabaseSource(pb.LayerParameter.FromString(pickle.load(requests)))
        _send(answers, (source.example, source.is_encoded))
        records, position = source.read(b""), 0
        while True:
            if (first := pickle.load(requests)) != position:
                records = source.read(next(source.bookmarks(first, 1)))
            _send(answers, [(x.copy(), label) for x, label in islice(records, source.batch_size)])
            position = first + source.batch_size
    except (VtlError, OSError) as error:
        _send(answers, error)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve(sys.stdin.buffer, sys.stdout.buffer)
    os._exit(0)  # with the parent gone, flushing would only fail again
