"""Small experiments, and the command as a process of its own."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

from vtl import workspace
from vtl.formats.text import stamped
from vtl.zoo import generate
from vtl.zoo.experiment import parse
from vtl.zoo.recipe import Length

ROOT = Path(__file__).resolve().parents[2]
SCRATCH = "clips_2conv_random_all_32"
SOURCE = "stills_2conv_32"
FROZEN = "clips_2conv_stills_fc_32"
MIXED = "clips_2conv_stills_fc_plus_stills_32"


def edit(path, old, new, count=0):
    text, made = re.subn(old, new, Path(path).read_text(), count=count)
    assert made, f"{old} is not in {path}"
    Path(path).write_text(text)


def line_of(path, text):
    return Path(path).read_text().partition(text)[0].count("\n") + 1


def slim(name, iterations=20, **solver):
    """The experiment's files, edited so that it trains in a moment."""
    generate.generate(parse(name), Length(1, 8), force=True)
    files = workspace.prototxt(name)
    for wide, narrow in ((64, 6), (128, 8), (4096, 24), (2048, 16)):
        edit(files.train_val, rf"num_output: {wide}\n", f"num_output: {narrow}\n")
    edit(files.train_val, r'type: "gaussian" std: [\d.]+', 'type: "xavier"')
    edit(files.train_val, r"crop_size: 28", "crop_size: 28 scale: 0.01")
    edit(files.solver, r"(stepvalue|clip_gradients): \d+\n", "")
    for field, value in {"max_iter": iterations, "display": 5, **solver}.items():
        edit(files.solver, rf"(?m)^{field}: .*", f"{field}: {value}")
    return files


def as_if_generated(path):
    Path(path).write_text(stamped(Path(path).read_text(), "vtl generate"))


def stored(name, file="metrics.json"):
    return json.loads((workspace.model(name).path / file).read_text())


def start(*arguments, **options):
    command = [sys.executable, "-m", "vtl", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def wait_for(condition, process=None, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def logged(name, text):
    log = workspace.model(name).log
    return lambda: log.exists() and text in log.read_text()
