"""The rating page saves once for a double click or a repeated key."""

import pytest

from avdialog.annotation.page import RatingSession, serve_review
from support.browser import open_page
from support.rated import make_run


@pytest.mark.slow
def test_the_second_half_of_a_double_click_scores_and_saves_nothing(tmp_path):
    review = RatingSession([make_run(tmp_path / "run", [["Yes."]] * 3)])
    served = serve_review(review)

    def click(selector, count):
        box = page.locator(selector).first.bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + 10)
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)

    def at(place):
        page.wait_for_selector(f"#place:text-is('{place}')", timeout=60_000)

    try:
        with open_page(served.url) as page:
            page.fill("#rater", "Ana")
            page.click("#begin")
            at("1 of 3")
            click("#criteria .choice", 2)  # as if it lay where Start was
            assert page.locator("#criteria :checked").count() == 0
            page.keyboard.type("3333")
            click("#save", 1)
            at("2 of 3")
            click("#save", 2)
            page.keyboard.type("4444\n\n\n")
            at("3 of 3")
            page.keyboard.type("\n\n")
            page.click("#skip")
            at("End")
    finally:
        served.close()
    assert sorted(vote.score for vote in review.files[0].votes()) == [3] * 4 + [4] * 4
    assert len(review.files[0].path.read_text().splitlines()) == 1 + 8
