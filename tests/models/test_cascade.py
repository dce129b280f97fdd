import subprocess

import pytest
from aiohttp import web

import avdialog
from support.cases import CASES, needs_cases
from support.commands import cli, journal
from support.levels import folder_path, row, write_levels
from support.media import H264, numbered_video
from support.server import text_of

pytestmark = pytest.mark.slow

CASCADE = """
model = "cascade"
[hear]
model = "hf:openai/whisper-tiny"
language = "en"
[answer]
frames = 1
max_tokens = 6
"""
SMOLVLM = """
model = "hf:HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
processor = { do_image_splitting = false }
"""


def test_speech_becomes_quoted_text_and_a_transcript_is_made_only_once(tmp_path, server):
    entries = [row("yes", "0", video="./v.mp4"), row("yes", "1", audio_list=["./a.wav"])]
    levels = write_levels(tmp_path / "levels", AVQA=entries)
    speech = folder_path(levels, "AVQA") / "a.wav"
    subprocess.run(
        ["espeak-ng", "-s", "130", "-w", speech, "Good morning, how are you?"], check=True
    )
    numbered_video(speech.with_name("v.mp4"), f"-i '{speech}' {H264}")
    (tmp_path / "c.toml").write_text(CASCADE + 'model = "openai:m"')

    server.answer = lambda body: web.Response(status=400)
    assert not avdialog.run("avi", tmp_path / "c.toml", tmp_path / "run", data=levels)["complete"]
    server.answer = "yes"
    report = avdialog.run("avi", tmp_path / "c.toml", tmp_path / "run", data=levels)
    assert report["complete"]
    assert "dropped" not in report["signature"]
    assert all("how are you" in text_of(body).lower() for body in server.bodies)
    assert "input_audio" not in str(server.bodies)
    assert "image_url" in str(server.bodies)
    steps = [line["step"] for line in journal(tmp_path / "run" / "replies")]
    assert (steps.count("hear-0"), steps.count("final")) == (2, 4)


@needs_cases
def test_whisper_and_smolvlm2_answer_every_recorded_item(tmp_path):
    (tmp_path / "c.toml").write_text(CASCADE + SMOLVLM)
    report = avdialog.run(
        "avi",
        tmp_path / "c.toml",
        tmp_path / "run",
        data=CASES / "avi" / "recorded" / "levels",
        settings={"embedding": "sentence-transformers/all-MiniLM-L6-v2", "fluency": "none"},
    )
    assert report["complete"]
    assert sum(task["scored"] for task in report["tasks"].values()) == 12
    lines = journal(tmp_path / "run" / "replies")
    heard = next(line for line in lines if (line["key"], line["step"]) == ("AVQA/0", "hear-0"))
    assert "telescope" in heard["output"]["text"].lower()
    assert cli("report", tmp_path / "run").stdout.strip() == str(report)
