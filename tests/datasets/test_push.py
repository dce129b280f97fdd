import pytest

import avdialog
from support.commands import cli
from support.hub_repo import Repo
from support.levels import questions, rows, write_levels
from support.scripts import own_dataset

NAME = "team/suite"
GATED_UPLOAD = [
    ("create", "private", "open"),
    ("settings", "private", "gated"),
    ("blob", "private", "gated"),
    ("commit", "private", "gated"),
]


@pytest.fixture
def repo(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", Repo.OWNER)
    return Repo(hub, NAME)


def test_it_is_private_and_gated_before_a_byte_goes_up(repo, tmp_path):
    data = own_dataset(tmp_path / "d")
    (data / "notes.txt").write_text("not for the Hub")
    done = cli("data", "push", data, NAME)
    assert (done.exit_code, repo.events) == (0, GATED_UPLOAD), done.output
    assert set(repo.files) == {"README.md", "avdialog.json", "data/ASQA.parquet"}
    assert "private and gated" in done.stdout


def test_push_then_a_gated_refusal_then_a_download(repo, tmp_path, monkeypatch, server):
    data = own_dataset(tmp_path / "d")
    assert cli("data", "push", data, NAME, "--public").exit_code == 0
    assert repo.events == [*GATED_UPLOAD, ("settings", "public", "gated")]

    monkeypatch.setenv("HF_TOKEN", "hf_visitor")
    with pytest.raises(avdialog.InputError, match=r"is gated(.|\n)*accept its terms"):
        avdialog.run("avi", "openai:m", tmp_path / "a", data=NAME)
    repo.approved.add("hf_visitor")
    downloaded = avdialog.run("avi", "openai:m", tmp_path / "a", data=NAME)
    assert downloaded == avdialog.run("avi", "openai:m", tmp_path / "b", data=data)


def test_a_failed_upload_is_never_made_public(repo, tmp_path):
    repo.fail_commits = True
    done = cli("data", "push", own_dataset(tmp_path / "d"), NAME, "--public")
    assert (done.exit_code, repo.private) == (2, True)
    assert "Nothing was made public" in done.stderr


def test_a_public_repository_is_replaced_only_when_asked(repo, tmp_path):
    cli("data", "push", own_dataset(tmp_path / "d", folders=("ASQA", "AVQA")), NAME, "--public")
    smaller = own_dataset(tmp_path / "e")
    assert "exists and is public" in cli("data", "push", smaller, NAME).stderr
    assert cli("data", "push", smaller, NAME, "--public").exit_code == 0
    assert "data/AVQA.parquet" not in repo.files


def test_without_the_right_to_write_it_says_how_to_log_in(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_visitor")
    assert "hf auth login" in cli("data", "push", own_dataset(tmp_path / "d"), NAME).stderr


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"licence": "cc-by-4.0"}, "may not be redistributed"),
        ({"redistributable": True}, "is unknown"),
        ({"redistributable": True, "licence": "Unknown"}, "is unknown"),
    ],
)
def test_data_without_the_right_terms_never_reaches_the_hub(repo, hub, tmp_path, terms, cause):
    done = cli("data", "push", own_dataset(tmp_path / "d", terms), NAME)
    assert (done.exit_code, cause in done.stderr, hub.asked) == (2, True, [])


def test_avi_bench_is_refused_in_every_form(repo, hub, tmp_path):
    levels = write_levels(tmp_path / "levels", AVM=rows(["yes"] * 250))
    avdialog.build("avi_bench", tmp_path / "built", source=levels)
    avdialog.build("avi_bench", tmp_path / "part", source=levels, size=3)
    cli("data", "withhold", levels, "--out", tmp_path / "withheld")
    for name in ("levels", "built", "part", "withheld"):
        assert "AVI-Bench Data Use Policy v1.0" in cli("data", "push", tmp_path / name, NAME).stderr
    assert "is unknown" in cli("data", "push", questions(tmp_path / "other", 1), NAME).stderr
    assert hub.asked == []
