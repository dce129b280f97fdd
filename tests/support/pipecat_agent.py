"""The Pipecat agent of examples/pipecat_agent, and a model file for the client beside it."""

import json
from contextlib import contextmanager

from support.cases import ROOT
from support.peers import HOST, installed, running
from support.server import free_port

EXAMPLE = ROOT / "examples" / "pipecat_agent"
CLIENT = f"python:{EXAMPLE / 'client.py'}:Pipecat"


@contextmanager
def pipecat_agent(folder):
    """Gives the WebSocket's URL. The agent's log is `folder`/pipecat.log."""
    port = free_port()
    # At a lower priority, so that its models do not make the stream late on a small machine.
    command = ["nice", installed("pipecat", "bin/python"), EXAMPLE / "agent.py"]
    command += [installed("pipecat", "models"), "--port", port]
    with running(command, port, folder / "pipecat.log", env={"HF_HUB_OFFLINE": "1"}):
        yield f"ws://{HOST}:{port}/ws"


def client_file(folder, url):
    path = folder / "pipecat.toml"
    path.write_text(f'model = {json.dumps(CLIENT)}\nname = "Pipecat"\n[options]\nurl = "{url}"\n')
    return path
