"""Installing and starting `vllm_omni_server`."""

import json
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from filelock import FileLock

from avdialog.base.writers import atomic_folder
from support.cases import ROOT
from support.peers import HOST, running
from support.server import free_port

#: The latest release, and the first version that serves PersonaPlex.
RELEASE, CANDIDATE = "0.30.0", "0.31.0rc1"


def wheel_folder(version):
    """The wheel, unpacked with the one small package that it needs. Failing to get it fails."""
    folder = ROOT / ".peers" / f"vllm-omni-{version}"
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.parent / "vllm-omni.lock"):
        if not folder.exists():
            with atomic_folder(folder) as partial:
                pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", partial]
                pip += ["--no-deps", "--no-compile", "--ignore-requires-python"]
                subprocess.run([*pip, f"vllm-omni=={version}", "msgspec==0.23.0"], check=True)
    return folder


class Server:
    def __init__(self, port):
        self.port = port

    def url(self, model):
        return f"ws://{HOST}:{self.port}/{model}/v1"

    def script(self, steps):
        """Start afresh. `steps` has, by a unit's number or "else", what the model does there.

        A step may `say` text for `seconds` and `end` the turn, or `hang` or `crash`. With no step,
        the model listens. With "deaf" among the keys, the engine gets no commands.
        """
        self._request("PUT", "/script", json.dumps(steps))

    def seen(self, side, kind=None):
        """The "units" that the model got, its "config", or the events "sent" or "received"."""
        found = self._request("GET", "/seen")[side]
        return [event for event in found if event["type"] == kind] if kind else found

    def _request(self, method, path, body=None):
        connection = HTTPConnection(HOST, self.port, timeout=20)
        try:
            connection.request(method, path, body, {"Content-Type": "application/json"})
            return json.load(connection.getresponse())
        finally:
            connection.close()


@contextmanager
def vllm_omni(version, folder):
    port, script = free_port(), Path(__file__).with_name("vllm_omni_server.py")
    command = [sys.executable, script, wheel_folder(version), port]
    with running(command, port, folder / f"vllm-omni-{version}.log"):
        yield Server(port)
