"""`scores.csv`: each test video's labels and scores. Also CSV that a spreadsheet cannot run."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from vtl.errors import VtlError
from vtl.files import write_text

_NEEDS_QUOTE = ("=", "+", "-", "@", "\t", "\r", "'")


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [f"'{x}" if isinstance(x, str) and x.startswith(_NEEDS_QUOTE) else x for x in row]
        for row in rows
    )
    return out.getvalue()


class VideoScores(NamedTuple):
    """One test video, with its pooled score for each class."""

    id: str
    labels: list[int]
    keyframes: int
    scores: list[float]


def write_scores(path: Path, classes: Sequence[str], videos: Iterable[VideoScores]) -> None:
    """Write one row for each video."""
    rows = ([x.id, ";".join(map(str, x.labels)), x.keyframes, *x.scores] for x in videos)
    write_text(path, csv_text([["video", "labels", "keyframes", *classes], *rows]))


def read_scores(path: Path) -> list[VideoScores]:
    """Read what `write_scores` wrote."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            header, *rows = csv.reader(file)
        videos = [
            VideoScores(
                id.removeprefix("'"),
                [int(x) for x in labels.split(";") if x],
                int(count),
                [*map(float, scores)],
            )
            for id, labels, count, *scores in rows
        ]
    except (ValueError, csv.Error):
        videos = []
    if not videos or any(len(video.scores) != len(header) - 3 for video in videos):
        raise VtlError(f"{path}: damaged; run vtl eval to write it again")
    return videos
