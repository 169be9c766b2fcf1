"""Refusing a dead net: as a run's start, while it trains, and as a finished model."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vtl import workspace
from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.formats.prototxt import Layer, parse_net
from vtl.formats.run import Run
from vtl.formats.sources import reads_lmdb
from vtl.formats.weights import Weights, write_weights
from vtl.training import health
from vtl.training.checks import NetSummary, gathers_statistics, learns
from vtl.training.probe import Probe, database_sample, is_classifier
from vtl.training.spec import RunSpec
from vtl.workspace import ModelFolder

_LOOKS = 10
# A snapshot costs as much as a few iterations on a CPU, and as a hundred on a GPU.
_ITERATIONS_BETWEEN_LOOKS = {False: (25, 1000), True: (1000, 5000)}
_ADVICE = (
    "Try a tenth of the solver's base_lr, a larger batch, clip_gradients, or another --seed. If "
    "the net never learned, check its weight_filler and bias_filler, and the scale of its input"
)


class DeadNet(VtlError):
    """A net gives every input the same scores."""

    def __init__(self, folder: ModelFolder, cause: str) -> None:
        super().__init__(
            f"{folder.path}: the net is dead, and so is no result: {cause}.\n{_ADVICE}"
        )


@contextmanager
def _if_it_can_be_told() -> Iterator[None]:
    """A net that cannot be probed is not dead for that. Training or scoring reports any fault."""
    with suppress(VtlError, FileNotFoundError):
        yield


def _cause(fault: str | None) -> str:
    return f"{health.SAME_SCORES}, as {fault}" if fault else health.SAME_SCORES


def examine(engine: Engine, folder: ModelFolder, run: Run, weights: Path) -> None:
    """Put on record whether a run's final weights are dead, where that can be told."""
    with _if_it_can_be_told():
        if (probe := Probe.of_run(engine, folder, run)) and probe.has_several_classes():
            cause = None
            if probe.is_constant(weights, exactly=False):
                fault = probe.fault(weights)
                cause = _cause(fault.description if fault else None)
            health.record(folder, cause)


def refuse_dead_model(engine: Engine, folder: ModelFolder, run: Run) -> None:
    """Raise if a finished model is dead. One from an earlier release is examined first."""
    if not folder.health.exists():
        examine(engine, folder, run, folder.weights)
    if cause := health.cause_of_death(folder):
        raise DeadNet(folder, cause)


def _dead_start(start: object, cause: str) -> VtlError:
    return VtlError(
        f"{start}: a dead net is no starting point: {cause}.\n"
        f"Start from other weights, or train that model anew. {_ADVICE}"
    )


def refuse_start_on_record(path: Path) -> None:
    """Raise if this is a dead model's folder, or its final weights."""
    for folder in (ModelFolder(path), ModelFolder(path.resolve().parent)):
        is_meant = path.is_dir() or path.resolve() == folder.weights
        if is_meant and folder.run.exists() and (cause := health.cause_of_death(folder)):
            raise _dead_start(path, cause)


def _uses_batch_statistics(layers: list[Layer]) -> bool:
    """Such a net computes something else in training than the deploy net that is probed."""
    return any(gathers_statistics(layer.message) for layer in layers)


def refuse_dead_start(spec: RunSpec, summary: NetSummary, engine: Engine, copied: Weights) -> None:
    """Raise if the starting weights are a dead model's, or let nothing of this run's data pass."""
    for path in spec.starting_weights if copied else ():
        refuse_start_on_record(path)
    is_published = spec.starting_weights == (workspace.backbone_weights(spec.backbone or ""),)
    deploy, fault = summary.scoring.deploy, None
    if not (copied and deploy and reads_lmdb(spec.data_layer.message) and is_classifier(spec.net)):
        return
    if is_published or _uses_batch_statistics(spec.train_layers):
        return
    spec.folder.path.parent.mkdir(parents=True, exist_ok=True)
    with (
        _if_it_can_be_told(),
        tempfile.TemporaryDirectory(prefix=".", dir=spec.folder.path.parent) as scratch,
    ):
        sample = database_sample(spec.source, summary.scoring.transform)
        probe = Probe(engine, parse_net(deploy, spec.folder.deploy), sample)
        new = (summary.shapes.parameters.keys() - copied.keys()) | summary.classifiers
        if blob := probe.last_blob_without(new):
            write_weights(weights := Path(scratch, "start.caffemodel"), copied)
            fault = probe.fault(weights, blob) if probe.is_constant(weights, blob) else None
    if fault and fault.stops_gradients:
        raise _dead_start(", ".join(map(str, spec.starting_weights)), _cause(fault.description))


class Watch:
    """Looks at a run's snapshots, and stops it once two in a row show a layer that is dead.

    The loss cannot tell: a healthy net may lie at chance for thousands of iterations.
    """

    def __init__(
        self, spec: RunSpec, summary: NetSummary, engine: Engine, folder: ModelFolder, run: Run
    ) -> None:
        self._spec, self._folder, self._probe = spec, folder, None
        self._last_look, self._dead_since = 0, 0
        learning = {x.message.name for x in spec.train_layers if learns(x.message, summary.shapes)}
        # Where only the classifier learns, nothing can die that was alive at the start.
        if learning - summary.classifiers and not _uses_batch_statistics(spec.train_layers):
            with _if_it_can_be_told():
                self._probe = Probe.of_run(engine, folder, run)
        self._least, most = _ITERATIONS_BETWEEN_LOOKS[bool(engine.gpu)]
        self._interval = min(max(run.iterations // _LOOKS, self._least), most)

    @property
    def snapshot_interval(self) -> int:
        """The solver's own, or a divisor of it where that would show a death too late."""
        settings = self._spec.solver.message
        own = settings.snapshot if settings.snapshot < settings.max_iter else 0
        if self._probe is None or 0 < own <= self._interval:
            return settings.snapshot
        return next(x for x in range(self._interval, settings.max_iter + 5001) if own % x == 0)

    def look(self, iteration: int, weights: Path) -> None:
        """Raise `DeadNet` if these weights are dead, as were those of the look before."""
        # Most nets that die do so early, so the looks start close together.
        gap = max(self._least, 0 if self._dead_since else min(self._last_look, self._interval))
        is_due = self._last_look + gap <= iteration < self._spec.solver.message.max_iter
        if self._probe is None or not is_due:
            return
        self._last_look, fault = iteration, None
        with _if_it_can_be_told():
            fault = self._probe.fault(weights) if self._probe.is_constant(weights) else None
        if not (fault and fault.stops_gradients):
            self._dead_since = 0
        elif not self._dead_since:
            self._dead_since = iteration
        else:
            when = f"seen at iteration {self._dead_since:,}, and stopped at {iteration:,}"
            health.record(self._folder, cause := f"{_cause(fault.description)} ({when})")
            raise DeadNet(self._spec.folder, cause)
