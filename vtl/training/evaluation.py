"""Scoring a run on its dataset's test split, and keeping the result in its folder."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.files import fingerprint_file, read_json, write_json
from vtl.formats.manifest import Manifest, find_manifest, read_manifest, split_warnings
from vtl.formats.prototxt import read_net
from vtl.formats.run import Run, find_run, replaced_weights
from vtl.formats.scores import write_scores
from vtl.formats.sources import fingerprint_sources, source_of
from vtl.inference.evaluate import evaluate_images, evaluate_videos
from vtl.inference.measures import estimated_metrics
from vtl.inference.model import Model
from vtl.inference.own_data import NotClassLabels, evaluate_own_data
from vtl.training.dead_nets import refuse_dead_model
from vtl.training.models import take_up_edited_deploy
from vtl.training.results import current_fingerprint
from vtl.workspace import DatasetFolder, ModelFolder


def _scored_inputs(folder: ModelFolder, run: Run, manifest: Manifest | None) -> list[str]:
    """Fingerprints that tell whether stored metrics still hold."""
    model = [fingerprint_file(folder.deploy), *filter(None, [replaced_weights(folder, run)])]
    if manifest:
        return [manifest.splits["test"].fingerprint, *model, *split_warnings(manifest)]
    return [fingerprint_sources(read_net(folder.test_net).message.layer), *model]


def _caveats(model: Model, manifest: Manifest | None) -> list[str]:
    """Whatever keeps the figure from describing the model as it was trained and as it predicts."""
    folder, run, found = model.folder, model.run, split_warnings(manifest) if manifest else []
    if (
        folder.derived_deploy.exists()
        and folder.derived_deploy.read_bytes() != folder.deploy.read_bytes()
    ):
        found.append("edited deploy.prototxt")
    if replaced_weights(folder, run):
        found.append("weights.caffemodel was replaced after training")
    if model.precision not in (None, "fp32") and not (model.fit and model.fit.is_frozen):
        found.append(f"scored in {model.precision}")
    if manifest is None:
        if Path(run.train_data) in map(source_of, read_net(folder.test_net).message.layer):
            found.append("scored on the very data that it was trained on")
        return found
    trained_on = current_fingerprint(Path(run.train_data).parent, "train")
    has_changed = trained_on not in (None, run.inputs.get("data"))
    if manifest.kind == "videos" and (keyframes := manifest.settings["keyframes"]) != run.keyframes:
        found.append(f"scored on '{keyframes}' keyframes, while predict uses '{run.keyframes}'")
    if has_changed and manifest.preprocessing != run.preprocessing:
        found.append("scored on pictures that a newer vtl-caffe made; predict uses the old way")
    if has_changed and (manifest.kind == "images" or not folder.training_videos.exists()):
        cause = "it kept no list, and the split changed"
        found.append(f"it may have been trained on test {manifest.kind}: {cause}")
    return found


def evaluate_run(
    model: Model,
    engine: Engine,
    deviations: Sequence[str] = (),
    pool: str = "mean",
    batch: int | None = None,
) -> dict[str, Any]:
    """Measure, and keep the result. Other poolings are kept beside the mean's, not over it."""
    folder, run = model.folder, model.run
    refuse_dead_model(engine, folder, run)
    if estimate := estimated_metrics(model):
        return estimate

    def beside(path: Path) -> Path:
        return path if pool == "mean" else path.with_stem(f"{path.stem}_{pool}")

    manifest, rejected = None, 0
    if run.test_data:
        manifest = read_manifest(data := DatasetFolder(Path(run.test_data)))
        if "test" not in manifest.splits:
            raise VtlError(f"{data.path} has no test split; prepare it with --test-fraction")
        if manifest.classes != model.classes:
            problem = f"not the classes that {data.path} has now; train it again"
            raise VtlError(f"{folder.classes}: {problem}")
        rejected = manifest.splits["test"].inputs - manifest.splits["test"].written
        if manifest.kind == "images":
            result = evaluate_images(model, engine, data)
        else:
            result, videos = evaluate_videos(model, engine, data, manifest, pool, batch)
            write_scores(beside(folder.scores), model.classes, videos)
    elif run.test_blobs:
        result = evaluate_own_data(model, engine)
    else:
        command = f"`vtl eval {run.name} SOURCE`"
        raise VtlError(f"{folder.path} has no test data; {command} scores it on labelled files")
    result |= {
        "experiment": run.name,
        "engine": engine.name,
        "rejected": rejected,
        "deviations": list(
            dict.fromkeys([*run.deviations, *deviations, *_caveats(model, manifest)])
        ),
        "inputs": _scored_inputs(folder, run, manifest),
    }
    result |= model.fit.estimate if model.fit else {}
    write_json(beside(folder.metrics), result)
    return result


def current_metrics(
    folder: ModelFolder, engine: Engine, deviations: Sequence[str] = ()
) -> dict[str, Any] | None:
    """The stored metrics if they still hold, else new ones. None if there is no test split."""
    run = find_run(folder)
    assert run
    refuse_dead_model(engine, folder, run)
    take_up_edited_deploy(folder, run)
    if run.cannot_score or not (run.test_data or run.test_blobs):
        return None
    with suppress(VtlError, FileNotFoundError, KeyError, TypeError):
        stored: dict[str, Any] = read_json(folder.metrics)
        manifest = find_manifest(DatasetFolder(Path(run.test_data))) if run.test_data else None
        is_gone = run.test_data and manifest is None
        if is_gone or stored["inputs"] == _scored_inputs(folder, run, manifest):
            return stored
    try:
        return evaluate_run(Model(folder), engine, deviations)
    except NotClassLabels:  # a regression, which has trained well all the same
        return None
