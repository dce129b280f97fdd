"""A cascade with `[listen]`, through whole runs."""

import asyncio
import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from aiohttp import web

from avdialog.base.errors import InputError
from avdialog.media.sound import Sound
from avdialog.models.cascade import CAPTION_REFUSED, UNSPOKEN
from avdialog.models.registry import model_settings, open_model, read_settings
from avdialog.models.tts.espeak import Espeak
from avdialog.models.voice_agent.answer import CUT_OFF, REFUSED, WAITED
from support import tiny_models
from support.media import numbered_video
from support.server import completion
from support.streams import beeps, layout, lines, play, said, scripted, tone
from support.turns import replies, request
from support.voice_agent import agent_file, hear_any_sound, stage_server

LONG = "One two three four. Five six seven eight. Nine ten eleven twelve."
ASKS = (0.5, 1.5)
#: The VAD decides at the end of a frame, and is heard at the end of a chunk.
FRAME = 0.1
CLOCKS = ("virtual", "charged", "real")
STAGES = {"hear": {"model": "hf:a"}, "answer": {"model": "hf:b"}, "speak": {"model": "espeak"}}


@pytest.fixture
def stages(monkeypatch):
    hear_any_sound(monkeypatch)
    with stage_server() as server:
        yield server


@pytest.fixture
def run(stages, tmp_path):
    """Plays beeps at these times to the agent, and returns the report and the final lines."""

    def run(*spans, seconds=8, clock="virtual", count=1, options=None, video=None, **tables):
        media = {"audio": beeps(tmp_path / "a.wav", spans, seconds)}
        layout(tmp_path, count, seconds, **media, **({"video": video} if video else {}))
        settings = {"clock": clock, "max_lag": 30, "reruns": 0}
        model = agent_file(tmp_path, stages, **tables)
        return play(tmp_path, model, settings=settings, **options or {})

    return run


def heard(line):
    return " ".join(text for _, _, text in said(line))


def spent(folder):
    """The journal's cost, by step."""
    costs = Counter()
    for line in lines(folder):
        costs[line["step"]] += line.get("usage", {}).get("cost", 0)
    return dict(+costs)


def test_each_turn_is_answered_after_its_silence_with_the_conversation_so_far(run, stages):
    report, (line,) = run(ASKS, (4, 5))
    assert said(line) == [
        (pytest.approx(2, abs=FRAME), pytest.approx(3, abs=FRAME), "Answer 1."),
        (pytest.approx(5.5, abs=FRAME), pytest.approx(6.5, abs=FRAME), "Answer 2."),
    ]
    assert stages.heard == pytest.approx([1.8, 1.8], abs=FRAME)
    assert stages.asked[1] == ["Watch.", "Question 1.", "Answer 1.", "Question 2."]
    assert line["output"]["perceived"] == [["hear", "Question 1."], ["hear", "Question 2."]]
    assert "clock:virtual|trigger:vad@500ms,barge_in@800ms" in report["signature"]


def test_a_pause_shorter_than_the_silence_ends_no_turn_and_a_click_begins_none(run, stages):
    _, (line,) = run(ASKS, (1.9, 2.5), (6, 6.05))
    assert [start for start, _, _ in said(line)] == pytest.approx([3], abs=FRAME)
    assert stages.heard == pytest.approx([2.8], abs=FRAME)


def test_a_barge_in_stops_the_answer_which_is_remembered_as_far_as_it_was_heard(run, stages):
    stages.answer = lambda number: LONG if number == 1 else "Fine."
    _, (line,) = run(ASKS, (4.4, 6))
    assert said(line)[1][1:] == (pytest.approx(4.4 + 0.8, abs=FRAME), "Five six")
    assert heard(line) == "One two three four. Five six Fine."
    assert stages.asked[1][2:] == ["One two three four. Five six", "Question 2."]
    assert stages.heard[1] == pytest.approx(0.3 + 1.6 + 0.5, abs=FRAME)


@pytest.mark.parametrize("start", [3, 7.8])
def test_a_backchannel_neither_stops_the_answer_nor_is_answered(run, stages, start):
    stages.answer = lambda number: LONG
    _, (line,) = run(ASKS, (start, start + 0.6), seconds=10)
    assert (heard(line), len(stages.heard)) == (LONG, 1)


def test_without_barge_in_it_talks_to_the_end_and_then_answers(run, stages):
    stages.answer = lambda number: LONG if number == 1 else "Fine."
    report, (line,) = run(ASKS, (3, 5), listen={"barge_in": False})
    assert heard(line) == f"{LONG} Fine."
    assert stages.asked[1][2] == LONG
    assert "trigger:vad@500ms,no_barge_in" in report["signature"]


@pytest.mark.parametrize("transcript", ["", " . ", "[BLANK_AUDIO]", "(coughs)"])
def test_a_turn_without_words_is_not_answered(run, stages, transcript):
    stages.hear = lambda number: transcript
    _, (line,) = run(ASKS)
    assert (said(line), len(stages.heard), stages.asked) == ([], 1, [])


@pytest.mark.parametrize(
    ("reply", "notes"),
    [
        ("<silent>", None),
        ("<think>Hm. Well.</think>", None),
        (completion("", "content_filter"), [REFUSED]),
        (completion("", "length"), [CUT_OFF]),
        ("Привет.", [UNSPOKEN]),
    ],
)
def test_a_turn_that_gets_no_speech_joins_the_next(run, stages, reply, notes):
    stages.answer = lambda number: reply if number == 1 else "Yes."
    _, (line,) = run(ASKS, (4, 5), speak={"languages": ["en"]})
    assert (heard(line), line["output"].get("notes")) == ("Yes.", notes)
    assert stages.asked[1] == ["Watch.", "Question 1. Question 2."]


@pytest.mark.parametrize("clock", CLOCKS)
def test_every_request_is_made_anew_and_journalled_once(run, stages, tmp_path, clock):
    stages.hear, stages.answer = lambda number: "Well?", lambda number: "Yes. No."
    options = {"cache": True, "max_cost": 1000}
    _, finals = run((0.2, 0.6), seconds=1, clock=clock, count=2, options=options)
    assert [heard(line) for line in finals] == ["Yes. No."] * 2
    assert (len(stages.heard), len(stages.asked), len(stages.said)) == (2, 2, 4)
    assert spent(tmp_path) == pytest.approx(
        {"stream": 2, "recogniser-bill": 0.04, "voice-bill": 0.014}
    )


def test_the_charged_clock_adds_the_stages_time(run, stages):
    async def slowly(number):
        await asyncio.sleep(0.3)
        return "Yes."

    stages.hear = stages.answer = slowly
    _, (line,) = run(ASKS, clock="charged")
    assert said(line)[0][0] >= 2 + 0.6


def test_a_users_own_voice_says_a_repeated_sentence_anew(run, stages, monkeypatch):
    texts = []

    def say(text, *, speaker, lang, like):
        texts.append((text, lang))
        return tone(0.5), 16_000

    stages.answer = lambda number: "Ja."
    voice = {"model": scripted(monkeypatch, say), "languages": ["de"]}
    run(ASKS, (4, 5), speak=voice, hear={"language": "de"})
    assert texts == [("Ja.", "de")] * 2


def test_a_voice_that_lacks_the_language_is_refused(run):
    with pytest.raises(InputError, match='does not speak "de"'):
        run(ASKS, hear={"language": "de"})


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("stage", ["hear", "answer", "speak"])
def test_a_stages_failure_fails_the_instance(run, stages, tmp_path, stage, clock):
    setattr(stages, stage, lambda number: web.Response(status=500, text=f"{stage} is down"))
    _, (line,) = run((0.2, 0.6), seconds=1, clock=clock)
    assert (line["status"], f"{stage} is down" in line["output"]["error"]) == ("failed", True)
    costs = spent(tmp_path)
    assert costs.get("stream", 0) + costs.get("stopped", 0) == (stage == "speak")


def test_a_refused_key_stops_the_run(run, stages):
    stages.answer = lambda number: web.Response(status=401, text="bad key")
    with pytest.raises(InputError, match="bad key"):
        run(ASKS)


def test_a_retry_is_noted(run, stages):
    busy = web.Response(status=503, headers={"Retry-After": "0.2"})
    stages.hear = lambda number: busy if number == 1 else "Well?"
    _, (line,) = run(ASKS, hear={"retries": 1})
    assert (heard(line), WAITED in line["output"]["notes"]) == ("Answer 1.", True)


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_cost_limit_stops_the_stream_and_is_not_scored_as_silence(run, stages, tmp_path, clock):
    speak = {"prices": {"characters": 1e9}}
    report, finals = run((0.2, 0.6), seconds=1, clock=clock, speak=speak, options={"max_cost": 50})
    assert (report["complete"], finals, stages.said) == (False, [], [])
    assert spent(tmp_path) == pytest.approx({"stream": 1, "recogniser-bill": 0.02})


def test_streams_at_once_keep_their_own_conversations(run, stages):
    _, finals = run(ASKS, (4, 5), count=3, options={"concurrency": 3})
    assert [len(said(line)) for line in finals] == [2] * 3
    assert sorted(map(len, stages.asked)) == [2, 2, 2, 4, 4, 4]
    assert len({messages[1] for messages in stages.asked if len(messages) == 4}) == 3


def kinds(content):
    return "text" if isinstance(content, str) else [part["type"] for part in content]


def test_an_answerer_that_takes_images_gets_the_latest_frames_with_the_turn(run, stages, tmp_path):
    video = numbered_video(tmp_path / "v.mp4", count=80).name
    run(ASKS, (4, 5), video=video, answer={"takes": ["image"]}, listen={"frames": 2})
    pictured = ["image_url", "image_url", "text"]
    assert list(map(kinds, stages.asked[1])) == ["text", "text", "text", pictured]
    assert stages.asked[0][-1][1] != stages.asked[1][-1][1]


def test_a_captioner_describes_the_frame_and_its_usage_is_counted(run, stages, tmp_path):
    video = numbered_video(tmp_path / "v.mp4", count=80).name
    script = {1: "Stripes.", 2: "Yes.", 3: completion(None, refusal="No.")}
    stages.answer = script.get
    _, (line,) = run(ASKS, (4, 5), video=video, see={"prices": {"input": 4000, "output": 0}})
    assert '"Stripes."' in stages.asked[1][-1]
    assert (heard(line), line["output"]["notes"]) == ("Yes.", [CAPTION_REFUSED, REFUSED])
    assert spent(tmp_path)["stream"] == pytest.approx(2 + 1 + 2)


def test_a_turn_request_is_answered_as_by_any_cascade(stages, tmp_path):
    tables = tomllib.loads(Path(agent_file(tmp_path, stages)).read_text())
    (reply,) = replies(tables.pop("model"), request("Well?"), **tables)
    assert (reply.text, stages.asked) == ("Answer 1.", [["Well?"]])


@pytest.mark.parametrize(
    ("tables", "streams", "concurrency"),
    [({}, True, 8), ({"speak": {"model": "espeak"}}, True, 1), ({"listen": None}, False, 8)],
)
def test_the_settings_tell_whether_it_streams(stages, tmp_path, tables, streams, concurrency):
    settings = read_settings(agent_file(tmp_path, stages, **tables))
    model = open_model(settings)
    assert settings.capabilities == model.capabilities
    assert (model.capabilities.streams, model.duplex() is not None) == (streams, streams)
    assert model.concurrency == concurrency
    if streams:
        assert (model.duplex().takes, model.duplex().clock) == ({"audio"}, "real")


def test_listening_enters_the_identity_only_where_it_is_asked_for():
    plain = model_settings({"model": "cascade", **STAGES}, "test").identity()
    listening = model_settings({"model": "cascade", "listen": {}, **STAGES}, "test").identity()
    assert list(plain) == ["model", "hear", "answer", "speak"]
    assert listening == {**plain, "listen": listening["listen"]}
    assert model_settings(listening, "test").identity() == listening


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hear": None}, r"\[listen] needs \[hear]\."),
        ({"hear": None, "speak": None}, r"needs \[hear] and \[speak]"),
        ({"listen": True}, '"listen" is not a table'),
        ({"listen": {"silense": 1}}, r'\[listen].*"silense"(?s:.*)"silence"'),
        ({"listen": {"silence": 700}}, r'\[listen]: "silence".* 10'),
        ({"listen": {"silence": float("nan")}}, '"silence"'),
        ({"listen": {"threshold": 1}}, '"threshold"'),
        ({"listen": {"barge_in": 0.5}}, '"barge_in".*boolean'),
        ({"listen": {"barge_in_speech": True}}, '"barge_in_speech".*number'),
        ({"model": "openai:m"}, r"only a cascade has a \[listen]"),
    ],
)
def test_a_bad_listen_table_is_refused(changes, cause):
    values = {"model": "cascade", "listen": {}, **STAGES, **changes}
    with pytest.raises(InputError, match=cause):
        model_settings({name: value for name, value in values.items() if value is not None}, "test")


@pytest.mark.slow
def test_a_local_model_passes_on_each_rows_reply_as_it_is_written(tmp_path):
    partials = [], []
    asked = [
        replace(request(text), on_partial=seen.append)
        for text, seen in zip(("Why?", "And why not?"), partials, strict=True)
    ]
    spec = f"hf:{tiny_models.tiny_text_model(tmp_path)}"
    for reply, seen in zip(replies(spec, *asked, max_tokens=5), partials, strict=True):
        assert (seen[0].usage["output_tokens"], seen[-1]) == (1, reply)


@pytest.mark.slow
def test_the_bundled_agent_talks_at_length_and_yields_to_a_question(tmp_path):
    script = {0.5: "Tell me a long story about a king.", 6: "Sorry, what is the capital of France?"}
    samples = np.zeros(10 * 16_000, np.float32)
    for start, text in script.items():
        speech = Espeak().speak(text).resampled(16_000).samples[0]
        samples[round(start * 16_000) :][: len(speech)] = speech
    (tmp_path / "a.wav").write_bytes(Sound(samples[None], 16_000).wav())
    layout(tmp_path, 1, 10, audio="a.wav", instruction="You are a voice assistant.")
    _, (line,) = play(tmp_path, "voice-agent-small", settings={"clock": "virtual"})
    story = [each for each in said(line) if each[0] < 8]
    assert (story[0][0], story[-1][1]) == (pytest.approx(3.1, abs=0.4), pytest.approx(6.9, abs=0.3))
    assert "Paris" in " ".join(text for _, _, text in said(line)[len(story) :])
