"""The training videos as arrays, and their division into folds."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vtl.eval.metrics import Array

FOLDS = 10


def group_folds(groups: Array, first_labels: Array, most: int = FOLDS) -> Array:
    """A fold for each video, with each group in one fold and the classes spread evenly."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    folds, count = np.zeros(len(groups), int), min(most, len(np.unique(groups)))
    if count > 1:
        can_stratify = np.unique(first_labels, return_counts=True)[1].max() >= count
        splitter = (StratifiedGroupKFold if can_stratify else GroupKFold)(count)
        with warnings.catch_warnings(action="ignore"):  # about classes smaller than the fold count
            for fold, (_, held_out) in enumerate(splitter.split(folds, first_labels, groups)):
                folds[held_out] = fold
    return folds


@dataclass(frozen=True)
class Examples:
    """A row for each video in `truth` and `recordings`, and for each of its frames in the rest."""

    truth: Array
    """Videos x classes."""
    recordings: Array
    """A number that clips of one recording share."""
    owners: Array
    """Each frame's video, in ascending order."""
    appearance: Array
    """The `normalised` features of each frame."""
    motion: Array | None = None
    usual_motion: Array | None = None
    """Each video's mean motion, over more keyframes than the backbone was spent on."""
    images: tuple[Array, Array] | None = None
    """The appearance and the class of extra images, which are never held out."""
    names: Array | None = None
    """Classes x features: each name's embedding, or zeros where it says nothing."""

    @cached_property
    def has_several_labels(self) -> bool:
        """Whether each class needs a probability of its own."""
        return bool((self.truth.sum(1) > 1).any())

    @cached_property
    def targets(self) -> Array:
        """`truth`, and a last column for the background if it must compete with the classes."""
        unlabelled = ~self.truth.any(1, keepdims=True)
        is_needed = unlabelled.any() and not self.has_several_labels
        return np.hstack([self.truth, unlabelled]) if is_needed else self.truth

    @cached_property
    def is_unknown(self) -> Array:
        """For each column of `targets`, whether it has no video, no image and no telling name."""
        is_known = np.array(self.targets.any(0))
        if self.images:
            is_known[self.images[1]] = True
        if self.names is not None:
            is_known[: len(self.names)] |= self.names.any(1)
        return np.asarray(~is_known)

    @cached_property
    def folds(self) -> Array:
        """Each video's fold. A recording lies in one."""
        rarity = self.targets / np.maximum(self.targets.sum(0), 1)
        # A fold that takes from only some classes would put just those at a disadvantage.
        usual = np.median(self.recordings_by_class()[self.targets.any(0)])
        return group_folds(self.recordings, rarity.argmax(1), int(np.clip(usual, 2, FOLDS)))

    @cached_property
    def is_measurable(self) -> Array:
        """For each video, whether its classes are also in another fold, to be learned from."""
        by_fold = np.array([self.targets[self.folds == x].sum(0) for x in range(FOLDS)])
        elsewhere = by_fold.sum(0) - by_fold[self.folds]
        return np.asarray(~(self.targets & (elsewhere == 0)).any(1) & self.folds.any())

    def recordings_by_class(self, videos: Array | slice = slice(None)) -> Array:
        """How many recordings each column of `targets` has, among some of the videos."""
        recordings = self.recordings[videos]
        return np.array([len(np.unique(recordings[x])) for x in self.targets[videos].T])

    def by_video(self, frames: Array) -> Array:
        """The mean of each video's rows."""
        _, starts, counts = np.unique(self.owners, return_index=True, return_counts=True)
        return np.asarray(np.add.reduceat(frames, starts) / counts[:, None], frames.dtype)

    def importance(self, videos: Array) -> Array:
        """A weight for each of `videos`, with a mean of 1, by which a rare class counts in full."""
        targets = self.targets[videos]
        if self.has_several_labels:  # its probabilities are to match how often each class applies
            return np.ones(len(targets))
        weights = 1 / (targets @ targets.sum(0))
        return np.asarray(weights / weights.mean())
