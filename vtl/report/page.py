"""The report: one self-contained HTML page."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from vtl.errors import VtlError
from vtl.eval import metrics
from vtl.files import write_text
from vtl.formats.arrays import read_array
from vtl.formats.database import Database
from vtl.formats.log import loss_curves
from vtl.formats.manifest import find_manifest
from vtl.formats.records import Key
from vtl.formats.scores import VideoScores, read_scores
from vtl.report import figures
from vtl.report.kernels import comparisons, learned_kernels
from vtl.report.tables import HEADINGS, Row
from vtl.training.results import Result
from vtl.workspace import DatasetFolder

_EXAMPLES = 3
_KEYFRAMES_SHOWN = 4
_MOST_BARS = 101


def _keyframes(result: Result, ids: set[str]) -> dict[str, list[str]]:
    """Empty once the test database is gone, or is no longer the one that was scored."""
    data = DatasetFolder(Path(result.run.test_data or ""))
    manifest = find_manifest(data)
    if manifest is None or manifest.splits["test"].fingerprint != result.seeds[0]["inputs"][0]:
        return {}
    database, found = Database(data.database("test")), defaultdict(list)
    for key in map(Key.parse, database):
        if key.id in ids:
            found[key.id].append(key)
    pictures = {}
    for id, keys in found.items():
        shown = sorted(keys, key=lambda key: key.milliseconds)[:: -(-len(keys) // _KEYFRAMES_SHOWN)]
        pictures[id] = [figures.thumbnail(database.picture(key.encode())) for key in shown]
    return pictures


def _examples(
    result: Result, videos: list[VideoScores], classes: list[str], frames: bool
) -> dict[str, Any]:
    def own_score(video: VideoScores) -> float:
        return max(video.scores[label] for label in video.labels)

    ranked = sorted((video for video in videos if video.labels), key=own_score, reverse=True)
    ends = {"Best": ranked[:_EXAMPLES], "Worst": ranked[_EXAMPLES:][::-1][:_EXAMPLES]}
    pictures = _keyframes(result, {x.id for some in ends.values() for x in some}) if frames else {}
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


def _section(result: Result, frames: bool) -> dict[str, Any]:
    folder, plots = result.folder, dict[str, str]()
    section: dict[str, Any] = {"result": result, "plots": plots}
    train, test = dict[int, float](), dict[int, float]()
    for log in filter(Path.exists, (folder.earlier_log, folder.log)):
        for curve, part in zip((train, test), loss_curves(log), strict=True):
            curve.update(part)
    if train:
        plots["Loss"] = figures.losses(train, test)
    if folder.scores.exists():
        classes = list(result.seeds[0]["positives"])
        videos = read_scores(folder.scores)
        if [len(x.scores) for x in videos] != [len(classes)] * result.seeds[0]["videos"]:
            raise VtlError(f"{folder.scores}: does not match {folder.metrics.name}; run vtl eval")
        truth = metrics.truth_of([video.labels for video in videos], len(classes))
        scored = np.flatnonzero(truth.any(0))
        truth, scores = truth[:, scored], np.array([video.scores for video in videos])[:, scored]
        names = [classes[index] for index in scored]
        intervals, section["map_interval"] = metrics.bootstrap_intervals(truth, scores)
        ap = metrics.per_class(truth, scores).tolist()
        title = "AP, with 95% bootstrap intervals over videos"
        plots[title] = figures.bars(names, ap, intervals, "AP")
        plots["Precision and recall"] = figures.precision_recall(names, truth, scores)
        section["examples"] = _examples(result, videos, classes, frames)
    elif len(by_class := result.seeds[0]["ap"]) <= _MOST_BARS:
        plots["AP"] = figures.bars(list(by_class), list(by_class.values()), None, "AP")
    kernels = {}
    if folder.first_kernels.exists():
        before = figures.kernels(read_array(folder.first_kernels))
        kernels["First-layer kernels before fine-tuning"] = before
    title = "After fine-tuning" if kernels else "First-layer kernels, learned from scratch"
    kernels[title] = learned_kernels(result)
    section["kernels"] = {title: uri for title, uri in kernels.items() if uri}
    return section


def write_report(
    output: Path,
    results: Sequence[Result],
    tables: dict[str, list[Row]],
    claims: Sequence[Sequence[str]] = (),
    frames: bool = True,
    dead: Sequence[Sequence[str]] = (),
) -> None:
    """Write a page with these tables, verdicts and dead runs, and a section for each result."""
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
    page = environment.get_template("page.html").render(
        tables=tables,
        headings=HEADINGS,
        claims=claims,
        overview=overview,
        sections=sections,
        dead=dead,
        comparisons=comparisons(results),
    )
    write_text(output, page)
