"""What is particular to `gemini-live:`. The rest is in test_realtime.py."""

import pytest

from avdialog.base.errors import InputError, ItemError
from avdialog.media.files import MediaFile
from avdialog.models.base import Attachment, Message, Request
from avdialog.models.live import gemini
from avdialog.models.registry import model_settings, open_model
from support import dialogues
from support.live import answer, live_server, tone
from support.outlets import Recorder, done, never, streamed
from support.turns import replies, request

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr("avdialog.models.http.throttle.BACKOFF_SECONDS", 0.001)


def asked(server, **settings):
    return replies("gemini-live:m", request(), base_url=server.url, **settings)[0]


def test_proactivity_is_in_the_trigger_and_video_needs_audio():
    settings = {"model": "gemini-live:m", "proactive_video": True}
    with pytest.raises(InputError, match="needs proactive_audio"):
        model_settings(settings, "test")
    model = open_model(model_settings(settings | {"proactive_audio": True}, "test"))
    assert model.duplex().trigger == "activity@default+proactive_video"


@slow
def test_the_setup_keeps_all_video_for_long_and_holds_the_settings(monkeypatch):
    vad = {"silence_duration_ms": 300, "end_sensitivity": "low", "interrupt_response": False}
    extra = {"generationConfig": {"seed": 1}}
    monkeypatch.setenv("GOOGLE_API_KEY", "the-other-key")
    with live_server("gemini") as server:
        monkeypatch.setenv("GEMINI_BASE_URL", server.url.replace("ws:", "http:"))
        streamed(server, base_url=None, vad=vad, extra=extra, proactive_audio=True)
    (peer,) = server.peers
    assert peer.setup["realtimeInputConfig"] == {
        "automaticActivityDetection": {
            "endOfSpeechSensitivity": "END_SENSITIVITY_LOW",
            "silenceDurationMs": 300,
        },
        "activityHandling": "NO_INTERRUPTION",
        "turnCoverage": "TURN_INCLUDES_ALL_INPUT",
    }
    assert peer.setup["contextWindowCompression"] == {"slidingWindow": {}}
    assert peer.setup["generationConfig"] == {"responseModalities": ["AUDIO"], "seed": 1}
    assert (peer.setup["proactivity"], peer.kinds[-1]) == (
        {"proactiveAudio": True},
        "audioStreamEnd",
    )
    assert peer.version == "v1alpha"
    assert peer.request.headers["x-goog-api-key"] == "the-other-key"


@slow
def test_transcripts_find_their_speech_in_any_order_and_across_an_interruption():
    async def script(peer):
        await peer.audio(tone(0.1))
        await peer.done(transcribed=False)
        await peer.content(output_transcription={"text": "After.", "finished": True})
        await peer.content(output_transcription={"text": "Before.", "finished": True})
        await peer.audio(tone(0.2))
        await peer.speech_started()
        await peer.say("Anew.", 0.3)

    with live_server("gemini", on_marker=script) as server:
        heard = streamed(server, lambda outlet: outlet.usage["input_tokens"] == 1800)
    said = {heard.captions[name]: pcm for name, pcm in heard.speech.items()}
    assert said == {"After.": tone(0.1), "Before.": tone(0.2), "Anew.": tone(0.3)}
    assert heard.interruptions == 1


@slow
def test_going_away_is_noted_and_explains_the_close():
    async def script(peer):
        await peer.emit(go_away={"time_left": "5s"})
        await peer.close(1000, "")

    heard = Recorder()
    with (
        live_server("gemini", on_marker=script) as server,
        pytest.raises(ItemError, match="had warned"),
    ):
        streamed(server, never, outlet=heard)
    assert heard.notes == [gemini.GOING_AWAY]


@slow
@pytest.mark.parametrize(
    ("code", "reason", "problem"),
    [
        (1007, "API key not valid. Please pass a valid API key.", "refused the key"),
        (1008, "models/m is not found for API version v1beta", "does not serve"),
        (1007, "The combination of response modalities is not supported", "settings"),
    ],
)
def test_a_close_in_place_of_the_acknowledgement_stops_the_run(code, reason, problem):
    async def refuse(peer):
        await peer.close(code, reason)
        return True

    for use in (streamed, asked):
        with live_server("gemini", on_setup=refuse) as server:
            with pytest.raises(InputError, match=problem):
                use(server, retries=2)
            assert len(server.peers) == 1


@slow
def test_refused_input_is_a_refusal_in_a_turn_and_a_failure_in_a_stream():
    script = answer("", 0, reason="PROHIBITED_INPUT_CONTENT")
    with live_server("gemini", on_marker=script, on_request=script) as server:
        assert asked(server).refused
        with pytest.raises(ItemError, match="refused the input"):
            streamed(server, done)


@slow
def test_a_turn_waits_for_its_transcript_and_fails_without_one(monkeypatch):
    async def late(peer):
        await peer.say("", 0.1, transcribed=False)
        await peer.content(output_transcription={"text": "Late.", "finished": True})

    with live_server("gemini", on_request=late) as server:
        assert asked(server).text == "Late."
        monkeypatch.setattr(gemini, "MISSING_SECONDS", 0.01)
        server.on_request = answer("", 0.1, transcribed=False)
        with pytest.raises(ItemError, match="no transcript"):
            asked(server, retries=0)


def recording(seconds):
    return Attachment("audio", MediaFile("a.wav", dialogues.tone(220, seconds)))


@slow
@pytest.mark.parametrize(
    ("model", "hears_history"),
    [
        ("gemini-3.1-flash-live-preview", True),
        ("models/gemini-3.8-live", True),
        ("gemini-3.8-live-extended-thinking", False),
        ("gemini-2.5-flash-native-audio-latest", False),
    ],
)
def test_sound_is_real_time_input_unless_the_model_hears_its_history(model, hears_history):
    asking = request(recording(0.5), "What is it?")
    with live_server("gemini") as server:
        (reply,) = replies(f"gemini-live:{model}", asking, base_url=server.url)
    (peer,) = server.peers
    live = "text" if hears_history else "audio"
    assert (peer.kinds[1:], peer.version) == (
        ["clientContent", "activityStart", live, "activityEnd"],
        "v1beta",
    )
    assert (peer.of("text"), peer.samples) == (["What is it?"], 8000)
    assert reply.notes == (() if hears_history else (gemini.SOUND_LAST,))


@slow
def test_a_model_that_is_deaf_to_history_hears_every_turn_of_a_dialogue():
    said = [("user", recording(0.25)), ("assistant", "I see."), ("user", recording(0.5))]
    talk = Request(tuple(Message(role, (part,)) for role, part in said))
    with live_server("gemini") as server:
        (reply,) = replies("gemini-live:m", talk, base_url=server.url)
    (peer,) = server.peers
    assert peer.of("text")[:3] == ["[Recording 1]", "I see.", "[Recording 2]"]
    # All of the sound is one piece at the end, with a second between the turns.
    assert (len(peer.of("audio")), peer.given[-1][1], peer.samples) == (1, "audio", 28_000)
    assert reply.notes == (gemini.AS_ONE_RECORDING,)
