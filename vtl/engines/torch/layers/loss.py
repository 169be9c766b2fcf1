"""Losses and accuracy."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.distributed import all_sum
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.weights import read_blob

_LARGEST_LOSS = 87.3365448  # -log of the smallest float, Caffe's floor under a probability
_LEAST_PROBABILITY = 1e-20  # the floor in its older losses


def _ignored(p: pb.LossParameter | pb.AccuracyParameter) -> int | None:
    return p.ignore_label if p.HasField("ignore_label") else None


def _with_gradient_of(value: Tensor, stand_in: Tensor) -> Tensor:
    """For where Caffe's gradient is not quite that of the loss that it reports."""
    return value.detach() + (stand_in - stand_in.detach())


def _normaliser(setup: Setup, default: int) -> Callable[[Tensor, Tensor, int], Tensor]:
    """From each position's loss and label, and the batch size, to the loss.

    With several processes, the mean of their results is what one process would get.
    """
    p, processes, modes = setup.layer.loss_param, setup.processes, pb.LossParameter
    mode = default
    if p.HasField("normalization"):
        mode = p.normalization
    elif p.HasField("normalize"):
        mode = modes.VALID if p.normalize else modes.BATCH_SIZE
    ignored = _ignored(p)
    by_count, by_batch, by_nothing = (
        mode == modes.VALID,
        mode == modes.BATCH_SIZE,
        mode == modes.NONE,
    )

    def normalise(losses: Tensor, labels: Tensor, batch: int) -> Tensor:
        if ignored is not None:
            counted = labels.long().reshape(losses.shape) != ignored
            losses = losses.where(counted, 0)
            if by_count:
                count = all_sum(counted.sum()) if processes > 1 else counted.sum()
                return losses.sum() * processes / count.clamp(min=1)
        if by_nothing:
            return losses.sum() * processes
        return losses.sum() / max(batch if by_batch else losses.numel(), 1)

    return normalise


def _classes(scores: Tensor, labels: Tensor, axis: int, ignored: int | None = None) -> Tensor:
    """The labels as indices along an axis of `scores`. An ignored label becomes 0."""
    shape, count = (*scores.shape[:axis], 1, *scores.shape[axis + 1 :]), scores.shape[axis]
    if labels.numel() != math.prod(shape):
        raise VtlError(f"needs {math.prod(shape)} labels for scores of {tuple(scores.shape)}")
    classes = labels.long().reshape(shape)
    if not classes.is_cpu or torch.compiler.is_compiling():  # a check would stall the device
        return classes.clamp(0, count - 1)
    if ignored is not None:
        classes = classes.where(classes != ignored, 0)
    values = classes.numpy()
    if values.size and not 0 <= values.min() <= values.max() < count:
        label = values.min() if values.min() < 0 else values.max()
        raise VtlError(f"got the label {label}, but scores only the classes 0 to {count - 1}")
    return classes


@layer("SoftmaxWithLoss")
def softmax_with_loss(setup: Setup) -> Forward:
    """Compute the negative log probability of each label."""
    axis, tops = setup.axis(setup.layer.softmax_param.axis), len(setup.layer.top)
    normalise = _normaliser(setup, pb.LossParameter.VALID)
    ignored = _ignored(setup.layer.loss_param)

    def forward(scores: Tensor, labels: Tensor) -> list[Tensor]:
        log_probabilities = scores.float().log_softmax(axis)
        picked = log_probabilities.gather(axis, _classes(scores, labels, axis, ignored))
        # The floor changes the value, and not the gradient.
        losses = (picked.detach() + _LARGEST_LOSS).clamp_(max=0) - picked
        loss = normalise(losses, labels, scores.shape[:axis].numel())
        return [loss, log_probabilities.detach().exp()] if tops > 1 else [loss]

    return forward


@layer("InfogainLoss")
def infogain_loss(setup: Setup) -> Forward:
    """Weigh each class's negative log probability by the label's row of a matrix."""
    p, tops = setup.layer.infogain_loss_param, len(setup.layer.top)
    axis, ignored = setup.axis(p.axis), _ignored(setup.layer.loss_param)
    normalise, stored = _normaliser(setup, pb.LossParameter.VALID), None
    if len(setup.shapes) < 3:
        if not p.source:
            raise VtlError("needs its matrix as a third bottom, or as a source")
        stored = torch.tensor(read_blob(Path(p.source)), device=setup.parameters.device)

    def forward(scores: Tensor, labels: Tensor, matrix: Tensor | None = stored) -> list[Tensor]:
        assert matrix is not None
        matrix = matrix.detach().to(scores.device).reshape(scores.shape[axis], scores.shape[axis])
        gains = matrix[_classes(scores, labels, axis, ignored).squeeze(axis)].movedim(-1, axis)
        logs = scores.float().log_softmax(axis)
        floored = _with_gradient_of(logs.clamp(min=math.log(_LEAST_PROBABILITY)), logs)
        loss = normalise(-(gains * floored).sum(axis), labels, scores.shape[:axis].numel())
        return [loss, logs.detach().exp()] if tops > 1 else [loss]

    return forward


@layer("MultinomialLogisticLoss")
def multinomial_logistic_loss(setup: Setup) -> Forward:
    """Compute the negative log of each label's given probability."""

    def forward(probabilities: Tensor, labels: Tensor) -> Tensor:
        rows = probabilities.float().flatten(1)
        picked = rows.gather(1, _classes(rows, labels, 1))
        return -_with_gradient_of(picked.clamp(min=_LEAST_PROBABILITY), picked).log().mean()

    return forward


@layer("HingeLoss")
def hinge_loss(setup: Setup) -> Forward:
    """Compute a one-against-all hinge loss, plain or squared."""
    is_squared = setup.layer.hinge_loss_param.norm == pb.HingeLossParameter.L2

    def forward(scores: Tensor, labels: Tensor) -> Tensor:
        rows = scores.float()[..., None].flatten(1)
        signs = torch.ones_like(rows).scatter_(1, _classes(rows, labels, 1), -1)
        margins = (1 + signs * rows).relu()
        return (margins.square() if is_squared else margins).sum() / len(rows)

    return forward


@layer("ContrastiveLoss")
def contrastive_loss(setup: Setup) -> Forward:
    """Draw similar pairs together, and push the others at least `margin` apart."""
    p = setup.layer.contrastive_loss_param
    margin, is_legacy = p.margin, p.legacy_version

    def forward(a: Tensor, b: Tensor, is_similar: Tensor) -> Tensor:
        squared = (a.float() - b.float().reshape(a.shape))[..., None].flatten(1).square().sum(1)
        if is_legacy:
            apart = (margin - squared).relu()
        else:
            distance = squared.detach().sqrt()
            gap = (margin - distance).relu()
            apart = _with_gradient_of(gap.square(), -gap / (distance + 1e-4) * squared)
        return squared.where(is_similar.reshape(len(a)).long() != 0, apart).mean() / 2

    return forward


@layer("SigmoidCrossEntropyLoss")
def sigmoid_cross_entropy_loss(setup: Setup) -> Forward:
    """Compute the cross-entropy of independent yes-or-no targets."""
    normalise = _normaliser(setup, pb.LossParameter.BATCH_SIZE)

    def forward(scores: Tensor, targets: Tensor) -> Tensor:
        targets = targets.detach().float().reshape(scores.shape)
        losses = F.binary_cross_entropy_with_logits(scores.float(), targets, reduction="none")
        return normalise(losses, targets, len(scores))

    return forward


@layer("EuclideanLoss")
def euclidean_loss(setup: Setup) -> Forward:
    """Compute half the mean squared distance between two bottoms."""
    return lambda a, b: (a.float() - b.float().reshape(a.shape)).square().sum() / (2 * len(a))


@layer("Accuracy")
def accuracy(setup: Setup) -> Forward:
    """Count how often the label is among the `top_k` scores, overall and for each class."""
    p, tops = setup.layer.accuracy_param, len(setup.layer.top)
    axis, top_k, ignored = setup.axis(p.axis), p.top_k, _ignored(p)
    if top_k > setup.shapes[0][axis]:
        raise VtlError(f"top_k is more than its {setup.shapes[0][axis]} classes")

    def forward(scores: Tensor, labels: Tensor) -> list[Tensor]:
        classes = _classes(scores, labels, axis, ignored)
        counted = labels.long().reshape(classes.shape) != (-(2**31) if ignored is None else ignored)
        rivals = (scores >= scores.detach().gather(axis, classes)).sum(axis, keepdim=True)
        right = (rivals <= top_k) & counted
        results = [right.sum() / counted.sum().clamp(min=1)]
        if tops > 1:
            each_class = torch.arange(scores.shape[axis], device=scores.device)
            of_class = classes.reshape(-1, 1) == each_class
            hits, seen = ((of_class & x.reshape(-1, 1)).sum(0) for x in (right, counted))
            results.append(hits / seen.clamp(min=1))
        return [x.float() for x in results]

    return forward
