import asyncio
import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from aiohttp import web

from avdialog.base.errors import InputError
from avdialog.base.paths import cache_dir
from avdialog.media.sound import Sound
from avdialog.models.registry import open_voice

TONE = Sound(0.5 * np.sin(np.arange(12000, dtype=np.float32) * 2 * np.pi / 120)[None], 24000)
KEY = "sk-not-a-real-key"


def always(body, status=200):
    return lambda request: web.Response(body=body, status=status)


@pytest.fixture
def tts(server):
    server.answer = always(TONE.wav())
    return server


@pytest.fixture
def from_file(tmp_path):
    def opened(**settings):
        values = {"model": "openai:tts-1", **settings}
        path = tmp_path / "voice.toml"
        path.write_text("\n".join(f"{k} = {json.dumps(v)}" for k, v in values.items()))
        return open_voice(str(path))

    return opened


def test_the_request_and_its_sound(tts, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    voice = open_voice("openai:tts-1")
    assert voice.name == "openai:tts-1"
    assert voice.speak("hello", speaker=5).wav() == TONE.wav()
    assert tts.request.path == "/v1/audio/speech"
    assert tts.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert tts.bodies == [
        {"model": "tts-1", "input": "hello", "voice": "nova", "response_format": "wav"}
    ]


def test_a_server_that_joins_files_is_heard_whole_and_its_earlier_phrases_are_fetched_again(tts):
    def seconds(text, model="m"):
        return open_voice(f"openai:{model}").speak(text).duration

    assert seconds("old") == seconds("old", "other") == 0.5
    for path in (cache_dir() / "speech").glob("*.wav"):
        os.utime(path, (1, 1))
    tts.answer = always(TONE.wav() * 3)
    assert [seconds("new"), seconds("old"), seconds("old", "other")] == [1.5, 1.5, 0.5]
    assert (seconds("new"), seconds("old"), len(tts.bodies)) == (1.5, 1.5, 4)


@pytest.mark.slow
def test_a_phrase_is_paid_for_once_at_any_pitch_or_rate(tts):
    open_voice("openai:tts-1").speak("hello")
    sound = open_voice("openai:tts-1").speak("hello", pitch=1.5, rate=2)
    assert sound.duration == pytest.approx(0.25, rel=0.01)
    assert np.abs(np.fft.rfft(sound.samples[0], 24000)).argmax() == pytest.approx(300, abs=4)
    assert len(tts.bodies) == 1
    open_voice("openai:tts-2").speak("hello")
    open_voice("openai:tts-1").speak("hello", speaker=1)
    assert len(tts.bodies) == 3


@pytest.mark.slow
def test_processes_that_ask_together_pay_once(tts):
    async def slowly(body):
        await asyncio.sleep(0.7)
        return web.Response(body=TONE.wav())

    tts.answer = slowly
    code = "from avdialog.models.registry import open_voice; open_voice('openai:m').speak('hi')"
    workers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert len(tts.bodies) == 1


def test_a_damaged_cache_file_is_fetched_again(tts):
    open_voice("openai:m").speak("hello")
    (path,) = cache_dir().glob("speech/*.wav")
    path.write_bytes(path.read_bytes()[:1000])
    assert open_voice("openai:m").speak("hello").wav() == TONE.wav()


def test_an_unwritable_cache_fails_before_paying(tts):
    (cache_dir() / "speech").touch()
    with pytest.raises(InputError, match="cannot write"):
        open_voice("openai:m").speak("hello")
    assert not tts.bodies


def test_it_works_inside_an_event_loop(tts):
    async def cell():
        return open_voice("openai:m").speak("hello")

    assert asyncio.run(cell()).duration == 0.5


@pytest.mark.slow
def test_a_file_sets_pcm_voices_and_the_key(tts, from_file, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("MY_KEY", KEY)
    tts.answer = always(TONE.wav()[44:])
    voice = from_file(
        base_url=tts.url, key_env="MY_KEY", voices=["x"], response_format="pcm", sample_rate=12000
    )
    assert voice.speak("hello").duration == 1
    assert voice.speak("hello", speaker=1).wav() != voice.speak("hello").wav()
    assert [body["voice"] for body in tts.bodies] == ["x"]
    assert tts.headers[0]["Authorization"] == f"Bearer {KEY}"


def test_names_follow_the_sound_and_hold_no_path(tts, from_file):
    assert open_voice("openai:/srv/models/a|b").name == "openai:a_b"
    assert from_file(base_url=tts.url, retries=1).name == "openai:tts-1"
    assert from_file(voices=["a"]).name != from_file(voices=["b"]).name
    assert from_file(name="studio").name == "studio"


def test_a_busy_server_is_tried_again(tts):
    answers = [web.Response(status=503), web.Response(body=TONE.wav())]
    tts.answer = lambda body: answers.pop(0)
    assert open_voice("openai:m").speak("hello").duration == 0.5


@pytest.mark.parametrize(
    ("form", "answer", "message"),
    [
        ("wav", always(f"bad key {KEY}".encode(), 401), "refused the key"),
        ("wav", always(f"no such voice for {KEY}".encode(), 400), "no such voice"),
        ("wav", always(b"ID3\x04\0\0"), "not plain WAV"),
        ("wav", always(TONE.wav()[:2000]), "damaged"),
        ("wav", always(Sound(TONE.samples * 0, 24000).wav()), "no sound"),
        ("pcm", always('{"error": "défaut"}'.encode()), "not plain PCM"),
        ("pcm", always(b""), "not plain PCM"),
    ],
)
def test_failures_are_explained_and_not_kept(form, answer, message, tts, from_file, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    tts.answer = answer
    with pytest.raises(InputError, match=message) as caught:
        from_file(response_format=form, retries=0).speak("hello")
    assert KEY not in str(caught.value)
    assert not list(cache_dir().glob("speech/*.wav"))


def test_a_missing_key_fails_on_opening(tts, from_file, monkeypatch):
    monkeypatch.delenv("MY_KEY", raising=False)
    with pytest.raises(InputError, match="export MY_KEY"):
        from_file(key_env="MY_KEY")


def test_a_stopped_server_fails_on_opening(from_file):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach"):
            from_file(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
