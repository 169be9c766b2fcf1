"""Turning the log of a Caffe that aborted into one message."""

import re
from collections.abc import Iterable

from vtl.errors import VtlError
from vtl.formats.prototxt import NetFile


def fatal_message(lines: Iterable[str]) -> str | None:
    """What Caffe said when it aborted."""
    return next((line.partition("] ")[2] for line in lines if re.match(r"F\d{4} ", line)), None)


def explain(log: Iterable[str], status: int, net: NetFile) -> VtlError:
    """Find the cause in the last lines of a log, and the layer that it concerns."""
    lines = [line.strip() for line in log if line.strip()]
    fatal = fatal_message(lines)
    if fatal is None:
        if status == -9:
            return VtlError(f"{net.path}: Caffe was killed, most likely for want of memory")
        last = lines[-1] if lines else "no output"
        return VtlError(f"{net.path}: Caffe ended with status {status} ({last}); see vtl doctor")
    if "SerializeToOstream" in fatal:
        return VtlError(f"{net.path}: Caffe could not write its snapshot; is the disk full?")
    building = None
    for line in lines:
        if found := re.search(r"\] Creating layer (.*)", line):
            building = found[1]
        elif "Network initialization done" in line:
            building = None
    if found := re.search(r"\(layer '(.*)', bottom index", fatal):
        building = found[1]
    layer = next((layer for layer in net.layers if layer.message.name == building), None)
    cause = f"Caffe stopped: {fatal.partition(' (known types')[0]}"
    return layer.error(cause) if layer else VtlError(f"{net.path}: {cause}")
