"""What only the torch engine promises."""

from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import nets
from vtl.engines.torch.data.opening import open_feed
from vtl.engines.torch.net import Net
from vtl.engines.torch.parameters import Parameters
from vtl.engines.torch.precision import _saved_switches
from vtl.errors import VtlError
from vtl.formats.database import Writer
from vtl.formats.prototxt import parse_net, read_solver
from vtl.formats.records import to_datum
from vtl.formats.weights import read_mean

CPU = torch.device("cpu")


def batches(net, training, count):
    layer = parse_net(net, Path("net")).layers[0]
    feed = open_feed(layer, training, CPU, seed=1)
    tops = [feed.tops(batch) for _, batch in zip(range(count), feed.batches(0), strict=False)]
    feed.close()
    return (torch.cat([x[name] for x in tops]).numpy() for name in ("data", "label"))


def test_crops_are_uniform_and_take_the_mean_at_their_own_offset():
    pictures = nets.write_database(count=5, side=15)
    data, labels = batches(nets.small_net("crop_size: 13 mirror: true"), True, 150)
    centred = (pictures.transpose(0, 3, 1, 2) - read_mean(Path("mean.binaryproto"))) * 0.02
    ways = [(top, left, step) for top in range(3) for left in range(3) for step in (1, -1)]
    seen = np.zeros(len(ways))
    for index, crop in enumerate(data):
        seen += [
            np.allclose(crop, centred[index % 5, :, t : t + 13, x : x + 13][..., ::s], atol=1e-5)
            for t, x, s in ways
        ]
    assert seen.sum() == 900
    assert seen.min() > 25
    assert labels[:7].tolist() == [0, 1, 2, 0, 1, 0, 1]


def test_records_of_several_sizes_are_cropped_at_their_centres():
    pictures = [
        np.random.default_rng(0).integers(0, 256, (*x, 3), np.uint8) for x in ((14, 20), (19, 13))
    ]
    with Writer(Path("db")) as writer:
        writer.put(
            [(b"%d" % i, to_datum(x, False).SerializeToString()) for i, x in enumerate(pictures)]
        )
    data, _ = batches(
        nets.small_net("crop_size: 13").replace('mean_file: "mean.binaryproto" scale: 0.02', ""),
        False,
        1,
    )
    assert np.array_equal(data[0].transpose(1, 2, 0), pictures[0][:13, 3:16])
    assert np.array_equal(data[1].transpose(1, 2, 0), pictures[1][3:16])


def test_dropout_keeps_the_expected_value():
    layer = 'layer { name: "d" type: "Dropout" bottom: "x" top: "y" dropout_param { dropout_ratio: 0.75 } }'
    net = Net(
        parse_net(layer, Path("net")).layers, {"x": (1, 40_000)}, Parameters(CPU), training=True
    )
    values = net({"x": torch.ones(1, 40_000)})[1]["y"]
    assert set(values.unique().tolist()) == {0, 4}
    assert values.mean() == pytest.approx(1, abs=0.04)


def test_a_resumed_run_is_bit_identical(cpu_torch):
    nets.write_database(side=17)
    nets.write_start()
    net, solver = (
        nets.small_net("crop_size: 13 mirror: true", nets.DROPOUT),
        nets.SGD + " snapshot: 13 iter_size: 2",
    )
    unbroken = nets.trained(cpu_torch, net, solver)
    resumed = nets.trained(
        cpu_torch, net, solver, prefix="on", snapshot=Path("run_iter_13.solverstate")
    )
    nets.assert_same_weights(resumed, unbroken, within=0)


@pytest.mark.parametrize("switched_off", [torch.no_grad, torch.inference_mode])
def test_the_callers_switches_neither_matter_nor_change(cpu_torch, switched_off, request):
    nets.write_database()
    nets.write_start()
    plain = nets.trained(cpu_torch, nets.small_net(), steps=3)
    matmul, convolution = torch.backends.cuda.matmul, torch.backends.cudnn.conv
    request.addfinalizer(_saved_switches())
    with switched_off():
        matmul.fp32_precision, convolution.fp32_precision = "tf32", "ieee"
        learned = nets.trained(cpu_torch, nets.small_net(), steps=3)
        assert not torch.is_grad_enabled()
        assert (matmul.fp32_precision, convolution.fp32_precision) == ("tf32", "ieee")
    nets.assert_same_weights(learned, plain, within=0)


def test_bf16_stays_near_fp32_and_keeps_fp32_weights(cpu_torch):
    nets.write_database()
    nets.write_start()
    exact, rough = (
        nets.trained(cpu_torch, nets.small_net(), steps=3, precision=x) for x in ("fp32", "bf16")
    )
    assert 1e-6 < nets.distance(rough["conv"][0], exact["conv"][0]) < 0.05
    assert (rough["conv"][0].view(np.uint32) & 0xFFFF).any()


@pytest.mark.parametrize(
    ("extra", "solver", "named"),
    [
        (
            'layer { name: "e" type: "Axpy" axpy_param { } }',
            "",
            "net:12: layer 'e': .* no type 'Axpy'",
        ),
        (
            'layer { name: "p" type: "Pooling" pooling_param { ceil_mode: true } }',
            "",
            "net:12: .*ceil_mode",
        ),
        ('layer { name: "w" type: "WindowData" }', "", "net:12: layer 'w': .*WindowData"),
        ('layer { name: "d" type: "Data" }', "", "net:12: layer 'd': .*LevelDB"),
        ("", 'type: "Lion"', "solver:2: type must be one of"),
        ("", 'type: "AdaGrad" momentum: 0.9', "solver:2: momentum cannot be used with AdaGrad"),
    ],
)
def test_what_it_would_not_honour_is_refused_by_name(cpu_torch, extra, solver, named):
    Path("solver").write_text(f'lr_policy: "fixed"\n{solver}')
    with pytest.raises(VtlError, match=named):
        cpu_torch.check(
            parse_net(nets.small_net(extra=extra), Path("net")), read_solver(Path("solver"))
        )
