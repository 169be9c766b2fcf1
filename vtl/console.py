"""What a job tells the user while it works. All of it goes to standard error."""

import sys
import threading
import time
from typing import Any, Self

_LOG_INTERVAL = 15.0


def printable(text: object) -> str:
    """Users' names stay text: control characters would drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def say(message: str) -> None:
    """Print a line for the user, above any progress bar."""
    clear_line = "\r\x1b[K" if sys.stderr.isatty() else ""
    lines = "\n".join(map(printable, message.split("\n")))
    print(clear_line + lines, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    """A length of time in rough words, such as "3 hours"."""
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def disk_size(size: float) -> str:
    """A number of bytes in rough words, such as "1.2 GB"."""
    for unit, length in (("TB", 1e12), ("GB", 1e9)):
        if size >= length:
            return f"{size / length:.1f} {unit}"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


def _new_bar(label: str, total: int, unit: str, done: int) -> Any:
    from tqdm import tqdm

    # A class of our own, so that the caller's bars keep their settings. We want no watching
    # thread, and no lock from `multiprocessing`, which would fix the caller's start method.
    bar = type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
    return bar(desc=label, total=total, unit=unit, initial=done, leave=False)


class Progress:
    """A bar on a terminal; elsewhere, a plain line now and then, so that logs stay readable."""

    def __init__(self, label: str, total: int, unit: str, done: int = 0) -> None:
        self._bar = _new_bar(label, total, unit, done) if sys.stderr.isatty() else None
        self._label, self._total, self._unit = label, total, unit
        self._first = self._done = done
        self._started = self._printed = time.monotonic()

    def advance(self, count: int = 1) -> None:
        """Count `count` more units as done."""
        self.reach(self._done + count)

    def reach(self, done: int, note: str = "") -> None:
        """Count `done` units as done in all, and show `note` beside them."""
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(done - self._done)
        self._done = done
        now = time.monotonic()
        if self._bar is None and now - self._printed >= _LOG_INTERVAL and done > self._first:
            self._printed = now
            left = (now - self._started) * (self._total - done) / (done - self._first)
            parts = [f"{done:,}/{self._total:,} {self._unit}", note, f"{duration(left)} left"]
            say(f"{self._label}: {', '.join(filter(None, parts))}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
