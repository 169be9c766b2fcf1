"""A run's snapshots: finding the last good one, and keeping their number down."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from vtl.console import say
from vtl.errors import VtlError
from vtl.files import replacing
from vtl.formats import weights as files
from vtl.training.checks import NetSummary
from vtl.training.spec import RunSpec
from vtl.zoo import paper

KEPT = 2


def copy_file(source: Path, target: Path) -> None:
    """Copy a file atomically."""
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def is_finite(weights: files.Weights) -> bool:
    """Whether every weight is a number."""
    return all(np.isfinite(blob).all() for blobs in weights.values() for blob in blobs)


class Snapshots:
    """The snapshots of one run."""

    def __init__(self, spec: RunSpec, started: float) -> None:
        self._spec, self._prefix = spec, spec.snapshot_prefix
        # Elsewhere they are the user's: some may be another run's, and none is ours to delete.
        self._ours = self._prefix.parent == spec.folder.snapshots
        self._not_before = 0.0 if self._ours else started - 0.05

    def state(self, iteration: int) -> Path:
        """The path of an iteration's solver state."""
        return files.snapshot_path(self._prefix, iteration)

    def iterations(self) -> list[int]:
        """The iterations that have a snapshot, in order."""
        found = (
            x
            for x in files.snapshot_iterations(self._prefix)
            if x <= self._spec.solver.message.max_iter
        )
        return [x for x in found if self.state(x).stat().st_mtime >= self._not_before]

    def last_good(self, summary: NetSummary) -> int | None:
        """The latest iteration whose snapshot is whole."""
        for iteration in reversed(self.iterations()):
            try:
                self._verify(iteration, summary)
                return iteration
            except (VtlError, FileNotFoundError) as error:
                say(f"Passing over the snapshot of iteration {iteration}: {error}")
                self._remove(iteration)
        return None

    def _verify(self, iteration: int, summary: NetSummary) -> None:
        path = self.state(iteration)
        weights_path = files.snapshot_weights(path)
        state, weights = files.view_state(path), files.view_weights(weights_path)
        stored = files.shapes_of(weights)
        if not all(
            files.fits(stored.get(name, ()), x) for name, x in summary.shapes.parameters.items()
        ):
            raise VtlError(f"{weights_path}: cut off")
        if state.iteration != iteration or not is_finite({**weights, "": state.history}):
            raise VtlError(f"{path}: damaged")
        if state.weights_path != str(weights_path):  # the run has been moved
            files.write_state(path, replace(state, weights_path=str(weights_path)))

    def _remove(self, iteration: int) -> None:
        if self._ours:
            self.state(iteration).unlink()
            files.snapshot_weights(self.state(iteration)).unlink(missing_ok=True)

    def _milestones(self) -> dict[int, int]:
        """The epoch of Table III that each of these iterations stands for."""
        settings, experiment = self._spec.solver.message, self._spec.experiment
        if not experiment or not settings.snapshot:
            return {}
        share = settings.max_iter / paper.EPOCHS / settings.snapshot
        return {round(x * share) * settings.snapshot: x for x in paper.earlier_epochs(experiment)}

    def tidy(self, keep: int = KEPT) -> None:
        """Keep the weights that Table III scores, and delete all but the last snapshots."""
        iterations = self.iterations()
        for iteration, epoch in self._milestones().items():
            kept = self._spec.folder.weights_after(epoch)
            if iteration in iterations and not kept.exists():
                copy_file(files.snapshot_weights(self.state(iteration)), kept)
        for iteration in iterations[:-keep]:
            self._remove(iteration)
