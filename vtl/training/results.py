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
from vtl.formats.run import OPTIONAL_INPUTS, Run, find_run, fingerprint_weights, finished_runs
from vtl.formats.text import read_prototxt, settings_fingerprint, written_by
from vtl.training.health import cause_of_death
from vtl.workspace import DatasetFolder, ModelFolder, PrototxtFolder
from vtl.zoo.experiment import try_parse

SHARED_PRETRAINING = "the seeds share one pre-training, so their spread leaves its part out"
_START = "starting weights"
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
    seed_numbers: list[int]
    """Which seed each of `seeds` is."""
    shares_pretraining: bool
    """Whether there are several seeds, and all start from one pre-trained model."""

    @property
    def notes_on_seeds(self) -> list[str]:
        """What a reader of the mean and the spread should know."""
        return self.left_out + ([SHARED_PRETRAINING] if self.shares_pretraining else [])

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


def _pretraining_of(run: Run) -> ModelFolder | None:
    """The folder, of any seed, of the experiment's own pre-training, if the run started there."""
    experiment = try_parse(run.name)
    if not (experiment and experiment.source and run.start_path):
        return None
    first = workspace.model(experiment.source.name)
    folders = (first, first.seed(run.inputs["seed"]))
    return next((x for x in folders if x.weights == Path(run.start_path)), None)


def _repeats_first_seed(folder: ModelFolder) -> bool:
    """Whether a pre-training was set up as its first seed's is, as far as both are still there."""
    run = find_run(folder)
    first = workspace.model(run.name) if run else folder
    if first == folder or not run or not (first_run := find_run(first)):
        return True
    return not _other_set_up(folder, run, first, first_run)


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
        is_replaced = is_there and self._weights(start) != run.inputs.get(_START)
        pretraining = _pretraining_of(run)
        if is_replaced or (pretraining and not _repeats_first_seed(pretraining)):
            changed.append(_START)
        return changed


def _other_set_up(folder: ModelFolder, run: Run, other: ModelFolder, other_run: Run) -> list[str]:
    """How two runs differ, other than by their seeds."""
    ours, theirs = run.inputs, other_run.inputs
    keys = (ours.keys() | theirs.keys()) - {"seed", "solver", "train_val"}
    keys -= OPTIONAL_INPUTS - (ours.keys() & theirs.keys())
    found = sorted(key for key in keys if ours.get(key) != theirs.get(key))
    return found + _prototxt_changes(folder, run, other)


def _differences(seed: _Seed, first: _Seed, starts_are_current: bool) -> list[str]:
    """What keeps two seeds from being repeats of one measurement."""
    found = _other_set_up(seed.folder, seed.run, first.folder, first.run)
    if starts_are_current and _pretraining_of(seed.run) and _pretraining_of(first.run):
        found = [key for key in found if key != _START]
    tests = [(x.metrics["inputs"][0], x.metrics.get("videos")) for x in (seed, first)]
    return found if tests[0] == tests[1] else [*found, "test data"]


def _independent(name: str, seeds: list[_Seed]) -> list[_Seed]:
    """One seed for each pre-training. Published weights are given, and so are no pre-training."""
    experiment = try_parse(name)
    if not (experiment and experiment.source and seeds[0].run.inputs.get(_START)):
        return seeds
    by_start: dict[str, _Seed] = {}
    for seed in seeds:
        by_start.setdefault(seed.run.inputs[_START], seed)
    return list(by_start.values())


def result_of(model: ModelFolder, now: _Workspace | None = None) -> Result | None:
    """A model's result over the live seeds that repeat one another, or None if it has none."""
    name, now = model.path.name, now or _Workspace()
    dead = [folder for folder in model.with_seeds() if cause_of_death(folder)]
    runs = [(x, run) for x, run in finished_runs(model) if x.metrics.exists() and x not in dead]
    seeds = [_Seed(folder, run, read_json(folder.metrics)) for folder, run in runs]
    if not seeds:
        return None
    try:
        changes = [now.changes(name, seed) for seed in seeds]
        changed = min(changes, key=bool)  # those of the first seed that is up to date, if any is
        first = seeds[changes.index(changed)]
        reasons = {run.inputs["seed"]: "is dead" for x in dead if (run := find_run(x))}
        counted = [first]
        for seed, own_changes in zip(seeds, changes, strict=True):
            if other := _differences(seed, first, _START not in changed + own_changes):
                state = "stale" if own_changes else "not comparable"
                reasons[seed.run.inputs["seed"]] = f"is {state} (other {', '.join(other)})"
            elif seed is not first:
                counted.append(seed)
        if len(independent := _independent(name, counted)) > 1:
            sharing = (x.run.inputs["seed"] for x in counted if x not in independent)
            reasons |= dict.fromkeys(sharing, "shares another's pre-training")
            counted = independent
        deviations = list(dict.fromkeys(x for seed in counted for x in seed.metrics["deviations"]))
        numbers = [seed.run.inputs["seed"] for seed in counted]
    except (KeyError, TypeError, IndexError):
        problem = f"damaged; `vtl eval {name}` writes it again"
        raise VtlError(f"{seeds[0].folder.metrics}: {problem}") from None
    if changed:
        deviations.append(f"{', '.join(changed)} changed since this run")
    left_out = [f"seed {seed} {reason} and is left out" for seed, reason in sorted(reasons.items())]
    return Result(
        name, first.folder, first.run, [seed.metrics for seed in counted], deviations,
        bool(changed), left_out, numbers, shares_pretraining=len(independent) < len(counted),
    )  # fmt: skip


def collect() -> dict[str, Result]:
    """The result of every evaluated run in the workspace, by name."""
    now = _Workspace()
    return {x.name: x for model in workspace.models() if (x := result_of(model, now))}
