"""Speech from `openai:` and `python:` models, and through the cache."""

import asyncio
import base64
import json
import random
import subprocess
import sys
from dataclasses import replace
from hashlib import sha256
from itertools import pairwise

import numpy as np
import pytest
from aiohttp import web

from avdialog.base.errors import InputError, ItemError, TimedOutError
from avdialog.base.paths import cache_dir
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound, pcm_wav
from avdialog.models.base import Attachment, Message, Request
from avdialog.models.cache import CachedModel
from avdialog.models.openai.response import read_speech
from avdialog.models.python.adapter import UNDECLARED
from avdialog.models.registry import model_settings, open_model, read_settings
from avdialog.models.waveform import NO_SPEECH
from avdialog.version import __version__
from support.server import completion
from support.turns import replies, request

WAVE = (0.5 * np.sin(np.arange(600) / 5)).astype(np.float32)
WAV = Sound(WAVE[None], 24_000).wav()
PCM = WAV[44:]
UNSIZED = WAV[:4] + b"\xff" * 4 + WAV[8:40] + b"\xff" * 4 + PCM
SPEAK = replace(request(), speak=True)


def b64(data):
    return base64.b64encode(data).decode()


def spoken(data, transcript="Hello."):
    return completion(None, audio={"data": b64(data), "transcript": transcript})


def chunk(finish=None, modality=None, about=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish, "audio_metadata": about}
    return {"choices": [choice], "modality": modality}


def stream(*chunks, end="data: [DONE]\n\n"):
    return web.Response(text="".join(f"data: {json.dumps(each)}\n\n" for each in chunks) + end)


def ask(server, answer, asked=SPEAK, **settings):
    server.answer = answer
    return replies("openai:m", asked, **{"voice": "alloy", **settings})[0]


@pytest.mark.parametrize("data", [WAV, UNSIZED, WAV[:40] + bytes(4) + PCM])
def test_a_whole_reply_has_its_transcript_and_a_wav_with_true_sizes(server, data):
    reply = ask(server, spoken(data))
    assert (reply.text, reply.speech, reply.notes) == ("Hello.", WAV, ())
    assert server.bodies[0]["modalities"] == ["text", "audio"]
    assert server.bodies[0]["audio"] == {"voice": "alloy", "format": "wav"}


def test_speech_has_its_own_count_and_price(server):
    counts = {"prompt_tokens": 100, "completion_tokens": 50}
    counts["completion_tokens_details"] = {"audio_tokens": 40}
    prices = {"input": 1, "output": 10, "audio_output": 80}
    usage = ask(server, {**spoken(WAV), "usage": counts}, prices=prices).usage
    assert usage["audio_output_tokens"] == 40
    assert usage["cost"] == pytest.approx((100 + 10 * 10 + 40 * 80) / 1e6)


@pytest.mark.parametrize("last", [chunk("stop"), chunk(audio={"expires_at": 1})])
@pytest.mark.parametrize(("video", "form"), [("frames", "pcm16"), ("dashscope", "wav")])
def test_streamed_samples_add_up(server, video, form, last):
    pieces = [{"transcript": "Hel"}, {"data": b64(PCM[:101])}, {"transcript": "lo."}]
    chunks = [chunk(audio=each) for each in [*pieces, {"data": b64(PCM[101:])}]]
    reply = ask(server, stream(*chunks, last), stream=True, video=video)
    assert (reply.text, reply.speech) == ("Hello.", WAV)
    assert server.bodies[0]["audio"] == {"voice": "alloy", "format": form}


def test_vllm_omni_gives_a_choice_apart_or_a_wav_a_chunk(server):
    whole = {"choices": [*spoken(WAV, "")["choices"], *completion("Hi.")["choices"]]}
    files = [pcm_wav(part, 24_000) for part in (PCM[:200], b"", PCM[200:])]
    chunks = [chunk(modality="audio", content=b64(file)) for file in files]
    streamed = stream(chunk(content="Hi."), *chunks, chunk("stop", "audio", content=""))
    for reply in (
        ask(server, whole, video="vllm", voice="default"),
        ask(server, streamed, video="vllm", voice="Ethan", stream=True),
    ):
        assert (reply.text, reply.speech) == ("Hi.", WAV)
    unnamed, named = server.bodies
    assert (unnamed["audio"], "voice" in unnamed) == ({"format": "wav"}, False)
    assert (named["voice"], named["modalities"]) == ("Ethan", ["text", "audio"])


def test_bare_samples_take_the_rate_that_the_server_states(server):
    answer = stream(chunk("stop", "audio", {"sample_rate_hz": 44_100}, content=b64(PCM)))
    assert ask(server, answer, stream=True).speech == pcm_wav(PCM, 44_100)


def test_a_stream_that_breaks_off_in_its_speech_fails(server):
    chunks = chunk("stop", content="Hi."), chunk(modality="audio", content=b64(WAV))
    with pytest.raises(ItemError, match="ended before"):
        ask(server, stream(*chunks, end=""), stream=True, retries=0)


@pytest.mark.parametrize("data", [PCM, WAV, UNSIZED])
def test_any_split_of_the_bytes_or_their_base64_gives_the_same_speech(data):
    rng = random.Random(0)
    for whole, encode in [(data, b64), (b64(data), str)] * 50:
        cuts = [0, *sorted(rng.sample(range(len(whole)), rng.randrange(9))), len(whole)]
        assert read_speech([encode(whole[a:b]) for a, b in pairwise(cuts)], 24_000) == WAV


def test_a_header_that_counts_only_its_own_chunk_hides_nothing():
    assert read_speech([b64(pcm_wav(PCM[:200], 24_000)), b64(PCM[200:])], None) == WAV


@pytest.mark.parametrize(
    "data", ["not base64!", "é", b64(WAV[:500]), b64(WAV[:30]), b64(b"<html>")]
)
def test_audio_that_cannot_be_read_fails_and_its_cost_is_kept(server, data):
    with pytest.raises(ItemError, match="the reply's audio cannot be read") as caught:
        ask(server, completion(None, audio={"data": data, "transcript": "Hello."}))
    assert caught.value.usage["input_tokens"] == 500


def test_text_alone_is_kept_with_a_note(server):
    reply = ask(server, "Hello.")
    assert (reply.text, reply.speech, reply.notes) == ("Hello.", None, (NO_SPEECH,))


@pytest.mark.parametrize("video", ["frames", "vllm"])
def test_speech_is_asked_for_only_with_a_voice_and_a_request_for_it(server, video):
    for voice, asked in ((None, request()), ("alloy", request()), (None, SPEAK)):
        assert ask(server, spoken(WAV), asked, voice=voice, video=video).speech is None
    assert server.bodies == server.bodies[:1] * 3


def test_unasked_speech_without_text_is_returned(server):
    reply = ask(server, spoken(WAV, ""), request(), voice=None)
    assert (reply.text, reply.speech) == ("", WAV)


def test_speech_is_not_held_to_the_limit_for_text(server, monkeypatch):
    monkeypatch.setattr("avdialog.models.http.endpoint.MAX_RESPONSE_BYTES", 1000)
    assert ask(server, spoken(WAV)).speech == WAV
    with pytest.raises(ItemError, match="past the limit"):
        ask(server, spoken(WAV), voice=None)


def test_a_history_goes_out_in_order_and_each_recording_is_encoded_once():
    model = open_model(read_settings("openai:m"))
    heard = [Attachment("audio", MediaFile("turn", wav)) for wav in (WAV, pcm_wav(PCM, 8000))]
    turns = Message("user", (heard[0],)), Message("assistant", ("Oh?",)), Message("user", heard[1:])
    first, second = model.body(Request(turns[:1])), model.body(Request(turns))
    assert first.blobs[0] is second.blobs[0]
    one, said, two = (each["content"] for each in json.loads(second.data)["messages"])
    assert (one[0]["input_audio"]["data"], said) == (b64(WAV), "Oh?")
    assert two[0]["input_audio"]["data"] == b64(heard[1].file.source)


def test_as_many_requests_as_the_concurrency_go_out_at_the_start(server):
    together = asyncio.Barrier(24)

    async def answer(body):
        await together.wait()
        return "yes"

    async def run():
        model = open_model(
            model_settings({"model": "openai:m", "timeout": 20, "retries": 0}, "test")
        )
        model.concurrency = 24
        await asyncio.gather(*(model.reply(request()) for _ in range(24)))
        await model.close()

    server.answer = answer
    asyncio.run(run())
    assert server.peak == 24


def test_only_running_out_of_time_is_a_timeout(server):
    with pytest.raises(TimedOutError, match="no response within"):
        ask(server, lambda body: asyncio.sleep(60), timeout=0.02, retries=0)
    with pytest.raises(ItemError) as caught:
        ask(server, web.Response(status=500), retries=0)
    assert not isinstance(caught.value, TimedOutError)


def test_new_settings_count_towards_identity_only_when_set():
    assert not {"voice", "structured"} & set(read_settings("openai:m").identity())
    chosen = {"model": "openai:m", "voice": "alloy", "structured": False}
    assert chosen.items() <= model_settings(chosen, "test").identity().items()


def test_the_cache_tells_speech_language_and_schema_apart_and_keeps_the_speech(server):
    server.answer = spoken(WAV)
    settings = model_settings({"model": "openai:m", "voice": "alloy"}, "test")
    asked = [request(), SPEAK, replace(SPEAK, lang="zh"), replace(request(), schema={"a": 1})]

    async def run():
        model = open_model(settings)
        cached = CachedModel(model, settings)
        assert cached.capabilities.speaks
        said = [await cached.reply(each) for each in [*asked, *asked, replace(asked[0], lang="zh")]]
        await model.close()
        return said

    said = asyncio.run(run())
    assert len(server.bodies) == 4
    assert [reply.speech for reply in said[4:]] == [None, WAV, WAV, None, None]
    # The key of a plain request, as caches already on disk have it.
    about = json.dumps([__version__, settings.identity(), {}, server.url, None], sort_keys=True)
    key = sha256(json.dumps([about, "", [["user", "Well?"]]]).encode()).hexdigest()
    assert list(cache_dir().rglob(f"{key}.json"))


def returning(result, speaks=True):
    def reply(messages):
        return result

    reply.speaks = speaks
    return reply


def own(result, asked=SPEAK, **options):
    return replies(f"python:{__name__}:returning", asked, options={"result": result, **options})[0]


@pytest.mark.parametrize("audio", [WAVE, WAVE[None], WAVE.astype(float), WAVE.tolist()])
def test_a_python_model_speaks(audio):
    reply = own({"text": "Hi.", "audio": audio, "sampling_rate": np.int64(24_000)})
    assert (reply.text, reply.speech) == ("Hi.", WAV)


def test_a_python_model_s_audio_is_used_when_asked_for_or_alone():
    alone = {"audio": WAVE, "sampling_rate": 24_000}
    both = {**alone, "text": "Hi."}
    assert (own(alone, request()).speech, own(both, request()).speech) == (WAV, None)
    assert (own(both, speaks=False).notes, own("Hi.").notes) == ((UNDECLARED,), (NO_SPEECH,))
    with pytest.raises(InputError, match="`speaks`"):
        own("Hi.", speaks="yes")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"audio": np.array([0.1, np.nan])}, "NaN"),
        ({"audio": np.zeros((1, 0))}, "no samples"),
        ({"audio": np.ones(9, np.int16)}, "int16"),
        ({"audio": WAVE * 32767}, "peaks at"),
        ({"audio": WAVE[:, None]}, r"shape \(600, 1\)"),
        ({"audio": 0.5}, r"shape \(\)"),
        ({"audio": WAV}, "bytes as audio"),
        ({"audio": [[0.1], [0.1, 0.2]]}, "no array"),
        *(({"sampling_rate": r}, "sampling_rate") for r in (None, 0, True, "8000", 8000.5, np.nan)),
        ({"text": 3}, 'int as "text"'),
        ({"audio": None}, "It needs"),
        ({"speech": WAVE}, "'speech'"),
    ],
)
def test_a_python_model_s_bad_audio_fails_its_item(change, cause):
    with pytest.raises(ItemError, match=cause):
        own({"audio": WAVE, "sampling_rate": 24_000, **change})


@pytest.mark.slow
def test_a_python_model_may_return_a_tensor():
    import torch

    audio = torch.tensor([0.5, -0.25], dtype=torch.bfloat16, requires_grad=True)
    assert own({"audio": audio, "sampling_rate": 8000}).speech == pcm_wav(b"\0\x40\0\xe0", 8000)


STUCK = """
import asyncio, contextlib, threading
from avdialog.models.registry import open_model, read_settings
from avdialog.models.base import Message, Request

def make():
    return lambda messages: "fine" if messages else threading.Event().wait()

async def main():
    model = open_model(read_settings("python:__main__:make"))
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(model.reply(Request(())), 0.3)
    print((await model.reply(Request((Message("user", ("Well?",)),)))).text)
    await model.close()

asyncio.run(main())
"""


@pytest.mark.slow
def test_a_stuck_python_model_holds_neither_its_place_nor_the_process():
    assert subprocess.check_output([sys.executable, "-c", STUCK], timeout=60).strip() == b"fine"
