"""A team's own loop over `load_dataset`, as each card gives it, against `avdialog run`."""

import pytest

import avdialog
from avdialog.leaderboard.board import open_board
from support.card_loop import Perceiver, judge_by_digest, run_card
from support.commands import cli, journal, model_file
from support.dialogues import LIGHT

pytestmark = pytest.mark.slow

SUITES = {
    "avi": {},
    "multi": {"judge": "openai:judge", "settings": LIGHT},
    "partner": {"judge": "openai:judge"},
    "dive": {},
}


def outputs(folder):
    """What each item's model said."""

    def said(output):
        turns = [turn["reply"] for turn in output.get("turns", ())]
        return output.get("text"), turns, output.get("utterances")

    lines = (line for line in journal(folder / "replies") if line["step"] == "final")
    return {line["key"]: said(line["output"]) for line in lines if not line["variant"]}


@pytest.mark.parametrize("name", SUITES)
def test_the_cards_loop_gets_the_commands_scores_and_ranks_beside_it(
    name, tmp_path, server, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    server.answer, data, options = judge_by_digest, tmp_path / "data", SUITES[name]
    avdialog.build(f"{name}_open", data, size=2)
    model = model_file(tmp_path / "m.toml", "python:support.card_loop:Perceiver", frames=1)
    ran = avdialog.run(name, model, "ran", data=data, **options)
    assert ran["complete"], ran

    def loop(model, out):
        keywords = {"judge": options.get("judge"), **options.get("settings", {})}
        return run_card(data, model, model.start, out=out, **keywords)

    monkeypatch.setenv("AVDIALOG_CACHE", str(tmp_path / "no-verdicts"))
    looped = loop(Perceiver(), "looped")
    assert outputs(tmp_path / "looped") == outputs(tmp_path / "ran")
    for part in ("signature", "complete", "summary", "tasks"):
        assert looped[part] == ran[part], part

    def scores(report):
        return report["summary"], [(t["score"], t["parts"]) for t in report["tasks"].values()]

    assert scores(loop(Perceiver(deaf=True), "deaf")) != scores(ran)

    for run in ("ran", "looped"):
        assert cli("submit", run, "--to", "results").exit_code == 0
    board = open_board(tmp_path / "results", [data])
    one, other = board.entries(name)
    assert (board.skipped, one.signature, one.scores) == ([], other.signature, other.scores)
