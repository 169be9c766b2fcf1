"""Writing a recipe's three prototxt files, without ever losing a hand edit."""

from pathlib import Path

from vtl import workspace
from vtl.engines import vtl_layers
from vtl.errors import VtlError
from vtl.files import read_json, write_json, write_text
from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import parse_net
from vtl.formats.text import read_prototxt, stamped, written_by
from vtl.formats.transform import Transform
from vtl.zoo.deploy import deploy_text
from vtl.zoo.experiment import Experiment
from vtl.zoo.head import find_head
from vtl.zoo.nets import train_val
from vtl.zoo.recipe import Length, Recipe, recipe_for
from vtl.zoo.solvers import solver_text
from vtl.zoo.unclipped import has_unclipped_run


def render(recipe: Recipe, command: str) -> dict[Path, str]:
    """The text of each file, stamped with the command that asked for it."""
    files, data = workspace.prototxt(recipe.name), recipe.data_size
    notes = "".join(f"# {note}\n" for note in recipe.notes)
    net = f'{notes}name: "{recipe.name}"\n{train_val(recipe).text()}'
    parsed = parse_net(net, files.train_val)
    train, test = parsed.in_phase(pb.TRAIN), parsed.in_phase(pb.TEST)
    test = [*(x for x in train if not x.message.bottom), *test] if recipe.fitted else test
    transform = Transform.of(test[0].message.transform_param, (3, recipe.size, recipe.size))
    video_units = data.scored_units if data.image_classes else None
    motion = recipe.fitted.motion if recipe.fitted else 0
    head = find_head(train, test)
    deploy = deploy_text(recipe.name, test, head, transform, video_units, motion=motion)
    hint = "# Unless you edit this file, scoring follows train_val.prototxt by itself.\n"
    has_python = vtl_layers.is_needed(parsed.message.layer)
    solver = notes + solver_text(recipe, has_python)
    texts = {files.train_val: net, files.deploy: hint + deploy, files.solver: solver}
    if has_python:
        texts[files.path / vtl_layers.SOURCE.name] = vtl_layers.SOURCE.read_text()
    return {path: stamped(text, command) for path, text in texts.items()}


def _command(experiment: Experiment, length: Length) -> str:
    given = (f" --{key} {value:g}" for key, value in length._asdict().items() if value)
    return f"vtl generate {experiment.name}{''.join(given)}"


def render_experiment(
    experiment: Experiment, length: Length, may_clip: bool = True
) -> dict[Path, str]:
    """The text of each of an experiment's files."""
    return render(recipe_for(experiment, length, may_clip), _command(experiment, length))


def is_edited(path: Path) -> bool:
    """Whether the file is there and is no longer as it was generated."""
    try:
        return path.exists() and written_by(read_prototxt(path)) is None
    except VtlError:
        return True


def refuse_to_overwrite(names: list[str]) -> None:
    """Raise if any prototxt of these runs was edited by hand."""
    if edited := [str(x) for name in names for x in workspace.prototxt(name).files if is_edited(x)]:
        raise VtlError(f"{', '.join(edited)}: edited by hand; --force overwrites your edits")


def write_files(texts: dict[Path, str], force: bool = False) -> None:
    """Write the files that differ. One that was edited by hand stays, unless `force` is set."""
    for path, text in texts.items():
        if not path.exists() or (
            path.read_bytes() != text.encode() and (force or not is_edited(path))
        ):
            write_text(path, text)


def generate(experiment: Experiment, length: Length, force: bool = False) -> None:
    """Write an experiment's files, and remember their length for when its data changes."""
    may_clip = not has_unclipped_run(experiment, length)
    write_files(render_experiment(experiment, length, may_clip), force)
    record = workspace.prototxt(experiment.name).length
    if length == Length():
        record.unlink(missing_ok=True)
    else:
        write_json(record, length._asdict())


def _length(experiment: Experiment) -> Length:
    record = workspace.prototxt(experiment.name).length
    return Length(**read_json(record)) if record.exists() else Length()


def was_updated_after_its_run(experiment: Experiment) -> bool:
    """Whether an update of the committed files put a clipped solver beside an unclipped run."""
    path, length = workspace.prototxt(experiment.name).solver, _length(experiment)
    if not (path.exists() and has_unclipped_run(experiment, length)):
        return False
    return read_prototxt(path) == render_experiment(experiment, length)[path]


def refresh(experiment: Experiment, restart: bool = False) -> None:
    """Write what is missing, and resize untouched files that were sized from a manifest.

    A run that was trained without clipping keeps its solver, unless it is about to `restart`.
    """
    files, length = workspace.prototxt(experiment.name), _length(experiment)
    commands = {written_by(read_prototxt(path)) for path in files.files if path.exists()}
    # Beside an edited file, a changed one could surprise: it is the user's set now.
    resize = commands <= {_command(experiment, length)} and experiment.test_data.manifest.exists()
    wanted = [path for path in files.files if resize or not path.exists()]
    if was_updated_after_its_run(experiment):
        wanted.append(files.solver)
    if wanted:
        may_clip = restart or not has_unclipped_run(experiment, length)
        texts = render_experiment(experiment, length, may_clip)
        write_files({path: texts[path] for path in wanted})
