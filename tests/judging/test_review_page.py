"""The rating page in a browser: unsaved scores, keys, and finding a case."""

import pytest

import avdialog
from avdialog.annotation.page import RatingSession, serve_review
from support.media import needs_ffmpeg
from support.rated import make_run
from support.review_pages import (
    at,
    begin,
    browser_window,
    click_play,
    fresh_tab,
    is_in_view,
    no_server,
    reload_despite_warning,
    says,
    slow_server,
)
from support.server import free_port
from support.timelines import write_rows
from support.turns_on_film import film, turn_row

pytestmark = [pytest.mark.slow, needs_ffmpeg]


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    """Three dialogues, and two runs on one Partner-Bench item with a long history."""
    folder = tmp_path_factory.mktemp("rated")
    runs = [make_run(folder / "talks", [["Yes."]] * 3, spoken=True)]
    film(folder / "data" / "talk.mp4", 8)
    write_rows(folder / "data" / "items.jsonl", turn_row(0, 16))
    for name in ("Red", "Blue"):
        replies = write_rows(folder / "replies.jsonl", {"id": "t0", "reply": f"{name}."})
        runs.append(folder / name)
        avdialog.score("partner", folder / "data", replies, out=runs[-1])
    return RatingSession(runs)


@pytest.fixture(scope="module")
def site(review):
    served = serve_review(review, free_port())
    try:
        with browser_window() as window:
            yield window, served.url
    finally:
        served.close()


@pytest.fixture
def name(request):
    """Each test is another rater."""
    return request.node.name[:80]


@pytest.fixture
def page(site, name):
    with fresh_tab(*site) as page:
        begin(page, name, "text")
        yield page


def shown(page):
    """The scores on the page, with a dash for each that is missing."""
    return page.eval_on_selector_all(
        ".criterion", "all => all.map((n) => n.querySelector(':checked')?.value ?? '-').join('')"
    )


def saved(review, name):
    return ["".join(map(str, each.values())) for each in review.progress(name, "text").scores]


def test_the_second_half_of_a_double_click_scores_and_saves_nothing(review, page, name):
    def click(selector, count):
        box = page.locator(selector).first.bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + 10)
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)

    click("#criteria .choice", 2)  # as if it lay where Start was
    assert shown(page) == "----"
    page.keyboard.type("3333")
    click("#save", 1)
    at(page, "2 of 3")
    click("#save", 2)
    page.keyboard.type("4444\n\n\n")
    at(page, "3 of 3")
    assert saved(review, name) == ["3333", "4444", ""]
    assert review.files[0].path.read_text().count(name) == 8


def test_a_changed_score_is_shown_as_unsaved_and_kept_for_its_rater_alone(review, page, name):
    page.keyboard.type("3333\n")
    at(page, "2 of 3", "Not rated yet")
    page.keyboard.type("b")
    at(page, "1 of 3", "Saved")
    page.keyboard.type("5")
    at(page, "1 of 3", "Not saved")
    page.keyboard.type("s")
    at(page, "2 of 3")
    assert "not saved on:case 1" in page.text_content("#drafts")

    reload_despite_warning(page)
    begin(page, "Somebody else", "text")
    page.keyboard.type("b")
    at(page, "1 of 3", "Not rated yet")
    assert (shown(page), page.is_hidden("#drafts")) == ("----", True)
    page.click("#leave")
    begin(page, name.upper(), "text")
    page.click("#drafts button")
    at(page, "1 of 3", "Not saved")
    assert (shown(page), saved(review, name)[0]) == ("5333", "3333")
    page.click("#discard")
    at(page, "1 of 3", "Saved")
    assert shown(page) == "3333"


def test_a_pending_or_failed_save_shows_and_shifts_no_digit(review, page, name):
    with slow_server(page):
        page.keyboard.type("1234\n23")
        page.wait_for_selector("#state:text-is('Saving…')")
        page.locator("#criteria .choice").nth(4).click()
        assert shown(page) == "1234"
    at(page, "2 of 3", "Not saved")
    page.keyboard.type("45")
    assert shown(page) == "2345"

    with no_server(page), slow_server(page):
        page.keyboard.type("\n11")
        page.evaluate("release()")
        says(page, "Not saved. The server did not answer")
    page.keyboard.type("11")
    at(page, "2 of 3", "Not saved")
    assert shown(page) == "2345"

    with slow_server(page):
        page.keyboard.type("\n5555\n4")
    at(page, "3 of 3", "Not saved")
    says(page, "were not used")
    assert (shown(page), saved(review, name)) == ("5555", ["1234", "2345", ""])


def test_digits_score_the_focused_question_and_enter_names_a_missing_one(review, page, name):
    page.locator(".criterion").nth(2).locator("input").first.focus()
    page.keyboard.type("421")
    assert shown(page) == "--42"
    says(page, "The 1 was not used")
    page.keyboard.press("Backspace")
    page.keyboard.type("3\n")
    says(page, page.locator(".criterion h2").first.text_content())
    page.keyboard.type("55\n")
    at(page, "2 of 3")
    assert saved(review, name)[0] == "5543"

    page.click("#leave")
    begin(page, name, "acoustic")
    click_play(page, "#target audio")
    page.keyboard.type("123\n")
    at(page, "2 of 3")


def test_a_case_can_be_reached_by_its_number_and_its_address(page, name):
    page.keyboard.type("g9\n")
    says(page, "Give a number from 1 to 3")
    page.fill("#goto", "3")
    page.keyboard.press("Enter")
    at(page, "3 of 3")
    address = page.url
    page.go_back()
    at(page, "1 of 3")
    page.click("#leave")
    begin(page, name, "acoustic")
    page.goto(address)
    page.wait_for_selector("#rubric-name:text-is('Text:')")
    at(page, "3 of 3")
    page.reload()
    begin(page, "Somebody else")
    at(page, "3 of 3")
    assert page.url == address


def test_a_real_turn_is_offered_once_in_view_and_saved_for_each_run(review, page):
    name = "نیک\u200cنام 👩\u200d🔬"
    page.click("#leave")
    assert "Next turn (Partner-Bench)" in page.inner_text("#rubrics")
    begin(page, name, "content")
    turns = []
    for number, width in enumerate((1280, 390, 1280), 1):
        page.set_viewport_size({"width": width, "height": 700})
        at(page, f"{number} of 3")
        page.wait_for_selector(".covering")
        turns.append(page.text_content("#target p:not(.covering)"))
        assert is_in_view(page, "#target p:not(.covering)")
        page.keyboard.type("444\n")
    at(page, "End")
    assert sorted(turns) == ["Blue.", "REAL TURN, red.", "Red."]
    for file in review.files[1:]:
        votes = {(vote.rater, vote.place.variant) for vote in file.votes()}
        assert votes == {(name, ""), (name, "human")}
