"""Sessions with Hugging Face's speech-to-speech 1.1.0, played back on loopback.

The server had Whisper tiny and SmolLM2-135M. Of our messages only the types are kept, of a run of
audio appends only the first, and of the server's speech 10 ms.
"""

import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from aiohttp import web

from avdialog.base.errors import InputError, ItemError
from avdialog.media.files import MediaFile
from avdialog.media.wav import parse_wav
from avdialog.models.base import Attachment, Message, Request
from avdialog.models.live import realtime_vad
from avdialog.models.registry import model_settings
from support import dialogues, streams
from support.cases import ROOT
from support.commands import model_file
from support.loopback import served
from support.outlets import done, never, streamed
from support.turns import replies, request

APPEND = "input_audio_buffer.append"
SOUND = Attachment("audio", MediaFile("a.wav", dialogues.tone(220, 4)))
TALK = Request(
    (Message("user", (SOUND,)), Message("assistant", ("Paris.",)), Message("user", (SOUND,))),
    speak=True,
)


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr("avdialog.models.http.throttle.BACKOFF_SECONDS", 0.001)


def recorded(name):
    path = ROOT / "tests" / "data" / "peers" / f"speech-to-speech-{name}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()]


def until(kind, steps):
    """The steps before the server's first event of this type."""
    return steps[: [step.get("server", {}).get("type") for step in steps].index(kind)]


@contextmanager
def replaying(*sessions):
    """Each connection gets the next session. `got` has what the client sent in each."""
    server, left = SimpleNamespace(got=[], wrong=[]), list(sessions)

    async def handle(request):
        socket, steps, got = web.WebSocketResponse(), left.pop(0), []
        await socket.prepare(request)
        server.got.append(got)
        for step in steps:
            if "server" in step:
                await socket.send_json(step["server"])
            elif "close" in step:
                await socket.close(code=step["close"][0], message=step["close"][1].encode())
            else:
                got.append(await socket.receive_json())
                while got[-1]["type"] == APPEND != step["client"]:
                    got.append(await socket.receive_json())
                server.wrong += [got[-1]["type"]] * (got[-1]["type"] != step["client"])
        got += [json.loads(message.data) async for message in socket]
        return socket

    app = web.Application()
    app.router.add_get("/v1/realtime", handle)
    with served(app) as port:
        server.settings = {"model": "realtime:m", "base_url": f"ws://127.0.0.1:{port}/v1"}
        yield server
    assert (server.wrong, left) == ([], [])


def asked(server, asking, **settings):
    return replies("realtime:m", asking, base_url=server.settings["base_url"], **settings)[0]


def test_a_vad_that_stays_on_stops_the_run_at_once_and_is_named():
    with replaying(recorded("cancelled")) as server, pytest.raises(InputError) as raised:
        asked(server, request(SOUND, "Which word?"))
    assert "turn_detected" in raised.value.problem
    assert 'turn_end = "vad"' in raised.value.fix


def test_responses_that_a_vad_starts_do_not_pass_for_polled_ones():
    with replaying(recorded("tick")) as server, pytest.raises(InputError, match="remove tick"):
        streamed(server, never, tick=1)


def test_its_vad_ends_each_turn_of_a_dialogue_once_the_session_slot_is_free():
    with replaying(recorded("full"), recorded("dialogue")) as server:
        reply = asked(server, TALK, turn_end="vad")
    assert (reply.text, reply.notes) == ("The capital of Italy is Rome.", (realtime_vad.BY_VAD,))
    assert (len(parse_wav(reply.speech).body), reply.ignored) == (480, ())
    got = server.got[-1]
    updates = [each["session"]["audio"]["input"] for each in got if "session" in each]
    assert [each["turn_detection"]["create_response"] for each in updates] == [False, True]
    assert {each["type"] for each in got} == {"session.update", "conversation.item.create", APPEND}
    # Four seconds and one of silence for each turn, as base64 of 16-bit samples.
    assert sum(len(each.get("audio", "")) for each in got) == 2 * 5 * 24_000 * 2 * 4 // 3


def test_a_question_goes_before_the_recording_that_starts_the_response():
    steps = recorded("dialogue")
    last = [at for at, step in enumerate(steps) if step.get("client") == APPEND][-1]
    steps = [*until("input_audio_buffer.speech_started", steps)[:-1], *steps[last:]]
    steps.insert(3, {"client": "conversation.item.create"})
    with replaying(steps) as server:
        reply = asked(server, request(SOUND, "Which city?"), turn_end="vad")
    assert reply.notes == (realtime_vad.BY_VAD, realtime_vad.SOUND_LAST)


def test_the_tokens_of_a_transcript_are_no_sign_of_dropped_sound():
    steps = recorded("dialogue")
    steps[-1]["server"]["response"]["usage"]["input_tokens"] = 12
    with replaying(steps) as server:
        assert asked(server, TALK, turn_end="vad").ignored == ()


def test_a_recording_in_which_the_vad_finds_no_speech_fails_once(monkeypatch):
    monkeypatch.setattr(realtime_vad, "HEARING_SECONDS", -4.9)
    steps = until("input_audio_buffer.speech_started", recorded("dialogue"))
    with replaying(steps) as server, pytest.raises(ItemError, match="found no speech"):
        asked(server, TALK, turn_end="vad")


def test_a_stream_has_each_word_once_though_five_events_hold_it():
    with replaying(recorded("stream")) as server:
        heard = streamed(server, done)
    assert list(heard.captions.values()) == ["The capital of France is Paris."]
    assert (list(heard.speech), heard.notes) == (list(heard.captions), [])


@pytest.mark.slow
def test_a_full_server_uses_up_no_rerun(tmp_path, monkeypatch):
    monkeypatch.setattr("avdialog.protocols.duplex.stream_buffer.TAIL", 0.2)
    streams.layout(tmp_path, 1, 0.2, audio=streams.beeps(tmp_path / "a.wav", [(0, 0.1)], 0.2))
    with replaying(*[recorded("full")] * 4, recorded("stream")) as server:
        settings = {"recogniser": "none", "max_lag": 60, "reruns": 0}
        model = model_file(tmp_path / "m.toml", **server.settings)
        report, (line,) = streams.play(tmp_path, model, settings=settings)
    assert (report["complete"], line["output"]["tries"]) == (True, 1)


def test_the_setting_leaves_earlier_runs_alone_and_fits_no_tick():
    assert "turn_end" not in model_settings({"model": "realtime:m"}, "test").identity()
    assert (
        "turn_end" in model_settings({"model": "realtime:m", "turn_end": "vad"}, "test").identity()
    )
    for more in ({"tick": 1}, {"dialect": "dashscope"}):
        with pytest.raises(InputError, match="turn_end"):
            model_settings({"model": "realtime:m", "turn_end": "vad", **more}, "test")
