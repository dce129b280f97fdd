import asyncio
from base64 import b64encode

import numpy as np
import pytest
from aiohttp import web
from google.genai import types

from avdialog.base.errors import ItemError
from avdialog.media.sound import Sound
from avdialog.models.base import Message, Request
from avdialog.models.registry import open_model, open_voice, read_settings
from avdialog.models.tts.base import UnspeakableError

TONE = Sound(0.5 * np.sin(np.arange(8000, dtype=np.float32) * 2 * np.pi / 80)[None], 16000)
KEY = "AIza-test-0123456789"


def response(*parts, finish="STOP"):
    return {"candidates": [{"content": {"parts": list(parts)}, "finishReason": finish}]}


def sound(mime="audio/wav", data=None):
    return {"inlineData": {"mimeType": mime, "data": b64encode(data or TONE.wav()).decode()}}


@pytest.fixture
def gemini(server, monkeypatch):
    monkeypatch.setenv("GEMINI_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    return server


def utter(spec):
    async def once(voice):
        try:
            return await voice.utter("hello")
        finally:
            await voice.close()

    return asyncio.run(once(open_voice(spec)))


@pytest.mark.parametrize(
    "part", [sound(), sound("audio/L16;codec=pcm;rate=16000", TONE.wav()[44:])]
)
def test_it_speaks_and_pays_for_a_phrase_once(gemini, part):
    gemini.answer = response(part)
    for _ in range(2):
        said = open_voice("gemini:tts").speak("hello", speaker=1)
        assert (said.rate, said.duration) == (16000, 0.5)
    (body,) = gemini.bodies
    config = types.GenerationConfig.model_validate(body["generationConfig"])
    assert config.speech_config.voice_config.prebuilt_voice_config.voice_name == "Kore"
    assert (gemini.request.path, gemini.headers[0]["x-goog-api-key"]) == (
        "/v1/models/tts:generateContent",
        KEY,
    )


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(response({"text": "Hi"}), "no speech"), (response(sound(), finish="MAX_TOKENS"), "its end")],
)
def test_speech_that_is_missing_or_cut_fails(gemini, answer, cause):
    gemini.answer = answer
    with pytest.raises(ItemError, match=cause):
        utter("gemini:tts")


def test_a_text_that_a_filter_refuses_cannot_be_said(gemini):
    gemini.answer = response(finish="PROHIBITED_CONTENT")
    with pytest.raises(UnspeakableError):
        utter("gemini:tts")
    gemini.answer = web.json_response({"error": {"code": "content_filter"}}, status=400)
    with pytest.raises(UnspeakableError):
        utter("openai:tts")


def test_the_bundled_cascade_speaks_with_one_key(gemini):
    gemini.answer = lambda body: response(sound() if "AUDIO" in str(body) else {"text": "Hello."})

    async def ask(model):
        try:
            return await model.reply(Request((Message("user", ("Hi",)),), speak=True))
        finally:
            await model.close()

    reply = asyncio.run(ask(open_model(read_settings("avqa2tts"))))
    assert (reply.text, reply.speech[:4]) == ("Hello.", b"RIFF")
