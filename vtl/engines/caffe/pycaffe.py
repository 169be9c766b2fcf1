"""Our end of the pipe to the pycaffe worker."""

import contextlib
import json
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any, Self

from vtl.engines.caffe.failure import explain
from vtl.engines.caffe.install import Caffe
from vtl.formats.prototxt import NetFile


class Pycaffe:
    """A worker for one net. `text` is what Caffe reads; errors point into `net`.

    Any thread may use it. The worker ends when its pipe closes, so it never outlives us.
    """

    def __init__(self, caffe: Caffe, net: NetFile, text: str | None = None) -> None:
        self._net, self._text, self._turn = net, text or net.text, threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed on leaving the block)
        self._process = subprocess.Popen(
            [caffe.python, str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=caffe.environment(),
            start_new_session=True,
        )

    def ask(self, do: str, payload: bytes = b"", **request: Any) -> tuple[dict[str, Any], bytes]:
        """Send one request, and return the reply with any array that follows it."""
        with self._turn:
            try:
                return self._exchange(request | {"do": do}, payload)
            except BaseException:
                self._process.kill()  # or its late reply would answer the next request
                raise

    def ask_about_net(self, do: str, **request: Any) -> dict[str, Any]:
        """Send a request for which Caffe needs the net as a file."""
        with tempfile.NamedTemporaryFile(suffix=".prototxt") as file:
            file.write(self._text.encode())
            file.flush()
            return self.ask(do, net=file.name, **request)[0]

    def _exchange(self, request: dict[str, Any], payload: bytes) -> tuple[dict[str, Any], bytes]:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with contextlib.suppress(BrokenPipeError):
            requests.write(json.dumps(request).encode() + b"\n")
            requests.write(payload)
            requests.flush()
        if line := replies.readline():
            reply = json.loads(line)
            return reply, replies.read(reply.get("bytes", 0))
        status = self._process.wait()
        self._log.seek(0)
        raise explain(self._log.read().decode(errors="replace").splitlines(), status, self._net)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()  # in a forked child, which is not its parent, this does nothing
        with contextlib.suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)
        self._log.close()
