"""What a report says in words: its opening sentences, chance levels and legends."""

import importlib.metadata
import random

import pytest
from aiohttp import web

import avdialog
from avdialog.benchmarks.metric import ChanceLevel, aggregate_chance_levels
from avdialog.reports.chance import against_chance, chance_levels, chance_text
from avdialog.reports.export import write_page, write_table
from avdialog.reports.findings import findings
from avdialog.reports.html.pages import with_code
from avdialog.reports.legend import describe
from avdialog.reports.report import results_of
from avdialog.scoring.statistics import mean_of
from support.dialogues import write_items
from support.levels import GOLDEN, YES_NO, questions, rows, write_levels, write_predictions
from support.paper_runs import dive_runs
from support.server import number_of

BUILT_IN = [
    point
    for point in importlib.metadata.entry_points(group="avdialog.benchmarks")
    if point.value.startswith("avdialog.")
]


def scored(folder, **replies):
    """A run on yes-or-no tasks whose labels alternate, from each task's replies."""
    labels = {
        task: rows((["yes", "no"] * len(said))[: len(said)], options=YES_NO)
        for task, said in replies.items()
    }
    levels = write_levels(folder / "levels", **labels)
    return avdialog.score("avi", levels, write_predictions(folder / "said", **replies))


@pytest.mark.parametrize("point", BUILT_IN, ids=lambda point: point.name)
def test_each_benchmark_names_and_describes_all_that_it_shows(point):
    kind = point.load()
    shown = (*kind.display.headline, *kind.display.columns, *(m.name for m in kind.metrics))
    charted = (name for names in kind.display.charts.values() for name in names)
    infos = [describe(kind, name) for name in (*kind.task_names, *shown, *charted)]
    assert [info.name for info in infos if not info.description] == []
    assert [name for name in kind.task_names if describe(kind, name).title == name] == []


def test_a_report_opens_with_where_the_model_beats_chance_and_how_it_fails(tmp_path):
    right, inverted = ["yes", "no"] * 20, ["no", "yes"] * 20
    report = scored(tmp_path, AVM=right, AVH=["yes"] * 40, VAH=inverted, AVQA=right[:3])
    assert findings(report.result) == [
        "It is above chance on Audio-Visual Matching (AVM).",
        "It cannot be told from chance on Audio-referenced Visual Hallucination (AVH).",
        "It is worse than chance on Visual-referenced Audio Hallucination (VAH).",
        "It has too few independent items (under 5) to judge on Audio-Visual Question Answering "
        "(AVQA).",
        "Its commonest failure is a wrong answer: 60 of 123 replies, 40 of them in "
        "Visual-referenced Audio Hallucination (VAH).",
    ]
    text = str(report)
    assert text.index("It is above chance") < text.index("95% interval  Chance")
    assert "Audio-Visual Matching. Say whether a video's sound and picture match." in text
    assert "Score: the share" not in text  # it is the same for all four, and so is said once
    assert '"≈": ' in text


def test_unreadable_replies_are_named_as_the_commonest_failure(tmp_path):
    report = scored(tmp_path, AVH=["Hmm."] * 7 + ["yes"])
    assert findings(report.result)[-1] == (
        'Its commonest failure is "The reply holds no answer that can be read": 7 of 8 replies.'
    )


def test_guessers_are_seldom_called_above_chance(tmp_path):
    rng, tasks, claims = random.Random(0), ("AVM", "AVH", "VAH", "AVQA"), 0
    for number in range(25):
        replies = {task: rng.choices(["yes", "no"], k=30) for task in tasks}
        said = findings(scored(tmp_path / str(number), **replies).result)
        claims += any(sentence.startswith("It is above") for sentence in said)
    assert claims <= 1


def test_an_overall_that_needs_captions_has_a_range_of_chance(tmp_path):
    levels = tmp_path / "levels"
    write_levels(levels, AVC=rows(["A dog barks."] * 6))
    for folder in (GOLDEN / "levels").glob("*/*"):
        (levels / folder.relative_to(GOLDEN / "levels")).parent.mkdir(exist_ok=True)
        (levels / folder.relative_to(GOLDEN / "levels")).symlink_to(folder)
    predictions, settings = GOLDEN / "predictions" / "clean", {"embedding": "none"}
    result = avdialog.score("avi", levels, predictions, settings=settings).result
    known = chance_levels(result)
    overall = known["overall"]
    # AVC is one of a stage's three tasks, and the stage one of four.
    assert overall.most - overall.value == pytest.approx(100 / 12)
    assert ("AVC" in known, "AVC" in overall.how, known["perception"].most) == (False, True, None)
    assert chance_text(overall) == f"≈{overall.value:.0f} to {overall.most:.0f}"
    assert findings(result)[0].endswith(f"which is above chance ({chance_text(overall)}).")


def test_a_range_of_chance_holds_whatever_the_unknown_tasks_score():
    rng, tasks = random.Random(1), list("abcde")

    def summarise(scores):
        return {"all": mean_of(scores, tasks), "some": mean_of(scores, tasks[:2])}

    for _ in range(200):
        true = {task: rng.uniform(20, 100) for task in tasks}
        forms = (lambda value: ChanceLevel(value, "x"), lambda _: ChanceLevel(20, "x", most=100))
        levels = {t: rng.choice(forms)(true[t]) for t in rng.sample(tasks, rng.randint(1, 5))}
        for name, level in aggregate_chance_levels(levels, tasks, summarise).items():
            assert level.value - 1e-9 <= summarise(true)[name] <= level.highest + 1e-9


def test_a_stream_is_faulted_for_its_timing_and_has_chance_without_checks(tmp_path):
    chatter, silent = (r.result for r in dive_runs(tmp_path, ("chatter", "silent")).values())
    assert "speech where none is wanted: 766 times" in findings(chatter)[-1]
    assert "silence where it should answer" in findings(silent)[-1]
    assert against_chance(chatter, "decision") == "same"
    overall = chance_levels(chatter)["overall"]
    assert overall.value == 0 < overall.most < 100
    assert silent.why_missing("latency") == "no answer came in or after its slot"


def test_an_open_question_s_chance_is_a_guess_among_the_other_answers(tmp_path):
    table = tmp_path / "open.csv"
    table.write_text("question,answer\nA?,Yes\nB?,yes\nC?,no\nD?,Paris\n")
    result = avdialog.run("qa", "baseline:random", tmp_path / "run", data=table).result
    assert chance_levels(result)["overall"].value == pytest.approx(100 * 2 / 12)


def test_a_failure_that_counts_as_wrong_is_no_missing_item(tmp_path, server):
    server.answer = lambda body: "yes" if number_of(body) else web.Response(status=400)
    avdialog.run("avi", "openai:m", tmp_path / "run", data=questions(tmp_path / "levels", 6))
    for counted, is_marked in ((False, True), (True, False)):
        results = results_of({"run": avdialog.report(tmp_path / "run", failed_as_wrong=counted)})
        page = write_page(results, tmp_path / "page.html").read_text()
        table = write_table(results, tmp_path / "table.md").read_text()
        assert ("*</b>" in page, "\\* |" in table) == (is_marked, is_marked)


def test_a_scorer_that_fails_on_a_guess_costs_the_report_only_its_chance_level(tmp_path):
    class Picky(avdialog.Benchmark):
        name, tasks = "picky", ("count",)

        def question(self, row):
            return avdialog.Question("How many?", "1", guesses=["1", "many"])

        def score(self, task, answer, reply):
            return float(int(reply) == int(answer))

    data = write_items(tmp_path / "data", [{"id": n, "task": "count"} for n in range(6)])
    report = avdialog.run("picky", lambda messages: "1", tmp_path / "run", data=data)
    assert "Overall: 100.0 points" in str(report)
    assert "no chance level: the guesses could not be scored (count/" in str(report)


def test_a_note_s_commands_are_code_and_its_markup_is_text():
    assert with_code("Run `a <b>` on <i>.") == "Run <code>a &lt;b&gt;</code> on &lt;i&gt;."


def skewed_run(folder, model, **settings):
    table = folder / "skewed.csv"
    lines = (f"Q{n}?,w,x,y,z,{'w' if n % 5 < 3 else 'x'}\n" for n in range(60))
    table.write_text("question,A,B,C,D,answer\n" + "".join(lines))
    settings["choices"] = ["A", "B", "C", "D"]
    return avdialog.run("qa", model, folder / "run", data=table, settings=settings)


def test_a_fixed_answer_to_skewed_questions_is_not_taken_for_skill(tmp_path):
    said = findings(skewed_run(tmp_path, lambda messages: "A").result)
    assert said[1] == "Always giving the commonest answer might do as well."


def test_a_run_without_a_breakdown_is_not_said_to_lack_its_replies(tmp_path):
    runs = {}
    for name, settings in (("plain", {}), ("by", {"by": "answer"})):
        (tmp_path / name).mkdir()
        runs[name] = skewed_run(tmp_path / name, "baseline:random", **settings)
    page = write_page(results_of(runs), tmp_path / "page.html").read_text()
    assert "No score: the run has no such breakdown." in page


def test_the_first_sentence_on_an_incomplete_run_says_what_it_leaves_out(tmp_path):
    def model(messages):
        if "Q1" in str(messages):
            raise RuntimeError("down")
        return "A"

    first = findings(skewed_run(tmp_path, model).result)[0]
    assert " on 49 items, " in first
    assert "The run is incomplete: its scores leave out 11 failed or unfinished items" in first


def test_aggregates_on_other_scales_have_a_chance_level_or_a_reason(tmp_path):
    class Count(avdialog.Task):
        def score(self, response):
            error = abs(int(response.text) - response.answer)
            return {"score": not error, "error": error}

    error = avdialog.Metric("error", unit="objects", high=3, higher_is_better=False)

    class Scales(avdialog.Benchmark):
        name = "scales"
        tasks = (Count("seen", metrics=[error]), Count("unseen", metrics=[error]))
        metrics = (
            avdialog.Metric("share", unit="", high=1),
            avdialog.Metric("unseen_error", unit="objects", high=3, higher_is_better=False),
            avdialog.Metric("gap", low=-100),
            avdialog.Metric("stars", low=1, high=5, chance=1, chance_is_bound=True),
        )

        def question(self, row):
            return avdialog.Question("How many?", 1, guesses=list("0123" * (row["task"] == "seen")))

        def aggregates(self, scores):
            return {
                "share": scores["seen"] / 100,
                "unseen_error": scores["unseen.error"],
                "gap": scores["seen"] - scores["unseen"],
                "stars": 1 + scores["unseen"] / 25,
            }

    rows = [{"id": n, "task": task} for n in range(12) for task in ("seen", "unseen")]
    data = write_items(tmp_path / "data", rows)
    report = avdialog.run("scales", lambda messages: "1", tmp_path / "run", data=data)
    levels = chance_levels(report.result)
    assert levels["share"].value == pytest.approx(0.25, abs=0.05)
    assert ("unseen_error" in levels, "gap" in levels) == (False, False)
    assert chance_text(levels["stars"]) == "≥1.0"
    share = f"≈{levels['share'].value:.2f}"
    assert findings(report.result)[0].startswith("Share: 1.00 (95% interval 0.")
    assert findings(report.result)[0].endswith(f"above chance ({share}).")
    assert "0 to 1, higher is better" in str(report)
    page = write_page(results_of({"run": report}), tmp_path / "page.html").read_text()
    assert f'<td class="chance">{share}</td>' in page
    assert "no chance level for Unseen error, Gap, Unseen: the benchmark&#39;s questions" in page
