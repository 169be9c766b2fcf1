"""Finding a trained model in the workspace, and taking up an edit to its deploy net."""

import re
from pathlib import Path

from vtl import workspace
from vtl.data_prep.items import Kind
from vtl.errors import VtlError
from vtl.files import write_text
from vtl.formats.manifest import read_manifest
from vtl.formats.prototxt import read_net
from vtl.formats.run import Run, find_run, finished_runs, write_run
from vtl.formats.text import read_prototxt
from vtl.inference.caffe_database import of_database
from vtl.inference.collection import Collection, of_dataset, of_files
from vtl.inference.model import Model
from vtl.workspace import DatasetFolder, ModelFolder
from vtl.zoo.experiment import try_parse
from vtl.zoo.generate import is_edited


def is_someone_elses(folder: ModelFolder) -> bool:
    """Whether vtl did not make this folder. Caffe's own checkout has a models/ too."""
    names = {path.name for path in folder.path.glob("[!.]*")}
    ours = {path.name for path in (folder.snapshots, folder.previous, folder.seeds)}
    return not (names <= ours or folder.run.exists() or folder.snapshot_ledger.exists())


def check_model_name(name: str) -> None:
    """Refuse a name that cannot be a folder's, or that would be taken for an experiment's."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name) or try_parse(name):
        raise VtlError(
            f"'{name}' cannot name a model: use letters, digits, - and _, and no experiment's name"
        )
    if is_someone_elses(folder := workspace.model(name)):
        raise VtlError(f"{folder.path} holds files that vtl did not make; choose another name")


def find_model(name: str | Path, seed: int | None = None) -> tuple[ModelFolder, Run]:
    """A finished run, by its name under models/ or by its folder."""
    given = ModelFolder(Path(name))
    folder = given if given.run.exists() else workspace.model(str(name))
    for found, run in finished_runs(folder):
        if seed in (None, run.inputs["seed"]):
            return found, run
    command = f"`vtl train {Path(name).name}`"
    if find_run(folder) and seed is None:
        raise VtlError(f"{folder.path} has not finished training; {command} goes on with it")
    raise VtlError(f"{folder.path} holds no such trained model; {command} or `vtl fit` makes one")


def take_up_edited_deploy(folder: ModelFolder, run: Run) -> None:
    """Copy an edited deploy.prototxt from prototxt/ into a model's folder, or undo that."""
    editable = workspace.prototxt(run.name).deploy
    edited = is_edited(editable)
    if edited or (run.deploy_from and editable.exists() and folder.derived_deploy.exists()):
        text = read_net(editable).text if edited else read_prototxt(folder.derived_deploy)
        if not (folder.deploy.exists() and folder.deploy.read_bytes() == text.encode()):
            write_text(folder.deploy, text)
            run.deploy_from, run.cannot_score = str(editable) if edited else None, None
            write_run(folder, run)


def open_model(name: str | Path, seed: int | None = None) -> Model:
    """Open a model by its name under models/ or by its folder."""
    folder, run = find_model(name, seed)
    if not folder.weights.exists() and folder.final_snapshots():
        raise VtlError(f"{folder.weights} is gone; the `vtl train` that made it restores it")
    if folder in workspace.model(run.name).with_seeds():
        take_up_edited_deploy(folder, run)
    return Model(folder)


def open_collection(model: Model, source: Path, kind: Kind | None, labelled: bool) -> Collection:
    """A prepared dataset by its folder or its name, an LMDB, or a folder or a sheet of files."""
    model.require_pictures()
    if (source / "data.mdb").is_file():
        if DatasetFolder(source.parent).manifest.exists():
            raise VtlError(f"{source} is a part of a prepared dataset; give {source.parent}")
        return of_database(model, source, labelled)
    datasets = [DatasetFolder(source)]
    if not source.exists():
        datasets += [
            workspace.dataset(str(source), model.size),
            DatasetFolder(workspace.DATA / source),
        ]
        datasets += [x for x in workspace.datasets() if read_manifest(x).name == str(source)]
    for data in datasets:
        if data.manifest.exists() and any(data.path.glob("*_lmdb")):
            return of_dataset(model, data, test_only=labelled)
    return of_files(model, source, kind, labelled)
