import asyncio
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from aiohttp import web

from avdialog.base.errors import InputError, ItemError
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from avdialog.models.base import Attachment, Message, Request
from avdialog.models.cascade import NO_WORDS, UNSPOKEN, Cascade
from avdialog.models.registry import model_settings, open_model, open_voice, read_settings
from support.server import completion
from support.turns import replies, request

ANSWER = {"model": "openai:m"}
ESPEAK = {"model": "espeak"}
SPEAK = replace(request(), speak=True)


class Ears:
    """Hears a clip of n samples as "n words", and one of a single sample as nothing."""

    cacheable = True

    def __init__(self, failures=0):
        self.heard, self.failures = [], failures

    async def transcribe(self, sound, lang=None):
        self.heard.append(lang)
        if len(self.heard) <= self.failures:
            raise ItemError("the recogniser is down")
        return f" {sound.samples.size} words" if sound.samples.size > 1 else ""

    async def close(self):
        pass


class BrokenVoice:
    cacheable = True

    async def utter(self, text, **options):
        raise ItemError("the voice is down")

    async def close(self):
        pass


class Stages(dict):
    async def __call__(self, name, work):
        if name not in self:
            self[name] = await work()
        return self[name]


def clip(samples):
    return Attachment("audio", MediaFile("turn", Sound(np.ones((1, samples), "f"), 8000).wav()))


def converse(ears, *requests, voice=None):
    async def run():
        model = Cascade(open_model(read_settings("openai:m")), ears, voice)
        said = [(await asyncio.gather(model.reply(r), return_exceptions=True))[0] for r in requests]
        await model.close()
        return said

    return asyncio.run(run())


def test_a_conversation_is_the_user_s_own_words_and_each_turn_is_heard_once(server):
    turns = Message("user", (clip(2),)), Message("assistant", ("Oh?",)), Message("user", (clip(1),))
    ears, stages = Ears(), Stages()
    for upto in (1, 3):  # by a new cascade each time, as after a resume
        converse(ears, Request(turns[:upto], speak=True, lang="zh", stage=stages))
    assert [each["content"] for each in server.bodies[1]["messages"]] == [
        "2 words",
        "Oh?",
        NO_WORDS,
    ]
    assert (ears.heard, list(stages)) == (["zh", "zh"], ["hear-0", "hear-1"])


def test_a_clip_beside_a_question_stays_quoted_and_a_failure_is_not_kept(server):
    ears, asked = Ears(failures=1), request(clip(3), "Who?")
    failed, _, _ = converse(ears, asked, asked, request(clip(3)))
    assert (str(failed), ears.heard) == ("the recogniser is down", [None, None])
    assert [body["messages"][0]["content"] for body in server.bodies] == [
        '\nAudio clip 0, as a speech recogniser heard it: "3 words"\nWho?',
        "3 words",
    ]


def test_a_failed_voice_neither_loses_nor_repeats_the_paid_answer(server):
    server.answer = completion("Hello there", "length", reasoning="hm")
    stages = Stages()
    asked = replace(SPEAK, stage=stages)
    (failed,) = converse(None, asked, voice=BrokenVoice())
    unspoken, reply = converse(None, replace(asked, lang="xx"), asked, voice=open_voice("espeak"))
    assert isinstance(failed, ItemError)
    assert (unspoken.speech, unspoken.notes) == (None, (UNSPOKEN,))
    assert (reply.text, reply.cut_off, reply.thinking) == ("Hello there", True, "hm")
    assert load_sound(MediaFile("speech", reply.speech)).duration > 0.3
    used = sum((Counter(each.usage) for each in (failed, reply, stages["answer"])), Counter())
    assert (len(server.bodies), used["input_tokens"]) == (1, 500)


def test_without_a_recogniser_the_model_hears_for_itself(server):
    asked = request(clip(2))
    answer = {**ANSWER, "voice": "alloy"}
    both = replies("cascade", asked, replace(asked, speak=True), answer=answer, speak=ESPEAK)
    assert [(bool(r.speech), r.usage["input_tokens"]) for r in both] == [(False, 500), (True, 500)]
    assert server.bodies[0] == server.bodies[1]
    assert "input_audio" in str(server.bodies[0])


@pytest.mark.parametrize("text", ["", " ... 🎉"])
def test_an_answer_without_words_has_no_speech(server, text):
    server.answer = text
    assert replies("cascade", SPEAK, answer=ANSWER, speak=ESPEAK)[0].speech is None


def test_a_failed_answer_is_not_spoken(server):
    server.answer = web.Response(status=400)
    with pytest.raises(ItemError, match="HTTP 400"):
        replies("cascade", SPEAK, answer=ANSWER, speak=ESPEAK)


def test_identity_has_the_voice_but_not_where_it_is():
    voice = {"model": "openai:tts", "voices": ["a"]}
    served = {**voice, "base_url": "http://user:secret@localhost/v1", "timeout": 9}
    values = {"model": "cascade", "answer": ANSWER, "speak": {**served, "zh": served}}
    assert model_settings(values, "test").identity()["speak"] == {**voice, "zh": voice}
    assert list(read_settings("whisper-smolvlm2").identity()) == ["model", "hear", "answer"]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({}, r"no \[hear\] table and no \[speak\]"),
        ({"speak": "espeak"}, r"no \[speak\] table"),
        ({"speak": {}}, r"no \[speak\] table"),
        ({"speak": {"model": "festival"}}, r"\[speak\].*unknown voice"),
        ({"speak": {**ESPEAK, "api_key": "x"}}, "key_env"),
        ({"hear": {"model": "gemini:m"}}, r"\[hear\].*unknown recogniser"),
    ],
)
def test_a_bad_cascade_is_refused(tables, cause):
    with pytest.raises(InputError, match=cause):
        open_model(model_settings({"model": "cascade", "answer": ANSWER, **tables}, "test"))


@pytest.mark.slow
def test_the_bundled_cascade_hears_answers_and_speaks():
    said = open_voice("espeak").speak("Good morning, how are you?", rate=0.8)
    turn = Message("user", (Attachment("audio", MediaFile("turn", said.wav())),))
    stages = Stages()

    async def run():
        model = open_model(read_settings("whisper-smollm2-espeak").overridden({"max_tokens": 6}))
        assert model.capabilities.speaks
        try:
            return await model.reply(Request((turn,), speak=True, stage=stages))
        finally:
            await model.close()

    reply = asyncio.run(run())
    assert "how are you" in stages["hear-0"].text.lower()
    assert reply.text == stages["answer"].text != ""
    assert load_sound(MediaFile("speech", reply.speech)).duration > 0.3
