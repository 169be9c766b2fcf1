"""Making a run's folder complete in itself, and putting it in place of the model before it."""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from vtl import workspace
from vtl.engines.vtl_layers import copy_module
from vtl.files import exchange, read_text, write_text
from vtl.formats.manifest import Video
from vtl.formats.run import find_run, read_training_videos, write_training_videos
from vtl.formats.weights import write_mean
from vtl.training.checks import NetSummary
from vtl.training.spec import RunSpec
from vtl.workspace import ModelFolder


def videos_behind(files: Iterable[Path]) -> list[Video]:
    """The training videos of the models of ours that these weights or snapshots belong to."""
    folders = (folder for path in files for folder in path.resolve().parents[:2])
    return [video for x in folders for video in read_training_videos(ModelFolder(x)) or []]


def _training_videos(spec: RunSpec) -> list[Video]:
    """Those of this run, and those of any model of ours that it starts from."""
    manifest = spec.mixed_from[0] if spec.mixed_from else spec.manifest
    videos = [video for video in manifest.videos if video.split == "train"] if manifest else []
    videos += videos_behind(filter(None, (*spec.starting_weights, spec.options.snapshot)))
    return list({repr(video): video for video in videos}.values())


def _class_names(spec: RunSpec, summary: NetSummary) -> list[str]:
    """The manifest's; or those in the model before, if it had this data; or else numbers."""
    if spec.manifest:
        return spec.manifest.classes
    for model in (spec.folder, workspace.model(spec.name)):
        run = find_run(model)
        if run and run.train_data == str(spec.source) and model.classes.exists():
            names = read_text(model.classes).splitlines()
            if len(names) == summary.scoring.units:
                return names
    return [str(unit) for unit in range(summary.scoring.units)]


def package(spec: RunSpec, summary: NetSummary, folder: ModelFolder) -> None:
    """Write all that scoring needs, apart from the weights."""
    scoring = summary.scoring
    write_mean(folder.mean, scoring.transform.mean)
    write_text(folder.classes, "".join(f"{name}\n" for name in _class_names(spec, summary)))
    for path in (folder.derived_deploy, folder.deploy):
        if scoring.deploy:
            write_text(path, scoring.deploy)
    if scoring.test_net:
        write_text(folder.test_net, scoring.test_net)
    write_text(folder.train_val, spec.net.text)
    write_text(folder.solver, spec.solver.text)
    copy_module(spec.net.message.layer, folder.path)
    write_training_videos(folder, _training_videos(spec))


def _next_previous(model: ModelFolder) -> Path:
    model.previous.mkdir(parents=True, exist_ok=True)
    number = len(list(model.previous.iterdir())) + 1
    return model.previous / f"{time.strftime('%Y%m%d-%H%M%S')}-{number}"


def set_aside(paths: Iterable[Path], model: ModelFolder) -> None:
    """Move files into a new folder under the model's previous/."""
    # A run's record goes last, so that a kill in between leaves what is left marked as changed.
    if ordered := sorted(paths, key=lambda path: path.name == model.run.name):
        (kept := _next_previous(model)).mkdir()
        for path in ordered:
            path.rename(kept / path.name)


def empty_successor(model: ModelFolder) -> ModelFolder:
    """The folder for a model's successor, cleared of any earlier try. Hold the model's lock."""
    finish_publishing(model)
    set_aside(model.unfinished.path.glob("[!.]*"), model)
    shutil.rmtree(model.unfinished.path, ignore_errors=True)
    return model.unfinished


def _retire(model: ModelFolder) -> None:
    """After the exchange: hand on what outlasts a model, and keep the rest under previous/."""
    old = model.unfinished
    for source, target in ((old.seeds, model.seeds), (old.previous, model.previous)):
        if target.is_symlink() and source.is_dir() and not source.is_symlink():
            exchange(source, target)
        if source.is_symlink():
            source.unlink()
    old.path.rename(_next_previous(model))


def publish(model: ModelFolder) -> None:
    """Replace a model by its finished successor in one rename. The old one goes to previous/."""
    new = model.unfinished
    for name in (model.seeds.name, model.previous.name):
        if (model.path / name).exists() and not (new.path / name).is_symlink():
            # Until these are handed on, a link leads to where the exchange will leave them.
            (new.path / name).symlink_to(Path("..", new.path.name, name))
    if model.path.exists():
        exchange(new.path, model.real_path)
        _retire(model)
    else:
        new.path.rename(model.real_path)


def finish_publishing(model: ModelFolder) -> None:
    """Complete a `publish` that was killed after its rename."""
    old, new = find_run(model.unfinished), find_run(model)
    if old and new and old.started < new.started:
        _retire(model)
