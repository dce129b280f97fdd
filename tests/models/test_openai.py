import asyncio
import base64
import io
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest
from aiohttp import web
from PIL import Image

import avdialog
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.models.http.errors import retry_after
from support.commands import journal, model_file
from support.levels import folder_path, jpeg, questions, row, wav, write_levels
from support.media import H264, babble, beep, ffmpeg, frame_number, numbered_video, onsets
from support.server import completion, free_port

KEY = "sk-test-0123456789abcdef"
READ = ("text", "thinking", "cut_off")


@pytest.fixture
def ask(tmp_path, server):
    """Run one item, and return its last journal line."""

    def call(data=None, **settings):
        model = model_file(tmp_path / "m.toml", **settings)
        avdialog.run("avi", model, tmp_path / "run", data=data or questions(tmp_path / "l", 1))
        return journal(tmp_path / "run" / "replies")[-1]

    return call


def parts(server):
    return server.bodies[-1]["messages"][1]["content"]


def payload(part):
    data = part["input_audio"]["data"] if "input_audio" in part else part["image_url"]["url"]
    return base64.b64decode(data.rpartition(",")[2])


def in_turn(*answers):
    remaining = iter(answers)
    return lambda body: next(remaining)


def test_images_then_audio_then_text_go_untouched_with_no_sampling_settings(ask, server, tmp_path):
    entry = row([0], image_list=["./a.jpg"], audio_list=["./a.wav", "./b.wav"])
    line = ask(write_levels(tmp_path / "l", VAR=[entry]))
    assert set(server.bodies[0]) == {"model", "messages"}
    assert [part["type"] for part in parts(server)] == ["image_url", *["input_audio"] * 2, "text"]
    assert [payload(part) for part in parts(server)[:2]] == [jpeg(), wav()]
    assert line["usage"] == {"input_tokens": 500, "output_tokens": 2}


def test_settings_reach_the_request(ask, server):
    ask(max_tokens=7, temperature=0, sample_rate=8000)
    assert (server.bodies[0]["max_tokens"], server.bodies[0]["temperature"]) == (7, 0)
    assert load_sound(MediaFile("a.wav", payload(parts(server)[0]))).rate == 8000


@pytest.mark.slow
class TestVideo:
    def levels(self, tmp_path, folder, options, **media):
        levels = write_levels(tmp_path / "l", **{folder: [row("yes", video="./v.mp4", **media)]})
        numbered_video(folder_path(levels, folder) / "v.mp4", options)
        return levels

    def kinds(self, server):
        return [part["type"] for part in parts(server) if part["type"] != "text"]

    def test_it_goes_as_timed_frames_and_its_soundtrack(self, ask, server, tmp_path):
        ask(self.levels(tmp_path, "AVH", f"{beep(2)} {H264}"), frames=2)
        _, first, early, second, late, _, sound, _ = parts(server)
        assert (first["text"], second["text"]) == ("Frame at 1.00 s:", "Frame at 3.00 s:")
        assert [frame_number(Image.open(io.BytesIO(payload(p)))) for p in (early, late)] == [10, 30]
        assert onsets(load_sound(MediaFile("s.wav", payload(sound)))) == pytest.approx(
            [2], abs=0.03
        )

    def test_a_silent_one_goes_alone_with_a_note(self, ask, server, tmp_path):
        line = ask(self.levels(tmp_path, "AVH", H264), frames=1)
        assert self.kinds(server) == ["image_url"]
        assert "no sound track" in line["output"]["notes"][0]
        assert "no sound track" in str(avdialog.report(tmp_path / "run"))

    def test_a_silent_one_fails_a_question_about_its_soundtrack(self, ask, server, tmp_path):
        line = ask(self.levels(tmp_path, "AVM", H264))
        assert line["output"]["error"].startswith("perception/AVM/v.mp4: has no sound track")
        assert server.bodies == []

    def test_a_model_without_eyes_gets_its_sound(self, ask, server, tmp_path):
        ask(self.levels(tmp_path, "AVH", f"{beep(2)} {H264}"), takes=["audio"])
        assert self.kinds(server) == ["input_audio"]

    @pytest.mark.parametrize(("seed", "sounds"), [(0, 1), (1, 2)])
    def test_one_soundtrack_is_never_sent_twice(self, ask, server, tmp_path, seed, sounds):
        levels = self.levels(tmp_path, "AVH", H264, audio_list=["./a.wav"])
        folder = folder_path(levels, "AVH")
        silent = (folder / "v.mp4").rename(folder / "silent.mp4")
        ffmpeg("-i", silent, "-i - -c:v copy", folder / "v.mp4", stdin=babble(0, 4).wav())
        ffmpeg("-i", folder / "v.mp4", folder / "a.wav")
        if seed:
            (folder / "a.wav").write_bytes(babble(seed, 4).wav())
        ask(levels, frames=1)
        assert self.kinds(server).count("input_audio") == sounds


@pytest.mark.parametrize(
    ("answer", "status", "output"),
    [
        (completion("<think>no</think>yes"), "ok", {"text": "yes", "thinking": "no"}),
        (completion("yes", reasoning_content="hm"), "ok", {"text": "yes", "thinking": "hm"}),
        (completion("<think>ye", "length"), "ok", {"text": "", "thinking": "ye", "cut_off": True}),
        (completion([{"type": "text", "text": "yes"}]), "ok", {"text": "yes"}),
        (completion(None), "ok", {"text": ""}),
        (completion(None, refusal="No."), "refused", {"text": "No."}),
        ({"choices": [{"finish_reason": "content_filter"}]}, "refused", {"text": ""}),
    ],
)
def test_responses(ask, server, answer, status, output):
    server.answer = answer
    line = ask()
    read = {name: value for name, value in line["output"].items() if name in READ}
    assert (line["status"], read, len(server.bodies)) == (status, output, 1)


def test_passing_failures_are_retried(ask, server):
    server.answer = in_turn(
        web.Response(status=429, headers={"Retry-After": "0"}),
        web.Response(status=503),
        {"choices": []},
        {"choices": [{"message": None}]},
        web.Response(text="<html>"),
        "yes",
    )
    assert ask()["output"]["text"] == "yes"


def test_a_stall_fails_the_item_after_its_tries(ask, server):
    server.answer = lambda body: asyncio.sleep(30)
    assert ask(timeout=0.05, retries=1)["output"]["error"] == "no response within 0.05 s (tries: 2)"


def test_retry_after_may_be_a_date():
    assert retry_after({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}) == 0
    assert retry_after({"retry-after": "soon"}) is None


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (401, {"message": f"Bad key {KEY}"}, r"refused the key.*Bad key \[key\]"),
        (429, {"type": "insufficient_quota"}, "quota .* is spent"),
        (404, {"message": "no such model"}, "does not serve this model"),
    ],
)
def test_what_no_retry_can_mend_stops_the_run(ask, server, monkeypatch, status, error, cause):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.answer = lambda body: web.json_response({"error": error}, status=status)
    with pytest.raises(avdialog.InputError, match=cause):
        ask()
    assert len(server.bodies) == 1


def test_the_key_reaches_the_server_and_no_file(ask, server, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("MY_KEY", KEY)
    server.answer = lambda body: web.Response(status=400, text=f"{KEY} and s3cret-in-url")
    ask(key_env="MY_KEY", base_url=f"{server.url}?token=s3cret-in-url")
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    files = [path.read_text() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any(KEY in text or "s3cret" in text for text in [*files, *capsys.readouterr()])


def test_a_server_that_is_not_listening_is_named_at_once(ask):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(avdialog.InputError, match=r"cannot reach http://127\.0\.0\.1"):
            ask(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")


@pytest.mark.slow
def test_against_a_real_transformers_serve(tmp_path):
    name, port = "HuggingFaceTB/SmolLM2-135M-Instruct", free_port()
    program = Path(sys.executable).with_name("transformers")
    launch = [program, "serve", name, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    entries = [
        row("paris", text="What is the capital of France?"),
        row("1", "1", audio_list=["./a.wav"]),
    ]
    model = model_file(
        tmp_path / "m.toml",
        f"openai:{name}",
        base_url=f"http://127.0.0.1:{port}/v1",
        max_tokens=12,
        temperature=0,
    )
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(launch, stdout=log, stderr=log) as child,
    ):
        try:
            for _ in range(600):
                assert child.poll() is None, (tmp_path / "log").read_text()
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close()
                    break
                except OSError:
                    time.sleep(0.5)
            data = write_levels(tmp_path / "l", AVQA=entries)
            report = avdialog.run("avi", model, tmp_path / "run", data=data)
        finally:
            child.kill()
    assert report["complete"], report
    first = next(line for line in journal(tmp_path / "run" / "replies") if line["key"] == "AVQA/0")
    assert "Paris" in first["output"]["text"]
    assert 0 < first["usage"]["output_tokens"] <= 12
