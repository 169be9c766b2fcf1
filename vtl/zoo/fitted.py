"""What a net of `vtl fit` has around its backbone: motion, a test of familiarity, a classifier."""

from typing import NamedTuple

from vtl.formats.deploy import FAMILIAR, FEATURES, MOTION
from vtl.workspace import DatasetFolder
from vtl.zoo.builder import Builder, constant, learning

LABELS = "labels"
PROTOTYPES, THRESHOLD = "likeness", "past_threshold"
BLOBS = (MOTION, LABELS, FAMILIAR, PROTOTYPES, "normalised", "appearance", "nearest", "evidence")
"""Names that a user's own net may have too, and must give up to serve as a backbone."""
_LEFT_IF_UNFAMILIAR = 0.25  # of each score, so that unfamiliar videos keep their order


class FittedHead(NamedTuple):
    """The shape of the layers after the backbone."""

    motion: int
    """The length of its second input, or 0 if it has none."""
    prototypes: int
    """How many a frame is compared with to tell whether it is familiar. With 0, all are."""
    has_several_labels: bool

    @property
    def companions(self) -> list[str]:
        """The blobs that training needs beside a record's pixels and its one label."""
        wanted = {MOTION: self.motion, LABELS: self.has_several_labels}
        return [blob for blob, is_wanted in wanted.items() if is_wanted]


def add_companions(
    net: Builder, head: FittedHead, phase: str, data: DatasetFolder, batch: int
) -> None:
    """Append the layer that gives each record's motion and labels, if the net needs either."""
    if head.companions:
        net.add(
            "companions", "HDF5Data", bottom=[], top=head.companions, include=[{"phase": phase}],
            hdf5_data_param={"source": str(data.companions(phase.lower())), "batch_size": batch},
        )  # fmt: skip
        net.top = "data"


def _frozen_dense(net: Builder, name: str, units: int) -> None:
    settings = {"num_output": units, "weight_filler": constant(0)}
    net.add(name, "InnerProduct", param=learning(2, rate=0), inner_product_param=settings)


def add_evidence(net: Builder, head: FittedHead) -> None:
    """Append the layers from the backbone's features to what the classifier reads."""
    net.comment("The features, with a mean of 0 and a deviation of 1.")
    net.add("normalised", "MVN", bottom=[FEATURES], mvn_param={"across_channels": True})
    appearance = net.add("appearance", "Flatten")
    if head.prototypes:
        net.comment(
            f"'{FAMILIAR}' is 1 for a frame that is like some class, and {_LEFT_IF_UNFAMILIAR} "
            "for one that is not.\nThe deploy net multiplies the scores by it."
        )
        _frozen_dense(net, PROTOTYPES, head.prototypes)
        net.add("likeness_row", "Reshape", reshape_param={"shape": {"dim": [0, 1, 1, -1]}})
        net.add("nearest", "Pooling", pooling_param={"pool": "MAX", "global_pooling": True})
        _frozen_dense(net, THRESHOLD, 1)
        net.add("is_past_threshold", "Sigmoid")
        range_ = {"scale": 1 - _LEFT_IF_UNFAMILIAR, "shift": _LEFT_IF_UNFAMILIAR}
        net.add(FAMILIAR, "Power", power_param=range_)
        net.add("not_in_training", "Silence", top=[])
    net.top = appearance
    if head.motion:
        net.comment("Appearance, then the motion around the frame.")
        net.add("evidence", "Concat", bottom=[appearance, MOTION])
