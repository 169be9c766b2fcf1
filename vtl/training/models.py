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
    state = (
        "has not finished training"
        if find_run(folder) and seed is None
        else "holds no such trained model"
    )
    raise VtlError(f"{folder.path} {state}; run `vtl train {Path(name).name}`")


def _follow_edited_deploy(folder: ModelFolder, run: Run) -> None:
    """An edited deploy.prototxt under prototxt/ is the one that scores, until it is restored."""
    editable = workspace.prototxt(run.name).deploy
    if folder not in workspace.model(run.name).with_seeds() or not editable.exists():
        return
    edited = is_edited(editable)
    if edited or run.deploy_from:
        text = read_net(editable).text if edited else read_prototxt(folder.derived_deploy)
        write_text(folder.deploy, text)
        run.deploy_from = str(editable) if edited else None
        write_run(folder, run)


def open_model(name: str | Path, seed: int | None = None) -> Model:
    """Open a model by its name under models/ or by its folder."""
    folder, run = find_model(name, seed)
    _follow_edited_deploy(folder, run)
    return Model(folder, run)
