"""Only the owner's verdicts count as theirs."""

import json
import shutil

import pytest
from huggingface_hub import HfApi

from avdialog.data.hub import commit_files
from avdialog.hub.plan import make_plan
from avdialog.hub.publish import space_files
from avdialog.hub.wheel import build_wheel
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.hub_store import HubStore, seal_of, seal_path
from avdialog.leaderboard.page import space
from support.cases import ROOT
from support.commands import cli
from support.dialogues import Cast
from support.hub_repo import OTHER, OWNER, VISITOR, Site

SAMPLES = ROOT / "tests" / "data" / "formats"
DATA = SAMPLES / "talks-1"
NAME = "team/avdialog-results"
JUDGED = "judged/1164554b26b8e8284986939c.json"
SEAL = seal_path(JUDGED)
VERDICTS = (SAMPLES / "board-1" / JUDGED).read_bytes()
FORGED = VERDICTS.replace(b":3", b":5")
#: The entry's score, and whether the owner judged it.
OWNERS, SUBMITTERS = (60, True), (80, False)


@pytest.fixture
def site(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", OWNER)
    return Site(hub)


def uploaded(site, sample):
    """As `submit` and `judge` would have written it."""
    repo, folder = site.create(NAME), SAMPLES / sample
    for file in (*folder.glob("*.zip"), *folder.glob("judged/*")):
        path = file.relative_to(folder).as_posix()
        repo.commit({path: file.read_bytes()}, f"Add {path}")
    return repo


def merge(site, monkeypatch, files):
    with monkeypatch.context() as patch:
        patch.setenv("HF_TOKEN", VISITOR)
        commit_files(HfApi(), NAME, "dataset", files, f"Add {JUDGED}", create_pr=True)
    HfApi().merge_pull_request(NAME, len(site.repos["dataset", NAME].pulls), repo_type="dataset")


def shown(board):
    board.refresh()
    (entry,) = board.entries("multi")
    assert bool(board.skipped) != entry.judged_by_owner
    return entry.scores["dialogue"].value, entry.judged_by_owner


def judge(repo):
    light = ("--set", "recogniser=none", "--set", "mos=none")
    repo.private = True  # as the labels are
    return cli("judge", NAME, "--data", DATA, "--judge", "openai:owner", *light)


def test_a_board_of_format_2_opens_with_its_seals_and_restarts_from_its_cache(site):
    uploaded(site, "board-2")
    assert shown(open_board(NAME, [DATA])) == OWNERS
    site.downloads.clear()
    assert (shown(open_board(NAME, [DATA])), site.downloads) == (OWNERS, ["scores.json"])


def test_one_command_carries_over_the_verdicts_of_format_1(site, server):
    repo, board = uploaded(site, "board-1"), open_board(NAME, [DATA])
    assert (shown(board), "avdialog seal" in board.skipped[0]) == (SUBMITTERS, True)
    refused = judge(repo)
    assert (refused.exit_code, "avdialog seal" in refused.stderr, server.bodies) == (2, True, [])
    done = cli("seal", NAME)
    assert (done.exit_code, f"Sealed {JUDGED}: " in done.stdout) == (0, True)
    assert (shown(board), repo.files[JUDGED]) == (OWNERS, VERDICTS)
    assert "sealed already" in cli("seal", NAME).stdout
    assert not any(OWNER.encode() in content for content in repo.files.values())


def test_verdicts_from_a_merged_pull_request_are_not_the_owners(site, monkeypatch):
    repo, board = uploaded(site, "board-2"), open_board(NAME, [DATA])
    with monkeypatch.context() as patch:
        patch.setenv("HF_TOKEN", VISITOR)
        theirs = seal_of(NAME, JUDGED, FORGED)
    posing = json.dumps(json.loads(theirs) | {"key": json.loads(repo.files[SEAL])["key"]}).encode()
    elsewhere = seal_of(NAME, "judged/other.json", FORGED), seal_of("team/other", JUDGED, FORGED)
    assert FORGED != VERDICTS
    for seal in (repo.files[SEAL], theirs, posing, *elsewhere, b"[]", b"\xff"):
        merge(site, monkeypatch, {JUDGED: FORGED, SEAL: seal})
        assert shown(board) == SUBMITTERS
    done = cli("seal", NAME)
    assert (done.exit_code, "pull request" in done.stdout, shown(board)) == (1, True, SUBMITTERS)
    assert (cli("seal", NAME, JUDGED).exit_code, shown(board)) == (0, (100, True))


def test_judging_replaces_what_a_pull_request_wrote(site, monkeypatch, server, tmp_path):
    Cast(server, tmp_path)
    repo = uploaded(site, "board-1")
    merge(site, monkeypatch, {JUDGED: FORGED})
    assert judge(repo).exit_code == 0
    assert shown(open_board(NAME, [DATA])) == (80, True)


def test_a_space_with_another_token_takes_the_seals_of_whoever_published_it(
    site, monkeypatch, tmp_path
):
    uploaded(site, "board-2")
    plan = make_plan("team", ["team/talks"], public=True)
    files = space_files(plan, build_wheel(plan.shipped))
    monkeypatch.setenv("HF_TOKEN", OTHER)
    assert shown(open_board(NAME, [DATA])) == SUBMITTERS

    for path in (path for path in files if not path.endswith(".whl")):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(files[path])
    monkeypatch.setenv("AVDIALOG_DATA", str(DATA))
    served = []
    monkeypatch.setattr(
        space, "serve_board", lambda board, *_, **__: served.append(board) or site.hub
    )
    monkeypatch.setattr(space, "serve_until_stopped", lambda _: None)
    space.launch_space(tmp_path)
    assert shown(*served) == OWNERS

    site.create(plan.space.repo, "space", files=files)
    assert shown(open_board(NAME, [DATA])) == OWNERS
    assert "repeat `avdialog publish`" in HubStore(NAME).after_sealing()


def test_a_folder_takes_no_verdicts_that_were_put_there_since_it_was_first_opened(tmp_path):
    folder = shutil.copytree(SAMPLES / "board-1", tmp_path / "results")
    for other in (*folder.glob("*.json"), *folder.glob("users/*/*")):
        other.unlink()
    assert shown(open_board(folder, [DATA])) == OWNERS
    (folder / JUDGED).write_bytes(FORGED)
    assert shown(board := open_board(folder, [DATA])) == SUBMITTERS
    assert (cli("seal", folder).exit_code, shown(board)) == (0, (100, True))


def test_sealing_what_is_not_there_says_so(tmp_path):
    assert "has no verdicts" in cli("seal", tmp_path).stderr
    assert JUDGED in cli("seal", SAMPLES / "board-1", "116.json").stderr
