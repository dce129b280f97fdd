"""What the response cache shares: between releases, and for the user's own code."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import avdialog
from avdialog.base.errors import InputError
from avdialog.base.mappings import Difference
from avdialog.engine.resume import OtherWeightsError, refuse_changes
from avdialog.models import client
from support.cases import ROOT
from support.commands import cli
from support.dialogues import LIGHT, Cast, dialogue, write_items
from support.levels import questions, write_predictions

SAMPLES = ROOT / "tests" / "data" / "formats"
CODE = """
from pathlib import Path
import numpy as np

WEIGHTS = Path(__file__).with_name("weights")

def silent_about_it():
    said = WEIGHTS.read_text()
    return lambda messages: said

def stating():
    call = silent_about_it()
    call.revision = WEIGHTS.read_text()
    return call

def later():
    return stating() if WEIGHTS.with_name("state").exists() else silent_about_it()

def voice():
    return lambda text, **_: (np.sin(np.arange(8000) / 9).astype("f") / 4, 16_000)
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    levels = questions(tmp_path / "levels", 2)

    def own(factory, weights, out, **options):
        (tmp_path / "weights").write_text(weights)
        model = f"python:{tmp_path / 'mine.py'}:{factory}"
        return avdialog.run("avi", model, tmp_path / out, data=levels, **options)

    return own


def score(report):
    return report["tasks"]["ASQA"]["score"]


def test_new_weights_behind_the_same_code_get_their_own_score(own, capsys):
    assert score(own("silent_about_it", "yes", "a", cache=True)) == 100
    assert score(own("silent_about_it", "no", "b", cache=True)) == 0
    assert "states no `revision`" in capsys.readouterr().err
    assert not list(Path(os.environ["AVDIALOG_CACHE"]).rglob("*.json"))


def test_a_stated_revision_is_cached_and_a_run_that_asked_nothing_says_so(own, capsys):
    assert "asked nothing" not in str(own("stating", "yes", "a", cache=True))
    assert "every reply came from the cache" in str(own("stating", "yes", "b", cache=True))
    assert score(own("stating", "no", "c", cache=True)) == 0
    capsys.readouterr()
    own("stating", "no", "c")
    assert "is asked nothing" in capsys.readouterr().err


@pytest.mark.parametrize("limit", [1, 2])
def test_another_revision_does_not_resume_finished_or_not(own, limit):
    own("stating", "yes", "run", limit=limit)
    with pytest.raises(avdialog.InputError, match=r'revision was "?yes"?, now "?no'):
        own("stating", "no", "run")


def test_a_setting_that_only_mentions_a_revision_is_no_change_of_weights():
    run = SimpleNamespace(folder="run")
    for name, kind in (("system", InputError), ("answer.revision", OtherWeightsError)):
        with pytest.raises(InputError) as raised:
            refuse_changes(run, [Difference(name, "Help with revision.", "Help.")])
        assert raised.type is kind


def test_a_model_may_begin_to_state_its_revision(own, tmp_path):
    own("later", "yes", "run", limit=1)
    (tmp_path / "state").touch()
    assert own("later", "yes", "run")["complete"]


@pytest.mark.parametrize("factory", ["silent_about_it", "stating"])
def test_a_judge_with_new_weights_gives_its_own_verdicts(own, tmp_path, factory):
    replies = write_predictions(tmp_path / "saved", ASQA=["Hm.", "Hm."])
    spec, reports = f"python:{tmp_path / 'mine.py'}:{factory}", []
    for weights in ("yes", "no", "no"):
        (tmp_path / "weights").write_text(weights)
        reports.append(avdialog.score("avi", tmp_path / "levels", replies, judge=spec))
    assert list(map(score, reports)) == [100, 0, 0]
    stated = factory == "stating"
    assert (reports[0]["signature"] != reports[1]["signature"]) == stated
    assert ("rewrite" in reports[2]["usage"]) == stated


def test_a_cascade_is_not_cached_if_its_voice_states_no_revision(own, server, tmp_path):
    cast, data = Cast(server, tmp_path), write_items(tmp_path / "talks", [dialogue(0, turns=1)])
    cast.model = lambda body: "Go on."
    model = tmp_path / "cascade.toml"
    voice = json.dumps(f"python:{tmp_path / 'mine.py'}:voice")
    model.write_text(f'model="cascade"\n[answer]\nmodel="openai:model"\n[speak]\nmodel={voice}')
    for out in "ab":
        settings = {**LIGHT, "input": "transcript"}
        avdialog.run("multi", model, tmp_path / out, data=data, cache=True, settings=settings)
    assert len(cast.asked("model")) == 2


def test_a_verdict_that_0_1_0_cached_is_found_by_a_later_release(server, tmp_path, monkeypatch):
    monkeypatch.setenv("AVDIALOG_CACHE", str(shutil.copytree(SAMPLES / "cache-1", tmp_path / "c")))
    monkeypatch.setattr("avdialog.version.__version__", "9.9.9")
    monkeypatch.setattr("avdialog.models.cache.__version__", "9.9.9", raising=False)
    folder = shutil.copytree(SAMPLES / "run-1", tmp_path / "run")
    shutil.rmtree(folder / "verdicts")
    (endpoint,) = json.loads((folder / "manifest.json").read_text())["model"]["endpoints"]
    real = client.open_model

    def as_then(settings):
        model = real(settings)
        model.endpoint = endpoint  # for the key only: requests go to this test's server
        return model

    monkeypatch.setattr(client, "open_model", as_then)
    report = avdialog.judge(folder, "openai:j", tasks="AMIC")
    assert (report["tasks"]["AMIC"]["score"], server.bodies) == (100, [])


def test_an_entry_holds_what_the_model_wrote_and_no_wait(server, tmp_path):
    server.answer = written = "<think>no</think>yes"
    levels = questions(tmp_path / "levels", 1)
    for out in "ab":
        arguments = ("--model", "openai:m", "--out", tmp_path / out, "--cache", "--json")
        task = json.loads(cli("run", "avi", "--data", levels, *arguments).stdout)["tasks"]["ASQA"]
        assert (task["score"], task["removed"]["thinking"], len(server.bodies)) == (100, 1, 1)
    (entry,) = (Path(os.environ["AVDIALOG_CACHE"]) / "responses").rglob("*.json")
    response = json.loads(entry.read_text())["response"]
    assert (response["text"], "waited" in response) == (written, False)
