"""What this machine has and lacks, each lack with its fix."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vtl import workspace
from vtl.console import disk_size
from vtl.engines.caffe.engine import CaffeEngine
from vtl.engines.caffe.install import find_caffe
from vtl.engines.choice import choose, local_gpus, torch_engine, unused_gpu
from vtl.errors import VtlError
from vtl.formats.database import Database
from vtl.formats.deploy import input_layer
from vtl.formats.manifest import read_manifest
from vtl.formats.prototxt import parse_net
from vtl.paper import deviations, grid
from vtl.system import cores, free_disk
from vtl.zoo import paper
from vtl.zoo.experiment import parse
from vtl.zoo.recipe import Length


class Finding(NamedTuple):
    """The state of one thing, and what to do if it is wrong."""

    subject: str
    state: str
    fix: str = ""


def _engines() -> Iterator[Finding]:
    gpus = list(local_gpus().values())
    yield Finding("machine", f"{cores()} cores, {', '.join(gpus) or 'no GPU'}")
    install = "tools/install_caffe.sh, or set CAFFE_ROOT; the torch engine needs no Caffe"
    try:
        if caffe := find_caffe():
            engine = CaffeEngine(caffe, None)
            found = f"{engine.versions()['caffe']} at {caffe.program}"
            if gpus and caffe.problem(on_gpu=True) is None:
                yield Finding("caffe", f"{found}, GPU and CPU")
            elif problem := caffe.problem(on_gpu=False):
                raise VtlError(f"{found} cannot run a convolution here ({problem})")
            else:
                yield Finding("caffe", f"{found}, CPU only")
            install = "set CAFFE_PYTHON to a Python that can import caffe"
            engine.shapes(parse_net(input_layer({"data": (1, 1)}), Path("pycaffe")))
            yield Finding("pycaffe", f"works in {caffe.python}")
        else:
            yield Finding("caffe", "not found", install)
    except (VtlError, OSError) as error:
        yield Finding("caffe", str(error), install)
    torch = torch_engine(use_gpu=True)
    fix = unused_gpu(torch) or ""
    drives = "GPU and CPU" if torch.gpu else "CPU only"
    yield Finding("torch", f"{torch.versions()['torch']}, {drives}", fix)


def _datasets() -> Iterator[Finding]:
    for folder in workspace.datasets():
        try:
            manifest = read_manifest(folder)
            counts = [f"{len(Database(folder.database(x))):,} {x}" for x in manifest.splits]
            size = f"{len(manifest.classes)} classes, {', '.join(counts)} records"
            notes = [size, *deviations.of_data(manifest)]
            yield Finding(str(folder.path), "; ".join(notes))
        except VtlError as error:
            yield Finding(str(folder.path), str(error), "prepare it again")
    for name, known in paper.DATASETS.items():
        if not (folder := workspace.dataset(name, 256)).manifest.exists():
            command = paper.prepare_command(name, known.kind, 256)
            yield Finding(str(folder.path), "not prepared", command)


def examine() -> Iterator[Finding]:
    """Check the engines, the datasets and the disk."""
    yield from _engines()
    try:
        choice = choose()
    except VtlError:
        choice = choose("torch")
    yield Finding("default", str(choice))
    yield from _datasets()
    if not os.access(".", os.W_OK):
        yield Finding("workspace", f"{os.getcwd()} is read-only", "run vtl in a folder of your own")
    free = free_disk(workspace.DATA)
    headline = parse("ccv_5conv_ilsvrc_fc")
    for label, targets in ((headline.name, [headline.name]), ("the whole paper", ["all"])):
        chosen = grid.experiments(targets, grid.Substitutes())
        try:
            needed = sum(grid.databases_to_build(chosen).values())
        except VtlError:  # a damaged manifest, reported above
            return
        needed += sum(grid.cost(x, Length(), choice.engine)[1] for x in chosen)
        fix = "prepare with --jpeg, or link data/ to a larger disk" if needed > free else ""
        state = f"{label} needs {disk_size(needed)} more; {disk_size(free)} is free"
        yield Finding("disk", state, fix)
