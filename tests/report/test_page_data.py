"""What the page says of each item, and where it leaves the media."""

import json
import re
import shutil
from collections import Counter
from statistics import fmean

import pytest
from aiohttp import web

import avdialog
from avdialog.base.paths import cache_dir
from avdialog.catalog.build import build
from avdialog.catalog.commands import withhold
from avdialog.reports.export import write_page
from avdialog.reports.html.items import MAX_CHARS
from avdialog.reports.html.replies import error_pattern
from support.dialogues import LIGHT, counted, dialogue, write_items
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
from support.pages import data_of, path_of, rows_of
from support.rated import judge_by, make_run
from support.server import completion, number_of

SIZE = {"original_wh": [200, 100]}


def page_of(run, name="page.html", data=None, **options):
    return write_page({str(run): avdialog.report(run, **options).result}, run.parent / name, data)


def scored(folder, **tasks):
    """An imported run of AVI, from each task's rows and replies."""
    levels = write_levels(folder / "levels", **{name: t[0] for name, t in tasks.items()})
    said = write_predictions(folder / "said", **{name: t[1] for name, t in tasks.items()})
    avdialog.score("avi", levels, said, out=folder / "run")
    return folder / "run"


@pytest.mark.parametrize("rules", ["strict", "official"])
def test_the_items_add_up_to_the_scores(tmp_path, rules):
    predictions = GOLDEN / "predictions" / "messy"
    report = avdialog.score(
        "avi", GOLDEN / "levels", predictions, out=tmp_path / "run", rules=rules
    )
    found = rows_of(
        write_page({str(tmp_path / "run"): report.result}, tmp_path / "page.html")
    ).values()
    assert len(found) == sum(task["items"] for task in report["tasks"].values())
    for task in ("AVM", "AVH", "VAH", "AVQA", "AVLG", "ASQA", "VSQA", "AVSQA"):
        own = [each for each in found if each["question"]["task"] == task]
        mean = fmean(each["score"] for each in own if "score" in each)
        assert mean == pytest.approx(report["tasks"][task]["score"], abs=0.01), task
        assert sum(e["outcome"] == "missing" for e in own) == report["tasks"][task]["missing"]
    for each in (each for each in found if each["question"]["task"] in ("AVH", "VAH")):
        if each["outcome"] == "right":
            assert each["answer"].lower() == each["question"]["truth"].lower()
    assert {"right", "partly", "wrong", "unanswered", "missing"} <= {e["outcome"] for e in found}


def test_answers_are_read_as_they_are_scored(tmp_path):
    checked = [row("yes", "0", options=YES_NO), row("no", "pre_0", options=YES_NO)]
    box = {"bbox": {"dog_1": [0, 0, 100, 50]}, **SIZE}
    odd = ["{'dog_1': [0, 0, 500, 500]}", "{'dog_1': ['nan', 0, 1, 1], (1, 2): 1e999}", "x" * 10**5]
    run = scored(
        tmp_path, ASQA=(checked, ["No, wait: **yes**.", "yes"]), AVL=(rows([box] * 3), odd)
    )
    found = rows_of(page_of(run))
    formal, check = found["ASQA/0"], found["ASQA/1"]
    assert (formal["answer"], formal["score"], check["outcome"]) == ("yes", 0, "wrong")
    assert "its check" in formal["remarks"][0]
    assert (found["AVL/0"]["outcome"], found["AVL/0"]["marks"][0][2]) == ("right", [0, 0, 0.5, 0.5])
    assert (found["AVL/1"]["outcome"], "marks" in found["AVL/1"]) == ("unanswered", False)
    assert found["AVL/2"]["text"][MAX_CHARS:].startswith("\n[80,000 more characters")


def test_chance_levels_are_measured_on_the_runs_items_or_absent(tmp_path):
    tasks = {"AVH": (rows(["yes", "no"], options=YES_NO), ["yes", "yes"])}
    tasks["AVQA"] = rows(["7"], text="How many?"), ["7"]  # which no guess reaches
    levels = write_levels(
        tmp_path / "levels", AVC=rows(["A dog."]), **{n: t[0] for n, t in tasks.items()}
    )
    report = avdialog.run(
        "avi", "baseline:random", tmp_path / "run", data=levels, settings={"embedding": "none"}
    )
    made = report.result
    chance_levels = made.benchmark.chance_levels(made.inputs)
    assert {name: level.value for name, level in chance_levels.items()} == {
        "AVH": pytest.approx(50, abs=5),
        "AVQA": 0,
    }
    assert chance_levels == made.benchmark.chance_levels(made.inputs)
    assert f"No score: {made.why_missing('AVC')}." in page_of(tmp_path / "run").read_text()


def test_failures_are_grouped_and_trials_kept_apart(tmp_path, server):
    answers = {
        3: completion("Let me see", "length"),
        4: completion(None, "content_filter", refusal="No."),
        5: "Hmm.",
        6: "yes",
    }

    def answer(body):
        number = number_of(body)
        return counted(answers.get(number) or web.Response(status=400, text=f"bad req_{number}"))

    server.answer = answer
    model = tmp_path / "m.toml"
    model.write_text('model = "openai:m"\n[prices]\ninput = 2\noutput = 0\n')
    data = questions(tmp_path / "levels", 7)
    avdialog.run("avi", model, tmp_path / "run", data=data, repeats=2, concurrency=1)
    page = page_of(tmp_path / "run")
    found, (run,) = rows_of(page), data_of(page)["runs"]
    outcomes = ["failed"] * 3 + ["cut_off", "refused", "unanswered", "right"]
    for trial in ("", " repeat=2"):
        assert [found[f"ASQA/{n}{trial}"]["outcome"] for n in range(7)] == outcomes
    causes = Counter(run["causes"][n] for each in found.values() for n in each.get("causes", ()))
    assert causes.most_common(1) == [("Request failed: HTTP 400: bad …", 6)]
    assert (len(causes), "score" in found["ASQA/0"]) == (4, False)
    assert "is incomplete: 6 failed" in page.read_text()
    assert "<td>40,000</td>" in page.read_text()
    assert "0.0800" in page.read_text()

    page = page_of(tmp_path / "run", failed_as_wrong=True)
    assert ("is incomplete" in page.read_text(), rows_of(page)["ASQA/0"]["score"]) == (False, 0)


@pytest.mark.parametrize(
    "messages",
    [
        ("turn 1: HTTP 429: try again in 1.5s", "turn 7: HTTP 429: try again in 20s"),
        ("a/b c.mp4: no such file. Restore it.", "d.wav: no such file. Restore it."),
        ('acoustic, turn-1: "tone" has no reason', 'acoustic, turn-2: "pace" has no reason'),
    ],
)
def test_messages_of_one_cause_have_one_pattern(messages):
    first, second = map(error_pattern, messages)
    assert first == second != error_pattern("HTTP 500: try again in 20s")


def test_a_dialogue_has_its_turns_and_the_judges_reasons(tmp_path, server):
    server.answer = judge_by(lambda text, name: 5 if "Kind." in text else 1)
    run = make_run(tmp_path / "run", [["Kind.", "Yes."], ["Rude."]], "openai:judge")
    kind, rude = rows_of(page_of(run)).values()
    assert [turn["reply"] for turn in kind["turns"]] == ["Kind.", "Yes."]
    assert (kind["outcome"], rude["outcome"]) == ("high", "low")
    assert rude["verdicts"][0]["lines"][0] == ["noticing", "1 of 5", "Judge's own."]


@pytest.fixture
def heard(tmp_path):
    """MULTI's layout with a question and a dialogue, whose sounds are the data's own."""
    ask = {"id": "q", "task": "emotion_inference", "lang": "en", "audio": "a b#.wav"}
    ask |= {"question": "Why?", "options": ["joy", "fear", "rage", "calm"], "answer": "joy"}
    talk = dialogue(0, script=[{"text": "Hello.", "audio": "a b#.wav"}], speech="recorded")
    data = write_items(tmp_path / "data", [ask, talk])
    (data / "a b#.wav").write_bytes(wav())
    return data


def play(data, server):
    server.answer = counted("B")
    run = data.parent / "run"
    shutil.rmtree(run, ignore_errors=True)
    avdialog.run("multi", "openai:m", run, data=data, settings=LIGHT)
    return run


def test_media_is_copied_only_if_it_may_be_redistributed(heard, server, tmp_path):
    def urls():
        page = page_of(play(heard, server), "out/page.html")
        ask, talk = rows_of(page).values()
        assert (ask["answer"][:3], ask["question"]["truth"][3:]) == ("B. ", "joy")
        assert "base64" not in page.read_text()
        return ask["question"]["media"][0]["url"], talk["turns"][0]["heard"]["url"]

    terms = {"licence": "cc0-1.0", "redistributable": True}
    (heard / "source.json").write_text(json.dumps(terms))
    assert all((tmp_path / "out" / url).read_bytes() == wav() for url in urls())

    (heard / "source.json").unlink()
    own, recorded = map(path_of, urls())
    assert (own, recorded.is_relative_to(tmp_path / "run")) == (heard / "a b#.wav", True)
    assert [path.name for path in (tmp_path / "out").rglob("*.*")] == ["page.html"]


@pytest.mark.slow
def test_restricted_parquet_is_unpacked_to_the_cache_and_withheld_answers_stay_so(tmp_path):
    build("avi_bench", tmp_path / "built", source=questions(tmp_path / "levels", 2))
    withhold(tmp_path / "built", tmp_path / "copy")
    avdialog.run("avi", "baseline:random", tmp_path / "run", data=tmp_path / "copy")
    page = page_of(tmp_path / "run")
    first = rows_of(page)["ASQA/0"]
    path = path_of(first["question"]["media"][0]["url"])
    assert (path.parent, path.read_bytes()) == (cache_dir() / "pages", wav())
    assert (str(path.parent) in page.read_text(), (tmp_path / "page_files").exists()) == (1, 0)
    assert (first["outcome"], first["question"]["withheld"]) == ("unscored", True)
    assert (first["text"] in ("yes", "no"), "truth" in first["question"]) == (True, False)
    assert not re.search(r'<circle|<rect class="chance-band"', page.read_text())


def test_moved_data_and_lost_files_are_named(heard, server, tmp_path):
    run = play(heard, server)
    moved = heard.rename(tmp_path / "moved")
    page = page_of(run)
    ask = rows_of(page)["emotion_inference/q"]
    assert (ask["question"]["media"], "Why?" in ask["prompt"]["user"]) == ([], True)
    assert "--data" in data_of(page)["runs"][0]["cautions"][0]

    (moved / "a b#.wav").unlink()
    ask = rows_of(page_of(run, data=moved))["emotion_inference/q"]
    assert "no such file" in ask["question"]["media"][0]["problem"]


def test_prompts_that_have_changed_are_not_passed_off_as_the_runs(heard, server):
    manifest = play(heard, server) / "manifest.json"
    stored = json.loads(manifest.read_text())
    stored["prompts"]["digest"] = "0" * 16
    manifest.write_text(json.dumps(stored))
    page = page_of(manifest.parent)
    assert [each["prompt"] for each in rows_of(page).values()] == [None, None]
    assert "changed since the run" in page.read_text()


def test_a_choice_in_speech_alone_is_no_missing_reply(heard, tmp_path):
    said = tmp_path / "said.jsonl"
    (tmp_path / "b.wav").write_bytes(wav())
    said.write_text(json.dumps({"id": "q", "task": "emotion_inference", "reply_audio": "b.wav"}))
    avdialog.score("multi", heard, said, out=tmp_path / "run", settings=LIGHT)
    ask, talk = rows_of(page_of(tmp_path / "run")).values()
    assert (ask["outcome"], talk["outcome"]) == ("unscored", "missing")
    assert path_of(ask["speech"]["url"]).read_bytes() == wav()
