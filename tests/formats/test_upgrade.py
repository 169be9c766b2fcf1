"""Older syntaxes, a solver's nets, and HDF5 files, against Caffe's own tools."""

from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format

from tests.support import real_caffe
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats import prototxt, weights

V1_TYPES = "".join(f"layers {{ type: {x} }}\n" for x in pb.V1LayerParameter.LayerType.keys())  # noqa: SIM118
OLD_NETS = {
    "v1": """# Mine.
name: "old" force_backward: true
layers { name: "d" type: DATA top: "data" include { phase: TRAIN } transform_param { mean_value: 3 }
  data_param { source: "db" batch_size: 4 scale: 0.5 crop_size: 3 mirror: true mean_file: "m" } }
layers { name: "c" type: CONVOLUTION bottom: "data" top: "c" blobs_lr: 1 blobs_lr: 2 weight_decay: 0
  param: "w" blob_share_mode: PERMISSIVE loss_weight: 2 convolution_param { num_output: 2 kernel_size: 3 } }
""",
    "types": V1_TYPES,
    "v0": """input: "x" input_dim: [1, 3, 8, 8]
layers { layer { name: "d" type: "images" source: "a" batchsize: 2 cropsize: 3 meanfile: "m" scale: 2 shuffle_images: true } top: "y" }
layers { layer { name: "p" type: "padding" pad: 2 } bottom: "x" top: "padded" }
layers { layer { name: "c" type: "conv" num_output: 2 kernelsize: 3 stride: 2 biasterm: false blobs_lr: 3
  weight_filler { type: "xavier" } } bottom: "padded" top: "c" }
layers { layer { name: "q" type: "pool" pool: AVE kernelsize: 2 } bottom: "c" top: "q" }
layers { layer { name: "n" type: "lrn" local_size: 3 alpha: 0.5 } bottom: "q" top: "n" }
layers { layer { name: "f" type: "innerproduct" num_output: 2 } bottom: "n" top: "f" }
layers { layer { name: "l" type: "softmax_loss" } bottom: "f" bottom: "y" }
""",
    "inputs": 'input: "a" input_shape { dim: [1, 2] } input: "b" input_shape { dim: 3 }\nlayer { name: "r" type: "ReLU" bottom: "a" top: "a" }',
}


@pytest.mark.parametrize("text", OLD_NETS.values(), ids=OLD_NETS)
def test_old_nets_are_upgraded_as_caffe_upgrades_them(caffe, text):
    Path("old").write_text(text)
    real_caffe.program(caffe, "upgrade_net_proto_text", "old", "new")
    net = prototxt.read_net(Path("old"))
    assert net.message == text_format.Parse(Path("new").read_text(), pb.NetParameter())
    assert text_format.Parse(net.text, pb.NetParameter()) == net.message
    assert prototxt.parse_net(net.text, Path("again")).text == net.text


def test_upgraded_layers_point_into_the_users_file():
    net = prototxt.parse_net(OLD_NETS["v0"], Path("old"))
    assert [x.where for x in net.layers[:4]] == ["old:1", "old:2", "old:4", "old:6"]
    assert prototxt.parse_net(OLD_NETS["v1"], Path("old")).text.startswith("# Mine.\nname")


def solver_of(text):
    Path("solver").write_text(text)
    return prototxt.read_solver(Path("solver"))


def test_a_solvers_nets_come_in_caffes_order():
    Path("file").write_text('name: "file" layer { }')
    solver = solver_of(
        'test_net: "file" net_param # {\n{ name: "main"\n layer { } }\ntest_net_param { name: "inline" layer { } }\n'
        "test_iter: [1, 1, 1] test_state { level: 1 } test_state { level: 2 } test_state { level: 3 }"
    )
    assert prototxt.train_net(solver).layers[0].where == "solver:3"
    found = [(net.message.name, state.level) for net, state in prototxt.test_nets(solver)]
    assert found == [("inline", 1), ("file", 2), ("main", 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "solver: needs exactly one of net"),
        ('net: "file" train_net: "file"', "solver: needs exactly one of net"),
        ('\nnet: "gone"', "solver:2: net names gone, which is not a file"),
        (
            'train_net: "file"\ntest_iter: 1',
            "solver:1: train_net needs a test_net for each test_iter",
        ),
        ('net: "file" test_net: "file"', "test_iter must be given once for each of 1"),
    ],
)
def test_a_solver_whose_nets_do_not_add_up_is_refused(text, message):
    Path("file").write_text("layer { }")
    solver = solver_of(text)
    with pytest.raises(VtlError, match=message):
        prototxt.train_net(solver), prototxt.test_nets(solver)


def test_hdf5_files_come_back_whole_and_are_refused_when_cut_off():
    layers = {"a": [np.ones((2, 3), "f"), np.array(4, "f")], "a/b": [np.arange(3, dtype="f")]}
    weights.write_weights(Path("w.h5"), layers)
    np.testing.assert_equal(weights.view_weights(Path("w.h5")), layers)
    weights.write_state(Path("s.h5"), weights.State(7, "wé", layers["a"] * 6, 2))
    np.testing.assert_equal(
        vars(weights.view_state(Path("s.h5"))), vars(weights.State(7, "wé", layers["a"] * 6, 2))
    )
    Path("w.h5").write_bytes(Path("w.h5").read_bytes()[:-9])
    with pytest.raises(VtlError, match=r"w\.h5: cut off"):
        weights.view_weights(Path("w.h5"))


def test_weights_in_the_oldest_syntax_and_in_double_precision_are_read():
    net = pb.NetParameter()
    net.layers.add(layer={"name": "a"}).layer.blobs.add(
        shape={"dim": [2]}, double_data=[1, 2], diff=[3, 4]
    )
    Path("w").write_bytes(net.SerializeToString())
    assert [x.tolist() for x in weights.view_weights(Path("w"))["a"]] == [[1, 2]]
