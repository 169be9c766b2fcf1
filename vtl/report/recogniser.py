"""The report's section on a model of the user's own videos: how good it is, and what to do next."""

from pathlib import Path
from typing import Any, NamedTuple

from vtl.formats.manifest import find_manifest
from vtl.formats.scores import VideoScores
from vtl.inference import measures
from vtl.inference.model import Model
from vtl.report import advice
from vtl.report.keyframes import thumbnails
from vtl.training.results import Result
from vtl.workspace import DatasetFolder, ModelFolder

_MOST_VIDEOS = 12


class Card(NamedTuple):
    """One video, with what it is labelled and what the model makes of it."""

    id: str
    labels: str
    answer: str
    frames: list[str]


def _names(names: list[str]) -> str:
    return ", ".join(names) or measures.NONE


def _test_metrics(model: Model, result: Result, videos: list[VideoScores]) -> dict[str, Any]:
    """As stored, or from the stored scores if an earlier release kept only the MAP."""
    if "accuracy" in (stored := result.seeds[0]):
        return stored
    manifest = find_manifest(DatasetFolder(Path(model.run.test_data or "")))
    groups = measures.groups_of(videos, manifest.videos if manifest else [])
    return stored | measures.video_metrics(model, videos, groups)


def _varied(mistakes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The most confident of each kind, then the second of each, so that no kind fills the page."""
    kinds: dict[str, int] = {}
    turns = []
    for mistake in mistakes:
        kind = repr((mistake["labels"], mistake["predicted"]))
        kinds[kind] = kinds.get(kind, 0) + 1
        turns.append(kinds[kind])
    chosen = sorted(range(len(mistakes)), key=turns.__getitem__)[:_MOST_VIDEOS]
    return [mistakes[index] for index in sorted(chosen)]


def _suspect_card(suspect: advice.Suspect, classes: list[str], frames: list[str]) -> Card:
    def scored(labels: list[int]) -> str:
        return _names([f"{classes[x]} ({suspect.video.scores[x]:.2f})" for x in labels])

    return Card(suspect.video.id, scored(suspect.video.labels), scored(suspect.looks_like), frames)


def recogniser_section(
    folder: ModelFolder, result: Result | None, tested: list[VideoScores], frames: bool
) -> dict[str, Any]:
    """What `recogniser.html` shows. Without a `result`, held-out training videos stand in."""
    model = Model(folder)
    run, fit, classes = model.run, model.fit, model.classes
    test = _test_metrics(model, result, tested) if result else None
    held_out = measures.held_out_metrics(model)
    metrics = test or held_out

    def pictures(ids: set[str], of_test: bool) -> dict[str, list[str]]:
        if not frames:
            return {}
        if test and of_test:
            return thumbnails(Path(run.test_data or ""), "test", test["inputs"][0], ids)
        return thumbnails(Path(run.train_data).parent, "train", run.inputs.get("data", ""), ids)

    mistakes = _varied(metrics["mistakes"]) if metrics else []
    of_mistakes = pictures({x["video"] for x in mistakes}, of_test=True)
    suspects = advice.probably_mislabelled(measures.read_held_out(model), bool(model.thresholds))
    of_suspects = pictures({x.video.id for x in suspects[:_MOST_VIDEOS]}, of_test=False)
    measured = [x for x in (test, held_out) if x]
    return {
        "name": result.name if result else folder.path.name,
        "result": result,
        "fit": fit,
        "metrics": metrics,
        "has_held_out": held_out is not None,
        "mistakes": [
            Card(
                x["video"],
                _names(x["labels"]),
                _names(x["predicted"]) + ("" if model.thresholds else f" ({x['confidence']:.2f})"),
                of_mistakes.get(x["video"], []),
            )
            for x in mistakes
        ],
        "suspects": [
            _suspect_card(x, classes, of_suspects.get(x.video.id, []))
            for x in suspects[:_MOST_VIDEOS]
        ],
        "suspect_count": len(suspects),
        "needy": advice.needs_more_videos(classes, fit, measured) if fit else [],
        "lacks_frames": frames
        and bool((mistakes and not of_mistakes) or (suspects and not of_suspects)),
    }
