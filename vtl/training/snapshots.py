"""A run's snapshots: finding the last good one, pruning ours, and never touching another's."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from vtl.console import say
from vtl.errors import VtlError
from vtl.files import copy_file, fingerprint_file, link_file, read_json, write_json
from vtl.formats import weights as files
from vtl.formats.run import find_run
from vtl.training.checks import NetSummary
from vtl.training.spec import RunSpec
from vtl.workspace import ModelFolder
from vtl.zoo import paper

KEPT = 2


def is_finite(weights: files.Weights) -> bool:
    """Whether every weight is a number."""
    return all(np.isfinite(blob).all() for blobs in weights.values() for blob in blobs)


def layer_lacking(weights: Path, summary: NetSummary) -> str | None:
    """The first of the net's layers that a weights file does not have in the right shape."""
    stored, wanted = files.shapes_of(files.view_weights(weights)), summary.shapes.parameters
    return next((x for x in wanted if not files.fits(stored.get(x, ()), wanted[x])), None)


def copy_snapshot(source: Path, target: Path) -> None:
    """Copy a solver state and its weights, so that the copy names its own weights."""
    state, weights = files.view_state(source), files.snapshot_weights(target)
    beside = source.with_name(Path(state.weights_path).name)  # a moved state names the old place
    found = next(filter(Path.is_file, (files.snapshot_weights(source), beside)), None)
    found = found or Path(state.weights_path)
    if ".h5" in (found.suffix, weights.suffix):
        files.write_weights(weights, files.view_weights(found))
    else:
        copy_file(found, weights)
    files.write_state(target, replace(state, weights_path=str(weights)))


def _entry(copy: Path) -> str:
    """With its path, since stock Caffe may have written the very same bytes from the same seed."""
    return f"{fingerprint_file(copy)} {copy}"


def written_by_us(folder: ModelFolder) -> set[str]:
    """The fingerprints of the snapshots that a run and those before it wrote."""
    return set(read_json(folder.snapshot_ledger)) if folder.snapshot_ledger.exists() else set()


def open_ledger(folder: ModelFolder, inherited: set[str]) -> None:
    """Begin the record of a new run's snapshots."""
    write_json(folder.snapshot_ledger, sorted(inherited))


class Snapshots:
    """Engines write into the run's folder. A prefix of the solver's own gets copies.

    Stock Caffe may write to either place, so ours are told apart by their fingerprints.
    """

    def __init__(self, spec: RunSpec, folder: ModelFolder) -> None:
        self._spec, self._folder, self.prefix = spec, folder, folder.snapshots / spec.name
        self._ours = written_by_us(folder)
        if not folder.snapshot_ledger.exists():
            self._adopt_format_1()
        self._iterations = {x for x in files.snapshot_iterations(self.prefix) if self._is_ours(x)}

    def _adopt_format_1(self) -> None:
        """Such a run kept no ledger, and wrote straight to the solver's own prefix."""
        run, own = find_run(self._folder), self._spec.own_snapshot_prefix
        if run and own and self._folder.log.exists():
            states = {x: files.snapshot_path(own, x) for x in files.snapshot_iterations(own)}
            during = (run.started - 0.05, self._folder.log.stat().st_mtime + 600)
            ours = [x for x, path in states.items() if during[0] < path.stat().st_mtime < during[1]]
            for iteration in ours[-KEPT:]:
                with suppress(VtlError, FileNotFoundError):
                    copy_snapshot(states[iteration], self.state(iteration))
        weights = self._folder.snapshots.glob("*_iter_*.caffemodel")
        self._ours = set(map(fingerprint_file, weights))
        open_ledger(self._folder, self._ours)

    def _is_ours(self, iteration: int) -> bool:
        weights = self.weights(iteration)
        return weights.exists() and fingerprint_file(weights) in self._ours

    def state(self, iteration: int) -> Path:
        """The path of an iteration's solver state."""
        return files.snapshot_path(self.prefix, iteration)

    def _final_weights(self, iteration: int) -> Path:
        return self.prefix.with_name(f"{self.prefix.name}_final_iter_{iteration}.caffemodel")

    def weights(self, iteration: int) -> Path:
        """The path of an iteration's weights."""
        usual, final = files.snapshot_weights(self.state(iteration)), self._final_weights(iteration)
        return final if final.exists() and not usual.exists() else usual

    def make_final(self, iteration: int) -> None:
        """Make a snapshot's weights the model's too, as one file with two names.

        The snapshot's name changes, or stock Caffe would write through it into the model.
        """
        path, weights = self.state(iteration), self.weights(iteration)
        final = self._final_weights(iteration)
        link_file(weights, final)
        published = self._spec.folder.snapshots / final.name
        files.write_state(path, replace(files.view_state(path), weights_path=str(published)))
        if weights != final:
            weights.unlink()
        link_file(final, self._folder.weights)

    def latest(self) -> int:
        """The iteration of our last snapshot up to `max_iter`, or 0."""
        return max(
            (x for x in self._iterations if x <= self._spec.solver.message.max_iter), default=0
        )

    def strangers(self) -> list[Path]:
        """The files in the run's snapshot folder that we did not write, or that were damaged."""
        ours = [self.state(iteration) for iteration in self._iterations]
        ours += [name(x) for x in self._iterations for name in (self.weights, self._final_weights)]
        return [x for x in self._folder.snapshots.glob("*_iter_*") if x not in ours]

    def record(self, iteration: int) -> None:
        """Note that the engine has written this iteration's weights."""
        self._ours.add(fingerprint_file(files.snapshot_weights(self.state(iteration))))
        self._iterations.add(iteration)
        open_ledger(self._folder, self._ours)

    def take(self, state: Path) -> None:
        """Copy in a snapshot from elsewhere, to go on from."""
        iteration = files.view_state(state).iteration
        copy_snapshot(state, self.state(iteration))
        self.record(iteration)

    def deliver(self, iteration: int) -> None:
        """Copy a snapshot to the solver's own prefix, or beside it if another's lies there."""
        own, settings = self._spec.own_snapshot_prefix, self._spec.solver.message
        if own is None:
            return
        if own.is_relative_to(self._spec.folder.path):  # a successor takes that folder's place
            own = self._folder.path / own.relative_to(self._spec.folder.path)
        for suffix in chain(["", "_vtl"], (f"_vtl{number}" for number in count(2))):
            target = files.snapshot_path(Path(f"{own}{suffix}"), iteration)
            if settings.snapshot_format == settings.HDF5:
                target = target.with_name(f"{target.name}.h5")
            weights = files.snapshot_weights(target)
            if _entry(weights) in self._ours if weights.exists() else not target.exists():
                break
        if suffix:
            say(f"{own}_iter_{iteration} is another run's snapshot, so ours is {target}")
        copy_snapshot(self.state(iteration), target)
        self._ours.add(_entry(weights))
        open_ledger(self._folder, self._ours)

    def last_good(self, summary: NetSummary) -> int:
        """The latest iteration whose snapshot is whole, or 0."""
        for iteration in reversed(files.snapshot_iterations(self.prefix)):
            if iteration <= self._spec.solver.message.max_iter:
                try:
                    self.verify(iteration, summary)
                    return iteration
                except (VtlError, FileNotFoundError) as error:
                    say(f"Passing over the snapshot of iteration {iteration}: {error}")
                    self._iterations.discard(iteration)
        return 0

    def verify(self, iteration: int, summary: NetSummary) -> None:
        """Raise unless the snapshot is ours, whole, and of this net."""
        path, weights_path = self.state(iteration), self.weights(iteration)
        state, weights = files.view_state(path), files.view_weights(weights_path)
        if lacking := layer_lacking(weights_path, summary):
            raise VtlError(f"{weights_path} lacks this net's layer '{lacking}'")
        if iteration not in self._iterations:
            raise VtlError(f"this run did not write {path}; --snapshot resumes from any")
        if state.iteration != iteration or not is_finite({**weights, "": state.history}):
            raise VtlError(f"{path} is damaged, or comes from a run that had diverged")
        if state.weights_path != str(weights_path):  # the run has been moved
            files.write_state(path, replace(state, weights_path=str(weights_path)))

    def _milestones(self) -> dict[int, int]:
        """The epoch of Table III that each of these iterations stands for."""
        settings, experiment = self._spec.solver.message, self._spec.experiment
        if not experiment or not settings.snapshot:
            return {}
        share = settings.max_iter / paper.EPOCHS / settings.snapshot
        return {round(x * share) * settings.snapshot: x for x in paper.earlier_epochs(experiment)}

    def tidy(self, keep: int = KEPT) -> None:
        """Keep the weights that Table III scores, and delete all but our last snapshots."""
        iterations = sorted(x for x in self._iterations if x <= self.latest())
        for iteration, epoch in self._milestones().items():
            kept = self._folder.weights_after(epoch)
            if iteration in iterations and not kept.exists():
                copy_file(self.weights(iteration), kept)
        for iteration in iterations[: -keep or None]:
            self._iterations.remove(iteration)
            if self._is_ours(iteration):
                self.state(iteration).unlink(missing_ok=True)
                self.weights(iteration).unlink()
