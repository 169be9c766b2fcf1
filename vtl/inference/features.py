"""Writing any blob of a model for a whole collection, by frame or pooled by video."""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from vtl.engines.interface import Engine
from vtl.eval.metrics import truth_of
from vtl.eval.pooling import Pooler
from vtl.files import replacing
from vtl.inference.collection import Collection
from vtl.inference.model import Model, batch_size


def _about(collection: Collection, ids: list[str]) -> dict[str, NDArray[Any]]:
    """What is known of each row's video."""
    arrays: dict[str, NDArray[Any]] = {"videos": np.array(ids)}
    if collection.classes:
        items = [collection.items[id] for id in ids]
        labels = truth_of([item.labels for item in items], len(collection.classes))
        splits = np.array([item.split for item in items])
        arrays |= {"classes": np.array(collection.classes), "labels": labels, "splits": splits}
    return arrays


def write_features(
    model: Model, engine: Engine, collection: Collection, blob: str, pool: str | None, output: Path
) -> tuple[int, ...]:
    """Write an `.npz` with its rows sorted by video and time, and return their shape."""
    poolers: dict[str, Pooler] = defaultdict(lambda: Pooler(pool or "mean"))
    Pooler(pool or "mean")  # a wrong name is refused before any work
    places: list[tuple[str, int]] = []
    output.parent.mkdir(parents=True, exist_ok=True)
    # The rows wait on disk, as a dataset's frames may not fit in memory.
    with tempfile.TemporaryFile(dir=output.parent) as rows:
        with model.scorer(engine, blob=blob) as score:
            for key, values in collection.scored(score, batch_size(engine, model.net)):
                if pool:
                    poolers[key.id].add(values[None])
                else:
                    rows.write(values.astype(np.float32).tobytes())
                    places.append((key.id, key.milliseconds))
        if pool:
            places = [(id, 0) for id in poolers]
            rows.writelines(x.scores().astype(np.float32).tobytes() for x in poolers.values())
        rows.flush()
        unsorted = np.memmap(rows, np.float32, "r").reshape(len(places), -1)
        whole = (row for row, (id, _) in enumerate(places) if id in collection.items)
        order = sorted(whole, key=places.__getitem__)
        arrays = _about(collection, [places[row][0] for row in order])
        if not pool:
            arrays["seconds"] = np.array([places[row][1] / 1000 for row in order])
        shape = (len(order), unsorted.shape[1])
        with replacing(output) as scratch:
            with scratch.open("wb") as file:
                np.savez(file, **arrays)  # type: ignore[arg-type]
            with (
                ZipFile(scratch, "a") as archive,
                archive.open("features.npy", "w", force_zip64=True) as out,
            ):
                header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(out, header)
                out.writelines(unsorted[row].tobytes() for row in order)
    return shape
