"""What live services do beside answering: stall, limit, filter, and name their model."""

import asyncio

import pytest

from avdialog.base.errors import InputError, ItemError, TimedOutError
from avdialog.models.live import base, gemini
from avdialog.models.live import base as stalls
from support import streams
from support.commands import model_file
from support.live import PEERS, answer, live_server, tone
from support.outlets import never, streamed
from support.turns import replies, request

pytestmark = pytest.mark.slow
every = pytest.mark.parametrize("dialect", PEERS)
QUOTA = "You exceeded your current quota, please check your plan and billing details."
FLAGGED = "Input data may contain inappropriate content."


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    for name, seconds in {
        "http.throttle.BACKOFF_SECONDS": 0.001,
        "http.endpoint.QUOTA_SECONDS": 0.3,
        "live.endpoint.QUOTA_SECONDS": 0.3,
        "live.base.SETTLE_SECONDS": 0.01,
    }.items():
        monkeypatch.setattr(f"avdialog.models.{name}", seconds)
    monkeypatch.setattr("avdialog.protocols.duplex.stream_buffer.TAIL", 0.2)


def asked(server, **settings):
    settings = server.settings | settings
    return replies(settings.pop("model"), request(), **settings)[0]


def dive(server, folder, count=1, reruns=0, **options):
    streams.layout(folder, count, 0.2, audio=streams.beeps(folder / "a.wav", [(0, 0.1)], 0.2))
    settings = {"recogniser": "none", "max_lag": 60, "reruns": reruns}
    model = model_file(folder / "m.toml", **server.settings)
    return streams.play(folder, model, settings=settings, **options)


def spoke(outlet):
    return outlet.speech


async def blip(peer):
    await peer.begin()
    await peer.audio(tone(0.01))


@every
def test_a_response_that_stalls_fails_its_stream_and_its_turn(dialect, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_MAX_RESPONSE_SECONDS", 0.6)
    monkeypatch.setattr(stalls, "GAP_SECONDS", 0)
    script = blip if dialect == "gemini" else lambda peer: peer.begin()
    with live_server(dialect, on_marker=script, on_request=script) as server:
        report, (line,) = dive(server, tmp_path)
        with pytest.raises(TimedOutError):
            asked(server, timeout=0.2, retries=0)
    assert (report["complete"], line["status"]) == (False, "failed")
    assert "stalled" in line["output"]["error"]


def test_a_stall_is_found_while_the_stream_runs_though_a_later_response_is_whole(monkeypatch):
    monkeypatch.setattr(base, "_MAX_RESPONSE_SECONDS", 0.2)

    async def script(peer):
        await peer.begin()
        await peer.say("Hello.", 0.1)

    async def play(stream):
        await stream.marker()
        async with asyncio.timeout(20):
            while not stream.outlet.errors:
                await stream.sound()
                await asyncio.sleep(0.02)

    with live_server(on_marker=script) as server, pytest.raises(ItemError, match="stalled"):
        streamed(server, play=play)


@every
def test_a_response_whose_speech_still_plays_at_the_end_has_not_stalled(dialect, monkeypatch):
    monkeypatch.setattr(base, "_MAX_RESPONSE_SECONDS", 0.2)
    monkeypatch.setattr(stalls, "GAP_SECONDS", 0)
    with live_server(dialect, on_marker=answer(seconds=10, done=False)) as server:
        heard = streamed(server, lambda outlet: outlet.captions)
    assert (heard.notes, heard.errors) == ([base.UNFINISHED], [])


@every
def test_a_response_that_moves_again_after_the_end_was_only_slow(dialect, monkeypatch):
    monkeypatch.setattr(stalls, "GAP_SECONDS", -1)

    async def script(peer):
        await blip(peer)
        await asyncio.sleep(0.3)
        await peer.audio(tone(2))

    with live_server(dialect, on_marker=script) as server:
        heard = streamed(server, spoke)
    assert (list(heard.speech.values()), heard.errors) == ([tone(0.01) + tone(2)], [])


def test_gemini_may_wait_for_playback_once_all_is_generated(monkeypatch):
    monkeypatch.setattr(base, "_MAX_RESPONSE_SECONDS", 0.2)
    monkeypatch.setattr(stalls, "GAP_SECONDS", -1)

    async def script(peer):
        await blip(peer)
        await peer.content(generation_complete=True, output_transcription={"text": "Hi."})

    with live_server("gemini", on_marker=script) as server:
        assert not streamed(server, lambda outlet: outlet.captions).errors


def test_streams_share_as_many_sessions_as_the_server_has(tmp_path):
    refused = []

    async def admit(peer):
        if full := any(each.setup and not each.socket.closed for each in server.peers):
            refused.append(peer)
            await peer.error("All 1 session slots are in use.", type="session_limit_reached")
        return full

    with live_server(on_setup=admit) as server:
        report, lines = dive(server, tmp_path, 3, concurrency=3)
    assert (report["complete"], [line["output"]["tries"] for line in lines]) == (True, [1] * 3)
    # Those that wait are held back, and do not go on knocking.
    assert 1 <= len(refused) <= 8


async def out_of_quota(peer):
    if isinstance(peer, PEERS["gemini"]):
        await peer.close(1011, QUOTA)
    else:
        await peer.error(QUOTA, type="insufficient_quota")
    return True


@every
@pytest.mark.parametrize("use", [streamed, asked])
def test_a_quota_is_believed_only_after_a_minute(dialect, use, monkeypatch):
    async def twice(peer):
        return len(server.peers) <= 2 and await out_of_quota(peer)

    with live_server(dialect, on_setup=out_of_quota) as server:
        with pytest.raises(InputError, match="is spent"):
            use(server, retries=0)
        assert len(server.peers) > 1
    monkeypatch.setattr("avdialog.models.http.endpoint.QUOTA_SECONDS", 60)
    with live_server(dialect, on_setup=twice) as server:
        use(server, retries=0)


@pytest.mark.parametrize("clears", [True, False])
def test_a_quota_that_ends_a_stream_is_waited_out_once(clears, tmp_path):
    async def script(peer):
        await (peer.say("Hi.", 0.2) if clears and server.peers[1:] else out_of_quota(peer))

    with live_server("dashscope", on_marker=script) as server:
        if clears:
            assert dive(server, tmp_path, reruns=5)[0]["complete"]
        else:
            with pytest.raises(InputError, match="is spent"):
                dive(server, tmp_path, reruns=5)
    assert len(server.peers) == 2


def test_an_unpaid_bill_stops_the_run():
    def script(peer):
        return peer.socket.send_json({"code": "Arrearage", "message": "Access denied."})

    with live_server("dashscope", on_marker=script, on_request=script) as server:
        for use in (asked, lambda server: streamed(server, never)):
            with pytest.raises(InputError, match="unpaid"):
                use(server)
    assert len(server.peers) == 2


@pytest.mark.parametrize("way", ["error", "status", "close"])
def test_a_content_filter_is_a_refusal(way):
    async def script(peer):
        await peer.begin()
        if way == "error":
            await peer.error(FLAGGED, code="data_inspection_failed")
        elif way == "status":
            await peer.done("failed", error={"code": "content_policy_violation"})
        else:
            await peer.close(1007, FLAGGED)

    with live_server("dashscope", on_marker=script, on_request=script) as server:
        assert (asked(server).refused, len(server.peers)) == (True, 1)
        if way == "close":  # the model missed the rest, which is no silence of its own
            with pytest.raises(ItemError, match="inappropriate"):
                streamed(server, never)
        else:
            assert streamed(server, lambda outlet: outlet.notes).notes == [base.FILTERED]


def test_a_cancelled_turn_says_why():
    script = answer("", 0, status="cancelled", reason="client_cancelled")
    with live_server(on_request=script) as server, pytest.raises(ItemError, match="client_cancel"):
        asked(server, retries=0)


def test_azure_gets_its_key_header_and_deployment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "azure-key")
    with live_server() as server:
        asked(server, base_url=server.url.replace("/v1", "/openai?api-version=2025-04-01-preview"))
    (handshake,) = server.handshakes
    assert (handshake.headers["api-key"], handshake.query["deployment"]) == ("azure-key", "m")


def test_turns_and_streams_record_the_sessions_model(tmp_path):
    with live_server(session={"model": "gpt-realtime-3"}) as server:
        _, (line,) = dive(server, tmp_path)
        assert asked(server).answered_by == line["output"]["answered_by"] == "gpt-realtime-3"


def test_waiting_for_stragglers_is_not_the_models_time():
    with live_server("gemini", on_request=answer("Hi.", 0.1, transcribed=False)) as server:
        assert asked(server).waited >= gemini.LATE_SECONDS
