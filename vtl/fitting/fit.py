"""From a folder of videos to a trained, evaluated model."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vtl import workspace
from vtl.console import say
from vtl.data_prep import splitting
from vtl.data_prep.build import build, list_inputs
from vtl.data_prep.items import Listing, Settings, Source
from vtl.data_prep.layouts import read_layout
from vtl.data_prep.mix import mix
from vtl.engines.choice import Choice, choose
from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.fitting.selection import Selection
from vtl.formats.manifest import Manifest
from vtl.training import plan
from vtl.training.spec import Request, load_job
from vtl.training.train import carry_out
from vtl.workspace import DatasetFolder
from vtl.zoo import fitted, generate, sizing
from vtl.zoo.architectures import BACKBONES, crop_size
from vtl.zoo.experiment import try_parse
from vtl.zoo.published import published_weights

_CANDIDATES = ("convnext", "resnet50")
_CLEAR_LEAD = 0.03  # what a challenger must win by, as few videos make a noisy judge
_FRAME_BUDGET = {False: 2200, True: 20_000}  # by whether there is a GPU
_FRAMES_PER_VIDEO = (3, 16)
_OTHER_IMAGES = 400
_LEAST_TUNING_ITERATIONS = 300


@dataclass(frozen=True)
class FitOptions:
    images: Path | None = None
    backbone: str | None = None
    weights: Path | None = None
    policy: str | None = None
    size: int = 224
    frames_per_video: int | None = None
    per_class: int | None = None
    group_pattern: str = Settings.group_pattern
    device: str | None = None
    force: bool = False


def _can_afford_fine_tuning(engine: Engine) -> bool:
    return bool(engine.gpu)


def fine_tuning(frozen: fitted.Recipe, records: int) -> fitted.Recipe:
    epochs = max(5, -(-_LEAST_TUNING_ITERATIONS * fitted.BATCH // records))
    return frozen._replace(
        policy="all", epochs=epochs, rate=1e-5, decay=1e-4, classifier_rate=100, method="Adam"
    )


def _prepare_images(name: str, path: Path, classes: list[str], size: int, most: int) -> Manifest:
    """All go to training. Classes that the videos lack get a small share, as they help less."""
    source = Source(path, "images")
    listing, own = read_layout(source), {name.casefold() for name in classes}
    shared = {label for label, name in enumerate(listing.classes) if name.casefold() in own}
    items = [item._replace(split="train") for item in listing.items if item.labels]
    kept = []
    for is_shared, budget, count in (
        (True, most, len(shared)),
        (False, _OTHER_IMAGES, len(listing.classes) - len(shared)),
    ):
        some = [item for item in items if (item.labels[0] in shared) == is_shared]
        kept += splitting.limit_per_class(some, max(1, budget // max(count, 1)), seed=0)
    say(f"Adding {len(kept):,} images; {len(shared)} of their classes are the videos' own")
    return build(name, source, Listing(listing.classes, kept), Settings(size, shares_classes=True))


class _Fit:
    def __init__(self, name: str, source: Path, options: FitOptions, choice: Choice) -> None:
        self.name, self.options, self.choice = name, options, choice
        self.source = Source(source, "videos")
        self.stem = name.lower().replace("_", "-") + "-fit"
        settings = Settings(
            options.size, fps=2, per_class=options.per_class, group_pattern=options.group_pattern
        )
        self.listing = list_inputs(self.source, settings)
        budget = _FRAME_BUDGET[bool(choice.engine.gpu)]
        share = budget // sum(
            item.split == "train" and bool(item.path) for item in self.listing.items
        )
        least, most = _FRAMES_PER_VIDEO
        self.settings = replace(
            settings, frames_per_video=options.frames_per_video or min(max(share, least), most)
        )
        self.images = options.images and _prepare_images(
            f"{self.stem}-images", options.images, self.listing.classes, options.size, budget // 2
        )

    def prepare(
        self, dataset: str, listing: Listing
    ) -> tuple[Manifest, DatasetFolder, DatasetFolder, sizing.Sizing]:
        """The videos' manifest and folder, and the folder and size of what is trained on."""
        size, videos = self.options.size, build(dataset, self.source, listing, self.settings)
        trained = mix(dataset, self.images.name, size) if self.images else videos
        train = workspace.dataset(dataset, size, self.images.name if self.images else None)
        return videos, workspace.dataset(dataset, size), train, sizing.of_manifest(trained)

    def train(self, name: str, texts: dict[Path, str]) -> dict[str, Any]:
        generate.write_files(texts, self.options.force)
        (step,) = plan.make_plan(load_job(name, Request()), self.choice.engine)
        metrics = carry_out(step, self.choice)
        assert metrics is not None
        return metrics

    def backbone(self, selection: Selection, reasons: list[str]) -> tuple[str, Path]:
        if chosen := self.options.backbone:
            return chosen, self.options.weights or published_weights(chosen)
        say(f"Trying {' and '.join(_CANDIDATES)} on held-out videos")
        maps = {name: selection.screen(name, published_weights(name)) for name in _CANDIDATES}
        chosen = max(_CANDIDATES, key=lambda x: maps[x] + _CLEAR_LEAD * (x == _CANDIDATES[0]))
        tried = ", ".join(f"{name} {value:.3f}" for name, value in maps.items())
        reasons.append(f"Backbone {chosen}. Held-out MAP on a sample of frames: {tried}.")
        return chosen, published_weights(chosen)

    def try_fine_tuning(self, selection: Selection, recipe: fitted.Recipe) -> float:
        """Held-out MAP on the first fold, from a trial that leaves nothing behind."""
        say("Trying fine-tuning on held-out videos")
        folds = {x.id: fold for x, fold in zip(selection.videos, selection.folds, strict=True)}
        items = [
            x._replace(split="train" if folds[x.id] else "test")
            for x in self.listing.items
            if x.id in folds
        ]
        name = f"{self.stem}-trial"
        _, data, train, size = self.prepare(name, Listing(self.listing.classes, items))
        result = self.train(
            name,
            fitted.render(name, fine_tuning(recipe, size.train_records), train, data, size, []),
        )
        for folder in {
            data.path,
            train.path,
            workspace.model(name).path,
            workspace.prototxt(name).path,
        }:
            shutil.rmtree(folder)
        return float(result["map"])

    def run(self) -> dict[str, Any]:
        videos, data, train, size = self.prepare(self.stem, self.listing)
        for reject in videos.rejected[:10]:
            say(f"Left out {reject.id!r}: {reject.reason}")
        selection = Selection(self.choice.engine, videos, data, train)
        if len({tuple(video.labels) for video in selection.videos}) < 2:
            raise VtlError(f"{self.source.path}: needs training videos of at least two classes")
        reasons = [f"Chosen on {len(selection.videos)} training videos, held out by group."]
        recipe, held_out, first_fold = selection.frozen(*self.backbone(selection, reasons))
        reasons.append(f"Frozen, with weight decay {recipe.decay:g}: held-out MAP {held_out:.3f}.")
        policy = self.options.policy
        can_try = (
            _can_afford_fine_tuning(self.choice.engine) and selection.folds.any() and first_fold
        )
        if policy is None and can_try:
            tuned = self.try_fine_tuning(selection, recipe)
            reasons.append(
                f"On one fold, fine-tuning gave {tuned:.3f} and freezing {first_fold:.3f}."
            )
            policy = "all" if tuned > first_fold + _CLEAR_LEAD else "fc"
        if policy == "all":
            recipe = fine_tuning(recipe, size.train_records)
        reasons.append(f"Policy {recipe.policy}.")
        say("\n".join(reasons))
        return self.train(self.name, fitted.render(self.name, recipe, train, data, size, reasons))


def fit(name: str, source: Path, options: FitOptions) -> dict[str, Any]:
    """Writes models/NAME/ and prototxt/NAME/, and returns the test metrics."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name) or try_parse(name):
        raise VtlError(
            f"'{name}' cannot name a model: use letters, digits, - and _, and no experiment's name"
        )
    if options.backbone not in (None, *BACKBONES) or options.policy not in (None, "fc", "all"):
        raise VtlError(f"the backbone is one of {', '.join(BACKBONES)}, and the policy fc or all")
    if options.weights and not (options.backbone and options.weights.is_file()):
        raise VtlError(
            f"{options.weights}: --weights takes a file, and --backbone to say whose it is"
        )
    crop_size(options.backbone or _CANDIDATES[0], options.size)
    files = workspace.prototxt(name)
    if not options.force:
        generate.refuse_to_overwrite([files.train_val, files.deploy, files.solver])
    if options.weights and options.backbone:
        options = replace(options, weights=published_weights(options.backbone, options.weights))
    choice = choose(None, options.device, needs_torch="vtl fit")
    say(str(choice))
    metrics = _Fit(name, source, options, choice).run()
    from vtl.report.page import write_report

    write_report(workspace.model(name).report, [name])
    return metrics
