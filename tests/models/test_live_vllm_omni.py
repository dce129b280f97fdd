"""`realtime:` with `dialect = "vllm_omni"`, against that project's server with a scripted model."""

import asyncio
from base64 import b64decode
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest

from avdialog.base.errors import InputError, ItemError
from avdialog.models.base import TimedFrame, TimedText
from avdialog.models.live import base, vllm_omni
from avdialog.models.live.vllm_omni_speech import SpeechPlayer
from avdialog.models.registry import model_settings, open_model, read_settings
from avdialog.protocols.duplex.playback import Playback
from support import dialogues, streams
from support.commands import model_file
from support.live import OpenAIPeer, live_server, tone
from support.outlets import Recorder, never, streamed, streaming, until
from support.turns import request
from support.vllm_omni import CANDIDATE, RELEASE
from support.vllm_omni import vllm_omni as serving

slow = pytest.mark.slow
BARE = {"model": "realtime:m", "dialect": "vllm_omni", "base_url": "ws://127.0.0.1:1/v1"}


class Speaker(Recorder):
    """`left` is the seconds that are still to be played."""

    left = 0.0

    def queued(self):
        return self.left


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("servers")
        yield cache(lambda version: stack.enter_context(serving(version, folder)))


@pytest.fixture
def voice(tmp_path):
    (tmp_path / "voice.wav").write_bytes(dialogues.tone(220, 0.5, 16_000))
    return str(tmp_path / "voice.wav")


def bundled(server, name, model, **changes):
    """The server, with the `settings` of a bundled file."""
    settings = read_settings(name).model_dump(exclude_unset=True)
    server.settings = settings | {"base_url": server.url(model), **changes}
    server.script({})
    return server


@pytest.fixture(params=[RELEASE, CANDIDATE])
def minicpm(started, voice, request):
    return bundled(started(request.param), "minicpm-o-4.5-duplex", "minicpm", ref_audio=voice)


@pytest.fixture
def personaplex(started):
    return bundled(started(CANDIDATE), "personaplex", "personaplex")


def sound(seconds, loud=False):
    async def play(stream):
        for _ in range(round(seconds / 0.04)):
            await stream.sound(0.04, loud)

    return play


def heard(server, play, wait=lambda outlet: True, **settings):
    return streamed(server, wait, play=play, outlet=Speaker(), **settings)


def picture(number):
    return b"\xff\xd8" + bytes([number]) * 64


@pytest.mark.parametrize(
    ("settings", "trigger"),
    [({}, "native"), ({"barge_in": "vad"}, "native+server_vad@500ms")],
)
def test_the_trigger_says_who_decides(settings, trigger):
    model = open_model(model_settings(BARE | settings, "test"))
    assert (model.duplex().trigger, model.concurrency) == (trigger, 1)


def test_both_spellings_are_one_model_and_other_dialects_keep_their_identity():
    one, other = (model_settings(BARE | {"dialect": d}, "test") for d in ("vllm_omni", "vllm-omni"))
    assert one.identity() == other.identity()
    old = model_settings({"model": "realtime:m"}, "test").identity()
    assert not {"input_rate", "ref_audio", "barge_in"} & set(old)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"tick": 1}, "remove tick"),
        ({"output": "text"}, "remove output"),
        ({"takes": ["video"]}, 'add "audio"'),
        ({"vad": {}}, "the VAD is off"),
        ({"barge_in": "vad", "vad": {"type": "semantic_vad"}}, "only a server_vad"),
        ({"barge_in": "vad", "vad": {"interrupt_response": False}}, "only a server_vad"),
        ({"turn_end": "vad"}, "only for the dialect"),
        ({"input_rate": 8000}, "input_rate"),
        ({"input_rate": 24_000, "ref_audio": "a.wav"}, "hears 16 kHz"),
        ({"extra": {"extra_body": {"auto_response": False}}}, 'remove "auto_response"'),
        ({"base_url": None}, "add your server's base_url"),
        ({"dialect": "openai", "ref_audio": "a.wav"}, "ref_audio is only for"),
    ],
)
def test_settings_that_cannot_hold_are_refused(settings, problem):
    with pytest.raises(InputError, match=problem):
        model_settings(BARE | settings, "test")


def test_a_turn_is_refused_with_another_way_to_the_model():
    with pytest.raises(InputError, match="takes only streams") as raised:
        open_model(model_settings(BARE, "test")).body(request())
    assert "openai:NAME" in raised.value.fix


def facts(ref_audio):
    return open_model(model_settings(BARE | {"ref_audio": str(ref_audio)}, "test")).facts()


def test_a_run_records_the_reference_recording_by_its_content(voice, tmp_path, hub):
    path = "/openbmb/MiniCPM-o-4_5/resolve/main/assets/HT_ref_audio.wav"
    hub.files[path] = dialogues.tone(220, 0.5, 16_000)
    assert open_model(read_settings("minicpm-o-4.5-duplex")).facts() == facts(voice)
    (tmp_path / "other.wav").write_bytes(dialogues.tone(330, 0.5, 16_000))
    assert facts(tmp_path / "other.wav") != facts(voice)


def test_a_reference_recording_that_cannot_be_used_stops_the_run(tmp_path, hub):
    (tmp_path / "long.wav").write_bytes(dialogues.tone(220, 61, 8000))
    for location, problem in [
        (tmp_path / "none.wav", "ref_audio cannot be read"),
        (tmp_path / "long.wav", "lasts 61 s"),
        ("hf://some/model/voice.wav", "refused access to some/model"),
    ]:
        with pytest.raises(InputError, match=problem):
            facts(location)


@slow
def test_each_unit_has_its_second_of_sound_and_the_newest_frame(minicpm):
    async def play(stream):
        for number in range(100):  # chunks of 30 ms, which do not end with the units
            if number in (0, 33, 99):
                await stream.send(TimedFrame(stream.time, picture(number)))
            await stream.sound(0.03, loud=number > 66)

    outlet = heard(minicpm, play, lambda _: len(minicpm.seen("sent", "response.listen")) == 3)
    units = minicpm.seen("units")
    assert [(each["samples"], each["rate"], each["peak"]) for each in units] == [
        (16_000, 16_000, peak) for peak in (0, 0, 0.25)
    ]
    frames = [[b64decode(frame) for frame in each["frames"]] for each in units]
    assert frames == [[picture(33)], [], [picture(99)]]
    config = minicpm.seen("config")
    assert config["instructions"] == "Streaming Omni Conversation.\n\nWatch."
    assert len(b64decode(config["ref_audio_data"])) == 4 * 8000
    assert (minicpm.seen("sent", "error"), outlet.speech, outlet.notes) == ([], {}, [])


@slow
def test_the_users_speech_does_not_stop_a_model_that_goes_on(minicpm):
    minicpm.script({0: {"say": "One", "seconds": 1}, 1: {"say": " two.", "seconds": 1, "end": 1}})

    async def play(stream):
        await sound(1)(stream)
        await until(lambda: stream.outlet.speech)
        await sound(1, loud=True)(stream)

    outlet = heard(minicpm, play, lambda _: minicpm.seen("sent", "response.done"))
    assert minicpm.seen("sent", "input_audio_buffer.speech_started")
    assert (outlet.interruptions, list(outlet.captions.values())) == (0, ["One two."])
    assert ([len(pcm) for pcm in outlet.speech.values()], outlet.rates) == ([96_000], {24_000})


@slow
@pytest.mark.parametrize("ended", [False, True], ids=["generating", "generated"])
def test_the_servers_barge_in_stops_playback_and_it_is_told_what_was_played(minicpm, ended):
    minicpm.script({0: {"say": "A long story.", "seconds": 5, "end": ended}})

    async def play(stream):
        stream.outlet.left = 3.5
        await sound(1)(stream)
        await until(lambda: stream.outlet.speech)
        await sound(0.6, loud=True)(stream)

    outlet = heard(minicpm, play, lambda outlet: outlet.interruptions, barge_in="vad")
    assert (outlet.interruptions, outlet.errors) == (1, [])
    assert [ack["played_ms"] for ack in minicpm.seen("received", "playback.ack")] == [1500]
    (accepted,) = minicpm.seen("sent", "playback.acknowledged")
    assert accepted["event"]["playback"]["played_ms"] == 1500


@slow
def test_a_finished_response_that_has_been_played_is_not_interrupted(minicpm):
    minicpm.script({0: {"say": "Yes.", "seconds": 0.5, "end": True}})

    async def play(stream):
        await sound(1)(stream)
        await until(lambda: stream.outlet.speech)
        await sound(0.4)(stream)
        await sound(0.4, loud=True)(stream)

    outlet = heard(minicpm, play, barge_in="vad")
    assert (outlet.interruptions, minicpm.seen("sent", "error")) == (0, [])


@slow
def test_streams_free_the_servers_one_slot_even_when_they_fail(minicpm):
    async def text(stream):
        await stream.send(TimedText(0, "Hello"))

    with pytest.raises(ItemError, match="no text"):
        heard(minicpm, text)
    heard(minicpm, sound(11), retries=0)
    assert len(minicpm.seen("sent", "session.closed")) == 2
    assert len(minicpm.seen("sent", "session.heartbeat_ack")) == 2


@slow
def test_a_stream_waits_for_a_free_slot(minicpm, monkeypatch):
    monkeypatch.setattr("avdialog.models.http.throttle.BACKOFF_SECONDS", 0.01)

    async def run():
        async def second():
            async with streaming(minicpm.settings, Speaker()):
                pass

        async with streaming(minicpm.settings, Speaker()):
            waiting = asyncio.create_task(second())
            await until(lambda: minicpm.seen("sent", "error"))
        await waiting

    asyncio.run(run())
    assert minicpm.seen("sent", "error")[0]["error"]["code"] == "resource_exhausted"
    assert len(minicpm.seen("sent", "session.closed")) == 2


@slow
@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ({"else": {"hang": True}}, "neither listened nor spoke"),
        ({"else": {"crash": True}}, "CUDA out of memory"),
        ({"deaf": True}, "stopped answering"),
    ],
)
def test_a_broken_model_is_not_scored_as_silent(minicpm, monkeypatch, script, problem):
    monkeypatch.setattr(base, "_MAX_RESPONSE_SECONDS", 1 if "neither" in problem else 30)
    monkeypatch.setattr(base, "PROBE_SECONDS", 1 if "deaf" in script else 20)
    monkeypatch.setattr(vllm_omni, "_OUTPUT_GAP_SECONDS", 1e-9)
    monkeypatch.setattr(vllm_omni, "_CLOSE_SECONDS", 0.1)
    minicpm.script(script)
    with pytest.raises(ItemError, match=problem):
        heard(minicpm, sound(2))


@slow
@pytest.mark.parametrize(
    ("model", "changes", "fix"),
    [
        ("minicpm", {}, "set ref_audio"),
        ("turn-based", {"ref_audio": True}, "openai:NAME"),
        ("personaplex", {"input_rate": 24_000}, 'takes = ["audio"]'),
        ("personaplex", {"takes": ["audio"]}, "set input_rate"),
        ("personaplex", {"takes": ["audio"], "voice": "marin"}, "NATF2.pt"),
        ("personaplex", {"takes": ["audio"], "barge_in": "vad"}, "remove barge_in"),
    ],
)
def test_settings_that_do_not_fit_the_model_stop_the_run(started, voice, model, changes, fix):
    server = started(CANDIDATE)
    server.script({})
    server.settings = BARE | {"base_url": server.url(model)} | changes
    with pytest.raises(InputError) as raised:
        heard(server, sound(0.2), never, ref_audio=voice if "ref_audio" in changes else None)
    assert fix in raised.value.fix


@slow
def test_a_server_with_no_duplex_mode_stops_the_run(monkeypatch):
    async def take(peer, event):
        refusal = {"type": "error", "code": "unsupported", "error": "VAD realtime is not enabled"}
        await peer.socket.send_json(refusal)

    monkeypatch.setattr(OpenAIPeer, "take", take)
    with live_server() as server, pytest.raises(InputError) as raised:
        heard(server, sound(0), dialect="vllm_omni", base_url=f"{server.url}?model=m")
    assert "PersonaPlex needs vllm-omni 0.31" in raised.value.fix


@slow
def test_personaplex_gets_every_frame_of_sound_whatever_the_chunk(personaplex):
    async def play(stream):
        for _ in range(8):
            await stream.sound(0.1, loud=True)

    def ours():  # the server adds silent units while no sound comes
        return [tuple(unit.values()) for unit in personaplex.seen("units") if unit["peak"]]

    outlet = heard(personaplex, play, lambda _: len(ours()) >= 10)
    assert ours() == [(1920, 24_000, 0.25, [])] * 10
    config = personaplex.seen("config")
    assert config["personaplex_persona"] == "Watch."
    assert (outlet.speech, outlet.notes) == ({}, [vllm_omni.LONG_CHUNKS])


@slow
def test_a_dive_run_keeps_each_answer_of_a_continuous_stream_with_its_words(personaplex, tmp_path):
    first = {2 + n: {"say": word} for n, word in enumerate(["No", " no", " no", " no", " no."])}
    personaplex.script(first | {20 + n: {"say": "" if n else " Yes."} for n in range(10)})
    streams.layout(tmp_path, duration=1)
    model = model_file(tmp_path / "model.toml", **personaplex.settings)
    report, (line,) = streams.play(tmp_path, model, settings={"max_lag": 5, "recogniser": "none"})
    # Under load a chunk may come late, which splits an answer's sound and not its words.
    texts = [text for _, _, text in streams.said(line) if text]
    assert (" ".join(texts[:-1]), texts[-1]) == ("No no no no no.", "Yes.")
    assert "trigger:native" in str(report).replace("=", ":")
    assert line["output"]["answered_by"] == "served/personaplex"
    assert personaplex.seen("sent", "error") == []


def test_silence_between_utterances_neither_delays_them_nor_moves_their_words():
    playback = Playback(lambda: 0.0, 10)
    player = SpeechPlayer(playback)
    quiet = bytes(2 * 9600)
    chunks = [(quiet, ""), (tone(0.4), "One two three"), (quiet, ""), (tone(0.4), " four")]
    for pcm, text in [*chunks, *[(quiet, "")] * 5, (quiet, " Five"), (tone(2), "")]:
        player.play("response", pcm, 24_000)
        player.caption("response", text)
    said = [tuple(each.values()) for each in playback.heard().utterances]
    assert said == [(0, 0.4, "One two"), (0.8, 1.2, "three four"), (2, 4, "Five")]


def test_progress_counts_what_has_left_the_queue_of_each_response():
    player = SpeechPlayer(outlet := Speaker())
    player.play("a", tone(1), 24_000)
    player.play("b", np.zeros(48_000, "<i2").tobytes(), 24_000)
    found = []
    for outlet.left in (2.5, 2.5, 1, 0):
        found.append(dict(player.progress()))
    assert found == [{"a": 500}, {}, {"a": 1000, "b": 1000}, {"b": 2000}]
