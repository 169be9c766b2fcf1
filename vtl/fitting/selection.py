"""Choosing a backbone and a schedule on held-out groups of the training split."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vtl.engines.interface import Engine
from vtl.eval.metrics import truth_of
from vtl.fitting import decisions, probe
from vtl.fitting.decisions import DECAYS
from vtl.formats import caffe_pb2 as pb
from vtl.formats.arrays import read_array
from vtl.formats.database import Database
from vtl.formats.manifest import Manifest
from vtl.formats.prototxt import NetFile, parse_net
from vtl.formats.records import Key
from vtl.formats.transform import Transform
from vtl.inference.evaluate import score_records
from vtl.inference.model import batch_size
from vtl.training.frozen_features import extractor_net, feature_file
from vtl.zoo.nets import train_val
from vtl.zoo.recipe import Recipe

_SCREENED_FRAMES = 240


class FrozenTrial(NamedTuple):
    """A recipe with a frozen backbone, and how it did on held-out videos."""

    recipe: Recipe
    held_out_map: float
    first_fold_map: float


def _extractor(recipe: Recipe) -> tuple[NetFile, pb.LayerParameter, Path]:
    """The backbone alone, the Data layer that feeds it, and its weights."""
    assert recipe.starting_weights
    net = parse_net(train_val(recipe).text(), Path(recipe.net))
    layers, shape = net.in_phase(pb.TRAIN), (3, recipe.size, recipe.size)
    return extractor_net(net, layers, "features", shape), layers[0].message, recipe.starting_weights


class Selection:
    """The training videos in folds, on which recipes are compared."""

    def __init__(self, engine: Engine, videos: Manifest) -> None:
        self._engine = engine
        self.videos = [video for video in videos.videos if video.split == "train"]
        self._row = {video.id: row for row, video in enumerate(self.videos)}
        self._truth = truth_of([video.labels for video in self.videos], len(videos.classes))
        groups = [f"group {x.group}" if x.group else x.id for x in self.videos]
        self.folds = probe.group_folds(groups, [(*x.labels, -1)[0] for x in self.videos])

    def screen(self, recipe: Recipe) -> float:
        """Held-out MAP from a few hundred frames: cheap enough to try each backbone."""
        net, data, weights = _extractor(recipe)
        transform = Transform.of(data.transform_param, (3, recipe.size, recipe.size))
        database = Database(recipe.test_data.database("train"))
        batch = batch_size(self._engine, net)
        values, labels, rows = [], list[int](), []
        with self._engine.scorer(net, weights, "features") as forward:
            for keys, own_labels, own_values in score_records(
                database, lambda x, *_: forward(transform.apply(x)), batch, _SCREENED_FRAMES
            ):
                values.append(own_values)
                labels += own_labels
                rows += [self._row[Key.parse(key).id] for key in keys]
        frames = probe.Frames(np.concatenate(values), np.array(labels), np.array(rows))
        scores = probe.held_out_scores(frames, self.folds, self._truth.shape[1], DECAYS[::2])
        return max(probe.map_of(self._truth, table, np.unique(rows)) for table in scores)

    def try_frozen(self, recipe: Recipe) -> FrozenTrial:
        """Give the recipe the schedule that suits a classifier on its frozen features."""
        net, data, weights = _extractor(recipe)
        stored = read_array(feature_file(self._engine, net, "features", weights, [weights], data))
        frames_only = Database(recipe.test_data.database("train"))
        frame_keys = {key.partition(b":")[2] for key in frames_only}
        rows = [
            self._row[Key.parse(key).id] if key.partition(b":")[2] in frame_keys else -1
            for key in Database(recipe.train_data.database("train"))
        ]
        values, labels = stored["values"].reshape(len(rows), -1), stored["label"].astype(int)
        frames = probe.Frames(values, labels, np.array(rows))
        scores = probe.held_out_scores(frames, self.folds, self._truth.shape[1], DECAYS)
        maps = [probe.map_of(self._truth, table, self.folds >= 0) for table in scores]
        decay = decisions.choose_decay(dict(zip(DECAYS, maps, strict=True)))
        rate, best = min(probe.stable_rate(frames.features), 0.1 / decay), DECAYS.index(decay)
        recipe = recipe._replace(schedule=decisions.schedule("fc", len(rows), rate, decay))
        first_fold = probe.map_of(self._truth, scores[best], self.folds == 0)
        return FrozenTrial(recipe, maps[best], first_fold)
