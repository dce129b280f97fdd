"""Does it really hear and see: `--drop`, `--repeats`, the token warning and `doctor`."""

import base64
import io
from collections import Counter

import pytest
from aiohttp import web
from PIL import Image

import avdialog
from support.commands import cli, model_file
from support.levels import folder_path, questions, row, rows, write_levels
from support.media import H264, babble, beep, numbered_video
from support.server import completion, number_of, text_of


def kinds(body):
    content = body["messages"][-1]["content"]
    return [] if isinstance(content, str) else [p["type"] for p in content if p["type"] != "text"]


def counting(takes, answer=lambda body: "yes"):
    """A server that counts the tokens of only those parts that it takes."""

    def reply(body):
        tokens = 12 + len(text_of(body)) // 4 + 100 * sum(kind in takes for kind in kinds(body))
        return {
            **completion(answer(body)),
            "usage": {"prompt_tokens": tokens, "completion_tokens": 1},
        }

    return reply


@pytest.mark.parametrize(("drop", "left"), [("audio", ["image_url"]), ("video", ["input_audio"])])
def test_drop_withholds_one_sense_and_says_so(tmp_path, server, drop, left):
    levels = write_levels(
        tmp_path / "l", AVQA=[row("1", image_list=["./a.jpg"], audio_list=["./a.wav"])]
    )
    report = avdialog.run("avi", "openai:m", tmp_path / "r", data=levels, drop=drop)
    assert kinds(server.bodies[0]) == left
    assert ("|dropped:" in report["signature"], f"--drop {drop}" in str(report)) == (True, True)
    with pytest.raises(avdialog.InputError, match=f'drop was "{drop}", now null'):
        avdialog.run("avi", "openai:m", tmp_path / "r", data=levels)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("drop", "left"),
    [("audio", ["image_url"]), ("video", ["input_audio"]), (None, ["image_url", "input_audio"])],
)
def test_a_video_is_decoded_once_for_all_its_questions(tmp_path, server, monkeypatch, drop, left):
    from avdialog.media import prepared, video

    entries = [row("1", str(n), video=f"./{n % 2}.mp4") for n in range(8)]
    levels = write_levels(tmp_path / "l", AVQA=entries)
    for n in range(2):
        numbered_video(folder_path(levels, "AVQA") / f"{n}.mp4", f"{beep(n)} {H264}")
    decoded = Counter()
    for media, name in (
        (video, "sample_excerpts"),
        (video, "load_soundtrack"),
        (prepared, "load_sound"),
    ):
        real = getattr(media, name)
        monkeypatch.setattr(
            media,
            name,
            lambda file, *a, f=real, **k: decoded.update([(f, file.name)]) or f(file, *a, **k),
        )
    model = model_file(tmp_path / "m.toml", frames=1)
    avdialog.run("avi", model, tmp_path / "r", data=levels, drop=drop, repeats=2)
    assert [kinds(sent) for sent in server.bodies] == [left] * 16
    assert list(decoded.values()) == [1] * 2 * len(left)


def test_repeats_pool_trials_and_can_be_added_later(tmp_path, server):
    trials = Counter()

    def right_in_one_trial_of_three(body):
        trials[number_of(body)] += 1
        return "yes" if trials[number_of(body)] == 1 else "no"

    server.answer = right_in_one_trial_of_three
    levels = questions(tmp_path / "l", 10)
    assert (
        avdialog.run("avi", "openai:m", tmp_path / "r", data=levels)["tasks"]["ASQA"]["score"]
        == 100
    )
    report = avdialog.run("avi", "openai:m", tmp_path / "r", data=levels, repeats=3)
    task = report["tasks"]["ASQA"]
    assert (task["score"], task["items"], task["scored"]) == (pytest.approx(100 / 3), 10, 30)
    assert (len(server.bodies), "|repeats:3|" in report["signature"]) == (30, True)
    assert avdialog.run("avi", "openai:m", tmp_path / "r", data=levels) == report


def test_equal_trials_change_neither_score_nor_interval(tmp_path, server):
    server.answer = lambda body: f"[{len(text_of(body)) % 2}]"
    entries = [row([n % 3], str(n), text="?" * n) for n in range(1, 30)]
    levels = write_levels(tmp_path / "l", VAR=entries)
    once, thrice = (
        avdialog.run("avi", "openai:m", tmp_path / str(n), data=levels, repeats=n)["tasks"]["VAR"]
        for n in (1, 3)
    )
    for name in ("score", "low", "high"):
        assert thrice[name] == pytest.approx(once[name])


def test_each_trial_has_its_own_verdict_and_its_own_guess(tmp_path, server):
    server.answer = lambda body: "1" if "reformat" in str(body) else f"Try {len(server.bodies)}."
    levels = write_levels(tmp_path / "l", AVQA=rows(["1"]))
    report = avdialog.run(
        "avi", "openai:m", tmp_path / "r", data=levels, repeats=2, judge="openai:j", concurrency=1
    )
    assert (report["tasks"]["AVQA"]["score"], len(server.bodies)) == (100, 4)
    guessed = avdialog.run("avi", "baseline:random", tmp_path / "g", data=levels, repeats=50)
    assert 5 < guessed["tasks"]["AVQA"]["score"] < 40


@pytest.mark.parametrize(("takes", "warned"), [([], True), (["input_audio"], False)])
def test_a_run_warns_when_token_counts_show_that_media_was_ignored(
    tmp_path, server, capsys, takes, warned
):
    server.answer = counting(takes)
    levels = questions(tmp_path / "l", 3)
    (folder_path(levels, "ASQA") / "input" / "a.wav").write_bytes(babble(seconds=4).wav())
    report = avdialog.run("avi", "openai:m", tmp_path / "r", data=levels)
    assert ("too few tokens" in str(report)) is warned
    assert capsys.readouterr().err.count("too few tokens") == warned


def colour_seen(body):
    content = body["messages"][-1]["content"]
    urls = (
        [part["image_url"]["url"] for part in content if "image_url" in part] if kinds(body) else []
    )
    if not urls:
        return "No idea."
    red, _, blue = Image.open(io.BytesIO(base64.b64decode(urls[0].split(",")[1]))).getpixel((9, 9))
    return "Red." if red > blue + 99 else "Blue."


def diagnosed(*arguments):
    done = cli("doctor", *arguments)
    return done.exit_code, {
        line[:14].strip(): line[15:24].strip() for line in done.stdout.splitlines()
    }


PROBES = ("audio", "image", "video", "soundtrack")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "status", "outcomes"),
    [
        (counting(["image_url", "input_audio"]), 0, ["arrived"] * 4),
        (counting(["image_url"], colour_seen), 2, ["ignored", "arrived", "arrived", "ignored"]),
        (counting([]), 2, ["ignored"] * 4),
        (
            lambda body: {"choices": completion(colour_seen(body))["choices"]},
            0,
            ["unclear", "arrived", "arrived", "unclear"],
        ),
        (lambda body: web.Response(status=400), 2, ["rejected"] * 4),
    ],
)
def test_doctor_says_which_probes_arrived(server, answer, status, outcomes):
    server.answer = answer
    code, found = diagnosed("--model", "openai:m")
    assert (code, [found[name] for name in PROBES]) == (status, outcomes)
    assert len(server.bodies) <= 12


@pytest.mark.slow
def test_doctor_checks_the_machine_and_sends_nothing_that_is_not_taken(server, tmp_path):
    code, found = diagnosed()
    assert (code, set(found.values())) == (0, {"ok"})
    server.answer = counting(["image_url"])
    code, found = diagnosed("--model", model_file(tmp_path / "m.toml", takes=["image", "video"]))
    assert (code, found["audio"], found["soundtrack"]) == (0, "not sent", "not sent")
