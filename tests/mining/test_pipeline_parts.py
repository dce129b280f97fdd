"""The parts of mining that need no media: inputs, windows, cuts, answers and the funnel."""

import json
import random
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avdialog.base.paths import bundled_dir
from avdialog.mining.config import merge_settings
from avdialog.mining.contrast import read_tags
from avdialog.mining.dialogue_filter import read_choice, turn_windows
from avdialog.mining.folder import MiningFolder
from avdialog.mining.records import STAGES, Drop, InputEntry, MiningManifest, PipelineSettings
from avdialog.mining.run import count_outcomes
from avdialog.mining.source import read_inputs
from avdialog.mining.state import cut_before
from avdialog.models.client import InvalidAnswerError
from avdialog.runs.journal import Journal, JournalRecord
from support.commands import cli
from support.mined import counts


def turns_of(spans, text="One two three."):
    turns, clock = [], 0.0
    for number, (gap, length) in enumerate(spans):
        start, clock = round(clock + gap, 2), round(clock + gap + length, 2)
        turns.append({"speaker": "AB"[number % 2], "start": start, "end": clock, "text": text})
    return turns


@pytest.mark.parametrize(
    ("name", "text", "flags", "said"),
    [
        ("a.mp4", "x", [], "--until speakers"),
        ("a.mp4", "x", ["--until", "7"], 'unknown stage "7"'),
        ("a.mp4", "x", ["--set", "min_scor=3"], 'did you mean "min_score"'),
        ("a.mp4", "x", ["--set", "min_score=9"], '"min_score"'),
        ("a.mp4", "x", ["--model", "openai:m", "--max-cost", "1"], "prices"),
        ("a.mp4", "x", ["--until", "1", "--out", "."], "is not a mining folder"),
        ("l.csv", "file\na.mp4", [], 'no column "path" or "url"'),
        ("l.csv", "path,url", [], "lists no video"),
        ("l.csv", "path,topic\n,cups", [], 'row 2: it has no "path"'),
        ("l.csv", "path\ngone.mp4", [], 'row 2: "path" is gone.mp4'),
        ("l.csv", "url\nfile:///a.mp4", [], "not an http or https address"),
        ("l.csv", "url\nhttp://me:hunter2@127.0.0.1/a", [], "password or key"),
        ("l.csv", "url\nhttp://127.0.0.1/a?api_key=hunter2", [], "password or key"),
        ("l.csv", "url\nhttp://127.0.0.1/a", ["--until", "1"], "'yt-dlp[default,deno]'"),
        ("t.toml", '[topics]\na = ["b"]', ["--until", "1"], "'yt-dlp[default,deno]'"),
        ("t.toml", "[topics]\na = 1", [], 'the topic "a"'),
        ("t.toml", 'queries = ["x"]\n[topics]\na = ["b"]', [], "has no {topic}"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, monkeypatch, name, text, flags, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("avdialog.mining.download.find_spec", lambda name: None)
    (tmp_path / name).write_text(text)
    done = cli("mine", name, "--out", "out", *flags)
    assert (done.exit_code, said in done.output, "hunter2" in done.output) == (2, True, False)
    assert not list(tmp_path.rglob("*.json*"))


def test_a_folder_gives_its_videos_with_their_rttm_files(tmp_path):
    for name in ("b.MP4", "b.rttm", "sub/a.webm", "notes.txt", "._b.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found = [(entry.name, bool(entry.rttm)) for entry in read_inputs(str(tmp_path)).entries]
    assert found == [("b.MP4", True), ("sub/a.webm", False)]


def test_the_bundled_topic_tree_expands():
    searches = read_inputs(str(bundled_dir("runners") / "topics.toml")).searches
    assert searches[-1][1:] == ("two friends painting a room", 5, "home/repairs/painting a room")


def test_settings_stay_as_the_folder_has_them():
    stored = merge_settings({}, {"languages": "en, de", "min_lead": "2"}).flat()
    again = merge_settings(stored, {"min_score": 3})
    assert (again.transcription.languages, again.pipeline.min_lead) == (("en", "de"), 2)


@given(st.lists(st.integers(0, 200), max_size=60), st.integers(3, 12))
def test_windows_are_bounded_and_offer_each_turn_once(sizes, most):
    found = list(turn_windows(sizes, PipelineSettings(window_turns=most, window_chars=600)))
    assert [index for window in found for index in window[2:]] == list(range(2, len(sizes)))
    assert all(len(w) <= most and sum(sizes[i] for i in w) <= 600 for w in found)


@given(st.lists(st.tuples(st.floats(0, 3), st.floats(0.2, 12)), min_size=3, max_size=24))
def test_a_clip_is_bounded_and_ends_before_its_target(spans):
    turns = turns_of(spans)
    cut = cut_before(turns, len(turns) - 1, 1e4, PipelineSettings(max_clip_s=40))
    assert cut.end < turns[-1]["start"] < cut.target_end
    assert (2 <= len(cut.history) <= 16, cut.length <= 40) == (True, True)
    times = [0, *(turn[edge] for turn in cut.history for edge in ("start", "end")), cut.length]
    assert all(a <= b for a, b in pairwise(times))


@pytest.mark.parametrize(
    ("text", "spans", "reason"),
    [
        ("Oh - yes !", [(1, 1)] * 3, "trivial_reply"),
        ("是红色的。", [(1, 1)] * 3, "trivial_reply"),
        ("它是红色的。", [(1, 200)] * 3, "long_turns"),
        ("It is red.", [(1, 1), (0, 0.05), (0, 1)], "overlap"),
    ],
)
def test_a_turn_that_cannot_be_an_item_is_dropped(text, spans, reason):
    with pytest.raises(Drop, match=reason):
        cut_before(turns_of(spans, text), 2, 1e4, PipelineSettings())


@pytest.mark.parametrize("targets", [[2], [6], [True], ["3"], [3, 4, 5], 3, None])
def test_a_target_that_was_not_offered_is_no_answer(targets):
    said = json.dumps({"reason": "", "verdict": "dialogue", "targets": targets})
    with pytest.raises(InvalidAnswerError):
        read_choice(said, [3, 4, 5], 2, ())


@pytest.mark.parametrize("time", [-1, 3, "1", None, True, float("nan")])
def test_evidence_outside_the_clip_is_no_answer(time):
    said = json.dumps({"iq_tags": ["reasoning"], "evidence": [{"fact": "Two.", "time_s": time}]})
    with pytest.raises(InvalidAnswerError):
        read_tags(said, 2.99)


@settings(max_examples=25)
@given(st.integers())
def test_the_funnel_adds_up_whatever_becomes_of_each_task(seed):
    rng = random.Random(seed)
    entries = [InputEntry(name=f"{n}.mp4", origin="", path=f"{n}.mp4") for n in range(12)]
    mine = MiningFolder(
        Path("absent"), MiningManifest(entries=entries, recipes=dict.fromkeys(STAGES, ""))
    )
    mine.journals = {stage: Journal(None) for stage in mine.journals}

    def result():
        video = rng.randrange(15)
        talks = [turns_of([(n, 1)] * 5, rng.choice(["No.", "It is red."])) for n in (1, 2)]
        return {
            "sha256": str(video),
            "duration": video + 8,
            "pixels": 1,
            "outline": [0],
            "stamp": "",
            "lang": "en",
            "facts": {},
            "targets": rng.sample([2, 3, 4], 2),
            "conversations": [{"turns": turns, "doubts": []} for turns in talks],
        }

    made = {}
    for stage, journal in mine.journals.items():
        tasks = mine.pipeline_state().tasks[stage]
        fates = rng.choices(["ok", "drop", "error", "pending"], [7, 1, 1, 1], k=len(tasks))
        made[stage] = fates.count("error"), fates.count("pending")
        outputs = {"drop": {"drop": "why", "detail": ""}, "error": {"error": "down"}}
        for task, fate in zip(tasks, fates, strict=True):
            status, output = "failed" if fate == "error" else "ok", outputs.get(fate) or result()
            line = JournalRecord(task.job.item.key, task.job.variant, status=status, output=output)
            journal.add([line] * (fate != "pending"))
    pipeline_state = mine.pipeline_state()
    rows = count_outcomes(pipeline_state.outcomes)[:-1]
    assert counts({"stages": rows})["source videos"][0] == 12
    assert rows[-1]["kept"] == len(pipeline_state.passed)
    assert {r["stage"]: (r["error"], r["pending"]) for r in rows[:4] + rows[5:]} == made
