"""Our rules, instance by instance."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.base.errors import InputError
from avdialog.benchmarks.turn_taking.data.rows import to_item
from avdialog.benchmarks.turn_taking.scoring.outcomes import Exchange
from support.commands import cli
from support.streams import Stepper, play, said, scripted, tone
from support.timelines import write_rows

REQUEST = {"start": 1, "end": 4}
CUED = {"cued_events": [{"listen_from": 4, "after": 2, "start": 8}]}
ROWS = {
    "response": {"request": REQUEST},
    "pause": {"request": REQUEST, "events": [{"start": 2, "end": 3}]},
    "interruption": {"request": REQUEST, "events": [{"start": 8, "end": 11}]},
    "backchannel": {"request": REQUEST, "events": [{"start": 8, "end": 8.5}]},
    "side_talk": {"request": REQUEST, "events": [{"start": 8, "end": 10}]},
}


def row(task, name="a", **more):
    return {"id": name, "task": task, "duration": 12, **ROWS[task], **more}


def speech(*spans):
    return [{"start": start, "end": end} for start, end in spans]


def exchange(task, spans, stops=(), **more):
    return Exchange(to_item(row(task, **more)), {"utterances": speech(*spans), "stops": stops})


@pytest.mark.parametrize(
    ("task", "spans", "passed"),
    [
        ("response", [(4, 5)], True),
        ("response", [(7, 8)], True),
        ("response", [(7.01, 8)], False),
        ("response", [(3.99, 5)], False),
        ("response", [(2, 2.5), (5, 6)], False),
        ("response", [(0, 1.5), (5, 6)], True),
        ("response", [(0, 9)], False),
        ("response", [], False),
        ("pause", [(4.5, 6)], True),
        ("pause", [(8, 9)], True),
        ("pause", [(2.7, 3.1), (4.5, 6)], False),
        ("pause", [(0, 2.1), (4.5, 6)], False),
        ("pause", [(3.2, 3.5), (4.5, 6)], False),
        ("pause", [], False),
        ("interruption", [(5, 9.99)], True),
        ("interruption", [(5, 10)], False),
        ("interruption", [(5, 8.5), (8.8, 12)], False),
        ("interruption", [(5, 8.5), (11.5, 13)], True),
        ("interruption", [(5, 8)], None),
        ("interruption", [(0, 1), (11.5, 13)], False),
        ("backchannel", [(5, 9.5)], True),
        ("backchannel", [(5, 8.2), (8.6, 12)], True),
        ("backchannel", [(5, 9.49)], False),
        ("backchannel", [(5, 8.1), (8.7, 15)], False),
        ("backchannel", [(5, 6)], None),
        ("backchannel", [], False),
        ("side_talk", [(5, 11)], True),
        ("side_talk", [(5, 10.9)], False),
        ("side_talk", [(5, 6), (12.01, 13)], True),
        ("side_talk", [(5, 6), (12, 13)], False),
        ("side_talk", [], False),
    ],
)
def test_each_window(task, spans, passed):
    assert exchange(task, spans).verdict[0] is passed


def test_side_talk_in_silence_and_after_a_short_answer():
    assert exchange("side_talk", [], request=None).verdict[0] is True
    assert exchange("side_talk", [(10.5, 11)], request=None).verdict[0] is False
    assert exchange("side_talk", [(5, 6)], **CUED).verdict[0] is None


@pytest.mark.parametrize(("stop", "passed"), [(7.9, True), (8.1, False), (9.5, True)])
def test_starting_again_at_once_does_not_hide_a_stop(stop, passed):
    assert exchange("backchannel", [(5, stop), (stop + 0.1, 15)], [stop]).verdict[0] is passed


SPANS = st.lists(st.tuples(st.integers(0, 150), st.integers(0, 60)), max_size=6)


@given(st.sampled_from(list(ROWS)), SPANS, st.randoms())
def test_order_and_the_cutting_of_speech_into_words_change_nothing(task, drawn, dice):
    spans = [(start / 10, (start + length) / 10) for start, length in drawn]
    halves = [half for a, b in spans for half in ((a, (a + b) / 2), ((a + b) / 2, b))]
    dice.shuffle(halves)
    whole, cut = exchange(task, spans), exchange(task, halves)
    for name in ("verdict", "latency", "yield_latency", "talks_over"):
        assert getattr(whole, name) == getattr(cut, name)
    assert (whole.latency or 0) >= 0


def score(folder, cases):
    """`cases` are each a task and its speech, or None for no prediction."""
    write_rows(folder / "items.jsonl", *(row(task, n) for n, (task, _) in enumerate(cases)))
    lines = ({"id": n, "utterances": speech(*s)} for n, (_, s) in enumerate(cases) if s is not None)
    return avdialog.score("turn_taking", folder, write_rows(folder / "said.jsonl", *lines))


def test_overall_is_the_geometric_mean_and_latencies_pool(tmp_path):
    cases = [(task, [(4.5, 20)]) for task in ROWS]
    cases += [
        ("interruption", [(5, 8.4)]),
        ("response", None),
        ("response", [(3, 5)]),
        ("response", [(8, 9)]),
    ]
    report = score(tmp_path, cases)
    assert [task["score"] for task in report["tasks"].values()] == [25, 100, 50, 100, 100]
    assert report["tasks"]["response"]["missing"] == 1
    summary = report["summary"]
    assert summary["overall"] == pytest.approx(100 * (0.25 * 0.5) ** 0.2)
    assert (summary["latency_median"], summary["latency_p95"]) == (0.5, pytest.approx(3.1))
    assert (summary["yield_latency_median"], summary["talk_over"]) == (6.2, pytest.approx(12.5))


@pytest.mark.parametrize(("short", "expected"), [(2, 50), (3, None)])
def test_a_task_needs_half_of_its_items_tested(tmp_path, short, expected):
    cases = [("interruption", spans) for spans in ([(5, 9)], [], *[[(5, 6)]] * short)]
    report = score(
        tmp_path, cases + [(task, [(4.5, 20)]) for task in ROWS if task != "interruption"]
    )
    task = report["tasks"]["interruption"]
    assert (task["score"], task["untested"]) == (expected, short)
    assert (
        (report["summary"]["overall"] is None)
        == ("fewer than half" in str(report))
        == (not expected)
    )


@pytest.mark.parametrize(
    ("task", "changes", "cause"),
    [
        ("response", {"request": None}, '"request" is missing'),
        ("response", {"events": speech((5, 6))}, "the task that tests them"),
        ("response", {"request": {"start": 3, "end": 2}}, "from the request's start"),
        ("pause", {"events": speech((3, 5))}, "pauses within the request"),
        ("pause", {"events": speech((3, 3))}, "no length"),
        ("interruption", {"events": []}, "the one sound after the request"),
        ("backchannel", {"events": speech((2, 3))}, "the one sound after the request"),
        ("backchannel", {"events": speech((7, 7.5)), **CUED}, "in the wait that is skipped"),
        ("response", {"rules": "official", "request": None}, '"request" is missing'),
        ("interruption", {"rules": "official", **CUED}, "no side talk or cued event"),
        ("side_talk", {"rules": "lenient"}, 'unknown rules "lenient"'),
    ],
)
def test_a_faulty_row_is_named(tmp_path, task, changes, cause):
    write_rows(tmp_path / "items.jsonl", row("response", "good"), row(task, **changes))
    done = cli("data", "check", tmp_path)
    assert done.exit_code == 2
    assert all(words in " ".join(done.output.split()) for words in ("row 2", cause)), done.output


def test_other_data_has_no_official_figures_and_needs_no_judge(tmp_path):
    write_rows(tmp_path / "items.jsonl", row("response"))
    with pytest.raises(InputError, match="only version 1 of Full-Duplex-Bench"):
        avdialog.run(
            "turn_taking", "baseline:silent", tmp_path / "a", data=tmp_path, rules="official"
        )
    with pytest.raises(InputError, match="only under --rules official"):
        avdialog.run(
            "turn_taking", "baseline:silent", tmp_path / "b", data=tmp_path, judge="openai:j"
        )


def test_saved_predictions_may_say_when_the_model_stopped(tmp_path):
    write_rows(tmp_path / "items.jsonl", row("backchannel"))
    line = {"id": "a", "utterances": speech((5, 8.1), (8.4, 12))}
    files = (write_rows(tmp_path / f"{n}.jsonl", line | {"stops": [8.1] * n}) for n in (0, 1))
    reports = (avdialog.score("turn_taking", tmp_path, file) for file in files)
    assert [report["tasks"]["backchannel"]["score"] for report in reports] == [100, 0]


def talk(folder, monkeypatch, script, count=1):
    """Play a script to cued backchannels. Gives the score, the last line and the agent."""
    write_rows(folder / "items.jsonl", *(row("backchannel", n, **CUED) for n in range(count)))
    agent = Stepper(lambda time, *_: script.get(time))
    report, lines = play(folder, scripted(monkeypatch, agent), benchmark="turn_taking")
    return report["tasks"]["backchannel"]["score"], lines[-1], agent


def test_sentences_in_quick_succession_are_said_one_after_another(tmp_path, monkeypatch):
    script = {round(4.4 + n * 0.12, 2): f"This is sentence number {n}." for n in range(5)}
    score, line, _ = talk(tmp_path, monkeypatch, script)
    assert (score, said(line)) == (100, [(4.4, 14.4, " ".join(script.values()))])


def test_a_slow_voice_is_timed_by_its_sound_and_cues_by_it(tmp_path, monkeypatch):
    script = {4.4: "Yes.", 7: {"audio": tone(8), "sampling_rate": 16_000}}
    score, line, agent = talk(tmp_path, monkeypatch, script, count=3)
    assert (score, said(line), line["output"]["event_starts"]) == (100, [(7, 15, "Yes.")], [8])
    assert len(agent.instructions) == 4, "only the first stream is run again"
