"""A board whose entries are in a Hub dataset, through the real client."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub import HfApi

from avdialog import InputError
from avdialog.leaderboard import hub_store as module
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.hub_store import HubStore
from avdialog.leaderboard.views import BoardViews
from support.boards import references, scored_run, submission
from support.commands import cli
from support.hub_repo import OTHER, OWNER, READER, VISITOR, Site, refusal

NAME = "team/results"


@pytest.fixture
def site(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", OWNER)
    monkeypatch.setattr(module, "BACKOFF_SECONDS", 0.01)
    return Site(hub)


@pytest.fixture
def repo(site):
    return site.create(NAME)


@pytest.fixture
def restart(site, monkeypatch, tmp_path_factory):
    """Lose every local file, as a Space does."""

    def restart():
        monkeypatch.setenv("AVDIALOG_CACHE", str(tmp_path_factory.mktemp("cache")))
        cache = str(tmp_path_factory.mktemp("hub"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", cache)
        site.downloads.clear()

    return restart


def written(path, content):
    path.write_bytes(content)
    return path


def rows(board):
    return sorted((e.name, e.user, e.scores["AVH"].value) for e in board.entries("avi"))


def test_a_listing_has_every_page_and_downloads_nothing(site, repo):
    repo.commit({f"users/u{n}/a.json": b"{}" for n in range(60)} | {"b.zip": b"1"})
    store = HubStore(NAME)
    before = store.listing()
    repo.commit({"b.zip": b"2", "users/u0/a.json": b"[]"})
    after = store.listing()
    assert set(before) == set(repo.files)
    assert {path for path in after if after[path] != before[path]} == {"b.zip", "users/u0/a.json"}
    assert (site.downloads, store.private) == ([], False)
    repo.private = True
    assert store.private


def test_a_file_past_the_limit_is_not_downloaded(site, repo, monkeypatch):
    monkeypatch.setattr(module, "MAX_JSON_BYTES", 10)
    monkeypatch.setattr(module, "MAX_FILE_BYTES", 20)
    repo.commit({"a.json": b"1" * 11, "b.zip": b"1" * 20, "c.zip": b"1" * 21})
    repo.commit({"scores.json": b"1" * 11})
    store = HubStore(NAME)
    for path in ("a.json", "c.zip"):
        with pytest.raises(InputError, match="past the limit"):
            store.fetch(path)
    assert (store.fetch("b.zip").read_bytes(), store.recall()) == (b"1" * 20, None)
    assert site.downloads == ["b.zip"]


def test_adds_from_several_stores_and_threads_lose_none(repo, tmp_path):
    stores = [HubStore(NAME) for _ in range(3)]
    files = {f"users/u/{n}.{('json', 'zip')[n % 2]}": b"%d" % n for n in range(10)}

    def add(number, path):
        stores[number % 3].add(path, written(tmp_path / str(number), files[path]))

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(add, range(10), files))
    assert files.items() <= repo.files.items()


def test_an_entry_is_not_replaced_even_by_a_race(site, repo, tmp_path):
    def rival(method, path):
        if "/commit/" in path:
            site.intercept = repo.commit({"a.json": b"theirs"})

    site.intercept = rival
    with pytest.raises(InputError, match="never replaced"):
        HubStore(NAME).add("a.json", written(tmp_path / "a", b"mine"))
    assert (repo.files["a.json"], site.conflicts) == (b"theirs", 1)
    for content in (b"first", b"second"):
        HubStore(NAME).add("judged/a.json", written(tmp_path / "a", content))
    assert repo.files["judged/a.json"] == b"second"


def test_a_commit_whose_answer_was_lost_is_not_made_twice(site, repo, tmp_path):
    def lost(method, path):
        if "/commit/" in path:
            site.intercept = repo.commit({"a.json": b"mine"})
            return refusal(502)
        return None

    site.intercept = lost
    HubStore(NAME).add("a.json", written(tmp_path / "a", b"mine"))
    assert len(repo.history) == 2


def test_only_the_owners_own_cache_is_believed(site, repo, restart, monkeypatch):
    HubStore(NAME).remember(b'{"a": 1}')
    sealed = repo.files["scores.json"]
    assert (json.loads(sealed)["scores"], OWNER.encode() in sealed) == ({"a": 1}, False)
    restart()
    assert HubStore(NAME).recall() == b'{"a": 1}'

    others = []
    for token, name in ((OWNER, "team/another"), (VISITOR, "visitor/results")):
        monkeypatch.setenv("HF_TOKEN", token)
        another = site.create(name)
        HubStore(name).remember(b'{"a": 9}')
        others.append(another.files["scores.json"])
    monkeypatch.setenv("HF_TOKEN", OWNER)
    for forged in (*others, sealed.replace(b": 1}", b": 9}"), b'{"a": 9}', b"", b"\xff" * 99):
        repo.commit({"scores.json": forged})
        assert HubStore(NAME).recall() is None


@pytest.mark.parametrize("token", [READER, VISITOR, ""])
def test_without_the_right_to_write_the_cache_is_local(repo, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    HubStore(NAME).remember(b"{}")
    assert (HubStore(NAME).recall(), "scores.json" in repo.files) == (b"{}", False)


@pytest.mark.parametrize(
    ("token", "name", "cause"),
    [
        ("", NAME, "not signed in"),
        ("hf_revoked", NAME, "does not accept your token"),
        (READER, NAME, "does not let you write"),
        (OWNER, "team/absent", "nor a Hub dataset that you can see"),
        (VISITOR, "team/private", "If it is private"),
        (OWNER, "team/a--b", "cannot name a Hub repository"),
    ],
)
def test_refusals_say_why(site, repo, tmp_path, monkeypatch, token, name, cause):
    site.create("team/private", private=True)
    monkeypatch.setenv("HF_TOKEN", token)
    file = written(tmp_path / "a.json", b"{}")
    with pytest.raises(InputError, match=cause):
        HubStore(name).add("a.json", file)
    with pytest.raises(InputError, match=cause):
        module.open_pull_request(name, file, "a", "1")


def test_trouble_on_the_way_says_what_to_do(site, repo, monkeypatch):
    for status, cause in ((429, "limiting your requests"), (500, "check the name and the network")):
        site.intercept = lambda method, path, status=status: refusal(status)
        with pytest.raises(InputError, match=cause):
            HubStore(NAME).listing()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="HF_HUB_OFFLINE"):
        HubStore(NAME).listing()


def test_a_pull_request_reaches_the_board_once_it_is_merged(repo, tmp_path, monkeypatch):
    data = references(tmp_path / "levels")
    board, run = open_board(NAME, [data]), scored_run(data, tmp_path, 15)

    def submit(token):
        with monkeypatch.context() as patch:
            patch.setenv("HF_TOKEN", token)
            return cli("submit", run, "--to", NAME, "--name", "../<b>m</b>")

    urls = [submit(token).stdout.strip() for token in (VISITOR, VISITOR, OTHER)]
    assert urls == [f"{repo.url}/discussions/{number}" for number in (1, 1, 2)]
    assert [path.rpartition("/")[0] for path in repo.pulls[0].changes] == ["users/visitor"]
    board.refresh()
    assert rows(board) == []

    HfApi().merge_pull_request(NAME, 1, repo_type="dataset")
    board.refresh()
    assert rows(board) == [("../<b>m</b>", "visitor", 75)]
    assert "has this entry already" in submit(VISITOR).stderr


def test_entries_survive_a_restart_and_are_not_scored_again(site, repo, restart, tmp_path):
    data = references(tmp_path / "levels")
    files = [submission(data, tmp_path, f"m{n}", 2 * n) for n in range(10)]
    board = open_board(NAME, [data])
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(board.submit, files, [f"u{n}" for n in range(10)]))
    expected = [(f"m{n}", f"u{n}", pytest.approx(10 * n)) for n in range(10)]
    assert rows(board) == expected

    restart()
    commits = len(repo.history)
    assert rows(open_board(NAME, [data])) == expected
    assert (site.downloads, len(repo.history)) == (["scores.json"], commits)

    restart()
    forged = repo.files["scores.json"].replace(b'"name":"m9"', b'"name":"forged"')
    assert forged != repo.files["scores.json"]
    repo.commit({"scores.json": forged, "users/x/bad.json": b"{"})
    board = open_board(NAME, [data])
    assert (rows(board), len(board.skipped)) == (expected, 1)


def test_the_owner_states_the_main_table_and_a_pull_request_cannot(repo, tmp_path):
    repo.commit({"main.toml": b'[avi]\nrules = "official"'})
    board = open_board(NAME, [references(tmp_path / "data", 2)])
    command = BoardViews(board).table("avi").command
    assert ("--rules official" in command, command.endswith(f"--to {NAME}")) == (True, True)
    repo.commit({"main.toml": b'[avi]\nhanded_out = "their/data"'}, "Add an entry (#3)")
    board.refresh()
    assert "their/data" not in BoardViews(board).table("avi").command
    assert "a pull request wrote main.toml" in board.skipped[0]
