import json

import pyarrow.parquet as pq
import pytest

import avdialog
from support.commands import cli
from support.levels import row, write_levels
from support.scripts import own_dataset


def contents(folder):
    rows = [pq.read_table(path).to_pylist() for path in folder.glob("data/*.parquet")]
    return repr(rows) + (folder / "README.md").read_text() + (folder / "avdialog.json").read_text()


@pytest.fixture(params=["built", "layout"])
def full(request, tmp_path):
    if request.param == "built":
        return own_dataset(tmp_path / "full")
    entries = [
        {**row(label, label, audio_list=[f"./{label}.wav"]), "subtask": f"is-{label}"}
        for label in ("zebra", "okapi")
    ]
    return write_levels(tmp_path / "full", ASQA=entries)


def test_the_copy_runs_as_the_full_one_does_and_holds_no_answer(full, tmp_path, server):
    copy = tmp_path / "copy"
    assert cli("data", "withhold", full, "--out", copy).exit_code == 0
    assert not any(label in contents(copy) for label in ("zebra", "okapi"))
    assert "answers are withheld" in (copy / "README.md").read_text()

    server.answer = "zebra"
    blind = avdialog.run("avi", "openai:m", tmp_path / "a", data=copy)
    seeing = avdialog.run("avi", "openai:m", tmp_path / "b", data=full)
    assert server.bodies[:2] == server.bodies[2:]
    assert (blind["complete"], blind["signature"]) == (True, seeing["signature"])
    assert (blind["tasks"]["ASQA"]["score"], seeing["tasks"]["ASQA"]["score"]) == (None, 50)
    assert "withheld" in str(blind)
    # The owner of the full copy scores the same replies.
    assert avdialog.run("avi", "openai:m", tmp_path / "a", data=full) == seeing
    assert len(server.bodies) == 4


def test_the_copy_cannot_be_scored_and_can_be_checked_and_rewritten(full, tmp_path, server):
    cli("data", "withhold", full, "--out", tmp_path / "copy")
    (tmp_path / "r.jsonl").write_text(json.dumps({"key": "ASQA/0", "reply": "zebra"}))
    with pytest.raises(avdialog.InputError, match="withheld"):
        avdialog.score("avi", tmp_path / "copy", tmp_path / "r.jsonl")
    assert cli("data", "check", tmp_path / "copy").exit_code == 0
    judged = avdialog.run(
        "avi", "openai:m", tmp_path / "r", data=tmp_path / "copy", judge="openai:j"
    )
    # Both replies make the same request to the judge, which is paid for once.
    assert (judged["complete"], len(server.bodies)) == (True, 3)
