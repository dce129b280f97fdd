"""Judged, streaming and other benchmarks, written with public names alone."""

import ast
import json
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from typing import Literal

import numpy as np
import pytest

import avdialog
from avdialog.benchmarks.registry import load_benchmark_file
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.verdicts import judge_board
from support.board_page import cells, expect
from support.boards import edited, submitted
from support.browser import open_page
from support.cases import ROOT
from support.commands import cli, journal, process
from support.dialogues import criteria_in, sounds_in, spoken, tone, verdict, words_in, write_items
from support.levels import jpeg

ADVICE = ROOT / "examples" / "judged" / "advice.py"
DOORBELL = ROOT / "examples" / "streaming" / "doorbell.py"
PAGE = (ROOT / "docs" / "benchmarks.md").read_text()
PRIVATE = "a reason that quotes the label"


def commands_under(heading):
    block = PAGE.split(f"## {heading}\n")[1].split("```console\n")[1].split("\n```")[0]
    return [shlex.split(line) for line in block.splitlines()]


def is_judge(body):
    return body["model"].startswith("judge")


def grade(body):
    """Right but for the gas, and kind but for the phone."""
    said = words_in(body)
    return {"reason": PRIVATE, "right": "gas" not in said, "kindness": 1 if "phone" in said else 4}


@pytest.fixture
def graded(server):
    server.answer = lambda body: json.dumps(grade(body)) if is_judge(body) else "No, don't."
    return server


def advise(out, file=ADVICE, judge="openai:judge", **options):
    return avdialog.run(file, "openai:m", out, data=ADVICE.parent, judge=judge, **options)


@pytest.mark.parametrize("example", [ADVICE, DOORBELL], ids=lambda path: path.stem)
def test_an_example_is_short_public_and_on_the_page(example):
    code = example.read_text()
    nodes = list(ast.walk(ast.parse(code)))
    modules = [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
    modules += [a.name for n in nodes if isinstance(n, ast.Import) for a in n.names]
    assert [name for name in modules if name.startswith("avdialog")] == ["avdialog"]
    assert code.count("\n") < 80
    shown = f"```python\n{code}```" if example == ADVICE else f"](../{example.relative_to(ROOT)})"
    assert shown in PAGE


class TestJudged:
    def test_it_is_scored_from_its_verdicts_and_resumes_for_nothing(self, graded, tmp_path):
        task = advise(tmp_path / "run")["tasks"]["worries"]
        assert (task["score"], task["kindness"]) == (pytest.approx(400 / 6), 3.5)
        assert words_in(graded.bodies[0]).strip().endswith("Give a brief answer.")
        assert "Turn off the heat" not in "".join(words_in(b) for b in graded.bodies[:6])
        assert advise(tmp_path / "run")["tasks"]["worries"] == task
        assert len(graded.bodies) == 12

    def test_marked_fields_reach_the_board_and_others_stay(self, graded, tmp_path):
        report = advise(tmp_path / "run")
        (stored,) = (tmp_path / "run" / "verdicts").iterdir()
        assert {line["output"]["reason"] for line in journal(stored)} == {PRIVATE}
        file = submitted(tmp_path / "run", tmp_path / "results")
        assert PRIVATE not in file.read_text()
        sent = [each["output"] for each in json.loads(file.read_text())["verdicts"]["grade"]]
        assert sent[2] == {"right": True, "kindness": 1}
        (entry,) = open_board(tmp_path / "results", [ADVICE.parent]).entries("advice")
        assert (entry.complete, str(entry.signature)) == (True, report["signature"])
        assert entry.scores["overall"].value == report["summary"]["overall"]
        assert entry.scores["worries.kindness"].value == 3.5
        assert "overall" in entry.submitter_judged

    @pytest.mark.parametrize(
        ("change", "cause"),
        [({"kindness": 6}, "kindness"), ({"right": "yes"}, "right"), ({"reason": "x"}, "reason")],
    )
    def test_a_board_holds_verdicts_to_their_marks(self, graded, tmp_path, change, cause):
        advise(tmp_path / "run")
        file = submitted(tmp_path / "run", tmp_path / "made")
        file = edited(file, lambda record: record["verdicts"]["grade"][0]["output"].update(change))
        with pytest.raises(avdialog.InputError, match=f"grade verdict 1: .*{cause}"):
            open_board(tmp_path / "results", [ADVICE.parent]).submit(file)

    def test_a_boards_owner_judges_it_and_keeps_their_reasons(self, graded, tmp_path):
        assert (
            "no grade judge" in advise(tmp_path / "run", judge=None)["tasks"]["worries"]["reason"]
        )
        submitted(tmp_path / "run", tmp_path / "results")
        judge_board(tmp_path / "results", ADVICE.parent, "openai:judge")
        (entry,) = open_board(tmp_path / "results", [ADVICE.parent]).entries("advice")
        assert (entry.judged_by_owner, entry.scores["worries.kindness"].value) == (True, 3.5)
        (owners,) = (tmp_path / "results" / "judged").glob("*.json")
        assert PRIVATE not in owners.read_text()

    @pytest.mark.parametrize("kindness", [9, True, "kind", 2.5])
    def test_an_invalid_verdict_is_a_failure_and_no_score(self, server, tmp_path, kindness):
        bad = json.dumps({"reason": "", "right": True, "kindness": kindness})
        server.answer = lambda body: bad if is_judge(body) else "No."
        report = advise(tmp_path / "run", limit=1)
        task = report["tasks"]["worries"]
        assert (report["complete"], task["failed"], task["score"]) == (False, 1, None)
        assert sum(map(is_judge, server.bodies)) == 3

    def test_a_reply_that_it_does_not_apply_to_costs_nothing(self, graded, tmp_path):
        rows = [{"id": 1, "reply": " "}, {"id": 2, "reply": "No."}]
        said = write_items(tmp_path / "said", rows) / "items.jsonl"
        task = avdialog.score(ADVICE, ADVICE.parent, said, judge="openai:judge")["tasks"]["worries"]
        assert (len(graded.bodies), task["unanswered"], task["missing"]) == (1, 1, 4)
        assert (task["score"], task["kindness"]) == (pytest.approx(100 / 6), (4 + 5 * 1) / 6)
        assert "worst value" in task["notes"][0]

    def test_settings_decide_what_they_say(self, graded, tmp_path):
        first = advise(tmp_path / "run")
        assert "|least_kindness:3|length:brief|" in first["signature"]
        lenient = advise(tmp_path / "run", settings={"least_kindness": "1"})
        assert (lenient["summary"]["overall"], len(graded.bodies)) == (pytest.approx(500 / 6), 12)
        with pytest.raises(avdialog.InputError, match='length was "brief", now "full"'):
            advise(tmp_path / "run", settings={"length": "full"})
        with pytest.raises(avdialog.InputError, match="not of its judging"):
            avdialog.judge(tmp_path / "run", "openai:judge", settings={"length": "full"})

    def test_a_dry_run_counts_the_judge(self, graded, tmp_path):
        estimate = advise(tmp_path / "run", dry_run=True)["estimate"]
        assert (estimate["model"]["requests"], estimate["grade"]["requests"]) == (6, 6)
        assert graded.bodies == []

    @pytest.mark.slow
    def test_the_pages_commands_run(self, graded, tmp_path):
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
        *commands, board = commands_under("A judged benchmark")
        done = [process(*words[1:], cwd=tmp_path) for words in commands]
        assert [each.returncode for each in done] == [0, 0, 0], [each.stderr for each in done]
        assert PRIVATE in (tmp_path / "advice.html").read_text()
        arguments = [sys.executable, "-m", *board]
        with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as served:
            try:
                with open_page(served.stdout.readline().strip()) as page:
                    expect(cells(page, "Overview", 1)).to_contain_text(["66.7"])
                    page.get_by_role("tab", name="Advice").click()
                    expect(cells(page, "Ranking", 2)).to_contain_text(["66.7"])
            finally:
                served.terminate()


class TestFile:
    """Each command is a new process, which has imported nothing."""

    @pytest.fixture
    def file(self, graded, tmp_path):
        file = tmp_path / "mine.py"
        mark = f"\nopen({str(tmp_path / 'imported')!r}, 'w').close()\n"
        file.write_text(ADVICE.read_text() + mark)
        self.report = advise(tmp_path / "run", file)
        (tmp_path / "imported").unlink()
        return file

    @pytest.mark.slow
    def test_it_is_imported_only_when_it_is_named(self, file, tmp_path):
        run = tmp_path / "run"
        stored = json.loads(process("report", run, "--json", cwd=tmp_path).stdout)
        assert stored == self.report | {"notes": [stored["notes"][0], *self.report["notes"]]}
        assert "last stored" in stored["notes"][0]
        opening = str(self.report).split("\n\n")[1]
        assert opening in process("report", run, cwd=tmp_path).stdout
        submitted(run, tmp_path / "results")
        for words in (["compare", run, run], ["report", run, "--html", "p.html"], ["judge", run]):
            refused = process(*words, cwd=tmp_path)
            assert (refused.returncode, "--benchmark mine.py" in refused.stderr) == (2, True)
        assert not (tmp_path / "imported").exists()
        compared = process("compare", run, run, "--benchmark", file, "--json", cwd=tmp_path)
        assert json.loads(compared.stdout)["summary"]["overall"]["difference"] == 0
        assert (tmp_path / "imported").exists()

    def test_a_stored_name_is_never_a_path(self, file, tmp_path):
        manifest = tmp_path / "run" / "manifest.json"
        record = json.loads(manifest.read_text()) | {"benchmark": str(file)}
        for stored in (record, record | {"benchmark_file": None}):
            manifest.write_text(json.dumps(stored))
            assert cli("compare", tmp_path / "run", tmp_path / "run").exit_code == 2
        assert not (tmp_path / "imported").exists()

    def test_an_edit_to_the_scorer_keeps_replies_and_verdicts(self, file, graded, tmp_path):
        file.write_text(file.read_text().replace("grade.right and kind_enough", "grade.right"))
        again = avdialog.report(tmp_path / "run", benchmark=file)
        assert again["summary"]["overall"] == pytest.approx(500 / 6)
        assert again["signature"] != self.report["signature"]
        assert "another version of mine.py" in str(again)
        assert advise(tmp_path / "run", file)["signature"] == again["signature"]
        assert len(graded.bodies) == 12

    def test_an_edit_to_the_judge_makes_new_verdicts(self, file, graded, tmp_path):
        file.write_text(file.read_text().replace("You grade the", "You rate the"))
        advise(tmp_path / "run", file)
        assert (len(graded.bodies), len(list((tmp_path / "run/verdicts").iterdir()))) == (18, 2)

    def test_a_comment_costs_nothing(self, file, graded, tmp_path):
        code = file.read_text().replace("(self):\n", "(self):\n        # A remark.\n")
        file.write_text(code)
        assert (advise(tmp_path / "run", file)["complete"], len(graded.bodies)) == (True, 12)

    def test_an_edit_to_the_prompt_stops_a_resume(self, file, tmp_path):
        file.write_text(file.read_text().replace("Give a", "Write a"))
        with pytest.raises(avdialog.InputError, match="prompts was"):
            advise(tmp_path / "run", file)

    def test_changed_stored_scores_are_not_shown(self, file, tmp_path):
        file.write_text(file.read_text() + "\n")
        load_benchmark_file(file)  # so that this process no longer has the run's own version
        scores = tmp_path / "run" / "scores.json"
        assert avdialog.report(tmp_path / "run")["summary"] == self.report["summary"]
        scores.write_text(scores.read_text().replace("3.5", "4.5"))
        with pytest.raises(avdialog.InputError, match="changed or damaged"):
            avdialog.report(tmp_path / "run")

    @pytest.mark.parametrize(
        ("old", "new", "cause"),
        [
            ('name = "advice"', 'name = "avi"', "installed benchmark"),
            ('name = "advice"', "", "defines 0 benchmarks"),
            ("import avdialog", "import avdialog; 1 / 0", r"ZeroDivision.*mine.py, line 5"),
            ('role = "grade"', 'role = "prompts"', '"prompts", a name that is taken'),
            ('role = "grade"', 'role = "My Grade"', "one word in lower case"),
            ('role = "grade"', "", "Grader.role"),
            ("    Output = Grade", "", "Grader.Output"),
            ("    instructions =", "    instruction =", "Grader.instructions"),
            ("    reason: str ", "    notes: str ", 'field "notes"'),
            ("    reason: str ", "    reason: list ", "make it a bool"),
            ('Metric("kindness"', 'Metric("items"', 'metric "items"'),
            ('"{prompt} Give', '"Give', "has no {prompt}"),
            (
                "        length:",
                "        api_key: str = ''\n        length:",
                "put a key into runs",
            ),
            ("high=5", "high=float('inf')", "no finite range"),
            (
                "    def question(",
                "    metrics = ('accuracy',)\n    def question(",
                "Advice.metrics",
            ),
            ("def score(", "def mark(", "no `score` method"),
            ("def question(", "def ask(", "no `question` method"),
            ('decides="scores"', 'decides="score"', 'did you mean "scores"'),
            ("assessors=", 'protocol="duplex", assessors=', "unknown protocol"),
            ("assessors=[Grader()]", "assessors=[Grader]", r"Grader\(\)"),
            ("class Settings(avdialog.Settings)", "class Settings", "subclass avdialog.Settings"),
        ],
    )
    def test_a_mistake_is_named_before_any_request(self, server, tmp_path, old, new, cause):
        (tmp_path / "mine.py").write_text(ADVICE.read_text().replace(old, new))
        with pytest.raises(avdialog.InputError, match=cause):
            advise(tmp_path / "run", tmp_path / "mine.py")
        assert server.bodies == []

    def test_score_cannot_read_an_unmarked_field(self, graded, tmp_path):
        code = ADVICE.read_text().replace("grade.right and", "grade.reason and")
        (tmp_path / "mine.py").write_text(code)
        with pytest.raises(avdialog.InputError, match=r"(?s)no attribute 'reason'.*submitted\(\)"):
            advise(tmp_path / "run", tmp_path / "mine.py")


class Butler(avdialog.DuplexModel):
    """Speaks when a high tone starts."""

    clock = "virtual"

    def start(self, instruction):
        return ButlersEar()


class ButlersEar:
    has_spoken = False

    def step(self, time, audio, frame):
        hertz = np.abs(np.fft.rfft(audio)).argmax() * 16_000 / len(audio)
        if hertz > 1000 and not self.has_spoken:
            self.has_spoken = True
            return "Someone is at the door."
        return None


class TestStreaming:
    @pytest.fixture
    def bells(self, tmp_path):
        runpy.run_path(str(DOORBELL))["write_data"](tmp_path / "bells")
        return tmp_path / "bells"

    def test_an_agent_that_listens_wins_on_a_board(self, bells, tmp_path, monkeypatch):
        monkeypatch.setitem(sys.modules, "butler", sys.modules[__name__])
        report = avdialog.run(DOORBELL, "python:butler:Butler", tmp_path / "run", data=bells)
        assert (report["summary"]["overall"], report["tasks"]["bell"]["delay"] < 0.1) == (100, True)
        avdialog.run(DOORBELL, "baseline:pauses", tmp_path / "blind", data=bells)
        compared = avdialog.compare(tmp_path / "blind", tmp_path / "run", benchmark=DOORBELL)
        assert compared["summary"]["overall"]["better"] == "second"
        assert compared["tasks"]["bell"]["parts"]["delay"]["better"] == "second"
        submitted(tmp_path / "run", tmp_path / "results")
        (entry,) = open_board(tmp_path / "results", [bells]).entries("doorbell")
        assert (entry.scores["overall"].value, str(entry.signature)) == (100, report["signature"])
        assert cli("report", tmp_path / "run", "--html", tmp_path / "p.html").exit_code == 0
        assert "Someone is at the door." in (tmp_path / "p.html").read_text()

    def test_a_turn_model_is_polled_with_the_prompt(self, bells, server, tmp_path):
        server.answer = "<silent>"
        report = avdialog.run(DOORBELL, "openai:m", tmp_path / "run", data=bells, limit=1)
        assert (report["tasks"]["bell"]["score"], "polled@1s" in report["signature"]) == (0, True)
        assert "Ignore the low hum" in json.dumps(server.bodies[0])
        assert "rings_at" not in json.dumps(server.bodies)

    def test_saved_speech_is_scored(self, bells, tmp_path):
        rings_at = json.loads((bells / "items.jsonl").read_text().split("\n")[0])["rings_at"]
        said = [{"start": rings_at + 1, "end": rings_at + 2, "text": "Door."}]
        file = write_items(tmp_path / "said", [{"id": 0, "utterances": said}]) / "items.jsonl"
        task = avdialog.score(DOORBELL, bells, file)["tasks"]["bell"]
        assert (task["score"], task["missing"]) == (pytest.approx(100 / 12), 11)
        assert task["delay"] == pytest.approx((1 + 11 * 5) / 12)
        write_items(tmp_path / "said", [{"id": 0, "utterances": [{"start": 2, "end": 1}]}])
        with pytest.raises(avdialog.InputError, match="row 1: an utterance ends before"):
            avdialog.score(DOORBELL, bells, file)

    @pytest.mark.slow
    def test_the_pages_commands_run(self, tmp_path):
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
        make, *commands = commands_under("A streaming benchmark")
        subprocess.run([sys.executable, *make[1:]], cwd=tmp_path, check=True)
        done = [process(*words[1:], "--json", cwd=tmp_path) for words in commands]
        assert [each.returncode for each in done] == [0, 0, 0], [each.stderr for each in done]
        assert [json.loads(each.stdout)["summary"]["overall"] for each in done[:2]] == [0, 0]


RUBRIC = """name = "tone"
version = 1
instructions = "Rate the reply."
[criteria.warmth]
question = "Is it warm?"
levels = ["a", "b", "c", "d", "e"]
"""


def define(*tasks, question=lambda row: avdialog.Question("Hello?", "yes"), **more):
    members = {"name": "own", "tasks": tasks, "question": staticmethod(question), **more}
    return type("Own", (avdialog.Benchmark,), members)


@pytest.fixture
def rows(tmp_path):
    return write_items(tmp_path / "data", [{"id": n, "task": "t"} for n in range(4)])


def test_a_dialogue_is_rated_by_a_rubric_and_checked_against_people(rows, server, tmp_path):
    (tmp_path / "tone.toml").write_text(RUBRIC)

    class Tone(avdialog.RubricJudge):
        role, rubric_file = "tone", tmp_path / "tone.toml"

        def case(self, response):
            return {"The talk": [[turn.user, turn.reply] for turn in response.turns]}

    class Talk(avdialog.Task):
        def score(self, response):
            return response.verdicts["tone"].scores["warmth"] / 5

    script = ["I lost my keys.", ("And it is raining.", "sad")]
    define(
        Talk("t", protocol="dialogue", assessors=[Tone()]),
        question=lambda row: avdialog.Question("Be a friend.", None, script=script),
    )
    server.answer = lambda body: verdict(body, 4) if criteria_in(body) else "Oh no."
    report = avdialog.run("own", "openai:m", tmp_path / "run", data=rows, judge="openai:judge")
    assert (report["summary"]["overall"], "user:scripted" in report["signature"]) == (80, True)
    assert max(len(sounds_in(body)) for body in server.bodies) == 2
    assert "And it is raining." in words_in(server.bodies[-1])
    avdialog.judge(tmp_path / "run", "openai:judge2")
    agreement = avdialog.agreement(tmp_path / "run", "openai:judge")
    assert list(agreement["roles"]) == ["tone"]
    submitted(tmp_path / "run", tmp_path / "results")
    (entry,) = open_board(tmp_path / "results", [rows]).entries("own")
    assert entry.scores["overall"].value == 80


def test_own_code_assesses_speech_and_its_nested_marks_hold(rows, server, tmp_path):
    class Clip(avdialog.Output):
        size: int = avdialog.submitted(ge=0)
        path: str

    class Sizes(avdialog.Output):
        clips: list[Clip] | None = avdialog.submitted()

    class Scale(avdialog.Assessor):
        role, Output, listens = "size", Sizes, True

        def measure(self, response):
            sizes = [len(each.file.read()) // self.settings.unit for each in response.speech]
            return Sizes(clips=[Clip(size=size, path=PRIVATE) for size in sizes])

    class Speak(avdialog.Task):
        def score(self, response):
            return response.verdicts["size"].clips[0].size > 100

    class Settings(avdialog.Settings):
        unit: Literal[1, 1000] = avdialog.setting(1, decides="verdicts")

    define(Speak("t", protocol="spoken_turn", assessors=[Scale()]), Settings=Settings)
    server.answer = lambda body: spoken("Hello.", tone())
    (tmp_path / "m.toml").write_text('model = "openai:m"\nvoice = "alloy"')
    first = avdialog.run("own", tmp_path / "m.toml", tmp_path / "run", data=rows)
    file = submitted(tmp_path / "run", tmp_path / "results", audio=True)
    assert PRIVATE not in zipfile.ZipFile(file).read("submission.json").decode()
    second = avdialog.judge(tmp_path / "run", settings={"unit": "1000"})
    assert (first["summary"]["overall"], second["summary"]["overall"]) == (100, 0)
    assert (first["signature"] != second["signature"], len(server.bodies)) == (True, 4)


def test_a_judge_that_cannot_see_is_not_shown_less(rows, server, tmp_path):
    class Fits(avdialog.Output):
        fits: bool = avdialog.submitted()

    class Viewer(avdialog.Judge):
        role, Output, instructions = "view", Fits, "Does the caption fit?"

        def case(self, response):
            return {"The picture": response.media, "The caption": response.text}

    class Caption(avdialog.Task):
        def score(self, response):
            return response.verdicts["view"].fits

    (rows / "a.jpg").write_bytes(jpeg())
    define(
        Caption("t", assessors=[Viewer()]),
        question=lambda row: avdialog.Question("Describe it.", None, image="a.jpg"),
    )
    server.answer = lambda body: '{"fits": true}' if is_judge(body) else "A square."
    (tmp_path / "blind.toml").write_text('model = "openai:judge"\ntakes = []')
    with pytest.raises(avdialog.InputError, match="takes no image"):
        avdialog.run("own", "openai:m", tmp_path / "run", data=rows, judge=tmp_path / "blind.toml")
    assert avdialog.judge(tmp_path / "run", "openai:judge")["summary"]["overall"] == 100
    assert "image_url" in json.dumps(server.bodies[-1])


def test_own_aggregates_have_intervals_and_chance_levels(server, tmp_path):
    rows = [{"id": n, "task": "ab"[n % 2]} for n in range(20)]
    tasks = avdialog.Task("a", metrics=[avdialog.Metric("score", chance=25)]), "b"
    kind = define(
        *tasks,
        score=lambda self, task, answer, reply: task == "a",
        metrics=(avdialog.Metric("worst", approximate=True),),
        aggregates=lambda self, scores: {"worst": np.minimum(scores["a"], scores["b"])},
    )
    report = avdialog.run(
        "own", "openai:m", tmp_path / "run", data=write_items(tmp_path / "d", rows)
    )
    summary = report["summary"]
    assert (summary["worst"], summary["approximate"]) == (0, ["worst"])
    assert 0 < summary["intervals"]["worst"][1] < 50
    assert report.result.benchmark.chance_levels(report.result.inputs)["a"].value == 25
    kind.aggregates = lambda self, scores: {"worst": np.mean(list(scores.values()))}
    with pytest.raises(avdialog.InputError, match="whole arrays"):
        avdialog.report(tmp_path / "run")


@pytest.mark.parametrize(
    ("protocol", "fields", "cause"),
    [
        ("stream", {}, "needs a `duration`"),
        ("stream", {"duration": 3, "image": "a.jpg"}, "no image"),
        ("dialogue", {"script": "Hello"}, "a list of 1 to 10 lines"),
        ("dialogue", {"script": ["Hello"], "audio": "a.wav"}, "only the user's speech"),
        ("single_turn", {"script": ["Hello"]}, "only a dialogue"),
    ],
)
def test_what_a_protocol_would_not_send_is_refused(rows, tmp_path, protocol, fields, cause):
    define(
        avdialog.Task("t", protocol=protocol),
        question=lambda row: avdialog.Question("Hello?", 1, **fields),
        score=lambda self, task, answer, reply: 1,
    )
    with pytest.raises(avdialog.InputError, match=f"row 1 .*{cause}"):
        avdialog.run("own", "baseline:random", tmp_path / "run", data=rows)


def test_list_describes_a_benchmark():
    said = cli("list", ADVICE).stdout
    assert "worries  Everyday worries: Advise someone who is worried" in said
    assert "least_kindness=3  decides scores" in said
    assert "Video Timely Intervention" in cli("list", "dive").stdout


ASSESSED = """
import enum
from typing import Literal
import avdialog

LIMIT, CALLS = 3, []

def long_enough(text):
    return len(text) >= LIMIT

class Size(enum.Enum):
    BIG = "big"

class Length(avdialog.Output):
    long: bool = avdialog.submitted()
    shape: tuple[int, Size] = avdialog.submitted()

class Ruler(avdialog.Assessor):
    role, Output = "author", Length

    def __init__(self, extra):
        self.extra = extra

    def measure(self, response):
        CALLS.append(1)
        long = long_enough(response.text + self.extra * self.settings.times)
        return Length(long=long, shape=(1, Size.BIG))

class Measured(avdialog.Task):
    def score(self, response):
        return response.verdicts["author"].long

class Own(avdialog.Benchmark):
    name, tasks = "own", [Measured("keyword_spotting", assessors=[Ruler("")])]

    class Settings(avdialog.Settings):
        keywords: Literal["any", "all"] = avdialog.setting("any", decides=("replies", "scores"))
        times: int = avdialog.setting(1, decides="scores")

    def question(self, row):
        return avdialog.Question("Hello?", None)
"""


class TestOwnAssessor:
    @pytest.fixture
    def run(self, server, tmp_path):
        data = write_items(tmp_path / "data", [{"id": 1, "task": "keyword_spotting"}])

        def run(code=ASSESSED, **settings):
            (tmp_path / "own.py").write_text(code)
            arguments = tmp_path / "own.py", "openai:m", tmp_path / "run"
            report = avdialog.run(*arguments, data=data, settings=settings)
            return report["summary"]["overall"], len(list(tmp_path.glob("run/verdicts/*")))

        assert run() == (100, 1)
        return run

    def test_its_own_state_and_comments_make_no_new_verdicts(self, run):
        assert run() == run(ASSESSED.replace("CALLS.append(1)", "CALLS.append(1)  # x")) == (100, 1)

    @pytest.mark.parametrize(
        ("old", "new", "score"),
        [
            ("CALLS = 3", "CALLS = 4", 0),
            (">= LIMIT", "> LIMIT", 0),
            ('Ruler("")', 'Ruler("!")', 100),
            ("Size] = avdialog.submitted()", "Size] = avdialog.submitted(description='x')", 100),
        ],
    )
    def test_whatever_it_reads_makes_new_verdicts(self, run, server, old, new, score):
        assert (run(ASSESSED.replace(old, new)), len(server.bodies)) == ((score, 2), 1)

    def test_so_does_a_setting_that_is_said_to_decide_only_scores(self, run):
        assert run(times=2) == (100, 2)

    def test_names_that_look_like_secrets_and_any_marked_type_reach_a_board(self, run, tmp_path):
        submitted(tmp_path / "run", tmp_path / "results")
        (entry,) = open_board(tmp_path / "results", [tmp_path / "data"]).entries("own")
        assert str(entry.signature) == avdialog.report(tmp_path / "run")["signature"]
        assert (entry.scores["overall"].value, entry.signature.get("keywords")) == (100, "any")


def test_an_aggregate_that_is_a_difference_is_compared_and_not_plotted(server, tmp_path):
    data = write_items(tmp_path / "data", [{"id": n, "task": "ab"[n % 2]} for n in range(60)])
    kind = define(
        "a",
        "b",
        score=lambda self, task, answer, reply: reply == task,
        metrics=(avdialog.Metric("gap", low=-100),),
        aggregates=lambda self, scores: {"gap": scores["a"] - scores["b"]},
    )
    for reply in "ba":
        server.answer = reply
        avdialog.run("own", "openai:m", tmp_path / reply, data=data)
    gap = avdialog.compare(tmp_path / "b", tmp_path / "a")["summary"]["gap"]
    assert (gap["difference"], gap["low"] > 100) == (200, True)
    same = avdialog.compare(tmp_path / "a", tmp_path / "a")["summary"]["gap"]
    assert same["low"] < -1 < 1 < same["high"]
    cli("report", tmp_path / "b", "--html", tmp_path / "p.html")
    assert "Main scores" in (tmp_path / "p.html").read_text()
    kind.metrics, asked = (avdialog.Metric("gap"),), len(server.bodies)
    with pytest.raises(avdialog.InputError, match="can lie outside 0 to 100"):
        avdialog.run("own", "openai:m", tmp_path / "c", data=data)
    assert len(server.bodies) == asked


def test_a_judge_is_shown_the_whole_of_a_saved_dialogue(rows, server, tmp_path):
    class Fine(avdialog.Output):
        fine: bool = avdialog.submitted()

    class Reader(avdialog.Judge):
        role, Output, instructions = "read", Fine, "Was the tutor patient?"

    class Talk(avdialog.Task):
        def score(self, response):
            return response.verdicts["read"].fine

    define(
        Talk("t", protocol="dialogue", assessors=[Reader()]),
        question=lambda row: avdialog.Question("Be a tutor.", None, script=["I am stuck."]),
    )
    server.answer = '{"fine": true}'
    file = tmp_path / "said" / "items.jsonl"
    write_items(file.parent, [{"id": 0, "turns": [{"user": "I am stuck", "reply": "Where?"}]}])
    assert avdialog.score("own", rows, file, judge="openai:judge")["summary"]["overall"] == 25
    shown = words_in(server.bodies[0])
    assert ("I am stuck" in shown, "Where?" in shown, "null" in shown) == (True, True, False)
    write_items(file.parent, [{"id": 0, "turns": [{"user": "Lunch?", "reply": "Yes."}]}])
    with pytest.raises(avdialog.InputError, match="row 1: its dialogue does not start"):
        avdialog.score("own", rows, file, judge="openai:judge")


def test_a_subclass_may_have_its_own_init_and_more_tasks(server, tmp_path):
    def keep(self, settings):
        self.settings = settings

    first = define("overall", score=lambda self, task, answer, reply: 1, __init__=keep)
    more = type("More", (first,), {"tasks": ("overall", "b")})
    assert (first.task_names, more.task_names) == (("overall",), ("overall", "b"))
    data = write_items(tmp_path / "data", [{"id": 1, "task": "overall"}])
    assert avdialog.run("own", "openai:m", tmp_path / "run", data=data)["summary"]["overall"] == 100
