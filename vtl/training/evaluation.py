"""Scoring a run on its dataset's test split, and keeping the result in its folder."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.files import fingerprint_file, locked, read_json, write_json
from vtl.formats.manifest import Manifest, find_manifest, read_manifest
from vtl.formats.scores import write_scores
from vtl.inference.evaluate import evaluate_images, evaluate_videos
from vtl.inference.model import Model
from vtl.training.models import open_model
from vtl.workspace import DatasetFolder, ModelFolder


def _scored_inputs(folder: ModelFolder, manifest: Manifest) -> list[str]:
    """Fingerprints that tell whether stored metrics still hold."""
    return [manifest.splits["test"].fingerprint, fingerprint_file(folder.deploy)]


def evaluate_run(
    model: Model,
    engine: Engine,
    deviations: Sequence[str] = (),
    pool: str = "mean",
    batch: int | None = None,
) -> dict[str, Any]:
    """Measure, and keep the result. Other poolings are kept beside the mean's, not over it."""
    folder, run = model.folder, model.run
    if run.test_data is None:
        raise VtlError(
            f"{folder.path}: `vtl prepare` did not make its data, so it has no test split"
        )
    data = DatasetFolder(Path(run.test_data))
    manifest = read_manifest(data)
    if manifest.classes != model.classes:
        raise VtlError(f"{folder.classes}: not the classes of {data.path}; train it again")

    def beside(path: Path) -> Path:
        return path if pool == "mean" else path.with_stem(f"{path.stem}_{pool}")

    if manifest.kind == "images":
        result = evaluate_images(model, engine, data)
    else:
        result, videos = evaluate_videos(model, engine, data, manifest, pool, batch)
        write_scores(beside(folder.scores), model.classes, videos)
    test, derived = manifest.splits["test"], folder.derived_deploy
    if derived.exists() and derived.read_bytes() != folder.deploy.read_bytes():
        deviations = [*deviations, "edited deploy.prototxt"]
    result |= {
        "experiment": run.name,
        "engine": engine.name,
        "rejected": test.inputs - test.written,
        "deviations": list(dict.fromkeys([*run.deviations, *deviations])),
        "inputs": _scored_inputs(folder, manifest),
    }
    write_json(beside(folder.metrics), result)
    return result


def current_metrics(
    folder: ModelFolder, engine: Engine, deviations: Sequence[str] = ()
) -> dict[str, Any]:
    """The stored metrics if they still hold, and else those of a new evaluation."""
    with locked(folder.path):
        model = open_model(folder.path)
        with suppress(VtlError, FileNotFoundError, KeyError, TypeError):
            stored: dict[str, Any] = read_json(folder.metrics)
            manifest = find_manifest(DatasetFolder(Path(model.run.test_data or "")))
            if manifest is None or stored["inputs"] == _scored_inputs(folder, manifest):
                return stored
        return evaluate_run(model, engine, deviations)
