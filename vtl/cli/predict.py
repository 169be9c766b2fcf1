"""`vtl predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vtl.cli import options
from vtl.cli.printing import print_json, print_table
from vtl.cli.selection import Row, Selection, class_names
from vtl.console import printable, say

if TYPE_CHECKING:
    from vtl.api import Recogniser
    from vtl.inference.predict import Prediction

_NONE = "(none of these)"


def _video_rows(x: "Prediction") -> list[Row]:
    return [Row(x.video, (), x.labels, x.scores)]


def _keyframe_rows(x: "Prediction", recogniser: "Recogniser") -> list[Row]:
    return [Row(x.video, (time,), recogniser.labels_for(own), own) for time, own in x.timeline]


def _segment_rows(x: "Prediction") -> list[Row]:
    return [Row(x.video, (a, b), [label], {label: score}) for a, b, label, score in x.segments]


def _answer(row: Row) -> dict[str, Any]:
    return {"scores": row.scores, "label": next(iter(row.labels), None), "labels": row.labels}


def _as_json(
    predictions: list["Prediction"],
    recogniser: "Recogniser",
    chosen: Selection,
    timeline: bool,
    segments: bool,
) -> list[dict[str, Any]]:
    """With a timeline or segments, it is those that are chosen among, and every video stays."""
    if not (timeline or segments):
        rows = chosen.of(row for x in predictions for row in _video_rows(x))
        return [{"video": row.video, **_answer(row)} for row in rows]
    videos = []
    for x in predictions:
        found = {"video": x.video, **_answer(chosen.narrowed(*_video_rows(x)))}
        if timeline:
            rows = chosen.of(_keyframe_rows(x, recogniser))
            found["timeline"] = [{"time": row.times[0], **_answer(row)} for row in rows]
        if segments:
            found["segments"] = [
                {"start": start, "end": end, "label": label, "score": scores[label]}
                for _, (start, end), (label,), scores in chosen.of(_segment_rows(x))
            ]
        videos.append(found)
    return videos


def _segment_cells(rows: list[Row], as_csv: bool) -> list[list[Any]]:
    cells: list[list[Any]] = [["video", "start", "end", "label", "score"]]
    for video, (start, end), (label,), scores in rows:
        own = [printable(video), start, end, label, scores[label]]
        if not as_csv:
            own = [video, f"{start:.1f}", f"{end:.1f}", label, f"{scores[label]:.3f}"]
        cells.append(own)
    return cells


def _csv_cells(rows: list[Row], heading: list[str], classes: list[str]) -> list[list[Any]]:
    cells: list[list[Any]] = [[*heading, "top class", *classes, "label", "labels"]]
    for video, times, labels, scores in rows:
        answer = [next(iter(labels), ""), "; ".join(labels)]
        cells.append(
            [printable(video), *times, next(iter(scores)), *map(scores.get, classes), *answer]
        )
    return cells


def _table_cells(rows: list[Row], heading: list[str], top: int) -> list[list[Any]]:
    top = min(top, len(rows[0].scores)) if rows else 1
    cells: list[list[Any]] = [[*heading, "label", "top classes", *[""] * (top - 1)]]
    for video, times, labels, scores in rows:
        best = (f"{name} {value:.3f}" for name, value in list(scores.items())[:top])
        cells.append([video, *times, ", ".join(labels) or _NONE, *best])
    return cells


@click.command()
@click.argument("model")
@click.argument("videos", nargs=-1, required=True, type=options.PATH)
@click.option("--segments", is_flag=True, help="Say when each class applies: start and end.")
@click.option("--timeline", is_flag=True, help="Give each keyframe's scores.")
@click.option(
    "--classes",
    multiple=True,
    metavar="A,B,...",
    help="Show only the results of these classes. For siglip, the classes to choose from.",
)
@click.option("--min-score", type=options.Positive(1e9, 0), help="Show only what scores this much.")
@click.option(
    "--sort",
    type=click.Choice(["score", "class", "time"]),
    default="time",
    help="Best first, by class and then best first, or by file and time.",
)
@click.option("--top", type=options.COUNT, default=3, help="Classes shown in the table.")
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.pool
@click.option(
    "--engine", type=click.Choice(["caffe", "torch"]), help="By default torch, the faster."
)
@options.device
@options.scoring_precision
def predict(
    model: str,
    videos: tuple[Path, ...],
    segments: bool,
    timeline: bool,
    classes: tuple[str, ...],
    min_score: float | None,
    sort: str,
    top: int,
    as_json: bool,
    as_csv: bool,
    pool: str,
    **running: str | None,
) -> None:
    """Say what VIDEOS (files, images or folders) show, by MODEL: a name or a model's folder.

    The model siglip needs no training: name the classes with --classes.

    A file that cannot be read is named, the rest are scored, and the exit status is 1.
    """
    from vtl.api import Recogniser, is_zero_shot
    from vtl.formats.scores import csv_text

    options.at_most_one(json=as_json, csv=as_csv)
    if not as_json:
        options.at_most_one(segments=segments, timeline=timeline)
    names = class_names(classes) if is_zero_shot(model) else None
    recogniser = Recogniser(model, classes=names, **running)
    shown = class_names(classes, recogniser.classes) if classes and not names else None
    chosen = Selection(shown, min_score, sort)
    predictions = recogniser.predict_all(videos, pool=pool, timeline=timeline, segments=segments)
    scored = [prediction for prediction in predictions if not prediction.error]
    if as_json:
        print_json(_as_json(scored, recogniser, chosen, timeline, segments))
    else:
        heading = ["video", "time"] if timeline else ["video"]
        rows_of = _segment_rows if segments else _video_rows
        rows = chosen.of(
            row
            for x in scored
            for row in (_keyframe_rows(x, recogniser) if timeline else rows_of(x))
        )
        if segments:
            cells = _segment_cells(rows, as_csv)
        elif as_csv:
            cells = _csv_cells(rows, heading, shown or recogniser.classes)
        else:
            cells = _table_cells(rows, heading, top)
        if as_csv:
            click.echo(csv_text(cells), nl=False)
        elif rows:
            print_table(cells, numeric=(1, 2, 4) if segments else ())
        elif scored:
            say(chosen.why_empty())
    _name_problems(predictions)


def _name_problems(predictions: list["Prediction"]) -> None:
    for prediction in predictions:
        if prediction.error:
            say(f"vtl: {printable(prediction.video)}: {prediction.error}")
        elif prediction.damage:
            say(f"vtl: {printable(prediction.video)}: {prediction.damage}; scored what decodes")
    if any(prediction.error for prediction in predictions):
        raise click.exceptions.Exit(1)


COMMANDS = (predict,)
