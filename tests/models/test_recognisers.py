import asyncio

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Loopback

from avdialog.base.errors import InputError, ItemError, UnavailableError
from avdialog.media.sound import Sound
from avdialog.media.wav import parse_wav
from avdialog.models.registry import open_recogniser, read_recogniser, recogniser_settings

HUM = Sound(np.tile(np.float32([0.25, -0.25]), (2, 2000)), 4000)


def transcribed(answers, sound=HUM, lang=None, **settings):
    """The transcript from a server that gives `answers` in turn, and the forms that it got."""
    forms = []

    async def handle(request):
        form = dict(await request.post())
        with form["file"].file as file:
            forms.append({**form, "file": parse_wav(file.read()).decode()})
        answer = answers.pop(0)
        return web.Response(status=answer) if isinstance(answer, int) else web.json_response(answer)

    async def work():
        app = web.Application()
        app.router.add_post("/v1/audio/transcriptions", handle)
        async with Loopback(app) as server:
            values = {"model": "openai:w", "base_url": str(server.make_url("/v1")), **settings}
            recogniser = open_recogniser(recogniser_settings(values, "r.toml"))
            try:
                await recogniser.check()
                return await recogniser.transcribe(sound, lang)
            finally:
                await recogniser.close()

    return asyncio.run(work()), forms


def test_the_form_and_its_transcript():
    extra = {"prompt": '简体\r\n"--', "temperature": 0}
    text, (form,) = transcribed([{"text": " 你好 "}], lang="zh", extra=extra)
    assert text == "你好"
    assert form.pop("file").wav() == HUM.mono().wav()
    assert form == {
        "model": "w",
        "language": "zh",
        "response_format": "json",
        "prompt": extra["prompt"],
        "temperature": "0",
    }


def test_the_settings_language_comes_first():
    assert transcribed([{"text": ""}], lang="zh", language="en")[1][0]["language"] == "en"
    assert "language" not in transcribed([{"text": ""}])[1][0]


def test_long_clips_go_in_windows_and_silence_is_not_sent():
    text, forms = transcribed([{"text": "a"}, {"text": "b"}], Sound(np.tile(HUM.samples, 40), 4000))
    assert text == "a b"
    assert sum(form["file"].duration for form in forms) == pytest.approx(40)
    assert transcribed([], Sound(HUM.samples * 0, 4000)) == ("", [])


def test_a_near_silent_window_is_not_sent():
    hiss = np.random.default_rng(0).normal(0.1, 3e-4, (2, 60 * 4000)).astype(np.float32)
    assert transcribed([], Sound(hiss, 4000)) == ("", [])
    text, forms = transcribed([{"text": "a"}], Sound(np.hstack([HUM.samples, hiss]), 4000))
    assert (text, len(forms)) == ("a", 1)


def test_opposed_channels_are_sent_as_one():
    _, (form,) = transcribed([{"text": "a"}], Sound(HUM.samples * np.float32([[1], [-1]]), 4000))
    assert form["file"].wav() == HUM.mono().wav()


@pytest.mark.parametrize(("tag", "code"), [("nb-NO", "no"), ("jv", "jw"), ("zh_TW", "zh")])
def test_an_items_language_goes_as_whispers_code_and_the_settings_as_written(tag, code):
    assert transcribed([{"text": ""}], lang=tag)[1][0]["language"] == code
    assert transcribed([{"text": ""}], language=tag)[1][0]["language"] == tag


def test_failures(monkeypatch):
    monkeypatch.setattr("avdialog.models.http.throttle.BACKOFF_SECONDS", 0.001)
    assert transcribed([503, {"text": None}, [], {"error": "busy"}, {"text": "a"}])[0] == "a"
    with pytest.raises(ItemError, match="openai:w failed: HTTP 400"):
        transcribed([400])
    with pytest.raises(InputError, match="refused the key"):
        transcribed([401])
    with pytest.raises(InputError, match="export OPENAI_API_KEY"):
        open_recogniser(read_recogniser("openai:whisper-1"))


def test_a_file_is_read_without_loading(tmp_path, monkeypatch):
    monkeypatch.setattr("avdialog.base.imports.find_spec", lambda name: None)
    (tmp_path / "r.toml").write_text('model = "hf:none"\nname = "ears"\ndevice = "cpu"')
    settings = read_recogniser(str(tmp_path / "r.toml"))
    assert settings.label == "ears"
    assert settings.identity() == read_recogniser("hf:none").identity()
    with pytest.raises(UnavailableError, match=r"\[torch\]"):
        open_recogniser(settings)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, '"model" is missing'),
        ({"model": "whisper"}, "hf:ID_OR_PATH"),
        ({"model": "openai:w", "api_key": "k"}, "key_env"),
        ({"model": "openai:w", "device": "cpu"}, "unknown setting"),
        ({"model": "openai:w", "extra": {"stream": True}}, 'remove "stream"'),
    ],
)
def test_bad_settings_name_their_file(values, message):
    with pytest.raises(InputError, match=f"(?s)r.toml.*{message}"):
        recogniser_settings(values, "r.toml")
