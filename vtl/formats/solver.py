"""What a solver's settings mean, and which of them Caffe would abort on."""

from pathlib import Path

from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import SolverFile

TYPES = ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam")
_POLICIES = ("fixed", "step", "exp", "inv", "multistep", "poly", "sigmoid")


def solver_type(solver: pb.SolverParameter) -> str:
    """Name the update rule, which old solvers give as `solver_type`."""
    return TYPES[solver.solver_type] if solver.HasField("solver_type") else solver.type


def starting_weights(solver: pb.SolverParameter) -> list[Path]:
    """List the files in `weights`, each entry of which may name several between commas."""
    return [Path(name.strip()) for entry in solver.weights for name in entry.split(",")]


def snapshot_prefix(solver: SolverFile) -> str:
    """Return where Caffe puts snapshots: beside the solver, and under its name, unless told."""
    prefix = solver.message.snapshot_prefix
    if not prefix:
        return str(solver.path.with_suffix(""))
    return str(Path(prefix, solver.path.stem)) if Path(prefix).is_dir() else prefix


def check_solver(solver: SolverFile) -> None:
    """Refuse, by file and line, settings that no engine can train with."""
    settings, kind = solver.message, solver_type(solver.message)
    if settings.HasField("solver_type") and settings.HasField("type"):
        raise solver.error("solver_type", "is the old name of 'type'; give only one of them")
    if kind not in TYPES:
        raise solver.error("type", f"must be one of {', '.join(TYPES)}")
    if kind in ("AdaGrad", "RMSProp") and settings.momentum:
        raise solver.error("momentum", f"cannot be used with {kind}")
    if kind == "RMSProp" and not 0 <= settings.rms_decay < 1:
        raise solver.error("rms_decay", "must be at least 0 and less than 1")
    if settings.lr_policy not in _POLICIES:
        raise solver.error("lr_policy", f"must be one of {', '.join(_POLICIES)}")
    if settings.lr_policy in ("step", "sigmoid") and settings.stepsize < 1:
        raise solver.error("lr_policy", f"'{settings.lr_policy}' needs a stepsize")
    if settings.lr_policy == "poly" and settings.max_iter < 1:
        raise solver.error("lr_policy", "'poly' needs a max_iter")
    if settings.gamma < 0 and settings.lr_policy not in ("fixed", "poly"):
        raise solver.error("gamma", "cannot be negative")
    if settings.weight_decay and settings.regularization_type not in ("L1", "L2"):
        raise solver.error("regularization_type", "must be L1 or L2")
    if settings.test_iter and settings.test_interval < 1:
        raise solver.error("test_iter", "needs a test_interval")
    for name in ("iter_size", "average_loss"):
        if getattr(settings, name) < 1:
            raise solver.error(name, "must be at least 1")
