"""pycaffe's solvers."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from vtl.caffe.mode import MODE, next_seed, write_log
from vtl.caffe.net import FileName, Net, existing_file
from vtl.engines.interface import Training
from vtl.engines.torch.blob_solver import BlobSolver
from vtl.engines.torch.precision import computing
from vtl.formats.prototxt import SolverFile, read_solver, train_net
from vtl.formats.solver import check_solver, snapshot_prefix, solver_type


def training_of(file: SolverFile) -> Training:
    """Check a solver and its nets, and fill in what Caffe decides for itself."""
    settings, net = file.message, train_net(file)
    MODE.engine.check(net, file)
    settings.snapshot_prefix = snapshot_prefix(file)
    if settings.random_seed < 0:
        settings.random_seed = next_seed()
    return Training(settings, net, log=write_log)


class Solver:
    """A solver from a prototxt. As in Caffe, the class and not the file's `type` picks the rule."""

    def __init__(self, solver_file: FileName) -> None:
        file = read_solver(existing_file(solver_file))
        if rule := next((name for name, kind in _SOLVERS.items() if isinstance(self, kind)), None):
            file.message.ClearField("solver_type")
            file.message.type = rule
        with computing(MODE.engine.device):
            self._solver = BlobSolver(training_of(file), MODE.engine.device)
        self.param = self._solver.settings
        built = zip(self._solver.nets, self._solver.files, strict=True)
        self.net, *self.test_nets = (Net._of(net, file.message.name) for net, file in built)

    def _running(self) -> AbstractContextManager[object]:
        running = self.net._running()
        self._solver.optimizer.move_to(MODE.engine.device)
        return running

    @property
    def iter(self) -> int:
        """How many iterations have run."""
        return self._solver.iteration

    @property
    def lr(self) -> float:
        """The learning rate of the next iteration."""
        return self._solver.schedule.at(self.iter)

    def step(self, count: int) -> None:
        """Run this many iterations, with the tests and snapshots that fall due."""
        with self._running():
            self._solver.step(count)

    def solve(self, resume_file: FileName | None = None) -> None:
        """Train until `max_iter`, from a snapshot if one is given."""
        if resume_file is not None:
            self.restore(resume_file)
        with self._running():
            self._solver.solve()

    def apply_update(self) -> None:
        """Update the weights from the gradients that the script has computed itself."""
        with self._running():
            self._solver.next_rate()
            self._solver.update()
        self._solver.iteration += 1

    def snapshot(self) -> None:
        """Write the weights and the solver's state."""
        with self._running():
            self._solver.snapshot()

    def restore(self, state_file: FileName) -> None:
        """Go back to a `.solverstate` and its weights."""
        with self._running():
            self._solver.restore(existing_file(state_file))

    def share_weights(self, net: Net) -> None:
        """Make `net` use the very weights that are being trained."""
        net.share_with(self.net)

    def add_callback(
        self, on_start: Callable[[], object], on_gradients_ready: Callable[[], object]
    ) -> None:
        """Call these in each iteration: before the forward pass, and before the update."""
        self._solver.on_start.append(on_start)
        self._solver.on_gradients_ready.append(on_gradients_ready)


class SGDSolver(Solver):
    """Stochastic gradient descent with momentum."""


class NesterovSolver(SGDSolver):
    """Nesterov's accelerated gradient."""


class AdaGradSolver(SGDSolver):
    """AdaGrad."""


class RMSPropSolver(SGDSolver):
    """RMSProp."""


class AdaDeltaSolver(SGDSolver):
    """AdaDelta."""


class AdamSolver(SGDSolver):
    """Adam."""


_SOLVERS: dict[str, type[Solver]] = {
    "Nesterov": NesterovSolver,
    "AdaGrad": AdaGradSolver,
    "RMSProp": RMSPropSolver,
    "AdaDelta": AdaDeltaSolver,
    "Adam": AdamSolver,
    "SGD": SGDSolver,  # last, as the others are also of its class
}


def get_solver(solver_file: FileName) -> Solver:
    """Make the solver that the file's `type` names."""
    file = read_solver(existing_file(solver_file))
    check_solver(file)
    return _SOLVERS[solver_type(file.message)](solver_file)
