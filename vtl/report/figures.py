"""The report's plots and pictures, each as a data URI."""

import base64
import io
import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import cv2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vtl.eval import metrics
from vtl.eval.metrics import Array
from vtl.report.tables import Row

_BLUE, _ORANGE, _GREY = "#2b6cb0", "#dd6b20", "#8a8f98"
_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in whatever script it is
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_MOST_CURVES = 10
_drawing = threading.Lock()  # Matplotlib's style is shared by all threads


def _uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _label(name: str) -> str:
    text = "".join(filter(str.isprintable, name))
    return f" {text[:29]}…" if len(text) > 30 else f" {text}"  # a leading _ would hide it


@contextmanager
def _plot(width: float, height: float) -> Iterator[Axes]:
    with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        yield Figure((width, height), layout="constrained").subplots()


def _svg(axes: Axes) -> str:
    content = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(content, format="svg", metadata={"Date": None})
    return _uri(content.getvalue(), "svg+xml")


def ours_against_paper(rows: Sequence[Row]) -> str:
    """A scatter plot of our figures against the paper's."""
    with _plot(4.2, 4) as axes:
        axes.plot([0, 1], [0, 1], color=_GREY, linewidth=0.8)
        for deviates, label, face in ((False, "as published", _BLUE), (True, "deviating", "none")):
            points = np.array([(x.paper, x.ours) for x in rows if bool(x.deviations) == deviates])
            if len(points):
                edge = _ORANGE if deviates else _BLUE
                axes.scatter(*points.T, label=label, facecolors=face, edgecolors=edge)
        axes.set(xlabel="the paper", ylabel="ours", xlim=(0, 1.02), ylim=(0, 1.02))
        axes.legend()
        return _svg(axes)


def bars(names: Sequence[str], values: Sequence[float], intervals: Array | None, label: str) -> str:
    """Horizontal, best at the top."""
    order = np.argsort(values, kind="stable")
    longest = max(map(len, names))
    with _plot(max(4.2, 2.6 + min(longest, 70) / 15), max(2.0, 0.7 + 0.2 * len(names))) as axes:
        places = np.arange(len(names))
        axes.barh(places, np.array(values)[order], color=_BLUE, alpha=0.75)
        if intervals is not None:
            low, high = intervals[order].T
            axes.hlines(places, low, high, color="black", linewidth=1)
        axes.set_yticks(places, ["".join(filter(str.isprintable, names[i]))[:70] for i in order])
        axes.set(xlim=(0, 1), ylim=(-0.7, len(names) - 0.3), xlabel=label)
        return _svg(axes)


def losses(train: dict[int, float], test: dict[int, float]) -> str:
    """The training and test loss by iteration."""
    with _plot(3.6, 2.7) as axes:
        stride = math.ceil(len(train) / 500)
        iterations, values = list(train)[::stride], list(train.values())[::stride]
        axes.plot(iterations, values, color=_BLUE, linewidth=1, label="train")
        if test:
            axes.plot([*test], [*test.values()], "o-", color=_ORANGE, markersize=3, label="test")
        axes.set(xlabel="iteration", ylabel="loss", ylim=(0, None))
        axes.legend()
        return _svg(axes)


def precision_recall(names: Sequence[str], truth: Array, scores: Array) -> str:
    """Of many classes, those with the best and the worst AP."""
    order = np.argsort(-metrics.per_class(truth, scores), kind="stable").tolist()
    if len(order) > _MOST_CURVES:
        order = order[: _MOST_CURVES // 2] + order[-_MOST_CURVES // 2 :]
    with _plot(4.8, 2.7) as axes:
        for column in order:
            precision, recall = metrics.precision_recall(truth[:, column], scores[:, column])
            rises = np.diff(recall, prepend=0) > 0
            xs, ys = [0, *recall[rises]], [precision[rises][0], *precision[rises]]
            axes.step(xs, ys, where="pre", linewidth=1, label=_label(names[column]))
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
        return _svg(axes)


def kernels(weights: Array) -> str | None:
    """First-layer kernels in a grid, each stretched to full contrast about grey."""
    if weights.ndim != 4 or weights.shape[1] != 3 or weights.shape[2] < 2:
        return None
    count, _, height, width = weights.shape
    columns = 8 if count <= 64 else 12
    rows = math.ceil(count / columns)
    sheet = np.full((rows * (height + 1) + 1, columns * (width + 1) + 1, 3), 255.0)
    for index, kernel in enumerate(weights):
        top, left = index // columns * (height + 1) + 1, index % columns * (width + 1) + 1
        stretched = 127.5 * (1 + kernel / max(np.abs(kernel).max(), 1e-30))
        sheet[top : top + height, left : left + width] = stretched.transpose(1, 2, 0)
    return _uri(cv2.imencode(".png", sheet.astype(np.uint8))[1].tobytes(), "png")


def thumbnail(record: Array) -> str:
    """A small JPEG of a stored picture."""
    picture = cv2.resize(record.transpose(1, 2, 0), (96, 96), interpolation=cv2.INTER_AREA)
    return _uri(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes(), "jpeg")
