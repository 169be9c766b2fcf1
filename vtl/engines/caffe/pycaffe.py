"""Our end of the pipe to the pycaffe worker."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

from vtl.engines.caffe.failure import explain
from vtl.engines.caffe.install import Caffe
from vtl.formats.prototxt import NetFile
from vtl.system import die_with_parent


class Pycaffe:
    """A worker for one net. `text` is what Caffe reads; errors point into `net`."""

    def __init__(self, caffe: Caffe, net: NetFile, text: str | None = None) -> None:
        self._net = net
        self._cleanup = contextlib.ExitStack()
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        (self.folder / "net.prototxt").write_bytes((text or net.text).encode())
        with (self.folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [caffe.python, str(Path(__file__).with_name("worker.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=caffe.environment(),
                start_new_session=True,
                preexec_fn=die_with_parent,
            )

    def ask(self, do: str, payload: bytes = b"", **request: Any) -> tuple[dict[str, Any], bytes]:
        """Send one request, and return the reply with any array that follows it."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        request |= {"do": do, "net": str(self.folder / "net.prototxt")}
        with contextlib.suppress(BrokenPipeError):
            requests.write(json.dumps(request).encode() + b"\n")
            requests.write(payload)
            requests.flush()
        if line := replies.readline():
            reply = json.loads(line)
            return reply, replies.read(reply.get("bytes", 0))
        status = self._process.wait()
        log = (self.folder / "log").read_text(errors="replace")
        raise explain(log.splitlines(), status, self._net)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()
        self._cleanup.close()
