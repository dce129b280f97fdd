"""The page for mined items in a browser: unsaved edits, other curators, and another `mine`."""

import pytest

from avdialog.mining.decisions import DecisionLog
from avdialog.mining.export import ExportSummary
from avdialog.mining.review_page import MiningReview, serve_mine_review
from support import review_pages
from support.curation import calls_of, decide, make_mine
from support.media import needs_ffmpeg
from support.review_pages import (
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

pytestmark = [pytest.mark.slow, needs_ffmpeg]


@pytest.fixture(scope="module")
def site(video_file, tmp_path_factory):
    folder = make_mine(tmp_path_factory.mktemp("curated") / "mined", video_file).folder
    review = MiningReview(folder)
    # Closing a tab would export while the next test starts.
    review.export = lambda: ExportSummary(0, folder)
    served = serve_mine_review(review, free_port())
    try:
        with browser_window() as window:
            yield window, served.url, folder
    finally:
        served.close()


@pytest.fixture
def mine(site, video_file):
    DecisionLog(site[2]).path.unlink()
    DecisionLog(site[2]).check()
    return make_mine(site[2], video_file)


@pytest.fixture
def page(site, mine):
    with fresh_tab(*site[:2]) as page:
        begin(page, "Ben")
        at(page, "1 of 3")
        yield page


def at(page, place, state=None):
    """Wait until the page shows this item, and takes a decision on it."""
    review_pages.at(page, place, state)
    page.wait_for_selector("#accept:enabled")


def test_a_second_click_or_key_decides_nothing(mine, page):
    def twice(selector, count):
        """The second click comes as soon as the next item is there."""
        box = page.locator(selector).bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + 10)
        for number in (1, count):
            page.mouse.down(click_count=number)
            page.mouse.up(click_count=number)
            at(page, "2 of 3")

    def repeated(key):
        # In the page itself, so that a busy machine leaves no gap between the presses.
        page.evaluate(
            """async (key) => {
              const press = () => document.body.dispatchEvent(
                new KeyboardEvent("keydown", { key, bubbles: true }));
              for (let after = 0; after < 30; ) {
                press();
                await new Promise((done) => setTimeout(done, 40));
                after += document.querySelector("#place").textContent !== "1 of 3";
              }
            }""",
            key,
        )

    def held(key):
        page.keyboard.down(key)
        at(page, "2 of 3")
        page.keyboard.down(key)
        page.keyboard.up(key)

    ways = [
        lambda: twice("[value=quality]", 2),
        lambda: twice("#accept", 2),
        lambda: repeated("4"),
        lambda: repeated("a"),
        lambda: held("3"),
    ]
    for number, way in enumerate(ways, 1):
        way()
        at(page, "2 of 3")
        page.click("#back")
        at(page, "1 of 3")
        assert len(DecisionLog(mine.folder).read()) == number
    assert len({each.id for each in DecisionLog(mine.folder).read()}) == 1


def test_two_curators_edits_are_merged_and_shown(mine, page):
    ana = calls_of(mine)
    turns = ana("show", position=0)["item"]["fields"]["history"]
    history = [{**turns[0], "text": "Ana's turn."}, *turns[1:]]
    decide(ana, 0, history=history, target="Ana's target.", licence="CC0")

    page.get_by_label("Turn 3", exact=True).fill("Ben's turn.")
    page.fill("#target", "Ben's target.")
    page.click("#accept")
    page.wait_for_selector("#problem:has-text('someone has just decided')")
    at(page, "1 of 3")
    assert page.input_value("#target") == "Ana's target."
    assert "Next turn: Ben's target." in page.inner_text("#conflicts")
    assert "Turn 1: Look at this. → Ana's turn." in page.inner_text("#saved")
    page.click("text=Use mine")
    page.click("[value=quality]")
    at(page, "2 of 3")

    page.click("#back")
    at(page, "1 of 3")
    assert "Ana's target. → Ben's target." in page.inner_text("#saved")
    assert page.is_hidden("#conflicts")
    page.click("#accept")
    at(page, "2 of 3")
    edits = DecisionLog(mine.folder).read()[-1].edits
    assert (edits["target"], edits["licence"]) == ("Ben's target.", "CC0")
    assert [turn["text"] for turn in edits["history"]][::2] == ["Ana's turn.", "Ben's turn."]


def test_an_edit_is_shown_as_unsaved_and_kept_for_its_curator_alone(mine, page):
    with slow_server(page):
        page.fill("#target", "Saved words.")
        page.keyboard.press("Control+Enter")
        page.wait_for_selector("#state:text-is('Saving…')")
        page.keyboard.type("more")
        assert page.input_value("#target") == "Saved words."
    review_pages.at(page, "2 of 3")
    page.click("#back")
    at(page, "1 of 3", "Saved as accepted")
    assert "Edited: next turn." in page.inner_text("#decision")
    page.fill("#target", "Later words.")
    with no_server(page):
        page.click("#accept")
        says(page, "Not saved. The server did not answer")
    at(page, "1 of 3", "Not saved")
    page.click("#export")
    page.wait_for_selector("#notice:has-text('unsaved edits to 1 item')")

    reload_despite_warning(page)
    begin(page, "نیک\u200cنام")
    at(page, "1 of 3", "Saved as accepted")
    assert page.input_value("#target") == "Saved words."
    page.click("#leave")
    begin(page, "ben")
    page.click("#drafts button")
    at(page, "1 of 3", "Not saved")
    page.click("#accept")
    review_pages.at(page, "2 of 3")
    assert page.is_hidden("#drafts")
    assert DecisionLog(mine.folder).read()[-1].edits == {"target": "Later words."}


def test_another_mine_is_noticed_and_costs_no_edit(mine, page, video_file):
    page.fill("#target", "My ")
    mine.manifest.entries[0].licence = "All rights reserved"
    mine.save()
    says(page, "changed this item's licence")
    page.keyboard.type("words.")
    assert [page.input_value(each) for each in ("#licence", "#target")] == [
        "All rights reserved",
        "My words.",
    ]
    at(page, "1 of 3", "Not saved")

    with slow_server(page):
        page.click("#accept")
        make_mine(mine.folder, video_file, "A guest.")
    says(page, "Not saved: mining has run again")
    assert page.input_value("#persona") == "A guest."
    assert "Next turn: My words." in page.inner_text("#orphans")
    assert DecisionLog(mine.folder).read() == []


def test_a_faulty_edit_is_refused_in_the_words_of_the_page(mine, page):
    for spoil, words in (
        (lambda: page.click("#role"), "B speaks both turn 4 and the next turn"),
        (lambda: page.uncheck("[value=recognition]"), "no skill is ticked"),
        (lambda: page.fill("#evidence input", ""), "evidence 1 needs a second from 0"),
        (lambda: page.get_by_label("Turn 2").fill(" "), "turn 2 is empty"),
    ):
        spoil()
        page.click("#accept")
        says(page, f"Not saved: {words}")
        page.click("#discard")
    assert DecisionLog(mine.folder).read() == []


def test_keys_work_after_a_player_was_clicked_and_the_address_names_the_item(mine, page):
    page.set_viewport_size({"width": 390, "height": 700})
    assert is_in_view(page, "#target")
    page.set_viewport_size({"width": 1280, "height": 720})
    click_play(page, "#clip video")
    page.keyboard.type("s")
    at(page, "2 of 3")
    wanted = mine.candidates()[1].row["id"]
    page.keyboard.type(f"g{wanted}\n")
    at(page, "3 of 3")
    assert page.url.endswith(f"#item={wanted}")
    page.go_back()
    at(page, "2 of 3")


def test_six_tabs_work_and_share_a_draft(page):
    for _ in range(5):
        last = page.context.new_page()
        last.goto(page.url)
        last.wait_for_selector("#begin:enabled")
    begin(last, "Ben")
    last.fill("#target", "From the last tab.")
    at(page, "1 of 3", "Not saved")
    assert page.input_value("#target") == "From the last tab."
    page.click("#accept")
    review_pages.at(last, "1 of 3", "Saved as accepted")
