"""Layers that are one learned matrix."""

import math

import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.layers import kernels
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError


@layer("InnerProduct")
def inner_product(setup: Setup) -> Forward:
    """Connect each output to all values from `axis` on."""
    p = setup.layer.inner_product_param
    axis, transposed = setup.axis(p.axis), p.transpose
    if not p.num_output:
        raise VtlError("needs num_output")
    shape = (p.num_output, math.prod(setup.shapes[0][axis:]))
    weights = setup.blob(shape[::-1] if transposed else shape, p.weight_filler)
    bias = setup.blob([p.num_output], p.bias_filler) if p.bias_term else None
    return lambda x: kernels.linear(x.flatten(axis), weights.T if transposed else weights, bias)


@layer("Embed")
def embed(setup: Setup) -> Forward:
    """Replace each index with a learned row."""
    p = setup.layer.embed_param
    if not p.num_output or not p.input_dim:
        raise VtlError("needs num_output and input_dim")
    weights = setup.blob((p.input_dim, p.num_output), p.weight_filler)
    bias = setup.blob([p.num_output], p.bias_filler) if p.bias_term else None

    def forward(indices: Tensor) -> Tensor:
        rows = F.embedding(indices.long(), weights)
        return rows if bias is None else rows + bias

    return forward


@layer("Parameter")
def parameter(setup: Setup) -> Forward:
    """Give a learned blob as the top."""
    values = setup.blob(setup.layer.parameter_param.shape.dim)
    return lambda: values.clone()
