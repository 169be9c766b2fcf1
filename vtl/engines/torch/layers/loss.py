"""Losses and accuracy."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.distributed import all_sum
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.formats import caffe_pb2 as pb

_LARGEST_LOSS = 87.3365448  # -log of the smallest float, Caffe's floor under a probability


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
    ignored = p.ignore_label if p.HasField("ignore_label") else None
    by_count, by_batch, by_nothing = (
        mode == modes.VALID,
        mode == modes.BATCH_SIZE,
        mode == modes.NONE,
    )

    def normalise(losses: Tensor, labels: Tensor, batch: int) -> Tensor:
        if ignored is not None:
            counted = labels.long() != ignored
            losses = losses.where(counted, 0)
            if by_count:
                count = all_sum(counted.sum()) if processes > 1 else counted.sum()
                return losses.sum() * processes / count.clamp(min=1)
        if by_nothing:
            return losses.sum() * processes
        return losses.sum() / (batch if by_batch else losses.numel())

    return normalise


def _pick(scores: Tensor, labels: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The labels, shaped to go with `scores`, and the score of each."""
    labels = labels.long().reshape(*scores.shape[:axis], 1, *scores.shape[axis + 1 :])
    return labels, scores.gather(axis, labels.clamp(0, scores.shape[axis] - 1))


@layer("SoftmaxWithLoss")
def softmax_with_loss(setup: Setup) -> Forward:
    """Compute the negative log probability of each label."""
    axis, tops = setup.axis(setup.layer.softmax_param.axis), len(setup.layer.top)
    normalise = _normaliser(setup, pb.LossParameter.VALID)

    def forward(scores: Tensor, labels: Tensor) -> list[Tensor]:
        log_probabilities = scores.float().log_softmax(axis)
        labels, picked = _pick(log_probabilities, labels, axis)
        # The floor changes the value, and not the gradient.
        losses = (picked - picked.clamp(min=-_LARGEST_LOSS)).detach() - picked
        loss = normalise(losses, labels, scores.shape[:axis].numel())
        return [loss, log_probabilities.detach().exp()] if tops > 1 else [loss]

    return forward


@layer("SigmoidCrossEntropyLoss")
def sigmoid_cross_entropy_loss(setup: Setup) -> Forward:
    """Compute the cross-entropy of independent yes-or-no targets."""
    normalise = _normaliser(setup, pb.LossParameter.BATCH_SIZE)

    def forward(scores: Tensor, targets: Tensor) -> Tensor:
        targets = targets.float().reshape(scores.shape)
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
    axis, top_k, classes = setup.axis(p.axis), p.top_k, setup.shapes[0][p.axis]
    ignored = p.ignore_label if p.HasField("ignore_label") else -(2**31)

    def forward(scores: Tensor, labels: Tensor) -> list[Tensor]:
        labels, own = _pick(scores.detach(), labels, axis)
        counted = labels != ignored
        right = ((scores >= own).sum(axis, keepdim=True) <= top_k) & counted
        results = [right.sum() / counted.sum().clamp(min=1)]
        if tops > 1:
            of_class = labels.reshape(-1, 1) == torch.arange(classes, device=scores.device)
            hits, seen = ((of_class & x.reshape(-1, 1)).sum(0) for x in (right, counted))
            results.append(hits / seen.clamp(min=1))
        return results

    return forward
