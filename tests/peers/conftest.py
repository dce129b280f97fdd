import os
from contextlib import ExitStack

import pytest

from support import exchanges, peer_servers
from support.commands import model_file


def pytest_runtest_setup(item):
    if item.get_closest_marker("peer") and os.environ.get("AVDIALOG_PEERS") != "1":
        pytest.skip("needs a real server: run `make peers`")


@pytest.fixture(scope="module")
def smollm2(tmp_path_factory):
    with peer_servers.llama_cpp("smollm2", tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture(scope="module")
def smolvlm2(tmp_path_factory):
    with peer_servers.llama_cpp("smolvlm2", tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture(scope="module")
def litellm(smollm2, smolvlm2, tmp_path_factory):
    routes = {"chat": ("smolvlm2.gguf", smolvlm2), "judge": ("smollm2.gguf", smollm2)}
    with peer_servers.litellm(routes, tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture(params=[pytest.param("real", marks=pytest.mark.peer), "recorded"])
def reach(request):
    """`reach(fixture, name)` is that real server behind a relay, or the recording `name` of it."""
    relays = []
    with ExitStack() as stack:

        def reach(fixture, name):
            if request.param == "recorded":
                return stack.enter_context(exchanges.replaying(name))
            relay = stack.enter_context(exchanges.recording(request.getfixturevalue(fixture)))
            relays.append((name, peer_servers.described(fixture), relay.exchanges))
            return relay

        yield reach
    if os.environ.get("AVDIALOG_RECORD") == "1":
        for relay in relays:
            exchanges.save(*relay)


@pytest.fixture
def served_model(tmp_path):
    """A model file for `name` at `url`, which answers greedily and briefly."""

    def write(url, name="local", **settings):
        usual = {"base_url": url, "temperature": 0, "max_tokens": 12}
        return model_file(tmp_path / f"{name}.toml", f"openai:{name}", **(usual | settings))

    return write
