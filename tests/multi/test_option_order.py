"""Shuffling changes neither what an option means nor what a saved letter does."""

import json
import re
import shutil

import pytest

import avdialog
from avdialog.benchmarks.multi.data import rows as layout
from avdialog.benchmarks.multi.data.option_order import legacy_shuffle
from avdialog.benchmarks.multi.data.rows import reorder_options, to_item
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.submit import pack
from support.commands import cli
from support.dialogues import tone, write_items
from support.server import text_of

TASK = "emotion_recognition"
MOODS = ["sad", "happy", "angry", "calm"]
SOUNDS = ["a sigh", "a laugh", "a cough"]


def questions(options, count=12, **fields):
    usual = {"task": TASK, "lang": "en", "audio": "q.wav", "question": "Which?", "options": options}
    return [
        {**usual, "id": f"q{n}", "answer": options[n % len(options)], **fields}
        for n in range(count)
    ]


def orders(options, **fields):
    return {tuple(to_item(row).inputs["options"]) for row in questions(options, **fields)}


@pytest.mark.parametrize(
    "option",
    [
        *("Both A and B", "A & C", "A, B", "neither (a) nor (b)", "both a and b", "B only"),
        *("All but C", "Same as option A", "A and B are both heard", "A und B", "The first two"),
        *("The second option", "Options 1 and 3", "The latter", "A then C"),
        "Same as A, but louder",
        *("A和B", "Ａ、Ｂ都对", "AB都有道理", "只有选项C", "前两项", "第一项和第三项"),
    ],
)
def test_an_option_that_names_others_keeps_all_in_place(option):
    assert orders([*SOUNDS, option]) == {(*SOUNDS, option)}


@pytest.mark.parametrize(
    "options",
    [["A. x", "B. y", "C. z"], ["(a) x", "(b) y", "(c) z"], ["1) x", "2) y"], ["A", "B", "C"]],
)
def test_options_with_their_own_labels_keep_their_places(options):
    assert orders(options) == {tuple(options)}


def test_so_do_options_that_the_question_lists():
    question = "Is it (A) a sigh, (B) a laugh or (C) a cough?"
    assert orders(SOUNDS, question=question) == {tuple(SOUNDS)}


@pytest.mark.parametrize(
    "option",
    [
        *("All of the above", "none of the above.", "Neither of the preceding", "All above"),
        *("None of the above is heard", "All the options listed above"),
        *("Something other than the above", "उपरोक्त सभी"),
        *(
            "以上都不是",
            "以上皆是",
            "上述选项均正确",
            "都不是以上",
            "Aucune des réponses ci-dessus",
        ),
    ],
)
def test_no_option_moves_past_one_that_sums_up(option):
    found = orders([*SOUNDS, option, "Not sure"])
    assert {order[3:] for order in found} == {(option, "Not sure")}
    assert len(found) > 3


@pytest.mark.parametrize(
    "option",
    [
        *("A dog barks", "A man and a woman", "Speaker A", "Vitamin C", "BAD", "None of these"),
        *("Both", "A voice above the noise", "One floor above the street", "三人以上", "1.5"),
        *("The first speaker", "The second one laughs", "C major", "上面的人在笑"),
    ],
)
def test_other_options_are_shuffled_as_they_always_were(option):
    for row in questions([*SOUNDS, option]):
        item = to_item(row)
        assert item.inputs["options"] == legacy_shuffle(row["options"], item.group)


@pytest.fixture
def data(tmp_path):
    def write(rows):
        (write_items(tmp_path / "data", rows) / "q.wav").write_bytes(tone())
        return tmp_path / "data"

    return write


@pytest.fixture
def score(tmp_path):
    def score(folder, replies, **options):
        (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, replies)))
        return avdialog.score("multi", folder, tmp_path / "mine.jsonl", **options)

    return score


def right_replies(rows, order_of, form="{letter}", stated=False):
    replies = []
    for row in rows:
        letter = "ABCD"[order_of(row).index(row["answer"])]
        reply = {"id": row["id"], "reply": form.format(letter=letter, text=row["answer"])}
        replies.append(reply | ({"options": order_of(row)} if stated else {}))
    return replies


def in_file(row):
    return row["options"]


def in_prompt(row):
    return to_item(row).inputs["options"]


def accuracy(report):
    return report["tasks"][TASK]["score"]


def test_saved_letters_follow_the_file_in_reports_and_submissions(data, score, tmp_path):
    rows = questions(MOODS)
    report = score(data(rows), right_replies(rows, in_file), out=tmp_path / "run")
    assert accuracy(report) == accuracy(avdialog.report(tmp_path / "run")) == 100
    sent = [reply.record().output for reply in pack(report.result).replies]
    for row, output in zip(rows, sent, strict=True):
        assert [in_prompt(row)[n] for n in output.get("lettered") or range(4)] == MOODS


def test_letters_of_the_other_order_are_refused_unless_it_is_stated(data, score, tmp_path):
    rows = questions(MOODS, 20)
    folder, built = data(rows), tmp_path / "built"
    avdialog.build("multi_bench", built, source=folder)
    for where, own, other, form in [
        (folder, in_file, in_prompt, "{letter}"),
        (built, in_prompt, in_file, "{letter}. {text}"),
    ]:
        assert accuracy(score(where, right_replies(rows, own, form))) == 100
        assert accuracy(score(where, right_replies(rows, other, form, stated=True))) == 100
        with pytest.raises(avdialog.InputError, match="shuffled"):
            score(where, right_replies(rows, other, form))


def test_a_model_that_is_always_wrong_is_not_refused(data, score):
    rows = questions(MOODS, 80, answer="sad")
    assert accuracy(score(data(rows), [{"id": row["id"], "reply": "B"} for row in rows])) == 0


def test_stated_options_must_be_the_items(data, score):
    folder, reply = data(questions(MOODS, 1)), {"id": "q0", "reply": "D"}
    labelled = [f"{letter}. {mood}" for letter, mood in zip("ABCD", MOODS[::-1], strict=True)]
    assert accuracy(score(folder, [{**reply, "options": labelled}])) == 100
    with pytest.raises(avdialog.InputError, match='row 1: its "options" are not those'):
        score(folder, [{**reply, "options": SOUNDS}])


def test_saved_letters_that_were_stored_in_the_shuffled_order_stay_so(data, score, tmp_path):
    rows = questions(MOODS, 40)
    folder, replies = data(rows), right_replies(rows, in_prompt)
    avdialog.build("multi_bench", tmp_path / "built", source=folder)
    score(tmp_path / "built", replies[:10], out=tmp_path / "run")  # as 0.1.0 stored any
    assert accuracy(score(folder, replies, out=tmp_path / "run")) == 100


def test_a_run_that_shuffled_every_option_resumes_in_its_order(data, server, tmp_path, monkeypatch):
    def shuffle_all(item):
        return reorder_options(item, legacy_shuffle(item.hidden["options"], item.group))

    server.answer = lambda body: re.search(r"(\w)\. a sigh", text_of(body))[1]
    folder = data(questions([*SOUNDS, "Both A and B"], answer="a sigh"))
    with monkeypatch.context() as earlier:
        earlier.setattr(layout, "shuffle_item", shuffle_all)
        avdialog.run("multi", "openai:m", tmp_path / "run", data=folder, limit=5)
    resumed = avdialog.run("multi", "openai:m", tmp_path / "run", data=folder)
    assert (accuracy(resumed), len(server.bodies)) == (100, 12)
    assert "start a new run" in resumed["tasks"][TASK]["notes"][0]

    cli("submit", tmp_path / "run", "--to", tmp_path / "board", "--name", "earlier")

    shutil.rmtree(tmp_path / "run")
    fresh = avdialog.run("multi", "openai:m", tmp_path / "run", data=folder)
    assert (accuracy(fresh), fresh["tasks"][TASK]["notes"]) == (100, [])
    cli("submit", tmp_path / "run", "--to", tmp_path / "board", "--name", "later")
    entries = open_board(tmp_path / "board", [folder]).entries("multi")
    assert [entry.scores[TASK].value for entry in entries] == [100, 100]
    assert len({entry.signature for entry in entries}) == 2
