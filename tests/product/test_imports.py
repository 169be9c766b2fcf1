"""Imports run one way, down the list in docs/architecture.md."""

import ast
import subprocess
import sys

import pytest

from tests.support.runs import ROOT

LEVELS = [
    {"__main__", "__init__"},
    {"cli"},
    {"api"},
    {"fitting", "paper"},
    {"report"},
    {"training"},
    {"inference"},
    {"zoo", "data_prep", "caffe"},
    {"engines", "media", "eval"},
    {"formats"},
    {"workspace", "files", "system"},
    {"console", "errors"},
]
LEVEL = {part: index for index, parts in enumerate(LEVELS) for part in parts}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_downwards_and_only_the_torch_engine_knows_torch():
    for path in (ROOT / "vtl").rglob("*.py"):
        own = path.relative_to(ROOT / "vtl").with_suffix("").parts
        for name in imports(path):
            if name[0] == "vtl" and name[1] != own[0]:
                assert LEVEL[name[1]] > LEVEL[own[0]], f"{path} imports {'.'.join(name)}"
            assert name[0] != "torch" or own[:2] == ("engines", "torch") or own[0] == "caffe", path


@pytest.mark.parametrize("command", ["--help", "diff"])
def test_quick_commands_load_nothing_heavy(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "vtl", command],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "torch", "av", "cv2", "matplotlib", "google.protobuf"}
