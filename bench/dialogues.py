"""64 ten-turn dialogues at once against one, with every service 200 ms away on loopback.

Each turn asks the user model, the emotion model, the voice and the model under test. Speech is
3 s at 24 kHz each way, no two lines are alike, the emotions take turns, and the model is sent
its whole history.
"""

import asyncio
import json
import os
import secrets
import statistics
import sys
import tempfile
import time
import urllib.request
from base64 import b64encode
from itertools import cycle
from pathlib import Path

import numpy as np
from aiohttp import web
from measuring import avdialog
from server import listen, started

from avdialog.media.sound import Sound
from avdialog.protocols.dialogue.emotions import EMOTION_PRESETS

DELAY, MANY, ROUNDS = 0.2, 64, 3


def run(folder: Path, url: str, count: int) -> tuple[float, float]:
    """The seconds of the whole command, and from its first request to its last reply."""
    folder.mkdir()
    os.environ |= {"OPENAI_BASE_URL": url, "AVDIALOG_CACHE": str(folder / "cache")}
    usual = {"task": "dialogue", "lang": "en", "topic": "daily"}
    profile = {"scenario": "A long day.", "goal": "To be heard.", "character": "Shy."}
    rows = (
        {**usual, "id": f"d{n}", "profile": profile, "opening": f"Hello for time number {n}."}
        for n in range(count)
    )
    (folder / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "model.toml").write_text('model = "openai:model"\nvoice = "alloy"')
    words = ["--data", folder, "--model", folder / "model.toml", "--user", "openai:user"]
    words += ["--set", "voice=openai:tts", "--set", "recogniser=none", "--set", "mos=none"]
    whole = avdialog("run", "multi", *words, "--concurrency", MANY, "--out", folder / "run")
    with urllib.request.urlopen(f"{url}/figures") as response:
        seen = json.load(response)
    assert seen["replies"] == 38 * count, seen
    return whole.seconds, seen["last"] - seen["first"]


def main() -> None:
    with started(__file__, "serve") as port, tempfile.TemporaryDirectory() as scratch:
        url = f"http://127.0.0.1:{port}/v1"
        rounds = [
            [run(Path(scratch, f"{n}-{count}"), url, count) for count in (1, MANY)]
            for n in range(ROUNDS)
        ]
    for part, name in enumerate(("whole command", "first request to last reply")):
        one, many = (statistics.median(each[side][part] for each in rounds) for side in (0, 1))
        print(f"{name}: one {one:.2f} s, {MANY} at once {many:.2f} s, ratio {many / one:.2f}")


async def serve() -> None:
    times = np.arange(72_000) / 24_000
    buzz = 0.1 * sum(np.sin(2 * np.pi * 140 * n * times) / n for n in range(1, 12))
    wav = Sound(buzz.astype(np.float32)[None], 24_000).wav()
    speech, seen, emotions = b64encode(wav), {}, cycle(EMOTION_PRESETS)

    async def answer(request: web.Request) -> web.Response:
        arrived = time.time()
        seen.setdefault("first", arrived)
        chunks = [chunk async for chunk in request.content.iter_any()]
        words = secrets.token_hex(16)
        if request.path.endswith("speech"):
            body = wav
        elif b'"model": "model"' in chunks[0] or b'"model":"model"' in chunks[0]:
            reply = completion({"content": None, "audio": {"transcript": words, "data": "@"}})
            body = reply.replace(b"@", speech)
        else:
            said = {"text": words, "state": "continue", "emotion": next(emotions)}
            body = completion({"content": json.dumps(said)})
        await asyncio.sleep(arrived + DELAY - time.time())
        seen.update(last=time.time(), replies=seen.get("replies", 0) + 1)
        return web.Response(body=body)

    async def figures(request: web.Request) -> web.Response:
        response = web.json_response(seen)
        seen.clear()
        return response

    app = web.Application()
    app.add_routes([web.post("/v1/{path:.*}", answer), web.get("/v1/figures", figures)])
    await listen(app, read_bufsize=2**22)


def completion(message: dict[str, object]) -> bytes:
    usage = {"prompt_tokens": 5000, "completion_tokens": 100}
    choice = {"message": message, "finish_reason": "stop"}
    return json.dumps({"choices": [choice], "usage": usage}).encode()


if __name__ == "__main__":
    asyncio.run(serve()) if sys.argv[1:] == ["serve"] else main()
