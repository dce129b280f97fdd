"""The scores on the report's page, in a real browser."""

import re
import shutil

import pytest

import avdialog
from avdialog.reports.export import write_page
from avdialog.reports.report import results_of
from support.browser import open_page
from support.levels import YES_NO, rows, write_levels, write_predictions
from support.paper_runs import SkilledCast, dive_runs, model, partner_data, partner_run
from support.server import chat_server

pytestmark = pytest.mark.slow

NAME = "an-organisation-with-a-model-whose-long-name-differs-only-at-the-end"
OVERFLOWING = """() => [...document.querySelectorAll('.scores td, .scores th, .findings')]
    .filter(each => each.getBoundingClientRect().right > innerWidth).length"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Twelve runs of AVI-Bench, of which the last lacks a task; one of DIVE; one of Partner."""
    folder, reports = tmp_path_factory.mktemp("scores"), {}
    labels = rows(["yes", "no"] * 10, options=YES_NO)
    levels = write_levels(folder / "levels", AVM=labels, AVH=labels)
    with pytest.MonkeyPatch.context() as patch, chat_server() as server:
        patch.setenv("AVDIALOG_CACHE", str(folder / "cache"))
        patch.setenv("OPENAI_BASE_URL", server.url)
        for number in range(12):
            replies = ["yes", "no"] * (10 - number // 2) + ["yes"] * (number // 2 * 2)
            said = write_predictions(folder / f"{NAME}-{number}", AVM=replies, AVH=["no"] * 20)
            tasks = "AVM" if number == 11 else None
            reports[str(number)] = avdialog.score("avi", levels, said, tasks=tasks)
            shutil.rmtree(said)
        reports |= dive_runs(folder, ["chatter"])
        SkilledCast(server, folder)
        (folder / "talks").mkdir()
        data = partner_data(folder / "talks", 5)
        reports["partner"] = partner_run(model(folder, "Aria"), data, cliff=True)
        path = write_page(results_of(reports), folder / "report.html")
    with open_page(path.as_uri()) as opened:
        yield opened


def test_a_task_has_its_name_meaning_chance_level_and_items(page):
    row = page.locator('[data-score="AVM"]')
    assert row.locator(".what").inner_text().splitlines() == [
        "Audio-Visual Matching (AVM)",
        "Say whether a video's sound and picture match.",
    ]
    assert re.fullmatch(r"≈(4[5-9]|5[0-5])", row.locator(".chance").first.inner_text())
    assert row.locator(".count").all_inner_texts() == ["20"] * 12
    assert "above chance on Audio-Visual Matching" in page.locator(".findings").first.inner_text()


def test_each_code_and_mark_in_view_is_explained_in_view(page):
    for section in page.locator('section[id^="on-"]').all():
        text = section.inner_text()
        codes = set(re.findall(r"\b[A-Z]{3,}\b", text)) - {"DIVE", "AVI"}
        assert [code for code in codes if f"({code})" not in text] == []
        assert [m for m in "≈≥*" if m in text and not re.search(f"^[{m}] \\w", text, re.M)] == []
    assert "An F1 of right answers" in page.locator("#on-dive").inner_text()


def test_each_missing_score_has_its_reason_beside_it(page):
    def reasons(name):
        return page.locator(f'[data-score="{name}"] .why').all_inner_texts()

    assert reasons("AVH") == ["No score: the task was not run."]
    assert reasons("prosodic_eq") == ["No score: the model gave no speech."]
    assert "lack one kind" in reasons("CQI.decision")[0]
    assert "n/a" not in page.locator(".scores .value").all_inner_texts()


def test_a_curve_s_verdict_is_in_view(page):
    verdict = page.locator("#on-partner .curve-notes li").first
    assert (verdict.is_visible(), "cliff" in verdict.inner_text()) == (True, True)


@pytest.mark.parametrize("width", [1280, 800, 390])
def test_twelve_runs_fit_and_can_be_told_apart(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate(OVERFLOWING) == 0
    assert page.evaluate("document.documentElement.scrollWidth") == width
    row = page.locator('[data-score="AVM"]')
    colours = row.locator("circle").evaluate_all("all => all.map(e => getComputedStyle(e).fill)")
    names = [text.rpartition("-")[2] for text in row.locator(".of").all_inner_texts()]
    assert (len(set(colours)), names) == (12, [str(number) for number in range(12)])


def test_a_count_leads_to_its_items(page):
    page.locator('[data-score="AVH"] .count a').nth(2).click()
    page.wait_for_function("document.querySelector('#task').value === 'AVH'")
    assert page.locator("#run option:checked").inner_text().count(f"{NAME}-2") == 1
