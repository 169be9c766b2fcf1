"""Prototxt as text: tokens, top-level entries, and the stamp that tells a hand edit."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vtl.errors import VtlError
from vtl.files import fingerprint, read_text

MAX_PROTOTXT_BYTES = 16 << 20

_BINARY_ENDINGS = (".caffemodel", ".solverstate", ".binaryproto", ".h5")
_TOKEN = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w.+-]+|\S""")
_STAMP = re.compile(r"# Written by `(.*)`\. Your edits are kept\. Checksum (\w+)\n")


class Block(NamedTuple):
    """A top-level `field { ... }`."""

    field: str
    start: int
    end: int
    line: int


def read_prototxt(path: Path) -> str:
    """Read a net or a solver as text."""
    if path.name.endswith(_BINARY_ENDINGS) and path.is_file():
        raise VtlError(f"{path}: is one of Caffe's binary files, and a .prototxt is wanted here")
    return read_text(path, MAX_PROTOTXT_BYTES)


def tokens(text: str) -> Iterator[re.Match[str]]:
    """Yield the words, strings and signs of a prototxt, without its comments."""
    return (token for token in _TOKEN.finditer(text) if token[0][0] != "#")


def blocks(text: str) -> Iterator[Block]:
    """Yield each top-level `field { ... }`."""
    depth, line, counted = 0, 1, 0
    field, start = "", 0
    for token in tokens(text):
        if token[0] in "{<":
            depth += 1
        elif token[0] in "}>":
            depth -= 1
            if depth == 0:
                line += text.count("\n", counted, start)
                counted = start
                yield Block(field, start, token.end(), line)
        elif depth == 0 and token[0] != ":":
            field, start = token[0], token.start()


def contents(text: str, block: Block) -> str:
    """Return what stands between a block's braces, on the lines that it has in `text`."""
    opening = next(x for x in tokens(text[block.start : block.end]) if x[0] in "{<")
    start = block.start + opening.end()
    return "\n" * text.count("\n", 0, start) + text[start : block.end - 1]


def settings_fingerprint(text: str) -> str:
    """A fingerprint that comments and spacing do not change."""
    return fingerprint([token[0] for token in tokens(text)])


def stamped(text: str, command: str) -> str:
    """Put a first line on generated text, by which a later edit can be noticed."""
    return f"# Written by `{command}`. Your edits are kept. Checksum {fingerprint(text)}\n{text}"


def written_by(text: str) -> str | None:
    """The command that wrote this text, or None if someone has edited it since."""
    stamp = _STAMP.match(text)
    return stamp[1] if stamp and stamp[2] == fingerprint(text[stamp.end() :]) else None
