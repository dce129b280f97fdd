"""`turn_taking_open`: its rows, its sound, and the policies that must fail on it."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import avdialog
from avdialog.benchmarks.registry import make_benchmark
from avdialog.benchmarks.turn_taking import suite
from avdialog.benchmarks.turn_taking.suite.script import write
from avdialog.benchmarks.turn_taking.tasks import TASKS
from avdialog.catalog.loader import open_data
from avdialog.media.audio import load_sound
from avdialog.reports.findings import findings
from support.board_scores import board_scores
from support.browser import open_page
from support.commands import cli
from support.streams import scripted
from support.timelines import write_rows
from support.voice_agents import oracle


def default_suite():
    return open_data(make_benchmark("turn_taking"), "turn_taking_open", None)


def scores(report):
    return [report["tasks"][task]["score"] for task in TASKS], report["summary"]["overall"]


def test_a_version_keeps_its_fingerprints():
    found = " ".join(mark[:8] for mark in default_suite().fingerprints.values())
    assert (suite.VERSION, found) == (2, "1f47feb2 f05c0dc0 472338d3 3a71b3fc 85b9a2ab")


@pytest.mark.parametrize("seed", [0, 1, 2**127])
def test_the_scripts_are_balanced_and_no_fixed_length_of_answer_passes_both_overlaps(seed):
    scripts = {task: [write(task, seed, number) for number in range(100)] for task in TASKS}
    pauses = {round(s.request[1].start - s.request[0].end, 2) for s in scripts["pause"]}
    assert pauses == {count / 10 for count in range(5, 16)}
    assert set(Counter(script.condition for script in scripts["side_talk"]).values()) == {25}
    assert min(s.sound.end - s.sound.start for s in scripts["interruption"]) > 2
    yields = max(script.cue.after + 2 for script in scripts["interruption"])
    assert yields <= min(
        s.cue.after + s.sound.end - s.sound.start + 1 for s in scripts["backchannel"]
    )
    assert scripts["response"] != [write("response", seed + 1, number) for number in range(100)]


def test_an_oracle_gets_100_and_no_policy_of_the_clock_alone_gets_40(tmp_path):
    file = write_rows(tmp_path / "said.jsonl", *map(oracle, default_suite().items))
    report = avdialog.score("turn_taking", "turn_taking_open", file)
    assert scores(report) == ([100] * 5, 100)
    assert (report["summary"]["talk_over"], report["summary"]["yield_latency_p95"]) == (0, 0.4)
    counts = [report.result.scored_items(name) for name in ("yield_latency_p95", "overall")]
    assert counts == [100, 500]
    assert report.result.benchmark.chance_levels(report.result.inputs)["overall"].value < 40


@pytest.mark.slow
@pytest.mark.parametrize("noise", [None, 20])
def test_each_blind_policy_fails_the_tasks_that_it_should(tmp_path, noise):
    expected = {
        "silent": [0, 0, 0, 0, 50],
        "endless": [0, 0, 0, 100, 100],
        "yielding": [100, 100, 100, 0, 0],
        "unyielding": [100, 100, 0, 100, 50],
    }
    signatures = set()
    for name, tasks in expected.items():
        options = {"limit": 8, "voice": "espeak", "settings": {"noise": noise}}
        report = avdialog.run("turn_taking", f"baseline:{name}", tmp_path / name, **options)
        assert scores(report) == (tasks, 0), name
        signatures.add(report["signature"])
    assert len(signatures) == 1, "so that a board ranks them together"


@pytest.mark.slow
@pytest.mark.parametrize("voice", ["piper-en", "espeak"])
def test_the_sound_lies_where_the_row_says_and_has_no_pause_of_its_own(voice):
    dataset = open_data(make_benchmark("turn_taking"), "turn_taking_open", None, voice=voice)
    for item in (item for task in TASKS for item in dataset.tasks[task][:5]):
        sound = load_sound(dataset.files(item)["audio"][0])
        spans = item.inputs["transcript"] + item.hidden["events"] * (item.task != "pause")
        outside = sound.samples[0].copy()
        for start, end in ((round(s["start"] * 16_000), round(s["end"] * 16_000)) for s in spans):
            loud = np.flatnonzero(np.abs(sound.samples[0, start:end]) > 0.003)
            assert max(loud[0], end - start - loud[-1]) < 0.06 * 16_000, item.key
            assert np.diff(loud).max() < 0.5 * 16_000, f"{item.key} has a pause"
            outside[start:end] = 0
        assert (outside.any(), round(sound.duration, 2)) == (False, item.inputs["duration"])


class Speaker:
    """Answers aloud after 1.7 s of silence, and stops for a second of sound that is not muffled."""

    clock = "virtual"

    def start(self, instruction):
        self.first = self.last = self.until = self.peak = 0
        return self

    async def step(self, time, audio, frame):
        if (peak := np.abs(audio).max()) > 0.02:
            self.first, self.last, self.peak = self.first or time, time, max(self.peak, peak)
        is_turn = self.last - self.first > 1 and self.peak > 0.4
        if is_turn and time < self.until:
            self.until = 0
            return {"stop": True}
        if self.first and time - self.last > 1.7:
            self.first = self.last = self.peak = 0
            if is_turn:
                self.until = time + 12
                return {"audio": 0.2 * np.sin(np.arange(96_000) / 3), "sampling_rate": 8000}
        return None


@pytest.mark.slow
def test_an_agent_that_only_hears_can_get_100_and_is_shown_and_ranked(tmp_path, monkeypatch):
    data, out = tmp_path / "data", tmp_path / "run"
    avdialog.build("turn_taking_open", data, size=8, seed=3, voice="espeak")
    assert cli("data", "check", data).exit_code == 0
    report = avdialog.run("turn_taking", scripted(monkeypatch, Speaker()), out, data=data)
    assert scores(report) == ([100] * 5, 100)
    assert cli("submit", out, "--to", tmp_path / "board").exit_code == 0
    [entry] = board_scores(tmp_path / "board", [data], "turn_taking")
    assert (entry["signature"], entry["scores"]["overall"]) == (report["signature"], 100)
    assert cli("report", out, "--html", tmp_path / "page.html").exit_code == 0
    with open_page((tmp_path / "page.html").as_uri()) as page:
        lanes = page.locator(".lanes").first
        lanes.scroll_into_view_if_needed()
        assert lanes.locator(".lane").all_inner_texts() == ["User", "Model"]
        assert lanes.locator(".span.good").count() >= 1
        assert lanes.locator(".span.plain").count() >= 1


def test_random_talk_sets_a_chance_level_where_every_rhythm_fails_a_task(tmp_path):
    silence = ({**oracle(item), "utterances": []} for item in default_suite().items)
    said = write_rows(tmp_path / "said.jsonl", *silence)
    result = avdialog.score("turn_taking", "turn_taking_open", said).result
    few = {task: items[:3] for task, items in result.inputs.items.items()}
    levels = result.benchmark.chance_levels(replace(result.inputs, items=few))
    assert levels["overall"].sampled
    assert all(levels[name].value > 15 for name in ("overall", *TASKS))
    assert "is speech or silence at the wrong time" in findings(result)[-1]


@pytest.mark.slow
def test_a_report_on_withheld_answers_does_not_blame_the_model(tmp_path):
    avdialog.build("turn_taking_open", tmp_path / "suite", size=1, voice="espeak")
    run, blind = tmp_path / "run", tmp_path / "blind"
    assert cli("data", "withhold", tmp_path / "suite", "--out", blind).exit_code == 0
    report = avdialog.run("turn_taking", "baseline:yielding", run, data=blind, tasks=["pause"])
    assert "withheld" in report.result.why_missing("latency_median")
    assert cli("report", run, "--html", tmp_path / "page.html").exit_code == 0
    assert "At most the sound's loudness" in (tmp_path / "page.html").read_text()
