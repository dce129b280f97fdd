import json
import os
import pty
import subprocess
import sys

import pytest
from aiohttp import web

import avdialog
from support.commands import cli, command
from support.levels import questions


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "avdialog", "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "rich", "aiohttp", "PIL", "torch", "datasets"}
    assert all(name in done.stdout for name in ("run", "score", "report", "data", "demo", "list"))


def test_list_names_what_can_be_typed():
    listed = cli("list").stdout
    assert all(name in listed for name in ("AVLG", "avi_bench", "whisper-smolvlm2", "fense"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--tasks", "ASQ"], 'did you mean "ASQA"'),
        (["--tasks", "AVM"], "has no items of AVM"),
        (["--rules", "lax"], "'strict' or 'official'"),
        (["--set", "embeding=x"], 'did you mean "embedding"'),
        (["--set", "embedding"], "KEY=VALUE"),
        (["--data", "/no/such/folder"], "no such folder"),
        (["--model", "some-model"], "is not a model"),
        (["--model", "openai:gpt-4o"], "OPENAI_API_KEY is not set"),
        (["--judge", "baseline:random"], "cannot be the judge"),
        (["--prompts", "absent.toml"], "no such file"),
    ],
)
def test_bad_input_is_one_message_and_status_2(tmp_path, change, cause):
    usual = ["--data", questions(tmp_path / "l", 1), "--model", "baseline:random"]
    done = cli("run", "avi", *usual, "--out", tmp_path / "r", "--json", *change)
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr.startswith("error: ")
    assert cause in done.stderr


def test_a_missing_extra_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr("avdialog.base.imports.find_spec", lambda name: None)
    done = cli(
        "run",
        "avi",
        "--data",
        questions(tmp_path / "l", 1),
        "--model",
        "hf:x",
        "--out",
        tmp_path / "r",
    )
    assert (done.exit_code, "[torch]'" in done.stderr) == (2, True)


def test_report_takes_several_runs(tmp_path):
    for name in "ab":
        avdialog.run("avi", "baseline:random", tmp_path / name, data=questions(tmp_path / "l", 4))
    heading = cli("report", tmp_path / "a", tmp_path / "b").stdout.partition("\n")[0]
    assert heading.split()[:5] == ["avi", "baseline:random", "(a)", "baseline:random", "(b)"]
    assert (
        len(json.loads(cli("report", tmp_path / "a", tmp_path / "b", "--json").stdout)["runs"]) == 2
    )
    assert "is not a run" in cli("report", tmp_path).stderr


def test_control_codes_from_a_server_do_not_reach_the_terminal(tmp_path, server):
    server.answer = lambda body: web.Response(status=400, text="\x1b[2Jgone")
    done = cli(
        "run",
        "avi",
        "--data",
        questions(tmp_path / "l", 1),
        "--model",
        "openai:m",
        "--out",
        tmp_path / "r",
    )
    assert "\\x1b[2Jgone" in done.stdout
    assert "\x1b" not in done.output


def test_a_terminal_gets_a_bar_with_the_time_left(tmp_path):
    screen, terminal = pty.openpty()
    arguments = ("--data", questions(tmp_path / "l", 3), "--model", "baseline:random")
    launch = command("run", "avi", *arguments, "--out", tmp_path / "r")
    subprocess.run(
        launch, stderr=terminal, stdout=subprocess.PIPE, env={**os.environ, "TERM": "xterm"}
    )
    shown = os.read(screen, 65536).decode()
    os.close(screen), os.close(terminal)
    assert all(part in shown for part in ("Asking", "━", "3/3", "0:00:00", "left"))
