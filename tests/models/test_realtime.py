"""`realtime:`, and what all live dialects share, over loopback WebSockets."""

import asyncio
import json
from io import BytesIO

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from avdialog.base.errors import InputError, ItemError, TimedOutError
from avdialog.media.files import MediaFile
from avdialog.media.wav import parse_wav
from avdialog.models.base import Attachment, Message, Request, TimedFrame, TimedText
from avdialog.models.live import base, dashscope
from avdialog.models.registry import model_settings, open_model
from avdialog.models.silent_token import SILENT_TOKEN, SilentTokenFilter
from support import dialogues, streams
from support.commands import cli, journal, model_file
from support.levels import jpeg
from support.live import PEERS, answer, drop, live_server, stall, tone
from support.outlets import Recorder, done, never, streamed, until
from support.turns import replies, request
from support.turns_on_film import film, turn_row

#: Loading the vendors' SDKs takes seconds.
slow = pytest.mark.slow
every = pytest.mark.parametrize("dialect", PEERS)
PRICES = {"input": 1, "output": 10, "audio_input": 100, "audio_output": 1000}
COST = (300 * 1 + 600 * 100 + 10 * 10 + 40 * 1000) / 1e6
#: A Gemini model that hears the sound in its history.
HEARING = "gemini-live:gemini-3.8-live"
KEY = "sk-secret-0123456789"


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr("avdialog.models.http.throttle.BACKOFF_SECONDS", 0.001)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)


def asked(server, *requests, **settings):
    settings = server.settings | settings
    return replies(settings.pop("model"), *requests or [request()], **settings)


def recording(hertz=220):
    return Attachment("audio", MediaFile("a.wav", dialogues.tone(hertz, 0.5, 44_100)))


def file_for(server, folder, **settings):
    path = model_file(folder / "live.toml", **server.settings, **settings)
    prices = "".join(f"{name} = {price}\n" for name, price in PRICES.items())
    path.write_text(f"{path.read_text()}\n[prices]\n{prices}")
    return path


@pytest.mark.parametrize(
    ("settings", "trigger"),
    [
        ({}, "server_vad@500ms"),
        ({"dialect": "dashscope"}, "server_vad@800ms"),
        ({"vad": {"type": "semantic_vad", "eagerness": "low"}}, "semantic_vad@low"),
        ({"vad": {"interrupt_response": False}}, "server_vad@500ms+no_interrupt"),
        ({"tick": 0.5}, "polled_live@0.5s"),
    ],
)
def test_the_trigger_names_the_policy(settings, trigger):
    model = open_model(model_settings({"model": "realtime:m", **settings}, "test"))
    assert model.duplex().trigger == trigger


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"fps": 2}, "fps"),
        ({"sample_rate": 8000}, "protocol fixes"),
        ({"temperature": 0}, "no temperature"),
        ({"tick": 1, "output": "speech"}, 'must be "text"'),
        ({"tick": 1, "vad": {}}, "turns the VAD off"),
        ({"vad": {"eagerness": "low"}}, 'has no "eagerness"'),
        ({"extra": {"audio": {"output": {"format": {}}}}}, 'remove "format"'),
    ],
)
def test_settings_that_cannot_hold_are_refused(settings, problem):
    with pytest.raises(InputError, match=problem):
        model_settings({"model": "realtime:m", **settings}, "test")


@given(
    st.sampled_from(
        [
            *(
                (text, "")
                for text in (SILENT_TOKEN, " **[Silent]**", "Silence.", "<silent> Not yet.")
            ),
            *((text, text) for text in ("Stay", "Silent night.", "1 < 2 (so)", "\u597d")),
            ("Two. (stay silent) More", "Two. "),
            ("<sil", ""),
        ]
    ),
    st.sets(st.integers(0, 24)),
)
def test_the_silent_token_is_removed_however_the_text_is_split(case, cuts):
    (text, spoken), cuts, filtered = case, sorted(cuts), SilentTokenFilter()
    pieces = [filtered.add(text[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert "".join(pieces) + filtered.rest() == spoken


@slow
@every
def test_a_stream_gets_media_in_and_a_burst_of_speech_out(dialect):
    async def play(stream):
        await stream.send(TimedFrame(0, jpeg()))
        await stream.marker()

    with live_server(dialect, on_marker=answer("Ten seconds.", 10)) as server:
        heard = streamed(server, done, play=play, prices=PRICES, instructions="Be kind.", voice="v")
    (peer,), (handshake,) = server.peers, server.handshakes
    assert (list(heard.speech.values()), heard.rates) == ([tone(10)], {24_000})
    assert heard.captions == dict.fromkeys(heard.speech, "Ten seconds.")
    assert (heard.usage["cost"], heard.notes) == (pytest.approx(COST), [])
    assert (peer.model, peer.instructions) == ("m", "Be kind.\n\nWatch.")
    assert (peer.of("image"), peer.samples) == ([jpeg()], 0.4 * peer.rate)
    assert '"v"' in json.dumps(peer.setup)
    assert (KEY in str(dict(handshake.headers)), KEY in str(handshake.url)) == (True, False)


@slow
@pytest.mark.parametrize(("played", "milliseconds"), [(0.25, 250), (1.004, 1000)])
def test_speech_is_truncated_where_it_was_played_even_after_its_end(played, milliseconds):
    async def script(peer):
        await peer.say("Hello.", 1.0002)
        await peer.speech_started()
        await peer.speech_started()

    with live_server(on_marker=script) as server:
        heard = streamed(server, lambda o: o.interruptions == 2, outlet=Recorder(played))
    assert server.peers[0].truncations == [(*heard.speech, milliseconds)]


@slow
@pytest.mark.parametrize("dialect", ["openai", "dashscope"])
@pytest.mark.parametrize("interrupts", [True, False])
def test_a_response_interrupted_before_its_first_sound_is_never_played(dialect, interrupts):
    async def script(peer):
        await peer.begin()
        await peer.speech_started()
        await peer.audio(tone(0.1))
        await peer.done("cancelled" if interrupts else "completed")

    with live_server(dialect, on_marker=script) as server:
        heard = streamed(server, done, vad={"interrupt_response": interrupts})
    assert (heard.interruptions, bool(heard.speech)) == (interrupts, not interrupts)
    assert [ms for _, ms in server.peers[0].truncations] == [0] * (
        dialect == "openai" and interrupts
    )


@slow
def test_harmless_errors_and_short_responses_are_notes():
    async def script(peer):
        await peer.error("Audio content of 1ms is already shorter.", event_id="truncate_3")
        await peer.error(f"Something about {KEY}.")
        await peer.say("Cut", 0.1, status="incomplete", reason="max_output_tokens")

    with live_server(on_marker=script) as server:
        heard = streamed(server, done)
    assert (len(heard.notes), heard.notes[2], heard.errors) == (3, base.CUT_OFF, [])
    assert "about [key]" in heard.notes[1]


async def _failed(peer):
    await peer.say("", 0, status="failed", error={"type": "server_error", "message": "Oops."})


@slow
@pytest.mark.parametrize(
    ("dialect", "script", "problem"),
    [
        *((dialect, drop, "closed") for dialect in PEERS),
        *((dialect, lambda p: p.close(1000, "bye"), "1000: bye") for dialect in PEERS),
        *((dialect, lambda p: p.socket.send_str("[1]"), "no JSON object") for dialect in PEERS),
        ("openai", lambda p: p.socket.send_json({"type": "response.audio.delta"}), "malformed"),
        ("gemini", lambda p: p.socket.send_json({"serverContent": 3}), "malformed"),
        ("openai", lambda p: p.error("No.", event_id=p.last_id), "No"),
        ("dashscope", lambda p: p.error("Error append image."), "append image"),
        ("openai", _failed, "ended as failed: server_error Oops"),
    ],
)
def test_a_fault_fails_the_instance(dialect, script, problem):
    heard = Recorder()
    with live_server(dialect, on_marker=script) as server, pytest.raises(ItemError, match=problem):
        streamed(server, never, outlet=heard)
    assert (len(heard.errors), len(server.peers)) == (1, 1)
    assert bool(heard.usage) == (script is _failed)


@slow
@pytest.mark.parametrize("found_by", ["heartbeat", "end", "backlog"])
def test_a_stalled_server_is_not_taken_for_a_silent_one(found_by, monkeypatch):
    name = {
        "heartbeat": "endpoint.HEARTBEAT_SECONDS",
        "end": "base.PROBE_SECONDS",
        "backlog": "base.MAX_BLOCKED_SECONDS",
    }
    monkeypatch.setattr(f"avdialog.models.live.{name[found_by]}", 0.1)

    async def play(stream):
        await stream.marker()
        await until(lambda: server.peers[0].markers or stream.outlet.errors)
        await asyncio.gather(*(until(task.done) for task in server.peers[0].tasks))
        while found_by == "backlog" and not stream.outlet.errors:
            await stream.sound(10)
            await asyncio.sleep(0.01)

    problem = {"heartbeat": "PONG", "end": "stopped answering", "backlog": "not taking"}[found_by]
    with live_server(on_marker=stall) as server, pytest.raises(ItemError, match=problem):
        streamed(server, lambda outlet: found_by == "end", play=play)


@slow
@pytest.mark.parametrize(
    ("status", "body", "problem"),
    [
        (401, f"Incorrect API key {KEY}", r"refused the key.*\[key]"),
        (429, "insufficient_quota", "quota"),
        (404, "", "does not serve"),
        (307, "", "does not serve"),
        (200, "", "no WebSocket"),
    ],
)
def test_a_refused_handshake_stops_the_run(status, body, problem):
    def refuse(request):
        return web.Response(status=status, text=body, headers={"Location": "/v1/elsewhere"})

    with live_server(on_handshake=refuse) as server:
        for use in (streamed, asked):
            with pytest.raises(InputError, match=problem):
                use(server)
    assert len(server.handshakes) == 2


@slow
@pytest.mark.parametrize("use", [streamed, asked])
def test_a_busy_server_is_tried_again(use):
    refusals = [web.Response(status=503), web.Response(status=429)]
    with live_server(on_handshake=lambda _: refusals.pop() if refusals else None) as server:
        use(server)
    assert (len(server.handshakes), len(server.peers)) == (3, 1)


@slow
@pytest.mark.parametrize(
    ("code", "problem"),
    [("invalid_api_key", "the key"), ("model_not_found", "not serve"), ("x", "settings")],
)
def test_a_refused_setup_stops_the_run(code, problem):
    async def refuse(peer):
        await peer.error("No.", code=code)
        return True

    with live_server(on_setup=refuse) as server, pytest.raises(InputError, match=problem):
        streamed(server)


@slow
def test_no_session_is_entered_before_the_setup_is_acknowledged():
    async def ignore(peer):
        return True

    with live_server(on_setup=ignore) as server, pytest.raises(TimedOutError):
        streamed(server, timeout=0.1, retries=0)


@slow
@every
def test_ticks_prompt_one_response_at_a_time_and_silence_is_not_speech(dialect):
    release = []

    async def script(peer):
        await until(lambda: release)
        await peer.say("Now!" if peer.requests == 2 else SILENT_TOKEN)

    async def play(stream):
        for second in range(4):
            await stream.send(TimedFrame(second, jpeg()))
            await stream.sound(0.5)
            await stream.sound(0.5)
            if second:
                release.append(True)
                await until(lambda n=second: stream.outlet.usage["input_tokens"] == 900 * n)

    with live_server(dialect, on_request=script) as server:
        heard = streamed(server, play=play, tick=1)
    (peer,) = server.peers
    assert (list(heard.texts.values()), heard.notes) == (["Now!"], [base.SKIPPED])
    assert (peer.requests, len(peer.of("image")), SILENT_TOKEN in peer.instructions) == (3, 4, True)


@slow
def test_a_server_that_ignores_prompts_is_not_taken_for_a_silent_one(monkeypatch):
    monkeypatch.setattr(base, "SETTLE_SECONDS", 0.01)
    with live_server(on_request=answer(after=60)) as server:
        with pytest.raises(ItemError, match="stopped responding"):
            streamed(server, tick=0.2)
        assert server.peers[0].requests == 1


@slow
def test_words_reach_a_model_that_is_given_no_sound():
    def play(stream):
        return stream.send(TimedText(1, "Hello?"))

    with live_server() as server:
        heard = streamed(server, done, play=play, output="text")
    assert (server.peers[0].of("text"), list(heard.texts.values())) == (["Hello?"], ["yes"])
    with live_server("dashscope") as server, pytest.raises(ItemError, match="no text"):
        streamed(server, play=play)


@slow
@pytest.mark.parametrize("dialect", ["openai", "gemini"])
def test_a_turn_keeps_its_history_in_order_and_is_spoken(dialect):
    Image.new("RGB", (8, 8)).save(webp := BytesIO(), "WEBP")
    picture = Attachment("image", MediaFile("a.webp", webp.getvalue()))
    said = [("system", "Be brief."), ("user", recording()), ("assistant", "I see.")]
    said.append(("user", picture, "And now?", recording(330)))
    turn = Request(tuple(Message(role, tuple(parts)) for role, *parts in said), speak=True)
    with live_server(dialect) as server:
        server.settings |= {"model": HEARING} if dialect == "gemini" else {}
        (reply,) = asked(server, turn, prices=PRICES)
    (peer,) = server.peers
    assert [f"{role} {kind}" for role, kind, _ in peer.given] == [
        *("user audio", "assistant text", "user image", "user text", "user audio")
    ]
    assert (peer.instructions, peer.vad or False, peer.samples) == ("Be brief.", False, peer.rate)
    assert (reply.text, bytes(parse_wav(reply.speech).body)) == ("yes", tone(0.4))
    assert (reply.usage["cost"], reply.notes) == (pytest.approx(COST), ())


@slow
def test_dashscope_says_what_it_moved():
    picture = Attachment("image", MediaFile("a.jpg", jpeg()))
    heard = Message("user", (recording(),))
    with live_server("dashscope") as server:
        (reply,) = asked(server, request(picture, "What is it?"))
        (later,) = asked(server, Request((heard, Message("assistant", ('Say "hi".',)), heard)))
    assert reply.notes == (dashscope.AS_INSTRUCTIONS, dashscope.PADDED)
    first, second = server.peers
    assert (first.instructions, len(first.of("image"))) == ("What is it?", 1)
    assert second.instructions.startswith('You replied: "Say \\"hi\\"."\nThe recording holds')
    assert dashscope.AS_ONE_TURN in later.notes


@slow
def test_a_turn_is_tried_again_whole_and_every_try_is_counted():
    scripts = [answer("no", status="incomplete", reason="max_output_tokens"), _failed, drop]
    with live_server(on_request=lambda peer: scripts.pop()(peer)) as server:
        (reply,) = asked(server, request(recording(), "Well?"))
    assert (reply.text, reply.cut_off, reply.usage["input_tokens"]) == ("no", True, 1800)
    assert [peer.given for peer in server.peers] == [server.peers[0].given] * 3


@slow
@every
def test_a_turn_without_a_response_times_out(dialect):
    with live_server(dialect, on_request=answer(after=60)) as server, pytest.raises(TimedOutError):
        asked(server, timeout=0.1, retries=0)


@slow
@every
def test_it_sits_multi_bench(dialect, tmp_path):
    data = dialogues.write_items(tmp_path / "data", [dialogues.dialogue(0, 2)])
    with live_server(dialect) as server:
        server.settings |= {"model": HEARING} if dialect == "gemini" else {}
        words = ["--data", data, "--model", file_for(server, tmp_path), "--out", tmp_path / "run"]
        words += ["--voice", "espeak"]
        ran = cli("run", "multi", *words, "--set", "recogniser=none", "--set", "mos=none")
    assert ran.exit_code == 0, ran.output
    given = [kind for _, kind, _ in server.peers[-1].given]
    if dialect == "dashscope":
        assert (set(given), dashscope.AS_ONE_TURN in ran.stdout) == ({"audio"}, True)
    else:
        assert given == ["audio", "text", "audio"]


@slow
@every
def test_it_sits_partner_bench_and_stops_at_the_cost_limit(dialect, tmp_path):
    film(tmp_path / "data" / "talk.mp4", 3)
    data = dialogues.write_items(tmp_path / "data", [turn_row(n) for n in range(6)])
    with live_server(dialect, on_request=answer("It is red.", 0.4)) as server:
        words = ["--data", data, "--model", file_for(server, tmp_path, frames=2)]
        words += ["--set", "recogniser=none", "--concurrency", 1]
        ran = cli("run", "partner", *words, "--out", tmp_path / "run", "--max-cost", 1.5 * COST)
    assert 1 <= len(server.peers) < 6, ran.output
    assert (len(server.peers[0].of("image")), server.peers[0].samples > 0) == (2, True)
    assert "It is red." in str(journal(tmp_path / "run" / "replies"))
    assert not [path for path in tmp_path.rglob("*.json*") if KEY in path.read_text()]


@slow
@every
def test_it_sits_dive_where_a_burst_plays_out_and_a_drop_is_no_silence(
    dialect, tmp_path, monkeypatch
):
    monkeypatch.setattr("avdialog.protocols.duplex.stream_buffer.TAIL", 0.6)
    streams.layout(tmp_path, 2, 0.4, audio=streams.beeps(tmp_path / "a.wav", [(0, 0.1)], 0.4))
    scripts = [answer("Ten seconds.", 10), drop]
    with live_server(dialect, on_marker=lambda peer: scripts.pop()(peer)) as server:
        settings = {"recogniser": "none", "max_lag": 60, "reruns": 0}
        report, lines = streams.play(tmp_path, file_for(server, tmp_path), settings=settings)
    (heard,) = [line for line in lines if line.get("status") != "failed"]
    ((start, end, text),) = streams.said(heard)
    assert (text, end - start) == ("Ten seconds.", pytest.approx(10, abs=0.5))
    assert (report["complete"], len(lines)) == (False, 2)


@slow
@every
def test_the_doctor_sees_what_arrives(dialect, tmp_path):
    from avdialog.cli.doctor import _probe

    def colour(peer):
        red = [Image.open(BytesIO(each)).getpixel((9, 9))[0] > 200 for each in peer.of("image")]
        return "red" if any(red) else "blue"

    with live_server(dialect, on_request=answer(colour, 0.1)) as server:
        probed = asyncio.run(_probe(model_settings(server.settings, "test"), True))
    outcomes = {each.what: each.outcome for each in probed}
    # It counts the same tokens whatever it hears.
    assert [outcomes[what] for what in ("image", "video", "audio")] == ["arrived"] * 2 + ["ignored"]


@slow
def test_max_cost_ends_a_stream_before_the_response_that_would_pass_it(tmp_path):
    streams.beeps(tmp_path / "a.wav", [(0.2 + 0.5 * n, 0.25 + 0.5 * n) for n in range(8)], 4)
    streams.layout(tmp_path, count=2, audio="a.wav")
    with live_server(on_marker=answer(seconds=0.1)) as server:
        options = {"max_cost": 5.5 * COST, "settings": {"recogniser": "none", "max_lag": 5}}
        report, finals = streams.play(tmp_path, file_for(server, tmp_path), **options)
    (peer,) = server.peers
    assert (finals, "--max-cost is reached" in str(report)) == ([], True)
    assert report["usage"]["model"]["cost"] == pytest.approx(3 * COST)
    assert peer.markers <= 5
