"""`--layout paper`: each benchmark's tables, and which scores are bold."""

import json
import shutil
from dataclasses import replace

import pytest
from aiohttp import web

import avdialog
from avdialog.reports.result import Score
from support.cases import ROOT
from support.commands import cli
from support.dialogues import counted, verdict, words_in
from support.levels import YES_NO, questions, row, write_levels
from support.paper_runs import (
    SKILLS,
    SkilledCast,
    avi_runs,
    cascade,
    csv_rows,
    dive_runs,
    model,
    multi_data,
    multi_run,
    partner_data,
    partner_run,
    rendered,
    write,
)
from support.server import number_of

TASKS, ASQA = "AVI-Bench: Tasks", "Sensation: ASQA"
DIMENSIONS, CURVE = "Partner-Bench: The seven dimensions", "Partner-Bench: The context curve"


@pytest.fixture
def tables(tmp_path):
    return lambda reports: rendered(write(reports, tmp_path / "paper.md"))


@pytest.fixture
def cast(server, tmp_path):
    return SkilledCast(server, tmp_path)


@pytest.fixture
def ask(server, tmp_path):
    """Run on four questions a task. `openai:3` gets three right, and `openai:x` fails once."""

    def answer(body):
        if body["model"] == "x":
            return counted("yes" if number_of(body) else web.Response(status=400))
        return counted("yes" if number_of(body) < int(body["model"]) else "no")

    server.answer = answer
    rows = [row("yes", str(n), text=f"Question {n}?", options=YES_NO) for n in range(4)]
    levels = write_levels(questions(tmp_path / "levels", 4), VSQA_I=rows, VSQA_V=rows, AVSQA=rows)

    def run(name, out=None, tasks="ASQA", data=levels, **options):
        out = tmp_path / (out or name)
        return avdialog.run("avi", f"openai:{name}", out, data=data, tasks=tasks, **options)

    return run


def test_avi_has_stages_levels_and_tasks(tmp_path, tables):
    reports = avi_runs(tmp_path)
    stages, levels, tasks = tables(reports).values()
    assert stages.headings == ["Perception", "Understanding", "Reasoning", "Sensation", "Overall"]
    assert levels.headings[:2] == ["L1 Task-Adaptive", "L2 Modality-Adaptive (approximate)"]
    assert list(stages) == list(tasks) == ["clean", "messy", "perfect"]
    summary = reports["clean"]["summary"]
    low, high = summary["intervals"]["reasoning"]
    assert stages["clean"]["Reasoning"] == f"{summary['reasoning']:.2f} ({low:.1f},\xa0{high:.1f})"
    assert (stages.bold("Reasoning"), stages["perfect"]["Overall"]) == (["perfect"], "n/a")
    assert "No score for AVC: not run." in stages.notes
    for heading in tasks.headings:
        score = reports["messy"]["tasks"][heading.split()[1]]["score"]
        assert tasks.value("messy", heading) == f"{score:.2f}"
    assert (len(tasks.headings), "AVLG: Audio-Visual Language" in tasks.notes) == (13, True)
    for table in (stages, levels, tasks):
        assert all(reports["clean"][field] in table.notes for field in ("signature", "source"))


def test_dive_bolds_the_least_latency_and_shows_what_exposes_chatter(tmp_path, tables):
    reports = dive_runs(tmp_path)
    decision, window, latency, quality = tables(reports).values()
    assert decision.bold("Decision: Mean") == ["jittery.jsonl"]
    assert window.bold("Window response rate: Mean (%)") == ["chatter.jsonl"]
    assert window.bold("False alarms (utterances) ↓") == ["silent.jsonl"]
    assert "Decision: Mean" in window.headings
    assert latency.bold("Latency: VTI (s) ↓") == ["chatter.jsonl"]
    assert latency["silent.jsonl"]["Latency: VTI (s) ↓"] == "n/a"
    seconds = reports["jittery"]["tasks"]["CAT"]["latency"]
    assert latency.value("jittery.jsonl", "Latency: CAT (s) ↓") == f"{seconds:.2f}"
    lacks_judge = ["judge" in table.notes for table in (decision, window, latency, quality)]
    assert lacks_judge == [False, False, False, True]


def test_multi_by_language_judge_and_topic(tmp_path, cast, tables):
    data = multi_data(tmp_path / "data", 4, ["style_inference"])
    multi_run(tmp_path, "Aria", data, judge="openai:earlier")
    reports = {name: multi_run(tmp_path, name, data) for name in ("Aria", "Canto")}
    tasks, judges, topics = tables(reports).values()
    details = reports["Canto"]["details"]
    for table, heading, figure in (
        (tasks, "Style inference: Chinese", ("choices", "style_inference, zh", "accuracy")),
        (tasks, "Interactive dialogue: English", ("dialogue", "en", "mean")),
        (judges, "Acoustic judge: All", ("dialogue", "all", "acoustic")),
        (topics, "Text judge: Emotional", ("topics", "emotional", "text")),
        (topics, "Mean of the judges: Gap", ("topics", "emotional minus daily", "mean")),
    ):
        value = details[figure[0]]["rows"][figure[1]][figure[2]]["value"]
        assert table.value("Canto", heading) == f"{value:.2f}"
    assert (topics.bold("Text judge: Daily"), topics.bold("Text judge: Gap")) == (["Aria"], [])
    assert "Judged by openai:reader (text) and openai:listener (acoustic)." in judges.notes
    assert "Aria: Also judged by openai:earlier (text)" in judges.notes
    assert ("are scripted" in judges.notes, "--set" in judges.notes) == (True, False)

    reports["Aria"] = avdialog.report(tmp_path / "Aria", judge="openai:earlier")
    judges = tables(reports)["MULTI-Bench: Dialogue by judge"]
    assert (list(judges), judges.bold("Text judge: All")) == (["Aria (A)", "Canto (B)"], [])
    assert "they differ in: text judge." in judges.notes


@pytest.mark.slow
def test_partner_sets_cascades_and_people_apart(tmp_path, cast, tables):
    data = partner_data(tmp_path / "data", 2, early=1)
    files = [cascade(tmp_path, "Basso"), model(tmp_path, "Aria", voice="alloy")]
    reports = {file.stem: partner_run(file, data, cliff="2,4") for file in files}
    reports["Canto"] = partner_run(model(tmp_path, "Canto"), data)
    found = tables(reports)
    seven, curve = found[DIMENSIONS], found[CURVE]
    assert list(seven) == [
        *("End-to-end models", "Aria", "Canto", "Cascades", "Basso with TTS"),
        *("Reference, not ranked", "Human"),
    ]
    assert seven.headings[2:4] == ["IQ: Reasoning", "Linguistic EQ: Persona"]
    assert seven["Human"]["Overall"].startswith("95.00 (")
    assert seven.bold("Overall") == ["Aria"]
    assert seven["Canto"]["Prosodic EQ: Affect"] == "n/a"
    assert "Canto: No score for Next turn: it needs all three groups" in seven.notes
    assert "answering model openai:Basso; TTS openai:tts" in seven.notes
    shortest = reports["Aria"]["details"]["context"]["rows"]["2 turns"]["overall"]["value"]
    assert curve.headings == ["Overall: 2 turns", "Overall: 4 turns"]
    assert curve["Aria"]["Overall: 2 turns"].startswith(f"**{shortest:.2f}**")
    early = found[f"{CURVE}, with the evidence first"]
    assert early.bold("Overall, evidence first: 4 turns") == ["Aria"]
    human = csv_rows(write(reports, tmp_path / "t.csv"))[-1]
    assert [human[n] for n in ("Model", "Kind", "Overall", "Best in")] == [
        *("Human", "Reference", "95.0", "")
    ]

    # The experiment is added for one item only, which no signature shows.
    partner_run(model(tmp_path, "Canto", voice="alloy"), data, "narrow")
    narrow = partner_run(tmp_path / "Canto.toml", data, "narrow", cliff="2,4", limit=1)
    curve = tables({"Aria": reports["Aria"], "narrow": narrow})[CURVE]
    assert (curve.bold("Overall: 2 turns"), "had other items" in curve.notes) == ([], True)


@pytest.mark.slow
def test_a_script_is_not_human_and_a_doubted_judge_picks_no_best(tmp_path, cast, tables):
    data = partner_data(tmp_path / "data", 20, speech="synthetic")
    cast.model = lambda body: "It is red." if words_in(body).count("Person 1") else "It is blue."
    cast.judge = lambda body: verdict(body, 5)
    reports = {name: partner_run(model(tmp_path, name), data) for name in list(SKILLS)[:2]}
    assert "next_turn.iq" in reports["Aria"]["contradicted"]
    totals = tables(reports)["Partner-Bench: Groups and totals"]
    assert [totals[name]["IQ"][-1] for name in ("Aria", "Scripted reference")] == ["!", "!"]
    assert (totals.bold("IQ"), totals.bold("Accuracy (%)")) == ([], ["Aria", "Basso"])
    assert "contradict the items' checks" in totals.notes
    assert "human" not in (tmp_path / "paper.md").read_text().lower()
    assert "; IQ;" in csv_rows(write(reports, tmp_path / "t.csv"))[0]["Contradicted in"]


def test_ties_are_as_printed_and_one_model_has_no_best(ask, tables):
    reports = {name: ask(name) for name in "123"}
    assert tables({"3": reports["3"]})[TASKS].bold(ASQA) == []
    for name, value in zip("123", (74.994, 74.996, 75.004), strict=True):
        result = reports[name].result
        task = replace(result.tasks["ASQA"], score=Score(value))
        reports[name].result = replace(result, tasks={"ASQA": task})
    assert tables(reports)[TASKS].bold(ASQA) == ["openai:2", "openai:3"]


def test_an_incomplete_score_is_marked_and_not_ranked(ask, tables, tmp_path):
    reports = {name: ask(name) for name in "x12"}
    table = tables(reports)[TASKS]
    assert (table.value("openai:x", ASQA), table["openai:x"][ASQA][-1]) == ("100.00", "*")
    assert table.bold(ASQA) == ["openai:2"]
    assert "openai:x: Incomplete: 1 failed and 0 not done yet" in table.notes
    rows = csv_rows(write(reports, tmp_path / "t.csv"))
    assert [(row["Incomplete in"], row["Best in"]) for row in rows[::2]] == [(ASQA, ""), ("", ASQA)]

    table = tables({n: avdialog.report(tmp_path / n, failed_as_wrong=True) for n in reports})[TASKS]
    assert (table.bold(ASQA), table["openai:x"][ASQA][-1]) == (["openai:x"], ")")
    assert "openai:x: Failed items count as wrong: 1 of them." in table.notes


@pytest.mark.parametrize(
    ("options", "label", "cause"),
    [
        ({"limit": 2}, "openai:4", "tasks or number of items"),
        ({"rules": "official"}, "openai:4", "rules"),
        ({"drop": "audio"}, "openai:4, without audio", "dropped media"),
        ({"data": 3}, "openai:4", "data"),
        ({"data": 4}, "openai:4", "media files"),
    ],
)
def test_nothing_is_bold_across_unlike_runs(ask, tables, tmp_path, options, label, cause):
    if "data" in options:
        data = questions(tmp_path / "other", options["data"])
        sound = next(data.rglob("a.wav"))
        sound.write_bytes(sound.read_bytes()[:-2] + b"\1\2")
        options = {"data": data}
    reports = {"1": ask("1"), "4": ask("4", **options), "2": ask("2")}
    table = tables(reports)[TASKS]
    assert list(table) == ["openai:1 (A)", "openai:2 (A)", f"{label} (B)"]
    assert table.bold(ASQA) == ["openai:2 (A)"]
    assert f"cannot be ranked together, since they differ in: {cause}" in table.notes
    assert all(report["signature"] in table.notes for report in reports.values())


def test_tasks_split_over_runs_give_the_row_of_one_run(ask, tables):
    every = "ASQA,VSQA,AVSQA"
    rival = {"1": ask("1", tasks=every)}
    whole = tables(rival | {"whole": ask("3", tasks=every)})
    parts = {task: ask("3", task, task) for task in ("AVSQA", "ASQA", "VSQA")}
    split = tables(rival | parts)
    assert split == whole
    stages = split["AVI-Bench: Stages and overall"]
    assert stages.bold("Sensation") == ["openai:3"]
    assert f"Signature: {rival['1']['signature']}" in stages.notes

    again = tables({**parts, "again": ask("3", "again")})[TASKS]
    assert [label.split()[1] for label in again] == ["(AVSQA)", "(ASQA)", "(again)", "(VSQA)"]
    official = tables({"ASQA": parts["ASQA"], "o": ask("3", "o", "VSQA", rules="official")})
    assert len(official[TASKS]) == 2


def test_runs_with_other_protocols_and_judges_are_joined_too(tmp_path, cast, tables):
    data = multi_data(tmp_path / "data", 2, ["style_inference"])
    whole = multi_run(tmp_path, "Aria", data)
    parts = {t: multi_run(tmp_path, "Aria", data, t, tasks=t) for t in whole["tasks"]}
    split = tables(parts)
    assert split == tables({"whole": whole})
    assert whole["signature"] in split["MULTI-Bench: Tasks by language"].notes


def test_runs_of_the_release_make_one_file(tmp_path):
    shutil.copytree(ROOT / "tests/data/formats/release-0.1.0", tmp_path / "old")
    runs = [tmp_path / "old" / name / "run" for name in ("avi", "multi", "partner", "dive")]
    flags = [word for end in ("md", "csv") for word in ("--table", tmp_path / f"t.{end}")]
    assert cli("report", *runs, *flags, "--layout", "paper").exit_code == 1  # they are incomplete
    found = rendered(tmp_path / "t.md")
    assert len(found) == 12
    assert all("Incomplete: " in table.notes for table in found.values())
    rows = [row for row in csv_rows(tmp_path / "t.csv") if row["Kind"] != "Reference"]
    assert [row["Benchmark"] for row in rows] == [
        *("AVI-Bench", "MULTI-Bench", "Partner-Bench", "DIVE")
    ]
    assert {row["Complete"] for row in rows} == {"false"}
    assert (rows[0][ASQA], rows[0]["Incomplete in"], rows[1][ASQA]) == ("100.0", ASQA, "")


def test_a_table_of_questions_has_its_score_once(tmp_path, server, tables):
    rows = [{"question": f"Q{n}", "choices": ["yes", "no"], "answer": "yes"} for n in range(3)]
    (tmp_path / "q.json").write_text(json.dumps(rows))
    report = avdialog.run("qa", "openai:m", tmp_path / "run", data=tmp_path / "q.json")
    [table] = tables({"run": report}).values()
    assert (table.headings, table.value("openai:m", "Score")) == (["Score"], "100.00")
