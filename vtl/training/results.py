"""The results stored in the workspace, gathered over seeds."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from vtl import workspace
from vtl.errors import VtlError
from vtl.files import fingerprint_file, read_json
from vtl.formats.manifest import Manifest, find_manifest, mix_fingerprint
from vtl.formats.run import Run, fingerprint_weights, finished_runs
from vtl.formats.text import read_prototxt, settings_fingerprint, written_by
from vtl.workspace import DatasetFolder, ModelFolder, PrototxtFolder

_FindManifest = Callable[[DatasetFolder], Manifest | None]


class _Seed(NamedTuple):
    folder: ModelFolder
    run: Run
    metrics: dict[str, Any]


@dataclass
class Result:
    """A finished run's metrics, over all its seeds."""

    name: str
    folder: ModelFolder
    run: Run
    seeds: list[dict[str, Any]]
    """The metrics of each seed of the same set-up, that of `folder` first."""
    deviations: list[str]
    is_stale: bool
    """Whether its prototxt, data or starting weights have changed since it ran."""
    left_out: list[str]
    """Why each other seed does not count towards the mean."""

    def values(self, metric: str, epoch: int | None = None) -> list[float]:
        """Each seed's value of a metric, at the end or after an earlier epoch."""
        found = (x.get("epochs", {}).get(str(epoch), {}) if epoch else x for x in self.seeds)
        return [metrics[metric] for metrics in found if metric in metrics]

    def mean(self, metric: str, epoch: int | None = None) -> float | None:
        """The mean over seeds."""
        return statistics.fmean(values) if (values := self.values(metric, epoch)) else None

    def spread(self, metric: str, epoch: int | None = None) -> float | None:
        """The standard deviation over seeds, if there are several."""
        return statistics.stdev(values) if len(values := self.values(metric, epoch)) > 1 else None

    @property
    def headline(self) -> str:
        """The metric that stands for the run: top-1 where each item has one class, else MAP."""
        return "top1" if "top1" in self.seeds[0] else "map"

    @property
    def tested_on(self) -> str:
        """The size of the test set, in words."""
        unit = "videos" if "videos" in self.seeds[0] else "images"
        size, seen = f"{self.seeds[0][unit]:,} {unit}", self.seeds[0].get("trained_on")
        return f"{size} ({seen:,} more were trained on)" if seen else size


def current_fingerprint(
    folder: Path, split: str, manifest_in: _FindManifest = find_manifest
) -> str | None:
    """The fingerprint that a dataset's split has now, or None if the dataset is gone."""
    manifest = manifest_in(DatasetFolder(folder))
    if manifest and manifest.kind == "mixed":  # it is mixed anew only when next trained on
        names = (manifest.settings[part] for part in ("videos", "images"))
        videos, images = (manifest_in(workspace.dataset(name, manifest.size)) for name in names)
        if videos and images:
            return mix_fingerprint(videos, images)
    return manifest.splits[split].fingerprint if manifest and split in manifest.splits else None


def _prototxt_changes(folder: ModelFolder, run: Run, files: PrototxtFolder) -> list[str]:
    """Those of `files` that would give another model than the one in `folder`."""
    changed = []
    for key, path in (("train_val", files.train_val), ("solver", files.solver)):
        if path.exists() and settings_fingerprint(read_prototxt(path)) != run.inputs[key]:
            from vtl.training.changes import is_cosmetic  # it loads protobuf, which is slow

            if not is_cosmetic(folder, path, is_solver=key == "solver"):
                changed.append(path.name)
    return changed


class _Workspace:
    """The workspace as it is now. Many runs share a dataset or a start, which is read once."""

    def __init__(self) -> None:
        self._manifest_in, self._weights = cache(find_manifest), cache(fingerprint_weights)

    def changes(self, name: str, seed: _Seed) -> list[str]:
        folder, run, metrics = seed
        files = workspace.prototxt(name)
        changed = _prototxt_changes(folder, run, files)
        edited = files.deploy.exists() and written_by(read_prototxt(files.deploy)) is None
        if (edited and read_prototxt(files.deploy) != read_prototxt(folder.deploy)) or (
            folder.deploy.exists() and fingerprint_file(folder.deploy) != metrics["inputs"][1]
        ):
            changed.append(files.deploy.name)
        for what, data, split, then in (
            ("training data", Path(run.train_data).parent, "train", run.inputs.get("data")),
            ("test data", Path(run.test_data or ""), "test", metrics["inputs"][0]),
        ):
            if current_fingerprint(data, split, self._manifest_in) not in (None, then):
                changed.append(what)
        start = tuple(map(Path, run.start_path.split(","))) if run.start_path else ()
        is_there = start and all(path.is_file() and path != folder.weights for path in start)
        if is_there and self._weights(start) != run.inputs.get("starting weights"):
            changed.append("starting weights")
        return changed


def _differences(seed: _Seed, first: _Seed) -> list[str]:
    """What keeps two seeds from being repeats of one measurement."""
    ours, theirs = seed.run.inputs, first.run.inputs
    keys = (ours.keys() | theirs.keys()) - {"seed", "solver", "train_val"}
    found = sorted(key for key in keys if ours.get(key) != theirs.get(key))
    found += _prototxt_changes(seed.folder, seed.run, first.folder)
    tests = [(x.metrics["inputs"][0], x.metrics.get("videos")) for x in (seed, first)]
    return found if tests[0] == tests[1] else [*found, "test data"]


def result_of(model: ModelFolder, now: _Workspace | None = None) -> Result | None:
    """A model's result over the seeds that repeat one another, or None if it has none."""
    name, now = model.path.name, now or _Workspace()
    runs = [(folder, run) for folder, run in finished_runs(model) if folder.metrics.exists()]
    seeds = [_Seed(folder, run, read_json(folder.metrics)) for folder, run in runs]
    if not seeds:
        return None
    try:
        changes = [now.changes(name, seed) for seed in seeds]
        changed = min(changes, key=bool)  # those of the first seed that is up to date, if any is
        first, counted, left_out = seeds[changes.index(changed)], [], []
        for seed, own_changes in zip(seeds, changes, strict=True):
            if other := _differences(seed, first):
                state = "stale" if own_changes else "not comparable"
                left_out.append(
                    f"seed {seed.run.inputs['seed']} is {state} (other {', '.join(other)}) "
                    "and is left out"
                )
            elif seed is not first:
                counted.append(seed.metrics)
        counted.insert(0, first.metrics)
        deviations = list(dict.fromkeys(x for metrics in counted for x in metrics["deviations"]))
    except (KeyError, TypeError, IndexError):
        problem = f"damaged; `vtl eval {name}` writes it again"
        raise VtlError(f"{seeds[0].folder.metrics}: {problem}") from None
    if changed:
        deviations.append(f"{', '.join(changed)} changed since this run")
    return Result(name, first.folder, first.run, counted, deviations, bool(changed), left_out)


def collect() -> dict[str, Result]:
    """The result of every evaluated run in the workspace, by name."""
    now = _Workspace()
    return {x.name: x for model in workspace.models() if (x := result_of(model, now))}
