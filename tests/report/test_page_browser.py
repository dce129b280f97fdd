"""The page in a real browser."""

import pytest

import avdialog
from avdialog.reports.export import write_page
from avdialog.reports.report import results_of
from support.browser import open_page
from support.levels import YES_NO, rows, write_levels, write_predictions
from support.rated import make_run

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=alert(1)><!--"
SIZE = {"original_wh": [32, 24]}


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    frames = {"bbox": {"frame_0": None, "frame_1": [0, 0, 16, 12]}, **SIZE}
    levels = write_levels(
        folder / "levels",
        AVL=rows([{"bbox": {"dog_1": [8, 6, 16, 12]}, **SIZE}], image_list=["./a.jpg"]),
        AVH=rows(["yes"] * 45, options=YES_NO, audio_list=["./a.wav"]),
        AVLG=rows([frames], image_list=["./a.jpg", "./b.jpg"]),
    )
    boxes = {"AVL": ["{'dog_1': [500, 0, 1000, 250]}"], "AVLG": ["{'frame_0': [0, 0, 1, 1]}"]}
    said = write_predictions(folder / "said", AVH=["Yes."] * 41 + ["No."] * 3 + [MARKUP], **boxes)
    other = write_predictions(folder / "<i>other", AVH=["no"] * 45)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AVDIALOG_CACHE", str(folder / "cache"))
        avdialog.score("avi", levels, said, out=folder / "one")
        avdialog.score("avi", levels, other, out=folder / "two", tasks="AVH")
        make_run(folder / "talk", [["First.", MARKUP]], spoken=True)
        reports = {str(folder / n): avdialog.report(folder / n) for n in ("one", "two", "talk")}
        path = write_page(results_of(reports), folder / "my pages" / "report #1.html")
    with open_page("about:blank") as page:
        yield page, path.as_uri()


@pytest.fixture
def page(opened):
    """Every test also shows that the page raises no error and asks no host for anything."""
    page, url = opened
    faults, asked = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(url)
    yield page
    assert (faults, {each.partition(":")[0] for each in asked} - {"data"}) == ([], {"file"})


def test_scores_are_drawn_where_their_numbers_say(page):
    line = page.locator("tbody[data-score=AVH]")
    plot = line.locator("svg").first.bounding_box()
    dots = [dot.bounding_box() for dot in line.locator("circle").all()]
    places = [100 * (dot["x"] + dot["width"] / 2 - plot["x"]) / plot["width"] for dot in dots]
    assert places == pytest.approx([100 * 41 / 45, 0], abs=0.5)
    assert line.locator("b").all_inner_texts() == ["91.11", "0.00"]
    chance = 100 * line.locator(".chance-band").first.bounding_box()["width"] / plot["width"]
    stated = line.locator(".chance").first.inner_text()
    assert chance == pytest.approx(float(stated.lstrip("≈")), abs=0.6)
    assert "Tasks" in page.locator(".differences").inner_text()


def test_a_narrow_window_does_not_scroll_sideways(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
