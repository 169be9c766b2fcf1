"""From a folder of videos to a trained, evaluated model."""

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
from vtl.engines.choice import EngineChoice, choose
from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.files import fingerprint, locked
from vtl.fitting import decisions
from vtl.fitting.selection import Selection
from vtl.formats.manifest import Manifest, split_warnings
from vtl.formats.run import find_run
from vtl.formats.weights import shapes_of
from vtl.training import plan
from vtl.training.loading import load_spec
from vtl.training.models import check_model_name, open_model
from vtl.training.results import result_of
from vtl.training.spec import RunOptions
from vtl.training.train import train
from vtl.zoo import data_size, generate
from vtl.zoo.architectures import BACKBONES, crop_size
from vtl.zoo.base_net import BaseNet, base_net
from vtl.zoo.published import published_weights
from vtl.zoo.recipe import Recipe, Schedule

_FRAME_BUDGET = {False: 2200, True: 20_000}  # by whether there is a GPU
_FRAMES_PER_VIDEO = (3, 16)
_OTHER_IMAGES = 400


@dataclass(frozen=True)
class FitOptions:
    """The options of `vtl fit`. Whatever is None is chosen on held-out videos."""

    images: Path | None = None
    backbone: str | None = None
    weights: Path | None = None
    policy: str | None = None
    size: int = 224
    frames_per_video: int | None = None
    per_class: int | None = None
    group_pattern: str | None = None
    columns: str = ""
    device: str | None = None
    force: bool = False


def _can_afford_fine_tuning(engine: Engine) -> bool:
    return bool(engine.gpu)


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


def _dataset_name(model: str, size: int) -> str:
    """NAME-fit, with a suffix wherever two models' names could come to the same."""
    plain = model.lower().replace("_", "-") + "-fit"
    others = (find_run(x) for x in workspace.models() if x != workspace.model(model))
    folder = str(workspace.dataset(plain, size).path)
    if plain == f"{model}-fit" and not any(run and run.test_data == folder for run in others):
        return plain
    return f"{plain}-{fingerprint(model)[:6]}"


class _Fit:
    def __init__(
        self,
        name: str,
        source: Path,
        options: FitOptions,
        choice: EngineChoice,
        base: BaseNet | None,
    ) -> None:
        self.base = base
        self.name, self.options, self.choice = name, options, choice
        self.source = Source(source, "videos", columns=options.columns)
        self.stem = _dataset_name(name, options.size)
        settings = Settings(
            options.size, fps=2, per_class=options.per_class, group_pattern=options.group_pattern
        )
        self.listing = list_inputs(self.source, settings)
        if all(item.split == "train" for item in self.listing.items):
            raise VtlError(
                f"{source}: every video is marked for training, so none is left to test the model. "
                "Mark some as test, or have a split made with --columns split="
            )
        budget = _FRAME_BUDGET[bool(choice.engine.gpu)]
        share = budget // sum(1 for x in self.listing.items if x.split == "train" and x.path)
        least, most = _FRAMES_PER_VIDEO
        frames = options.frames_per_video or min(max(share, least), most)
        self.settings = replace(settings, frames_per_video=frames)
        self.images = options.images and _prepare_images(
            f"{self.stem}-images", options.images, self.listing.classes, options.size, budget // 2
        )

    def _prepare(self, dataset: str, listing: Listing) -> tuple[Manifest, Recipe]:
        """Build the data. The recipe for it still lacks a backbone and a schedule."""
        size, videos = self.options.size, build(dataset, self.source, listing, self.settings)
        trained = mix(dataset, self.images.name, size) if self.images else videos
        train_data = workspace.dataset(dataset, size, self.images.name if self.images else None)
        data = (train_data, workspace.dataset(dataset, size), data_size.of_manifest(trained))
        recipe = Recipe(self.name, "", size, *data, None, decisions.BATCH, Schedule(0, []))
        if self.base:  # Caffe copies weights by name, so the new classifier needs a new one
            recipe = recipe._replace(base=self.base, classifier=f"classifier_{self.name}")
        return videos, recipe

    def _train(self, recipe: Recipe) -> dict[str, Any]:
        if not self.options.force:
            generate.refuse_to_overwrite([recipe.name])
        generate.write_files(generate.render(recipe, f"vtl fit {recipe.name}"), force=True)
        assert recipe.starting_weights
        spec = load_spec(recipe.name, RunOptions(weights=(recipe.starting_weights,)))
        (step,) = plan.make_plan(spec, self.choice.engine)
        metrics = train(step, self.choice)
        assert metrics is not None
        return metrics

    def _with_backbone(self, recipe: Recipe, selection: Selection, reasons: list[str]) -> Recipe:
        def using(net: str) -> Recipe:
            weights = self.options.weights or published_weights(net)
            return recipe._replace(net=net, starting_weights=weights)

        if self.options.backbone:
            return using(self.options.backbone)
        say(f"Trying {' and '.join(decisions.BACKBONES_TRIED)} on held-out videos")
        maps = {net: selection.screen(using(net)) for net in decisions.BACKBONES_TRIED}
        chosen, tried = decisions.choose(maps), ", ".join(f"{x} {maps[x]:.3f}" for x in maps)
        reasons.append(f"Backbone {chosen}. Held-out MAP on a sample of frames: {tried}.")
        return using(chosen)

    def _try_fine_tuning(self, selection: Selection, frozen: Recipe) -> float:
        """Held-out MAP on the first fold, from a trial that leaves nothing behind."""
        say("Trying fine-tuning on held-out videos")
        folds = {x.id: fold for x, fold in zip(selection.videos, selection.folds, strict=True)}
        inputs = (item for item in self.listing.items if item.id in folds)
        items = [item._replace(split="train" if folds[item.id] else "test") for item in inputs]
        name = f"{self.stem}-trial-{fingerprint(self.name)[:6]}"
        _, trial = self._prepare(name, Listing(self.listing.classes, items, has_made_split=True))
        trial = trial._replace(name=name, net=frozen.net, starting_weights=frozen.starting_weights)
        result = self._train(decisions.fine_tuning(trial))
        data = {trial.test_data.path, trial.train_data.path}
        for folder in (*data, workspace.model(name).path, workspace.prototxt(name).path):
            shutil.rmtree(folder)
        return float(result["map"])

    def run(self) -> dict[str, Any]:
        """Prepare, choose, train, and return the test metrics."""
        videos, recipe = self._prepare(self.stem, self.listing)
        for reject in videos.rejected[:10]:
            say(f"Left out {reject.id!r}: {reject.reason}")
        for warning in split_warnings(videos):
            say(f"Warning: {warning}")
        selection = Selection(self.choice.engine, videos)
        if len({tuple(video.labels) for video in selection.videos}) < 2:
            raise VtlError(f"{self.source.path}: needs training videos of at least two classes")
        reasons = [f"Chosen on {len(selection.videos)} training videos, held out by group."]
        recipe = self._with_backbone(recipe, selection, reasons)
        recipe, held_out, frozen = selection.try_frozen(recipe)
        decay, policy = recipe.schedule.decay, self.options.policy
        reasons.append(f"Frozen, with weight decay {decay:g}: held-out MAP {held_out:.3f}.")
        can_try = _can_afford_fine_tuning(self.choice.engine) and selection.folds.any() and frozen
        if policy is None and can_try:
            tuned = self._try_fine_tuning(selection, recipe)
            reasons.append(f"On one fold, fine-tuning gave {tuned:.3f} and freezing {frozen:.3f}.")
            policy = decisions.choose({"fc": frozen, "all": tuned})
        if policy == "all":
            recipe = decisions.fine_tuning(recipe)
        reasons.append(f"Policy {recipe.policy}.")
        say("\n".join(reasons))
        return self._train(recipe._replace(notes=tuple(reasons)))


def _base_model(backbone: str, name: str, options: FitOptions) -> tuple[BaseNet, FitOptions]:
    """A model of the workspace as the backbone. It settles the weights and the size."""
    if not (workspace.model(backbone).run.exists() or Path(backbone, "run.json").exists()):
        raise VtlError(f"'{backbone}' is no backbone; choose {', '.join(BACKBONES)}, or a model")
    model = open_model(backbone)
    model.require_pictures()
    channels, height, width = model.transform.input_shape
    if model.folder == workspace.model(name) or options.weights:
        raise VtlError(f"'{backbone}' brings its own weights, and must not be the model to be made")
    if channels != 3 or height != width or options.size not in (FitOptions.size, height):
        problem = f"takes {channels} channels of {width}x{height}"
        raise VtlError(
            f"{model.folder.path} {problem}. A backbone must take square colour pictures, and "
            "--size cannot change their size"
        )
    base = base_net(model.net, model.output, model.transform, shapes_of(model.weights.arrays()))
    return base, replace(options, size=height, weights=model.folder.weights)


def fit(name: str, source: Path, options: FitOptions) -> dict[str, Any]:
    """Write models/NAME/ and prototxt/NAME/, and return the test metrics."""
    check_model_name(name)
    if options.policy not in (None, "fc", "all"):
        raise VtlError(f"'{options.policy}' is no policy; choose fc or all")
    base = None
    if options.backbone and options.backbone not in BACKBONES:
        base, options = _base_model(options.backbone, name, options)
    if options.weights and not (options.backbone and options.weights.is_file()):
        raise VtlError(
            f"{options.weights}: --weights must name a file, and --backbone must say which "
            "published model that file holds"
        )
    if base is None:
        crop_size(options.backbone or decisions.BACKBONES_TRIED[0], options.size)
    if not options.force:
        generate.refuse_to_overwrite([name])
    if options.weights and options.backbone and base is None:
        options = replace(options, weights=published_weights(options.backbone, options.weights))
    choice = choose(None, options.device, needs_torch="vtl fit")
    say(str(choice))
    from vtl.report.page import write_report

    with locked(workspace.prototxt(name).path):  # a second fit would replace this one's data
        metrics = _Fit(name, source, options, choice, base).run()
        result = result_of(workspace.model(name))
        write_report(workspace.model(name).report, [result] if result else [], tables={})
    return metrics
