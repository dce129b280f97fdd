"""The example client against the example Pipecat agent, through the command line."""

import json

import numpy as np
import pytest

from avdialog.media.sound import Sound
from avdialog.models.tts.espeak import Espeak
from support import dialogues
from support.commands import journal, process
from support.pipecat_agent import client_file, pipecat_agent

pytestmark = [pytest.mark.peer, pytest.mark.slow]

RATE = 16_000
#: A CPU takes its time, and the agent and the test share it.
MAX_LAG = 1


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with pipecat_agent(folder) as url:
        yield client_file(folder, url)


def played(agent, folder, seconds, lines, count=1):
    """Each stream's utterances, when the user says `lines`, by their start."""
    samples = np.zeros((1, seconds * RATE), np.float32)
    for start, text in lines.items():
        said = Espeak().speak(text).resampled(RATE).samples
        samples[:, start * RATE :][:, : said.shape[1]] = said
    slot = {"start": 0, "end": seconds, "expect": "speak", "reference": "Paris"}
    row = {"task": "CQI", "duration": seconds, "instruction": "Answer what I ask."}
    rows = [row | {"id": f"i{n}", "audio": "a.wav", "slots": [slot]} for n in range(count)]
    data = dialogues.write_items(folder / "data", rows)
    (data / "a.wav").write_bytes(Sound(samples, RATE).wav())
    words = ["--data", data, "--model", agent, "--out", folder / "run"]
    for setting in ("recogniser=none", f"max_lag={MAX_LAG}", "reruns=0"):
        words += ["--set", setting]
    ran = process("run", "dive", *words)
    assert ran.returncode == 0, ran.stderr
    finals = [line for line in journal(folder / "run" / "replies") if line["step"] == "final"]
    streams = [line["output"]["utterances"] for line in finals]
    print(*map(json.dumps, streams), sep="\n")
    return streams


def words_of(utterances):
    return " ".join(each["text"] for each in utterances)


def test_streams_in_a_row_are_each_answered_aloud_from_a_fresh_conversation(agent, tmp_path):
    streams = played(agent, tmp_path, 10, {1: "What is the capital of France?"}, count=3)
    assert ["Paris" in words_of(each) for each in streams] == [True] * 3
    log = (agent.parent / "pipecat.log").read_text()
    assert log.count("Replying to 3 messages") == log.count("Replying to") == 3


def test_the_user_stops_a_long_answer_and_gets_another(agent, tmp_path):
    lines = {1: "Tell me a long story about a dragon.", 10: "What is the capital of France?"}
    (utterances,) = played(agent, tmp_path, 20, lines)
    story = [each for each in utterances if each["start"] < 11]
    assert sum(each["end"] - each["start"] for each in story) > 3
    assert 9 < story[-1]["end"] < 11.5
    assert "Paris" in words_of(utterances[len(story) :])
