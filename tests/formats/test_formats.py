from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tests.support import nets, real_caffe
from tests.support.runs import ROOT
from vtl.errors import VtlError
from vtl.files import replacing
from vtl.formats import caffe_pb2 as pb
from vtl.formats import text, weights
from vtl.formats.prototxt import parse_net, read_net
from vtl.formats.records import Key, parse_datum, pixels, storable_id, to_datum
from vtl.formats.scores import VideoScores, csv_text, read_scores, write_scores

blobs = arrays(
    np.float32,
    array_shapes(min_dims=0, max_dims=4, max_side=3),
    elements=st.floats(allow_nan=False, width=32),
)


def test_the_schema_is_caffes_field_by_field(caffe):
    (answer,) = real_caffe.ask(caffe, {"do": "schema"})
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorProto.FromString(answer["descriptor"].tobytes()))

    def facts(field):
        values = field.enum_type and {x.name: x.number for x in field.enum_type.values}
        nested = field.message_type and field.message_type.name
        return (
            field.number,
            field.type,
            field.is_repeated,
            field.is_packed,
            field.default_value,
            values,
            nested,
        )

    ours, theirs = (
        {
            (name, x.name): facts(x)
            for name, message in file.message_types_by_name.items()
            for x in message.fields
        }
        for file in (pb.DESCRIPTOR, pool.FindMessageTypeByName("caffe.Datum").file)
    )
    assert ours == theirs


def test_the_papers_prototxt_has_nothing_from_after_caffe_1_0():
    paths = list((ROOT / "prototxt").rglob("*.prototxt"))
    words = {token[0] for path in paths for token in text.tokens(path.read_text())}
    assert "pooling_param" in words
    assert not words & {"weights", "round_mode", "clip_param", "swish_param", '"Clip"', '"Swish"'}


@given(
    st.dictionaries(
        st.text(min_size=1), st.lists(blobs, min_size=1, max_size=2), min_size=1, max_size=3
    )
)
def test_weights_come_back_bit_for_bit(layers):
    weights.write_weights(Path("w"), layers)
    back = weights.view_weights(Path("w"))
    assert {k: [(x.shape, x.tobytes()) for x in v] for k, v in back.items()} == {
        k: [(x.shape, x.tobytes()) for x in v] for k, v in layers.items()
    }


@given(st.lists(blobs, min_size=1, max_size=3), st.integers(0, 2**31 - 1), st.text())
def test_big_messages_are_written_as_protobuf_writes_them(history, iteration, name):
    message = pb.SolverState(iter=iteration, learned_net=name, current_step=3)
    for array in history:
        message.history.add(shape={"dim": array.shape}, data=array.ravel().tolist())
    weights.write_state(Path("ours"), weights.State(iteration, name, history, 3))
    assert pb.SolverState.FromString(Path("ours").read_bytes()) == message
    Path("theirs").write_bytes(message.SerializeToString())
    back = weights.view_state(Path("theirs"))
    assert (back.iteration, back.weights_path) == (iteration, name)
    assert [(x.shape, x.tobytes()) for x in back.history] == [
        (x.shape, x.tobytes()) for x in history
    ]


@given(st.binary(max_size=8), st.integers(0, 40))
def test_damaged_weights_raise_nothing_but_a_message(junk, place):
    weights.write_weights(Path("w"), {"a": [np.ones((2, 2), np.float32)] * 2})
    whole = Path("w").read_bytes()
    Path("w").write_bytes(whole[:place] + junk + whole[place + len(junk) : -1])
    with pytest.raises(VtlError, match=r"^w: "):
        weights.view_weights(Path("w"))


def test_a_solver_state_cut_off_anywhere_is_refused():
    weights.write_state(Path("s"), weights.State(7, "w", [np.ones(3, np.float32)] * 2, 0))
    whole = Path("s").read_bytes()
    assert weights.view_state(Path("s")).iteration == 7
    for length in range(len(whole)):
        Path("s").write_bytes(whole[:length])
        with pytest.raises(VtlError, match="s: cut off"):
            weights.view_state(Path("s"))


@given(st.text(min_size=1, max_size=600), st.integers(0, 10**9), st.integers(0, 999))
def test_any_name_makes_a_key_that_lmdb_takes(name, milliseconds, label):
    key = Key.of(storable_id(name * 9), milliseconds, label, seed=0)
    assert len(key.encode()) <= 511
    assert Key.parse(key.encode()) == key


@given(arrays(np.uint8, st.tuples(st.integers(1, 5), st.integers(1, 5), st.just(3))))
def test_a_raw_record_holds_planes(picture):
    datum = parse_datum(to_datum(picture, jpeg=False).SerializeToString())
    assert np.array_equal(pixels(datum), picture.transpose(2, 0, 1))


def test_a_failed_write_leaves_the_old_file():
    Path("f").write_text("old")
    with pytest.raises(KeyError), replacing(Path("f")) as scratch:
        scratch.write_text("new")
        raise KeyError
    assert [(x.name, x.read_text()) for x in Path().iterdir()] == [("f", "old")]


def test_layers_keep_their_text_and_line():
    written = 'layer: {  # a } in a comment\n name: "b{" type: "Axpy" axpy_param { alpha: 2 } }'
    net = parse_net(f'name: "n"\nlayer {{ name: "a" }}\n\n{written}', Path("net"))
    assert [(x.where, x.message.name) for x in net.layers] == [("net:2", "a"), ("net:4", "b{")]
    assert net.layers[1].text == written
    assert net.unknown_field.startswith("net:5: ")


def test_a_net_saved_on_windows_is_the_same_net():
    stamped = text.stamped(nets.small_net(), "vtl generate x")
    Path("net").write_bytes(b"\xef\xbb\xbf" + stamped.replace("\n", "\r\n").encode())
    assert text.written_by(read_net(Path("net")).text) == "vtl generate x"
    assert text.written_by(stamped + "# note") is None
    assert (
        text.settings_fingerprint(stamped + "# note")
        == text.settings_fingerprint(stamped)
        != text.settings_fingerprint(stamped.replace("5", "6"))
    )


@pytest.mark.parametrize(
    "content",
    [
        "",
        "layer {",
        'layer { name: "a }',
        "layer { top: 3 }",
        "layers { type: FOO }",
        "layers { } layer { }",
        'input: "a" input_dim: 1',
        'layers { layer { type: "foo" } }',
    ],
)
def test_a_broken_net_is_named(content):
    with pytest.raises(VtlError, match=r"^net:"):
        parse_net(content, Path("net"))


def test_csv_text_cannot_become_a_formula():
    assert csv_text([["-0n50a7seNI", "=sum", "<b>", -0.5]]) == "'-0n50a7seNI,'=sum,<b>,-0.5\n"


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), st.floats(0, 1))
def test_scores_come_back_whole(id, score):
    videos = [VideoScores(id, [0, 1], 3, [score, 0.5]), VideoScores("b", [], 1, [0.0, 1.0])]
    write_scores(Path("scores.csv"), ["=sum", "b"], videos)
    assert read_scores(Path("scores.csv")) == videos
