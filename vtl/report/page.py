"""The report: one self-contained HTML page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from vtl.errors import VtlError
from vtl.eval import metrics
from vtl.eval.intervals import ranking_intervals
from vtl.files import write_text
from vtl.formats.arrays import read_array
from vtl.formats.log import loss_curves
from vtl.formats.run import find_run
from vtl.formats.scores import VideoScores, read_scores
from vtl.inference.measures import groups_of
from vtl.report import figures, wording
from vtl.report.kernels import comparisons, learned_kernels
from vtl.report.keyframes import thumbnails
from vtl.report.recogniser import recogniser_section
from vtl.report.tables import HEADINGS, Row
from vtl.training.results import Result, result_of
from vtl.workspace import ModelFolder
from vtl.zoo.experiment import try_parse

_EXAMPLES = 3
_MOST_BARS = 101


def _examples(
    result: Result, videos: list[VideoScores], classes: list[str], frames: bool
) -> dict[str, Any]:
    def own_score(video: VideoScores) -> float:
        return max(video.scores[label] for label in video.labels)

    ranked = sorted((video for video in videos if video.labels), key=own_score, reverse=True)
    ends = {"Best": ranked[:_EXAMPLES], "Worst": ranked[_EXAMPLES:][::-1][:_EXAMPLES]}
    ids = {video.id for some in ends.values() for video in some if frames}
    data = Path(result.run.test_data or "")
    pictures = thumbnails(data, "test", result.seeds[0]["inputs"][0], ids)
    return {
        title: [
            {
                "id": video.id,
                "labels": ", ".join(classes[label] for label in video.labels),
                "score": own_score(video),
                "guess": classes[int(np.argmax(video.scores))],
                "frames": pictures.get(video.id, []),
            }
            for video in some
        ]
        for title, some in ends.items()
    }


def _loss_plot(folder: ModelFolder) -> dict[str, str]:
    train, test = dict[int, float](), dict[int, float]()
    for log in filter(Path.exists, (folder.earlier_log, folder.log)):
        for curve, part in zip((train, test), loss_curves(log), strict=True):
            curve.update(part)
    return {"Loss": figures.losses(train, test)} if train else {}


def _kernels(folder: ModelFolder) -> dict[str, str]:
    kernels = {}
    if folder.first_kernels.exists():
        before = figures.kernels(read_array(folder.first_kernels))
        kernels["First-layer kernels before fine-tuning"] = before
    title = "After fine-tuning" if kernels else "First-layer kernels, learned from scratch"
    kernels[title] = learned_kernels(folder)
    return {title: uri for title, uri in kernels.items() if uri}


def _training(folder: ModelFolder) -> dict[str, Any]:
    """The loss and the kernels, if a solver trained the model."""
    run = find_run(folder)
    if not (run and run.iterations):
        return {"plots": {}, "kernels": {}}
    return {"plots": _loss_plot(folder), "kernels": _kernels(folder)}


def _test_scores(result: Result) -> list[VideoScores]:
    folder, stored = result.folder, result.seeds[0]
    videos = read_scores(folder.scores) if folder.scores.exists() else []
    if videos and [len(x.scores) for x in videos] != [len(stored["positives"])] * stored["videos"]:
        raise VtlError(f"{folder.scores}: does not match {folder.metrics.name}; run vtl eval")
    return videos


def _section(result: Result, frames: bool) -> dict[str, Any]:
    folder, stored, videos = result.folder, result.seeds[0], _test_scores(result)
    section: dict[str, Any] = {"result": result, **_training(folder)}
    if videos and not try_parse(result.name) and folder.weights.exists():
        return section | recogniser_section(folder, result, videos, frames)
    plots = section["plots"]
    if videos:
        classes = list(stored["positives"])
        truth = metrics.truth_of([video.labels for video in videos], len(classes))
        scored = np.flatnonzero(truth.any(0))
        truth, scores = truth[:, scored], np.array([video.scores for video in videos])[:, scored]
        names = [classes[index] for index in scored]
        if "ap_interval" in stored:
            overall, by_class = stored["map_interval"], [stored["ap_interval"][x] for x in names]
        else:
            overall, by_class = ranking_intervals(truth, scores, groups_of(videos, []))
        ap = metrics.per_class(truth, scores).tolist()
        plots["AP, with 95% intervals"] = figures.bars(names, ap, np.array(by_class), "AP")
        plots["Precision and recall"] = figures.precision_recall(names, truth, scores)
        section |= {"map_interval": overall, "examples": _examples(result, videos, classes, frames)}
    elif len(stored["ap"]) <= _MOST_BARS:
        plots["AP"] = figures.bars(list(stored["ap"]), list(stored["ap"].values()), None, "AP")
    return section


def write_report(
    output: Path,
    results: Sequence[Result],
    tables: dict[str, list[Row]],
    claims: Sequence[Sequence[str]] = (),
    frames: bool = True,
    dead: Sequence[Sequence[str]] = (),
    untested: Sequence[ModelFolder] = (),
) -> None:
    """Write a page with these tables, verdicts and dead runs, and a section for each result.

    `untested` are fitted models with no test videos, which get a section too.
    """
    rows, overview = [row for table in tables.values() for row in table], {}
    if comparable := [x for x in rows if x.difference is not None and "loss" not in x.metric]:
        overview["Ours against the paper's"] = figures.ours_against_paper(comparable)
    if len(videos := [x for x in results if x.headline == "map"]) > 1:
        means = np.array([result.mean("map") or 0 for result in videos])
        spreads = np.array([result.spread("map") or 0 for result in videos])
        intervals = np.column_stack([means - spreads, means + spreads])
        overview["MAP of each video run, with the spread over seeds"] = figures.bars(
            [x.name for x in videos], means.tolist(), intervals, "MAP"
        )
    loader = jinja2.PackageLoader("vtl.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    sections = [_section(result, frames) for result in results]
    sections += [_training(x) | recogniser_section(x, None, [], frames) for x in untested]
    page = environment.get_template("page.html").render(
        tables=tables,
        headings=HEADINGS,
        claims=claims,
        overview=overview,
        sections=sections,
        dead=dead,
        wording=wording,
        cites_paper=bool(claims) or any(row.paper is not None for row in rows),
        comparisons=comparisons(results),
    )
    write_text(output, page)


def write_model_report(folder: ModelFolder) -> None:
    """Write a fitted model's own page, into its folder."""
    result = result_of(folder)
    write_report(folder.report, [result] if result else [], {}, untested=[] if result else [folder])
