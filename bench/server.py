"""A chat server on loopback that answers after a set time, in a process of its own."""

import asyncio
import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

REPLY = json.dumps(
    {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": "m",
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", "content": "yes"},
                "finish_reason": "stop",
            }
        ],
        "usage": {"prompt_tokens": 5000, "completion_tokens": 1, "total_tokens": 5001},
    }
).encode()


class Server:
    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}/v1"

    def reset(self, delay: float, admits: int = 10**6) -> dict[str, float]:
        """Set the reply time and how many it admits at once. Returns the figures until now."""
        with urllib.request.urlopen(f"{self.url}/reset/{delay}/{admits}") as response:
            return json.load(response)

    def figures(self) -> dict[str, float]:
        """With `rate`: replies a second, from the first request's arrival to the last reply."""
        found = self.reset(0)
        seconds = found["last"] - found["first"]
        return {**found, "rate": found["replies"] / seconds if seconds else 0}


@contextmanager
def serving() -> Iterator[Server]:
    with started(__file__) as port:
        yield Server(port)


@contextmanager
def started(*arguments: str) -> Iterator[int]:
    """The port of a script that calls `listen`."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as child:
        try:
            yield int(child.stdout.readline())
        finally:
            child.kill()


async def listen(app: web.Application, **options: int) -> None:
    runner = web.AppRunner(app, access_log=None, **options)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.sleep(3600)


async def serve() -> None:
    blank = {"first": 0.0, "last": 0.0, "replies": 0, "refused": 0, "bytes": 0}
    seen, state = dict(blank), {"delay": 0.0, "admits": 0, "active": 0}

    async def chat(request: web.Request) -> web.Response:
        seen["first"] = seen["first"] or time.time()
        size = len(await request.read())
        if state["active"] >= state["admits"]:
            seen["refused"] += 1
            return web.Response(status=429)
        state["active"] += 1
        await asyncio.sleep(state["delay"])
        state["active"] -= 1
        seen.update(last=time.time(), replies=seen["replies"] + 1, bytes=size)
        return web.Response(body=REPLY, content_type="application/json")

    async def reset(request: web.Request) -> web.Response:
        state.update(delay=float(request.match_info["delay"]), admits=int(request.match_info["n"]))
        response = web.json_response(seen)
        seen.update(blank)
        return response

    app = web.Application(client_max_size=2**28)
    app.add_routes(
        [web.post("/v1/chat/completions", chat), web.get("/v1/reset/{delay}/{n}", reset)]
    )
    await listen(app)


if __name__ == "__main__":
    asyncio.run(serve())
