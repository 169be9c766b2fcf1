"""The `Python` layers of vtl_layers.py, on PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.layers.kernels import is_plain_cpu
from vtl.engines.torch.layers.registry import Forward, Setup, python_layer
from vtl.engines.vtl_layers import settings_of
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb

_HAS_AMX = torch.cpu.get_capabilities().get("amx_bf16")


def _require_axes(setup: Setup, bottom: int, *axes: str) -> None:
    if len(setup.shapes[bottom]) != len(axes):
        raise VtlError(f"needs a bottom of {' x '.join(axes)}, not {tuple(setup.shapes[bottom])}")


@python_layer("LayerNorm")
def layer_norm(setup: Setup) -> Forward:
    """Standardise the last axis, and apply a learned gain and bias."""
    eps, shape = settings_of(setup.layer)["eps"], (setup.shapes[0][setup.axis(-1)],)
    gain, bias = setup.blob(shape, pb.FillerParameter(value=1)), setup.blob(shape)
    return lambda x: F.layer_norm(x, shape, gain, bias, eps)


@python_layer("GELU")
def gelu(setup: Setup) -> Forward:
    """Multiply x by the normal distribution function of x, or by its approximation with tanh."""
    approximate = settings_of(setup.layer)["approximate"]
    if approximate not in ("none", "tanh"):
        raise VtlError("approximate must be none or tanh")
    return lambda x: F.gelu(x, approximate=approximate)


def _bicubic(new: int, old: int) -> Tensor:
    """The matrix that resamples `old` values to `new` ones."""
    return F.interpolate(torch.eye(old)[None, None], (new, old), mode="bicubic")[0, 0]


@python_layer("PatchTokens")
def patch_tokens(setup: Setup) -> Forward:
    """Turn a map into tokens, with learned positions and any class token."""
    _require_axes(setup, 0, "count", "channels", "height", "width")
    settings, (_, channels, *sides) = settings_of(setup.layer), setup.shapes[0]
    if (grid := settings["grid"]) < 1:
        raise VtlError("needs a grid, as in param_str: 'grid=14'")
    positions = setup.blob((grid, grid, channels))
    class_token = setup.blob([channels]) if settings["class_token"] else None
    matrices = {side: _bicubic(side, grid) for side in sides}

    def resampled(values: Tensor, side: int) -> Tensor:
        if side == grid:
            return values
        matrix = matrices[side] if side in matrices else _bicubic(side, grid)
        return (matrix.to(values.device) @ values.flatten(1)).reshape(side, *values.shape[1:])

    def forward(x: Tensor) -> Tensor:
        by_column = resampled(resampled(positions, x.shape[2]).transpose(0, 1), x.shape[3])
        tokens = (x.permute(0, 2, 3, 1).float() + by_column.transpose(0, 1)).flatten(1, 2)
        if class_token is None:
            return tokens
        return torch.cat([class_token.expand(x.shape[0], 1, channels), tokens], 1)

    return forward


@python_layer("SelectToken")
def select_token(setup: Setup) -> Forward:
    """Keep one token of each record."""
    _require_axes(setup, 0, "count", "tokens", "channels")
    index = settings_of(setup.layer)["index"]
    return lambda x: x[:, index].clone()


def _heads(setup: Setup, parts: int) -> int:
    """The number of heads, for a last bottom that holds `parts` vectors for each token."""
    _require_axes(setup, -1, "count", "tokens", "channels")
    heads: int = settings_of(setup.layer)["heads"]
    if heads < 1 or setup.shapes[-1][2] % (parts * heads):
        raise VtlError(f"{setup.shapes[-1][2]} channels do not divide into {parts} x {heads} heads")
    return heads


def _attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """`query` may lack the axis of the tokens, and then so does the result."""
    if query.ndim == 2:
        return _attend(query[:, None], key, value, heads)[:, 0]
    parts = [x.to(key.dtype).unflatten(2, (heads, -1)).transpose(1, 2) for x in (query, key, value)]
    if key.dtype == torch.bfloat16 and is_plain_cpu(key) and not _HAS_AMX:
        # PyTorch's own kernel gains nothing from bf16 there, and these products are twice as fast.
        scale, mixed = parts[0].shape[3] ** -0.5, key.new_empty(query.shape)
        for q, k, v, result in zip(*parts, mixed.unflatten(2, (heads, -1)), strict=True):
            centred = k - k.mean(1, keepdim=True)  # the same shares, from scores that round less
            result.copy_(((q * scale @ centred.mT).softmax(2) @ v).transpose(0, 1))
        return mixed
    return F.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)


@python_layer("Attention")
def attention(setup: Setup) -> Forward:
    """Mix the values, by how well their keys match each query."""
    heads = _heads(setup, parts=3 if len(setup.shapes) == 1 else 2)

    def forward(first: Tensor, second: Tensor | None = None) -> Tensor:
        query, key, value = first.chunk(3, 2) if second is None else (first, *second.chunk(2, 2))
        return _attend(query, key, value, heads)

    return forward


@python_layer("AttentionPool")
def attention_pool(setup: Setup) -> Forward:
    """Mix the values, by how well their keys match one learned query."""
    heads = _heads(setup, parts=2)
    query = setup.blob([setup.shapes[0][2] // 2])

    def forward(x: Tensor) -> Tensor:
        key, value = x.chunk(2, 2)
        return _attend(query.expand(x.shape[0], -1), key, value, heads)

    return forward
