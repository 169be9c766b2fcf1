"""Finding the blob that holds a training net's scores. Where that is unclear, it is not guessed."""

from collections.abc import Sequence
from typing import NamedTuple

from vtl.errors import VtlError
from vtl.formats.deploy import leading_to, loss_weights
from vtl.formats.prototxt import Layer

# The layer that each loss applies to its bottom. The last three take the bottom as it is.
_ACTIVATIONS = {
    "SoftmaxWithLoss": "Softmax",
    "InfogainLoss": "Softmax",
    "SigmoidCrossEntropyLoss": "Sigmoid",
    "MultinomialLogisticLoss": None,
    "HingeLoss": None,
    "EuclideanLoss": None,
}
_PROBABILITIES = ("Softmax", "Sigmoid")
_WITH_WEIGHTS = ("Convolution", "Deconvolution", "InnerProduct", "Embed", "LSTM", "RNN")
_ADVICE = "Add an Accuracy layer to the TEST phase that reads the blob to score, and no other"


class UnclearHead(VtlError):
    """The net can be trained, but nothing says which of its blobs holds the scores."""


class Head(NamedTuple):
    """The blob that a loss compares with the labels, and how it becomes scores."""

    loss: Layer
    blob: str
    labels: str
    activation: str | None


def inputs_of(layers: Sequence[Layer], blob: str) -> set[str]:
    """The tops of data layers from which `blob` is computed."""
    path = [layer.message for layer in leading_to(layers, [blob])]
    read = {blob, *(bottom for layer in path for bottom in layer.bottom)}
    return read & {top for layer in path if not layer.bottom for top in layer.top}


def pixel_source(layers: Sequence[Layer]) -> Layer | None:
    """The data layer that feeds the first layer with weights, or else the first data layer."""
    sources = [layer for layer in layers if not layer.message.bottom and layer.message.top]
    first = next((i for i, x in enumerate(layers) if x.message.type in _WITH_WEIGHTS), None)
    fed = set[str]()
    if first is not None and layers[first].message.bottom:
        fed = inputs_of(layers[:first], layers[first].message.bottom[0])
    return next((x for x in sources if fed & set(x.message.top)), next(iter(sources), None))


def last_with_weights(layers: Sequence[Layer], blob: str) -> Layer | None:
    """The classifier: the last layer with weights on the way to `blob`."""
    path = reversed(leading_to(layers, [blob]))
    return next((layer for layer in path if layer.message.type in _WITH_WEIGHTS), None)


def _head_of(layers: Sequence[Layer], loss: Layer) -> Head | None:
    """None for a loss that uses no labels, such as a penalty or a reconstruction's error."""
    bottoms = loss.message.bottom[:2]
    if len(bottoms) < 2 or inputs_of(layers, bottoms[0]) & inputs_of(layers, bottoms[1]):
        return None
    learned = [blob for blob in bottoms if last_with_weights(layers, blob)]
    if len(learned) == 2:  # it compares two branches, as in a siamese net
        return None
    blob, labels = bottoms[::-1] if learned == bottoms[1:] else bottoms
    is_activated = leading_to(layers, [blob])[-1].message.type in _PROBABILITIES
    return Head(loss, blob, labels, None if is_activated else _ACTIVATIONS.get(loss.message.type))


def _measured(test: Sequence[Layer]) -> set[str]:
    """The blobs that Accuracy layers read, directly or through a softmax or a sigmoid."""
    blobs = {x.message.bottom[0] for x in test if x.message.type == "Accuracy" and x.message.bottom}
    activations = (x.message for x in test if x.message.type in _PROBABILITIES)
    return blobs | {y for x in activations if blobs & set(x.top) for y in x.bottom}


def _without_auxiliaries(heads: list[Head], layers: Sequence[Layer]) -> list[Head]:
    """As in GoogLeNet: one loss counts in full, and the others count less and lie no deeper."""
    depths = {head.blob: len(leading_to(layers, [head.blob])) for head in heads}
    full = [head for head in heads if loss_weights(head.loss.message)[0] >= 1]
    if len(full) == 1 and loss_weights(full[0].loss.message)[0] == 1:
        return full if depths[full[0].blob] == max(depths.values()) else heads
    return heads


def find_head(train: Sequence[Layer], test: Sequence[Layer]) -> Head:
    """Find the head from the layers of both phases, or raise `UnclearHead`."""
    losses = [layer for layer in train if any(loss_weights(layer.message))]
    heads = [head for loss in losses if (head := _head_of(train, loss))]
    if not heads:
        where = (losses or train)[-1].where
        raise UnclearHead(f"{where}: no loss compares an output of the net with labels")
    measured, computed = _measured(test), {top for layer in test for top in layer.message.top}
    heads = [head for head in heads if head.blob in measured] or heads
    heads = [head for head in heads if head.blob in computed] or heads
    if len({head.blob for head in heads}) > 1:
        heads = _without_auxiliaries(heads, train)
    first = next((head for head in heads if head.activation), heads[0])
    others = [
        x for x in heads if x.blob != first.blob or x.activation not in (None, first.activation)
    ]
    if others:
        problem = f"it and '{others[0].loss.message.name}' both learn from labels"
    elif first.blob not in computed:
        problem = f"the TEST phase does not compute its bottom '{first.blob}'"
    elif not (
        first.loss.message.type in _ACTIVATIONS
        or first.blob in measured
        or (leading_to(train, [first.blob])[-1].message.type in _PROBABILITIES)
    ):
        problem = f"vtl does not know what a {first.loss.message.type} loss makes of its bottom"
    else:
        return first
    message = f"{problem}, so it is unclear which blob holds the scores. {_ADVICE}"
    raise UnclearHead(str(first.loss.error(message)))
