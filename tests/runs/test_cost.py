"""Tokens, money, the dry run and the response cache."""

import json
import subprocess

import pytest

import avdialog
from avdialog.base.paths import cache_dir
from support.commands import cli, command, model_file
from support.levels import folder_path, questions, row, write_levels
from support.media import babble
from support.server import chat_server, completion

#: Each scripted reply uses 500 + 2 tokens, and so costs 0.52.
PRICES = 'model = "openai:m"\n[prices]\ninput = 1000\noutput = 10000\n'


@pytest.fixture
def run(tmp_path, server):
    (tmp_path / "m.toml").write_text(PRICES)
    levels = questions(tmp_path / "levels", 20)

    def call(out="run", model=tmp_path / "m.toml", **options):
        return avdialog.run("avi", model, tmp_path / out, **{"data": levels, **options})

    return call


def test_tokens_and_money_are_counted_over_launches_and_judges(run, tmp_path):
    run(limit=5)
    report = run(judge=tmp_path / "m.toml")
    assert report["usage"]["model"] == pytest.approx(
        {
            "replies": 20,
            "cached": 0,
            "input_tokens": 10_000,
            "output_tokens": 40,
            "cost": 10.4,
            "unpriced": 0,
        }
    )
    assert report["usage"]["rewrite"]["cost"] == pytest.approx(10.4)
    assert "10,000 input and 40 output tokens, costing 10.4000" in str(report)


def test_a_cost_is_never_shown_as_whole_when_it_is_not(run):
    assert run(model="openai:m", limit=5)["usage"]["model"]["cost"] is None
    assert "without 5 unpriced replies" in str(run())


def test_max_cost_stops_under_the_limit_and_resumes(run, server):
    report = run(max_cost=5, concurrency=16)
    assert (report["complete"], len(server.bodies)) == (False, 9)
    assert "--max-cost is reached" in str(report)
    run(max_cost=5)
    assert len(server.bodies) == 9
    assert run(max_cost=11)["complete"]
    assert len(server.bodies) == 20


def test_max_cost_covers_the_judge(run, server, tmp_path):
    report = run(max_cost=12, judge=tmp_path / "m.toml")
    assert (report["complete"], len(server.bodies)) == (False, 23)


def test_max_cost_is_refused_or_stops_where_it_cannot_be_kept(run, server):
    with pytest.raises(avdialog.InputError, match="needs the prices of openai:m"):
        run(model="openai:m", max_cost=1)
    server.answer = {"choices": completion("yes")["choices"]}
    assert "does not report its tokens" in str(run(max_cost=100))
    assert len(server.bodies) == 1


def test_a_dry_run_shows_the_first_request_and_needs_no_key_or_folder(run, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    places = (
        "--data",
        tmp_path / "levels",
        "--out",
        tmp_path / "run",
        "--model",
        tmp_path / "m.toml",
    )
    done = cli("run", "avi", *places, "--dry-run", "--repeats", 2, "--judge", "openai:j")
    assert (done.exit_code, (tmp_path / "run").exists()) == (0, False)
    for part in (
        "ASQA/0",
        "Question 0?",
        "bytes of base64",
        "model: 40 requests",
        "costing about",
        "rewrite: 40",
    ):
        assert part in done.stdout
    assert (
        json.loads(cli("run", "avi", *places, "--dry-run", "--json").stdout)["estimate"]["model"][
            "cost"
        ]
        > 0
    )


def test_a_dry_run_shows_what_is_then_sent_and_learns_from_stored_replies(run, server):
    shown = run(dry_run=True)["first_request"]["body"]
    run(limit=1)
    shown["messages"][1]["content"][0] = server.bodies[0]["messages"][1]["content"][0]
    assert server.bodies == [shown]
    assert run(dry_run=True)["estimate"]["model"] == pytest.approx(
        {"requests": 19, "input_tokens": 9500, "output_tokens": 38, "cost": 9.88}
    )


def test_a_dry_run_loads_no_local_model(run):
    assert run(model="hf:absent/model", dry_run=True)["estimate"]["model"]["requests"] == 20


def test_the_cache_is_opt_in_shared_between_runs_and_reported(run, server):
    first = run("a", cache=True)
    second = run("b", cache=True)
    assert (len(server.bodies), second["tasks"]) == (20, first["tasks"])
    assert "20 of 20 replies came from the cache" in str(second)
    assert "cache" not in str(first)
    run("c")
    assert len(server.bodies) == 40


def test_the_key_covers_media_settings_trial_and_endpoint(run, server, tmp_path, monkeypatch):
    def sent(out, **options):
        server.bodies.clear()
        run(out, cache=True, limit=1, **options)
        return len(server.bodies)

    assert (sent("a"), sent("b")) == (1, 0)
    assert sent("c", repeats=3) == 2
    assert sent("d", model=model_file(tmp_path / "t.toml", temperature=1)) == 1
    assert sent("e", drop="audio") == 1
    (folder_path(tmp_path / "levels", "ASQA") / "input" / "a.wav").write_bytes(babble().wav())
    assert sent("f") == 1
    with chat_server() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        sent("g")
    assert len(other.bodies) == 1


def test_changed_code_misses_the_cache(run, tmp_path):
    for out, word in (("a", "yes"), ("b", "nope")):
        (tmp_path / "mine.py").write_text(f"def make(): return lambda messages: {word!r}")
        report = run(out, f"python:{tmp_path / 'mine.py'}:make", cache=True)
    assert report["tasks"]["ASQA"]["score"] == 0


def test_damaged_entries_and_an_unwritable_cache_lose_nothing(run, server, monkeypatch, tmp_path):
    run("a", cache=True)
    for path in cache_dir().rglob("*.json"):
        path.write_text("{")
    assert (run("b", cache=True)["complete"], len(server.bodies)) == (True, 40)
    monkeypatch.setenv("AVDIALOG_CACHE", str(tmp_path / "m.toml"))
    assert run("c", cache=True)["complete"]


def test_processes_can_share_the_cache(run, server, tmp_path):
    shared = ("run", "avi", "--data", tmp_path / "levels", "--model", "openai:m", "--cache")
    children = [subprocess.Popen(command(*shared, "--out", tmp_path / name)) for name in "abc"]
    assert [child.wait() for child in children] == [0, 0, 0]
    assert run("d", "openai:m", cache=True)["usage"]["model"]["cached"] == 20


def test_a_judges_valid_verdicts_are_cached_unasked_and_invalid_ones_never(run, server, tmp_path):
    levels = write_levels(tmp_path / "counts", AMIC=[row({"dog": 1})])
    verdicts = iter(["junk"] * 3 + ['{"dog": 1}'])
    server.answer = lambda body: next(verdicts) if body["model"] == "j" else "A dog."
    reports = [run(out, data=levels, judge="openai:j") for out in "abc"]
    assert [report["complete"] for report in reports] == [False, True, True]
    assert reports[0]["usage"]["rewrite"]["input_tokens"] == 1500
    assert reports[2]["usage"]["rewrite"]["cached"] == 1


def test_tries_without_a_reply_are_paid_for_too(run, server):
    empty = {**completion(""), "choices": []}
    server.answer = lambda body: "yes" if len(server.bodies) == 3 else empty
    used = run(limit=2, concurrency=1, max_cost=100)["usage"]["model"]
    assert used["cost"] == pytest.approx(0.52 * len(server.bodies))
    assert len(server.bodies) == 12


def test_thinking_that_only_the_total_shows_is_output(run, server):
    counts = {"prompt_tokens": 500, "completion_tokens": 2, "total_tokens": 2502}
    server.answer = {**completion("yes"), "usage": counts}
    assert run(limit=1)["usage"]["model"]["output_tokens"] == 2002


def test_max_cost_counts_tokens_from_before_there_were_prices(run, server):
    run(model="openai:m", limit=10)
    run(max_cost=5)
    assert len(server.bodies) == 10


def test_a_judge_is_estimated_and_paid_for_the_selection_only(run, server):
    run()
    assert run(judge="openai:j", dry_run=True)["estimate"]["rewrite"]["requests"] == 20
    report = run(judge="openai:j", limit=2)
    assert (len(server.bodies), report["tasks"]["ASQA"]["pending"]) == (22, 18)
    assert "with its --judge" in str(report)
