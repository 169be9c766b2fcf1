"""JSON files that carry a format version."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from vtl.errors import VtlError
from vtl.files import read_json, write_json

FORMAT = 2
_T = TypeVar("_T")


def read_versioned(path: Path, build: Callable[..., _T]) -> _T:
    """Pass the fields of a file to `build`, if this release can read its format."""
    fields = read_json(path)
    version = fields.pop("format", None) if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise VtlError(f"{path}: format {version} comes from a newer vtl-caffe; upgrade to read it")
    try:
        if version in range(1, FORMAT + 1):
            return build(**fields)
    except (TypeError, KeyError, AttributeError):
        pass
    raise VtlError(f"{path}: damaged, or not written by vtl-caffe")


def write_versioned(path: Path, record: Any) -> None:
    """Write a dataclass as JSON, with the format version."""
    write_json(path, {"format": FORMAT, **dataclasses.asdict(record)})
