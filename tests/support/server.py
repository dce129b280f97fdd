"""A scripted OpenAI-compatible server on loopback."""

import inspect
import re
import socket
from contextlib import contextmanager
from types import SimpleNamespace

from aiohttp import web

from support.loopback import served


def completion(text, finish="stop", **message):
    choice = {"message": {"content": text, **message}, "finish_reason": finish}
    return {"choices": [choice], "usage": {"prompt_tokens": 500, "completion_tokens": 2}}


def text_of(body):
    """All the text in a request's last message."""
    content = body["messages"][-1]["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def number_of(body):
    """The number in a request for one of `support.levels.questions`."""
    return int(re.search(r"Question (\d+)", text_of(body))[1])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def chat_server(answer="yes", model=None, port=0):
    """`server.answer` is text, a response body, a `web.Response`, or a function of the request.

    `server.model`, unless None, is the model that a response names if it names none itself.
    The server keeps `bodies`, `headers` and the `peak` number of requests in flight.
    """
    server = SimpleNamespace(answer=answer, model=model, bodies=[], headers=[], peak=0, active=0)

    async def handle(request):
        body = await request.json()
        server.bodies.append(body)
        server.headers.append(request.headers)
        server.request = request
        server.active += 1
        server.peak = max(server.peak, server.active)
        try:
            result = server.answer(body) if callable(server.answer) else server.answer
            result = await result if inspect.iscoroutine(result) else result
        finally:
            server.active -= 1
        if isinstance(result, web.StreamResponse):
            return result
        result = completion(result) if isinstance(result, str) else result
        if server.model is not None and isinstance(result, dict):
            result = {"model": server.model, **result}
        return web.json_response(result)

    app = web.Application(client_max_size=2**28)
    app.router.add_post("/{path:.*}", handle)
    with served(app, port, handler_cancellation=True) as port:
        server.url = f"http://127.0.0.1:{port}/v1"
        yield server
