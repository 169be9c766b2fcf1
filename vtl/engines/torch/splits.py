"""The Split layers that Caffe adds, so that each blob and its gradient have one reader."""

from collections import Counter
from collections.abc import Sequence

from vtl.engines.torch.step import check_wiring
from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import Layer

_Top = tuple[int, int]
"""A layer's number, and the number of one of its tops."""


def with_splits(layers: Sequence[Layer]) -> list[Layer]:
    """Add a Split, named as Caffe names it and with no text, after each top that is read twice."""
    readers, makers, read = Counter[_Top](), dict[str, _Top](), list[list[_Top]]()
    for number, layer in enumerate(layers):
        check_wiring(layer, makers)
        read.append([makers[bottom] for bottom in layer.message.bottom])
        readers.update(read[-1])
        makers |= {top: (number, index) for index, top in enumerate(layer.message.top)}
        readers.update((number, i) for i, weight in enumerate(layer.message.loss_weight) if weight)
    result, unread = [], dict[_Top, list[str]]()
    for number, layer in enumerate(layers):
        message = pb.LayerParameter()
        message.CopyFrom(layer.message)
        result.append(layer._replace(message=message))
        for index, source in enumerate(read[number]):
            if source in unread:
                message.bottom[index] = unread[source].pop(0)
        for index, top in enumerate(message.top):
            if (count := readers[number, index]) > 1:
                name = f"{layer.message.top[index]}_{message.name}_{index}_split"
                tops = unread[number, index] = [f"{name}_{copy}" for copy in range(count)]
                split = pb.LayerParameter(name=name, type="Split", bottom=[top], top=tops)
                if message.loss_weight and message.loss_weight[index]:
                    split.loss_weight.extend([message.loss_weight[index], *[0] * (count - 1)])
                    message.loss_weight[index] = 0
                    del tops[0]
                result.append(Layer(split, "", layer.where))
    return result
