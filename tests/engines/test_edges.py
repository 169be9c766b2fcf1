"""Values that random inputs never reach, against what Caffe's definitions give."""

from pathlib import Path

import pytest
import torch

from tests.support.nets import distance
from vtl.engines.torch.layers import kernels
from vtl.engines.torch.net import Net
from vtl.engines.torch.parameters import Parameters
from vtl.errors import VtlError
from vtl.formats.prototxt import parse_net


def run(text, training=True, **values):
    """The outputs, the gradient of their sum for each input, and the learnable blobs."""
    parameters = Parameters(torch.device("cpu"))
    inputs = {name: torch.tensor(x, requires_grad=True) for name, x in values.items()}
    shapes = {name: x.shape for name, x in inputs.items()}
    net = Net(parse_net(text, Path("net")).layers, shapes, parameters, training)
    parameters.initialise()
    outputs = net(inputs)[1]
    sum(x.sum() for x in outputs.values()).backward()
    gradients = {name: x.grad.tolist() for name, x in inputs.items() if x.grad is not None}
    return (
        {name: x.detach() for name, x in outputs.items()},
        gradients,
        parameters.arrays(parameters.shapes()),
    )


def test_a_layer_in_place_does_not_spoil_the_gradient_before_it():
    text = (
        'layer { type: "TanH" bottom: "x" top: "y" } layer { type: "Sigmoid" bottom: "y" top: "y" }'
    )
    assert run(text, x=[[0.0]])[1] == {"x": [[0.25]]}


def test_a_hopeless_score_has_caffes_largest_loss_and_still_a_gradient():
    text = 'layer { type: "SoftmaxWithLoss" bottom: "x" bottom: "label" top: "y" }'
    outputs, gradients, _ = run(text, x=[[0.0, 500.0]], label=[0.0])
    assert outputs["y"] == pytest.approx(87.3365)
    assert gradients["x"] == [[-1, 1]]


def test_a_tie_for_the_maximum_goes_to_the_second_bottom():
    text = 'layer { type: "Eltwise" bottom: ["a", "b", "c"] top: "y" eltwise_param { operation: MAX } }'
    assert run(text, a=[1.0], b=[1.0], c=[1.0])[1] == {"a": [0], "b": [1], "c": [0]}


@pytest.mark.parametrize(("side", "row"), [(3, [0.5, 1, 0.5]), (4, [0.25, 0.75, 0.75, 0.25])])
def test_the_bilinear_filler_interpolates(side, row):
    text = f'layer {{ name: "c" type: "Convolution" bottom: "x" top: "y" convolution_param {{ num_output: 1 kernel_size: {side} pad: 2 weight_filler {{ type: "bilinear" }} }} }}'
    assert run(text, x=[[[[1.0]]]])[2]["c"][0].tolist() == [[[[a * b for a in row] for b in row]]]


def test_statistics_that_were_never_gathered_count_as_zero():
    text = (
        'layer { name: "n" type: "BatchNorm" bottom: "x" top: "y" batch_norm_param { eps: 0.25 } }'
    )
    assert run(text, training=False, x=[[3.0]])[0]["y"].tolist() == [[6]]


def test_a_shared_blob_with_two_rates_is_refused():
    text = 'layer { name: "RATE" type: "Scale" bottom: "x" top: "RATE" param { name: "w" lr_mult: RATE } }'
    with pytest.raises(VtlError, match=r"layer '2'.*two values of lr_mult"):
        run(text.replace("RATE", "1") + text.replace("RATE", "2"), x=[[1.0]])


STOCHASTIC = 'layer { type: "Pooling" bottom: "x" top: "y" pooling_param { pool: STOCHASTIC kernel_size: 2 stride: 2 } }'


def test_stochastic_pooling_picks_in_proportion():  # Caffe has it on a GPU only
    outputs, gradients, _ = run(STOCHASTIC, x=[[[[1.0, 3.0], [0.0, 4.0]]]] * 4000)
    shares = torch.tensor(gradients["x"]).mean(0).flatten().tolist()
    assert shares == pytest.approx([1 / 8, 3 / 8, 0, 4 / 8], abs=0.03)
    assert outputs["y"].mean() == pytest.approx(26 / 8, abs=0.06)


def test_stochastic_pooling_is_tested_by_its_expected_pick():
    values = [[[[1.0, 3.0, 0.0], [0.0, 4.0, 0.0]]]]
    assert run(STOCHASTIC, training=False, x=values)[0]["y"].tolist() == [[[[26 / 8, 0]]]]


def test_the_faster_kernels_for_large_blobs_are_the_same_arithmetic():
    x, weights = (
        torch.randn(*shape, generator=torch.Generator().manual_seed(0), requires_grad=True)
        for shape in ((9, 700), (400, 700))
    )
    results = [
        function(x, weights, weights[:, 0])
        for function in (kernels.linear, torch.nn.functional.linear)
    ]
    ours, theirs = ([y, *torch.autograd.grad(y.square().sum(), (x, weights))] for y in results)
    assert all(
        distance(a.detach().numpy(), b.detach().numpy()) < 1e-5
        for a, b in zip(ours, theirs, strict=True)
    )
