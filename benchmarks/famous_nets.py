"""LeNet, CaffeNet, GoogLeNet and ResNet-50, from their papers, with random weights."""

from collections.abc import Callable
from typing import Any

from vtl import caffe
from vtl.caffe import layers as L

_FILLER = {"weight_filler": {"type": "xavier"}}
_INCEPTIONS = [
    [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
    [
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ],
    [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
]


def _convolution(x: Any, outputs: int, size: int, **more: Any) -> Any:
    return L.Convolution(x, num_output=outputs, kernel_size=size, **_FILLER, **more)


def _rectified(x: Any, outputs: int, size: int, **more: Any) -> Any:
    return L.ReLU(_convolution(x, outputs, size, **({"pad": size // 2} | more)), in_place=True)


def _full(x: Any, outputs: int) -> Any:
    return L.InnerProduct(x, num_output=outputs, **_FILLER)


def _pool(x: Any, size: int = 3) -> Any:
    return L.Pooling(x, kernel_size=size, stride=2)


def _lrn(x: Any) -> Any:
    return L.LRN(x, local_size=5, alpha=1e-4, beta=0.75)


def _lenet(x: Any) -> Any:
    x = _pool(_convolution(_pool(_convolution(x, 20, 5), 2), 50, 5), 2)
    return _full(L.ReLU(_full(x, 500), in_place=True), 10)


def _caffenet(x: Any) -> Any:
    x = _lrn(_pool(_rectified(x, 96, 11, stride=4, pad=0)))
    x = _rectified(_lrn(_pool(_rectified(x, 256, 5, group=2))), 384, 3)
    x = _pool(_rectified(_rectified(x, 384, 3, group=2), 256, 3, group=2))
    for _ in range(2):
        x = L.Dropout(L.ReLU(_full(x, 4096), in_place=True), in_place=True)
    return _full(x, 1000)


def _googlenet(x: Any) -> Any:
    x = _lrn(_pool(_rectified(x, 64, 7, stride=2)))
    x = _lrn(_rectified(_rectified(x, 64, 1), 192, 3))
    for stage in _INCEPTIONS:
        x = _pool(x)
        for one, to_three, three, to_five, five, pooled in stage:
            x = L.Concat(
                _rectified(x, one, 1),
                _rectified(_rectified(x, to_three, 1), three, 3),
                _rectified(_rectified(x, to_five, 1), five, 5),
                _rectified(L.Pooling(x, kernel_size=3, pad=1), pooled, 1),
            )
    x = L.Pooling(x, kernel_size=7, pool="AVE")
    return _full(L.Dropout(x, dropout_ratio=0.4, in_place=True), 1000)


def _resnet50(x: Any) -> Any:
    def normalised(x: Any, outputs: int, size: int, stride: int = 1) -> Any:
        x = _convolution(x, outputs, size, stride=stride, pad=size // 2, bias_term=False)
        return L.Scale(L.BatchNorm(x, in_place=True), bias_term=True, in_place=True)

    x = _pool(L.ReLU(normalised(x, 64, 7, 2), in_place=True))
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            width, stride = 64 << stage, 2 if stage and not block else 1
            shortcut = x if block else normalised(x, 4 * width, 1, stride)
            x = L.ReLU(normalised(x, width, 1, stride), in_place=True)
            x = L.ReLU(normalised(x, width, 3), in_place=True)
            x = L.ReLU(L.Eltwise(shortcut, normalised(x, 4 * width, 1)), in_place=True)
    return _full(L.Pooling(x, kernel_size=7, pool="AVE"), 1000)


NETS: dict[str, tuple[Callable[[Any], Any], list[int]]] = {
    "LeNet": (_lenet, [1, 28, 28]),
    "CaffeNet": (_caffenet, [3, 227, 227]),
    "GoogLeNet": (_googlenet, [3, 224, 224]),
    "ResNet-50": (_resnet50, [3, 224, 224]),
}


def prototxt(name: str, batch: int, training: bool) -> str:
    """Write a net that is fed through Input layers, and ends in a loss or in probabilities."""
    (body, picture), net = NETS[name], caffe.NetSpec()
    net.data = L.Input(shape={"dim": [batch, *picture]})
    if training:
        net.label = L.Input(shape={"dim": [batch]})
        net.loss = L.SoftmaxWithLoss(body(net.data), net.label)
    else:
        net.prob = L.Softmax(body(net.data))
    return str(net.to_proto())
