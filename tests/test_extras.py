"""The command that adds an extra fits the way in which avdialog was installed."""

import json
import shlex
from types import SimpleNamespace

import pytest

from avdialog.base.imports import install_command

GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("origin", "words"),
    [
        ({"url": "file:///", "dir_info": {"editable": True}}, ["-e", "/[speech]"]),
        ({"url": "file:///", **GIT}, ["avdialog[speech] @ git+file://localhost/@abc"]),
        ({"url": "https://a.test/r", **GIT}, ["avdialog[speech] @ git+https://a.test/r@abc"]),
        ({"url": "https://a.test/a.whl"}, ["avdialog[speech] @ https://a.test/a.whl"]),
        ({"url": "https://a.test/a.whl?token=SECRET"}, ["silero-vad>=6"]),
        ({"url": "file:///deleted/a.whl"}, ["silero-vad>=6"]),
        ({}, ["silero-vad>=6"]),
    ],
)
def test_the_command_names_the_origin_or_else_the_packages(monkeypatch, origin, words):
    requires = ["numpy", "silero-vad>=6; extra == 'speech'", "gradio; extra == 'leaderboard'"]
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin), requires=requires)
    monkeypatch.setattr("avdialog.base.imports._installed", lambda: installed)
    command = shlex.split(install_command("speech"))
    assert command[command.index("install") + 1 :] == words
