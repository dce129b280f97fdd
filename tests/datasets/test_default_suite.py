"""A default suite renders only what is read, and is otherwise what `data build` writes."""

import gc
import json
import os
import shutil
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from aiohttp import web

import avdialog
from avdialog.base.errors import InputError, MediaError, UnavailableError
from avdialog.base.paths import cache_dir
from avdialog.base.writers import digest
from avdialog.benchmarks.builders.suite import MediaRecipe
from avdialog.benchmarks.registry import make_benchmark
from avdialog.catalog import render_process
from avdialog.catalog.commands import uploadable
from avdialog.catalog.loader import open_data
from avdialog.leaderboard.references import open_reference
from avdialog.media import decoder
from support.commands import cli, journal, model_file
from support.dialogues import LIGHT
from support.live import live_server

pytestmark = pytest.mark.usefixtures("espeak_suites")

# Of the fingerprints in the index of each `avdialog data build NAME_open`.
FINGERPRINTS = {
    "avi": "5e1d30ab91be936f",
    "multi": "101b7492f356540b",
    "partner": "4e56e0014609637f",
    "dive": "ff0e36f64e075a76",
}
#: Tasks with a picture and with a sound, which need no torch.
QUICK = "VMIC,ASQA"
#: One or two requests for each stream.
SELDOM_POLLED = {"tick": "28", "frames": "1"}
SETTINGS = {"avi": {"embedding": "none"}, "multi": LIGHT, "partner": {}, "dive": SELDOM_POLLED}


@pytest.fixture(autouse=True)
def settle(monkeypatch):
    """Waits for what is being rendered ahead, which must not reach the next test."""
    pools = []

    def listed(*arguments, **options):
        pools.append(ThreadPoolExecutor(*arguments, **options))
        return pools[-1]

    def settle():
        for pool in pools:
            pool.shutdown()

    monkeypatch.setattr("avdialog.catalog.render_pool.ThreadPoolExecutor", listed)
    yield settle
    settle()


@pytest.fixture
def rendered(monkeypatch):
    """The first file of each recipe that this process has rendered."""
    names, files = [], MediaRecipe.files

    def listed(recipe):
        names.append(recipe.names[0])
        return files(recipe)

    monkeypatch.setattr(MediaRecipe, "files", listed)
    return names


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr("avdialog.catalog.render_pool.available_cores", lambda: 2)


@pytest.fixture
def no_espeak(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def run(server, tmp_path):
    def run(name="avi", out="run", model="openai:m", **options):
        options = {"settings": SETTINGS[name], **options}
        return avdialog.run(name, model, tmp_path / out, **options)

    return run


def default(name, tasks=None):
    return open_data(make_benchmark(name), f"{name}_open", tasks)


def archives():
    return sorted((cache_dir() / "suites").rglob("*.zip"))


def pictures(*numbers):
    return [f"VMIC/input/images/{number:05d}.jpg" for number in numbers]


def picture(dataset, number=0):
    return dataset.files(dataset.tasks["VMIC"][number])["images"][0]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_opening_gives_the_fingerprints_of_the_whole_and_needs_nothing(name, no_espeak):
    no_espeak()
    dataset = default(name)
    assert digest(dataset.fingerprints) == FINGERPRINTS[name]
    assert dataset.source.name == make_benchmark(name).open_suite
    task, items = list(dataset.tasks.items())[-1]
    assert default(name, task).fingerprints == {task: dataset.fingerprints[task]}
    assert len(items) == 100
    assert not list(cache_dir().iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", FINGERPRINTS)
def test_runs_and_uploads_are_those_of_the_built_suite(name, run, server, tmp_path, monkeypatch):
    monkeypatch.setattr("avdialog.catalog.default_suite.DEFAULT_SIZE", 3)
    avdialog.build(f"{name}_open", tmp_path / "built", size=3, voice="espeak")

    def outcome(out):
        server.bodies.clear()
        report = run(name, out, limit=1)
        tasks = json.loads((tmp_path / out / "manifest.json").read_text())["data"]["tasks"]
        lines = journal(tmp_path / out / "replies")
        return SimpleNamespace(
            complete=report["complete"],
            signature=report["signature"],
            tasks={task: record | {"checked": None} for task, record in tasks.items()},
            items=(tmp_path / out / "items.jsonl").read_text(),
            requests=sorted(map(digest, server.bodies)),
            media={(line["key"], line["variant"]): line["output"].get("media") for line in lines},
        )

    generated = outcome("generated")
    assert generated.complete
    assert generated.requests
    with uploadable(f"{name}_open") as (_, folder):
        assert contents(folder) == contents(tmp_path / "built")
    whole = cache_dir() / "datasets" / make_benchmark(name).open_suite
    shutil.copytree(tmp_path / "built", whole)
    assert outcome("whole") == generated

    # A run on the earlier version's build goes on once that is gone.
    shutil.rmtree(whole)
    server.bodies.clear()
    assert run(name, "whole", limit=1)["signature"] == generated.signature
    assert not server.bodies


def test_a_wider_run_renders_and_asks_only_what_is_lacking(run, server, rendered):
    report = run(tasks=QUICK, limit=1)
    assert sorted(rendered) == ["ASQA/input/wavs/00000.wav", *pictures(0)]
    assert "|tasks:VMIC=1,ASQA=2|" in report["signature"]
    rendered.clear()
    server.bodies.clear()
    run(tasks="VMIC", limit=3)
    assert (sorted(rendered), len(server.bodies)) == (pictures(1, 2), 2)
    run(tasks="VMIC", limit=3, out="second")
    assert len(rendered) == 2


def test_an_emptied_cache_is_filled_only_for_what_is_read(
    run, server, rendered, tmp_path, no_espeak
):
    run(tasks=QUICK, limit=2)
    shutil.rmtree(cache_dir() / "suites")
    rendered.clear()
    no_espeak()
    assert run(tasks=QUICK, limit=2)["complete"]
    assert cli("report", tmp_path / "run").exit_code == 0
    server.answer = json.dumps({"answer": "yes"})
    assert avdialog.judge(tmp_path / "run", judge="openai:j")["complete"]
    assert run(tasks=QUICK, model="baseline:random", out="random")["complete"]
    assert not rendered
    run(tasks="VMIC", limit=3)
    assert rendered == pictures(2)


def test_a_resumed_run_says_if_an_item_has_been_rendered_differently(run, capsys, monkeypatch):
    run(tasks="VMIC", limit=1)
    shutil.rmtree(cache_dir() / "suites")
    monkeypatch.setattr("avdialog.benchmarks.avi.suite.item._JPEG_QUALITY", 50)
    picture(default("avi", "VMIC")).read()
    assert run(tasks="VMIC", limit=2)["complete"]
    assert f"{pictures(0)[0]} differs" in capsys.readouterr().err


def test_pages_and_dry_runs_render_only_what_they_show(run, rendered, tmp_path):
    run(tasks="VMIC", limit=2, model="baseline:random")
    assert cli("report", tmp_path / "run", "--html", tmp_path / "run.html").exit_code == 0
    assert sorted(rendered) == pictures(0, 1)
    assert len(list((tmp_path / "run_files").iterdir())) == 2
    page = "--out", tmp_path / "items.html"
    assert cli("data", "show", "avi_open", "--tasks", "VMIC", "--limit", 3, *page).exit_code == 0
    assert sorted(rendered) == pictures(0, 1, 2)
    assert run(tasks="VMIC", out="dry", dry_run=True)["estimate"]["model"]["requests"] == 100
    assert sorted(rendered) == pictures(0, 1, 2, 33, 66)


def test_saved_replies_and_boards_need_no_media(tmp_path):
    item = default("multi", "emotion_recognition").items[0]
    row = {"key": item.key, "reply": "ABCDEFGH"[item.hidden["answer"][0]]}
    (tmp_path / "replies.jsonl").write_text(json.dumps(row))
    report = avdialog.score("multi", "multi_open", tmp_path / "replies.jsonl", tasks=item.task)
    assert report["tasks"][item.task]["score"] > 0
    for version, mark in ((1, "efe74594802b3d96"), (3, FINGERPRINTS["dive"])):
        reference, _ = open_reference(f"dive_open@{version}")
        assert (reference.private, digest(reference.dataset.fingerprints)) == (False, mark)
    assert not archives()


@pytest.mark.slow
def test_a_withheld_copy_has_its_lines_and_the_same_fingerprints(tmp_path, monkeypatch):
    monkeypatch.setattr("avdialog.catalog.default_suite.DEFAULT_SIZE", 1)
    assert "Errors: 0." in cli("data", "check", "multi_open").stdout
    assert "guessed" in cli("data", "withhold", "multi_open", "--out", tmp_path / "copy").stderr
    copy, whole = open_data(make_benchmark("multi"), tmp_path / "copy", None), default("multi")
    assert copy.fingerprints == whole.fingerprints
    key = whole.tasks["memory"][0].key
    assert copy.requests.read(key, "recordings") == whole.requests.read(key, "recordings") != []
    renamed = copy.items[0]
    assert whole.files(renamed)["audio"][0].read() == copy.files(renamed)["audio"][0].read()


def test_only_dialogues_that_play_stored_lines_have_them_rendered(run, rendered):
    options = {"tasks": "dialogue", "limit": 1}
    run("multi", "read", **options, settings={**LIGHT, "input": "transcript", "turns": "1"})
    run("multi", "spoken", **options, settings={**LIGHT, "voice": "espeak", "turns": "1"})
    assert not rendered
    run("multi", "stored", **options, settings={**LIGHT, "turns": "1"})
    assert [name.partition("/")[0] for name in rendered] == ["dialogue"]


def test_the_first_request_does_not_wait_for_the_rest(run, server, monkeypatch, two_threads):
    asked, files, threads = threading.Event(), MediaRecipe.files, set()

    def after_the_first_request(recipe):
        threads.add(threading.current_thread())
        assert recipe.names == pictures(0) or asked.wait(60)
        return files(recipe)

    monkeypatch.setattr(MediaRecipe, "files", after_the_first_request)
    server.answer = lambda body: asked.set() or "yes"
    assert run(tasks="VMIC", limit=8)["complete"]
    assert threading.main_thread() not in threads


def test_the_next_item_is_rendered_beside_the_one_that_is_read(monkeypatch, two_threads):
    both, files, started = threading.Barrier(2, timeout=60), MediaRecipe.files, []

    def together(recipe):
        started.append(recipe.names[0])
        both.wait()
        return files(recipe)

    monkeypatch.setattr(MediaRecipe, "files", together)
    dataset = default("avi", "VMIC")
    dataset.expect([dataset.items[7], dataset.items[3]])
    assert picture(dataset, 7).read() != picture(dataset, 3).read()
    assert sorted(started) == pictures(3, 7)


def test_a_run_that_stops_leaves_the_rest_unrendered(run, server, rendered, two_threads, settle):
    server.answer = lambda body: web.Response(status=401)
    with pytest.raises(InputError, match="401"):
        run(tasks="VMIC", concurrency=1)
    settle()
    # Two jobs were started, and two more items may have been rendered ahead.
    assert pictures(0)[0] in rendered
    assert set(rendered) <= set(pictures(0, 1, 2, 3))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:500] + bytes(100) + data[600:],
    ],
    ids=["empty", "cut", "overwritten"],
)
def test_a_damaged_archive_is_rendered_again(damage, rendered):
    file = picture(default("avi", "VMIC"))
    whole, [path] = file.read(), archives()
    path.write_bytes(damage(path.read_bytes()))
    draft = path.with_name(f".{path.name}.0123abcd.tmp")
    draft.write_bytes(b"what a killed process left")
    assert file.read() == file.read() == whole
    assert (rendered, draft.exists()) == (pictures(0, 0), False)


def test_readers_that_share_only_the_cache_render_each_item_once(rendered):
    def read_all(_):
        dataset = default("avi", "VMIC")
        return [picture(dataset, number).read() for number in range(4)]

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(read_all, range(3))
    assert others == [first, first]
    assert Counter(rendered) == Counter(pictures(0, 1, 2, 3))


def test_what_is_known_to_fail_does_so_before_any_request(run, server, monkeypatch, no_espeak):
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=10**6))
        with pytest.raises(InputError, match=r"need about 10\.0 MB.*1\.0 MB are free"):
            run(tasks="VMIC")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torchcodec", None)
        patch.setattr(decoder, "_load", decoder._load.__wrapped__)
        with pytest.raises(UnavailableError, match="torch"):
            run(tasks="VMIC,AVH", model=model_file(cache_dir() / "m.toml", takes=["image"]))
    no_espeak()
    with pytest.raises(UnavailableError, match="espeak-ng"):
        run(tasks="VMIC,VAR")
    shutil.rmtree(cache_dir() / "suites")
    (cache_dir() / "suites").write_text("in the way")
    with pytest.raises(InputError, match="cannot write"):
        run(tasks="VMIC")
    assert not server.bodies


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("zipfile.ZipFile.writestr", OSError(28, "No space left"), "cannot write.*No space left"),
        (f"{MediaRecipe.__module__}.MediaRecipe.files", MediaError("bad"), "not be rendered"),
    ],
)
def test_a_later_failure_stops_the_run_and_fails_no_item(
    name, error, message, run, tmp_path, monkeypatch
):
    def fail(*_):
        raise error

    run(tasks="VMIC", limit=1)
    with monkeypatch.context() as patch:
        patch.setattr(name, fail)
        with pytest.raises(InputError, match=message):
            run(tasks="VMIC", limit=2)
    assert [line["status"] for line in journal(tmp_path / "run" / "replies")] == ["ok"]
    assert len(archives()) == 1
    assert run(tasks="VMIC", limit=2)["complete"]


def test_a_run_on_rendered_media_imports_neither_torch_nor_datasets(run, server, tmp_path):
    run(tasks=QUICK, limit=1)
    code = (
        "import sys, avdialog\n"
        f"avdialog.run('avi', 'openai:m', sys.argv[1], tasks='{QUICK}', limit=1,"
        " voice='espeak')\n"
        "avdialog.run('dive', 'baseline:random', sys.argv[2], limit=1)\n"
        "print({'torch', 'datasets'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, tmp_path / "a", tmp_path / "b"]
    assert subprocess.check_output(command, text=True).strip() == "set()"


@pytest.mark.slow
def test_on_the_charged_clock_all_is_rendered_before_the_first_request(run, server):
    before = []
    server.answer = lambda body: before.append(len(archives())) or "Hello."
    run("dive", tasks="VTI", limit=4, concurrency=1, settings={**SELDOM_POLLED, "clock": "charged"})
    assert set(before) == {4}


@pytest.fixture
def children(monkeypatch):
    started, start = [], render_process.RenderProcesses._start
    monkeypatch.setattr(
        render_process.RenderProcesses, "_start", lambda s: started.append(start(s)) or started[-1]
    )
    return started


@pytest.mark.slow
def test_beside_a_live_model_another_process_renders(
    run, rendered, children, tmp_path, monkeypatch
):
    async def stop(*_):
        raise InputError("the stream began.")

    monkeypatch.setattr("avdialog.protocols.duplex.protocol.Duplex._attempt", stop)
    with live_server() as live:
        model = model_file(tmp_path / "m.toml", "realtime:m", base_url=live.url)
        with pytest.raises(InputError, match="the stream began"):
            run("dive", model=model, tasks="VTI", limit=1, settings={})
    assert (len(archives()), len(children), rendered) == (1, 1, [])


@pytest.mark.skipif(not hasattr(os, "getpriority"), reason="needs POSIX priorities")
def test_such_a_process_has_a_low_priority_and_ends_with_the_dataset(
    children, rendered, no_espeak, two_threads
):
    no_espeak()
    dataset = default("avi", "VMIC,AMIC")
    dataset.maker.use_processes()
    data = picture(dataset).read()
    [child] = children
    ours, its = (os.getpriority(os.PRIO_PROCESS, pid) for pid in (0, child.pid))
    assert its == min(ours + 10, 19)
    speaking = next(i for i in dataset.tasks["AMIC"] if "person" in i.hidden["label"])
    with pytest.raises(UnavailableError, match="apt install espeak-ng"):
        dataset.files(speaking)["audios"][0].read()
    assert not rendered
    del dataset
    gc.collect()
    assert child.wait(60) != 0
    shutil.rmtree(cache_dir() / "suites")
    assert picture(default("avi", "VMIC")).read() == data


def test_the_end_of_such_a_process_is_an_error_of_the_run(children, two_threads):
    dataset = default("avi", "VMIC")
    dataset.maker.use_processes()
    picture(dataset).read()
    children[0].kill()
    with pytest.raises(InputError, match="ended with status"):
        picture(dataset, 1).read()
