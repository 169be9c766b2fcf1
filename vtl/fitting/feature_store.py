"""A backbone's features by each picture's content, so that none is computed twice."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from vtl import workspace
from vtl.engines.interface import Engine, OpenWeights, Scorer
from vtl.errors import VtlError
from vtl.files import fingerprint
from vtl.formats.deploy import FEATURES
from vtl.formats.prototxt import NetFile
from vtl.formats.run import fingerprint_weights
from vtl.formats.text import settings_fingerprint
from vtl.formats.transform import Transform
from vtl.formats.weights import Floats
from vtl.inference.model import Model, batch_size
from vtl.inference.two_stages import head_scorer
from vtl.workspace import ModelFolder

_PATIENCE_SECONDS = 600  # for another fit that is writing
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class FeatureStore:
    """Computes the features that it lacks. The backbone is loaded only when one is."""

    def __init__(
        self, engine: Engine, net: NetFile, weights: Path, transform: Transform, precision: str
    ) -> None:
        pixels = [transform.mean_values, transform.scale]
        facts = [settings_fingerprint(net.text), fingerprint_weights([weights]), pixels, precision]
        self._path = workspace.features(fingerprint(facts), ".sqlite")
        self._scorer = lambda: engine.scorer(net, weights, FEATURES, precision)
        self._transform, self.batch = transform, batch_size(engine, net)
        self._forward: Scorer | None = None
        self._cleanup = ExitStack()

    def close(self) -> None:
        """Let go of the backbone."""
        self._cleanup.close()
        self._forward = None

    def _execute(self, query: str, rows: Sequence[Sequence[bytes]]) -> list[tuple[Any, ...]]:
        """Run a query for each row. A damaged store is deleted, and so found to be empty."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=_PATIENCE_SECONDS)) as tables, tables:
                tables.execute("create table if not exists features (picture primary key, row)")
                tables.execute("create table if not exists digests (picture primary key, digest)")
                return [found for row in rows for found in tables.execute(query, row)]
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                self._path.unlink(missing_ok=True)
                return []
            raise VtlError(
                f"{self._path}: {error}; it is only a cache, and can be deleted"
            ) from None

    def _stored(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        query = "select * from features left join digests using (picture) where picture = ?"
        return {
            key: row
            for key, row, digest in self._execute(query, [[key] for key in keys])
            if isinstance(row, bytes) and digest in (None, xxhash.xxh3_64_digest(row))
        }

    def _store(self, rows: dict[bytes, bytes]) -> None:
        digests = [(key, xxhash.xxh3_64_digest(row)) for key, row in rows.items()]
        self._execute("replace into digests values (?, ?)", digests)
        self._execute("replace into features values (?, ?)", list(rows.items()))

    def of(self, pictures: Sequence[NDArray[Any]]) -> Floats:
        """A row for each picture of channels x height x width."""
        keys = [xxhash.xxh3_128_digest(np.ascontiguousarray(x).data) for x in pictures]
        rows = self._stored(keys)
        new = {key: picture for key, picture in zip(keys, pictures, strict=True) if key not in rows}
        if new:
            self._forward = self._forward or self._cleanup.enter_context(self._scorer())
            values = self._forward(self._transform.apply(np.stack(list(new.values()))))
            computed = {key: row.tobytes() for key, row in zip(new, values, strict=True)}
            self._store(computed)
            rows |= computed
        return np.array([np.frombuffer(rows[key], np.float32) for key in keys])


class ModelWithStore(Model):
    """A model whose backbone is that of a store, and which scores from the stored features."""

    def __init__(self, folder: ModelFolder, store: FeatureStore) -> None:
        super().__init__(folder)
        self._store = store

    @contextmanager
    def _forward(
        self, engine: Engine, weights: OpenWeights, blob: str, transformed: bool
    ) -> Iterator[Scorer]:
        with head_scorer(self, engine, weights, blob) as head:
            yield lambda pictures, *motion: head(self._store.of(pictures), *motion)
