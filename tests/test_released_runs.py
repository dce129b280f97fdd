"""Runs and submissions that release 0.1.0 (commit dc01b58) wrote. Never regenerate them.

Each run has four items: one is finished, one lacks a verdict, one failed, and one has no reply yet.
The only edit is to the manifest's data location, which was an absolute path. `reported.json` has
the release's own figures: for the run as `stored`, once `resumed` against the replies of `answers`
below, and for the submission on the `board`.
"""

import json
import re
import shutil
from collections import Counter

import pytest
from aiohttp import web

import avdialog
from support.board_scores import board_scores
from support.cases import ROOT
from support.commands import journal
from support.dialogues import LIGHT, LINES, counted, criteria_in, spoken, tone, verdict, words_in

SAMPLES = ROOT / "tests" / "data" / "formats" / "release-0.1.0"
OPTIONS = {
    "avi": {},
    "multi": {"user": "openai:user", "settings": {**LIGHT, "voice": "openai:tts", "turns": 2}},
    "partner": {"settings": {"recogniser": "none"}},
    "dive": {"settings": {"recogniser": "none", "tick": 2}},
}
#: The requests that each run still needs, by the name of the model that they go to.
REQUESTS = {
    "avi": {"model": 2, "judge": 3},
    "multi": {"model": 3, "user": 2, "tts": 1, "judge": 7},
    "partner": {"model": 2, "judge": 7},
    "dive": {"model": 3, "judge": 3},
}
#: The steps that each run lacks, by journal and item.
MISSING = {
    "avi": {
        "replies": {"2": "final", "3": "final"},
        "rewrite": {"1": "final", "2": "final", "3": "final"},
    },
    "multi": {
        "replies": {
            "d1": "reply-2 final",
            "d3": "reply-1 user-2 emotion-2 voice-bill voice-2 reply-2 final",
        },
        "text": {"d1": "whole final", "d3": "whole final"},
        "acoustic": {
            "d1": "turn-1 turn-2 final",
            "d2": "turn-2 final",
            "d3": "turn-1 turn-2 final",
        },
    },
    "partner": {
        "replies": dict.fromkeys(["p0", "p3"], "reply final"),
        "content": dict.fromkeys(["p0", "p2", "p3", "p3 human"], "reply final"),
        "prosody": dict.fromkeys(["p0", "p3", "p3 human"], "reply final"),
    },
    "dive": {
        "replies": {"i2": "tick-2 final", "i3": "tick-1 tick-2 final"},
        "quality": dict.fromkeys(["i1", "i2", "i3"], "slot-1 final"),
    },
}


def answers(server):
    """Answer as every party. Replies differ, so that no verdict comes from the cache."""

    def answer(body):
        model = body["model"]
        number = sum(each["model"] == model for each in server.bodies)
        if model == "tts":
            return web.Response(body=tone(400 + 10 * number))
        prompt = words_in(body)
        if model == "user" and '{"emotion": "..."}' in prompt:
            return counted('{"emotion": "sad"}')
        if model == "user":
            return counted(json.dumps({"text": LINES[1], "state": "continue"}))
        if model == "judge" and criteria_in(body):
            return counted(verdict(body, 2))
        if model == "judge":
            return counted('{"reason": "So.", "right": false}' if '"right"' in prompt else "no")
        text = f"Blue, take {number}."
        return spoken(text, tone(700 + 10 * number)) if "audio" in body else counted(text)

    return answer


def reported(benchmark, stage):
    return json.loads((SAMPLES / benchmark / "reported.json").read_text())[stage]


def assert_as_released(found, released, where="report"):
    """Compare every figure that the release gave. Only the scorer's version may have changed."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_as_released(found[key], value, f"{where}.{key}")
    elif where.endswith(".signature"):
        assert re.sub(r"\|scorer:\d+$", "|scorer:1", found) == released
    else:
        assert found == pytest.approx(released), where


def steps(run):
    """Count the run's journal lines by journal, item and step."""
    return Counter(
        (
            folder.name.partition("-")[0],
            f"{line['key'].partition('/')[2]} {line.get('variant', '')}".strip(),
            line["step"],
        )
        for folder in [run / "replies", *run.glob("verdicts/*")]
        for line in journal(folder)
    )


@pytest.mark.parametrize("benchmark", OPTIONS)
def test_a_released_run_opens_and_resumes_with_only_what_it_lacks(benchmark, tmp_path, server):
    sample = SAMPLES / benchmark
    run = shutil.copytree(sample / "run", tmp_path / "run")
    journals_and_audio = [*run.glob("*/**/*.jsonl"), *run.rglob("*.wav")]
    stored = {path: path.read_bytes() for path in journals_and_audio}
    opened = avdialog.report(run)
    assert not opened["complete"]
    assert_as_released(opened, reported(benchmark, "stored"))

    server.answer = answers(server)
    options = {"data": sample / "data", "judge": "openai:judge", **OPTIONS[benchmark]}
    resumed = avdialog.run(benchmark, sample / "model.toml", run, **options)
    assert resumed["complete"]
    assert_as_released(resumed, reported(benchmark, "resumed"))
    assert Counter(body["model"] for body in server.bodies) == REQUESTS[benchmark]
    assert steps(run) - steps(sample / "run") == Counter(
        (name, item, step)
        for name, items in MISSING[benchmark].items()
        for item, missing in items.items()
        for step in missing.split()
    )
    assert {path: path.read_bytes() for path in stored} == stored


@pytest.mark.parametrize("benchmark", ["multi", "partner", "dive"])
def test_a_board_scores_a_released_submission_with_its_verdicts(benchmark, tmp_path):
    """Partner-Bench's has speech. DIVE's is from `score --out`, with one reply missing."""
    results = shutil.copytree(SAMPLES / "board", tmp_path / "board")
    (entry,) = board_scores(results, [SAMPLES / name / "data" for name in OPTIONS], benchmark)
    assert_as_released(entry, reported(benchmark, "board"))
