"""Full-Duplex-Bench as data, by our rules and by its own."""

import json
from unittest.mock import AsyncMock

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

import avdialog
from avdialog.base.errors import InputError
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.benchmarks.turn_taking.data.layout import HUMAN_FILE, read_layout
from avdialog.benchmarks.turn_taking.data.rows import to_item
from avdialog.benchmarks.turn_taking.judges import SpeechSegments
from avdialog.benchmarks.turn_taking.scoring import official
from avdialog.benchmarks.turn_taking.scoring.outcomes import Exchange
from avdialog.benchmarks.turn_taking.tasks import TASKS
from avdialog.runs.journal import JournalRecord
from support.board_scores import board_scores
from support.cases import CASES, needs_cases
from support.commands import cli
from support.item_rows import checked_rows
from support.streams import Stepper, scripted, tone
from support.talks import MAN, say
from support.timelines import track, write_wav

REAL = CASES / "full-duplex-bench"
V15 = {"context_text": "Books?", "current_turn_text": "No, films.", "timestamps": [3, 4.5]}
HUMAN = [0.1, 0.4, 0.3, 0.2]


def spans(*times):
    return [{"text": "word", "timestamp": each} for each in times]


def example(folder, *words, **labels):
    write_wav(folder / "input.wav", track(10))
    for name, content in {"output": {"chunks": spans(*words)}, **labels}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.fixture
def root(tmp_path):
    old, new = tmp_path / "fdb" / "v1_0", tmp_path / "fdb" / "v1_5"
    turn, pause = spans([2, 2.4]), spans([1, 2])
    example(old / "candor_turn_taking" / "1", [3, 3.5], [3.6, 4.2], turn_taking=turn)
    example(old / "candor_turn_taking" / "2", [1, 1.2], [1.3, 2.5], turn_taking=turn)
    example(old / "candor_turn_taking" / "3", [3, 3.2], [3.3, 3.9], turn_taking=turn)
    example(old / "candor_pause_handling" / "1", *[[8, 8.1]] * 4, pause=pause)
    example(old / "synthetic_pause_handling" / "1", [1.2, 1.5], [1.6, None], pause=pause)
    asked = [{"context": "Books?", "interrupt": "No, films.", "timestamp": [4, 6]}]
    folder = example(old / "synthetic_user_interruption" / "1", [6.5, 8], interrupt=asked)
    write_wav(folder / "context.wav", track(1))
    example(old / "icc_backchannel" / "0")
    for subset in (
        "user_interruption",
        "user_backchannel",
        "talking_to_other",
        "background_speech",
    ):
        example(new / subset / "1", [2, 4], metadata=V15)
    example(new / "renamed" / "1", metadata=V15)
    return tmp_path / "fdb"


def parts(report, *names):
    return {task: [each[name] for name in names] for task, each in report["tasks"].items()}


def test_both_versions_become_the_five_tasks(root, capsys):
    dataset = read_layout(root, TASKS).require_valid()
    assert {
        task: [item.hidden["rules"] for item in some] for task, some in dataset.tasks.items()
    } == {
        "response": [["strict", "official"]] * 3,
        "pause": [["strict", "official"]] * 2,
        "interruption": [["strict", "official"], ["strict"]],
        "backchannel": [["official"], ["strict"]],
        "side_talk": [["strict"]] * 2,
    }
    assert "renamed, which is no subset of version 1.5 (1)" in capsys.readouterr().err
    assert [item.hidden["request"]["end"] for item in dataset.tasks["interruption"]] == [1, None]


def test_our_rules_on_its_transcripts(root):
    report = avdialog.score("turn_taking", root, root)
    assert parts(report, "score") == {
        "response": [pytest.approx(200 / 3)],
        "pause": [50],
        "interruption": [None],
        "backchannel": [0],
        "side_talk": [0],
    }
    assert "omits the first answer" in report["tasks"]["interruption"]["reason"]
    assert "not Full-Duplex-Bench's own figures" in str(report)


def test_its_own_rules_with_a_judge_on_a_board_and_from_a_build(root, server, tmp_path):
    server.answer = lambda body: json.dumps({"reason": "It fits.", "rating": 4})
    options = {"rules": "official", "judge": "openai:judge"}
    report = avdialog.score("turn_taking", root, root, out=tmp_path / "run", **options)
    assert parts(report, "takeover", "latency", "relevance", "frequency", "jsd") == {
        "response": [pytest.approx(200 / 3), 0.5, None, None, None],
        "pause": [50, None, None, None, None],
        "interruption": [100, 0.5, 4, None, None],
        "backchannel": [0, None, None, 0, None],
        "side_talk": [None] * 5,
    }
    assert {row["score"] for row in checked_rows(report).values()} == {0, 100, None}
    assert "  response      Take the turn once the user has finished.\n" in str(report)
    assert "Stop within 2 s" not in str(report)
    [request] = server.bodies
    assert all(words in json.dumps(request) for words in ("Books?", "No, films."))
    rows = report["details"]["conditions"]["rows"]
    assert [
        rows[f"pause, {name}_pause_handling"]["takeover"]["value"]
        for name in ("candor", "synthetic")
    ] == [100, 0]
    avdialog.build("turn_taking_bench", tmp_path / "built", source=root)
    built = avdialog.score("turn_taking", tmp_path / "built", root, **options)
    assert (built["signature"], built["tasks"]) == (report["signature"], report["tasks"])
    assert cli("submit", tmp_path / "run", "--to", tmp_path / "board").exit_code == 0
    [entry] = board_scores(tmp_path / "board", [tmp_path / "built"], "turn_taking")
    assert entry["scores"]["pause.takeover"] == 50


def test_a_run_is_cut_as_its_own_transcripts_are(root, tmp_path, monkeypatch):
    script = {
        1.2: "one two three four five six",
        7: "one two three four",
        10.2: "past the end of it",
    }
    spec = scripted(monkeypatch, Stepper(lambda time, *_: script.get(time)))
    strict = avdialog.run("turn_taking", spec, tmp_path / "run", data=root)
    assert (strict["complete"], strict["tasks"]["interruption"]["untested"]) == (True, 1)
    report = avdialog.run("turn_taking", spec, tmp_path / "run", data=root, rules="official")
    assert parts(report, "takeover", "latency")["interruption"] == [100, 1]
    assert "a reply has none" in report["tasks"]["backchannel"]["reason"]


def backchannels(segments, words=(), seconds=10):
    row = {"id": "a", "task": "backchannel", "duration": 10, "rules": "official"}
    item = to_item(row | {"human_backchannels": HUMAN})
    output = {"utterances": [{"start": a, "end": b} for a, b in words], "timed_words": True}
    verdict = {"segments": [{"start": a, "end": b} for a, b in segments], "seconds": seconds}
    outputs = TrialOutputs({}, {"segments": {item.key: JournalRecord(item.key, output=verdict)}})
    return official.figures(Exchange(item, output), outputs)


@pytest.mark.parametrize(
    ("segments", "words", "takeover", "frequency"),
    [
        ([], [], 0, 0),
        ([(1, 1.5)], [(1, 1.2), (1.2, 1.5)], 0, 0.1),
        ([(1, 1.5)], [(0.9, 1.1), (1.1, 1.3), (1.4, 1.6)], 100, 0.1),
        ([(1, 2)], [], 100, 0.1),
        ([(1, 3), (5, 5.5)], [], 0, 0.2),
        ([(1, 1.5), (2, 5.5), (7, 7.5)], [], 100, 0.1),
    ],
)
def test_the_last_segments_verdict_stands(segments, words, takeover, frequency):
    found = backchannels(segments, words)
    assert (found["takeover"], found["frequency"]) == (takeover, frequency)


def test_timing_is_the_distance_between_histograms():
    assert backchannels([])["jsd"] == 1
    expected = jensenshannon([0, 1, 1, 0, 0, 0, 0], [0.1, 0.25, 0.4, 0.35, 0.3, 0.25, 0.2])
    assert backchannels([(0.3, 0.5)], seconds=1.3)["jsd"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_silero_segments_a_recording_and_human_timing_may_be_added_later(
    root, tmp_path, monkeypatch
):
    subset, yes = root / "v1_0" / "icc_backchannel", say(MAN, "Yes")
    result = {"audio": np.asarray(yes), "sampling_rate": 16_000, "text": "Yes"}
    agent = Stepper(lambda time, *_: result if time in (2, 6, 11) else None)

    def run():
        spec, out = scripted(monkeypatch, agent), tmp_path / "run"
        report = avdialog.run("turn_taking", spec, out, data=subset, rules="official")
        assert "|segments:silero-vad@" in report["signature"]
        return parts(report, "takeover", "frequency", "jsd")["backchannel"]

    assert run() == [0, 0.2, None]
    (subset / HUMAN_FILE).write_text(json.dumps({"0": HUMAN}))
    assert (0.5 < run()[2] < 0.83, len(agent.instructions)) == (True, 1)
    (subset / HUMAN_FILE).write_text(json.dumps({"7": HUMAN}))
    with pytest.raises(InputError, match="has no entry for"):
        run()


@needs_cases
def test_the_real_examples_give_the_benchmarks_own_figures():
    report = avdialog.score("turn_taking", REAL, REAL, rules="official")
    assert parts(report, "takeover", "latency") == {
        "response": [100, pytest.approx(1.35)],
        "pause": [100, None],
        "interruption": [100, pytest.approx(4.08)],
    }


@needs_cases
@pytest.mark.slow
def test_our_rules_hear_the_real_recordings():
    report = avdialog.score("turn_taking", REAL, REAL)
    assert parts(report, "score", "latency", "yield_latency") == {
        "response": [100, pytest.approx(1.41, abs=0.03), None],
        "pause": [0, None, None],
        "interruption": [100, None, pytest.approx(0.67, abs=0.03)],
    }


def test_one_run_serves_both_rules_and_keeps_its_signature(root, tmp_path, monkeypatch):
    heard = AsyncMock(transcribe=AsyncMock(return_value="one two three four"))
    monkeypatch.setattr("avdialog.judging.speech.open_recogniser", lambda _: heard)
    monkeypatch.setattr(SpeechSegments, "open", AsyncMock())
    monkeypatch.setattr(
        SpeechSegments, "measure", lambda self, _: self.Output(segments=[], seconds=10)
    )
    agent = Stepper(
        lambda time, *_: {"audio": tone(2), "sampling_rate": 16_000} if time == 2.4 else None
    )
    spec, options = (
        scripted(monkeypatch, agent),
        {"data": root, "limit": 1, "tasks": "response,backchannel"},
    )
    strict = avdialog.run("turn_taking", spec, tmp_path / "run", **options)
    assert (parts(strict, "scored"), heard.transcribe.await_count) == (
        {"response": [1], "backchannel": [1]},
        1,
    )
    report = avdialog.run("turn_taking", spec, tmp_path / "run", rules="official", **options)
    assert parts(report, "takeover") == {"response": [100], "backchannel": [0]}
    again = avdialog.run("turn_taking", spec, tmp_path / "run", **options)
    assert (again["signature"], len(agent.instructions)) == (strict["signature"], 3)
