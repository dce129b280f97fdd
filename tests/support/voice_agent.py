"""A voice agent whose three stages are one scripted server, and whose VAD hears any sound."""

import inspect
import json
from contextlib import contextmanager
from types import SimpleNamespace

from aiohttp import web

from avdialog.media.sound import Sound
from avdialog.media.wav import parse_wav
from avdialog.models.audio.vad import SileroVad
from support.loopback import served
from support.server import completion
from support.streams import tone

#: An answer costs 1, a second that is heard 0.01, and a character that is said 0.001.
PRICES = {
    "answer": {"input": 2000, "output": 0},
    "hear": {"minute": 0.6},
    "speak": {"characters": 1000},
}
WORD_SECONDS = 0.5


def hear_any_sound(monkeypatch):
    def probabilities(self, frames, loud, state):
        return [float(frame.std() > 0.01) for frame in frames], None

    monkeypatch.setattr(SileroVad, "probabilities", probabilities)


@contextmanager
def stage_server():
    """`hear`, `answer` and `speak` are functions of a request's number, from 1.

    Each may be async, and may return a `web.Response`. The server keeps the seconds that it
    `heard`, the messages that it was `asked`, and the texts that it `said`.
    """
    server = SimpleNamespace(heard=[], asked=[], said=[])
    server.hear = lambda number: f"Question {number}."
    server.answer = lambda number: f"Answer {number}."
    server.speak = lambda number: None

    async def respond(script, log, entry, response):
        log.append(entry)
        result = script(len(log))
        result = await result if inspect.isawaitable(result) else result
        return result if isinstance(result, web.Response) else response(result)

    async def hear(request):
        seconds = parse_wav((await request.post())["file"].file.read()).decode().duration
        return await respond(
            server.hear, server.heard, seconds, lambda text: web.json_response({"text": text})
        )

    async def answer(request):
        def response(result):
            return web.json_response(completion(result) if isinstance(result, str) else result)

        messages = [each["content"] for each in (await request.json())["messages"]]
        return await respond(server.answer, server.asked, messages, response)

    async def speak(request):
        text = (await request.json())["input"]
        wav = Sound(tone(WORD_SECONDS * len(text.split()))[None], 16_000).wav()
        return await respond(server.speak, server.said, text, lambda _: web.Response(body=wav))

    async def models(request):
        return web.json_response({"data": []})

    app = web.Application(client_max_size=2**26)
    app.router.add_get("/v1/models", models)
    app.router.add_post("/v1/audio/transcriptions", hear)
    app.router.add_post("/v1/chat/completions", answer)
    app.router.add_post("/v1/audio/speech", speak)
    with served(app, handler_cancellation=True) as port:
        server.url = f"http://127.0.0.1:{port}/v1"
        yield server


def agent_file(folder, server, **changes):
    """A model file for this server. Each change updates a table, or with None removes it."""
    stage = {"model": "openai:m", "base_url": server.url, "retries": 0}
    tables = {name: {**stage, "prices": prices} for name, prices in PRICES.items()}
    tables["answer"]["takes"] = []
    tables["listen"] = {"silence": 0.5}
    for name, change in changes.items():
        whole = change is None or "model" in change
        tables[name] = change if whole else {**tables.get(name, stage), **change}
    lines = ['model = "cascade"']
    for name, table in tables.items():
        if table is not None:
            lines += [f"[{name}]", *(f"{key} = {_toml(value)}" for key, value in table.items())]
    (folder / "agent.toml").write_text("\n".join(lines))
    return str(folder / "agent.toml")


def _toml(value):
    return json.dumps(value, separators=(", ", " = "))
