"""Recording a real chat server's HTTP exchanges, and replaying them on loopback.

A request is kept only as its outline, so a recording holds no prompt, media, key or path, and
outlasts changes of wording.
"""

import json
import re
from contextlib import contextmanager
from types import SimpleNamespace

from aiohttp import ClientSession, web

from support.cases import ROOT
from support.loopback import served

RECORDINGS = ROOT / "tests" / "data" / "peers"
_KEPT_HEADERS = ("content-type", "retry-after", "x-litellm-model-name", "x-litellm-model-group")


@contextmanager
def recording(url):
    """A relay to the server at `url`. It has a `url` of its own, and keeps the `exchanges`."""

    async def relay(request, _):
        headers = {
            n: v for n, v in request.headers.items() if n in ("Authorization", "Content-Type")
        }
        target, sent = url.removesuffix("/v1") + request.path, await request.read()
        async with (
            ClientSession() as session,
            session.request(request.method, target, data=sent or None, headers=headers) as got,
        ):
            kept = {name: got.headers[name] for name in _KEPT_HEADERS if name in got.headers}
            return {"status": got.status, "headers": kept, "body": await got.text()}

    with _serving(relay) as server:
        yield server


@contextmanager
def replaying(name):
    """A server that gives each request the next recorded response to one of its outline."""
    left = json.loads((RECORDINGS / f"{name}.json").read_text())["exchanges"]
    unknown = []

    async def replay(_, outline):
        for exchange in left:
            if exchange["request"] == outline:
                left.remove(exchange)
                return exchange["response"]
        unknown.append(outline)
        return {"status": 404, "headers": {}, "body": "not recorded"}

    with _serving(replay) as server:
        try:
            yield server
        finally:
            assert not unknown, f"{name} has no response to {unknown[0]}: see docs/peers.md"


def save(name, server, exchanges):
    text = json.dumps({"server": server, "exchanges": exchanges}, indent=1)
    assert not re.search(rf"{re.escape(str(ROOT))}|sk-\w|127\.0\.0\.1", text), text
    RECORDINGS.mkdir(exist_ok=True)
    (RECORDINGS / f"{name}.json").write_text(f"{text}\n")


def posts(server):
    """The outlines of the requests that asked for a reply."""
    return [each["request"] for each in server.exchanges if "parts" in each["request"]]


@contextmanager
def _serving(respond):
    server = SimpleNamespace(exchanges=[])

    async def handle(request):
        outline = await _outline(request)
        response = await respond(request, outline)
        server.exchanges.append({"request": outline, "response": response})
        body = response["body"].encode()
        return web.Response(status=response["status"], headers=response["headers"], body=body)

    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", handle)
    with served(app) as port:
        server.url = f"http://127.0.0.1:{port}/v1"
        yield server


async def _outline(request):
    outline = {"line": f"{request.method} {request.path}"}
    body = await request.json() if await request.read() else {}
    if body.get("messages"):
        contents = [message["content"] for message in body["messages"]]
        kinds = {part["type"] for each in contents if isinstance(each, list) for part in each}
        outline |= {
            "model": body["model"],
            "parts": sorted(kinds | {"text"}),
            "stream": bool(body.get("stream")),
            "schema": "response_format" in body,
        }
    return outline
