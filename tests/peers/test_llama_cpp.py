"""`openai:` against llama.cpp's server. Tests that take `reach` also run on its recordings."""

import json
import re

import pytest

import avdialog
from support.commands import cli, journal
from support.dialogues import LIGHT, dialogue, write_items
from support.exchanges import posts
from support.levels import questions, row, write_levels
from support.media import needs_ffmpeg, numbered_video
from support.peer_servers import warmth_rubric

FRANCE = row("paris", text="What is the capital of France?")


def with_video(folder):
    levels = write_levels(folder, AVQA=[row("yes", video="./a.mp4", text="Is it striped?")])
    numbered_video(levels / "reasoning" / "AVQA" / "a.mp4", count=10)
    return levels


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_comes_with_its_usage_and_its_model(reach, served_model, tmp_path, stream):
    server = reach("smollm2", "llama.cpp-stream" if stream else "llama.cpp-text")
    data = write_levels(tmp_path / "levels", AVQA=[FRANCE])
    model = served_model(server.url, stream=stream)
    report = avdialog.run("avi", model, tmp_path / "run", data=data)
    [line] = journal(tmp_path / "run" / "replies")
    assert [request["stream"] for request in posts(server)] == [stream]
    assert "Paris" in line["output"]["text"]
    assert 0 < line["usage"]["output_tokens"] <= 12 < line["usage"]["input_tokens"]
    assert report["model"] == "openai:local (answered by smollm2.gguf)"


def test_a_schema_holds_a_tiny_judge_to_a_valid_verdict(reach, served_model, tmp_path):
    server = reach("smollm2", "llama.cpp-schema")
    data = write_items(tmp_path / "data", [dialogue(0, 1)])
    (tmp_path / "mine.jsonl").write_text(json.dumps({"id": "d0", "turns": ["I am so sorry."]}))
    report = avdialog.score(
        "multi",
        data,
        tmp_path / "mine.jsonl",
        judge=served_model(server.url, takes=[], max_tokens=400),
        settings={**LIGHT, "text_rubric": warmth_rubric(tmp_path)},
    )
    assert report["tasks"]["dialogue"]["parts"]["text"] in (20, 40, 60, 80, 100)
    assert all(request["schema"] for request in posts(server))


def test_a_model_that_cannot_hear_stops_the_run_and_names_takes(reach, served_model, tmp_path):
    server = reach("smollm2", "llama.cpp-audio")
    data = questions(tmp_path / "levels", 5)
    with pytest.raises(avdialog.InputError, match=r"(?s)audio input is not supported.*takes"):
        avdialog.run(
            "avi",
            served_model(server.url),
            tmp_path / "run",
            data=data,
            concurrency=1,
        )
    assert len(posts(server)) == 1


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("video", ["video_url", "input_video"])
def test_a_video_file_is_refused_with_a_pointer_to_frames(reach, served_model, tmp_path, video):
    server = reach("smolvlm2", f"llama.cpp-{video}")
    model = served_model(server.url, video=video)
    with pytest.raises(avdialog.InputError, match='"frames"'):
        avdialog.run("avi", model, tmp_path / "run", data=with_video(tmp_path / "levels"))
    assert len(posts(server)) == 1


@pytest.mark.peer
def test_frames_reach_the_model_in_a_stream(smolvlm2, served_model, tmp_path):
    data, tokens = with_video(tmp_path / "levels"), []
    for frames in (1, 3):
        model = served_model(smolvlm2, takes=["image", "video"], frames=frames, stream=True)
        assert avdialog.run("avi", model, tmp_path / f"run-{frames}", data=data)["complete"]
        [line] = journal(tmp_path / f"run-{frames}" / "replies")
        assert line["output"]["text"].strip()
        tokens.append(line["usage"]["input_tokens"])
    assert tokens[1] >= tokens[0] + 2 * 32  # a frame is two tiles of 16 tokens, and its time


@pytest.mark.peer
def test_doctor_finds_what_arrives_and_what_is_rejected(smolvlm2, served_model):
    seeing = cli("doctor", "--model", served_model(smolvlm2, takes=["image", "video"]))
    print(seeing.output)
    assert seeing.exit_code == 0
    assert re.search(r"image\s+arrived", seeing.output)
    assert re.search(r"video\s+arrived", seeing.output)

    hearing = cli("doctor", "--model", served_model(smolvlm2))
    assert hearing.exit_code != 0
    assert "takes" in hearing.output
