"""Dialogue data, and every party of a dialogue behind one scripted server."""

import json
import re
from base64 import b64encode
from functools import cache

import numpy as np
from aiohttp import web

from avdialog.media.sound import Sound
from support.commands import model_file
from support.server import completion

PROFILE = {"scenario": "SECRET-SCENE", "goal": "SECRET-GOAL", "character": "SECRET-SELF"}
LINES = ("It rained", "My bus was late", "Work dragged on", "Nobody called", "Supper burned")
LINES += ("The dog barked", "I slept badly", "A pipe leaks", "Rent went up", "Knees ache")
#: Local models, which most tests have no use for.
LIGHT = {"recogniser": "none", "mos": "none"}


@cache
def tone(hertz=220, seconds=0.3, rate=16_000):
    wave = 0.2 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * rate)) / rate)
    return Sound(wave.astype(np.float32)[None], rate).wav()


def dialogue(number, turns=3, **fields):
    script = [{"text": line, "emotion": "sad"} for line in LINES[:turns]]
    usual = {"id": f"d{number}", "task": "dialogue", "lang": "en", "topic": "daily"}
    usual |= {"speech": "synthetic", "source": "tests", "voice": 0}
    profile = {**PROFILE, "scenario": f"SECRET-SCENE {number}"}
    return {**usual, "profile": profile, "script": script, **fields}


def write_items(folder, rows):
    folder.mkdir(exist_ok=True)
    (folder / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def words_in(body):
    """All the text of a request."""
    contents = (message["content"] for message in body["messages"])
    return "\n".join(
        each if isinstance(each, str) else "\n".join(part.get("text", "") for part in each)
        for each in contents
    )


def sounds_in(body):
    parts = (p for m in body["messages"] if isinstance(m["content"], list) for p in m["content"])
    return [part["input_audio"]["data"] for part in parts if part["type"] == "input_audio"]


def turn_of(body):
    """Of a request to the model under test."""
    return sum(message["role"] == "user" for message in body["messages"])


def criteria_in(body):
    return re.findall(r'"(\w+)": \{"reason": "\.\.\."', words_in(body))


def verdict(body, score):
    return json.dumps({name: {"reason": "So.", "score": score} for name in criteria_in(body)})


def spoken(text, wav=None):
    audio = {"data": b64encode(wav or tone(330)).decode(), "transcript": text}
    return counted(completion(None, audio=audio))


def counted(response):
    """With enough tokens to have read any media."""
    response = completion(response) if isinstance(response, str) else response
    if isinstance(response, dict):
        response["usage"]["prompt_tokens"] = 5000
    return response


class Cast:
    """Answers by the model's name: `model`, `user`, `tts`, and any other as a judge.

    A test replaces the parts that it cares about.
    """

    def __init__(self, server, folder):
        self._server = server
        server.answer = self._answer
        self.speaker = model_file(folder / "speaker.toml", "openai:model", voice="alloy")
        self.settings = {**LIGHT, "voice": "openai:tts"}

    def model(self, body):
        return spoken(f"{LINES[-turn_of(body)]}, you say?")

    def user(self, body):
        turn = words_in(body).count("\nYou: ")
        return json.dumps({"text": LINES[turn], "state": "continue"})

    def emotion(self, body):
        return '{"emotion": "angry"}'

    def judge(self, body):
        return verdict(body, 4)

    def tts(self, body):
        return web.Response(body=tone())

    def asked(self, part):
        return [body for body in self._server.bodies if self._part(body) == part]

    def _part(self, body):
        if body["model"] == "user" and '{"emotion": "..."}' in words_in(body):
            return "emotion"
        return body["model"] if body["model"] in ("model", "user", "tts") else "judge"

    def _answer(self, body):
        return counted(getattr(self, self._part(body))(body))
