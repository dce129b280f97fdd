"""Two curators on one item, and clicks and keys that come twice, in a browser."""

import pytest

from avdialog.mining.decisions import DecisionLog
from avdialog.mining.review_page import MiningReview, serve_mine_review
from support.browser import open_page
from support.curation import calls_of, decide
from support.media import needs_ffmpeg

pytestmark = [pytest.mark.slow, needs_ffmpeg]


@pytest.fixture
def page(mine):
    served = serve_mine_review(MiningReview(mine.folder))
    try:
        with open_page(served.url) as page:
            page.set_default_timeout(60_000)
            page.fill("#rater", "Ben")
            page.click("#begin")
            at(page, "1 of 3")
            yield page
            page.goto("about:blank")
    finally:
        served.close()


def at(page, place):
    """Wait until the page shows this item, and takes a decision on it."""
    page.wait_for_selector(f"#place:text-is('{place}')")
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
