"""`publish`, with the real Hub client, pip and `evaluate` against a loopback Hub."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest
from huggingface_hub import HfApi, snapshot_download

import avdialog
from avdialog.base.paths import cache_dir
from avdialog.hub import publish as publishing
from avdialog.hub.wheel import BUNDLED, SOURCES, Wheel, build_wheel, find_shipped_files
from avdialog.leaderboard.board import open_board
from avdialog.metrics import metric_names
from support.board_page import call
from support.card_loop import blocks_of
from support.cases import ROOT
from support.commands import cli
from support.hub import fake_hub
from support.hub_data import PRIVATE_SEED, bare_python, with_private_seed
from support.hub_repo import OWNER, READER, VISITOR, Site, header, refusal, sha
from support.scripts import SHAREABLE, own_dataset

SPACE = "space", "team/avdialog-leaderboard"
RESULTS = "dataset", "team/avdialog-results"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return own_dataset(tmp_path_factory.mktemp("data") / "open")


@pytest.fixture(scope="module")
def wheel():
    return build_wheel(find_shipped_files())


@pytest.fixture
def site(hub, monkeypatch, wheel):
    """With one metric, and one wheel, to save time."""
    monkeypatch.setenv("HF_TOKEN", OWNER)
    monkeypatch.setattr("avdialog.hub.plan.metric_names", lambda: ["mos"])
    monkeypatch.setattr(publishing, "build_wheel", lambda shipped: wheel)
    return Site(hub)


@pytest.fixture
def private(data, tmp_path):
    full = with_private_seed(shutil.copytree(data, tmp_path / "full"))
    cli("data", "withhold", full, "--out", tmp_path / "questions")
    return SimpleNamespace(full=full, questions=tmp_path / "questions")


def publish(*data, public=True, flags=()):
    given = [word for each in data for word in ("--data", each)]
    return cli("publish", "team", *given, *["--public"] * public, *flags)


def visibility(site):
    return {name: "private" if r.private else "public" for (_, name), r in site.repos.items()}


def contents(repo):
    """All that it has ever held, with wheels opened."""
    for path, content in {each for _, files in repo.history.values() for each in files.items()}:
        if path.endswith(".whl"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            yield from map(archive.read, archive.namelist())
        yield content


def pip(hub, requirements, target, **environment):
    flags = [
        "--isolated",
        "--no-index",
        "--no-deps",
        "--no-compile",
        "--no-cache-dir",
        "--no-input",
    ]
    command = ["-m", "pip", "install", "--disable-pip-version-check", *flags, "--target", target]
    return python(hub, [sys.executable, *command, "-r", requirements], **environment)


def python(hub, command, start=subprocess.run, cwd=None, **environment):
    environment = os.environ | hub.environment | {"HF_TOKEN": "", "PYTHONPATH": "", **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return start(command, env=environment, cwd=cwd, text=True, **pipes)


def test_a_dry_run_lists_everything_and_builds_and_asks_nothing(hub):
    done = publish(flags=["--dry-run"])
    suites = [f"{name}_open" for name in ("avi", "multi", "partner", "dive", "turn_taking")]
    names = [*suites, "avdialog-results", "avdialog-leaderboard", *metric_names()]
    listed = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("  ")]
    assert (done.exit_code, sorted(listed)) == (0, sorted(f"team/{name}" for name in names))
    assert "try-it" not in done.stdout
    assert (hub.asked, list(cache_dir().iterdir())) == ([], [])


def test_it_is_all_private_unless_asked_and_the_token_stays_here(site, data):
    done = publish(data, public=False)
    assert (done.exit_code, set(visibility(site).values())) == (0, {"private"}), done.output
    assert f"secret HF_TOKEN at {site.repos[SPACE].url}/settings" in done.stdout
    assert (site.repos[SPACE].secrets, site.repos[SPACE].variables) == ({}, {})
    held = [each for repo in site.repos.values() for each in contents(repo)]
    assert not any(OWNER.encode() in each for each in [*held, done.output.encode()])

    HfApi().add_space_secret(SPACE[1], "HF_TOKEN", "its own")
    assert "HF_TOKEN" not in publish(data).stdout
    assert set(visibility(site).values()) == {"public"}
    assert ("settings", "public", "gated") in site.repos["dataset", "team/mine"].events
    assert "exists and is public" in publish(data, public=False).stderr


@pytest.mark.parametrize("step", ["mine/commit", "results/settings", "mos/commit"])
def test_repeating_it_finishes_the_job_and_then_changes_nothing(site, data, step):
    site.intercept = lambda method, path: step in path and refusal(400, message="Not now")
    done = publish(data)
    assert (done.exit_code, "Not now" in done.stderr) == (2, True)
    site.intercept = None
    assert publish(data).exit_code == 0
    assert list(visibility(site).values()) == ["public"] * 4
    assert "mos.py" in site.repos["space", "team/mos"].files
    heads = [repo.head for repo in site.repos.values()]
    assert publish(data).exit_code == 0
    assert [repo.head for repo in site.repos.values()] == heads


def test_private_answers_stay_private_on_a_public_board(site, private, data):
    assert "The try-it tab has no items" in publish(private.full, private.questions).stdout
    closed = [name for name, state in visibility(site).items() if state == "private"]
    assert closed == ["team/mine-answers", RESULTS[1]]
    board = json.loads(site.repos[SPACE].files["board.json"])
    assert board == {"results": RESULTS[1], "data": ["team/mine-answers"], "samples": []}
    for repo in site.repos.values():
        found = any(PRIVATE_SEED.encode() in each or b"okapi" in each for each in contents(repo))
        assert found == (repo.name == "team/mine-answers"), repo.name

    assert "kept a private board's entries" in publish(data).stderr
    site.repos[RESULTS].private = False
    assert "give away private answers" in publish(private.full).stderr


def test_data_with_no_seed_is_private_beside_its_withheld_copy(site, private, data):
    done = publish(data, private.questions, flags=["--dry-run"])
    assert ["team/mine-answers", "private,"] in [n.split()[1:3] for n in done.stdout.splitlines()]


def test_data_on_the_hub_is_only_named(site):
    theirs = site.create("other/gated")
    assert publish("other/gated").exit_code == 0
    assert json.loads(site.repos[SPACE].files["board.json"])["data"] == ["other/gated"]
    assert (theirs.events, site.downloads, site.repos[RESULTS].private) == ([], [], True)

    site.repos[RESULTS].private = False
    site.create("team/closed", private=True)
    assert publish("other/gated").exit_code == 0
    assert "give away private answers" in publish("team/closed").stderr


def test_what_is_wrong_is_found_before_anything_is_sent(site, data, private, wheel, monkeypatch):
    def refused(*data):
        done = publish(*data)
        assert (done.exit_code, [r.events for r in site.repos.values() if r.events]) == (2, [])
        return done.stderr

    assert "give the full copy" in refused(private.questions)
    assert "not a built dataset" in refused(data.parent)
    assert "would both be team/mine" in refused(data, f"{data}/")
    assert "nor a Hub dataset" in refused("team/absent")
    assert "cannot name a Hub account" in cli("publish", "team/name").stderr
    for secret, cause in ((OWNER, "your Hub token"), (PRIVATE_SEED, "a private seed")):
        stray = Wheel({**wheel.files, "avdialog/_bundled/runners/job.sh": secret.encode()})
        monkeypatch.setattr(Wheel, "content", b"")
        monkeypatch.setattr(publishing, "build_wheel", lambda shipped, stray=stray: stray)
        assert f"runners/job.sh holds {cause}" in refused(private.full)
    site.create("team/mos", "space", files={"README.md": b"My own"})
    assert "avdialog did not make it" in refused(data)
    for token, cause in (("", "not signed in"), (READER, "only read"), (VISITOR, "may not write")):
        monkeypatch.setenv("HF_TOKEN", token)
        assert cause in refused(data)


def test_without_a_paid_plan_all_that_is_free_is_uploaded_and_works(site, data):
    site.paid = False
    done = publish(data)
    assert (done.exit_code, list(visibility(site).values())) == (2, ["public"] * 3)
    assert f"Not uploaded: {SPACE[1]}" in done.stdout
    said = [words in done.stderr for words in ("paid plan", "--no-board", "network")]
    assert (said, "HF_TOKEN" in done.stdout) == ([True, True, False], False)
    metric = site.repos["space", "team/mos"].files
    url = metric["requirements.txt"].decode().split(" @ ")[1].partition("#")[0]
    assert build_opener(ProxyHandler({})).open(url).read()[:2] == b"PK"
    assert publish(data, flags=["--no-board"]).exit_code == 0
    site.paid = True
    assert (publish(data).exit_code, "app.py" in site.repos[SPACE].files) == (0, True)


def test_the_daily_limit_of_new_spaces_is_named_and_the_rest_follows_later(site, data, monkeypatch):
    monkeypatch.setattr("avdialog.hub.plan.metric_names", lambda: ["avi", "dive", "mos"])
    site.new_spaces = 1
    done = publish(data)
    assert (done.exit_code, "1 day" in done.stderr, "network" in done.stderr) == (2, True, False)
    assert f"Not uploaded: team/dive, team/mos, {SPACE[1]}" in done.stdout
    assert site.hub.asked.count("/api/repos/create") == 5  # after a refusal, only the board
    site.new_spaces = 1
    assert publish(data, flags=["--no-metrics"]).exit_code == 0
    assert "Not uploaded: team/dive, team/mos\n" in publish(data).stdout
    site.new_spaces = 2
    assert (publish(data).exit_code, list(visibility(site).values())) == (0, ["public"] * 6)


def test_a_card_names_a_metrics_space_only_once_the_hub_has_it(site, data, monkeypatch):
    def card():
        return site.repos["dataset", "team/mine"].files["README.md"].decode()

    monkeypatch.setattr("avdialog.hub.plan.metric_names", lambda: ["mos", "avi"])
    site.new_spaces = 0
    assert publish(data, public=False).exit_code == 2
    assert ('DATA = "team/mine"' in card(), 'metric_path("avi")' in card()) == (True, True)
    site.new_spaces = 1
    assert "Not uploaded: team/mos" in publish(data, public=False).stdout
    assert ('load("team/avi")' in card(), "user:${HF_TOKEN}@" in card()) == (True, True)
    publish(data)
    head = site.repos["dataset", "team/mine"].head
    assert not re.search("HF_TOKEN|import avdialog|THIS_FOLDER| RESULTS", card())
    publish(data, flags=["--no-metrics"])
    assert site.repos["dataset", "team/mine"].head == head


def test_a_dataset_of_format_1_goes_up_with_the_rows_of_format_2(site, tmp_path):
    old = shutil.copytree(ROOT / "tests" / "data" / "formats" / "dataset-1", tmp_path / "old")
    index = json.loads((old / "avdialog.json").read_text())
    index["source"] |= {"name": "old", **SHAREABLE}
    (old / "avdialog.json").write_text(json.dumps(index))
    assert publish(old).exit_code == 0
    sent = json.loads(site.repos["dataset", "team/old"].files["avdialog.json"])
    prints = [{name: t["fingerprint"] for name, t in i["tasks"].items()} for i in (sent, index)]
    assert (sent["format"], prints[0]) == (2, prints[1])


@pytest.mark.slow
def test_on_a_free_accounts_first_day_a_stranger_gets_from_the_card_to_the_board(
    hub, wheel, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_TOKEN", OWNER)
    site, suite, home = Site(hub), tmp_path / "suite", tmp_path / "stranger"
    site.paid, site.new_spaces = False, 20
    avdialog.build("partner_open", suite, size=2, voice="espeak")
    done = publish(suite)
    spaces = [name for kind, name in site.repos if kind == "space"]
    first = ("avi", "dive", "multi", "partner", "turn_taking", "benchmark")
    assert spaces[:6] == [f"team/{name}" for name in first]
    left = sorted({f"team/{name}" for name in metric_names()} - set(spaces))
    listed = done.stdout.partition("Not uploaded: ")[2].strip().split(", ")
    assert (done.exit_code, len(spaces), sorted(listed)) == (2, 20, sorted([*left, SPACE[1]]))
    assert ("paid plan" in done.stderr, "20 per day" in done.stderr) == (True, True)

    repo = site.repos["dataset", "team/partner_open"]
    repo.approved.add("visitor")
    card = repo.files["README.md"].decode()
    installed = pip(hub, re.search(r'pip install -r "(.*)"', card)[1], home / "target")
    assert installed.returncode == 0, installed.stdout
    assert b"avdialog[torch] @" in site.repos["space", "team/partner"].files["requirements.txt"]
    bare = bare_python(home / "venv", wheel.dependencies({"torch"}))
    stranger = {"cwd": home, "PYTHONPATH": str(home / "target"), "HF_TOKEN": VISITOR}
    model = """
def model(messages):
    assert [part["type"] for part in messages[-1]["content"]] == ["video", "audio", "text"]
    return "It is red."
"""
    placeholder, loop = blocks_of(card)
    looped = python(hub, [bare, "-c", placeholder + model + loop], **stranger)
    assert (looped.returncode, "Signature: partner|" in looped.stdout) == (0, True), looped.stdout
    out = re.search("Kept in (.*)", looped.stdout)[1]
    submit = re.search(r"^avdialog submit .*", card, re.MULTILINE)[0].replace("OUT", out).split()
    sent = python(hub, [bare, "-m", *submit], **stranger)
    assert sent.returncode == 0, sent.stdout
    HfApi().merge_pull_request(RESULTS[1], 1, repo_type="dataset")
    [entry] = open_board(RESULTS[1], [repo.name]).entries("partner")
    ran = avdialog.run("partner", "baseline:random", tmp_path / "run", data=suite)
    assert (entry.user, str(entry.signature)) == ("visitor", ran["signature"])
    assert f"{entry.scores['accuracy'].value:.2f}" in looped.stdout

    site.paid, site.new_spaces = True, 20
    assert (publish(suite).exit_code, site.new_spaces) == (0, 20 - len(listed))


def test_the_list_of_our_files_is_that_of_the_repository():
    command = ["git", "ls-files", SOURCES, *BUNDLED]
    if not (ROOT / ".git").exists():
        pytest.skip("it needs a clone")
    tracked = subprocess.check_output(command, cwd=ROOT, text=True)
    listed = f"{SOURCES}/hub/shipped.txt"
    assert (ROOT / listed).read_text() == tracked, f"run: {' '.join(command)} > {listed}"
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    assert tuple(build["targets"]["wheel"]["force-include"]) == BUNDLED


@pytest.mark.slow
@pytest.mark.parametrize("installed", [False, True])
def test_only_our_files_and_those_that_are_named_are_uploaded(
    site, data, wheel, tmp_path, installed
):
    copy = tmp_path / "copy"
    if installed:
        zipfile.ZipFile(io.BytesIO(wheel.content)).extractall(copy)
        sources, home = copy, copy / "avdialog" / "_bundled"
    else:
        ours = find_shipped_files().files | {
            name: ROOT / name for name in ("pyproject.toml", "LICENSE")
        }
        for name, path in ours.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy / name)
        sources, home = copy / "src", copy
    for metric in set(metric_names()) - {"mos"}:  # to save time
        shutil.rmtree(home / "metrics" / metric)
    strays = ("runners/models/mine.toml", "dataset_scripts/mine/mine.py", "cards/mine.md")
    strays += ("metrics/mine/README.md", "metrics/mos/notes.txt", "spaces/leaderboard/notes.txt")
    module = sources / "avdialog" / "models" / "mine.py"
    for path in (*(home / name for name in strays), module, home / "runners" / "manifest.json"):
        path.parent.mkdir(exist_ok=True)
        path.write_text("# NOT-FOR-STRANGERS")
    (named := home / "cards" / "named.md").write_text("FOR-EVERYONE")

    def run(*flags):
        command = [sys.executable, "-m", "avdialog", "publish", "team", "--public", "--data", data]
        return python(site.hub, [*command, *flags], PYTHONPATH=str(sources), HF_TOKEN=OWNER)

    done = run("--include", named)
    assert (done.returncode, "models/mine.py" in done.stdout) == (0, True), done.stdout
    held = b"".join(each for repo in site.repos.values() for each in contents(repo))
    found = [text in held for text in (b"NOT-FOR-STRANGERS", b"FOR-EVERYONE", b"#SBATCH")]
    assert (found, len(site.repos)) == ([False, True, True], 4)
    with (module.parent / "registry.py").open("a") as ours:
        ours.write("from avdialog.models import mine\n")
    assert f"--include {module}" in run().stdout


def test_a_space_is_not_opened_with_files_of_the_users_from_before(site, data, wheel, monkeypatch):
    def upload(files, public):
        monkeypatch.setattr(publishing, "build_wheel", lambda shipped: Wheel(small | files))
        return publish(data, public=public)

    small = {path: wheel.files[path] for path in wheel.files if path.endswith(("DATA", ".txt"))}
    upload({"avdialog/version.py": b"ours, and since removed"}, public=False)
    upload({"avdialog/_bundled/runners/mine.toml": b""}, public=False)
    done = upload({}, public=True)
    assert (done.exit_code, "own: runners/mine.toml." in done.stderr) == (2, True)
    assert set(visibility(site).values()) == {"private"}


def test_only_a_file_among_ours_can_be_named(data):
    done = publish(data, flags=["--dry-run", "--include", data])
    assert (done.exit_code, "names no file" in done.stderr) == (2, True)


def test_the_wheel_has_the_projects_dependencies(wheel):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    assert len(wheel.dependencies(set())) == len(project["dependencies"])
    assert len(wheel.dependencies({"speech"})) == len(project["dependencies"] + extras["speech"])
    assert any(each.startswith("torch") for each in wheel.dependencies({"all"}))


@pytest.mark.slow
def test_a_private_metrics_line_installs_with_a_token(site, hub, data, tmp_path):
    publish(data, public=False)
    line = site.repos["space", "team/mos"].files["requirements.txt"]
    assert line.startswith(b"avdialog[speech] @ http://user:${HF_TOKEN}@127.0.0.1")
    (tmp_path / "requirements.txt").write_bytes(line)
    done = pip(hub, tmp_path / "requirements.txt", tmp_path / "target", HF_TOKEN=OWNER)
    assert (tmp_path / "target" / "avdialog" / "version.py").exists(), done.stdout


@pytest.mark.slow
class TestWhatWasUploaded:
    @pytest.fixture(scope="class")
    @staticmethod
    def site(data, tmp_path_factory):
        cache = tmp_path_factory.mktemp("hub")
        with pytest.MonkeyPatch.context() as patch, fake_hub(patch, cache) as hub:
            patch.setenv("HF_TOKEN", OWNER)
            site = Site(hub)
            assert publish(data).exit_code == 0
            yield site

    def test_evaluate_loads_each_metric_after_its_line_is_installed(self, site, wheel, tmp_path):
        metric = site.repos["space", "team/retrieval"]
        done = pip(site.hub, f"{metric.url}/resolve/main/requirements.txt", tmp_path / "target")
        assert done.returncode == 0, done.stdout
        card = metric.files["README.md"].decode()
        example = card.partition("```python\n")[2].partition("```")[0]
        assert (header(card)["sdk"], 'load("team/retrieval")' in example) == ("static", True)
        script = f"""{example}
from avdialog.hub import wheel
print(*(evaluate.load(f"team/{{name}}").name for name in {metric_names()}))
print(wheel.__file__, wheel.build_wheel(wheel.find_shipped_files()).sha256)
"""
        command = [bare_python(tmp_path / "venv", wheel.dependencies(set())), "-c", script]
        done = python(site.hub, command, cwd=tmp_path, PYTHONPATH=str(tmp_path / "target"))
        assert done.returncode == 0, done.stdout
        names, (file, again) = (line.split() for line in done.stdout.splitlines()[-2:])
        assert (names, file.startswith(str(tmp_path / "target"))) == (metric_names(), True)
        # An installed copy packs the very wheel that the checkout did.
        assert [again] == [sha(c) for p, c in site.repos[SPACE].files.items() if ".whl" in p]

    def test_the_space_starts_from_its_files_alone(self, site, tmp_path, monkeypatch):
        site.repos["dataset", "team/mine"].approved.add("visitor")
        with monkeypatch.context() as patch:
            patch.setenv("HF_TOKEN", VISITOR)
            avdialog.run("avi", "baseline:random", tmp_path / "run", data="team/mine")
            assert cli("submit", tmp_path / "run", "--to", RESULTS[1]).exit_code == 0
        HfApi().merge_pull_request(RESULTS[1], 1, repo_type="dataset")

        folder = snapshot_download(SPACE[1], repo_type="space", local_dir=tmp_path / "space")
        lines = site.repos[SPACE].files["requirements.txt"].decode().splitlines()
        bare = bare_python(tmp_path / "venv", [line for line in lines if line[0] != "#"])
        assert "No module" in python(site.hub, [bare, "-c", "import avdialog"], cwd=folder).stdout

        app = python(site.hub, [bare, "app.py"], subprocess.Popen, folder, HF_TOKEN=OWNER)
        with app:
            try:
                said = []
                while not (said and said[-1].startswith("The leaderboard is at")):
                    said.append(app.stdout.readline())
                    assert said[-1], "".join(said)
                url, get = said[-1].split()[-1].rstrip("/"), build_opener(ProxyHandler({})).open
                assert b"avdialog" in get(url).read()
                ranking = call(f"{url}/", "search", "", "avi")[1]
            finally:
                app.terminate()
        assert "baseline:random" in ranking
        assert "visitor" in ranking
        assert "scores.json" in site.repos[RESULTS].files
