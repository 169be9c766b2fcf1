"""The results stored in the workspace, gathered over seeds."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vtl import workspace
from vtl.errors import VtlError
from vtl.files import read_json
from vtl.formats.manifest import Manifest, find_manifest, mix_fingerprint
from vtl.formats.run import Run, finished_runs
from vtl.formats.text import read_prototxt, settings_fingerprint
from vtl.workspace import DatasetFolder, ModelFolder


@dataclass
class Result:
    """A finished run's metrics, over all its seeds."""

    name: str
    folder: ModelFolder
    run: Run
    seeds: list[dict[str, Any]]
    """The metrics of each seed of the same set-up, that of `folder` first."""
    deviations: list[str]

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
        """The metric that stands for the run: MAP for videos, top-1 for images."""
        return "map" if "videos" in self.seeds[0] else "top1"

    @property
    def tested_on(self) -> str:
        """The size of the test set, in words."""
        unit = "videos" if "videos" in self.seeds[0] else "images"
        return f"{self.seeds[0][unit]:,} {unit}"


def _outdated(
    name: str,
    run: Run,
    metrics: dict[str, Any],
    manifest_in: Callable[[DatasetFolder], Manifest | None],
) -> list[str]:
    def fingerprint(folder: Path, split: str) -> str | None:
        manifest = manifest_in(DatasetFolder(folder))
        if manifest and manifest.kind == "mixed":  # it is mixed anew only when next trained on
            parts = (
                workspace.dataset(manifest.settings[x], manifest.size) for x in ("videos", "images")
            )
            videos, images = map(manifest_in, parts)
            if videos and images:
                return mix_fingerprint(videos, images)
        return manifest.splits[split].fingerprint if manifest else None

    files, changed = workspace.prototxt(name), []
    for key, path in (("train_val", files.train_val), ("solver", files.solver)):
        if path.exists() and settings_fingerprint(read_prototxt(path)) != run.inputs[key]:
            changed.append(path.name)
    if fingerprint(Path(run.train_data).parent, "train") not in (None, run.inputs.get("data")):
        changed.append("training data")
    if fingerprint(Path(run.test_data or ""), "test") not in (None, metrics["inputs"][0]):
        changed.append("test data")
    return [f"{', '.join(changed)} changed since this run"] if changed else []


def collect() -> dict[str, Result]:
    """The result of every evaluated run in the workspace, by name."""
    results, manifest_in = {}, cache(find_manifest)
    for model in workspace.models():
        runs = [(folder, run) for folder, run in finished_runs(model) if folder.metrics.exists()]
        if not runs:
            continue
        (folder, run), name = runs[0], model.path.name
        alike = [x for x, other in runs if other.inputs | {"seed": 0} == run.inputs | {"seed": 0}]
        seeds = [read_json(x.metrics) for x in alike]
        try:
            deviations = list(dict.fromkeys(x for metrics in seeds for x in metrics["deviations"]))
            deviations += _outdated(name, run, seeds[0], manifest_in)
        except (KeyError, TypeError):
            raise VtlError(
                f"{folder.metrics}: damaged; `vtl eval {name}` writes it again"
            ) from None
        results[name] = Result(name, folder, run, seeds, deviations)
    return results
