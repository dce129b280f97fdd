import pytest

import avdialog
from support.commands import cli
from support.hub_data import with_private_seed
from support.hub_repo import OWNER, VISITOR, Site, refusal
from support.levels import questions, rows, write_levels
from support.scripts import own_dataset

NAME = "team/suite"
REPO = "dataset", NAME
GATED_UPLOAD = [
    ("create", "private", "open"),
    ("settings", "private", "gated"),
    ("blob", "private", "gated"),
    ("commit", "private", "gated"),
]


@pytest.fixture
def site(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", OWNER)
    return Site(hub)


def test_it_is_private_and_gated_before_a_byte_goes_up(site, tmp_path):
    data = own_dataset(tmp_path / "d")
    (data / "notes.txt").write_text("not for the Hub")
    done = cli("data", "push", data, NAME)
    assert (done.exit_code, site.repos[REPO].events) == (0, GATED_UPLOAD), done.output
    assert set(site.repos[REPO].files) - {".gitattributes"} == {
        "README.md",
        "avdialog.json",
        "data/ASQA.parquet",
    }
    assert "private and gated" in done.stdout


def test_push_then_a_gated_refusal_then_a_download(site, tmp_path, monkeypatch, server):
    data = own_dataset(tmp_path / "d")
    assert cli("data", "push", data, NAME, "--public").exit_code == 0
    assert site.repos[REPO].events == [*GATED_UPLOAD, ("settings", "public", "gated")]

    monkeypatch.setenv("HF_TOKEN", VISITOR)
    with pytest.raises(avdialog.InputError, match=r"is gated(.|\n)*accept its terms"):
        avdialog.run("avi", "openai:m", tmp_path / "a", data=NAME)
    site.repos[REPO].approved.add("visitor")
    downloaded = avdialog.run("avi", "openai:m", tmp_path / "a", data=NAME)
    assert downloaded == avdialog.run("avi", "openai:m", tmp_path / "b", data=data)


def test_a_failed_upload_is_never_made_public(site, tmp_path):
    site.intercept = lambda method, path: "/commit/" in path and refusal(400)
    done = cli("data", "push", own_dataset(tmp_path / "d"), NAME, "--public")
    assert (done.exit_code, site.repos[REPO].private) == (2, True)
    assert "was not made public" in done.stderr


def test_a_public_repository_is_replaced_only_when_asked(site, tmp_path):
    cli("data", "push", own_dataset(tmp_path / "d", folders=("ASQA", "AVQA")), NAME, "--public")
    smaller = own_dataset(tmp_path / "e")
    assert "exists and is public" in cli("data", "push", smaller, NAME).stderr
    assert cli("data", "push", smaller, NAME, "--public").exit_code == 0
    assert "data/AVQA.parquet" not in site.repos[REPO].files


def test_a_private_seed_never_goes_where_strangers_can_read(site, hub, tmp_path):
    data = with_private_seed(own_dataset(tmp_path / "d"))
    done = cli("data", "push", data, NAME, "--public")
    assert (done.exit_code, "data withhold" in done.stderr, hub.asked) == (2, True, [])
    repo = site.create(NAME)
    assert "give away private answers" in cli("data", "push", data, NAME).stderr
    assert repo.events == []


@pytest.mark.parametrize("seeded", [True, False])
def test_a_repository_whose_history_has_the_answers_is_not_opened(site, tmp_path, seeded):
    data, later = own_dataset(tmp_path / "d"), tmp_path / "later"
    if seeded:
        with_private_seed(data)
        own_dataset(later)
    else:
        cli("data", "withhold", data, "--out", later)
    assert cli("data", "push", data, NAME).exit_code == 0
    assert "its history would show" in cli("data", "push", later, NAME, "--public").stderr
    assert site.repos[REPO].private
    assert [cli("data", "push", later, "team/b", "--public").exit_code for _ in "12"] == [0, 0]


def test_without_the_right_to_write_it_says_how_to_log_in(site, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", VISITOR)
    assert "hf auth login" in cli("data", "push", own_dataset(tmp_path / "d"), NAME).stderr


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"licence": "cc-by-4.0"}, "may not be redistributed"),
        ({"redistributable": True}, "is unknown"),
        ({"redistributable": True, "licence": "Unknown"}, "is unknown"),
    ],
)
def test_data_without_the_right_terms_never_reaches_the_hub(site, hub, tmp_path, terms, cause):
    done = cli("data", "push", own_dataset(tmp_path / "d", terms), NAME)
    assert (done.exit_code, cause in done.stderr, hub.asked) == (2, True, [])


def test_avi_bench_is_refused_in_every_form(site, hub, tmp_path):
    levels = write_levels(tmp_path / "levels", AVM=rows(["yes"] * 250))
    avdialog.build("avi_bench", tmp_path / "built", source=levels)
    avdialog.build("avi_bench", tmp_path / "part", source=levels, size=3)
    cli("data", "withhold", levels, "--out", tmp_path / "withheld")
    for name in ("levels", "built", "part", "withheld"):
        assert "AVI-Bench Data Use Policy v1.0" in cli("data", "push", tmp_path / name, NAME).stderr
    assert "is unknown" in cli("data", "push", questions(tmp_path / "other", 1), NAME).stderr
    assert hub.asked == []
