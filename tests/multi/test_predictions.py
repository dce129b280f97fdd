"""`avdialog score multi`: replies that were made elsewhere."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.benchmarks.multi.data import predictions
from avdialog.benchmarks.multi.data.rows import read_layout, to_item
from avdialog.benchmarks.multi.tasks import TASKS
from avdialog.benchmarks.registry import make_benchmark
from avdialog.metrics.predictions import as_given
from support.commands import cli
from support.dialogues import LIGHT, LINES, dialogue, sounds_in, tone, words_in, write_items

FEELING = "emotion_recognition"
PROBE = {"turn": 3, "distance": 2, "accept": ["Miso"], "reject": ["Luna"]}
MEMORY = {"id": "m", "task": "memory", "lang": "en", "script": LINES[:3], "probe": PROBE}
QUESTION = {"task": FEELING, "lang": "en", "audio": "q.wav", "question": "How?", "shuffle": False}
QUESTION |= {"options": ["sad", "happy"], "answer": "sad"}
QUESTIONS = [{**QUESTION, "id": name} for name in ("0", "1", "007", "x")]
ROWS = [*QUESTIONS, {**QUESTION, "id": "x", "task": "style_inference"}]
ROWS += [dialogue(0, 2), dialogue(1, 2), MEMORY]
SPOKEN = {"reply": "Oh dear.", "reply_audio": "a.wav"}


@pytest.fixture
def data(tmp_path):
    (write_items(tmp_path / "data", ROWS) / "q.wav").write_bytes(tone())
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "a.wav").write_bytes(tone(330))
    return tmp_path / "data"


@pytest.fixture
def write(data, tmp_path):
    def write(rows):
        path = tmp_path / "mine" / "predictions.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture
def read(data, write):
    def read(*rows, tasks=TASKS):
        found = predictions.read_predictions(write(rows), read_layout(data, tasks))
        return {line.key: line.output for line in found.records}

    return read


@pytest.fixture
def score(data, write):
    def score(rows, tasks, settings=LIGHT, **options):
        return avdialog.score("multi", data, write(rows), tasks=tasks, settings=settings, **options)

    return score


def test_a_json_list_with_numbers_for_ids_and_missing_rows(data, tmp_path):
    rows = [{"id": 0, "reply": "A"}, {"id": 1.0, "reply": None}, {"id": 7, "reply": "Hm."}]
    (tmp_path / "list.json").write_text(json.dumps(rows, indent=1))
    options = ["--data", data, "--predictions", tmp_path / "list.json", "--tasks", FEELING]
    done = cli("score", "multi", *options, "--json")
    task = json.loads(done.stdout)["tasks"][FEELING]
    assert (done.exit_code, task["score"], task["missing"], task["unanswered"]) == (0, 25, 2, 1)


def test_rows_of_tasks_that_are_not_scored_are_passed_over(read):
    rows = [{"key": "dialogue/d0", "turns": 5}, {"id": "x", "task": "Style inference"}]
    assert read(*rows, {"id": "x", "reply": "A"}, tasks=[FEELING]) == {
        f"{FEELING}/x": {"text": "A"}
    }


def test_the_questions_sound_is_never_taken_for_the_reply(read):
    copied, own = {**QUESTIONS[0], "reply": ""}, {"id": "1", "audio": "a.wav"}
    assert [("audio" in output) for output in read(copied, own).values()] == [False, True]


def test_a_spoken_choice_is_transcribed_or_else_has_no_score(score, monkeypatch):
    async def nothing():
        pass

    async def transcribe(sound, lang):
        return "She sounds sad."

    rows = [{"id": "0", "reply_audio": "a.wav"}, {"id": "1", "reply": "B", "reply_audio": "a.wav"}]
    unheard = score(rows, FEELING)["tasks"][FEELING]
    assert (unheard["score"], "speech alone" in unheard["reason"]) == (None, True)
    ear = SimpleNamespace(concurrency=1, check=nothing, close=nothing, transcribe=transcribe)
    monkeypatch.setattr("avdialog.judging.speech.open_recogniser", lambda settings: ear)
    heard = score(rows, FEELING, {})["tasks"][FEELING]
    assert (heard["score"], heard["transcribed"], heard["missing"]) == (25, 1, 2)


def test_text_dialogues_have_no_acoustic_score_and_a_missing_one_is_lowest(score, cast):
    own = {"user": "I won!", "emotion": "joy", "reply": "Well done."}
    rows = [{"id": "d0", "turns": ["Oh dear.", own]}, {"id": "m", "turns": [SPOKEN] * 3}]
    for _ in range(2):
        task = score(rows, "dialogue,memory", judge="openai:judge")["tasks"]["dialogue"]
    assert (task["score"], task["parts"], task["missing"]) == (None, {"text": 50}, 1)
    assert task["notes"] == ["the user's lines are not the script's (1 of 2)"]
    (asked,) = cast.asked("judge")  # once, though there is no --out
    assert all(f'"{text}"' in words_in(asked) for text in (LINES[0], "sad", "I won!", "happy"))


def test_spoken_dialogues_become_a_run_that_stands_alone(score, cast, tmp_path):
    first = {**SPOKEN, "user_audio": str(tmp_path / "mine" / "a.wav")}
    rows = [{"id": "d0", "turns": [first, SPOKEN]}, {"id": "d1", "turns": [SPOKEN, "Unspoken."]}]
    report = score(rows, "dialogue", judge="openai:judge", out=tmp_path / "run")
    task = report["tasks"]["dialogue"]
    assert (task["score"], task["parts"]) == (72.5, {"text": 80, "acoustic": 65})
    assert "no reply audio" in task["notes"][0]
    assert sorted(len(sounds_in(body)) for body in cast.asked("judge")) == [0, 0, 1, 1, 2]
    with pytest.raises(avdialog.InputError, match="the predictions differ, first at dialogue/d1"):
        score([rows[0], {"id": "d1", "turns": [SPOKEN]}], "dialogue", out=tmp_path / "run")
    (tmp_path / "mine" / "a.wav").unlink()
    assert avdialog.report(tmp_path / "run")["tasks"] == report["tasks"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"turns": ["Luna?", "", "Miso."]}, (100, 0)),
        ({"reply": "Miso."}, (100, 0)),
        ({"turns": ["Miso.", "Miso.", "No idea."]}, (0, 0)),
        ({"turns": None}, (0, 1)),
    ],
)
def test_memory_takes_all_replies_or_the_answer(score, fields, expected):
    report = score([{"id": "m", **fields}, {"id": "0", "reply": "A"}], f"memory,{FEELING}")
    assert (report["tasks"]["memory"]["score"], report["tasks"]["memory"]["missing"]) == expected


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A", 'not an object with an "id"'),
        ({"key": f"{FEELING}/0", "reply": "B"}, "has a reply in row 1 already"),
        ({"id": "7", "reply": "A"}, 'no item has the id "7"'),
        ({"id": "x", "reply": "A"}, f"fits {FEELING}/x and style_inference/x"),
        ({"id": "1", "task": "dialog", "reply": "A"}, 'did you mean "dialogue"'),
        ({"id": "1", "output": "A"}, 'no "reply"'),
        ({"id": "1", "reply": "", "reply_audo": "a.wav"}, 'did you mean "reply_audio"'),
        ({"id": "1", "reply_audio": "b.wav"}, "b.wav: no such file"),
        pytest.param(
            {"id": "1", "reply_audio": "predictions.jsonl"},
            "predictions.jsonl: ",
            marks=pytest.mark.slow,
        ),
        ({"id": "1", "reply_audio": "../data/q.wav"}, "outside the folder of the predictions"),
        ({"id": "1", "reply_audio": [0.1]}, "not a path"),
        ({"id": "d0", "reply": "Hello."}, "not a list of 1 to 10"),
        ({"id": "d0", "turns": ["Hello."] * 3}, "turn 3 is not in the script"),
        ({"id": "d0", "turns": [{"user": "Hi."}]}, 'turn 1 has no "reply"'),
        ({"id": "d0", "turns": [{"reply": "", "audio": "a.wav"}]}, 'say "reply_audio"'),
        ({"id": "m", "turns": ["Miso."]}, "the question is at turn 3"),
    ],
)
def test_a_bad_row_is_named(read, row, cause):
    with pytest.raises(avdialog.InputError, match=rf"(?s)predictions.jsonl, row 2: .*{cause}"):
        read({"id": "0", "reply": "A"}, row)


NAMES = st.sampled_from(["reply", "turns", "user", "emotion", "reply_audio", "audio"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["", "A", "\ud800", "~nobody-x/a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.slow
@given(st.sampled_from([to_item(row) for row in ROWS[-3:] + ROWS[:1]]), VALUES)
def test_any_prediction_is_read_or_refused(item, value):
    try:
        given = as_given(make_benchmark("multi").get_task(item.task), value, "prediction 0")
        lines = predictions.read_metric_predictions([(item, given)]).records
    except avdialog.InputError as error:
        lines = None
        problem = error.problem
    assert problem.startswith("prediction 0: ") if lines is None else len(lines) <= 1


@pytest.mark.slow
def test_the_owner_of_the_answers_scores_a_run_on_the_withheld_copy(data, write, cast, tmp_path):
    blind, run = tmp_path / "blind", tmp_path / "run"
    assert cli("data", "withhold", data, "--out", blind).exit_code == 0
    with pytest.raises(avdialog.InputError, match="score with the full copy"):
        avdialog.score("multi", blind, write([{"id": "0", "reply": "A"}]))
    cast.model = lambda body: "Miso is sad."
    unscored = avdialog.run("multi", "openai:model", run, data=blind, settings=cast.settings)
    assert all("withheld" in task["reason"] for task in unscored["tasks"].values())
    asked = len(cast.asked("model"))
    tasks = avdialog.run(
        "multi", "openai:model", run, data=data, judge="openai:judge", settings=cast.settings
    )["tasks"]
    assert (tasks[FEELING]["score"], tasks["memory"]["score"]) == (100, 100)
    assert (tasks["dialogue"]["parts"], len(cast.asked("model"))) == ({"text": 80}, asked)
