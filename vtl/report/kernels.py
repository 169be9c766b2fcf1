"""First-layer kernels of several models side by side, as in the paper's Figures 4 and 6."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from vtl.formats.weights import view_weights
from vtl.report import figures
from vtl.training.results import Result
from vtl.workspace import ModelFolder
from vtl.zoo.experiment import Experiment, try_parse


class Comparison(NamedTuple):
    """One row of kernel sheets. Each is a data URI, under its caption."""

    title: str
    sheets: dict[str, str]


def learned_kernels(folder: ModelFolder) -> str | None:
    """The sheet of a model's first layer, if it has its weights and that layer reads colour."""
    if not folder.weights.exists():
        return None
    return figures.kernels(next(iter(view_weights(folder.weights).values()))[0])


def _caption(experiment: Experiment, result: Result) -> str:
    data = " + ".join(filter(None, (experiment.dataset, experiment.plus)))
    return f"{data} (seed {result.run.inputs['seed']})"


def comparisons(results: Sequence[Result]) -> list[Comparison]:
    """Rows of models that differ only in their data, and that learned their kernels from it."""
    ran = {x: result for result in results if (x := try_parse(result.name))}
    scratch = [x for x in ran if x.from_scratch and not ran[x].run.start_path]
    images = [x for x in scratch if "videos" not in ran[x].seeds[0]]
    by_net, by_videos = defaultdict(list), defaultdict(list)
    for experiment in sorted(scratch, key=lambda x: (x.net, x.size, x.dataset, x.plus or "")):
        if experiment in images:
            by_net[experiment.net, experiment.size].append(experiment)
        else:
            by_videos[replace(experiment, init=None, plus=None)].append(experiment)
    rows = {
        f"{net} at {size}: from each set of images, as in the paper's Figure 4": models
        for (net, size), models in by_net.items()
    }
    for videos, models in by_videos.items():
        # The images alone show which kernels the videos alone lack.
        models += by_net.get((videos.net, videos.size), [])
        title = f"{videos.net} at {videos.size}: from {videos.dataset}, against images"
        rows[f"{title} mixed in or alone, as in the paper's Figure 6"] = models
    found = []
    for title, models in rows.items():
        if len(models) > 1:
            sheets = {
                _caption(x, ran[x]): uri for x in models if (uri := learned_kernels(ran[x].folder))
            }
            found.append(Comparison(title, sheets))
    return [row for row in found if len(row.sheets) > 1]
