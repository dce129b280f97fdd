"""The try-it tab: public items only, and the real scorer."""

import json
import re
import sys
from urllib.parse import urljoin

import pytest

from avdialog.base.errors import InputError, UnavailableError
from avdialog.base.paths import cache_dir
from avdialog.benchmarks.registry import make_benchmark
from avdialog.catalog.build import build
from avdialog.catalog.loader import open_data
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.playground import PlaygroundCache
from avdialog.leaderboard.reply_forms import (
    BoxForm,
    ChoiceForm,
    CountForm,
    RankingForm,
    SpeechForm,
    TrackForm,
)
from avdialog.leaderboard.try_result import result_html
from avdialog.media import decoder
from support.board_page import expect, fetch, serving, tab
from support.boards import references
from support.browser import open_page

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("espeak_suites")]


@pytest.fixture(scope="module")
def suites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suites")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AVDIALOG_CACHE", str(folder / "cache"))
        # Films are slow to draw, and one task of each kind is enough here.
        patch.setattr("avdialog.benchmarks.dive.suite.count", lambda task, size: task == "VTI")
        for name in ("avi", "partner", "dive"):
            build(f"{name}_open", folder / name, size=1, voice="espeak")
    return [folder / name for name in ("avi", "partner", "dive")]


@pytest.fixture
def no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchcodec", None)
    monkeypatch.setattr(decoder, "_load", decoder._load.__wrapped__)


def test_private_data_is_never_a_sample_even_if_it_is_named_as_one(tmp_path, capsys):
    build("multi_open", tmp_path / "private", size=1, seed="private", voice="espeak")
    sample = PlaygroundCache([tmp_path / "private", references(tmp_path / "layout")]).of("multi")
    assert capsys.readouterr().err.count("is no sample") == 2
    public = open_data(make_benchmark("multi"), "multi_open", None)
    assert sample._dataset.fingerprints == public.fingerprints
    assert not list(cache_dir().rglob("*.zip"))
    [question] = sample.questions("style_inference", 0)
    assert question.media[0].file.read().startswith(b"RIFF")
    assert len(list(cache_dir().rglob("*.zip"))) == 1

    (cache_dir() / "datasets").mkdir()
    (cache_dir() / "datasets" / public.source.name).symlink_to(tmp_path / "private")
    assert PlaygroundCache().of("multi")._dataset.fingerprints == public.fingerprints

    assert set(sample.left_out) == {"dialogue", "memory"}
    letter = sample.mark("style_inference", 0, [""]).answers[0].answer[0]
    replies = [f"I would say ({letter}).", "AB"[letter == "A"], "No idea."]
    results = [sample.mark("style_inference", 0, [reply]).result for reply in replies]
    assert [(r.score.value, r.counts["unanswered"]) for r in results] == [(100, 0), (0, 0), (0, 1)]


def test_without_torch_named_samples_play_and_others_name_the_extra(suites, no_torch):
    with pytest.raises(UnavailableError, match=r"pip install.*\[torch\]"):
        PlaygroundCache().of("dive")
    sample = PlaygroundCache(suites).of("partner")
    [question] = sample.questions("next_turn", 0)
    # The recording of the real next turn is part of the answer.
    assert [(each.kind, bool(each.file.read())) for each in question.media] == [("video", True)]
    reference = sample.rounds["next_turn"][0][0].hidden["reference"]
    marked = [sample.mark("next_turn", 0, [reply]).result for reply in (reference, "Hello.")]
    assert [each.parts["accuracy"] for each in marked] == [100, 0]


def test_a_question_comes_with_its_check_and_no_model_is_loaded(suites):
    sample = PlaygroundCache(suites).of("avi")
    assert list(sample.left_out) == ["AVC"]
    question, check = (item.hidden["label"] for item in sample.rounds["ASQA"][0])
    scores = [sample.mark("ASQA", 0, [question, each]).result.score.value for each in (check, "")]
    assert scores == [100, 0]
    for task, number, replies in [("ASQA", 0, ["a"]), ("ASQA", -1, ["a", "b"]), ("AVC", 0, ["a"])]:
        with pytest.raises(InputError):
            sample.mark(task, number, replies)


def filled_in(form, reference, right):
    """The reply that a form writes when a visitor gives it the right answer."""
    boxes = [(mark.position, mark.box) for mark in reference.marks]
    match form:
        case ChoiceForm():
            return form.write(re.split("[;\n]", right) if form.many else [right])
        case RankingForm():
            return form.write(json.loads(right))
        case CountForm():
            return form.write([json.loads(right).get(kind, 0) for kind in form.kinds])
        case BoxForm():
            return form.write(boxes, [mark.text.rpartition("_")[0] for mark in reference.marks])
        case TrackForm():
            return form.write(boxes)
    return right


def lowest_scores(sample, rounds):
    """By task, the lowest score of the replies shown as right, and of forms filled in with them."""
    lowest = {}
    for task in sample.rounds:
        scores = []
        for number in range(len(sample.rounds[task]))[:rounds]:
            questions = sample.questions(task, number)
            blank = sample.mark(task, number, [""] * len(questions))
            shown = blank.right_replies()
            forms = [each.form for each in questions]
            for replies in (shown, [*map(filled_in, forms, blank.answers, shown)]):
                result = sample.mark(task, number, replies).result
                scores.append(result.score.value if result.score else result.parts["accuracy"])
        lowest[task] = min(scores)
    return lowest


@pytest.mark.parametrize("name", ["avi", "partner", "multi"])
def test_the_reply_shown_as_right_and_the_form_filled_in_with_it_get_full_marks(suites, name):
    lowest = lowest_scores(PlaygroundCache(suites).of(name), rounds=3)
    # Boxes are written to three decimals.
    assert lowest == {task: pytest.approx(100, abs=1 if "AVL" in task else 0) for task in lowest}
    assert len(lowest) == {"avi": 13, "partner": 1, "multi": 4}[name]


@pytest.mark.parametrize(
    ("form", "given", "said"),
    [
        (ChoiceForm({"yes": "yes"}), [], "Choose an answer first."),
        (CountForm(["bell"]), [1.5], 'The count of "bell" must be a whole number'),
        (CountForm(["bell"]), [-1], 'The count of "bell" must be a whole number'),
        (SpeechForm(9), [(1, 2, ""), (None, 2, "")], "Line 2 of your speech needs a start"),
        (SpeechForm(9), [(11, 12, "")], "must start within the clip, from 0 to 9 seconds"),
        (SpeechForm(9), [(1, 1e12, "")], "must end after it starts, and within"),
    ],
)
def test_a_form_says_what_is_wrong_with_an_answer(form, given, said):
    with pytest.raises(InputError, match=said):
        form.write(given)


def test_a_missing_score_has_its_reason(suites):
    def shown(name, task, reply):
        sample = PlaygroundCache(suites).of(name)
        scored = sample.mark(task, 0, [reply])
        html = result_html(sample.benchmark, task, sample.questions(task, 0), [reply], scored)
        return html, scored.views[0]

    assert "needs a judge model" in shown("partner", "next_turn", "Hello.")[0]
    asked = shown("turn_taking", "backchannel", [])[1].timeline.lanes["user"][0].end
    # The answer is over before the user's "mm-hm".
    short = [{"start": asked + 0.2, "end": asked + 0.7}]
    assert "does not test what its task asks" in shown("turn_taking", "backchannel", short)[0]


@pytest.fixture(scope="module")
def visit(suites, tmp_path_factory):
    """A function that opens an item by its URL, in a new tab of one browser on one board."""
    folder = tmp_path_factory.mktemp("board")
    board = open_board(folder / "results", [references(folder / "data")])
    with serving(board, samples=suites) as url, open_page("about:blank") as first:

        def visit(query, **device):
            page = first.context.browser.new_page(**device)
            page.set_default_timeout(60_000)
            page.goto(f"{url}?{query}")
            return page

        yield visit


def score(page):
    page.get_by_role("button", name="Score my answer").click()
    return page.locator("#try-result")


def choose(page, label, option):
    page.get_by_label(label, exact=True).locator("visible=true").click()
    page.get_by_role("option", name=option).click()


def drag(page, mark, touch=False):
    """Draw a box from its lower right corner, with the mouse or a finger."""
    image = page.locator(".try-canvas").nth(mark.position)
    expect(image.locator("img")).not_to_have_js_property("naturalWidth", 0)
    image.evaluate("node => node.scrollIntoView({block: 'center', behavior: 'instant'})")
    at = image.bounding_box()
    end, start = (
        {"x": at["x"] + x * at["width"], "y": at["y"] + y * at["height"]}
        for x, y in (mark.box[:2], mark.box[2:])
    )
    if touch:
        session = page.context.new_cdp_session(page)
        for kind, points in (("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])):
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    else:
        page.mouse.move(**start)
        page.mouse.down()
        page.mouse.move(**end)
        page.mouse.up()


FULL_MARKS = re.compile(r"Your score: (9[5-9]|100)\.\d")


def test_two_visitors_drag_boxes_with_a_mouse_and_a_finger_and_count(visit, suites):
    avi = PlaygroundCache(suites).of("avi")
    things, frames, counts = (
        avi.mark(task, 0, [""]).answers[0] for task in ("AVL", "AVLG", "VMIC")
    )
    desk = visit("tab=try&benchmark=avi&task=AVL&item=1")
    phone = visit(
        "tab=try&benchmark=avi&task=AVLG", viewport={"width": 390, "height": 700}, has_touch=True
    )
    expect(desk.locator("#try")).to_contain_text("Audio-Visual Localization (AVL)")
    for mark in things.marks:
        drag(desk, mark)
    for mark in frames.marks:
        drag(phone, mark, touch=True)
    assert things.marks[0].text not in desk.content()
    expect(score(desk).get_by_role("alert")).to_have_text("Choose what box 1 shows.")
    expect(desk.get_by_text("Choose what box 1 shows.")).to_be_in_viewport(ratio=1)
    for number, mark in enumerate(things.marks, 1):
        choose(desk, f"Box {number} shows", mark.text.rpartition("_")[0])
    for page, answer in ((desk, things), (phone, frames)):
        expect(score(page)).to_contain_text(FULL_MARKS)
        expect(page.locator("#try-result")).to_contain_text("0 to 100 points, higher is better")
        assert page.locator(".try-true").count() == len(answer.marks)
        page.wait_for_function(
            "[...document.querySelectorAll('#try img')].every(i => i.naturalWidth)"
        )
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    phone.close()

    # Nothing of one round's components may stay in the next one's.
    earlier = desk.locator("#try .block").filter(has_text="Item 1 of").element_handle()
    choose(desk, "Task", "Visual Multi-instance Classification (VMIC)")
    for kind, count in json.loads(counts.plain).items():
        desk.get_by_label(kind, exact=True).fill(str(count))
    assert not earlier.evaluate("node => node.isConnected")
    assert desk.url.endswith("?tab=try&benchmark=avi&task=VMIC&item=1")
    assert desk.locator("#try-result").inner_text().strip() == ""
    expect(score(desk)).to_contain_text("Your score: 100.0")
    desk.wait_for_function("document.querySelector('.try-image img').naturalWidth > 0")
    desk.get_by_text("Or type a reply").click()
    desk.get_by_label("Your reply").fill("<img src=x>")
    expect(score(desk)).to_contain_text("No answer could be read")
    expect(desk.locator("#try-result")).to_contain_text("Your reply: <img src=x>")
    desk.close()


def test_a_visitor_speaks_on_time_and_is_told_of_problems_in_view(
    visit, suites, monkeypatch, capsys
):
    slots = PlaygroundCache(suites).of("dive").rounds["VTI"][0][0].hidden["slots"]
    slot = next(each for each in slots if each["expect"] == "speak")
    page = visit("", viewport={"width": 1280, "height": 500})
    tab(page, "Try it")
    expect(page.locator("#try")).to_contain_text("Item 1 of")
    assert not json.loads(fetch(urljoin(page.url, "config"))[1])["connect_heartbeat"]
    choose(page, "Benchmark", "DIVE")
    page.wait_for_function("document.querySelector('video')?.readyState > 0")
    assert slot["reference"] not in page.content()
    for time, press in ((1.5, page.keyboard.down), (0.5, page.keyboard.up)):
        page.locator("video").evaluate("(v, t) => (v.currentTime = t)", slot["start"] + time)
        page.locator("video").focus()
        press("s")
    page.get_by_label("Line 1 says").fill(f"<img src=x> {slot['reference']}")
    problem = score(page).get_by_role("alert")
    expect(problem).to_contain_text("Line 1 of your speech must end after it starts")
    expect(problem).to_be_in_viewport(ratio=1)
    page.get_by_label("Line 1 ends").fill(str(slot["start"] + 2.5))
    expect(score(page)).to_contain_text("on time and right")
    expect(page.locator("#try-result")).to_contain_text("Latency: 1.5")
    assert page.locator("#try img").count() == 0

    def unavailable(benchmark):
        raise UnavailableError("torchcodec is missing.", "pip install it.")

    monkeypatch.setattr("avdialog.leaderboard.playground._open_default", unavailable)
    choose(page, "Benchmark", "MULTI-Bench")
    expect(page.get_by_text("items cannot be shown on this board")).to_be_in_viewport()
    assert "pip install" in capsys.readouterr().err
    assert "torchcodec" not in page.content()
    page.close()
