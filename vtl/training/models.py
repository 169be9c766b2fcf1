"""Finding a trained model in the workspace, and taking up an edit to its deploy net."""

from pathlib import Path

from vtl import workspace
from vtl.errors import VtlError
from vtl.files import write_text
from vtl.formats.prototxt import read_net
from vtl.formats.run import Run, find_run, finished_runs, write_run
from vtl.formats.text import read_prototxt
from vtl.inference.model import Model
from vtl.workspace import ModelFolder
from vtl.zoo.generate import is_edited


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
    if folder in workspace.model(run.name).with_seeds():
        take_up_edited_deploy(folder, run)
    return Model(folder)
