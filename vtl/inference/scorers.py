"""A model's scorers, built on first use and shared safely between threads and forks."""

import os
import threading
import weakref
from contextlib import ExitStack

from vtl.engines.interface import Engine, Scorer
from vtl.formats.weights import Floats
from vtl.inference.model import Model


class _OfOneProcess:
    def __init__(self) -> None:
        self.scorers: dict[str | None, Scorer] = {}
        self.lock, self.cleanup = threading.Lock(), ExitStack()
        weakref.finalize(self, _close_if_ours, self.cleanup, os.getpid())


def _close_if_ours(cleanup: ExitStack, process: int) -> None:
    if process == os.getpid():
        cleanup.close()


class Scorers:
    """One scorer for each blob in each process, as a forked child cannot share its parent's."""

    def __init__(self, model: Model, engine: Engine) -> None:
        self._model, self._engine = model, engine
        self._by_process: dict[int, _OfOneProcess] = {}

    def of(self, blob: str | None) -> Scorer:
        """The scorer that gives this blob, or with None the classes' scores."""
        own = self._by_process.get(os.getpid())
        own = own or self._by_process.setdefault(os.getpid(), _OfOneProcess())
        with own.lock:
            if blob not in own.scorers:
                scorer = self._model.scorer(self._engine, blob=blob)
                own.scorers[blob] = own.cleanup.enter_context(scorer)
            score = own.scorers[blob]

        def score_or_forget(*batches: Floats) -> Floats:
            try:
                return score(*batches)
            except BaseException:
                own.scorers.pop(blob, None)  # an interrupted Caffe is ended, so build another
                raise

        return score_or_forget
