"""A picture of a net, drawn by Graphviz's `dot` program."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from vtl.errors import VtlError
from vtl.files import write_bytes
from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import parse_net


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _label(layer: pb.LayerParameter, with_rates: bool) -> str:
    lines = [layer.name, f"({layer.type})"]
    for settings in (layer.convolution_param, layer.pooling_param, layer.inner_product_param):
        for field, value in settings.ListFields():
            if field.name in ("num_output", "kernel_size", "stride", "pad"):
                values = value if field.is_repeated else [value]
                lines.append(f"{field.name}: {' x '.join(map(str, values))}")
    if with_rates and layer.param:
        lines.append(f"lr_mult: {', '.join(f'{spec.lr_mult:g}' for spec in layer.param)}")
    return "\n".join(lines)


def draw_net(
    caffe_net: pb.NetParameter,
    rankdir: str,
    ext: str = "png",
    phase: int | None = None,
    display_lrm: bool = False,
) -> bytes:
    """Draw a net in any of Graphviz's formats. "raw" gives the graph's text, and needs no `dot`."""
    net = parse_net(str(caffe_net), Path(caffe_net.name or "the net"))
    lines = [f"rankdir={_quoted(rankdir)}", "node [shape=octagon]"]
    for number, (layer, *_) in enumerate(net.layers if phase is None else net.in_phase(phase)):
        lines.append(f"layer{number} [shape=box, label={_quoted(_label(layer, display_lrm))}]")
        for blob in layer.bottom:
            lines.append(f"{_quoted(f'{blob} ')} -> layer{number}")
        for blob in layer.top:  # the space keeps a blob's name apart from any layer's number
            lines.append(f"layer{number} -> {_quoted(f'{blob} ')}")
    graph = "\n".join(["digraph {", *lines, "}\n"]).encode()
    if ext == "raw":
        return graph
    if not shutil.which("dot"):
        raise VtlError("drawing a net needs Graphviz's `dot` program: apt-get install graphviz")
    done = subprocess.run(["dot", f"-T{ext}"], input=graph, capture_output=True)
    if done.returncode:
        raise VtlError(f"dot could not draw the net: {done.stderr.decode(errors='replace')}")
    return done.stdout


def draw_net_to_file(
    caffe_net: pb.NetParameter,
    filename: str | os.PathLike[str],
    rankdir: str = "LR",
    phase: int | None = None,
    display_lrm: bool = False,
) -> None:
    """Draw a net in the format that the file's name ends with."""
    path = Path(filename)
    write_bytes(path, draw_net(caffe_net, rankdir, path.suffix[1:], phase, display_lrm))
