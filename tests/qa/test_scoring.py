"""Scores, breakdowns, prompts and judges of questions from a table."""

import json
import random
from statistics import fmean

import pytest
from sklearn.metrics import f1_score

import avdialog
from avdialog.leaderboard.board import open_board
from support.commands import cli
from support.dialogues import counted, criteria_in, verdict, words_in
from support.tables import ANIMALS, animal_rows, scored, sound, write_files, write_rows

RUBRIC = """name = "tact"
version = 1
instructions = "Rate it."
criteria.tact = { question = "Is it tactful?", levels = ["a", "b", "c", "d", "e"] }
"""


@pytest.fixture
def open_questions(tmp_path):
    rows = [
        {"question": f"Why {n}?", "answer": f"REFERENCE {n}", "audio": "a.wav"} for n in range(4)
    ]
    write_files(tmp_path / "data", {"a.wav": sound(0)})
    return write_rows(tmp_path / "data" / "q.jsonl", rows)


def judge_or_reply(body):
    words = words_in(body)
    if body["model"] == "m":
        assert "REFERENCE" not in words
        return counted("" if "Why 3" in words else "Because.")
    if criteria_in(body):
        return counted(verdict(body, 4))
    return counted(json.dumps({"reason": "So.", "right": "REFERENCE 0" in words}))


def test_accuracy_over_items_and_categories_with_its_levels(tmp_path):
    rows = animal_rows(
        6, kind=lambda n: "rare" if n == 0 else "usual", tags=lambda n: ["x", "y"][: n % 3]
    )
    rows[5] |= {"choices": ["a crow", "a dog"]}
    data = write_rows(tmp_path / "q.jsonl", rows)
    replies = ["A", "It is a cat.", "A or B", None, "C", "B"]
    report = scored(tmp_path, data, replies, settings={"by": "kind,tags"})
    task, table = report["tasks"]["qa"], report["details"]["by_kind"]["rows"]
    assert (task["missing"], task["unanswered"], task["scored"]) == (1, 1, 6)
    figures = [report["summary"]["overall"], report["summary"]["macro_by_kind"]]
    assert [*figures, task["chance"], task["majority"]] == pytest.approx(
        [100 / 3, 60, 36.111, 50], 1e-4
    )
    assert {name: row["accuracy"]["value"] for name, row in table.items()} == {
        "rare": 100,
        "usual": 20,
    }
    by_tags = report["details"]["by_tags"]["rows"]
    assert {name: row["accuracy"]["n"] for name, row in by_tags.items()} == {
        "(none)": 2,
        "x": 4,
        "y": 2,
    }


def test_questions_on_one_clip_widen_the_interval(tmp_path):
    def width(clip):
        rows = animal_rows(120, answer=lambda n: "A", audio=clip)
        replies = ["AB"[n // 20 % 2] for n in range(120)]
        task = scored(tmp_path, write_rows(tmp_path / "q.jsonl", rows), replies)["tasks"]["qa"]
        return task["high"] - task["low"]

    assert width(lambda n: f"{n // 20}.wav") > 3 * width(lambda n: f"{n}.wav")


def test_a_repeated_option_is_right_under_either_letter_and_a_blank_keeps_its_letter(tmp_path):
    rows = animal_rows(
        3, choices=lambda n: ["a dog", "", "a cat", "a dog"], answer=lambda n: "a dog"
    )
    task = scored(tmp_path, write_rows(tmp_path / "q.jsonl", rows), ["A", "D", "B"])["tasks"]["qa"]
    assert [task["score"], task["chance"], task["unanswered"]] == pytest.approx(
        [200 / 3, 200 / 3, 1]
    )


@pytest.mark.parametrize(
    ("replies", "score"), [(["a dog", "D"], 100), (["A", "C"], 100), (["A", "D"], 50)]
)
def test_a_lone_letter_among_chords_is_read_as_the_models_other_replies_are(
    tmp_path, replies, score
):
    rows = [*animal_rows(1), {"question": "Q?", "choices": ["G", "A#", "D", "E"], "answer": "D"}]
    assert (
        scored(tmp_path, write_rows(tmp_path / "q.jsonl", rows), replies)["summary"]["overall"]
        == score
    )


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_a_plain_count_and_with_scikit_learn(tmp_path, seed):
    rng = random.Random(seed)
    truth, picks = ([rng.choice(options) for _ in range(40)] for options in ("AABC", "ABC?"))
    kinds = [rng.choice("xxyz") for _ in truth]
    write_rows(
        tmp_path / "q.jsonl", animal_rows(40, answer=truth.__getitem__, kind=kinds.__getitem__)
    )
    keys = 'by = "kind"\naggregation = "categories"\nmetrics = ["macro_f1", "weighted_f1"]'
    (tmp_path / "b.toml").write_text(f'name = "b"\nsource = "q.jsonl"\n{keys}')
    report = scored(tmp_path, None, picks, tmp_path / "b.toml")
    right = [100 * (one == other) for one, other in zip(truth, picks, strict=True)]
    means = [fmean(r for r, k in zip(right, kinds, strict=True) if k == kind) for kind in "xyz"]
    task = report["tasks"]["qa"]
    assert [task["score"], report["summary"]["overall"]] == pytest.approx(
        [fmean(right), fmean(means)]
    )
    for mean in ("macro", "weighted"):
        expected = 100 * f1_score(truth, picks, labels=list("ABC"), average=mean)
        assert task[f"{mean}_f1"] == pytest.approx(expected)


def test_a_breakdown_that_is_added_later_asks_nothing_again(tmp_path, server):
    data = write_rows(
        tmp_path / "q.jsonl", animal_rows(kind=lambda n: "xy"[n % 2], hint=lambda n: "SECRET")
    )
    server.answer = "A"
    first = avdialog.run("qa", "openai:m", tmp_path / "run", data=data, limit=2)
    whole = avdialog.run("qa", "openai:m", tmp_path / "run", data=data)
    again = avdialog.run("qa", "openai:m", tmp_path / "run", data=data, settings={"by": "kind"})
    assert (first["tasks"]["qa"]["items"], len(server.bodies)) == (2, 6)
    assert (again["signature"], list(again["details"])) == (whole["signature"], ["by_kind"])
    assert avdialog.report(tmp_path / "run")["details"] == again["details"]
    assert "SECRET" not in json.dumps(server.bodies)


def test_prompts_can_be_replaced_and_a_questions_braces_stay_text(tmp_path, server):
    data = write_rows(
        tmp_path / "q.jsonl", animal_rows(1, question=lambda n: "Is {choices} a set?")
    )
    (tmp_path / "theirs.toml").write_text(
        'system = "Hi"\nprompt = "{question} {choices_list} \\\\boxed{X}"'
    )
    report = avdialog.run(
        "qa", "openai:m", tmp_path / "run", data=data, prompts=tmp_path / "theirs.toml"
    )
    assert (
        words_in(server.bodies[0])
        == "Hi\nIs {choices} a set? ['A. a dog', 'B. a cat', 'C. a crow'] \\boxed{X}"
    )
    assert "prompts:theirs#" in report["signature"]


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("{question}", "out the options"),
        ("{choices}", "out the question"),
        ("{answer}", "unknown field"),
    ],
)
def test_a_prompt_that_would_spoil_the_run_is_refused_first(tmp_path, server, prompt, cause):
    data = write_rows(tmp_path / "q.jsonl", animal_rows())
    with pytest.raises(avdialog.InputError, match=cause):
        avdialog.run("qa", "openai:m", tmp_path / "run", data=data, settings={"prompt": prompt})
    assert not server.bodies


def test_open_questions_wait_for_a_judge_and_then_rank(tmp_path, server, open_questions):
    server.answer, run = judge_or_reply, tmp_path / "run"
    unjudged = avdialog.run("qa", "openai:m", run, data=open_questions)
    assert (unjudged["summary"]["overall"], "--judge" in unjudged["tasks"]["qa"]["reason"]) == (
        None,
        True,
    )
    judged = avdialog.judge(run, "openai:judge")
    assert (judged["summary"]["overall"], judged["tasks"]["qa"]["unanswered"]) == (25, 1)
    assert (len(server.bodies), "input_audio" in json.dumps(server.bodies[-1])) == (
        4 + 3,
        False,
    )
    assert cli("submit", run, "--to", tmp_path / "results").exit_code == 0
    [entry] = open_board(tmp_path / "results", [open_questions]).entries("qa")
    assert (entry.scores["overall"].value, str(entry.signature)) == (25, judged["signature"])


def test_a_rubric_rates_open_questions_in_place_of_the_reference(tmp_path, server, open_questions):
    server.answer, run = judge_or_reply, tmp_path / "run"
    (tmp_path / "tact.toml").write_text(RUBRIC)
    avdialog.run("qa", "openai:m", run, data=open_questions, judge="openai:judge")
    settings = {"rubric": str(tmp_path / "tact.toml"), "judge_media": "true"}
    rated = avdialog.judge(run, "openai:judge", settings=settings)
    assert (rated["summary"]["overall"], rated["tasks"]["qa"]["parts"]) == (65, {"rating": 3.25})
    assert "input_audio" in json.dumps(server.bodies[-1])
    cli("submit", run, "--to", tmp_path / "results")
    [entry] = open_board(tmp_path / "results", [open_questions]).entries("qa")
    assert entry.scores["overall"].value == 65


def test_choices_and_open_questions_may_be_mixed(tmp_path, server):
    rows = [*animal_rows(1), {"question": "Why?", "choices": [], "answer": "REFERENCE 1"}]
    server.answer = judge_or_reply
    data = write_rows(tmp_path / "q.jsonl", rows)
    report = scored(tmp_path, data, [ANIMALS[0], "No idea."], judge="openai:judge")
    assert (report["summary"]["overall"], len(server.bodies)) == (50, 1)


def test_a_run_follows_a_corrected_label_and_new_rows_but_no_other_question(tmp_path, server):
    rows, data, server.answer = animal_rows(4), tmp_path / "q.jsonl", "A"

    def run(some):
        report = avdialog.run("qa", "openai:m", tmp_path / "run", data=write_rows(data, some))
        return report["summary"]["overall"], len(server.bodies)

    assert run(rows[:2]) == (50, 2)
    rows[1]["answer"] = "A"
    assert [run(rows[:2]), run(rows), run(rows[:3])] == [
        (100, 2),
        (75, 4),
        (pytest.approx(200 / 3), 4),
    ]
    # The last row's reply is still in the journal.
    for edited in (rows[1:], [*rows[:3], rows[3] | {"question": "Another?"}]):
        with pytest.raises(avdialog.InputError, match="other settings"):
            run(edited)


def test_a_judged_reference_cannot_be_changed(tmp_path, server, open_questions):
    server.answer, options = judge_or_reply, {"data": open_questions, "judge": "openai:judge"}
    avdialog.run("qa", "openai:m", tmp_path / "run", **options)
    open_questions.write_text(open_questions.read_text().replace("REFERENCE 0", "Another"))
    with pytest.raises(avdialog.InputError, match="other settings"):
        avdialog.run("qa", "openai:m", tmp_path / "run", **options)
