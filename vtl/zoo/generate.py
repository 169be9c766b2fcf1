"""Writing a recipe's three prototxt files, without ever losing a hand edit."""

from pathlib import Path

from vtl import workspace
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


def render(recipe: Recipe, command: str) -> dict[Path, str]:
    """The text of each file, stamped with the command that asked for it."""
    files, data = workspace.prototxt(recipe.name), recipe.data_size
    notes = "".join(f"# {note}\n" for note in recipe.notes)
    net = f'{notes}name: "{recipe.name}"\n{train_val(recipe).text()}'
    parsed = parse_net(net, files.train_val)
    train, test = parsed.in_phase(pb.TRAIN), parsed.in_phase(pb.TEST)
    transform = Transform.of(test[0].message.transform_param, (3, recipe.size, recipe.size))
    video_units = data.scored_units if data.image_classes else None
    deploy = deploy_text(recipe.name, test, find_head(train, test), transform, video_units)
    hint = "# Unless you edit this file, scoring follows train_val.prototxt by itself.\n"
    solver = notes + solver_text(recipe)
    texts = {files.train_val: net, files.deploy: hint + deploy, files.solver: solver}
    return {path: stamped(text, command) for path, text in texts.items()}


def _command(experiment: Experiment, length: Length) -> str:
    given = (f" --{key} {value:g}" for key, value in length._asdict().items() if value)
    return f"vtl generate {experiment.name}{''.join(given)}"


def render_experiment(experiment: Experiment, length: Length) -> dict[Path, str]:
    """The text of each of an experiment's files."""
    return render(recipe_for(experiment, length), _command(experiment, length))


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
    write_files(render_experiment(experiment, length), force)
    record = workspace.prototxt(experiment.name).length
    if length == Length():
        record.unlink(missing_ok=True)
    else:
        write_json(record, length._asdict())


def refresh(experiment: Experiment) -> None:
    """Write what is missing, and resize untouched files that were sized from a manifest."""
    files = workspace.prototxt(experiment.name)
    length = Length(**read_json(files.length)) if files.length.exists() else Length()
    commands = {written_by(read_prototxt(path)) for path in files.files if path.exists()}
    # Beside an edited file, a changed one could surprise: it is the user's set now.
    resize = commands <= {_command(experiment, length)} and experiment.test_data.manifest.exists()
    if resize or not all(path.exists() for path in files.files):
        texts = render_experiment(experiment, length)
        write_files({path: text for path, text in texts.items() if resize or not path.exists()})
