"""Choosing a backbone and a schedule on held-out groups of the training split."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vtl.engines.interface import Engine
from vtl.eval.metrics import truth_of
from vtl.fitting import probe
from vtl.formats import caffe_pb2 as pb
from vtl.formats.arrays import read_array
from vtl.formats.database import Database
from vtl.formats.manifest import Manifest
from vtl.formats.prototxt import NetFile, parse_net
from vtl.formats.records import Key
from vtl.inference.evaluate import score_records
from vtl.inference.model import batch_size
from vtl.training import frozen_features
from vtl.training.packaging import mean_of
from vtl.workspace import DatasetFolder
from vtl.zoo import fitted
from vtl.zoo.sizing import Sizing

DECAYS = (1.0, 0.3, 0.1, 0.03, 0.01, 0.001)

_NOISE = 0.01
_SCREENED_FRAMES = 240
_LEAST_ITERATIONS = 1500


class Frozen(NamedTuple):
    recipe: fitted.Recipe
    held_out_map: float
    first_fold_map: float


class Selection:
    def __init__(
        self, engine: Engine, videos: Manifest, data: DatasetFolder, train: DatasetFolder
    ) -> None:
        """`train` is `data` itself, or its mix with images."""
        self._engine, self._manifest, self._data, self._train = engine, videos, data, train
        self.videos = [video for video in videos.videos if video.split == "train"]
        self._row = {video.id: row for row, video in enumerate(self.videos)}
        self._truth = truth_of([video.labels for video in self.videos], len(videos.classes))
        groups = [f"group {x.group}" if x.group else x.id for x in self.videos]
        self.folds = probe.group_folds(groups, [(*x.labels, -1)[0] for x in self.videos])

    def _extractor(self, backbone: str, data: DatasetFolder) -> tuple[NetFile, pb.LayerParameter]:
        size = self._manifest.size
        recipe = fitted.Recipe(backbone, Path(), size, "fc", 0, 0, 0)
        net = parse_net(
            fitted.train_val(recipe, data, data, Sizing("videos", 1, 0, 0)), Path(backbone)
        )
        layers = net.in_phase(pb.TRAIN)
        return frozen_features.extractor_net(net, layers, "features", (3, size, size)), layers[
            0
        ].message

    def screen(self, backbone: str, weights: Path) -> float:
        """Held-out MAP from a few hundred frames: cheap enough to try each backbone."""
        net, data = self._extractor(backbone, self._data)
        mean = mean_of(data.transform_param, (3, self._manifest.size, self._manifest.size))
        database, batch = Database(self._data.database("train")), batch_size(self._engine, net)
        values, labels, rows = [], list[int](), []
        with self._engine.scorer(net, weights, "features") as forward:
            for keys, own_labels, own_values in score_records(
                database, lambda pictures: forward(pictures - mean), batch, _SCREENED_FRAMES
            ):
                values.append(own_values)
                labels += own_labels
                rows += [self._row[Key.parse(key).id] for key in keys]
        frames = probe.Frames(np.concatenate(values), np.array(labels), np.array(rows))
        scores = probe.held_out_scores(frames, self.folds, self._truth.shape[1], DECAYS[::2])
        return max(probe.map_of(self._truth, table, np.unique(rows)) for table in scores)

    def frozen(self, backbone: str, weights: Path) -> Frozen:
        net, data = self._extractor(backbone, self._train)
        stored = read_array(
            frozen_features.stored(self._engine, net, "features", weights, weights, data)
        )
        frame_keys = {key.partition(b":")[2] for key in Database(self._data.database("train"))}
        rows = [
            self._row[Key.parse(key).id] if key.partition(b":")[2] in frame_keys else -1
            for key in Database(self._train.database("train"))
        ]
        frames = probe.Frames(
            stored["values"].reshape(len(rows), -1), stored["label"].astype(int), np.array(rows)
        )
        scores = probe.held_out_scores(frames, self.folds, self._truth.shape[1], DECAYS)
        maps = [probe.map_of(self._truth, table, self.folds >= 0) for table in scores]
        # Of the decays that the data cannot tell apart, the strongest is the safest.
        best = next(index for index, value in enumerate(maps) if value >= max(maps) - _NOISE)
        epochs = max(20, -(-_LEAST_ITERATIONS * fitted.BATCH // len(rows)))
        rate = min(probe.stable_rate(frames.features), 0.1 / DECAYS[best])
        recipe = fitted.Recipe(
            backbone, weights, self._manifest.size, "fc", epochs, rate, DECAYS[best]
        )
        return Frozen(recipe, maps[best], probe.map_of(self._truth, scores[best], self.folds == 0))
