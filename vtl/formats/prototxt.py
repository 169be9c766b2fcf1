"""Nets and solvers, read with the text and the line of each layer, and written readably."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from google.protobuf import text_format
from google.protobuf.message import Message

from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.text import blocks, read_prototxt, tokens


class Layer(NamedTuple):
    """A layer as parsed and as written: the text keeps whatever the schema lacks."""

    message: pb.LayerParameter
    text: str
    where: str

    def error(self, problem: str) -> VtlError:
        """Make an error that names the file, the line and the layer."""
        return VtlError(f"{self.where}: layer '{self.message.name}': {problem}")


@dataclass(frozen=True)
class NetFile:
    """A net as parsed and as written."""

    path: Path
    text: str
    message: pb.NetParameter
    layers: list[Layer]
    unknown_field: str | None
    """Where the first field outside the schema is: a typo, or something that only Caffe knows."""

    def in_phase(self, phase: int, state: pb.NetState | None = None) -> list[Layer]:
        """List the layers that a phase, with any stages and level, includes."""
        merged = pb.NetState(phase=pb.Phase.Name(phase))
        merged.MergeFrom(self.message.state)
        merged.MergeFrom(state or pb.NetState())
        return [layer for layer in self.layers if _included(layer.message, merged)]

    def data_layer(self, phase: int, state: pb.NetState | None = None) -> Layer | None:
        """Return the first Data layer of a phase, if it has one."""
        return next((x for x in self.in_phase(phase, state) if x.message.type == "Data"), None)

    def input_shapes(self) -> dict[str, list[int]]:
        """The inputs of a deploy net, in any of the three ways that Caffe lets one declare them."""
        net = self.message
        shapes = [list(shape.dim) for shape in net.input_shape]
        shapes += [list(net.input_dim[i : i + 4]) for i in range(0, len(net.input_dim), 4)]
        inputs = dict(zip(net.input, shapes, strict=False))
        for layer in net.layer:
            if layer.type == "Input" and (declared := layer.input_param.shape):
                for index, top in enumerate(layer.top):
                    inputs[top] = list(declared[min(index, len(declared) - 1)].dim)
        return inputs


@dataclass(frozen=True)
class SolverFile:
    """A solver as parsed and as written."""

    path: Path
    text: str
    message: pb.SolverParameter

    def error(self, field: str, problem: str) -> VtlError:
        """Make an error that names the file, the line and the field."""
        found = next((token for token in tokens(self.text) if token[0] == field), None)
        line = f":{self.text.count(chr(10), 0, found.start()) + 1}" if found else ""
        return VtlError(f"{self.path}{line}: {field} {problem}")


def _included(layer: pb.LayerParameter, state: pb.NetState) -> bool:
    def meets(rule: pb.NetStateRule) -> bool:
        return (
            (not rule.HasField("phase") or rule.phase == state.phase)
            and (not rule.HasField("min_level") or state.level >= rule.min_level)
            and (not rule.HasField("max_level") or state.level <= rule.max_level)
            and set(rule.stage) <= set(state.stage)
            and not set(rule.not_stage) & set(state.stage)
        )

    return any(map(meets, layer.include)) if layer.include else not any(map(meets, layer.exclude))


def _located(path: Path, text: str, error: text_format.ParseError) -> str:
    cause = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error)).replace('"vtl.', '"')
    return f"{path}:{error.GetLine() or text.count(chr(10)) + 1}: {cause}"


def parse_net(text: str, path: Path) -> NetFile:
    """Parse a net. `path` is for messages."""
    unknown_field = None
    try:
        message = text_format.Parse(text, pb.NetParameter())
    except text_format.ParseError as error:
        unknown_field = _located(path, text, error)
        try:
            message = text_format.Parse(text, pb.NetParameter(), allow_unknown_field=True)
        except text_format.ParseError:
            raise VtlError(unknown_field) from None
    if message.layers:
        raise VtlError(f"{path}: old 'layers' syntax; convert it with upgrade_net_proto_text")
    written = [block for block in blocks(text) if block.field == "layer"]
    if not written or len(written) != len(message.layer):
        raise VtlError(unknown_field or f"{path}: expected a net of 'layer {{ ... }}' blocks")
    layers = [
        Layer(layer, text[block.start : block.end], f"{path}:{block.line}")
        for layer, block in zip(message.layer, written, strict=True)
    ]
    return NetFile(path, text, message, layers, unknown_field)


def read_net(path: Path) -> NetFile:
    """Read and parse a net."""
    return parse_net(read_prototxt(path), path)


def read_solver(path: Path) -> SolverFile:
    """Read and parse a solver."""
    text = read_prototxt(path)
    try:
        return SolverFile(path, text, text_format.Parse(text, pb.SolverParameter()))
    except text_format.ParseError as error:
        raise VtlError(_located(path, text, error)) from None


def render_layer(layer: pb.LayerParameter) -> str:
    """One layer, with each group of settings on one line where it fits."""

    def fields(message: Message, indent: str) -> Iterable[str]:
        for field, value in message.ListFields():
            for item in value if field.is_repeated else [value]:
                alone = type(message)(**{field.name: [item] if field.is_repeated else item})
                line = indent + text_format.MessageToString(alone, as_one_line=True)
                if len(line) > 88 and isinstance(item, Message):
                    yield f"{indent}{field.name} {{"
                    yield from fields(item, indent + "  ")
                    yield f"{indent}}}"
                else:
                    yield line

    return "\n".join(["layer {", *fields(layer, "  "), "}"])
