"""Scripts as pycaffe's users write them. Each runs on real Caffe and on ours, and yields results."""

import os

import caffe
import numpy as np
from caffe import layers as L
from caffe import params as P
from caffe.proto import caffe_pb2

DEPLOY = """name: "small" force_backward: true input: "data" input_dim: [4, 3, 9, 9]
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "left" type: "Pooling" bottom: "conv" top: "left" pooling_param { global_pooling: true } }
layer { name: "right" type: "Pooling" bottom: "conv" top: "right" pooling_param { global_pooling: true pool: AVE } }
layer { name: "both" type: "Eltwise" bottom: "left" bottom: "right" top: "both" }
layer { name: "fc" type: "InnerProduct" bottom: "both" top: "fc" inner_product_param { num_output: 3 } }
layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" }
"""
HEAD = """
layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc" param { lr_mult: 1 } param { lr_mult: 2 decay_mult: 0 } inner_product_param { num_output: 3 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
FROM_DATABASE = 'layer { name: "d" type: "Data" top: "data" top: "label" transform_param { scale: 0.01 mean_value: 128 } data_param { source: "db" backend: LMDB batch_size: 6 } }'


def written(name, text):
    with open(name, "w") as file:
        file.write(str(text))
    return name


def noise(*shape, seed=0):
    return np.random.RandomState(seed).normal(0, 1, shape).astype("f")


def started(net):
    for index, blob in enumerate(x for blobs in net.params.values() for x in blobs):
        blob.data[...] = 0.3 * noise(*blob.shape, seed=index)
    return net


def net_of(text, phase=caffe.TEST, **options):
    return started(caffe.Net(written("net.prototxt", text), phase, **options))


def solver_of(net, settings=""):
    text = f'net: "{written("net.prototxt", net)}" base_lr: 0.02 lr_policy: "fixed" {settings}'
    solver = caffe.get_solver(written("solver.prototxt", text))
    started(solver.net)
    return solver


def state_of(net, prefix=""):
    for name, blob in net.blobs.items():
        yield from ((f"{prefix}{name}.data", blob.data), (f"{prefix}{name}.diff", blob.diff))
    for name, blobs in net.params.items():
        for index, blob in enumerate(blobs):
            yield f"{prefix}{name}[{index}].data", blob.data
            yield f"{prefix}{name}[{index}].diff", blob.diff


def structure():
    net = net_of(DEPLOY)
    yield (
        "blobs",
        repr(
            [
                (k, list(x.shape), x.num, x.channels, x.height, x.width, x.count)
                for k, x in net.blobs.items()
            ]
        ),
    )
    yield "layers", repr([(k, x.type, len(x.blobs)) for k, x in zip(net._layer_names, net.layers)])  # noqa: B905
    yield (
        "wiring",
        repr(
            [net.inputs, net.outputs, list(net.top_names.items()), list(net.bottom_names.items())]
        ),
    )
    yield "types", " ".join(x for x in caffe.layer_type_list() if x != "WindowData")
    staged = (
        DEPLOY
        + 'layer { name: "x" type: "AbsVal" bottom: "fc" top: "x" loss_weight: 2 include { stage: "s" min_level: 1 } } layer { name: "y" type: "Exp" bottom: "x" top: "y" include { stage: "s" min_level: 1 } }'
    )
    net = net_of(staged, level=1, stages=["s"])
    yield "loss weights", repr([(name, float(x)) for name, x in net.blob_loss_weights.items()])
    net.forward(data=noise(4, 3, 9, 9))
    net.backward()
    yield from state_of(net)


def arrays_stay_live():
    net = net_of(DEPLOY)
    data, scores, filters = (
        net.blobs["data"].data,
        net.blobs["prob"].data[0],
        net.params["conv"][0].data[1],
    )
    for turn in range(3):
        data[...] = noise(4, 3, 9, 9, seed=turn)
        filters *= -1.5
        net.params["fc"][0].data.flat = noise(12, seed=turn).flat
        net.params["conv"][0].data.reshape(-1)[:20] += 0.1
        net.forward()
        yield f"scores{turn}", scores


def partial_passes():
    net = net_of(DEPLOY)
    yield "keys", " ".join(sorted(net.forward(["conv"], end="left", data=noise(4, 3, 9, 9))))
    yield from state_of(net, "early ")
    net.blobs["conv"].data[...] = noise(4, 4, 7, 7, seed=5)
    net.forward(start="left", end="both")
    net.blobs["both"].diff[:] = net.blobs["both"].data
    net.backward(start="both")
    net.backward(start="both", end="relu")
    yield "fc", net.forward(start="fc")["prob"]
    yield "injected", net.blobs["both"].data
    net.clear_param_diffs()
    net.forward()
    for _ in range(2):
        yield "back", net.backward(prob=noise(4, 3))["data"]
    yield from state_of(net)


def reshaping():
    net = net_of(DEPLOY)
    for shape in ((1, 3, 5, 12), (7, 3, 10, 4)):
        net.blobs["data"].reshape(*shape)
        if shape[0] == 1:
            net.reshape()
            yield "shapes", repr([x.data.shape for x in net.blobs.values()])
        net.blobs["data"].data[...] = noise(*shape)
        yield f"prob{shape}", net.forward()["prob"]


def many_batches():
    net = net_of(DEPLOY)
    yield from net.forward_all(blobs=["conv"], data=noise(10, 3, 9, 9)).items()
    values, gradients = net.forward_backward_all(data=noise(6, 3, 9, 9), prob=noise(6, 3))
    yield from (("values", values["prob"]), ("gradients", gradients["data"]))


def saving_and_sharing():
    net = net_of(DEPLOY)
    net.save("small.caffemodel")
    net.save_hdf5("small.h5")
    saved = caffe_pb2.NetParameter()
    with open("small.caffemodel", "rb") as file:
        saved.ParseFromString(file.read())
    yield (
        "saved",
        repr([saved.name] + [(x.name, x.type, list(x.top), len(x.blobs)) for x in saved.layer]),
    )
    yield "stored", caffe.io.blobproto_to_array(saved.layer[1].blobs[0])
    others = [
        caffe.Net("net.prototxt", "small.caffemodel", caffe.TEST),
        *(caffe.Net("net.prototxt", caffe.TEST) for _ in range(3)),
    ]
    others[1].load_hdf5("small.h5")
    others[2].copy_from("small.h5")
    others[3].share_with(net)
    net.params["conv"][0].data[0] = 1
    for index, other in enumerate(others):
        yield f"prob{index}", other.forward(data=noise(4, 3, 9, 9))["prob"]


def six_solvers():
    rules = {"SGD": 0.9, "Nesterov": 0.9, "AdaGrad": 0, "RMSProp": 0, "AdaDelta": 0.95, "Adam": 0.9}
    for rule, momentum in rules.items():
        settings = f'type: "{rule}" momentum: {momentum} delta: 1e-3 weight_decay: 0.01 iter_size: 2 clip_gradients: 9'
        solver = solver_of(FROM_DATABASE + HEAD, settings + " test_iter: 2 test_interval: 3")
        solver.step(7)
        solver.test_nets[0].forward()
        yield rule, f"{type(solver).__name__} {solver.iter}"
        yield from state_of(solver.net, rule)
        yield rule + " test", solver.test_nets[0].blobs["loss"].data


def own_training_loop():
    solver = solver_of(FROM_DATABASE + HEAD, "momentum: 0.9")
    weights, calls = solver.net.params["fc"][0].data, []
    solver.add_callback(lambda: calls.append("start"), lambda: calls.append("ready"))
    solver.net.after_backward(calls.append)
    solver.step(2)
    solver.param.base_lr = 0.005
    for _ in range(2):
        solver.net.forward()
        solver.net.backward()
        solver.net.params["fc"][1].diff[...] *= 3
        solver.apply_update()
    yield from (("held", weights), ("calls", repr([solver.iter, *calls])), ("lr", solver.lr))
    yield from state_of(solver.net)


def snapshots():
    net = FROM_DATABASE + HEAD
    for form, suffix in (("BINARYPROTO", ""), ("HDF5", ".h5")):
        settings = f'type: "Adam" momentum: 0.9 max_iter: 6 snapshot: 4 snapshot_format: {form}'
        solver_of(net, settings).solve()
        solver = solver_of(net, settings)
        solver.solve(f"solver_iter_4.solverstate{suffix}")
        yield from state_of(solver.net, form)
    yield "files", " ".join(sorted(x for x in os.listdir(".") if "_iter_" in x))


def data_layers():
    images = 'type: "ImageData" top: "data" top: "label" image_data_param { source: "images.txt" '
    sources = [
        images
        + "batch_size: 3 new_height: 11 new_width: 8 } transform_param { crop_size: 7 mean_value: [1, 2, 3] scale: 0.5 }",
        images + "is_color: false } transform_param { mean_value: 9 }",
        images + "batch_size: 2 } transform_param { crop_size: 6 }",
        'type: "HDF5Data" top: "data" top: "label" hdf5_data_param { source: "files.txt" batch_size: 4 }',
        'type: "Data" top: "data" data_param { source: "db" backend: LMDB batch_size: 5 scale: 7 } transform_param { crop_size: 6 mean_file: "mean.binaryproto" }',
        'type: "DummyData" top: "data" top: "label" dummy_data_param { shape { dim: [2, 3] } data_filler { value: 3 } }',
    ]
    for index, source in enumerate(sources):
        net = net_of(f'layer {{ name: "d" {source} }}')
        yield f"shapes{index}", repr([list(x.shape) for x in net.blobs.values()])
        net.blobs["data"].data[0] = 1
        for turn in range(5):
            yield from ((f"{index} {turn} {name}", x) for name, x in net.forward().items())


def memory_data_and_hdf5_output():
    source = 'layer { name: "d" type: "MemoryData" top: "data" top: "label" memory_data_param { batch_size: 2 channels: 1 height: 2 width: 3 } }'
    data, labels = noise(6, 1, 2, 3), np.float32([0, 1, 2, 2, 1, 0])
    solver = solver_of(source + HEAD)
    solver.net.set_input_arrays(data, labels)
    solver.step(2)
    data[0] = 1
    solver.step(2)
    yield from state_of(solver.net)
    net = net_of(
        source
        + 'layer { name: "o" type: "HDF5Output" bottom: "data" bottom: "label" hdf5_output_param { file_name: "out.h5" } }'
    )
    net.set_input_arrays(data, labels)
    net.forward()
    del net
    back = 'layer { name: "d" type: "HDF5Data" top: "data" top: "label" hdf5_data_param { source: "out.txt" batch_size: 2 } }'
    written("out.txt", "out.h5")
    yield from (("written " + name, x) for name, x in net_of(back).forward().items())


def python_layers():
    with open("python_net.prototxt") as file:
        solver = solver_of(
            file.read(), "momentum: 0.9 weight_decay: 0.1 test_iter: 1 test_interval: 2"
        )
    solver.step(5)
    yield (
        "seen",
        repr(
            [
                solver.net.layers[0].calls,
                solver.net.layers[0].phase,
                solver.test_nets[0].layers[0].phase,
            ]
        ),
    )
    yield "tested", solver.test_nets[0].blobs["loss"].data
    yield from state_of(solver.net)


def shared_weights():
    twin = 'layer { name: "twin" type: "Convolution" bottom: "data" top: "twin" loss_weight: 0.1 param { name: "w" share_mode: PERMISSIVE } convolution_param { num_output: 3 kernel_size: 13 } }'
    solver = solver_of(FROM_DATABASE + HEAD.replace("lr_mult: 1", 'name: "w"') + twin)
    solver.step(3)
    solver.net.save_hdf5("shared.h5")
    yield "trained", solver.net.params["fc"][0].data
    net = caffe.Net("net.prototxt", caffe.TEST, weights="shared.h5")
    yield from net.forward().items()


def net_spec():
    from caffe.coord_map import crop

    n = caffe.NetSpec()
    n.data, n["label"] = L.Data(
        batch_size=2,
        backend=P.Data.LMDB,
        source="db",
        ntop=2,
        transform_param={"scale": 0.5},
        include={"phase": caffe.TRAIN},
    )
    n.conv = L.Convolution(
        n.data,
        kernel_size=4,
        stride=2,
        pad=10,
        num_output=2,
        engine=P.Convolution.CAFFE,
        param=[{"lr_mult": 1}, {"decay_mult": 0}],
        weight_filler={"type": "xavier"},
    )
    n.relu = L.ReLU(n.conv, in_place=True)
    pool = L.Pooling(
        L.TanH(L.Dropout(n.relu, in_place=True)), kernel_size=2, stride=2, pool=P.Pooling.AVE
    )
    n.up = L.Deconvolution(pool, convolution_param={"num_output": 2, "kernel_size": 8, "stride": 4})
    n.cut = crop(n.up, n.data)
    n.hush = L.Silence(n.label, ntop=0)
    n.loss = L.Python(n.cut, L.Input(shape={"dim": [1, 2]}), module="m", layer="C", loss_weight=2)
    yield "named", str(n.to_proto()).replace(".0\n", "\n")  # as newer protobuf prints floats
    yield (
        "unnamed",
        str(caffe.to_proto(n.up, L.Slice(n.data, ntop=2, slice_point=1)[1])).replace(".0\n", "\n"),
    )


def images_and_classifier():
    image = np.random.RandomState(0).uniform(0.2, 1, (31, 20, 3)).astype("f")
    for sides in ((9, 9), (40, 13), (31, 20)):
        for channels in (1, 2, 3):
            yield f"resized{sides}{channels}", caffe.io.resize_image(image[..., :channels], sides)
    yield "crops", caffe.io.oversample([image, image[::-1]], (8, 7))
    transformer = caffe.io.Transformer({"data": (1, 3, 9, 9)})
    transformer.set_transpose("data", (2, 0, 1))
    transformer.set_channel_swap("data", (2, 1, 0))
    transformer.set_raw_scale("data", 255)
    transformer.set_mean("data", noise(3, 12, 12) + 100)
    transformer.set_input_scale("data", 0.1)
    yield "in", transformer.preprocess("data", image)
    yield "out", transformer.deprocess("data", noise(1, 3, 9, 9))
    for array in (noise(2, 3, 4), np.uint8(100 * image)):
        datum = caffe.io.array_to_datum(array, 5)
        yield f"datum{array.dtype}", list(datum.SerializeToString())
        yield f"array{array.dtype}", caffe.io.datum_to_array(datum)
    yield (
        "vector",
        caffe.io.blobprotovector_str_to_arraylist(
            caffe.io.arraylist_to_blobprotovector_str([image])
        ),
    )
    net_of(DEPLOY).save("small.caffemodel")
    classifier = caffe.Classifier(
        "net.prototxt", "small.caffemodel", (14, 12), np.float32([1, 2, 3]), 0.5, 4, (2, 1, 0)
    )
    yield "ten", classifier.predict([image, image[5:]])
    yield "centre", classifier.predict([image], oversample=False)
