"""`avdialog.run` on a function, a `TurnModel` or a `DuplexModel` that is in memory."""

import json
import random
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import avdialog
from avdialog import InputError
from support.boards import references, submitted
from support.commands import cli
from support.levels import questions
from support.training import replies


class Counting(avdialog.TurnModel):
    def __init__(self, reply="A", revision=None, fails_after=None):
        self.reply, self.revision, self.fails_after, self.calls = reply, revision, fails_after, 0

    def __call__(self, messages):
        if self.calls == self.fails_after:
            raise InputError("no more.")
        self.calls += 1
        return self.reply

    def close(self):
        raise AssertionError("the object is the caller's")


async def later(messages):
    return "A"


@pytest.fixture
def run(data, tmp_path):
    return lambda model, out="run", **more: avdialog.run(
        "qa", model, tmp_path / out, data=data, **more
    )


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (lambda messages: "A", "<lambda>"),
        (later, "later"),
        (Counting(), "Counting"),
        (Counting().__call__, "Counting.__call__"),
        (partial(lambda reply, messages: reply, "A"), "<lambda>"),
    ],
)
def test_any_callable_is_a_model(run, model, name):
    report = run(model)
    assert (report["model"], report["summary"]["overall"]) == (f"memory:{name}", 50)


def test_it_takes_the_settings_of_a_model_file(tmp_path):
    heard = []

    def listen(messages):
        heard.extend(p["sampling_rate"] for p in messages[-1]["content"] if p["type"] == "audio")
        return "yes"

    settings = {"name": "mine", "sample_rate": 8000}
    data = questions(tmp_path / "levels", 2)
    report = avdialog.run("avi", listen, tmp_path / "run", data=data, model_settings=settings)
    assert (report["model"], heard) == ("mine", [8000, 8000])


def test_a_duplex_model_gets_streams(tmp_path):
    class Quiet(avdialog.DuplexModel):
        clock, takes, steps = "virtual", ("audio",), 0

        def start(self, instruction):
            return self

        def step(self, time, audio, frame):
            self.steps += 1

    model = Quiet()
    options = {"voice": "espeak", "limit": 1, "tasks": "response"}
    assert avdialog.run("turn_taking", model, tmp_path / "run", **options)["complete"]
    assert model.steps > 10


def test_a_model_without_a_revision_resumes_only_on_the_users_word(run, tmp_path):
    model = Counting(fails_after=2)
    with pytest.raises(InputError, match="no more"):
        run(model)
    model.fails_after = None
    for other in (model, Counting("B")):
        with pytest.raises(InputError, match="states no `revision`") as refused:
            run(other)
    with pytest.raises(InputError, match="other weights"):
        run(Counting("B", revision="2"))
    advice = json.loads(re.search(r"model_settings=(\{.*\})", refused.value.fix)[1])
    assert run(model, model_settings=advice)["complete"]
    assert (model.calls, set(replies(tmp_path / "run").values())) == (4, {"A"})
    with pytest.raises(InputError, match="states no `revision`"):
        run(model)


def test_two_lambdas_share_no_run_and_no_cache(run, tmp_path):
    first, second = (lambda messages, reply=reply: reply for reply in "AB")
    run(first, cache=True)
    with pytest.raises(InputError, match="states no `revision`"):
        run(second)
    run(second, "other", cache=True)
    assert set(replies(tmp_path / "other").values()) == {"B"}


def test_a_revision_decides_resuming_and_the_cache(run):
    model = Counting(revision=1)
    for out in ("run", "run", "cached"):
        assert run(model, out, cache=True)["complete"]
    assert model.calls == 4
    model.revision = 2
    for dry_run in (False, True):
        with pytest.raises(InputError, match="revision was 1, now 2"):
            run(model, dry_run=dry_run)
    run(model, "next", cache=True)
    assert model.calls == 8


def test_a_dry_run_asks_and_writes_nothing(run, tmp_path):
    model = Counting()
    assert run(model, dry_run=True)["estimate"]["model"]["requests"] == 4
    assert (model.calls, (tmp_path / "run").exists()) == (0, False)


def test_the_random_state_is_restored_and_samples_differ(run, tmp_path):
    def sample(messages):
        return f"{random.random()} {np.random.rand()}"

    random.seed(1), np.random.seed(1)
    expected = sample([])
    random.seed(1), np.random.seed(1)
    run(sample, "one"), run(sample, "two")
    assert sample([]) == expected
    drawn = [
        n for out in ("one", "two") for r in replies(tmp_path / out).values() for n in r.split()
    ]
    assert len(set(drawn)) == 16


@pytest.mark.parametrize(
    ("model", "more", "problem"),
    [
        (None, {}, "NoneType"),
        ({"model": "hf:a"}, {}, "type dict"),
        ((later, later), {}, "type tuple"),
        (Counting, {}, "the class Counting"),
        (lambda: later, {}, "cannot be called with the messages"),
        (later, {"processor": 1}, "goes with a transformers model"),
        ("baseline:random", {"model_settings": {"name": "a"}}, "for a model in memory"),
        (later, {"model_settings": "a.toml"}, "is str"),
        (later, {"model_settings": {"frame": 2}}, 'did you mean "frames"'),
        (later, {"model_settings": {"options": {}}}, "is for loading"),
        (later, {"model_settings": {"api_key": "k"}}, "would put a key"),
        (later, {"model_settings": {"frames": 2, "fps": 1}}, "keep one"),
        (Counting(revision="a"), {"model_settings": {"revision": "b"}}, "keep one"),
    ],
)
def test_a_wrong_model_is_refused(run, tmp_path, model, more, problem):
    with pytest.raises(InputError, match=problem):
        run(model, **more)
    assert not (tmp_path / "run").exists()


def test_its_run_needs_no_object_afterwards(tmp_path, server):
    data = references(tmp_path / "data")
    for reply in ("yes", "no"):
        avdialog.run("avi", Counting(reply), tmp_path / reply, data=data)
    yes, no = tmp_path / "yes", tmp_path / "no"
    assert "memory:Counting" in cli("report", yes).output
    assert cli("compare", yes, no).exit_code == 0
    assert submitted(yes, tmp_path / "entry.json").is_file()
    assert avdialog.judge(yes, "openai:j")["complete"]
    assert server.bodies


def test_a_function_needs_no_torch(data, tmp_path):
    code = (
        "import sys, avdialog; avdialog.run('qa', lambda _: 'A', sys.argv[1], data=sys.argv[2]); "
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "run", data], check=True)


def test_scalars_leave_out_a_score_that_lacks_items(run):
    whole = run(Counting()).scalars()
    assert list(whole) == [
        *(f"qa/{name}{end}" for name in ("qa", "overall") for end in ("", "_low", "_high")),
        "qa/complete",
    ]
    assert whole["qa/overall_low"] < whole["qa/overall"] == 50 < whole["qa/overall_high"]
    partly = run(lambda messages: 1 / 0 if "sound 3" in str(messages) else "A", "partly")
    assert partly["tasks"]["qa"]["score"] is not None
    assert partly.scalars("mine") == {"mine/complete": 0}
