"""Starting and stopping the real servers that `make peers` installs."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException

import pytest

from support.cases import ROOT

HOST = "127.0.0.1"
#: A server gets these variables of ours and no others, so that it sees no key and no proxy.
_PASSED_ON = ("PATH", "HOME", "TMPDIR", "LANG", "OMP_NUM_THREADS", "HF_HOME", "HF_HUB_CACHE")
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def installed(peer, name):
    """The file `name` of an installed peer. If it is missing, the test fails and does not skip."""
    path = ROOT / ".peers" / peer / name
    if not path.exists():
        pytest.fail(f"{path} is missing. Run: sh scripts/peers/{peer}.sh", pytrace=False)
    return path


@contextmanager
def running(command, port, log, *, health=None, env=None, seconds=300):
    """Run a server until the block ends, with its output in the file `log`.

    The block starts when `port` takes connections or, given a `health` path, answers it with 200.
    """
    ours = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    with log.open("w") as output:
        server = subprocess.Popen(
            [str(part) for part in command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=log.parent,
            env=ours | _NO_TELEMETRY | {name: str(value) for name, value in (env or {}).items()},
            start_new_session=True,  # so that its workers can be stopped with it
        )
    try:
        deadline = time.monotonic() + seconds
        while not _is_ready(port, health):
            if server.poll() is not None or time.monotonic() > deadline:
                tail = log.read_text(errors="replace")[-3000:]
                pytest.fail(f"{command[0]} did not start:\n{tail}", pytrace=False)
            time.sleep(0.25)
        yield server
    finally:
        for stop in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(server.pid, stop)
            with suppress(subprocess.TimeoutExpired):
                server.wait(10)


def _is_ready(port, health):
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.connect()
        if health:
            connection.request("GET", health)
        return not health or connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
