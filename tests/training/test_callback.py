"""`BenchmarkCallback` in a real Trainer, on a tiny model."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest
from aiohttp import web

import avdialog
from avdialog import InputError
from support.cases import ROOT
from support.commands import journal
from support.server import free_port
from support.tables import write_rows
from support.training import BRIEF, logged, make_trainer, replies

pytestmark = pytest.mark.slow

RIGHT = json.dumps({"reason": "So.", "right": True})


@pytest.fixture
def callback(data, tmp_path):
    def callback(benchmarks="qa", **more):
        options = {"every": 2, "data": data, "model_settings": BRIEF} | more
        return avdialog.BenchmarkCallback(benchmarks, tmp_path / "runs", **options)

    return callback


@pytest.fixture
def train(folder, tmp_path):
    def train(*callbacks, resume=None, **arguments):
        trainer = make_trainer(folder, tmp_path / "trainer", callbacks, **arguments)
        trainer.train(resume and str(tmp_path / "trainer" / resume))
        return trainer

    return train


@pytest.fixture
def judged(tmp_path):
    rows = [{"question": f"Why {n}?", "answer": "So."} for n in range(2)]
    return {"data": write_rows(tmp_path / "open.jsonl", rows), "judge": "openai:judge"}


def steps(trainer, name):
    return [step for step, _ in logged(trainer, name)]


def folders(tmp_path, name="qa"):
    return sorted(path.name for path in (tmp_path / "runs" / name).iterdir())


def test_training_is_the_same_with_and_without_it(train, callback, monkeypatch):
    def outcome(trainer):
        return logged(trainer, "loss"), [each.tolist() for each in trainer.model.parameters()]

    sampling = {"at_start": True, "every": 1, "model_settings": BRIEF | {"temperature": 1.0}}
    alone = outcome(train(activation_checkpointing=True))
    assert len(alone[0]) == 4
    assert outcome(train(callback(**sampling), activation_checkpointing=True)) == alone
    monkeypatch.setattr("torch.set_rng_state", lambda state: None)
    assert outcome(train(callback(**sampling), activation_checkpointing=True))[0] != alone[0]


def test_each_evaluation_is_a_run_and_a_row_of_the_log(folder, callback, data, tmp_path):
    from transformers import Trainer

    class Averaging(Trainer):
        def log(self, logs, start_time=None):
            assert "eval_all/overall" not in logs
            super().log(logs, start_time)

    trainer = make_trainer(
        folder, tmp_path / "t", kind=Averaging, max_steps=5, save_strategy="steps", save_steps=4
    )
    benchmarks = {"all": {"benchmark": "qa"}, "qa": {"limit": 2, "model_settings": {"name": "m"}}}
    trainer.add_callback(callback(benchmarks, at_start=True))
    trainer.train()
    assert steps(trainer, "loss") == [1, 2, 3, 4, 5]
    assert steps(trainer, "eval_all/overall") == steps(trainer, "eval_qa/qa_low") == [0, 2, 4, 5]
    assert folders(tmp_path) == ["step-0", "step-2", "step-4", "step-5"]
    report = avdialog.report(tmp_path / "runs" / "qa" / "step-4")
    assert (report["model"], report["tasks"]["qa"]["items"]) == ("m@step-4", 2)
    for name, value in report.scalars().items():
        assert dict(logged(trainer, f"eval_{name}"))[4] == value

    model = tmp_path / "saved.toml"
    model.write_text(f'model = "hf:{tmp_path}/t/checkpoint-4"\nmax_tokens = 4\ndevice = "cpu"')
    avdialog.run("qa", model, tmp_path / "saved", data=data)
    by_step = [replies(tmp_path / "runs" / "all" / f"step-{step}") for step in (0, 4)]
    assert by_step[0] != by_step[1] == replies(tmp_path / "saved")


def test_an_early_stop_is_an_end(train, callback):
    from transformers import TrainerCallback

    class Stop(TrainerCallback):
        def on_log(self, args, state, control, **_):
            control.should_training_stop = state.global_step == 3

    assert steps(train(callback(), Stop()), "eval_qa/overall") == [2, 3]
    assert steps(train(callback(at_end=False), Stop()), "eval_qa/overall") == [2]


def test_a_resumed_training_keeps_every_run(train, callback, tmp_path):
    def stored():
        return {path: path.read_bytes() for path in (tmp_path / "runs").rglob("replies/*")}

    # Trainer resumes exactly only if its collator draws nothing.
    train = partial(train, masks=False)
    first = train(callback(), save_strategy="steps", save_steps=2)
    before = stored()
    same = train(callback(at_start=True), resume="checkpoint-2")
    assert logged(same, "eval_qa/overall_high") == logged(first, "eval_qa/overall_high")
    assert (stored(), folders(tmp_path)) == (before, ["step-2", "step-4"])
    for _ in range(2):
        other = train(callback(), resume="checkpoint-2", max_grad_norm=1e-3)
        assert steps(other, "eval_qa/overall") == [2, 4]
        assert folders(tmp_path) == ["step-2", "step-4", "step-4-2"]
    assert before.items() < stored().items()


def test_a_judges_outage_costs_neither_the_training_nor_the_replies(
    train, callback, judged, server, tmp_path, monkeypatch
):
    from transformers import TrainerCallback

    class Outage(TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            step = state.global_step + 1
            url = f"http://127.0.0.1:{free_port()}/v1" if step == 1 else server.url
            monkeypatch.setenv("OPENAI_BASE_URL", url)
            refuses = {1: "", 2: "Why", 3: "Why 0"}.get(step)
            status = 401 if step == 2 else 400
            server.answer = lambda body: (
                web.Response(status=status) if refuses and refuses in str(body) else RIGHT
            )

    trainer = train(callback(every=1, **judged), Outage(), save_strategy="steps", save_steps=3)
    assert logged(trainer, "eval_qa/complete") == [(1, 0), (2, 0), (3, 0), (4, 1)]
    assert logged(trainer, "eval_qa/qa") == logged(trainer, "eval_qa/overall") == [(4, 100)]
    assert folders(tmp_path) == [f"step-{step}" for step in (1, 2, 3, 4)]
    for step in (1, 2):
        report = avdialog.judge(tmp_path / "runs" / "qa" / f"step-{step}", "openai:judge")
        assert report["summary"]["overall"] == 100
    resumed = train(callback(every=1, **judged), resume="checkpoint-3")
    assert logged(resumed, "eval_qa/overall") == [(3, 100), (4, 100)]


def test_sigterm_reaches_its_handler_with_the_model_restored(folder, callback, tmp_path):
    trainer = make_trainer(folder, tmp_path / "t", [callback({"qa": {}, "b": {"benchmark": "qa"}})])
    modes, sent = [], []

    def preempt(module, _):
        if not (module.training or sent):
            sent.append(os.kill(os.getpid(), signal.SIGTERM))

    trainer.model.register_forward_pre_hook(preempt)
    previous = signal.signal(signal.SIGTERM, lambda *_: modes.append(trainer.model.training))
    try:
        trainer.train()
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert (modes, folders(tmp_path, "b")) == ([True], ["step-4"])
    assert journal(tmp_path / "runs" / "qa" / "step-2" / "replies")


@pytest.mark.parametrize(
    ("benchmarks", "options", "problem"),
    [
        ("qa", {"every": 0.5}, "whole number"),
        ("qa", {"limt": 2}, 'did you mean "limit"'),
        ("qa", {"limit": 0}, "1 or more"),
        ("qa", {"judge": "nobody"}, "not a model"),
        ("qa", {"settings": {"no": 1}}, "no"),
        ("avii", {}, 'did you mean "avi"'),
        ([], {}, "give a name"),
        (["qa", "qa"], {}, "names two"),
        ({"qa": "a.csv"}, {}, "dict of options"),
    ],
)
def test_a_bad_option_is_refused_at_once(callback, benchmarks, options, problem):
    with pytest.raises(InputError, match=problem):
        callback(benchmarks, **options)


def test_what_would_fail_at_a_step_is_refused_before_the_first(
    folder, callback, judged, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{free_port()}/v1")
    for options, problem in [
        ({"data": tmp_path / "absent.csv"}, "absent.csv"),
        ({"model_settings": {"extra": {"top_q": 1}}}, "top_q"),
        ({"processor": "mine"}, "needs its processor"),
        (judged, "127.0.0.1"),
        (None, "runs"),
    ]:
        if options is None:
            shutil.rmtree(tmp_path / "runs")
            (tmp_path / "runs").touch()
        trainer = make_trainer(folder, tmp_path / "t", [callback(**options or {})])
        with pytest.raises(InputError, match=problem):
            trainer.train()
        assert trainer.state.global_step == 0


def test_two_processes_share_the_items_and_outlast_each_others_failures(folder, data, tmp_path):
    port = str(free_port())
    launch = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "PYTHONPATH": str(ROOT / "tests")}
    launch |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}

    done = subprocess.run(
        [sys.executable, "-m", "support.training_ranks", folder, data, tmp_path],
        env=os.environ | launch,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first["with"] == first["without"]
    assert first["complete"] == second["complete"] == [[1, 1], [2, 1], [3, 0], [4, 1]]
    assert (first["asked"], second["asked"]) == ([2, 4, 0, 2], [2, 0, 0, 2])
    assert replies(tmp_path / "runs" / "qa" / "step-4") == replies(tmp_path / "alone")
    assert first["function"]["qa/overall"] == 50
    assert (first["calls"], second["calls"], second["function"]) == (2, 2, {})
    assert all(re.search("are sharded", each["sharded"]) for each in (first, second))


def test_the_examples_score_rises_on_a_curve_that_tensorboard_reads(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    from avdialog.base.imports import import_python_file

    example = import_python_file(ROOT / "examples" / "fine_tune.py")
    seen, held_out = ({*" ".join(each).split()} for each in (example.TRAINING, example.HELD_OUT))
    assert not seen & held_out
    example.main(tmp_path)
    [events] = (tmp_path / "trainer").rglob("events.out.*")
    board = EventAccumulator(str(events)).Reload()
    score, low, high = (
        {point.step: point.value for point in board.Scalars(f"eval/boxes/overall{end}")}
        for end in ("", "_low", "_high")
    )
    assert list(score) == [0, 10, 20]
    assert score[0] < high[0] < low[20] < score[20]
    assert low[20] > 100 / 3  # which the form of a reply would earn alone
    stored = avdialog.report(tmp_path / "runs" / "boxes" / "step-20")
    assert score[20] == pytest.approx(stored["summary"]["overall"])
    assert [point.step for point in board.Scalars("train/loss")] == [5, 10, 15, 20]
