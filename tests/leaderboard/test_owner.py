"""A board's owner judges its entries again."""

import json
import shutil

import pytest
from aiohttp import web

import avdialog
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.page.plots import interval_plot
from avdialog.leaderboard.views import BoardViews
from support.boards import edited, submitted
from support.commands import cli, model_file
from support.dialogues import LINES, Cast, dialogue, sounds_in, tone, verdict, words_in, write_items
from support.turns_on_film import film, turn_row

LIGHT = ("--set", "recogniser=none", "--set", "mos=none")


@pytest.fixture
def cast(server, tmp_path):
    cast = Cast(server, tmp_path)
    cast.judge = lambda body: verdict(body, 2 if body["model"] == "owner" else 5)
    cast.tts = lambda body: web.Response(body=tone(200 + len(body["input"])))
    return cast


@pytest.fixture
def data(tmp_path):
    """Each has a line of its own, or the two would be one request to the judge that listens."""
    rows = [dialogue(n, script=[{"text": LINES[n], "emotion": "sad"}]) for n in range(2)]
    return write_items(tmp_path / "data", rows)


@pytest.fixture
def run(cast, data, tmp_path, monkeypatch):
    options = {"data": data, "judge": "openai:kind", "settings": cast.settings}
    avdialog.run("multi", cast.speaker, tmp_path / "run", **options)
    monkeypatch.setenv("AVDIALOG_CACHE", str(tmp_path / "the owner's cache"))
    return tmp_path / "run"


@pytest.fixture
def judge(tmp_path, data, server):
    def again(*more, judge="openai:owner"):
        server.bodies.clear()
        return cli("judge", tmp_path / "results", "--data", data, "--judge", judge, *LIGHT, *more)

    return again


def rows(tmp_path, data):
    return {
        entry.name: {
            name: (each.value, name in entry.submitter_judged)
            for name, each in entry.scores.items()
        }
        for entry in open_board(tmp_path / "results", [data]).entries("multi")
    }


def scores(total, text, acoustic):
    return {"dialogue": total, "dialogue.text": text, "dialogue.acoustic": acoustic}


def test_scores_are_marked_until_the_owner_has_judged(run, data, judge, tmp_path, server):
    submitted(run, tmp_path / "results", "heard", audio=True)
    submitted(run, tmp_path / "results", "mute")
    theirs = scores(*[(100, True)] * 3)
    assert rows(tmp_path, data) == {"heard": theirs, "mute": theirs}
    done = judge()
    assert (done.exit_code, "has no reply speech" in done.stdout) == (0, True)
    assert rows(tmp_path, data) == {
        "heard": scores(*[(40, False)] * 3),
        "mute": {"dialogue.text": (40, False)},
    }
    views = BoardViews(open_board(tmp_path / "results", [data]))
    table = views.table("multi")
    assert (len(views.tables("multi")), table.by) == (1, "dialogue.text")
    assert [(row.rank, row.badges) for row in table.rows] == [(1, ["judged by the owner"])] * 2
    assert "sent without its speech" in table.rows[1].cells["dialogue.acoustic"].note
    assert sorted(len(sounds_in(body)) for body in server.bodies) == [0, 0, 1, 1]
    assert "So." not in "".join(f.read_text() for f in (tmp_path / "results").glob("judged/*"))

    def as_text(record):
        record["name"] = "text"
        del record["manifest"]["assessors"]["acoustic"], record["verdicts"]["acoustic"]

    edited(next((tmp_path / "results").glob("mute*")), as_text)
    reason = BoardViews(open_board(tmp_path / "results", [data])).table("multi").by_reason
    assert "2 of its 3 complete entries lack a score" in reason
    assert ": in 1 of them, " in reason


def test_a_speaking_and_a_text_model_share_a_table(run, data, cast, tmp_path):
    cast.model, options = lambda body: "Go on.", {"data": data, "settings": cast.settings}
    cast.judge = lambda body: verdict(body, 3 if body["model"] == "other" else 5)
    for name, judge in (("text", "openai:kind"), ("other", "openai:other")):
        avdialog.run("multi", "openai:model", tmp_path / name, judge=judge, **options)
    board = open_board(tmp_path / "results", [data])
    names = "run", "text", "other"
    ids = [board.submit(submitted(tmp_path / name, tmp_path / "made", name)).id for name in names]
    views = BoardViews(board)
    table = views.table("multi")
    assert [(row.name, row.rank) for row in table.rows] == [
        ("run", 1),
        ("text", 1),
        ("other", None),
    ]
    assert "2 of its 3 complete entries lack a score" in table.by_reason
    by_total = [(row.name, row.rank) for row in views.table("multi", by="dialogue").rows]
    assert by_total == [("run", 1), ("text", None), ("other", None)]
    assert (views.compare(*ids[:2]).caution, views.compare(*ids[:2]).differences) == ("", [])
    assert "all hold together" not in views.compare(*ids[:2]).notes[0]
    spoken = views.table("multi", by="dialogue")
    band = interval_plot(spoken, spoken.rows)["layer"][0]["encoding"]
    assert (band["x"]["datum"], band["x2"]["datum"]) == (20, 20)
    assert "judged differently" in views.compare(*ids[1:]).caution


def test_a_command_without_a_judge_says_what_its_entry_will_lack(data, tmp_path):
    (results := tmp_path / "results").mkdir()
    for stated, warned in (("", True), ('judge = "openai:j"', False)):
        (results / "main.toml").write_text(f"[multi]\n{stated}")
        notes = BoardViews(open_board(results, [data])).table("multi").command_notes
        assert ("names no judge" in " ".join(notes)) == warned


def test_early_evidence_is_shown_and_never_required(cast, tmp_path):
    film(tmp_path / "data" / "talk.mp4", 3)
    early = turn_row(1, task="early_evidence", evidence=[{"fact": "Early.", "time_s": 0.1}])
    data, cast.model = write_items(tmp_path / "data", [turn_row(0), early]), lambda body: "Red."
    board = open_board(tmp_path / "results", [data])
    for name, cliff in (("early", True), ("plain", False)):
        options = {"judge": "openai:j", "settings": {"cliff": cliff, "human": False}}
        avdialog.run("partner", "openai:model", tmp_path / name, data=data, **options)
        board.submit(submitted(tmp_path / name, tmp_path / "made", name))

    def unjudged(record):
        verdicts = record["verdicts"]["content"]
        verdicts[:] = [each for each in verdicts if not each["key"].startswith("early")]

    board.submit(edited(submitted(tmp_path / "early", tmp_path / "made", "unjudged"), unjudged))
    rows = BoardViews(board).table("partner").rows
    cells = [(row.name, row.rank, row.cells["early_evidence.accuracy"].value) for row in rows]
    assert cells == [("early", 1, 100), ("plain", 1, None), ("unjudged", 1, None)]
    assert "optional" in rows[1].cells["early_evidence.accuracy"].note


def test_a_request_that_two_items_share_is_paid_for_once_however_they_are_timed(cast, tmp_path):
    data = write_items(tmp_path / "alike", [dialogue(n, 1) for n in range(4)])
    options = {"data": data, "judge": "openai:judge", "settings": cast.settings}
    assert avdialog.run("multi", cast.speaker, tmp_path / "run", **options)["complete"]
    assert sum(bool(sounds_in(body)) for body in cast.asked("judge")) == 1


def test_nothing_is_paid_for_twice_even_on_another_machine(
    run, judge, tmp_path, server, monkeypatch
):
    submitted(run, tmp_path / "results")
    assert (judge().exit_code, len(server.bodies)) == (0, 2)
    monkeypatch.setenv("AVDIALOG_CACHE", str(tmp_path / "empty"))
    assert (judge().exit_code, len(server.bodies)) == (0, 0)


def test_the_submitters_verdicts_are_not_taken_for_those_of_the_same_judge(
    run, data, judge, cast, tmp_path
):
    submitted(run, tmp_path / "results", "m")
    cast.judge = lambda body: verdict(body, 1)
    judge(judge="openai:kind")
    assert rows(tmp_path, data)["m"]["dialogue.text"] == (20, False)


def test_an_entry_keeps_its_row_until_its_judging_is_whole(
    run, data, judge, cast, tmp_path, server
):
    submitted(run, tmp_path / "results", "m")
    working = cast.judge
    cast.judge = lambda body: (
        web.Response(status=400) if "SCENE 1" in words_in(body) else working(body)
    )
    assert (judge().exit_code, rows(tmp_path, data)["m"]["dialogue.text"]) == (1, (100, True))
    cast.judge = working
    assert (judge().exit_code, len(server.bodies)) == (0, 1)
    assert rows(tmp_path, data)["m"]["dialogue.text"] == (40, False)


def test_the_cost_limit_is_for_all_entries(run, judge, tmp_path, server):
    for name in "abcdef":
        file = submitted(run, tmp_path / "results", name)
        file.write_text(file.read_text().replace("you say?", name))  # so that no verdict is shared
    priced = model_file(tmp_path / "priced.toml", "openai:owner")
    priced.write_text(priced.read_text() + "\n[prices]\ninput = 200\noutput = 0")  # 1 a request
    done = judge("--max-cost", 5, "--concurrency", 1, judge=priced)
    assert (done.exit_code, 4 <= len(server.bodies) <= 5) == (1, True)


def test_no_setting_of_a_submitters_is_acted_on(run, judge, tmp_path, server, monkeypatch):
    (tmp_path / "planted.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    names = ("acoustic_judge", "recogniser", "user", "voice", "mos")
    planted = dict.fromkeys(names, "python:planted:x") | {"text_rubric": "absent.toml"}
    file = submitted(run, tmp_path / "results")
    edited(file, lambda record: record["manifest"]["settings"].update(planted), file)
    assert (judge().exit_code, (tmp_path / "ran").exists()) == (0, False)


@pytest.mark.parametrize("score", [6, 0, 4.5, "5", True])
def test_a_verdict_off_the_scale_is_refused(run, data, tmp_path, score):
    def inflate(record):
        record["verdicts"]["text"][0]["output"]["cases"]["whole"]["scores"]["cause"] = score

    file = edited(submitted(run, tmp_path / "made"), inflate)
    with pytest.raises(avdialog.InputError, match=r"text verdict 1: .*cause"):
        open_board(tmp_path / "results", [data]).submit(file)


def test_leaving_a_verdict_out_makes_an_entry_partial(run, data, tmp_path):
    file = edited(submitted(run, tmp_path / "made"), lambda r: r["verdicts"]["text"].pop())
    entry = open_board(tmp_path / "results", [data]).submit(file)
    assert (entry.lacks, entry.scores) == (["verdicts on dialogue"], {})


def test_entries_with_only_parts_of_a_score_are_compared_in_those(cast, data, tmp_path):
    board, options = open_board(tmp_path / "results", [data]), {"settings": cast.settings}
    cast.model, ids = lambda body: "Go on.", []
    for name in "ab":
        avdialog.run(
            "multi", "openai:model", tmp_path / name, data=data, judge="openai:j", **options
        )
        ids.append(board.submit(submitted(tmp_path / name, tmp_path / "made", name)).id)
    assert board.compare(*ids)["tasks"]["dialogue"]["parts"]["text"]["difference"] == 0


def test_judging_a_board_needs_its_references(run, tmp_path):
    submitted(run, tmp_path / "results")
    done = cli("judge", tmp_path / "results", "--judge", "openai:owner")
    assert (done.exit_code, "--data" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_private_board_from_build_to_rank(tmp_path, server, cast, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def do(*words):
        done = cli(*words)
        assert done.exit_code == 0, done.output
        return done.stdout

    options = "--seed", "private", "--size", 1, "--voice", "espeak"
    do("data", "build", "partner_open", *options, "--out", "secret")
    do("data", "withhold", "secret", "--out", "handed")
    for name, text in (("keen", "It is red."), ("vague", "Who knows?")):
        cast.model = lambda body, text=text: text
        model = model_file(tmp_path / "m.toml", "openai:model", name=name, frames=1)
        do("run", "partner", "--data", "handed", "--model", model, "--out", name)
        do("submit", name, "--to", "results")
    shutil.rmtree("handed")
    board = open_board("results", ["secret"])
    assert "Its seed and labels are private" in BoardViews(board).table("partner").data.text
    checked = ["accuracy", "fact_accuracy", "feeling_accuracy"]
    assert [list(entry.scores) for entry in board.entries("partner")] == [checked] * 2

    cast.judge = lambda body: verdict(body, 1 if "Who knows?" in words_in(body) else 5)
    do("judge", "results", "--data", "secret", "--judge", "openai:owner")
    board.refresh()
    table = BoardViews(board).table("partner")
    cells = [(row.name, row.cells[table.by].value, row.cells[table.by].marks) for row in table.rows]
    assert (table.by, cells) == ("text_overall", [("keen", 100, ""), ("vague", 20, "")])
    seed = json.loads((tmp_path / "secret" / "avdialog.json").read_text())["seed"]
    stored = "".join(file.read_text() for file in (tmp_path / "results").rglob("*.json"))
    assert seed not in stored + repr(board.entries("partner")) + repr(table)
