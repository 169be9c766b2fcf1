"""The Caffe engine: the `caffe` program trains, and pycaffe scores."""

import re
import signal
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from google.protobuf import text_format

from vtl.engines.caffe.failure import explain
from vtl.engines.caffe.install import Caffe
from vtl.engines.caffe.pycaffe import Pycaffe
from vtl.engines.interface import (
    Inputs,
    Scorer,
    Shapes,
    Training,
    WeightsSource,
    check_scoring_precision,
    weights_for,
)
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import SCORES
from vtl.formats.prototxt import NetFile, SolverFile, test_nets
from vtl.formats.weights import Floats, fits
from vtl.system import die_with_parent, relay

# Caffe prints this, -log of the smallest float, for a softmax loss that is NaN, and also for one
# that is merely very large. Only its weights tell the two apart.
_SATURATED_LOSS = re.compile(r"Train net output #\d+: \S+ = 87\.336\d* \(\*")


class CaffeEngine:
    """An installed Caffe, on the named GPU or else on the CPU."""

    name = "caffe"

    def __init__(self, caffe: Caffe, gpu: str | None) -> None:
        self.caffe, self.gpu = caffe, gpu

    def versions(self) -> dict[str, str]:
        """Ask the program for its version."""
        answer = subprocess.run([self.caffe.program, "--version"], capture_output=True, text=True)
        found = re.search(r"version (\S+)", answer.stdout)
        return {"caffe": found[1] if found else "unknown"}

    def scoring_precisions(self) -> list[str]:
        """Caffe has only one."""
        return ["fp32"]

    def check(self, net: NetFile, solver: SolverFile | None = None) -> None:
        """Refuse a net that Caffe cannot parse."""
        if net.unknown_field:  # only Caffe can tell a typo from a field that our schema lacks
            with Pycaffe(self.caffe, net) as worker:
                if "syntax" in (reply := worker.ask_about_net("check")):
                    line, cause = re.split(r":\d+ : (?:'.*': )?", reply["syntax"], maxsplit=1)
                    raise VtlError(f"{net.path}:{line}: {cause}")

    def _unfilled(self, net: NetFile) -> Pycaffe:
        """Drawing weights that are unused or about to be replaced would take seconds."""
        text = re.sub(r'type:\s*"(gaussian|xavier|msra)"', 'type: "constant"', net.text)
        return Pycaffe(self.caffe, net, net.text if "sparse" in text else text)

    def shapes(self, net: NetFile) -> Shapes:
        """Build the net in pycaffe and read its shapes."""
        with self._unfilled(net) as worker:
            reply = worker.ask_about_net("build", training=True, gpu=False)
        return Shapes(
            {name: [tuple(x) for x in blobs] for name, blobs in reply["parameters"].items()},
            {name: tuple(shape) for name, shape in reply["blobs"].items()},
        )

    @contextmanager
    def scorer(
        self, net: NetFile, weights: WeightsSource, blob: str = SCORES, precision: str = "fp32"
    ) -> Iterator[Scorer]:
        """Keep a pycaffe process with the weights loaded, and score batches in it."""
        check_scoring_precision(self, precision)
        with self._unfilled(net) as worker:
            built = worker.ask_about_net("build", training=False, gpu=bool(self.gpu))
            for name, blobs in weights_for(net, built["parameters"], weights, blob).items():
                if fits([x.shape for x in blobs], built["parameters"].get(name, ())):
                    for index, array in enumerate(blobs):
                        worker.ask("set", array.tobytes(), layer=name, index=index)

            entries = Inputs(net, blob)

            def score(*batches: Floats) -> Floats:
                arrays = entries.named(batches).values()
                payload, shapes = b"".join(x.tobytes() for x in arrays), [x.shape for x in arrays]
                _, values = worker.ask("score", payload, shapes=shapes, blob=blob)
                return np.frombuffer(values, np.float32).reshape(len(batches[0]), -1)

            yield score

    def train(self, training: Training) -> None:
        """Run `caffe train` until it ends or is stopped."""
        with tempfile.TemporaryDirectory() as scratch:
            command = [self.caffe.program, "train", "-solver", _stage(training, Path(scratch))]
            if training.snapshot:
                command += ["-snapshot", training.snapshot]
            elif training.weights:
                # Caffe splits this argument at commas.
                Path(scratch, "start.caffemodel").symlink_to(training.weights.absolute())
                command += ["-weights", Path(scratch, "start.caffemodel")]
            self._run([*map(str, command), *(["-gpu", "0"] if self.gpu else [])], training)

    def _run(self, command: list[str], training: Training) -> None:
        recent: deque[str] = deque(maxlen=200)
        # In a session of its own, so that a stop reaches it only as the signal it snapshots on.
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            env=self.caffe.environment(),
            start_new_session=True,
            preexec_fn=die_with_parent,
        ) as process:
            relay(training.stop, process, signal.SIGINT)
            saturated, next_look = 0, 2
            try:
                for line in process.stdout or ():
                    recent.append(line)
                    training.log(line)
                    if _SATURATED_LOSS.search(line) and (saturated := saturated + 1) == next_look:
                        process.send_signal(signal.SIGHUP)  # it answers with a snapshot
                        next_look *= 4
            except BaseException:
                process.kill()
                raise
        if process.returncode and process.returncode != -signal.SIGINT:
            raise explain(recent, process.returncode, training.net)


def _staged_net(net: NetFile, folder: Path) -> str:
    """The path of a copy of the net, which sees each database through a folder of ours.

    Caffe writes a lock file beside a database, which fails if that is read-only.
    """
    folder.mkdir()
    text = net.text
    sources = {x.message.data_param.source for x in net.layers if x.message.type == "Data"}
    for index, source in enumerate(sources):
        if Path(source, "data.mdb").exists():
            view = folder / f"database_{index}"
            view.mkdir()
            (view / "data.mdb").symlink_to(Path(source, "data.mdb").absolute())
            text = re.sub(rf"""(source\s*:\s*)(["']){re.escape(source)}\2""", rf'\1"{view}"', text)
    (folder / "net.prototxt").write_bytes(text.encode())
    return str(folder / "net.prototxt")


def _stage(training: Training, scratch: Path) -> Path:
    """Write the solver again, with each of its nets as a file under `scratch`."""
    solver = pb.SolverParameter()
    solver.CopyFrom(training.solver)
    written = SolverFile(training.net.path, text_format.MessageToString(solver), training.solver)
    tests = test_nets(written, training.net)
    fields = ("net", "net_param", "train_net", "train_net_param", "test_net", "test_net_param")
    for field in (*fields, "solver_mode"):
        solver.ClearField(field)
    if training.weights:
        solver.ClearField("weights")
    solver.train_net = _staged_net(training.net, scratch / "train")
    for index, (net, _) in enumerate(tests):
        solver.test_net.append(_staged_net(net, scratch / f"test_{index}"))
    (scratch / "solver.prototxt").write_bytes(text_format.MessageToBytes(solver))
    return scratch / "solver.prototxt"
