"""Finding an installed Caffe, and what it can drive."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from vtl.engines import vtl_layers
from vtl.engines.caffe.failure import fatal_message
from vtl.errors import VtlError

_PROBE_SECONDS = 10
_PROBE_NET = """
layer { name: "a" type: "Input" top: "a" input_param { shape { dim: 1 dim: 1 dim: 4 dim: 4 } } }
layer { name: "b" type: "Convolution" bottom: "a" top: "b"
        convolution_param { num_output: 1 kernel_size: 3 } }
layer { name: "c" type: "Dropout" bottom: "b" top: "c" }
"""
_CHECKOUT = Path(__file__).resolve().parents[3]


@dataclass(frozen=True)
class Caffe:
    """Where the `caffe` program is, and a Python that has pycaffe."""

    program: Path
    python: str
    pycaffe: Path | None = None
    """The folder that holds pycaffe, where that Python does not find it unaided."""

    def environment(self) -> dict[str, str]:
        """The variables under which Caffe logs to standard error and finds our modules."""
        # Our own vtl_layers.py comes first, so that a copy in a model's folder is never run.
        folders = [vtl_layers.SOURCE.parent, self.pycaffe, os.environ.get("PYTHONPATH")]
        path = os.pathsep.join(map(str, filter(None, folders)))
        return {**os.environ, "GLOG_logtostderr": "1", "GLOG_minloglevel": "0", "PYTHONPATH": path}

    def problem(self, on_gpu: bool) -> str | None:
        """Try a real convolution, and say why it failed if it did.

        A Caffe older than the GPU lacks a kernel or hangs compiling one, and one built with cuDNN
        aborts without a GPU, even in CPU mode.
        """
        seconds = _PROBE_SECONDS if on_gpu else 6 * _PROBE_SECONDS
        with tempfile.TemporaryDirectory() as folder:
            net = Path(folder, "probe.prototxt")
            net.write_text(_PROBE_NET)
            command = [str(self.program), "time", "-model", str(net), "-iterations", "1"]
            try:
                done = subprocess.run(
                    [*command, "-gpu", "0"] if on_gpu else command,
                    capture_output=True,
                    errors="replace",
                    env=self.environment(),
                    timeout=seconds,
                )
            except subprocess.TimeoutExpired:
                return f"no answer in {seconds:g} s"
            except OSError as error:
                return str(error.strerror)
        if done.returncode == 0:
            return None
        return fatal_message(done.stderr.splitlines()) or f"exit status {done.returncode}"


def _system_python() -> str:
    return "/usr/bin/python3" if os.path.exists("/usr/bin/python3") else "python3"


def _under(root: Path) -> Caffe | None:
    """An installed prefix, or a source tree after `make`."""
    for program in (root / "bin/caffe", root / "build/tools/caffe"):
        if program.is_file():
            own = root / "bin/python"
            python = str(own) if own.exists() else _system_python()
            pycaffe = root / "python" if (root / "python/caffe").is_dir() else None
            return Caffe(program, os.environ.get("CAFFE_PYTHON") or python, pycaffe)
    return None


def find_caffe() -> Caffe | None:
    """Look in CAFFE_ROOT, then in .caffe/, then on the PATH."""
    if root := os.environ.get("CAFFE_ROOT"):
        if caffe := _under(Path(root).absolute()):
            return caffe
        raise VtlError(f"CAFFE_ROOT is {root}, which has neither bin/caffe nor build/tools/caffe")
    roots = [Path.cwd() / ".caffe", _CHECKOUT / ".caffe"]
    if on_path := shutil.which("caffe"):
        roots += Path(on_path).resolve().parents[1:3]
    return next(filter(None, map(_under, roots)), None)
