"""Which edits to a run's prototxt change what it learns, and which let it go on."""

from contextlib import suppress
from pathlib import Path

from vtl import workspace
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import NetFile, SolverFile, read_net, read_solver
from vtl.workspace import ModelFolder
from vtl.zoo.experiment import try_parse
from vtl.zoo.generate import is_edited, was_updated_after_its_run

# These say what is shown and saved, and where the files are, whose content is compared apart.
_COSMETIC = (
    *(
        "display",
        "average_loss",
        "debug_info",
        "solver_mode",
        "device_id",
    ),
    *("net", "net_param", "train_net", "train_net_param", "weights"),
    *("test_iter", "test_interval", "test_initialization", "test_compute_loss"),
    *("snapshot", "snapshot_prefix", "snapshot_diff", "snapshot_format", "snapshot_after_train"),
)
# These give another model, but from the same weights so far.
_LATER = ("max_iter", "test_state", "test_net", "test_net_param")


def _without(solver: SolverFile, fields: tuple[str, ...]) -> pb.SolverParameter:
    settings = pb.SolverParameter()
    settings.CopyFrom(solver.message)
    for field in fields:
        settings.ClearField(field)
    return settings


def _layers(net: NetFile, phase: int, state: pb.NetState | None) -> list[pb.LayerParameter]:
    layers = []
    for layer in net.in_phase(phase, state):
        layers.append(message := pb.LayerParameter())
        message.CopyFrom(layer.message)
        if message.HasField("convolution_param"):  # cuDNN or not, the result is the same
            message.convolution_param.ClearField("engine")
    return layers


def solver_change(folder: ModelFolder, solver: SolverFile) -> str:
    """How a solver differs from the one that ran: `cosmetic`, `later` or `learning`."""
    old = read_solver(folder.solver)
    for kind, ignored in (("cosmetic", _COSMETIC), ("later", _COSMETIC + _LATER)):
        if _without(old, ignored) == _without(solver, ignored):
            return kind
    return "learning"


def net_change(folder: ModelFolder, net: NetFile) -> str:
    """How a net differs from the one that ran: `cosmetic`, `later` or `learning`."""
    old, settings = read_net(folder.train_val), read_solver(folder.solver).message
    if old.unknown_field or net.unknown_field:  # what the schema lacks cannot be compared
        return "learning"
    if _layers(old, pb.TRAIN, settings.train_state) != _layers(net, pb.TRAIN, settings.train_state):
        return "learning"
    states = list(settings.test_state) or [pb.NetState()]
    is_alike = all(_layers(old, pb.TEST, x) == _layers(net, pb.TEST, x) for x in states)
    return "cosmetic" if is_alike else "later"


def _will_be_restored(folder: ModelFolder, solver: Path) -> bool:
    """Whether the next `vtl train` puts back the generated solver that `folder` ran."""
    experiment = try_parse(solver.parent.name)
    if not experiment or solver != workspace.prototxt(experiment.name).solver:
        return False
    return was_updated_after_its_run(experiment) and not is_edited(folder.solver)


def is_cosmetic(folder: ModelFolder, path: Path, is_solver: bool) -> bool:
    """Whether this solver or net would give the same model as the one in `folder`."""
    with suppress(VtlError, FileNotFoundError):
        if is_solver:
            is_alike = solver_change(folder, read_solver(path)) == "cosmetic"
            return is_alike or _will_be_restored(folder, path)
        return net_change(folder, read_net(path)) == "cosmetic"
    return False


def learning_settings(folder: ModelFolder) -> tuple[object, ...]:
    """What two runs must share before their results are set against each other."""
    settings = read_solver(folder.solver).message
    data = read_net(folder.train_val).data_layer(pb.TRAIN, settings.train_state)
    batch = settings.iter_size * (data.message.data_param.batch_size if data else 1)
    rule = (settings.type, settings.momentum, settings.weight_decay, settings.clip_gradients)
    return batch, *rule, settings.base_lr, settings.lr_policy, settings.gamma
