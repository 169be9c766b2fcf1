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
from vtl.formats.text import blocks, contents, read_prototxt, tokens
from vtl.formats.upgrade import upgrade_inputs, upgrade_layer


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
    """Where the first field outside the schema is: a typo, or a setting of another fork."""

    def full_state(self, phase: int, state: pb.NetState | None = None) -> pb.NetState:
        """Combine a phase with the net's own `state`, and then with a solver's."""
        merged = pb.NetState(phase=pb.Phase.Name(phase))
        merged.MergeFrom(self.message.state)
        merged.MergeFrom(state or pb.NetState())
        merged.stage[:] = list(dict.fromkeys(merged.stage))
        return merged

    def in_phase(self, phase: int, state: pb.NetState | None = None) -> list[Layer]:
        """List the layers that a phase, with any stages and level, includes."""
        merged = self.full_state(phase, state)
        return [layer for layer in self.layers if _included(layer.message, merged)]

    def data_layer(self, phase: int, state: pb.NetState | None = None) -> Layer | None:
        """Return the first Data layer of a phase, if it has one."""
        return next((x for x in self.in_phase(phase, state) if x.message.type == "Data"), None)

    def input_shapes(self) -> dict[str, list[int]]:
        """Return the shape of each top of the net's Input layers."""
        inputs = {}
        for layer in self.message.layer:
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
        return VtlError(f"{_place_of(field, self.text, self.path)}: {field} {problem}")


def _place_of(field: str, text: str, path: Path) -> str:
    found = next((token for token in tokens(text) if token[0] == field), None)
    return f"{path}:{text.count(chr(10), 0, found.start()) + 1}" if found else str(path)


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
    """Parse a net, and bring any older syntax up to date. `path` is for messages."""
    unknown_field = None
    try:
        message = text_format.Parse(text, pb.NetParameter())
    except text_format.ParseError as error:
        unknown_field = _located(path, text, error)
        try:
            message = text_format.Parse(text, pb.NetParameter(), allow_unknown_field=True)
        except text_format.ParseError:
            raise VtlError(unknown_field) from None
    if message.layers and message.layer:
        raise VtlError(f"{path}: mixes 'layer' with the old 'layers'; use one of them throughout")
    field, parsed = ("layers", message.layers) if message.layers else ("layer", message.layer)
    written = [block for block in blocks(text) if block.field == field]
    is_empty = not written and not message.input
    if is_empty or len(written) != len(parsed) or (message.layers and unknown_field):
        raise VtlError(unknown_field or f"{path}: expected a net of 'layer {{ ... }}' blocks")
    layers = [
        Layer(layer, text[block.start : block.end], f"{path}:{block.line}")
        for layer, block in zip(message.layer, written, strict=False)
    ]
    paddings: dict[str, pb.V1LayerParameter] = {}
    where = str(path)
    try:
        for old, block in zip(message.layers, written, strict=False):
            where = f"{path}:{block.line}"
            if new := upgrade_layer(old, paddings):
                layers.append(Layer(new, render_layer(new), where))
        is_old = bool(message.layers or message.input)
        where = _place_of("input", text, path) if message.input else where
        if new := upgrade_inputs(message):
            layers.insert(0, Layer(new, render_layer(new), where))
    except VtlError as error:
        raise VtlError(f"{where}: {error}") from None
    if is_old:
        text, message = _rewritten(text, message, layers)
    return NetFile(path, text, message, layers, unknown_field)


def _rewritten(text: str, old: pb.NetParameter, layers: list[Layer]) -> tuple[str, pb.NetParameter]:
    """The net in current syntax, under the comments that it began with."""
    net = pb.NetParameter()
    net.CopyFrom(old)
    del net.layer[:], net.layers[:]
    comments = text[: next(tokens(text)).start()].lstrip()
    head = comments + text_format.MessageToString(net)
    net.layer.extend(layer.message for layer in layers)
    return head + "".join(f"{layer.text}\n" for layer in layers), net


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


def _nets_of(solver: SolverFile, field: str) -> list[NetFile]:
    """The nets that one field of a solver names, or spells out."""
    if field.endswith("_param"):
        inner = [x for x in blocks(solver.text) if x.field == field]
        return [parse_net(contents(solver.text, block), solver.path) for block in inner]
    names = getattr(solver.message, field)
    paths = [Path(x) for x in ([names] if isinstance(names, str) else names) if x]
    for path in paths:
        if not path.is_file():
            raise solver.error(field, f"names {path}, which is not a file (seen from {Path.cwd()})")
    return [read_net(path) for path in paths]


def train_net(solver: SolverFile) -> NetFile:
    """Read the net that a solver trains."""
    fields = ("net", "net_param", "train_net", "train_net_param")
    nets = [net for field in fields for net in _nets_of(solver, field)]
    if len(nets) != 1:
        raise VtlError(f"{solver.path}: needs exactly one of {', '.join(fields)}")
    return nets[0]


def test_nets(solver: SolverFile, main: NetFile | None = None) -> list[tuple[NetFile, pb.NetState]]:
    """Read a solver's test nets in Caffe's order. `main` stands in for `net` or `net_param`."""
    settings = solver.message
    nets = [*_nets_of(solver, "test_net_param"), *_nets_of(solver, "test_net")]
    spare = len(settings.test_iter) - len(nets)
    if spare > 0 and settings.train_net:
        raise solver.error("train_net", "needs a test_net for each test_iter")
    if spare < 0 or (spare and not (settings.net or settings.HasField("net_param"))):
        raise solver.error("test_iter", f"must be given once for each of {len(nets)} test nets")
    if spare:
        nets += [main or train_net(solver)] * spare
    if len(settings.test_state) not in (0, len(nets)):
        raise solver.error("test_state", "must be given once for each test_iter")
    return list(zip(nets, settings.test_state or [pb.NetState()] * len(nets), strict=True))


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
