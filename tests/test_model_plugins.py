"""Models, voices and recognisers that other packages register by entry point."""

import json
import os
import subprocess
import sys
from base64 import b64decode

import numpy as np
import pytest
from aiohttp import web

import avdialog
from avdialog.models.registry import open_voice
from support import streams
from support.cases import ROOT
from support.commands import cli, model_file, process
from support.dialogues import dialogue, write_items
from support.levels import questions, row, write_levels

EXAMPLE = ROOT / "examples" / "adapter"
KEY = "acme-0123456789abcdef"
ANSWER = {"said": "yes", "read": 30, "written": 2}
PRICES = {"prices.input": 1_000_000, "prices.output": 0}
PAID = """
import avdialog

calls = []

class Model(avdialog.TurnModel):
    def __init__(self, name):
        pass
    def __call__(self, messages):
        calls.append(messages)
        return dict(text="yes", usage={})
"""
SPEECH = """
import json, re
import numpy as np
import avdialog

def voice(name, hertz=200):
    return lambda text, **_: (0.5 * np.sin(2 * np.pi * hertz * np.arange(8000) / 16_000), 16_000)

def ears(name, words="a dog"):
    return lambda samples, rate, lang: f"{name} heard {words} in {samples.ndim} dimension"

class Judge(avdialog.TurnModel):
    def __init__(self, name):
        self.score = int(name)
    def __call__(self, messages):
        words = "".join(p.get("text", "") for m in messages for p in m["content"])
        names = re.findall(r'"(\\w+)": \\{"reason"', words)
        return json.dumps({name: {"reason": "So.", "score": self.score} for name in names})

class Talker(avdialog.DuplexModel):
    clock = "virtual"
    def __init__(self, name):
        self.word = name
    def start(self, instruction):
        return self
    def step(self, time, audio, frame):
        return self.word if abs(time - 1) < 1e-6 else None
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a package on the path. Each keyword gives one group's entry points."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    modules = []

    def add(name, code, **groups):
        (site / f"{name}.py").write_text(code)
        (about := site / f"{name}-1.0.dist-info").mkdir()
        (about / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        sections = (f"[avdialog.{group}]\n{entries}\n" for group, entries in groups.items())
        (about / "entry_points.txt").write_text("".join(sections))
        modules.append(name)
        return site / f"{name}.py"

    yield add
    for name in modules:
        sys.modules.pop(name, None)


@pytest.fixture
def service(server, monkeypatch):
    monkeypatch.setenv("ACME_URL", f"{server.url}/ask")
    monkeypatch.setenv("ACME_KEY", KEY)
    server.answer = ANSWER
    return server


@pytest.fixture
def acme(install):
    return install("acme", (EXAMPLE / "acme.py").read_text(), models="acme = acme:Acme")


@pytest.fixture
def speech(install):
    models = "rate = lab:Judge\ntalk = lab:Talker"
    return install(
        "lab", SPEECH, models=models, voices="hum = lab:voice", recognisers="ear = lab:ears"
    )


@pytest.fixture
def levels(tmp_path):
    question = row("yes", options="avm_options_list", audio_list=["a.wav"], image_list=["a.jpg"])
    return write_levels(tmp_path / "levels", VAR=[{**question, "output": {"question_answer": [0]}}])


def stored(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files).decode(errors="ignore")


def test_the_example_is_short_and_uses_public_names():
    code = (EXAMPLE / "acme.py").read_text()
    assert (code.count("\n") < 40, "from avdialog" in code) == (True, False)


@pytest.mark.slow
def test_the_example_installs_and_runs(service, levels, tmp_path):
    site = tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "install", EXAMPLE, "--quiet", "--target", site]
    subprocess.run(pip, check=True)
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    there = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": path}}
    assert "acme:NAME" in process("list", **there).stdout
    words = ("run", "avi", "--data", levels, "--model", "acme:large", "--out", "run", "--json")
    done = process(*words, **there)
    assert json.loads(done.stdout)["complete"], done.stderr
    (body,) = service.bodies
    (sound,) = (part for part in body["turns"][-1]["parts"] if "sound" in part)
    assert np.frombuffer(b64decode(sound["sound"]), "<f4").size > 0
    assert (body["engine"], service.headers[0]["X-Key"]) == ("large", KEY)
    model = json.loads((tmp_path / "run" / "manifest.json").read_text())["model"]
    assert (model["dropped"], '"input_tokens": 30' in done.stdout) == (["image"], True)


def test_options_and_code_decide_resuming_and_the_cache(acme, service, tmp_path):
    data = questions(tmp_path / "levels", 1)

    def run(out, style):
        file = model_file(tmp_path / "m.toml", "acme:large", **{"options.style": style})
        avdialog.run("avi", file, tmp_path / out, data=data, cache=True)
        return [body["style"] for body in service.bodies]

    assert run("a", "full") == run("b", "full") == ["full"]
    assert run("c", "brief") == ["full", "brief"]
    with pytest.raises(avdialog.InputError, match="style"):
        run("a", "brief")
    acme.write_text(acme.read_text() + "# edited\n")
    assert run("d", "full") == ["full", "brief", "full"]


@pytest.mark.parametrize(
    ("statuses", "complete"), [([503, 429, 200], True), ([400], False), ([503] * 6, False)]
)
def test_only_stated_failures_are_retried_and_no_key_is_stored(
    acme, service, tmp_path, statuses, complete
):
    left = list(statuses)
    failure = {**ANSWER, "error": f"bad key {KEY}"}
    service.answer = lambda body: web.json_response(failure, status=left.pop(0))
    report = avdialog.run("avi", "acme:m", tmp_path / "run", data=questions(tmp_path / "data", 1))
    assert (report["complete"], len(service.bodies)) == (complete, len(statuses))
    text = stored(tmp_path / "run")
    assert (KEY in text, "bad key [key]" in text) == (False, statuses == [400])


@pytest.mark.parametrize(
    "option",
    [{"options.api_key": KEY}, {"options.url": f"http://127.0.0.1/ask?key={KEY}"}],
    ids=["name", "url"],
)
def test_a_key_among_the_options_is_refused(acme, tmp_path, option):
    file = model_file(tmp_path / "m.toml", "acme:m", **option)
    with pytest.raises(avdialog.InputError, match="manifest") as refused:
        avdialog.run("avi", file, tmp_path / "run", data=questions(tmp_path / "data", 1))
    assert KEY not in str(refused.value)


def test_usage_of_the_wrong_shape_fails_its_item(acme, service, tmp_path):
    service.answer = {**ANSWER, "read": "many"}
    report = avdialog.run("avi", "acme:m", tmp_path / "run", data=questions(tmp_path / "data", 1))
    assert (report["complete"], "input_tokens" in stored(tmp_path / "run")) == (False, True)


def test_max_cost_needs_a_plug_ins_prices_even_beside_an_api_model(acme, service, tmp_path):
    judge = model_file(tmp_path / "j.toml", "openai:j", **PRICES)
    data = questions(tmp_path / "data", 1)
    for more in ({}, {"judge": judge}):
        with pytest.raises(avdialog.InputError, match="needs the prices of acme:m"):
            avdialog.run("avi", "acme:m", tmp_path / "run", data=data, max_cost=1, **more)
    assert not service.bodies


@pytest.mark.parametrize(
    ("usage", "cost", "replies"),
    [({"input_tokens": 2}, 2, 2), ({"input_tokens": 2, "cost": 1}, 1, 5), ({"cost": 1}, 1, 5)],
)
def test_max_cost_limits_a_plug_in(install, tmp_path, usage, cost, replies):
    install("paid", PAID.format(usage), models="paid = paid:Model")
    file, data = model_file(tmp_path / "m.toml", "paid:m", **PRICES), questions(tmp_path / "d", 8)
    for _ in range(2):
        report = avdialog.run("avi", file, tmp_path / "run", data=data, max_cost=5)
        assert "--max-cost is reached" in str(report)
        assert len(sys.modules["paid"].calls) == replies
    assert avdialog.run("avi", file, tmp_path / "run", data=data, max_cost=8 * cost)["complete"]


def test_a_priced_plug_in_that_reports_no_usage_stops_the_run(install, tmp_path):
    install("paid", PAID.format({}), models="paid = paid:Model")
    file, data = model_file(tmp_path / "m.toml", "paid:m", **PRICES), questions(tmp_path / "d", 8)
    with pytest.raises(avdialog.InputError, match="neither input_tokens nor cost"):
        avdialog.run("avi", file, tmp_path / "run", data=data, max_cost=5)
    assert len(sys.modules["paid"].calls) == 1


def test_max_cost_stops_a_duplex_plug_in_after_one_stream(speech, tmp_path):
    file = model_file(tmp_path / "m.toml", "talk:Now.", **PRICES)
    streams.layout(tmp_path, count=3)
    report, finals = streams.play(tmp_path, file, max_cost=5)
    assert (len(finals), "--max-cost cannot be kept" in str(report)) == (1, True)


def test_doctor_probes_what_a_plug_in_takes(acme, service):
    said = cli("doctor", "--model", "acme:m").output
    assert (bool(service.bodies), "not sent" in said) == (True, True)


def test_plug_ins_are_stages_of_a_cascade(acme, speech, service, levels, tmp_path):
    stages = {"hear.model": "ear:tiny", "hear.options.words": "rain", "answer.model": "acme:m"}
    file = model_file(tmp_path / "m.toml", "cascade", **stages)
    assert avdialog.run("avi", file, tmp_path / "run", data=levels)["complete"]
    assert "tiny heard rain in 1 dimension" in json.dumps(service.bodies)


def test_a_voice_gets_its_options_which_enter_its_name(speech, tmp_path):
    low = open_voice("hum:alto")
    high = open_voice(str(model_file(tmp_path / "v.toml", "hum:alto", **{"options.hertz": 400})))
    assert (low.name.split("@")[0], low.name == high.name) == ("hum:alto", False)
    assert low.speak("Hello.").wav() != high.speak("Hello.").wav()


def test_a_duplex_plug_in_streams(speech, tmp_path):
    streams.layout(tmp_path)
    _, (final,) = streams.play(tmp_path, "talk:Now.", settings={"chunk": 0.1})
    assert [text for _, _, text in streams.said(final)] == ["Now."]


def test_a_stored_run_imports_none_of_the_plug_ins_that_it_names(speech, server, tmp_path):
    data = write_items(tmp_path / "talks", [dialogue(0, 2)])
    file = model_file(
        tmp_path / "m.toml", "cascade", **{"answer.model": "openai:m", "speak.model": "hum:a"}
    )
    settings = {
        "recogniser": "ear:tiny",
        "voice": "hum:b",
        "mos": "none",
        "acoustic_judge": "rate:3",
    }
    made = avdialog.run("multi", file, tmp_path / "r", data=data, judge="rate:4", settings=settings)
    assert all(spec in made["signature"] for spec in ("rate:4#", "rate:3#", "hum:b@"))
    del sys.modules["lab"]
    assert avdialog.report(tmp_path / "r")["summary"] == made["summary"]
    assert all(form in cli("list").stdout for form in ("rate:NAME", "hum:NAME", "ear:NAME"))
    assert "lab" not in sys.modules
    # A process of its own does not have the package.
    elsewhere = process("report", tmp_path / "r", "--json")
    assert elsewhere.returncode == 0, elsewhere.stderr


_MODEL = "import avdialog\nclass Model(avdialog.TurnModel):\n    {}\n"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent", r"from broken 1.0\) cannot be loaded: ModuleNotFoundError"),
        ("Model = print", "no subclass of avdialog.TurnModel"),
        (_MODEL.format("pass"), "could not be made: TypeError"),
        (_MODEL.format("__init__ = __call__ = print; retry_on = [1]"), "`retry_on` is"),
    ],
    ids=["import", "class", "arguments", "retry_on"],
)
def test_a_broken_plug_in_is_named_and_stops_no_other_model(install, tmp_path, code, cause):
    install("broken", code, models="broken = broken:Model")
    data = questions(tmp_path / "data", 1)
    assert avdialog.run("avi", "baseline:random", tmp_path / "guess", data=data)["complete"]
    assert (cli("list").exit_code, "broken" in sys.modules) == (0, False)
    with pytest.raises(avdialog.InputError, match=cause):
        avdialog.run("avi", "broken:m", tmp_path / "run", data=data)


def test_a_prefix_cannot_be_taken_twice(install, server, tmp_path):
    install("one", "", models="same = one:Model\nopenai = one:Model")
    install("two", "", models="same = two:Model")
    warned = " ".join(cli("list").stderr.split())
    assert '"openai" is ours, so one 1.0 is not used' in warned
    data = questions(tmp_path / "data", 1)
    assert avdialog.run("avi", "openai:m", tmp_path / "ours", data=data)["complete"]
    with pytest.raises(avdialog.InputError, match=r"registered by one 1\.0 and two 1\.0"):
        avdialog.run("avi", "same:m", tmp_path / "run", data=data)
