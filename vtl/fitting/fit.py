"""From a folder of videos to a fitted, evaluated model."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vtl import workspace
from vtl.console import say
from vtl.data_prep.build import build
from vtl.data_prep.items import Item, Listing, Settings, Source
from vtl.data_prep.mix import image_labels, mix
from vtl.engines import choice as engines
from vtl.engines.interface import Engine, fastest_precision
from vtl.errors import VtlError
from vtl.files import locked, remove_abandoned
from vtl.fitting import datasets, decisions, describing, findings, writing
from vtl.fitting.backbone import USUAL_SIZE, Backbone, open_backbone
from vtl.fitting.choice import Choice, choose
from vtl.fitting.examples import Examples
from vtl.fitting.feature_store import FeatureStore
from vtl.fitting.keyframe_cache import cached_keyframes
from vtl.formats import caffe_pb2 as pb
from vtl.formats.database import Database
from vtl.formats.deploy import FEATURES
from vtl.formats.fit import Fit
from vtl.formats.manifest import EVEN, EVEN_WITH_MOTION, Manifest
from vtl.formats.prototxt import parse_net
from vtl.formats.transform import Transform
from vtl.formats.weights import write_weights
from vtl.inference.class_names import embed_phrases, phrase_of
from vtl.inference.measures import estimated_metrics
from vtl.inference.model import Model
from vtl.training.frozen_features import extractor_net
from vtl.training.loading import load_spec
from vtl.training.models import check_model_name
from vtl.training.spec import RunOptions
from vtl.zoo import data_size, generate
from vtl.zoo.data_size import DataSize
from vtl.zoo.fitted import FittedHead
from vtl.zoo.nets import train_val
from vtl.zoo.recipe import Recipe, Schedule

_SOLVED = "`vtl fit` solved the classifier's starting weights; this solver goes on from them."


@dataclass(frozen=True)
class FitOptions:
    """The options of `vtl fit`."""

    images: Path | None = None
    backbone: str | None = None
    weights: Path | None = None
    policy: str | None = None
    size: int = USUAL_SIZE
    frames_per_video: int | None = None
    per_class: int | None = None
    group_pattern: str | None = None
    columns: str = ""
    device: str | None = None
    force: bool = False
    motion: bool = True
    all: bool = False
    unmarked: str = "background"


def _store_for(recipe: Recipe, backbone: Backbone, engine: Engine) -> FeatureStore:
    """A model of the user's own has not been tried in reduced precision, and so runs in fp32."""
    net = parse_net(train_val(recipe).text(), Path(backbone.name))
    layers, shape = net.in_phase(pb.TRAIN), (3, recipe.size, recipe.size)
    transform = Transform.of(layers[0].message.transform_param, shape)
    precision = "fp32" if backbone.base else fastest_precision(engine)
    extractor = extractor_net(net, layers, FEATURES, shape)
    return FeatureStore(engine, extractor, backbone.weights, transform, precision)


class _Fit:
    """The steps of one fit, in the order of `run`."""

    def __init__(self, name: str, source: Path, options: FitOptions) -> None:
        self.name, self.options = name, options
        self.source = Source(source, "videos", columns=options.columns)
        keyframes = EVEN_WITH_MOTION if options.motion else EVEN
        asked = Settings(
            keyframes=keyframes, per_class=options.per_class, group_pattern=options.group_pattern
        )
        self.listing = datasets.list_videos(self.source, asked, options.all, options.unmarked)
        self.backbone = open_backbone(options.backbone, name, options.weights, options.size)
        self.engine = engines.choose(None, options.device, needs_torch="vtl fit")
        say(str(self.engine))
        videos = sum(item.split != "test" for item in self.listing.items if item.path)
        has_gpu, size = bool(self.engine.engine.gpu), self.backbone.size
        self.frames = options.frames_per_video or decisions.frames_to_describe(videos, has_gpu)
        stored = options.frames_per_video or decisions.frames_to_store(videos)
        self.settings = replace(asked, size=size, frames_per_video=stored)
        self.dataset = datasets.dataset_name(name, size)
        folder = workspace.dataset(self.dataset, size)
        self.recipe = Recipe(
            name, self.backbone.name, size, folder, folder, DataSize("videos", 1, 1, 0), None,
            decisions.BATCH, Schedule(0, []), base=self.backbone.base,
        )  # fmt: skip
        self.store = _store_for(self.recipe, self.backbone, self.engine.engine)

    def _describe(self, items: Sequence[Item]) -> dict[str, describing.Description]:
        return describing.describe(items, self.settings, self.store, self.frames)

    def _build(self, listing: Listing) -> Manifest:
        videos = build(self.dataset, self.source, listing, self.settings, None, cached_keyframes)
        for flaw in datasets.flaws_of(videos):
            say(flaw)
        return videos

    def _with_test_recordings(self, listing: Listing) -> Listing:
        """So that the test's intervals count the clips of one recording as one."""
        ungrouped = [item for item in listing.items if item.split == "test" and not item.group]
        described = self._describe(ungrouped) if ungrouped else {}
        if not (readable := [item for item in ungrouped if item.id in described]):
            return listing
        recordings = describing.recordings_of(readable, described)
        return datasets.with_recordings(listing, readable, recordings)

    def _prepare_videos(self) -> tuple[Manifest, list[Item], Examples]:
        """A split that is made here needs the features first, to know the recordings."""
        listing, described = self.listing, None
        if listing.has_made_split:
            described = self._describe(listing.items)
            readable = [item for item in listing.items if item.id in described]
            if not readable:  # building names the cause
                self._build(
                    replace(listing, items=[x._replace(split="train") for x in listing.items])
                )
            recordings = describing.recordings_of(readable, described)
            listing = datasets.split_by_recording(listing, readable, recordings, self.settings)
        else:
            listing = self._with_test_recordings(listing)
        videos = self._build(listing)
        stored = {video.id for video in videos.videos if video.split == "train"}
        items = [item for item in listing.items if item.id in stored]
        described = described or self._describe(items)
        items = [item for item in items if item.id in described]
        if len({item.labels for item in items}) < 2:
            raise VtlError(f"{self.source.path}: needs training videos of at least two classes")
        return videos, items, describing.examples_of(items, described, len(videos.classes))

    def _mix_in_images(
        self, path: Path, videos: Manifest, examples: Examples
    ) -> tuple[Manifest, Examples]:
        """Those of the videos' own classes become examples. The others matter only to a solver."""
        size, classes = self.backbone.size, len(videos.classes)
        images = datasets.prepare_images(f"{self.dataset}-images", path, videos.classes, size)
        shared = {x: y for x, y in enumerate(image_labels(videos, images)) if y < classes}
        database = Database(workspace.dataset(images.name, size).database("train"))
        described = describing.describe_images(database, shared, self.store)
        self.recipe = self.recipe._replace(
            train_data=workspace.dataset(self.dataset, size, images.name)
        )
        return mix(self.dataset, images.name, size), replace(examples, images=described)

    def _write_prototxt(
        self, videos: Manifest, trained: Manifest, choice: Choice, fit: Fit
    ) -> None:
        """With the weights and the data that it names."""
        size, policy = data_size.of_manifest(trained), self.options.policy or "fc"
        # Caffe copies weights by name, and a model that is the backbone has a classifier too.
        classifier = f"classifier_{self.name}" if self.backbone.base else "classifier"
        head = FittedHead(
            0 if choice.motion is None else choice.motion.shape[1],
            len(choice.familiarity.prototypes) if choice.familiarity else 0,
            choice.thresholds is not None,
        )
        solved = self.recipe.test_data.classifier
        write_weights(
            solved, writing.head_weights(choice, classifier, size.scored_units, size.units)
        )
        if head.companions:
            writing.write_companions(self.recipe.train_data, videos, size.units)
        recipe = self.recipe._replace(
            data_size=size, starting_weights=f"{self.backbone.weights},{solved}", policy=policy,
            schedule=decisions.schedule(policy, size.train_records), fitted=head,
            classifier=classifier, classifier_rate=10 if policy == "all" else 1,
            mirror=policy == "all", notes=(*fit.reasons, _SOLVED),
        )  # fmt: skip
        if not self.options.force:
            generate.refuse_to_overwrite([self.name])
        generate.write_files(generate.render(recipe, f"vtl fit {self.name}"), force=True)

    def run(self) -> dict[str, Any] | None:
        """Prepare, choose and publish, and return the metrics if there are test videos."""
        names = None
        if self.backbone.knows_names:  # first, so that the two towers are never in memory together
            names = embed_phrases(list(map(phrase_of, self.listing.classes)), self.options.weights)
        videos, items, examples = self._prepare_videos()
        examples = replace(examples, names=names)
        trained, is_tuned = videos, self.options.policy == "all"
        if self.options.images:
            trained, examples = self._mix_in_images(self.options.images, videos, examples)
        choice = choose(examples)
        if is_tuned:  # the prototypes would no longer be in the backbone's terms
            choice = choice._replace(familiarity=None)
        is_frozen = not (is_tuned or self.backbone.base)
        fit = findings.record_of(examples, choice, self.backbone.name, videos.classes, is_frozen)
        fit.source, fit.columns = str(self.source.path), self.source.columns
        if is_tuned:
            fit.reasons.append("Every layer is then fine-tuned, which those figures leave out.")
        say("\n".join(fit.reasons))
        self._write_prototxt(videos, trained, choice, fit)
        weights = (self.backbone.weights, self.recipe.test_data.classifier)
        spec = load_spec(self.name, RunOptions(weights=weights))
        held_out = findings.held_out_scores(items, examples, choice)
        if is_tuned:
            self.store.close()
            return writing.fine_tune(spec, self.engine, fit, held_out)
        return writing.publish_solved(spec, self.engine, self.store, fit, held_out)


def fit(name: str, source: Path, options: FitOptions) -> dict[str, Any] | None:
    """Write models/NAME/ and prototxt/NAME/, and return the metrics or else the estimate."""
    check_model_name(name)
    if options.policy not in (None, "fc", "all"):
        raise VtlError(f"'{options.policy}' is no policy; choose fc or all")
    if options.unmarked not in ("background", "ignore"):
        raise VtlError(f"unmarked time can be 'background' or 'ignore', not '{options.unmarked}'")
    if options.images and not options.images.exists():
        raise VtlError(f"{options.images}: no such file or folder")
    if not options.force:
        generate.refuse_to_overwrite([name])
    from vtl.report.page import write_model_report

    with locked(workspace.prototxt(name).path):  # a second fit would replace this one's data
        for shared in (workspace.features(""), workspace.backbone_weights("")):
            remove_abandoned(shared.parent)
        remove_abandoned(workspace.prototxt(name).path)
        steps = _Fit(name, source, options)
        with closing(steps.store):
            metrics = steps.run()
        folder = workspace.model(name)
        write_model_report(folder)
        return metrics or estimated_metrics(Model(folder))
