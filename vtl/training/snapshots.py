"""A run's snapshots: finding the last good one, and keeping their number down."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from vtl.console import say
from vtl.errors import VtlError
from vtl.files import replacing
from vtl.formats import weights as files
from vtl.training.spec import Job
from vtl.training.validation import Checked
from vtl.zoo import paper

KEPT = 2


def copy_file(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def is_finite(weights: files.Weights) -> bool:
    return all(np.isfinite(blob).all() for blobs in weights.values() for blob in blobs)


class Snapshots:
    def __init__(self, job: Job, started: float) -> None:
        self._job, self._prefix = job, job.snapshot_prefix
        # Elsewhere they are the user's: some may be another run's, and none is ours to delete.
        self._ours = self._prefix.parent == job.folder.snapshots
        self._not_before = 0.0 if self._ours else started - 0.05

    def state(self, iteration: int) -> Path:
        return files.snapshot_path(self._prefix, iteration)

    def iterations(self) -> list[int]:
        found = (
            x
            for x in files.snapshot_iterations(self._prefix)
            if x <= self._job.solver.message.max_iter
        )
        return [x for x in found if self.state(x).stat().st_mtime >= self._not_before]

    def last_good(self, checked: Checked) -> int | None:
        for iteration in reversed(self.iterations()):
            try:
                self._verify(iteration, checked)
                return iteration
            except (VtlError, FileNotFoundError) as error:
                say(f"Passing over the snapshot of iteration {iteration}: {error}")
                self._remove(iteration)
        return None

    def _verify(self, iteration: int, checked: Checked) -> None:
        path = self.state(iteration)
        weights_path = files.snapshot_weights(path)
        state, weights = files.view_state(path), files.view_weights(weights_path)
        stored = files.shapes_of(weights)
        if not all(
            files.fits(stored.get(name, ()), x) for name, x in checked.shapes.parameters.items()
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
        settings, experiment = self._job.solver.message, self._job.experiment
        if not experiment or not settings.snapshot:
            return {}
        share = settings.max_iter / paper.EPOCHS / settings.snapshot
        return {round(x * share) * settings.snapshot: x for x in paper.earlier_epochs(experiment)}

    def tidy(self, keep: int = KEPT) -> None:
        iterations = self.iterations()
        for iteration, epoch in self._milestones().items():
            kept = self._job.folder.weights_after(epoch)
            if iteration in iterations and not kept.exists():
                copy_file(files.snapshot_weights(self.state(iteration)), kept)
        for iteration in iterations[:-keep]:
            self._remove(iteration)
