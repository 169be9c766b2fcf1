"""Serves pycaffe over a pipe. It runs in Caffe's own Python, which may be 2.7: no annotations.

Each request and each reply is one line of JSON, followed by any array as raw float32.
"""

import json
import os
import sys

import numpy


def check(caffe, request):
    """Parse the net with Caffe's own schema."""
    from google.protobuf import text_format

    net = caffe.proto.caffe_pb2.NetParameter()
    try:
        with open(request["net"], "rb") as source:
            text_format.Merge(source.read().decode("utf-8"), net)
    except text_format.ParseError as error:
        return {"syntax": error.args[0]}
    return {}


def shapes(net):
    """The shape of every parameter and blob."""
    return {
        "parameters": {k: [list(x.shape) for x in blobs] for k, blobs in net.params.items()},
        "blobs": {name: list(blob.shape) for name, blob in net.blobs.items()},
    }


def read_array(source, shape):
    """Read an array of float32, or exit if the other end has gone."""
    count = 4 * int(numpy.prod(shape))
    content = source.read(count)
    if len(content) != count:
        sys.exit(0)
    return numpy.frombuffer(content, numpy.float32).reshape(shape)


def main():
    """Answer requests until the pipe closes."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever Caffe prints must stay out of the replies
    import caffe

    net = None
    for line in iter(requests.readline, b""):
        request, payload = json.loads(line.decode("utf-8")), b""
        if request["do"] == "build":
            if request["gpu"]:
                caffe.set_device(0)
                caffe.set_mode_gpu()
            net = caffe.Net(str(request["net"]), caffe.TRAIN if request["training"] else caffe.TEST)
            reply = shapes(net)
        elif request["do"] == "set":
            name = request["layer"]
            blobs = net.params[name if isinstance(name, str) else name.encode("utf-8")]
            target = blobs[request["index"]].data
            target[...] = read_array(requests, target.shape)
            reply = {}
        elif request["do"] == "score":
            for index, shape in enumerate(request["shapes"]):
                entry = net.blobs[net.inputs[index]]
                entry.reshape(*shape)
                entry.data[...] = read_array(requests, shape)
            net.forward()
            payload = net.blobs[request["blob"]].data.tobytes()
            reply = {"bytes": len(payload)}
        else:
            reply = check(caffe, request)
        replies.write(json.dumps(reply).encode("utf-8") + b"\n" + payload)
        replies.flush()


if __name__ == "__main__":
    main()
