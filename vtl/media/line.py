"""The connection between a worker and its parent."""

import mmap
import multiprocessing
import pickle
from typing import Any

_TRAY_BYTES = 16 << 20


class Line:
    """Made before a fork. Messages take turns: each side sends one, then receives one.

    They pass through shared memory. A pipe would copy pictures five times, in small pieces.
    """

    def __init__(self) -> None:
        self._tray = mmap.mmap(-1, _TRAY_BYTES)
        self._pipe, self._other_end = multiprocessing.Pipe()

    def become_child(self) -> None:
        self._pipe, self._other_end = self._other_end, self._pipe
        self._other_end.close()

    def become_parent(self) -> None:
        self._other_end.close()

    def send(self, message: object) -> None:
        self._tray.seek(0)
        try:
            pickle.dump(message, self._tray, pickle.HIGHEST_PROTOCOL)
        except ValueError:  # it does not fit
            self._pipe.send_bytes(pickle.dumps(message))
        else:
            self._pipe.send_bytes(b"")

    def receive(self) -> Any:
        return pickle.loads(self._pipe.recv_bytes() or self._tray)

    def fileno(self) -> int:
        return self._pipe.fileno()

    def close(self) -> None:
        self._pipe.close()
        self._tray.close()
