"""The loop: who is told what, when it stops, and what a fault or a kill costs."""

import asyncio
import json
import subprocess
import threading
from base64 import b64decode

import numpy as np
import pytest
from aiohttp import web

import avdialog
from avdialog.media.wav import parse_wav
from support.commands import cli, command, journal, model_file
from support.dialogues import (
    LINES,
    dialogue,
    sounds_in,
    spoken,
    tone,
    turn_of,
    words_in,
    write_items,
)

USER = "openai:user"
PRICES = "\n[prices]\ninput = 200\noutput = 0\n"  # one for each request


def finals(folder):
    return [line for line in journal(folder / "replies") if line["step"] == "final"]


def ending(folder):
    output = finals(folder)[-1]["output"]
    return output["stop_reason"], len(output.get("turns", ()))


def line(text, state="continue"):
    return json.dumps({"text": text, "state": state})


def test_the_model_hears_the_user_and_is_told_nothing_else(talk, cast, tmp_path):
    assert talk(user=USER, settings={"turns": 4})["complete"]
    asked = cast.asked("model")
    assert [len(sounds_in(body)) for body in asked] == [1, 2, 3, 4]
    assert asked[-1]["modalities"] == ["text", "audio"]
    told = words_in(asked[-1])
    assert not [secret for secret in ("SECRET", "angry", "sad", *LINES[:4]) if secret in told]
    assert all(reply in told for reply in LINES[-3:])
    assert all(text in words_in(cast.asked("user")[-1]) for text in ("SECRET-GOAL", LINES[-3]))

    turns = finals(tmp_path / "run")[0]["output"]["turns"]
    assert [(t["user"], t["emotion"]) for t in turns[:2]] == [
        (LINES[0], "sad"),
        (LINES[1], "angry"),
    ]
    for turn, sent in zip(turns, sounds_in(asked[-1]), strict=True):
        assert (tmp_path / "run" / turn["user_audio"]).read_bytes() == b64decode(sent)
        assert (tmp_path / "run" / turn["reply_audio"]).read_bytes() == tone(330)
        assert turn["latency"] > 0


def test_a_preset_changes_pitch_rate_and_gain(talk, cast):
    emotions = ("neutral", "sad", "angry")
    talk([dialogue(0, script=[{"text": "Well", "emotion": each} for each in emotions])])
    sounds = [parse_wav(b64decode(each)).decode() for each in sounds_in(cast.asked("model")[-1])]
    waves = [sound.samples[0] for sound in sounds]
    peaks = [np.abs(np.fft.rfft(wave, 64_000)).argmax() / 4 for wave in waves]
    assert 12 * np.log2(np.divide(peaks, 220)) == pytest.approx([0, -3, 1], abs=0.3)
    assert [0.3 / sound.duration for sound in sounds] == pytest.approx([1, 0.8, 1.15], abs=0.02)
    levels = [20 * np.log10(wave.std() / waves[0].std()) for wave in waves]
    assert levels == pytest.approx([0, -6, 6], abs=0.1)


def test_a_prompt_bank_gives_the_emotions_and_the_examples(talk, cast, tmp_path):
    for name, hertz in (("a.wav", 300), ("b.wav", 400)):
        (tmp_path / name).write_bytes(tone(hertz))
    (tmp_path / "bank.csv").write_text("file,emotion,text\na.wav,sad,Alas\nb.wav,Wistful,Ah\n")
    bank = {"prompt_bank": str(tmp_path / "bank.csv"), "turns": 2}
    with pytest.raises(avdialog.InputError, match="cannot speak after an example"):
        talk(user=USER, settings=bank)

    cast.emotion = lambda body: '{"emotion": "wistful"}'
    voice = model_file(tmp_path / "voice.toml", "openai:tts", clones=True)
    report = talk(user=USER, settings={**bank, "voice": str(voice)})
    assert "user_voice:prompt_bank#" in report["signature"]
    assert [body["ref_text"] for body in cast.asked("tts")] == ["Alas", "Ah"]
    assert b64decode(cast.asked("tts")[1]["ref_audio"].rpartition(",")[2]) == tone(400)
    assert 'one of: "sad", "wistful"' in words_in(cast.asked("emotion")[0])


def test_a_script_needs_no_user_model_and_is_labelled(talk, cast, tmp_path):
    cast.model = lambda body: spoken("The same every time.")
    report = talk([dialogue(0, 5)])
    assert (cast.asked("user"), ending(tmp_path / "run")) == ([], ("ended", 5))
    assert "user:scripted" in report["signature"]
    assert "user_voice:prosody_preset" in report["signature"]
    assert "scripted, not interactive" in str(report)


def test_recorded_lines_are_played_as_they_are(talk, cast, tmp_path):
    write_items(tmp_path / "data", [])
    (tmp_path / "data" / "furious.wav").write_bytes(tone(500))
    talk(
        [
            dialogue(
                0, lang="de", script=[{"text": "Nein", "emotion": "rage", "audio": "furious.wav"}]
            )
        ]
    )
    assert [b64decode(each) for each in sounds_in(cast.asked("model")[0])] == [tone(500)]
    assert cast.asked("tts") == []


@pytest.mark.parametrize("state", ["ended", "relieved"])
def test_a_closing_line_still_gets_its_reply(talk, cast, tmp_path, state):
    cast.user = lambda body: line("Thanks, bye", state)
    talk(user=USER)
    assert (ending(tmp_path / "run"), len(cast.asked("model"))) == ((state, 2), 2)


def test_ten_turns_are_the_cap(talk, tmp_path):
    talk(user=USER)
    assert ending(tmp_path / "run") == ("cap", 10)


def test_either_side_can_stagnate(talk, cast, tmp_path):
    usual, cast.model = (
        cast.model,
        lambda body: spoken("I am sorry to hear that" + "!" * turn_of(body)),
    )
    talk(user=USER)
    assert ending(tmp_path / "run") == ("stagnation", 3)
    cast.model, cast.user = usual, lambda body: line("You are not listening to me.")
    talk(user=USER, out="other")
    assert ending(tmp_path / "other") == ("stagnation", 4)


def test_a_transcript_fed_run_sends_no_sound_and_says_so(talk, cast):
    report = talk(settings={"input": "transcript"})
    assert (cast.asked("tts"), sounds_in(cast.asked("model")[-1])) == ([], [])
    assert LINES[2] in words_in(cast.asked("model")[-1])
    assert ("input:transcript" in report["signature"], "Transcript-fed" in str(report)) == (1, 1)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([dialogue(0, script=None, opening="Hello")], {}, "have no script"),
        ([dialogue(0, script=[{"text": "Hm", "emotion": "smug"}])], {}, 'no emotion "smug"'),
        (None, {"drop": "audio"}, "nothing to reply to"),
        (None, {"user": "baseline:random"}, "cannot be the user model"),
        (None, {"settings": {"turns": 11}}, "turns"),
        (None, {"settings": {"lang": "fr"}}, "no item to run"),
    ],
)
def test_what_cannot_work_is_refused_before_any_request(talk, server, rows, options, cause):
    with pytest.raises(avdialog.InputError, match=cause):
        talk(rows, **options)
    assert server.bodies == []


@pytest.mark.parametrize("change", [{"user": USER}, {"settings": {"turns": 2}}])
def test_another_user_may_not_resume_a_run(talk, change):
    talk()
    with pytest.raises(avdialog.InputError, match=r'user was "scripted"|turns was "10"'):
        talk(**change)


def test_espeak_leaves_out_chinese_dialogues_and_says_so(talk):
    rows = [dialogue(0, 1), dialogue(1, lang="zh", script=["你好"])]
    report = talk(rows, settings={"voice": "espeak"})
    assert (report["tasks"]["dialogue"]["items"], report["complete"]) == (1, True)
    assert "Dialogues in zh are left out" in str(report)
    assert (
        talk(rows, settings={"input": "transcript"}, out="read")["tasks"]["dialogue"]["items"] == 2
    )


@pytest.mark.parametrize("part", ["model", "user", "emotion", "tts"])
def test_a_failed_service_makes_an_error_that_resumes_at_its_step(talk, cast, tmp_path, part):
    def run():
        return talk(user=USER, judge="openai:judge", settings={"turns": 4})

    usual = getattr(cast, part)
    failing = lambda body: web.Response(status=400) if len(cast.asked(part)) == 3 else usual(body)  # noqa: E731
    setattr(cast, part, failing)
    report = run()
    task = report["tasks"]["dialogue"]
    assert (report["complete"], task["score"], task["failed"]) == (False, None, 1)
    assert list(report["details"]["endings"]["rows"]) == ["error"]
    assert run()["tasks"]["dialogue"]["score"] == 80
    expected = {"model": 4, "user": 3, "emotion": 3, "tts": 4}
    assert {name: len(cast.asked(name)) - (name == part) for name in expected} == expected


def test_a_user_that_breaks_the_form_is_asked_again_and_never_guessed_at(talk, cast, tmp_path):
    cast.user = lambda body: "Sure! Here is my next line: hello."
    report = talk(user=USER)
    assert (len(cast.asked("user")), len(cast.asked("model"))) == (3, 1)
    assert "turn 2: the user model gave no valid answer in 3 tries" in str(report)


@pytest.mark.slow
@pytest.mark.parametrize(("part", "who"), [("model", "the model"), ("user", "the user")])
def test_a_side_that_waits_for_ever_is_recorded_as_a_timeout(talk, cast, tmp_path, part, who):
    setattr(cast, part, lambda body: asyncio.sleep(60))
    report = talk(user=USER, judge="openai:judge", settings={"turn_timeout": 3})
    assert (report["complete"], ending(tmp_path / "run")[0]) == (False, "timeout")
    assert f"timeout: {who} gave nothing within 3 s" in str(report)
    assert cast.asked("judge") == []


def test_dialogues_run_side_by_side(talk, cast):
    usual, together = cast.model, {}

    async def all_at_once(body):
        await together.setdefault("barrier", asyncio.Barrier(12)).wait()
        return usual(body)

    cast.model = all_at_once
    rows = [dialogue(number, 2) for number in range(12)]
    assert talk(rows, concurrency=12, settings={"turn_timeout": 20})["complete"]


@pytest.mark.slow
def test_a_kill_in_turn_four_repeats_nothing_of_the_first_three(cast, tmp_path):
    usual, reached = cast.model, threading.Event()

    def stalling(body):
        if turn_of(body) < 4 or reached.is_set():
            return usual(body)
        reached.set()
        return asyncio.sleep(60)

    cast.model = stalling
    words = ["run", "multi", "--data", write_items(tmp_path / "data", [dialogue(0)])]
    words += ["--model", cast.speaker, "--user", USER, "--out", tmp_path / "run"]
    words += [
        w for pair in {**cast.settings, "turns": "5"}.items() for w in ("--set", "=".join(pair))
    ]
    with subprocess.Popen(command(*words), stderr=subprocess.DEVNULL) as child:
        assert reached.wait(60)
        child.kill()
    # Or the shared cache could hide a repeated request.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AVDIALOG_CACHE", str(tmp_path / "empty"))
        assert cli(*words).exit_code == 0
    asked = cast.asked("model")
    assert [turn_of(body) for body in asked] == [1, 2, 3, 4, 4, 5]
    assert asked[3] == asked[4]
    assert [len(cast.asked(part)) for part in ("user", "emotion", "tts")] == [4, 4, 5]


def test_each_party_is_counted_apart_and_all_count_towards_the_limit(talk, cast, tmp_path):
    cast.speaker.write_text(cast.speaker.read_text() + PRICES)
    user = tmp_path / "user.toml"
    user.write_text(f'model = "{USER}"{PRICES}')
    voice = tmp_path / "voice.toml"
    voice.write_text('model = "openai:tts"\nprices = { minute = 0 }')
    rows = [dialogue(number) for number in range(4)]

    def run(**options):
        return talk(rows, user=user, settings={"turns": 3, "voice": str(voice)}, **options)

    guess = run(dry_run=True, judge="openai:judge")["estimate"]
    counts = {"model": 12, "user": 8, "emotion": 8, "text": 4, "acoustic": 12}
    assert {party: each["requests"] for party, each in guess.items()} == counts
    stopped = run(max_cost=15)
    costs = {party: each["cost"] for party, each in stopped["usage"].items()}
    assert (costs, stopped["complete"]) == ({"model": 7, "user": 4, "emotion": 4}, False)
    assert run(dry_run=True)["estimate"]["user"]["cost"] == pytest.approx(4)
    assert run(max_cost=29)["usage"]["model"] | {"input_tokens": 0, "output_tokens": 0} == {
        **dict.fromkeys(("cached", "unpriced", "input_tokens", "output_tokens"), 0),
        "replies": 12,
        "cost": 12,
    }


def test_repeats_are_new_conversations(talk, cast):
    talk(user=USER, repeats=2, settings={"turns": 2})
    assert (len(cast.asked("user")), len(cast.asked("model"))) == (2, 4)


def test_an_odd_id_cannot_put_audio_outside_the_run(talk, tmp_path):
    talk([dialogue(0, 1, id="../../x y"), dialogue(1, 1, id="x/y")])
    assert len({path.parent for path in tmp_path.glob("run/audio/*/*.wav")}) == 2


def test_a_withheld_copy_can_still_be_talked_with(cast, tmp_path):
    data = write_items(tmp_path / "data", [dialogue(0)])
    assert cli("data", "withhold", data, "--out", tmp_path / "blind").exit_code == 0
    options = {"data": tmp_path / "blind", "settings": cast.settings}
    report = avdialog.run("multi", cast.speaker, tmp_path / "run", **options)
    assert (report["complete"], len(cast.asked("model"))) == (True, 3)
