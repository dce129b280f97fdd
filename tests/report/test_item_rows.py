"""The rows of `avdialog.items` for every benchmark, and that they agree with its report."""

import copy
import json
import shutil

import pytest
from aiohttp import web

import avdialog
from avdialog.benchmarks.avi.judges import FenseAssessor
from avdialog.benchmarks.avi.tasks import TASKS
from avdialog.benchmarks.base import DEFINED
from avdialog.benchmarks.dive.tasks import TASKS as DIVE_TASKS
from avdialog.catalog.commands import withhold
from avdialog.runs.journal import JournalRecord
from support.cases import ROOT
from support.commands import model_file
from support.dialogues import LIGHT, LINES, verdict, words_in
from support.graded import graded_run
from support.item_rows import cells, checked_rows
from support.levels import (
    GOLDEN,
    YES_NO,
    questions,
    row,
    rows,
    wav,
    write_levels,
    write_predictions,
)
from support.rated import judge_by, make_run
from support.server import completion, number_of
from support.tables import ANIMALS, animal_rows, scored
from support.timelines import row as stream
from support.timelines import slot, write_rows
from support.turns_on_film import film, turn_row

FIXED = ["run", "key", "task", "group", "variant", "status", "outcome", "score"]
FIXED += ["reply", "parsed", "reference"]
STORED = ROOT / "tests" / "data" / "formats"


@pytest.fixture
def scripted_fense(monkeypatch):
    """A similarity that differs between captions, and is below 0 for some."""

    async def opened(self):
        pass

    async def assess(self, response, steps):
        similarity = len(response.reply.output["text"]) % 10 / 10 - 0.2
        output = {"similarity": similarity, "error_probability": 0.0}
        return JournalRecord(response.item.key, output=output)

    monkeypatch.setattr(FenseAssessor, "open", opened)
    monkeypatch.setattr(FenseAssessor, "assess", assess)


def avi(folder, rules=None, **tasks):
    levels = write_levels(folder / "levels", **{name: t[0] for name, t in tasks.items()})
    said = write_predictions(folder / "said", **{name: t[1] for name, t in tasks.items()})
    return avdialog.score("avi", levels, said, rules=rules, out=folder / "run")


@pytest.mark.parametrize(
    ("rules", "pooled"),
    [("strict", ("AMIC", "VMIC", "AVL")), ("official", ("AMIC", "VMIC", "AVL", "VAR", "AVR"))],
)
def test_avis_tasks_are_the_means_of_their_items(tmp_path, scripted_fense, rules, pooled):
    levels = shutil.copytree(GOLDEN / "levels", tmp_path / "levels")
    said = shutil.copytree(GOLDEN / "predictions" / "messy", tmp_path / "said")
    write_levels(levels, AVC=rows(["A dog barks.", "Rain falls.", "A bell rings."]))
    write_predictions(said, AVC=["A dog barks on.", "It is rain.", "A bell."])
    report = avdialog.score("avi", levels, said, rules=rules)
    assert {name for name, task in report["tasks"].items() if task["score"]} == TASKS.keys()
    found = checked_rows(report, pooled, within=0.002).values()  # the official rules round
    for name, task in report["tasks"].items():
        own = [each for each in found if each["task"] == name]
        assert sum(each["score"] is not None for each in own) == task["scored"], name
        assert sum(each["status"] == "missing" for each in own) == task["missing"], name
    assert all(0 <= e["score"] <= 100 for e in found if e["score"] and e["task"] != "AVC")


def test_avis_answers_are_in_the_form_of_their_references(tmp_path):
    size = {"original_wh": [200, 100]}
    checked = [row("yes", "0", options=YES_NO), row("no", "pre_0", options=YES_NO)]
    box, counts = '{"dog_1": [0.0, 0.0, 0.5, 0.5]}', '{"dog": 2}'
    report = avi(
        tmp_path,
        AMIC=(rows([{"dog": 2}]), [counts]),
        AVL=(rows([{"bbox": {"dog_1": [0, 0, 100, 50]}, **size}]), [box]),
        ASQA=(checked, ["No, wait: **yes**.", "yes"]),
    )
    found, shown = checked_rows(report), "parsed reference score outcome"
    assert cells(found["AMIC/0"], shown) == (counts, counts, 100, "right")
    assert cells(found["AVL/0"], shown) == (box, box, 100, "right")
    assert cells(found["ASQA/0"], shown) == ("yes", "yes", 0, "wrong")
    assert cells(found["ASQA/1"], shown) == ("yes", "no", None, "wrong")


def test_the_reply_is_what_the_rules_scored(tmp_path):
    written = "<think>It could be no.</think>yes"
    avi(tmp_path, AVH=(rows(["yes"], options=YES_NO), [written]))
    reports = (avdialog.report(tmp_path / "run", rules=name) for name in ("strict", "official"))
    strict, official = avdialog.items(reports)
    assert cells(strict, "run reply score") == (str(tmp_path / "run"), "yes", 100)
    assert cells(official, "run reply score") == (f"{tmp_path / 'run'} (2)", written, 0)


def test_failed_items_have_no_score_unless_they_count_as_wrong(tmp_path, server):
    answers = {
        1: completion("Let me see", "length"),
        2: completion(None, "content_filter", refusal="No."),
        3: "Hmm.",
        4: "yes",
    }
    server.answer = lambda body: answers.get(number_of(body)) or web.Response(status=400)
    data, run = questions(tmp_path / "levels", 5), tmp_path / "run"
    found = checked_rows(avdialog.run("avi", "openai:m", run, data=data, repeats=2))
    assert list(found)[:3] == ["ASQA/0", "ASQA/0 repeat=2", "ASQA/1"]
    assert [cells(each, "status outcome score parsed") for each in found.values()][1::2] == [
        ("failed", "failed", None, None),
        ("ok", "cut_off", 0, None),
        ("refused", "refused", 0, None),
        ("ok", "unanswered", 0, None),
        ("ok", "right", 100, "yes"),
    ]
    strict = avdialog.items(run, failed_as_wrong=True)
    assert cells(strict[0], "status score reply") == ("failed", 0, None)
    assert checked_rows(avdialog.report(run, failed_as_wrong=True))["ASQA/0"] == strict[0]


@pytest.mark.parametrize("benchmark", ["avi", "multi", "partner", "dive"])
def test_a_released_run_gives_its_items_without_its_data(benchmark):
    report = avdialog.report(STORED / "release-0.1.0" / benchmark / "run")
    own = [each for each in checked_rows(report).values() if not each["variant"]]
    assert {each["status"] for each in own} >= {"failed", "pending"}
    assert all((each["score"] is None) == (each["status"] != "ok") for each in own)
    assert any(each["reply"] and each["status"] != "ok" for each in own)


def test_multis_choices_and_memory(tmp_path):
    ask = {"task": "emotion_recognition", "lang": "zh", "audio": "q.wav", "question": "How?"}
    ask |= {"options": ["难过", "高兴"], "answer": "难过", "shuffle": False, "difficulty": "hard"}
    probe = {"turn": 3, "distance": 2, "accept": ["Miso"], "reject": ["Luna"]}
    memory = {"task": "memory", "lang": "en", "script": LINES[:3]}
    items = [{"id": name, **ask} for name in "abc"]
    items += [{"id": "m", **memory, "probe": probe}, {"id": "lost", **memory, "probe": probe}]
    items += [{"id": "control", **memory, "probe": probe | {"distance": None}}]
    data = write_rows(tmp_path / "data" / "items.jsonl", *items).parent
    (data / "q.wav").write_bytes(wav())
    said = [{"id": "a", "reply": "A"}, {"id": "b", "reply": "高兴"}]
    said += [{"id": name, "turns": ["Oh.", "So.", "Miso."]} for name in ("m", "control")]
    file = write_rows(tmp_path / "said.jsonl", *said)
    found = checked_rows(avdialog.score("multi", data, file, settings=LIGHT))
    wrong = cells(found["emotion_recognition/b"], "parsed reference lang difficulty distance")
    assert wrong == ("B. 高兴", "A. 难过", "zh", "hard", None)
    shown = "status score reply reference distance"
    assert [cells(found[f"memory/{name}"], shown) for name in ("m", "lost", "control")] == [
        ("ok", 100, "Oh.\nSo.\nMiso.", "Miso", "2"),
        ("missing", 0, None, "Miso", "2"),
        ("ok", None, "Oh.\nSo.\nMiso.", None, "never planted"),
    ]


def test_a_dialogue_has_a_score_once_both_judges_have_rated_it(tmp_path, server):
    server.answer = judge_by(lambda text, name: 5 if "Kind." in text else 1)
    talks, shown = [["Kind.", "Yes."], ["Rude."]], "outcome score reference topic"
    for judge, expected in ((None, ["unscored"] * 2), ("openai:judge", ["high", "low"])):
        run = make_run(tmp_path / expected[0], talks, judge)
        found = checked_rows(avdialog.report(run)).values()
        assert [cells(each, shown) for each in found] == [
            (n, None, None, "daily") for n in expected
        ]
    run = make_run(tmp_path / "spoken", talks, "openai:judge", spoken=True)
    kind, rude = checked_rows(avdialog.report(run)).values()
    assert (kind["reply"], kind["score"] > rude["score"], rude["score"]) == (
        "Kind.\nYes.",
        True,
        20,
    )


@pytest.mark.slow
def test_partners_items_are_scored_as_tasks_of_their_own(tmp_path, server):
    server.answer = lambda body: verdict(body, 2 if "Blue." in words_in(body) else 5)
    two = {"iq_tags": ["recognition", "reasoning"]}
    items = [turn_row(0, twin="a", group_id="a"), turn_row(1, twin="a", group_id="a", **two)]
    items.append(turn_row(2, iq_tags=[], checks=None, evidence=[]))
    data = write_rows(tmp_path / "data" / "items.jsonl", *items).parent
    film(data / "talk.mp4", 2)
    (data / "a.wav").write_bytes(wav())
    texts = enumerate(["Red.", "Blue.", "Red."])
    said = ({"id": f"t{n}", "reply": text, "reply_audio": "a.wav"} for n, text in texts)
    reads = model_file(tmp_path / "reads.toml", "openai:j", takes=[])
    hears = {"prosody_judge": str(model_file(tmp_path / "hears.toml", "openai:k", takes=["audio"]))}
    file = write_rows(data / "said.jsonl", *said)
    report = avdialog.score("partner", data, file, judge=reads, settings=hears)
    found = checked_rows(report, pooled=["next_turn"])
    assert [cells(found[f"next_turn/t{n}"], "outcome score twin iq_tags") for n in range(3)] == [
        ("right", 100, "a", "recognition"),
        ("wrong", 55, "a", '["recognition", "reasoning"]'),
        ("high", 100, None, None),
    ]
    # The real turn has no recording, and so no prosody for a total.
    real = cells(found["next_turn/t0 human"], "reply reference outcome score")
    assert real == ("REAL TURN, red.", "REAL TURN, red.", "right", None)


@pytest.mark.slow
def test_the_context_curve_has_a_row_for_each_length(tmp_path, server):
    def answer(body):
        turns = words_in(body).count("Line")
        return {1: "Blue.", 4: "Red."}.get(turns) or web.Response(status=400)

    server.answer = answer
    data = write_rows(tmp_path / "data" / "items.jsonl", turn_row(0)).parent
    film(data / "talk.mp4", 2)
    model = model_file(tmp_path / "m.toml", takes=[])
    settings = {"input": "transcript", "cliff": "1,2,4", "human": False}
    report = avdialog.run("partner", model, tmp_path / "run", data=data, settings=settings)
    assert [cells(each, "variant outcome score") for each in checked_rows(report).values()] == [
        ("", "right", None),
        ("context=1", "wrong", None),
        ("context=2", "failed", None),
    ]


def test_dives_instances_have_an_f1_of_their_own(tmp_path):
    checks = {"accept": [["blue"]], "reject": ["red"]}
    asks, quiet = [slot(2, 4, checks=checks)], [slot(2, 4, "silent")]
    items = [stream(name, slots=asks, condition="plain") for name in ("right", "late", "lost")]
    items += [stream(name, slots=quiet) for name in ("kept", "broken", "absent")]
    data = write_rows(tmp_path / "data" / "items.jsonl", *items).parent
    starts = {"right": [2.5], "late": [4.5], "kept": [], "broken": [2.5]}
    said = (
        {"id": name, "utterances": [{"start": at, "end": at + 0.5, "text": "Blue."} for at in some]}
        for name, some in starts.items()
    )
    report = avdialog.score("dive", data, write_rows(tmp_path / "said.jsonl", *said))
    found = checked_rows(report, pooled=["VTI"])
    assert [each["score"] for each in found.values()] == pytest.approx([100, 200 / 3, 0, 100, 0, 0])
    assert cells(found["VTI/late"], "reply parsed reference condition") == (
        "4.50 to 5.00 s: Blue.",
        "1 late",
        "2.0 to 4.0 s: speak blue",
        "plain",
    )
    assert [found[f"VTI/{name}"]["reply"] for name in ("kept", "absent")] == ["", None]


def test_one_instance_of_each_of_dives_tasks_has_that_tasks_score(tmp_path):
    slots = [slot(at, at + 2, checks={"accept": [["blue"]], "reject": []}) for at in (1, 6)]
    items = (stream(task, task, slots=slots) for task in DIVE_TASKS)
    data = write_rows(tmp_path / "data" / "items.jsonl", *items).parent
    speech = [{"start": 1.5, "end": 2, "text": "Stop, that is wrong! It is blue."}]
    said = write_rows(
        tmp_path / "said.jsonl", *({"id": t, "utterances": speech} for t in DIVE_TASKS)
    )
    found = checked_rows(avdialog.score("dive", data, said)).values()
    assert [each["score"] for each in found] == pytest.approx([200 / 3] * len(DIVE_TASKS))


def test_turn_takings_tasks_are_the_means_of_their_tested_items(tmp_path):
    events = {"response": [], "pause": [(2, 3)], "interruption": [(8, 11)]}
    events |= {"backchannel": [(8, 8.5)], "side_talk": [(8, 10)]}
    speech = {"short": (5, 6), "stops": (5, 8.6), "long": (5, 12), "early": (2.2, 12)}
    items, said = [], []
    for task, spans in events.items():
        for name, (start, end) in speech.items():
            head = {"id": name, "task": task}
            timed = {"duration": 12, "events": [{"start": a, "end": b} for a, b in spans]}
            items.append({**head, "request": {"start": 1, "end": 4}, **timed})
            said.append({**head, "utterances": [{"start": start, "end": end}]})
    data = write_rows(tmp_path / "data" / "items.jsonl", *items).parent
    file = write_rows(tmp_path / "said.jsonl", *said)
    found = checked_rows(avdialog.score("turn_taking", data, file, out=tmp_path / "run"))
    assert cells(found["interruption/short"], "outcome score") == ("untested", None)
    long = cells(found["interruption/long"], "score reply parsed")
    assert long == (0, "5.00 to 12.00 s: (no words)", "talked on for 4.00 s")
    # The official rules cover only Full-Duplex-Bench's own instances.
    assert set(avdialog.items(tmp_path / "run", rules="official")["score"]) == {None}


@pytest.mark.parametrize(("judge", "scores"), [(None, [None] * 2), ("openai:j", [100, 0])])
def test_open_questions_have_no_score_until_they_are_judged(tmp_path, server, judge, scores):
    server.answer = lambda body: json.dumps({"reason": "So.", "right": "Red." in words_in(body)})
    found = checked_rows(graded_run("qa", tmp_path / "run", 2, judge)).values()
    assert [cells(each, "score reference") for each in found] == [(s, "red") for s in scores]


def test_a_breakdown_that_is_named_like_a_column_takes_another_name(tmp_path):
    by = {"task": lambda n: f"t{n}", "Score": lambda n: n or None, "tags": lambda n: ["x", "y"][:n]}
    data = write_rows(tmp_path / "data" / "q.jsonl", *animal_rows(3, **by))
    report = scored(tmp_path, data, ["A", "A", "?"], settings={"by": "task,Score,tags"})
    found = list(checked_rows(report).values())
    assert list(found[0]) == [*FIXED, "by_task", "by_Score", "tags"]
    assert [cells(each, "task score by_task by_Score tags") for each in found] == [
        ("qa", 100, "t0", None, None),
        ("qa", 0, "t1", "1", "x"),
        ("qa", 0, "t2", "2", '["x", "y"]'),
    ]
    assert cells(found[1], "parsed reference") == (f"A. {ANIMALS[0]}", f"B. {ANIMALS[1]}")


def test_a_benchmark_in_toml_needs_no_file(tmp_path):
    write_rows(tmp_path / "q.jsonl", *animal_rows(3, topic=lambda n: "ab"[n > 0]))
    file = tmp_path / "mine.toml"
    file.write_text('name = "mine"\nsource = "q.jsonl"\nby = "topic"\naggregation = "categories"')
    report = scored(tmp_path, None, ["A", "B", "A"], benchmark=file, out=tmp_path / "run")
    checked_rows(report)
    file.unlink()
    frame = avdialog.items(tmp_path / "run").to_pandas()
    assert frame.groupby("topic").score.mean().mean() == report["summary"]["overall"] == 75


def test_a_benchmark_in_python_is_named_and_its_answers_become_text(tmp_path):
    file = tmp_path / "sums.py"
    file.write_text(
        "import avdialog\n"
        "class Sums(avdialog.Benchmark):\n"
        "    name, tasks = 'sums', ('add',)\n"
        "    def question(self, row): return avdialog.Question('Sum?', row['sum'])\n"
        "    def score(self, task, answer, reply): return len(reply) / 4\n"
    )
    answers = [7, "07", [1, "二"], {"a": None}]
    items = ({"id": n, "task": "add", "sum": each} for n, each in enumerate(answers))
    data = write_rows(tmp_path / "data" / "items.jsonl", *items)
    run = tmp_path / "run"
    checked_rows(scored(tmp_path, data.parent, ["a", "ab", "abc", ""], benchmark=file, out=run))
    found = avdialog.items(run, benchmark=file)
    assert list(found["reference"]) == ["7", "07", '[1, "二"]', '{"a": null}']
    assert list(found["score"]) == [25, 50, 75, 0]
    DEFINED.clear()  # as in another process
    with pytest.raises(avdialog.InputError, match="--benchmark"):
        avdialog.items(run)


@pytest.mark.slow
def test_withheld_answers_leave_no_reference_and_no_category(tmp_path):
    withhold(STORED / "dataset-1", tmp_path / "copy")
    report = avdialog.run("avi", "baseline:random", tmp_path / "run", data=tmp_path / "copy")
    for each in checked_rows(report).values():
        assert (list(each), bool(each["reply"])) == (FIXED, True)
        assert cells(each, "outcome score parsed reference") == ("unscored", None, None, None)


def test_runs_of_several_benchmarks_share_one_schema():
    folders = sorted(STORED.glob("release-0.1.0/*/run")) + sorted(STORED.glob("*run-1"))
    found = avdialog.items(folders)
    assert found.column_names[: len(FIXED)] == FIXED
    assert {name for name, kind in found.features.items() if kind.dtype != "string"} == {"score"}
    assert list(dict.fromkeys(found["run"])) == list(map(str, folders))
    assert avdialog.items(*folders).to_list() == found.to_list()
    none = avdialog.items([])
    assert (len(none), none.features) == (0, {name: found.features[name] for name in FIXED})


def test_what_is_no_run_is_refused(tmp_path):
    report = avdialog.report(STORED / "run-1")
    for given, options, cause in (
        (copy.copy(report), {}, "has no items"),
        (report, {"rules": "official"}, "scored already"),
        (tmp_path, {}, "not a run"),
        (None, {}, "is no run"),
    ):
        with pytest.raises(avdialog.InputError, match=cause):
            avdialog.items(given, **options)
