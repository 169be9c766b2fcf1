"""RNN and LSTM. Bottoms are time x streams x ..., and `cont` is 0 where a sequence begins."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError

Cell = Callable[[Tensor, Tensor, list[Tensor]], list[Tensor]]
"""From the gates' input, `cont` and the state, to the next state. Its first part is `h`."""


def _unrolled(setup: Setup, gates: int, parts: int, cell: Cell) -> Callable[..., list[Tensor]]:
    """Run `cell` over time. Its state, of `parts` blobs, lasts from one batch to the next."""
    p, shapes = setup.layer.recurrent_param, setup.shapes
    units, is_exposed = p.num_output, p.expose_hidden
    extra = len(shapes) - 2 - (parts if is_exposed else 0)
    if not units or extra not in (0, 1) or len(shapes[0]) < 3:
        raise VtlError("needs num_output, an input of time x streams x features, and cont")
    weights = setup.blob((gates * units, math.prod(shapes[0][2:])), p.weight_filler)
    bias = setup.blob([gates * units], p.bias_filler)
    static = setup.blob((len(bias), math.prod(shapes[2][1:])), p.weight_filler) if extra else None
    recurrent = setup.blob((gates * units, units), p.weight_filler)
    setup.mixes_records = setup.has_state = True
    carried: list[Tensor] = []

    def forward(x: Tensor, cont: Tensor, *rest: Tensor) -> list[Tensor]:
        shape = (1, x.shape[1], units)
        if cont.shape != x.shape[:2] or any(part.shape != shape for part in rest[extra:]):
            raise VtlError(f"needs a cont of {tuple(x.shape[:2])}, and any state to be {shape}")
        if not carried or carried[0].shape != shape or carried[0].device != x.device:
            carried[:] = [x.new_zeros(shape, dtype=torch.float32) for _ in range(parts)]
        # As in Caffe, no gradient passes through the state from one batch to another.
        state = [part[0].detach().clone() for part in (rest[extra:] if is_exposed else carried)]
        inputs = F.linear(x.flatten(2), weights, bias)
        if static is not None:
            inputs = inputs + F.linear(rest[0][..., None].flatten(1), static)
        outputs = []
        for now, goes_on in zip(inputs.unbind(), cont.detach()[..., None].unbind(), strict=True):
            state = cell(now + F.linear(goes_on * state[0], recurrent), goes_on, state)
            outputs.append(state[0])
        last = [part.detach()[None] for part in state]
        if not setup.is_probing:
            for kept, part in zip(carried, last, strict=True):
                kept.copy_(part)
        return [torch.stack(outputs), *last] if is_exposed else [torch.stack(outputs)]

    return forward


def _lstm_cell(gates: Tensor, goes_on: Tensor, state: list[Tensor]) -> list[Tensor]:
    let_in, keep, let_out, new = gates.chunk(4, -1)
    memory = goes_on * keep.sigmoid() * state[-1] + let_in.sigmoid() * new.tanh()
    return [let_out.sigmoid() * memory.tanh(), memory]


@layer("LSTM")
def lstm(setup: Setup) -> Forward:
    """Run a long short-term memory over time."""
    return _unrolled(setup, gates=4, parts=2, cell=_lstm_cell)


@layer("LSTMUnit")
def lstm_unit(setup: Setup) -> Forward:
    """Take one step of an LSTM, from its memory, its gates' input and `cont`."""
    setup.mixes_records = True
    return lambda memory, gates, cont: _lstm_cell(gates, cont.detach()[..., None], [memory])[::-1]


@layer("RNN")
def rnn(setup: Setup) -> Forward:
    """Run a plain tanh network over time, with a second tanh layer as its output."""
    hidden = _unrolled(setup, gates=1, parts=1, cell=lambda inputs, *_: [inputs.tanh()])
    p = setup.layer.recurrent_param
    weights = setup.blob((p.num_output, p.num_output), p.weight_filler)
    bias = setup.blob([p.num_output], p.bias_filler)

    def forward(*bottoms: Tensor) -> list[Tensor]:
        states, *last = hidden(*bottoms)
        return [F.linear(states, weights, bias).tanh(), *last]

    return forward
