"""`--layout paper`: a user's own tables, the three formats, and which files are replaced."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import avdialog
from avdialog.reports.export import write_table
from support.cases import ROOT
from support.commands import cli
from support.dialogues import write_items
from support.paper_runs import avi_runs, csv_rows, dive_runs, rendered, write

HOSTILE = '=1+1|<b>*x*_y_ \\input{z} $&% [a](b) ~^#"`--'
CHINESE, LONG = "通义千问-Omni ğ 🙂", "hf:" + "very/long_path-" * 6 + "x" * 60
DECLARED = [
    {
        "caption": f"Hearing {CHINESE}",
        "columns": {
            "Quiet": "quiet_room",
            "Noisy": {"Right": "noisy", "Delay": "noisy.delay", "Words": "noisy.words"},
            "By topic": "noisy by topic",
        },
        "note": "- Mine.",
        "unranked": ["noisy.words"],
    },
    {"caption": "Hearing: Omni", "columns": {"Quiet": "overall", "Model": "noisy"}},
]
KNOWN = re.compile(
    r"\\(text[a-z]+|allowbreak|`)\{\}|\\[&%$#_{}]|\{[][*]?\}"
    r"|\\raggedright\\hangindent1em "
    r"|\\avdtext\{[^\0-~]+\}\{(\{\[\}U\+\w+\{\]\}|\\allowbreak\{\})+\}"
)


def define(**members):
    class Noisy(avdialog.Task):
        def score(self, response):
            words = len(response.text.split())
            return {"score": words > response.answer, "delay": words, "words": words}

    delay = avdialog.Metric("delay", unit="s", high=9, higher_is_better=False)
    members |= {
        "name": "hearing_test",
        "tasks": ("quiet_room", Noisy("noisy", metrics=[delay, avdialog.Metric("words")])),
        "question": lambda self, row: avdialog.Question("Say", row["n"], by={"topic": row["on"]}),
        "score": lambda self, task, answer, reply: 0.5,
    }
    return type("Hearing", (avdialog.Benchmark,), members)


@pytest.fixture
def heard(tmp_path):
    """Two models' reports on a benchmark with these members."""

    def score(**members):
        define(**members)
        topics = enumerate([f"x;{HOSTILE}", "天气", "work_stress"])
        rows = [{"id": n, "n": n, "on": on} for n, on in topics]
        rows = [row | {"task": task} for row in rows for task in ("quiet_room", "noisy")]
        data, reports = write_items(tmp_path / "data", rows), {}
        for name, reply in (("terse", "a"), ("wordy", "a b")):
            replies = ({"id": r["id"], "task": r["task"], "reply": reply} for r in rows)
            (tmp_path / name).write_text("\n".join(map(json.dumps, replies)))
            reports[name] = avdialog.score("hearing_test", data, tmp_path / name)
        return reports

    return score


def named(report, names):
    return {str(n): replace(report.result, model=name) for n, name in enumerate(names)}


def test_without_a_declaration_there_are_tasks_and_aggregates(heard, tmp_path):
    [(title, table)] = rendered(write(heard(), tmp_path / "t.md")).items()
    assert title == "hearing test: Scores"
    assert table.headings == [
        *("Quiet room", "Noisy: Score", "Noisy: Delay (s) ↓", "Noisy: Words", "Overall")
    ]
    assert [table.bold(h) for h in table.headings[1:3]] == [["wordy"], ["terse"]]


def test_a_users_declaration_gives_groups_categories_and_unranked_columns(heard, tmp_path):
    reports = heard(paper_tables=DECLARED)
    first, _ = rendered(write(reports, tmp_path / "t.md")).values()
    topics = ["By topic: work_stress", f"By topic: x;{HOSTILE}", "By topic: 天气"]
    assert first.headings[-4:] == ["Noisy: Words", *topics]
    assert [first.bold(heading) for heading in first.headings[-4:]] == [
        *([], ["terse", "wordy"], ["terse", "wordy"], ["wordy"])
    ]
    assert first.notes.startswith("- Mine.\n")

    table = pd.read_csv(write(reports, tmp_path / "t.csv"), index_col="Model")
    scores = table.columns[2 : table.columns.get_loc("Best in")]
    assert {str(table[name].dtype) for name in scores} == {"float64"}
    wordy, noisy = table.loc["wordy"], reports["wordy"]["tasks"]["noisy"]
    assert wordy["Noisy: Right, 95% low"] == pytest.approx(noisy["low"], abs=1e-12)
    # A heading that stands for another score, or for one of the file's own fields, is not reused.
    assert (wordy["Quiet"], wordy["Hearing: Omni: Quiet"]) == pytest.approx((50, 175 / 3))
    assert wordy["Hearing: Omni: Model"] == pytest.approx(noisy["score"])
    write(reports, tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"caption": "A"}, "no list of tables"),
        ([{"caption": "A"}], "no dict with"),
        ([{"caption": "A", "columns": ["noisy"]}], "no dict by heading"),
        ([{"caption": "A", "columns": {"B": "noisey"}}], 'did you mean "noisy"'),
        ([{"caption": "A", "columns": {"B": "noisy"}, "notes": ""}], 'did you mean "note"'),
        ([{"caption": 1, "columns": {"B": "noisy"}}], "no text"),
        ([{"caption": "A", "columns": {"B": "noisy"}, "unranked": "noisy"}], "no list"),
        ([{"caption": "A", "columns": {"B": "noisy"}, "unranked": ["B"]}], "unknown score"),
        ([{"caption": "A", "columns": {"B": {"C": {"D": "noisy"}}}}], '"C" names no score'),
        ([{"caption": "A", "columns": {"B": "overall by topic"}}], "is an aggregate"),
        ([{"caption": "A", "columns": {"B": {"C": "noisy by topic"}}}], "a group of its own"),
    ],
)
def test_a_faulty_declaration_is_refused_with_the_class(declared, message):
    with pytest.raises(avdialog.InputError, match=rf"(?s)Hearing\.paper_tables.*{message}"):
        define(paper_tables=declared)


def test_any_name_stays_one_cell_of_text(heard, tmp_path):
    report = heard()["terse"]

    @settings(max_examples=25)
    @given(st.text('\\`*_{}[]<>()#!|~$&%^:-=+@.,;"a1é模− \n', max_size=30).filter(str.strip))
    def check(name):
        results, shown = named(report, [name]), " ".join(name.split())
        md, tex, csv = (
            write_table(results, tmp_path / f"t.{end}", layout="paper")
            for end in ("md", "tex", "csv")
        )
        assert list(rendered(md)["hearing test: Scores"]) == [shown]
        [line] = re.findall(r"\\midrule\n(.*)", tex.read_text())
        cell, *scores = line.split(" & ")
        assert len(scores) == 5
        assert not set(KNOWN.sub("", cell)) & set("\\{}&%$#_^~[]<>|`模")
        [row] = csv_rows(csv)
        assert row["Model"].removeprefix("'") == name
        assert not re.match(r"\s*([=+@]|-(?![\d.]+$))", row["Model"])

    check()


@pytest.fixture
def crowded(heard, tmp_path):
    """LaTeX with awkward text, more rows than a page holds, and many columns."""
    results = named(heard(paper_tables=DECLARED)["terse"], [HOSTILE, CHINESE, LONG, *"ab" * 10])
    results |= {n: r.result for n, r in (avi_runs(tmp_path) | dive_runs(tmp_path)).items()}
    return write_table(results, tmp_path / "tables.tex", layout="paper")


def test_latex_is_split_to_fit_and_each_float_stands_alone(crowded):
    text = crowded.read_text()
    assert text.startswith("% These tables need \\usepackage{booktabs,graphicx}.\n")
    floats = re.findall(r"\\begin\{(table\*?)\}(.*?)\\end\{\1\}", text, re.DOTALL)
    labels = re.findall(r"\\label\{(tab:[a-z0-9-]+)\}", text)
    assert len(set(labels)) == len(floats) == 11
    for _, body in floats:
        assert all(each in body for each in ("\\caption", "\nData: ", "\nSignature: "))
        used = set(re.findall(r"\\avd[a-z]+", body))
        assert used <= set(re.findall(r"\\providecommand\{(\S+?)\}", body))
        assert body.count("{") - body.count("\\{") == body.count("}") - body.count("\\}")
        assert len(re.findall(r"\\\\\n", body)) <= 20
    assert re.sub(r"\\avdtext\{.*?\}", "", text).isascii()
    [tasks] = (body for _, body in floats if "tab:avi-tasks" in body)
    assert "\\multicolumn{4}{c}{Perception} & \\multicolumn{2}{c}{Understanding} \\\\" in tasks
    assert "\\cmidrule(lr){2-5} \\cmidrule(lr){6-8}\nModel & AVH & " in tasks
    assert re.findall(r"^(\w+) & .*textbf", tasks, re.MULTILINE) == ["perfect", "perfect"]

    if not shutil.which("pdflatex"):
        pytest.skip("the text is checked; compiling it needs pdflatex")
    for columns in ("onecolumn", "twocolumn"):
        (crowded.parent / "paper.tex").write_text(
            rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs,graphicx}}"
            r"\begin{document}\listoftables\input{tables}\end{document}"
        )
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
        done = subprocess.run(command, cwd=crowded.parent, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout
        assert not re.search("Overfull|too large|multiply", done.stdout)


@pytest.fixture
def run(tmp_path):
    dive_runs(tmp_path, ["silent"], tasks="CAT")
    return tmp_path / "silent"


@pytest.mark.parametrize("end", ["md", "tex", "csv"])
def test_either_layout_replaces_the_other_but_never_an_edited_file(run, tmp_path, end):
    path = tmp_path / f"t.{end}"
    for layout in ("paper", "default", "paper", "paper"):
        assert cli("report", run, "--table", path, "--layout", layout).exit_code == 0
    ours = path.read_text()
    edits = [f"{ours}Our model wins.\n", f"Results\n{ours}", f'{ours}"Theirs","DIVE",1.5\n']
    edits.append(ours.replace("\n", ',"mine"\n' if end == "csv" else " (ours)\n", 5))
    for edited in edits:
        path.write_text(edited)
        done = cli("report", run, "--table", tmp_path / "new.md", "--table", path)
        assert (done.exit_code, path.read_text()) == (2, edited)
    assert not (tmp_path / "new.md").exists()


def test_a_layout_needs_a_table_and_a_known_name(run, tmp_path):
    for flags, message in (
        (["--layout", "paper"], "add --table FILE"),
        (["--layout", "papers", "--table", tmp_path / "t.md"], 'did you mean "paper"'),
        (["--layout", "", "--table", tmp_path / "t.md"], "unknown layout"),
    ):
        done = cli("report", run, *flags)
        assert (done.exit_code, message in done.output) == (2, True)
    assert not (tmp_path / "t.md").exists()


def test_a_benchmark_file_is_named_for_its_tables(tmp_path):
    docs = (ROOT / "docs" / "tables.md").read_text()
    file = tmp_path / "listening.py"
    file.write_text(re.search(r"```python\n(.*?)```", docs, re.DOTALL)[1])
    row = {"word": "cat", "audio": None}
    rows = [row | {"id": a, "task": t, "accent": a} for t in ("quiet", "cafe") for a in "ab"]
    data = write_items(tmp_path / "data", rows)
    avdialog.run(file, "baseline:random", tmp_path / "run", data=data)
    flags = ["--benchmark", file, "--layout", "paper", "--table", tmp_path / "t.md"]
    assert cli("report", tmp_path / "run", *flags).exit_code == 0
    assert {title: table.headings for title, table in rendered(tmp_path / "t.md").items()} == {
        "Listening: Accuracy by setting": ["Quiet", "Noisy: Café", "Overall"],
        "Listening: Accuracy by accent": ["Quiet: a", "Quiet: b"],
    }


def test_a_note_names_scores_by_their_headings(heard, tmp_path):
    reports = heard(metrics=[avdialog.Metric("overall", "The mean of quiet_room and noisy")])
    [table] = rendered(write(reports, tmp_path / "t.md")).values()
    assert table.notes.startswith("Overall: The mean of Quiet room and noisy.\n")
