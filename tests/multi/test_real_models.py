"""Real small models in every part."""

import json

import pytest

import avdialog
from avdialog.media.wav import parse_wav
from avdialog.models.base import Message, Request
from avdialog.models.client import strict_object_schema
from avdialog.models.registry import open_voice
from support.commands import journal
from support.dialogues import LIGHT, dialogue, spoken, words_in, write_items
from support.turns import replies

pytestmark = pytest.mark.slow

CHAT = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "hf:openai/whisper-tiny"
PIPER = "piper:en_US-ljspeech-medium"
CASCADE = f"""
model = "cascade"
hear.model = "{WHISPER}"
answer = {{model = "{CHAT}", max_tokens = 16}}
speak.model = "{PIPER}"
"""


def test_a_cascade_holds_three_spoken_turns_with_a_real_user(tmp_path):
    profile = {"scenario": "Your cat is ill.", "goal": "To feel calm.", "character": "Brief."}
    opening = {"text": "My cat is very sick today.", "emotion": "sad"}
    data = write_items(
        tmp_path / "data", [dialogue(0, profile=profile, script=None, opening=opening)]
    )
    (tmp_path / "cascade.toml").write_text(CASCADE)
    user = tmp_path / "user.toml"
    user.write_text(f'model = "{CHAT}"\nextra.repetition_penalty = 1.3')
    settings = {"turns": 3, "voice": PIPER, "recogniser": WHISPER}
    run = tmp_path / "run"
    report = avdialog.run(
        "multi", tmp_path / "cascade.toml", run, data=data, user=user, settings=settings
    )
    assert report["complete"], report["notes"]

    lines = journal(run / "replies")
    turns = lines[-1]["output"]["turns"]
    assert len(turns) == 3
    for turn in turns:
        for side in ("user", "reply"):
            assert turn[side].strip()
            assert parse_wav((run / turn[f"{side}_audio"]).read_bytes()).duration > 0.3
    heard = [line["output"]["text"] for line in lines if line["step"].startswith("hear")]
    assert (len(heard), "very sick" in heard[0]) == (3, True)
    speech = report["details"]["speech"]["rows"]["en"]
    assert speech["WER, %"]["value"] < 35
    assert 2.5 < speech["MOS by dnsmos"]["value"] < 4.5


def test_a_model_that_only_speaks_is_transcribed_by_a_named_recogniser(talk, cast, tmp_path):
    wav = open_voice(PIPER).speak("I think that she is happy.").wav()
    (write_items(tmp_path / "data", []) / "a.wav").write_bytes(wav)
    question = {"id": "q", "task": "emotion_recognition", "lang": "en", "audio": "a.wav"}
    question |= {"question": "How?", "options": ["sad", "happy"], "answer": "happy"}
    cast.model = lambda body: spoken("", wav)
    settings = {**LIGHT, "recogniser": WHISPER, "turns": 2}
    report = talk([question, dialogue(0)], user="openai:user", settings=settings)
    task = report["tasks"]["emotion_recognition"]
    assert (task["score"], task["transcribed"], WHISPER in report["signature"]) == (100, 1, True)
    assert "she is happy" in words_in(cast.asked("user")[0])
    # Its text is the recogniser's, so an error rate would compare that with itself.
    assert report["details"]["speech"]["rows"] == {}
    assert f"2 replies were speech alone, and {WHISPER} wrote their text" in str(report)


def test_each_row_of_a_local_batch_keeps_to_its_own_schema():
    asking = (Message("user", ("Name a colour.",)),)
    colour = strict_object_schema(colour={"type": "string", "enum": ["mauve", "teal"]})
    score = strict_object_schema(score={"type": "integer", "enum": [1, 2]})
    requests = [Request(asking, schema=schema) for schema in (colour, score, None)]
    first, second, free = replies(CHAT, *requests, max_tokens=16)
    assert json.loads(first.text)["colour"] in ("mauve", "teal")
    assert (json.loads(second.text)["score"] in (1, 2), free.text.startswith("{")) == (True, False)
