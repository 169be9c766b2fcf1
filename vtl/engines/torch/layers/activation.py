"""Activations, and dropout."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb


@layer("ReLU")
def relu(setup: Setup) -> Forward:
    """Keep positive values, and scale the rest by `negative_slope`."""
    if slope := setup.layer.relu_param.negative_slope:
        return lambda x: F.leaky_relu(x, slope)
    return lambda x: x.relu_() if setup.may_overwrite else x.relu()


@layer("PReLU")
def prelu(setup: Setup) -> Forward:
    """Keep positive values, and scale the rest by learned slopes."""
    p = setup.layer.prelu_param
    shape = () if p.channel_shared else (setup.shapes[0][setup.axis(1)],)
    slope = setup.blob(shape, p.filler if p.HasField("filler") else pb.FillerParameter(value=0.25))
    return lambda x: F.prelu(x, slope.reshape(-1).to(x.dtype))


@layer("ELU")
def elu(setup: Setup) -> Forward:
    """Keep positive values, and turn the rest into alpha * (e^x - 1)."""
    alpha = setup.layer.elu_param.alpha
    return lambda x: F.elu(x, alpha)


@layer("Sigmoid")
def sigmoid(setup: Setup) -> Forward:
    """Squash each value into 0 to 1."""
    return lambda x: x.sigmoid_() if setup.may_overwrite else x.sigmoid()


@layer("TanH")
def tanh(setup: Setup) -> Forward:
    """Squash each value into -1 to 1."""
    return lambda x: x.tanh_() if setup.may_overwrite else x.tanh()


@layer("Swish")
def swish(setup: Setup) -> Forward:
    """Compute x * sigmoid(beta * x)."""
    beta = setup.layer.swish_param.beta
    return lambda x: F.silu(x) if beta == 1 else x * (beta * x).sigmoid()


@layer("BNLL")
def bnll(setup: Setup) -> Forward:
    """Compute log(1 + e^x)."""
    return lambda x: F.softplus(x)


@layer("AbsVal")
def abs_val(setup: Setup) -> Forward:
    """Drop each value's sign."""
    return lambda x: x.abs()


@layer("Clip")
def clip(setup: Setup) -> Forward:
    """Hold each value between `min` and `max`."""
    if not setup.layer.clip_param.IsInitialized() or not setup.layer.HasField("clip_param"):
        raise VtlError("needs a clip_param with min and max")
    low, high = setup.layer.clip_param.min, setup.layer.clip_param.max
    return lambda x: x.clamp(low, max(low, high))


@layer("Threshold")
def threshold(setup: Setup) -> Forward:
    """Give 1 above the threshold, and 0 elsewhere."""
    limit = setup.layer.threshold_param.threshold
    return lambda x: (x > limit).to(x.dtype)


@layer("Power")
def power(setup: Setup) -> Forward:
    """Compute (shift + scale * x) ^ power."""
    p = setup.layer.power_param
    exponent, scale = p.power, p.scale
    shift = torch.tensor(p.shift, dtype=torch.float32, device=setup.parameters.device)

    def forward(x: Tensor) -> Tensor:
        base = torch.add(shift.to(x.device), x, alpha=scale)
        return base if exponent == 1 else base.pow_(exponent)

    return forward


def _log_of_base(base: float) -> float:
    if base <= 0 and base != -1:
        raise VtlError("base must be positive, or -1 for e")
    return 1 if base == -1 else math.log(base)


@layer("Exp")
def exp(setup: Setup) -> Forward:
    """Compute base ^ (shift + scale * x)."""
    p = setup.layer.exp_param
    scale, shift = (x * _log_of_base(p.base) for x in (p.scale, p.shift))
    return lambda x: (scale * x + shift).exp()


@layer("Log")
def log(setup: Setup) -> Forward:
    """Compute the logarithm of (shift + scale * x)."""
    p = setup.layer.log_param
    scale, shift, divisor = p.scale, p.shift, _log_of_base(p.base)
    return lambda x: (scale * x + shift).log() / divisor


@layer("Softmax")
def softmax(setup: Setup) -> Forward:
    """Turn one axis into probabilities."""
    axis = setup.axis(setup.layer.softmax_param.axis)
    return lambda x: x.float().softmax(axis)


@layer("Dropout")
def dropout(setup: Setup) -> Forward:
    """While training, zero values at random and scale up the rest."""
    ratio, parameters = setup.layer.dropout_param.dropout_ratio, setup.parameters
    if not setup.training or not ratio:
        return lambda x: x
    if not 0 < ratio < 1:
        raise VtlError("dropout_ratio must be at least 0 and less than 1")

    def forward(x: Tensor) -> Tensor:
        if setup.is_probing:
            return x
        if parameters.generator is None:
            return F.dropout(x, ratio)
        kept = torch.empty_like(x).bernoulli_(1 - ratio, generator=parameters.generator)
        return x * kept.div_(1 - ratio)

    return forward
