import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from PIL import Image

import avdialog
from avdialog import InputError
from avdialog.annotation.page import RatingSession, page_calls, serve_review
from avdialog.benchmarks.multi.benchmark import Multi
from avdialog.benchmarks.multi.judges import TextJudge
from avdialog.judging.human_ratings import CaseId, RatingsFile
from avdialog.judging.judge import CaseSection
from avdialog.judging.rubric import read_rubric
from avdialog.media.files import MediaFile
from avdialog.models.base import Attachment
from avdialog.runs.folder import lock_run
from support.browser import open_page
from support.cases import ROOT
from support.commands import cli
from support.rated import TEXT, judge_by, make_run
from support.review_pages import at, begin, says
from support.server import free_port

MARKUP = "<img src=x><b>bold</b> **stars** ${1 + 1} {{two}}\n  # 标题"
PLACE = CaseId("text", "dialogue/000", "", "whole")


def calls_of(*runs, **options):
    found = {call.__name__: call for call in page_calls(RatingSession(runs, **options))}
    return lambda name, **asked: found[name]({"rater": "Ana", "role": "text", **asked})


def save(call, view, score, **more):
    scores = {each["name"]: score for each in view["sheet"]["criteria"]}
    return call("save", token=view["sheet"]["token"], scores=scores, **more)


@pytest.fixture(scope="module")
def unjudged(tmp_path_factory):
    dialogues = [["One."], ["Two."], [""], ["Three."]]
    return make_run(tmp_path_factory.mktemp("review") / "secret-model", dialogues, spoken=True)


@pytest.fixture
def run(unjudged, tmp_path):
    return shutil.copytree(unjudged, tmp_path / unjudged.name)


def test_rating_skipping_correcting_and_going_on(run):
    with lock_run(run):  # as by a run that is still going
        call = calls_of(run)
        first = call("resume")
        assert (first["total"], first["sheet"]["scores"]) == (3, {})
        assert save(call, first, 2)["position"] == 1
    before = (run / "ratings.csv").read_bytes()
    end = save(call, call("show", position=2), 3)
    assert (end["sheet"], end["done"], end["open"]) == (None, 2, 1)
    save(call, first, 5, rater=" ANA ")
    assert (run / "ratings.csv").read_bytes().startswith(before)

    again = calls_of(run)
    assert again("resume")["position"] == 1
    assert again("show", position=0)["sheet"]["scores"] == dict.fromkeys(TEXT, 5)
    assert again("resume", rater="Bo")["done"] == 0


@pytest.mark.slow
def test_runs_are_mixed_and_each_keeps_its_own_ratings(tmp_path):
    runs = [make_run(tmp_path / name, [[f"{name}{n}"] for n in range(5)]) for name in "ab"]

    def order(*given):
        return [form.rated.case.words for form in RatingSession(given).forms["text"]]

    assert order(*runs) == order(*runs[::-1], runs[0]) != sorted(order(*runs))
    call = calls_of(*runs)
    save(call, call("show", position=order(*runs).index("b3")), 4)
    votes = [RatingsFile(each / "ratings.csv").votes() for each in runs]
    assert (votes[0], {vote.place.item for vote in votes[1]}) == ([], {"dialogue/003"})
    with pytest.raises(InputError, match="row 2: it rates another reply"):
        RatingSession(runs[:1], ratings=runs[1] / "ratings.csv")


def test_what_is_not_a_whole_rating_is_not_saved(run):
    call = calls_of(run)
    view = call("resume")
    answers = [save(call, view, score) for score in (0, 6, "3", True, None)]
    answers += [save(call, view, 3, rater=name) for name in (" ", "x" * 81, None)]
    answers += [call("save", token=view["sheet"]["token"], scores={"cause": 3}), call("save")]
    assert all(list(answer) == ["error"] for answer in answers)
    assert call("resume")["done"] == 0


def test_failures_name_no_file_on_the_page_and_leave_no_half_row(run, monkeypatch, capsys):
    def full(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    call = calls_of(run)
    before = (run / "ratings.csv").read_bytes()
    for sound in run.glob("audio/*/reply-*"):
        sound.unlink()
    monkeypatch.setattr(os, "fsync", full)
    answers = (
        save(call, call("resume"), 3),
        call("resume", role="acoustic")["sheet"]["sections"][-1],
    )
    assert all("The terminal" in answer["error"] for answer in answers)
    assert not any(word in json.dumps(answers) for word in ("secret", ".wav", ".csv"))
    assert "No space left" in capsys.readouterr().err
    assert (run / "ratings.csv").read_bytes() == before


def test_a_reply_that_was_replaced_meanwhile_is_not_rated(run, tmp_path, capsys):
    call = calls_of(run)
    view = call("resume")
    shutil.rmtree(run)
    make_run(tmp_path / "other", [["Another reply."]] * 4).rename(run)
    assert "cannot be read or saved" in save(call, view, 3)["error"]
    assert "no longer has the reply" in capsys.readouterr().err
    assert not (run / "ratings.csv").exists()


@pytest.mark.parametrize("name", ["r.json", "r.JSONL", "r.ndjson", "r.json.txt", "r.xlsx"])
def test_ratings_are_not_written_under_the_name_of_another_format(run, name):
    done = cli("review", run, "--ratings", run / name)
    assert (done.exit_code, "end it in .csv" in done.stderr) == (2, True)
    assert not (run / name).exists()


def test_invisible_characters_make_no_other_rater_and_no_name(run):
    call = calls_of(run)
    save(call, call("resume"), 3, rater="\u202aنیک\u200cنام\u202c")
    assert {vote.rater for vote in RatingsFile(run / "ratings.csv").votes()} == {"نیک\u200cنام"}
    assert call("resume", rater="نیکنام")["done"] == 1
    assert all("error" in call("resume", rater=name) for name in ("\u200d \u200c", "A\0"))


def test_raters_at_once_lose_nothing(tmp_path):
    def rate(name):
        RatingsFile(tmp_path / "r.csv").add(name, PLACE, dict.fromkeys(TEXT, 3), "label", "r1")

    names = ["=1+1", 'a "b", c; d', "安娜", "007"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(rate, names))
    votes = RatingsFile(tmp_path / "r.csv").votes()
    assert sorted(vote.rater for vote in votes) == sorted(names * 4)
    assert '"\'=1+1"' in (tmp_path / "r.csv").read_text()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text.replace("\n1,", "\n2,"), "row 2 has format 2"),
        (lambda text: text[: text.rindex(",")], "row 2: it was cut short"),
        (lambda text: text.replace(",", ";"), "will not add to it"),
    ],
)
def test_a_file_that_cannot_be_added_to_is_refused(tmp_path, change, said):
    file = RatingsFile(tmp_path / "r.csv")
    file.add("Ana", PLACE, {"cause": 3}, "label", "r1")
    file.path.write_text(change(file.path.read_text()))
    with pytest.raises(InputError, match=said):
        file.check()


def test_the_command_refuses_before_it_serves(monkeypatch):
    unrated = ROOT / "tests" / "data" / "formats" / "run-1"
    assert "has no rubric to rate by" in cli("review", unrated).stderr
    monkeypatch.setattr("avdialog.base.imports.find_spec", lambda name: None)
    done = cli("review", unrated)
    assert (done.exit_code, "[leaderboard]'" in done.stderr) == (2, True)


def add_pictures(monkeypatch, folder):
    """A role as an audio-visual benchmark has: video, an image, and only some criteria."""
    from support.media import H264, beep, media, numbered_video

    Image.new("RGB", (40, 30), "red").save(folder / "secret.png")
    video = media(numbered_video(folder / "secret.mp4", f"{beep()} {H264}"))
    sections = [
        CaseSection("Scene", Attachment("video", video)),
        CaseSection("Frame", Attachment("image", MediaFile("secret.png", folder / "secret.png"))),
    ]

    class Seen(TextJudge):
        role = "seen"
        rubric = read_rubric(ROOT / "src/avdialog/benchmarks/multi/rubrics/text.toml")

        def cases(self, response):
            return [
                replace(c, sections=sections, criteria=["cause"]) for c in super().cases(response)
            ]

    monkeypatch.setitem(Multi.declared_tasks["dialogue"].assessors, "seen", Seen())


@pytest.mark.slow
def test_the_page_in_a_browser(tmp_path, server, monkeypatch):
    server.answer = judge_by(lambda text, name: 4)
    run = make_run(tmp_path / "secret-model", [[MARKUP]] * 3, "openai:secret-judge", spoken=True)
    add_pictures(monkeypatch, tmp_path)

    def start(port):
        monkeypatch.setattr("gradio.context.Context.id", 0)  # as in a new process
        return serve_review(RatingSession([run]), port)

    port, addresses, bodies = free_port(), [], []
    served = start(port)

    def keep(request):
        if request.resource_type in ("document", "fetch") and request.url.startswith("http"):
            bodies.append(request.response().text())

    try:
        with pytest.raises(InputError, match=f"port {port} is in use"):
            start(port)
        with open_page("about:blank") as page:
            page.on("request", lambda request: addresses.append(request.url))
            page.on("requestfinished", keep)
            page.set_default_timeout(60_000)
            page.goto(served.url)
            begin(page, "Ana", "text")
            at(page, "1 of 3")
            assert page.locator("#target p").last.text_content() == MARKUP
            assert page.locator("#sections :is(p b, img), #criteria :checked").count() == 0
            page.keyboard.type("1234\n")
            at(page, "2 of 3")
            page.click("#back")
            at(page, "1 of 3")
            page.check("[name=noticing][value='5']")
            page.click("#save")
            at(page, "2 of 3")

            served.close()
            page.keyboard.type("2222\n")
            says(page, "did not answer")
            served = start(port)
            page.click("#save")  # the scores are still there
            at(page, "3 of 3")
            page.reload()
            begin(page, "Ana", "text")
            at(page, "3 of 3")

            page.click("#leave")
            begin(page, "Ana", "acoustic")
            page.wait_for_function("document.querySelectorAll('audio')[1]?.duration > 0.05")
            page.click("#leave")
            begin(page, "Ana", "seen")
            page.wait_for_function("document.querySelector('video')?.videoWidth === 96")
            page.wait_for_function("document.querySelector('#sections img').naturalWidth === 40")
            page.keyboard.type("p")
            page.wait_for_function("document.querySelector('video').currentTime > 0")
            assert page.locator(".criterion").count() == 1
            page.keyboard.type("3\n")
            at(page, "2 of 3")

            assert any("Line 1 of talk" in body for body in bodies)
            traffic = "".join([*bodies, *addresses, page.content()])
            for word in ("secret-", "secret.", "Judge's own", "dialogue/0", str(tmp_path)):
                assert word not in traffic
            assert {urlsplit(each.removeprefix("blob:")).netloc for each in addresses} == {
                f"127.0.0.1:{port}"
            }
            manifest = page.request.get(f"{served.url}gradio_api/file={run}/manifest.json")
            assert manifest.status == 403
    finally:
        served.close()

    found = avdialog.agreement(run)
    assert found["counts"] == {
        "matched": 8,
        "no_verdict": 1,
        "empty": 0,
        "superseded": 4,
        "blank": 0,
    }
    assert found["roles"]["text"]["criteria"]["noticing"]["mean_difference"]["value"] == 0.5
