"""Records what a pycaffe does: real Caffe's as `oracle.py TASKS.json`, or ours when imported."""

import json
import runpy
import sys

import numpy as np

if __name__ == "__main__":
    import caffe
else:
    from vtl import caffe

WHOLE_NUMBERS = ("label", "cont", "map")


def sample(values):
    return values.ravel()[:: max(1, values.size // 50021)].copy()


def draw_input(rng, name, shape, spread):
    if name in WHOLE_NUMBERS:
        return rng.randint(0, 2, shape)
    return rng.uniform(0.1, 1, shape) if name == "chance" else rng.normal(0, spread, shape)


def passes(net, task):
    """For each draw: the inputs, every blob, and the gradients from random output gradients."""
    rng, found = np.random.RandomState(0), {}
    for draw in range(task.get("draws", 1)):
        for name in net.inputs:
            values = draw_input(rng, name, net.blobs[name].data.shape, task.get("spread", 1))
            found[f"{draw}/input/{name}"] = net.blobs[name].data[...] = np.float32(values)
        net.clear_param_diffs()
        net.forward()
        found.update({f"{draw}/blob/{name}": blob.data.copy() for name, blob in net.blobs.items()})
        for name in net.outputs:
            if not net.blob_loss_weights[name]:
                top = net.blobs[name]
                found[f"{draw}/output/{name}"] = top.diff[...] = rng.normal(0, 1, top.diff.shape)
        if task.get("backward", True):
            net.backward()
            for name in set(net.inputs).difference(WHOLE_NUMBERS):
                found[f"{draw}/gradient/{name}"] = net.blobs[name].diff.copy()
        for name, blobs in net.params.items():
            for index, blob in enumerate(blobs):
                found[f"{draw}/learned/{name}/{index}"] = sample(blob.diff)
                found[f"{draw}/stored/{name}/{index}"] = sample(blob.data)
    return found


def layer(task):
    net = caffe.Net(task["net"], caffe.TRAIN if task["training"] else caffe.TEST)
    rng = np.random.RandomState(1)
    for name, blobs in net.params.items():
        for blob in blobs:
            low = 0.5 if net.layer_dict[name].type == "BatchNorm" else -1
            blob.data[...] = rng.uniform(low, 1.5, blob.data.shape)
    net.save(task["out"] + ".caffemodel")
    return passes(net, task)


def script(task):
    """What a function of a pycaffe script yields, by name."""
    function = runpy.run_path(task["file"])[task["function"]]
    return {name: np.array(value) for name, value in function()}


def architecture(task):
    solver = caffe.get_solver(task["solver"])
    solver.net.save(task["out"] + ".caffemodel")
    found = passes(solver.net, task)
    solver.step(2)
    found.update(
        {f"stepped/{name}": sample(blobs[0].data) for name, blobs in solver.net.params.items()}
    )
    return found


def load(task):
    solver = caffe.get_solver(task["solver"])
    deploy = caffe.Net(task["deploy"], caffe.TEST)
    fc6 = solver.net.bottom_names["fc6"][0]
    return {
        "into_fc6": solver.net.blobs[fc6].data.shape[1:],
        "fc7": solver.net.blobs["fc7"].data.shape[1],
        "parameters": sum(blob.count for blobs in solver.net.params.values() for blob in blobs),
        "scores": deploy.blobs["prob"].data.shape[1],
    }


def forward(task):
    """The blobs of a net with a Data layer, over several batches."""
    net = caffe.Net(task["net"], caffe.TEST, weights=task.get("weights"))
    batches = [
        {k: x.copy() for k, x in net.forward(task["blobs"]).items()} for _ in range(task["batches"])
    ]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in task["blobs"]}


def score(task):
    """What a deploy net gives for the inputs in an .npz file."""
    net = caffe.Net(task["net"], caffe.TEST, weights=task["weights"])
    return net.forward_all(**np.load(task["inputs"]))


def schema(task):
    descriptor = caffe.proto.caffe_pb2.DESCRIPTOR.serialized_pb
    return {"descriptor": np.frombuffer(descriptor, np.uint8)}


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        for task in json.load(file):
            caffe.set_random_seed(1)
            np.savez(task["out"] + ".npz", **globals()[task["do"]](task))
