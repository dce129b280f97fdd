"""A voice agent's work beside `send`, on a clock that the test moves, and its VAD."""

import asyncio
from contextlib import asynccontextmanager, closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.base.errors import ItemError
from avdialog.media.sound import Sound
from avdialog.models.audio.vad import FRAME_SECONDS, RATE, SileroVad, VadStream
from avdialog.models.base import AudioChunk, Capabilities, ModelAdapter, Reply, texts_of
from avdialog.models.registry import read_settings
from avdialog.models.settings import ListenSettings
from avdialog.models.tts.espeak import Espeak
from avdialog.models.voice_agent.model import VoiceAgent
from avdialog.models.voice_agent.sentences import SentenceSplitter
from avdialog.models.voice_agent.turns import TurnDetector, TurnEvent
from avdialog.protocols.duplex.playback import Playback
from support.streams import tone
from support.voice_agent import hear_any_sound

CHUNK = 0.04


class Ears:
    cacheable, is_local, concurrency = True, False, 1

    async def transcribe(self, sound, lang=None):
        return f"{sound.duration:.0f} s"


class Mouth:
    cacheable, is_local, concurrency = True, False, 1

    def fluency(self, lang):
        return "words"

    async def utter(self, text, **options):
        return Sound(tone(len(text.split()))[None], RATE)


class Writer(ModelAdapter):
    """Keeps each request waiting, until the test gives its future a result."""

    def __init__(self, is_local):
        super().__init__(Capabilities(frozenset()))
        self.is_local, self.requests, self.futures, self.warm_ups = is_local, [], [], 0

    async def reply(self, request):
        if request.messages[0].role != "system":
            self.warm_ups += 1
            return Reply("")
        self.requests.append(request)
        self.futures.append(asyncio.get_running_loop().create_future())
        return await self.futures[-1]

    def write(self, text):
        self.requests[-1].on_partial(Reply(text, usage={"output_tokens": len(text.split())}))


class Call:
    """The user's side of a session. Everything that can run does so between two chunks."""

    def __init__(self, is_local):
        self.time, self.writer = 0.0, Writer(is_local)
        self.sink = Playback(lambda: self.time, 100, is_real_time=True)
        settings = read_settings("voice-agent-small")
        self.duplex = VoiceAgent(settings, SileroVad(), self.writer, Ears(), Mouth(), None).duplex()

    @asynccontextmanager
    async def open(self):
        with closing(self.sink):
            async with self.duplex.session("Talk.", self.sink) as self.session:
                await self.wait(1)
                yield self

    async def talk(self, seconds, level=32767):
        for _ in range(round(seconds / CHUNK)):
            self.time += CHUNK
            pcm = (tone(CHUNK) * level).astype("<i2").tobytes()
            await self.session.send(AudioChunk(self.time, pcm))
            for _ in range(20):
                await asyncio.sleep(0)

    async def wait(self, seconds):
        await self.talk(seconds, 0)

    async def ask(self):
        await self.talk(1)
        await self.wait(1)

    @property
    def heard(self):
        return [each["text"] for each in self.sink.heard().utterances]


@pytest.fixture
def converse(monkeypatch):
    hear_any_sound(monkeypatch)

    def run(script, is_local):
        async def main():
            async with Call(is_local).open() as call:
                await script(call)
            return call

        return asyncio.run(main())

    return run


@pytest.mark.parametrize("is_local", [True, False])
def test_a_user_who_goes_on_drops_the_pending_answer_and_extends_the_turn(converse, is_local):
    async def script(call):
        await call.ask()
        await call.ask()
        first, second = call.writer.futures
        assert first.cancelled() == is_local
        if not is_local:
            first.set_result(Reply("Too early.", usage={"cost": 1}))
        second.set_result(Reply("In time.", usage={"cost": 2}, answered_by="m-2"))
        await call.wait(0.2)
        assert (call.heard, call.session.answered_by) == (["In time."], "m-2")

    call = converse(script, is_local)
    asked = [texts_of(request.messages) for request in call.writer.requests]
    assert asked == [["Talk.", "2 s"], ["Talk.", "4 s"]]
    assert call.sink.usage == {"cost": 2 if is_local else 3}
    assert call.writer.warm_ups == is_local


def test_sentences_are_said_as_they_are_written_and_a_barge_in_cancels_the_rest(converse):
    async def script(call):
        await call.ask()
        call.writer.write("Once. There")
        await call.wait(2)
        assert (call.heard, call.sink.queued()) == (["Once."], 0)
        await call.talk(0.4)  # a backchannel, between two sentences
        await call.wait(1)
        call.writer.write("Once. There was a king. He")
        await call.wait(1.6)
        assert len(call.writer.requests) == 1
        await call.ask()
        assert call.writer.futures[0].cancelled()
        assert call.heard == ["Once.", "There was"]

    call = converse(script, is_local=True)
    assert texts_of(call.writer.requests[1].messages) == ["Talk.", "2 s", "Once. There was", "2 s"]
    assert (call.sink.usage, call.sink.error) == ({"output_tokens": 6}, None)


def test_an_answer_that_starts_over_the_users_first_word_gives_way(converse):
    async def script(call):
        await call.ask()
        await call.talk(0.08)
        call.writer.futures[0].set_result(Reply("Indeed so."))
        await call.talk(0.3)
        assert call.sink.queued() == 0
        await call.wait(1)

    call = converse(script, is_local=True)
    assert texts_of(call.writer.requests[1].messages) == ["Talk.", "2 s 1 s"]


@pytest.mark.parametrize("fails", [False, True])
def test_a_request_that_outlasts_the_stream_is_waited_for(converse, fails):
    error = ItemError("it is down.")
    error.usage = {"cost": 1}

    async def script(call):
        await call.ask()
        future, loop = call.writer.futures[0], asyncio.get_running_loop()
        if fails:
            loop.call_later(0.01, future.set_exception, error)
        else:
            loop.call_later(0.01, future.set_result, Reply("Late.", usage={"cost": 1}))

    sink = converse(script, is_local=False).sink
    assert (sink.usage, sink.error) == ({"cost": 1}, error if fails else None)


def test_a_cancelled_stream_cancels_its_requests(converse):
    futures = []

    async def script(call):
        await call.ask()
        futures.extend(call.writer.futures)
        raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        converse(script, is_local=False)
    assert [future.cancelled() for future in futures] == [True]


SENTENCES = [
    "Long ago, in a land far beyond the mountains, ",
    "there lived Mr. J. Smith, e.g. at 3.5 km. ",
    'He said "Go!" ',
    "Steps:\n",
    "1. Mix it.\n",
    "好。",
    "The end",
]


@given(st.sets(st.integers(0, len("".join(SENTENCES)))))
def test_sentences_are_the_same_however_the_text_arrives(cuts):
    splitter, text = SentenceSplitter(), "".join(SENTENCES)
    early = [each for cut in sorted(cuts) for each in splitter.take(text[:cut], is_whole=False)]
    assert [*early, *splitter.take(text, is_whole=True)] == SENTENCES


def speech(text, speaker):
    samples = Espeak().speak(text, speaker=speaker).resampled(RATE).samples[0]
    return samples[: np.flatnonzero(abs(samples) > 0.01)[-1]]


def background(kind, length):
    random = np.random.default_rng(0)
    if kind == "hiss":
        return random.normal(size=length)
    line = "Seven of them came by train but the rest had to walk home in the rain"
    talkers = (np.resize(speech(line, number), length) for number in range(6))
    return sum(np.roll(each, random.integers(length)) for each in talkers)


@pytest.mark.parametrize("level", [1, 0.03])
@pytest.mark.parametrize(
    ("kind", "snr"), [("hiss", 200), ("hiss", 20), ("hiss", 10), ("babble", 20), ("babble", 10)]
)
def test_silero_finds_one_turn_in_noise(kind, snr, level):
    words = speech("Tell me a long story about a lighthouse.", 1)
    noise = background(kind, 8 * RATE)
    samples = noise / noise.std() * words.std() * 10 ** (-snr / 20)
    samples[3 * RATE :][: len(words)] += words
    stream, turns = VadStream(SileroVad()), TurnDetector(ListenSettings())
    frames = (each for chunk in np.split(level * samples, 200) for each in stream.feed(chunk))
    events = [
        (event, number * FRAME_SECONDS)
        for number, (frame, is_speech) in enumerate(frames, 1)
        if (event := turns.step(frame, is_speech=is_speech, agent_talks=False))
    ]
    assert events == [
        (TurnEvent.BEGAN, pytest.approx(3.15, abs=0.3)),
        (TurnEvent.ENDED, pytest.approx(3 + len(words) / RATE + 0.7, abs=0.25)),
    ]
