"""Making a run's spec from an experiment's name or from a solver file."""

import re
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path

from vtl import workspace
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.manifest import find_manifest, read_manifest
from vtl.formats.prototxt import SolverFile, read_solver, test_nets, train_net
from vtl.formats.run import find_run
from vtl.formats.sources import reads_lmdb, source_of
from vtl.training.dead_nets import refuse_start_on_record
from vtl.training.models import is_someone_elses
from vtl.training.spec import Mixture, RunOptions, RunSpec, seed_of
from vtl.workspace import DatasetFolder, ModelFolder
from vtl.zoo import generate
from vtl.zoo.architectures import NETS
from vtl.zoo.experiment import Experiment, parse, try_parse
from vtl.zoo.head import pixel_source
from vtl.zoo.solvers import SEED


def _name_for(solver: Path) -> str:
    """`prototxt/NAME/solver.prototxt` is NAME, and `mnist/lenet_solver.prototxt` is lenet."""
    folder = solver.resolve().parent
    name = re.sub(r"^solver[_-]?|[_-]?solver$", "", solver.stem) or folder.name
    is_own = solver.resolve() == workspace.prototxt(folder.name).solver.resolve()
    if folder.parent == workspace.PROTOTXT.resolve() and not is_own:
        name = f"{folder.name}-{solver.stem}"
    elif not is_own and workspace.prototxt(name).solver.exists():
        name += "-custom"  # never into the folder of an experiment that it is not
    name = name.lstrip("._") or "model"
    while not is_own and is_someone_elses(workspace.model(name)):
        name += "-trained"
    return name


def _find_solver(target: Path, restart: bool) -> tuple[str, Path, Experiment | None]:
    if target.is_file() or target.suffix == ".prototxt":
        name = _name_for(target)
        is_own = target.resolve() == workspace.prototxt(name).solver.resolve()
        return name, target, try_parse(name) if is_own else None
    name, solver = target.name, workspace.prototxt(target.name).solver
    if experiment := try_parse(name) if solver.exists() else parse(name):
        generate.refresh(experiment, restart)
        return experiment.name, workspace.prototxt(experiment.name).solver, experiment
    return name, solver, None


def _mixture(data: DatasetFolder, experiment: Experiment | None) -> Mixture | None:
    """What `data` is mixed from, or will be once training has mixed it."""
    if experiment and data == experiment.train_data:
        plus = experiment.plus
        return Mixture(experiment.dataset, plus, experiment.size) if plus else None
    possible = []
    if not data.path.exists():
        pairs = permutations(map(read_manifest, workspace.datasets()), 2)
        possible = [Mixture(videos.name, images.name, videos.size) for videos, images in pairs]
    elif (mixed := find_manifest(data)) and mixed.kind == "mixed":
        possible = [Mixture(mixed.settings["videos"], mixed.settings["images"], mixed.size)]
    folders = {workspace.dataset(x.videos, x.size, x.images): x for x in possible}
    return folders.get(data)


def _weights_file(name: str) -> Path:
    """A file, or else a model by its folder or by its name under models/."""
    models = () if Path(name).is_file() else (ModelFolder(Path(name)), workspace.model(name))
    for model in models:
        refuse_start_on_record(model.path)
    return next((model.weights for model in models if model.weights.is_file()), Path(name))


def weights_list(arguments: Iterable[str]) -> tuple[Path, ...]:
    """The files in Caffe's comma-separated lists. A file whose own name has a comma stays whole."""
    lists = ([text] if Path(text).is_file() else text.split(",") for text in arguments)
    return tuple(_weights_file(name.strip()) for names in lists for name in names if name.strip())


def _default_weights(solver: SolverFile, experiment: Experiment | None) -> tuple[Path, ...]:
    if solver.message.weights:
        return weights_list(solver.message.weights)
    if experiment:
        return (experiment.starting_weights,) if experiment.starting_weights else ()
    # A solver of the user's own may name them in a command in its header.
    return weights_list(re.findall(r"(?m)^#\s+caffe train .* -weights (\S+)", solver.text)[:1])


def _pretraining_seed(
    name: str, solver: SolverFile, source: Experiment, options: RunOptions
) -> int | None:
    """The further seed whose pre-training a run starts from, or None for the first seed's."""
    seed, first = options.seed, workspace.model(source.name)
    their_solver = workspace.prototxt(source.name).solver
    if seed is None or seed == seed_of(solver):
        return None
    if seed == (seed_of(read_solver(their_solver)) if their_solver.exists() else SEED):
        return None
    if first.seed(seed).weights.exists() or not first.weights.exists():
        return seed
    # The first seed's serves a run that began from it, and one whose images are gone.
    run = None if options.restart else find_run(workspace.model(name).seed(seed))
    has_begun = run is not None and run.start_path == str(first.weights)
    return None if has_begun or not source.train_data.manifest.exists() else seed


def load_spec(target: str, options: RunOptions) -> RunSpec:
    """Make the spec of an experiment, of a folder under prototxt/, or of a solver file."""
    # All seeds share one solver, so only the first seed's restart may renew it.
    name, path, experiment = _find_solver(Path(target), options.restart and options.seed is None)
    solver = read_solver(path)
    net, settings = train_net(solver), solver.message
    if settings.max_iter < 1:
        raise solver.error("max_iter", "must be at least 1")
    # The first test net is the one that scores. With none, the net's own TEST phase is.
    (test_net, test_state), *others = test_nets(solver, net) or [(net, pb.NetState())]
    as_test = pb.NetState(level=test_state.level or None, stage=test_state.stage, phase="TEST")
    test_layers = test_net.in_phase(pb.TEST, as_test)  # whatever phase the net's own `state` gives
    data_layer = pixel_source(net.in_phase(pb.TRAIN, settings.train_state))
    if data_layer is None:
        raise VtlError(net.unknown_field or f"{net.path}: no data layer feeds the TRAIN phase")
    mixture = None
    if reads_lmdb(data_layer.message) and (source := source_of(data_layer.message)):
        mixture = _mixture(DatasetFolder(source.parent), experiment)
    start = _default_weights(solver, experiment)
    skips_pretraining = options.weights or options.snapshot or settings.weights
    pretraining = experiment.source if experiment and not skips_pretraining else None
    seed = _pretraining_seed(name, solver, pretraining, options) if pretraining else None
    if pretraining and seed is not None:
        start = (workspace.model(pretraining.name).seed(seed).weights,)
    return RunSpec(
        name, solver, net, options, experiment,
        [x for x in (test_net, *(other for other, _ in others)) if x is not net], test_layers,
        data_layer, pixel_source(test_layers), mixture,
        starting_weights=options.weights or start,
        pretraining=pretraining, pretraining_seed=seed,
        backbone=next((x for x in NETS if workspace.backbone_weights(x) in start), None),
    )  # fmt: skip
