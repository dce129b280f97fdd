import asyncio
import json
import re
import shutil
from pathlib import Path

import pytest
from aiohttp import web

import avdialog
from support.cases import ROOT
from support.commands import cli
from support.server import number_of
from support.sweeps import BENCHMARKS, SERVED, checkpoints, plan, scores

pytestmark = pytest.mark.usefixtures("desk")
#: A request of the scripted server then costs 0.502.
PRICED = SERVED + "max_tokens = 2\nprices = { input = 1000, output = 1000 }\n"


def test_checkpoints_give_one_table_in_the_order_of_their_steps(server):
    checkpoints(10, 2, 4)
    done = cli("sweep", plan(), "--out", "sweep")
    assert (done.exit_code, len(server.bodies)) == (0, 3 * 14)
    rows = re.findall(r"^(sft\S+) +(\d+) +([\d.]+) \(.*?\) +([\d.]+) \(", done.stdout, re.MULTILINE)
    assert rows == [
        ("sft/checkpoint-2", "2", "25.00", "33.33"),
        ("sft/checkpoint-4", "4", "50.00", "66.67"),
        ("sft/checkpoint-10", "10", "100.00", "100.00"),
    ]
    stored = json.loads(cli("sweep", "plan.toml", "--out", "sweep", "--json").stdout)
    assert len(server.bodies) == 3 * 14
    for run in stored["runs"]:
        assert run["report"] == json.loads(json.dumps(avdialog.report(run["folder"])))


def test_repeating_adds_new_checkpoints_and_keeps_deleted_ones(server):
    checkpoints(2, 4)
    avdialog.sweep(plan(), "sweep")
    shutil.rmtree("out/checkpoint-2")
    checkpoints(6)
    server.bodies.clear()
    result = avdialog.sweep("plan.toml", "sweep")
    assert {body["model"] for body in server.bodies} == {"out/checkpoint-6"}
    assert [scores(result)[step, "avi"] for step in (2, 4, 6)] == [25, 50, 75]
    shutil.rmtree("out")
    assert scores(avdialog.sweep("plan.toml", "sweep")) == scores(result)


def test_a_deleted_checkpoint_is_held_to_the_plan(server):
    checkpoints(2, 4)
    avdialog.sweep(plan("limit = 4\n" + SERVED), "sweep")
    shutil.rmtree("out/checkpoint-2")
    table = str(avdialog.sweep(plan(), "sweep"))
    assert re.search(r"checkpoint-2 +2 +50.00\^.*\n.*checkpoint-4 +4 +50.00 ", table)
    result = avdialog.sweep(plan(SERVED + "temperature = 1\n"), "sweep")
    assert set(scores(result).values()) == {None}
    judged = '[[benchmarks]]\nbenchmark = "avi"\ndata = "levels"\njudge = "openai:j-9"\nlimit = 4'
    gone = avdialog.sweep(plan(SERVED, judged), "sweep")["runs"][0]
    assert (gone["gone"], gone["report"]["complete"]) == (True, True)
    assert "j-9" in gone["report"]["signature"]


def test_an_overwritten_best_keeps_its_earlier_points_however_the_pattern_is_spelt(server):
    server.answer = "yes"
    for step, pattern in ((10, "out/best"), (30, "./out/best/")):
        checkpoints(best=step)
        result = avdialog.sweep(plan(SERVED.replace("out/checkpoint-*", pattern)), "sweep")
    assert [(run["step"], run["series"]) for run in result["runs"][::2]] == [
        (10, "sft"),
        (30, "sft"),
    ]
    assert (result["complete"], len(server.bodies)) == (True, 28)


def test_another_training_run_in_the_same_folder_joins_no_curve():
    checkpoints(1, 3)
    avdialog.sweep(plan(), "sweep")
    shutil.rmtree("out")
    checkpoints(2)
    with pytest.raises(avdialog.InputError, match=r"line 4: .* another training run"):
        avdialog.sweep("plan.toml", "sweep")
    assert len(avdialog.sweep(plan(SERVED.replace("sft", "second")), "sweep")["runs"]) == 2


def test_code_that_exits_fails_only_its_own_runs():
    Path("exits.py").write_text("import sys\ndef load():\n    sys.exit('no weights')\n")
    checkpoints(4)
    result = avdialog.sweep(plan('[[models]]\nmodel = "python:exits:load"\n' + SERVED), "sweep")
    assert list(scores(result).values()) == [None, None, 50, 67]
    assert "no weights" in result["runs"][0]["error"]


def test_a_server_that_counts_no_tokens_is_asked_once_under_a_limit(server):
    server.answer = {"choices": [{"message": {"content": "yes"}, "finish_reason": "stop"}]}
    checkpoints(2, 4)
    assert not avdialog.sweep(plan(PRICED), "sweep", max_cost=100)["complete"]
    assert len(server.bodies) == 1


def test_a_dropped_run_from_before_there_were_prices_counts(server):
    checkpoints(2)
    avdialog.sweep(plan(SERVED + "max_tokens = 2\n"), "sweep")
    plan(PRICED, BENCHMARKS.partition("\n\n")[0])
    estimate = avdialog.sweep("plan.toml", "sweep", max_cost=9, dry_run=True)
    assert estimate["spent"] == pytest.approx(14 * 0.502)


def test_a_stored_sweep_of_format_1_opens(server):
    shutil.copytree(ROOT / "tests" / "data" / "sweep-1", "sweep")
    result = avdialog.sweep(plan(), "sweep")
    assert (scores(result), server.bodies) == ({(2, "avi"): 25, (2, "qa"): 33}, [])


def test_a_failed_run_stops_no_other_and_is_tried_again(server):
    checkpoints(2, 4, 6)
    answer = server.answer
    server.answer = lambda b: web.Response(status=401) if b["model"][-1] == "4" else answer(b)
    done = cli("sweep", plan(), "--out", "sweep")
    assert done.exit_code == 1
    assert re.search(r"checkpoint-4 +4 +failed +failed\n.*75.00", done.stdout)
    assert "sft/checkpoint-4 failed" in Path("sweep/index.html").read_text()
    server.answer = answer
    server.bodies.clear()
    assert (cli("sweep", "plan.toml", "--out", "sweep").exit_code, len(server.bodies)) == (0, 14)


def test_replies_under_other_settings_are_not_shown_as_the_new_ones():
    checkpoints(2)
    avdialog.sweep(plan(), "sweep")
    result = avdialog.sweep(plan(SERVED + "temperature = 1\n"), "sweep")
    assert [(run["report"], "temperature" in run["error"]) for run in result["runs"]] == 2 * [
        (None, True)
    ]
    assert avdialog.sweep(plan(), "sweep")["complete"]


def test_one_cost_limit_holds_over_runs_launches_and_dropped_models(server):
    checkpoints(2, 4)
    free = '[[models]]\nmodel = "baseline:random"\n'
    result = avdialog.sweep(plan("max_cost = 10\n" + PRICED + free), "sweep")
    assert 8 < len(server.bodies) * 0.502 <= 10
    assert [run["report"]["complete"] for run in result["runs"]] == [1, 1, 0, 0, 1, 1]
    asked = len(server.bodies)
    avdialog.sweep("plan.toml", "sweep")
    renamed = cli("sweep", plan("max_cost = 10\n" + PRICED.replace("sft", "b")), "--out", "sweep")
    assert len(server.bodies) == asked
    assert "no longer names 6 of the stored runs" in renamed.stderr
    assert cli("sweep", plan(PRICED), "--out", "sweep", "--max-cost", 20).exit_code == 0
    assert len(server.bodies) == 28


def test_the_dry_run_adds_up_what_is_left_and_writes_nothing(server):
    checkpoints(2, 4)
    unpriced = '[[models]]\nmodel = "openai:m-1"\n'
    estimate = avdialog.sweep(plan(PRICED + unpriced), "sweep", dry_run=True)
    assert (estimate["total"]["requests"], estimate["unpriced"]) == (42, ["openai:m-1"])
    assert (server.bodies, Path("sweep").exists()) == ([], False)

    avdialog.sweep(plan("limit = 3\n" + PRICED), "sweep")
    estimate = avdialog.sweep(plan("max_cost = 7\n" + PRICED), "sweep", dry_run=True)
    assert estimate["total"]["cost"] == pytest.approx(16 * 0.502)
    assert "Of the cost limit of 7.0000, 0.9760 is left, so the sweep is" in str(estimate)


def test_each_benchmark_has_its_own_limit_and_judge(server):
    checkpoints(4)
    own = BENCHMARKS.replace('"levels"', '"levels"\nlimit = 2') + 'judge = "none"\n'
    result = avdialog.sweep(plan('limit = 5\njudge = "openai:j-9"\n' + SERVED, own), "sweep")
    avi, qa = (run["report"] for run in result["runs"])
    assert [next(iter(each["tasks"].values()))["items"] for each in (avi, qa)] == [2, 5]
    assert ["j-9" in each["signature"] for each in (avi, qa)] == [True, False]


OWN = """
import asyncio, weakref
made, alive = [], weakref.WeakSet()

class Model:
    def __init__(self, path):
        made.append((path, len(alive)))
        alive.add(self)
        self.loop = None

    async def __call__(self, messages):
        self.loop = self.loop or asyncio.get_running_loop()
        assert self.loop is asyncio.get_running_loop()
        return "yes"
"""


@pytest.mark.parametrize("in_notebook", [False, True])
def test_own_code_is_made_once_on_one_loop_and_freed_before_the_next(monkeypatch, in_notebook):
    name = f"swept_{in_notebook}"
    Path(f"{name}.py").write_text(OWN)
    checkpoints(1, 2)
    table = f'model = "python:{name}:Model"\noptions = {{ path = "{{checkpoint}}" }}\n'
    plan(f'[[models]]\n{table}checkpoints = "out/*"\n')

    async def cell():
        return avdialog.sweep("plan.toml", "sweep")

    result = asyncio.run(cell()) if in_notebook else avdialog.sweep("plan.toml", "sweep")
    assert set(scores(result).values()) == {100}
    assert __import__(name).made == [("out/checkpoint-1", 0), ("out/checkpoint-2", 0)]


def test_names_stay_text_and_inside_the_folder(desk):
    name = "../../<img src=x onerror=alert(1)>"
    result = avdialog.sweep(plan(f'[[models]]\nmodel = "openai:m-1"\nname = "{name}"\n'), "sweep")
    assert {Path(run["folder"]).resolve().parents[1] for run in result["runs"]} == {desk / "sweep"}
    page = Path(result["page"]).read_text()
    assert ("<img" in page, "&lt;img" in page) == (False, True)


def test_a_folder_with_other_files_is_left_alone(server):
    checkpoints(2)
    done = cli("sweep", plan(), "--out", "levels")
    assert (done.exit_code, "not a sweep" in done.stderr, server.bodies) == (2, True, [])


@pytest.mark.slow
def test_the_page_plots_each_score_over_steps_with_its_interval(server):
    from support.browser import open_page

    checkpoints(2, 4, 6, 7, 12)
    answer = server.answer
    server.answer = lambda body: (
        web.Response(status=400)
        if (body["model"][-1], number_of(body)) == ("6", 0)
        else answer(body)
    )
    result = avdialog.sweep(plan(SERVED + '[[models]]\nmodel = "openai:m-1"\n'), "sweep")
    with open_page(Path(result["page"]).resolve().as_uri()) as page:
        plot = page.locator("#on-1 figure").first
        dots = [dot.bounding_box() for dot in plot.locator("circle").all()]
        bars = [bar.bounding_box() for bar in plot.locator(".point line").all()]
        xs, ys = ([dot[axis] - dots[0][axis] for dot in dots] for axis in "xy")
        assert [x / xs[4] for x in xs[:5]] == pytest.approx([0, 0.2, 0.4, 0.5, 1], abs=0.01)
        assert [ys[n] / ys[4] for n in (1, 3, 5)] == pytest.approx([2 / 6, 5 / 6, -1 / 6], abs=0.01)
        assert (xs[5] > xs[4], len(bars), bars[1]["height"] > 50) == (True, 6, True)
        # The incomplete run is hollow, and breaks the line.
        assert "checkpoint-6" in plot.locator(".partial title").text_content()
        assert plot.locator("polyline").count() == 2
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
