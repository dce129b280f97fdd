"""`openai:` against the LiteLLM proxy in front of llama.cpp. Those with `reach` also replay."""

import pytest

import avdialog
from support.commands import cli, journal
from support.dialogues import LIGHT, dialogue, write_items
from support.exchanges import posts
from support.levels import questions
from support.peer_servers import PROXY_KEY, warmth_rubric


@pytest.fixture
def proxied(served_model, monkeypatch):
    monkeypatch.setenv("PROXY_KEY", PROXY_KEY)
    return lambda url, name, **settings: served_model(url, name, key_env="PROXY_KEY", **settings)


def test_a_judged_run(reach, proxied, tmp_path):
    server = reach("litellm", "litellm-judged")
    settings = {**LIGHT, "input": "transcript", "text_rubric": warmth_rubric(tmp_path)}
    done = cli(
        *("run", "multi", "--out", tmp_path / "run", "--concurrency", 1),
        *("--data", write_items(tmp_path / "data", [dialogue(0, 2), dialogue(1, 1)])),
        *("--model", proxied(server.url, "chat", takes=[], stream=True, max_tokens=40)),
        *("--judge", proxied(server.url, "judge", takes=[], max_tokens=400)),
        *(f"--set={name}={value}" for name, value in settings.items()),
    )
    print(done.output)
    report = avdialog.report(tmp_path / "run")
    assert (done.exit_code, report["complete"]) == (0, True)
    assert 20 <= report["tasks"]["dialogue"]["parts"]["text"] <= 100
    asked = {(request["model"], request["stream"], request["schema"]) for request in posts(server)}
    assert asked == {("chat", True, False), ("judge", False, True)}
    # The proxy's body names only the alias.
    assert report["model"] == "openai:chat (answered by smolvlm2.gguf)"
    assert "answered_by=smollm2.gguf" in report["signature"]
    stored = [path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any(PROXY_KEY.encode() in each for each in stored)


def test_an_unknown_model_stops_the_run_at_once(reach, proxied, tmp_path):
    server = reach("litellm", "litellm-unknown-model")
    data = questions(tmp_path / "levels", 5)
    with pytest.raises(avdialog.InputError, match="Invalid model name"):
        avdialog.run("avi", proxied(server.url, "nope"), tmp_path / "run", data=data, concurrency=1)
    assert len(posts(server)) <= 1
    assert not journal(tmp_path / "run" / "replies")


def test_a_wrong_key_stops_the_run_at_once(reach, proxied, tmp_path, monkeypatch):
    server = reach("litellm", "litellm-wrong-key")
    monkeypatch.setenv("PROXY_KEY", "sk-wrong")
    data = questions(tmp_path / "levels", 5)
    with pytest.raises(avdialog.InputError, match="refused the key"):
        avdialog.run("avi", proxied(server.url, "chat"), tmp_path / "run", data=data, concurrency=1)
    assert len(posts(server)) <= 1
    assert not journal(tmp_path / "run" / "replies")


def test_a_model_behind_it_that_cannot_hear_stops_the_run(reach, proxied, tmp_path):
    server = reach("litellm", "litellm-audio")
    data = questions(tmp_path / "levels", 5)
    with pytest.raises(avdialog.InputError, match=r"(?s)audio input is not supported.*takes"):
        avdialog.run("avi", proxied(server.url, "chat"), tmp_path / "run", data=data, concurrency=1)
    assert len(posts(server)) == 1
