"""Writing nets in Python: `n.conv = layers.Convolution(n.data, kernel_size=3, num_output=8)`."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message

from vtl.formats import caffe_pb2 as pb


def param_name_dict() -> dict[str, str]:
    """Name each type's own settings: "InnerProduct" has "inner_product", and so on."""
    fields = pb.LayerParameter.DESCRIPTOR.fields
    return {
        field.message_type.name.removesuffix("Parameter"): field.name.removesuffix("_param")
        for field in fields
        if field.message_type and field.name.endswith("_param")
    }


_OWN_SETTINGS = param_name_dict()


def assign_proto(proto: Message, name: str, val: Any) -> None:
    """Set a field. A dict stands for a message, and one value may stand for a list of one."""
    field = getattr(proto, name)
    if proto.DESCRIPTOR.fields_by_name[name].is_repeated:
        for item in val if isinstance(val, list | tuple) else [val]:
            if isinstance(item, dict):
                _assign_all(field.add(), item)
            else:
                field.append(item)
    elif isinstance(val, dict):
        _assign_all(field, val)
    else:
        setattr(proto, name, val)


def _assign_all(message: Message, settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        assign_proto(message, name, value)


@dataclass(eq=False)
class Top:
    """Top number `n` of the layer `fn`."""

    fn: "Function"
    n: int

    def to_proto(self) -> pb.NetParameter:
        """Write the net that leads to this top."""
        return to_proto(self)


class Function:
    """A layer, with the tops that it reads and its settings."""

    def __init__(self, type_name: str, inputs: Iterable[Top], params: dict[str, Any]) -> None:
        self.type_name, self.inputs, self.params = type_name, tuple(inputs), params
        for index, bottom in enumerate(self.inputs):
            if not isinstance(bottom, Top):
                raise TypeError(f"{type_name} input {index} is not a Top (type is {type(bottom)})")
        self.ntop, self.in_place = params.pop("ntop", 1), params.pop("in_place", False)
        self.tops = tuple(Top(self, index) for index in range(self.ntop))


class _Writer:
    """Turns layers into messages, each after those that it reads, and names what has no name."""

    def __init__(self, names: dict[Top | Function, str]) -> None:
        self._names, self._counts = names, Counter[str]()
        self._layers: dict[Function, pb.LayerParameter] = {}

    def _name(self, part: Top | Function, kind: str) -> str:
        if part not in self._names:
            self._counts[kind] += 1
            self._names[part] = f"{kind}{self._counts[kind]}"
        return self._names[part]

    def _message(self, function: Function) -> pb.LayerParameter:
        kind, tops = function.type_name, function.tops
        layer = pb.LayerParameter(type=kind)
        layer.bottom.extend(self._layers[x.fn].top[x.n] for x in function.inputs)
        layer.top.extend(layer.bottom if function.in_place else [self._name(x, kind) for x in tops])
        layer.name = self._name(tops[0] if tops and function not in self._names else function, kind)
        own = getattr(layer, f"{_OWN_SETTINGS[kind]}_param") if kind in _OWN_SETTINGS else layer
        for name, value in function.params.items():
            assign_proto(own if name in own.DESCRIPTOR.fields_by_name else layer, name, value)
        return layer

    def net(self, ends: Iterable[Top | Function]) -> pb.NetParameter:
        """Write the net that leads to these tops and layers."""
        waiting = [x.fn if isinstance(x, Top) else x for x in ends][::-1]
        while waiting:  # not by recursion, which a deep net would exhaust
            if unwritten := [x.fn for x in waiting[-1].inputs if x.fn not in self._layers]:
                waiting.append(unwritten[0])
            elif (function := waiting.pop()) not in self._layers:
                self._layers[function] = self._message(function)
        return pb.NetParameter(layer=self._layers.values())


def to_proto(*tops: Top) -> pb.NetParameter:
    """Write the net that leads to these tops, with made-up names."""
    return _Writer({}).net(tops)


class NetSpec:
    """A net whose tops are named by assigning them as attributes or items."""

    tops: OrderedDict[str, Any]

    def __init__(self) -> None:
        vars(self)["tops"] = OrderedDict()

    def __setitem__(self, name: str, top: Any) -> None:
        self.tops[name] = top

    def __setattr__(self, name: str, top: Any) -> None:
        self.tops[name] = top

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("tops", ()):
            raise AttributeError(f"the net has no top named '{name}'")
        return self.tops[name]

    def to_proto(self) -> pb.NetParameter:
        """Write the net. `str` of the result is its prototxt."""
        return _Writer({top: name for name, top in self.tops.items()}).net(self.tops.values())


class Layers:
    """Has a function for each type of layer, which returns that layer's top or tops."""

    def __getattr__(self, type_name: str) -> Callable[..., Any]:
        def make(*inputs: Top, **params: Any) -> Any:
            function = Function(type_name, inputs, params)
            return function.tops[0] if function.ntop == 1 else function.tops or function

        return make


class Parameters:
    """Has each type's constants, such as `params.Pooling.MAX`."""

    def __getattr__(self, type_name: str) -> Any:
        return getattr(pb, f"{type_name}Parameter")


layers, params = Layers(), Parameters()
