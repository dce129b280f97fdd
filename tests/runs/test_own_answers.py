"""Every way in which a reply arrives gives its own answer to scorers and judges."""

import json
import shutil
from contextlib import closing

import evaluate
import pytest

import avdialog
from avdialog.models.silent_token import SilentTokenFilter
from avdialog.protocols.duplex.playback import Playback
from support.commands import journal
from support.dialogues import LIGHT, Cast, dialogue, words_in, write_items
from support.levels import questions, write_predictions
from support.server import text_of
from support.streams import layout, play, said, scripted
from support.turns_on_film import turn_row

MESSY = "◁think▷SECRET no.◁/think▷yes\nHuman: Sure?\nAssistant: no"


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_a_run_scores_the_own_answer_keeps_the_raw_reply_and_counts(server, tmp_path):
    replies = iter([lambda body: MESSY, lambda body: f"{text_of(body)} yes", lambda body: "yes"])
    server.answer = lambda body: next(replies)(body)
    data = questions(tmp_path / "levels", 3)
    report = avdialog.run("avi", "openai:m", tmp_path / "run", data=data, concurrency=1)
    task = report["tasks"]["ASQA"]
    assert task["score"] == 100
    assert task["removed"] == {"thinking": 1, "prompt": 1, "turns": 1}
    assert "invented turns were removed before scoring (1 of 3)" in str(report)
    outputs = [line["output"] for line in journal(tmp_path / "run" / "replies")]
    assert [each["text"] for each in outputs] == ["yes"] * 3
    assert (outputs[0]["raw"], outputs[0]["thinking"]) == (MESSY, "SECRET no.")
    assert "raw" not in outputs[2]


def test_a_run_that_stored_only_the_raw_reply_is_scored_on_the_own_answer(server, tmp_path):
    avdialog.run("avi", "openai:m", tmp_path / "run", data=questions(tmp_path / "levels", 1))
    [file] = (tmp_path / "run" / "replies").glob("*.jsonl")
    line = json.loads(file.read_text())
    write_lines(file, [{**line, "output": {"text": MESSY}}])
    task = avdialog.report(tmp_path / "run")["tasks"]["ASQA"]
    assert (task["score"], task["removed"]["turns"]) == (100, 1)


def test_verdicts_on_whole_replies_are_named_until_they_are_given_again(server, tmp_path):
    run, data = tmp_path / "run", questions(tmp_path / "levels", 1)
    avdialog.run("avi", "openai:m", run, data=data, judge="openai:j")
    [file], [about] = (run / "replies").glob("*.jsonl"), run.glob("verdicts/*/assessor.json")
    write_lines(file, [{**json.loads(file.read_text()), "output": {"text": MESSY}}])
    as_first_stored = json.loads(about.read_text())
    del as_first_stored["own_answers"]
    about.write_text(json.dumps(as_first_stored))
    said_whole = "The rewrite judge saw 1 of the replies whole"
    assert said_whole in str(avdialog.judge(run, "openai:j"))
    assert f"verdicts/{about.parent.name}" in str(avdialog.report(run))
    shutil.rmtree(about.parent)
    assert said_whole not in str(avdialog.judge(run, "openai:j"))


def test_the_official_rules_still_score_saved_replies_as_they_were_written(tmp_path):
    data = questions(tmp_path / "levels", 2)
    saved = write_predictions(tmp_path / "out", ASQA=["<think>Hm.</think>yes", "yes"])
    strict = avdialog.score("avi", data, saved, out=tmp_path / "run")["tasks"]["ASQA"]
    official = avdialog.report(tmp_path / "run", rules="official")["tasks"]["ASQA"]
    assert (strict["score"], strict["removed"]["thinking"]) == (100, 1)
    assert (official["score"], official["removed"]["thinking"]) == (50, 0)


def test_a_pipelines_list_of_messages_is_read_as_its_last_turn(tmp_path):
    chat = [{"role": "user", "content": "Say no or yes."}, {"role": "assistant", "content": "yes"}]
    saved = write_predictions(tmp_path / "out", ASQA=[chat])
    task = avdialog.score("avi", questions(tmp_path / "levels", 1), saved)["tasks"]["ASQA"]
    assert (task["score"], task["removed"]["prompt"]) == (100, 1)


@pytest.mark.parametrize("saved", [False, True])
def test_neither_a_dialogues_judge_nor_its_later_turns_see_what_was_removed(
    server, tmp_path, saved
):
    cast = Cast(server, tmp_path)
    cast.model = lambda body: "[THINK]HIDDEN[/THINK]I am sorry.\nUser: INVENTED\nAssistant: Ok."
    data = write_items(tmp_path / "data", [dialogue(0, turns=2)])
    options = {"judge": "openai:judge", "out": tmp_path / "run"}
    if saved:
        rows = write_lines(tmp_path / "p.jsonl", [{"id": "d0", "turns": [cast.model(None)] * 2}])
        report = avdialog.score("multi", data, rows, settings=LIGHT, **options)
    else:
        settings = {**LIGHT, "input": "transcript"}
        report = avdialog.run("multi", "openai:model", data=data, settings=settings, **options)
    assert report["complete"]
    assert report["tasks"]["dialogue"]["removed"] == {"thinking": 1, "prompt": 0, "turns": 1}
    assert "I am sorry." in words_in(cast.asked("judge")[0])
    assert not [b for b in server.bodies if "HIDDEN" in words_in(b) or "INVENTED" in words_in(b)]
    final = journal(tmp_path / "run" / "replies")[-1]["output"]
    assert [turn["raw"] for turn in final["turns"]] == [cast.model(None)] * 2


def test_a_turn_invented_for_the_other_speaker_earns_nothing(tmp_path):
    data = write_items(tmp_path / "data", [turn_row(0), turn_row(1)])
    (data / "talk.mp4").touch()
    replies = ['I am not sure.\n"A": "It is red."', "B: It is red.\nSpeaker A: No, blue."]
    rows = [{"id": f"t{n}", "reply": reply} for n, reply in enumerate(replies)]
    report = avdialog.score("partner", data, write_lines(tmp_path / "p.jsonl", rows))
    assert report["summary"]["accuracy"] == 50
    assert report["tasks"]["next_turn"]["removed"]["turns"] == 2
    rows = write_lines(tmp_path / "p.jsonl", rows[:1])
    assert avdialog.score("partner", data, rows)["summary"]["accuracy"] == 0


@pytest.mark.slow
def test_the_metric_removes_that_turn_too():
    metric = evaluate.load(avdialog.metric_path("partner"))
    replies = ['I am not sure.\n"A": "It is red."', "B: It is red.\nSpeaker A: No, blue."]
    references = [{"checks": {"accept": ["red"], "reject": ["blue"]}}] * 2
    assert (
        metric.compute(predictions=replies[:1], references=references[:1])["summary"]["accuracy"]
        == 0
    )
    assert metric.compute(predictions=replies, references=references)["summary"]["accuracy"] == 50


@pytest.mark.slow
def test_a_metric_scores_the_own_answer():
    metric = evaluate.load(avdialog.metric_path("language_mixing"))
    reference = {"lang": "en", "user": "Hello."}
    reply = "<think>用户在问好,我应该用英文回答。</think>Hello there, how are you?"
    assert metric.compute(predictions=[reply], references=[reference])["score"] == 0


def test_streamed_thinking_is_no_speech_and_the_answer_starts_after_it():
    now = 0
    with closing(Playback(lambda: now, 10)) as playback:
        pieces = ["<th", "ink>Two or", " three?</think>", " Three", "\nHuman: Sure?"]
        for now, piece in enumerate(pieces):  # noqa: B007 - the clock reads it
            playback.write("a", piece)
        playback.write("b", "<think>Nothing to say.</think>")
        heard = playback.heard()
    assert heard.utterances == [{"start": 3, "end": 3.4, "text": "Three"}]
    assert heard.facts["removed"] == ["thinking", "turns"]
    assert heard.facts["raw"].startswith("".join(pieces))


@pytest.mark.parametrize(("answer", "texts"), [("Three.", ["Three."]), ("Silent.", [])])
def test_streamed_thinking_may_weigh_the_silent_token(answer, texts):
    text = SilentTokenFilter()
    with closing(Playback(lambda: 0, 10)) as playback:
        for piece in ("<think>Say <sil", "ent>? Hm.</think>", answer):
            playback.write("a", text.add(piece))
        assert [each["text"] for each in playback.heard().utterances] == texts


def test_a_polled_models_thinking_is_no_speech(tmp_path, monkeypatch):
    layout(tmp_path)
    replies = iter(["[THINK]Say red?[/THINK]<silent>", "[THINK]Not <silent> now.[/THINK]Red."])
    model = scripted(monkeypatch, lambda messages: next(replies, "<silent>"))
    report, [line] = play(tmp_path, model)
    assert said(line) == [(2, 2.4, "Red.")]
    assert report["tasks"]["CQI"]["removed"]["thinking"] == 1


def test_saved_utterances_of_thinking_break_no_silence(tmp_path):
    checks = {"accept": [["red"]], "reject": ["blue"]}
    slots = [
        {"start": 0, "end": 5, "expect": "silent"},
        {"start": 5, "end": 9, "expect": "speak", "reference": "red", "checks": checks},
    ]
    layout(tmp_path, duration=9, slots=slots)
    texts = {1: "<think>Blue,", 2: "or is it", 3: "not?</think>", 6: "<think>Blue.</think>Red."}
    utterances = [{"start": at, "end": at + 0.5, "text": text} for at, text in texts.items()]
    rows = write_lines(tmp_path / "p.jsonl", [{"id": "i0", "utterances": utterances}])
    assert avdialog.score("dive", tmp_path, rows)["tasks"]["CQI"]["score"] == 100
