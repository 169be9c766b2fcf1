"""Activations, and dropout."""

import torch
import torch.nn.functional as F

from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.formats import caffe_pb2 as pb


@layer("ReLU")
def relu(setup: Setup) -> Forward:
    """Keep positive values, and scale the rest by `negative_slope`."""
    if slope := setup.layer.relu_param.negative_slope:
        return lambda x: F.leaky_relu(x, slope)
    return torch.relu_ if setup.may_overwrite else torch.relu


@layer("Sigmoid")
def sigmoid(setup: Setup) -> Forward:
    """Squash each value into 0 to 1."""
    return torch.sigmoid_ if setup.may_overwrite else torch.sigmoid


@layer("TanH")
def tanh(setup: Setup) -> Forward:
    """Squash each value into -1 to 1."""
    return torch.tanh_ if setup.may_overwrite else torch.tanh


@layer("Power")
def power(setup: Setup) -> Forward:
    """Compute (shift + scale * x) ^ power."""
    p = setup.layer.power_param
    exponent, scale, shift = p.power, p.scale, torch.tensor(p.shift, device=setup.parameters.device)
    if exponent == 1:
        return lambda x: torch.add(shift, x, alpha=scale)
    return lambda x: torch.add(shift, x, alpha=scale).pow_(exponent)


@layer("Softmax")
def softmax(setup: Setup) -> Forward:
    """Turn one axis into probabilities."""
    axis = setup.axis(setup.layer.softmax_param.axis)
    return lambda x: x.float().softmax(axis)


@layer("Dropout")
def dropout(setup: Setup) -> Forward:
    """While training, zero values at random and scale up the rest."""
    ratio, training = setup.layer.dropout_param.dropout_ratio, setup.training
    return lambda x: F.dropout(x, ratio) if training else x


@layer("PReLU")
def prelu(setup: Setup) -> Forward:
    """Keep positive values, and scale the rest by learned slopes."""
    p = setup.layer.prelu_param
    shape = () if p.channel_shared else setup.shapes[0][1:2]
    slope = setup.blob(shape, p.filler if p.HasField("filler") else pb.FillerParameter(value=0.25))
    return lambda x: F.prelu(x, slope.reshape(-1).to(x.dtype))
