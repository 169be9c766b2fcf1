"""The same arithmetic as PyTorch's usual calls, by routes that are faster on a processor."""

import torch
import torch.nn.functional as F
from torch import Tensor

HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
)
# PyTorch gives some 1x1 convolutions to MKL, which on AMD has half of oneDNN's speed. A dilation
# changes nothing about a 1x1 kernel, but makes PyTorch choose oneDNN.
_TO_ONEDNN = (2, 2)
_FEW_PRODUCTS = 2_000_000  # below this, setting oneDNN up takes longer than the work


def is_plain_cpu(x: Tensor) -> bool:
    """Say whether `x` is in fp32 on the CPU, and not part of a net being compiled or exported."""
    return (
        x.is_cpu
        and not torch.compiler.is_compiling()
        and not torch.is_autocast_enabled("cpu")
        and x.numel() > 0
    )


def conv2d(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    stride: tuple[int, ...],
    pad: tuple[int, ...],
    dilation: tuple[int, ...],
    groups: int,
    memo: dict[object, Tensor] | None = None,
) -> Tensor:
    """Compute `F.conv2d`. `memo`, if given, lasts for as long as the weights stay the same."""
    if not HAS_ONEDNN or not is_plain_cpu(x):
        return F.conv2d(x, weights, bias, stride, pad, dilation, groups)
    if memo is None or torch.is_grad_enabled():
        dilation = _TO_ONEDNN if weights.shape[2:] == (1, 1) and groups == 1 else dilation
        return F.conv2d(x, weights, bias, stride, pad, dilation, groups)
    # On one picture, rearranging the filters for oneDNN can take as long as using them.
    onednn, window = torch.ops.mkldnn, (pad, stride, dilation, groups)
    if (key := (weights.shape, window)) not in memo:
        memo[key] = onednn._reorder_convolution_weight(weights.detach(), *window, x.shape)
    x = x.contiguous(memory_format=torch.channels_last)
    y: Tensor = onednn._convolution_pointwise.default(x, memo[key], bias, *window, "none", [], "")
    return y


def linear(x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    """Compute `F.linear`."""
    if x.ndim > 3 or not (HAS_ONEDNN and is_plain_cpu(x) and weights.is_contiguous()):
        return F.linear(x, weights, bias)
    if x.ndim == 3 and x.numel() * len(weights) >= _FEW_PRODUCTS:  # tokens, as a row of pixels
        row = x[:, None].permute(0, 3, 1, 2)
        y = F.conv2d(row, weights[:, :, None, None], bias, dilation=_TO_ONEDNN)
        return y.permute(0, 2, 3, 1).flatten(1, 2)
    if x.ndim != 2:
        return F.linear(x, weights, bias)
    # One row gains no speed, but scripts expect the very values that it gets within a batch.
    fewest_rows = 2 if torch.is_grad_enabled() else 1
    if not fewest_rows <= len(x) <= 2 * len(weights) or len(x) * weights.numel() < _FEW_PRODUCTS:
        return F.linear(x, weights, bias)
    # As a convolution of the weights by the batch, since oneDNN copies the filters at each call.
    picture = weights.view(1, len(weights), 1, -1).permute(0, 3, 1, 2)
    product = F.conv2d(picture, x.reshape(*x.shape, 1, 1), dilation=_TO_ONEDNN)
    rows = product.flatten(2).squeeze(0).contiguous()
    return rows if bias is None else rows + bias
