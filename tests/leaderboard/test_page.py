"""The leaderboard in a real browser."""

import csv
import re
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.submission_file import MAX_JSON_BYTES
from support.board_page import cells, choose, click_heading, control, expect, serving, shown, tab
from support.boards import edited, references, submission
from support.browser import open_page
from support.hub_repo import OWNER, Site
from support.server import free_port

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=window.ran=1>**b\u200dc** $$x$$ [a](b) www.a.invalid"
FORMULA = '=HYPERLINK("x","y")'
LONG = "a-model-whose-name-is-far-too-long-for-the-width-of-a-phone-checkpoint-"


@pytest.fixture(scope="module")
def browser():
    with open_page("about:blank") as opened:
        errors, hosts = [], set()
        opened.on("pageerror", lambda error: errors.append(error))
        opened.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield opened
    assert not errors
    assert hosts <= {"127.0.0.1", None}


@pytest.fixture
def page(browser):
    browser.set_viewport_size({"width": 1280, "height": 900})
    yield browser
    assert browser.evaluate("window.ran") is None
    assert browser.locator("img[src=x], a[href=b], a[href*=invalid], .katex").count() == 0


def names(page):
    return cells(page, "Ranking", 1)


def expect_figures(page, column, figures):
    """Each cell starts with its figure, above its interval."""
    patterns = [re.compile(rf"^{re.escape(each)}(\s|$)") for each in figures]
    expect(cells(page, "Ranking", column)).to_have_text(patterns)


def expect_address(page, **query):
    page.wait_for_url(lambda url: dict(parse_qsl(urlsplit(url).query)) == query)


def upload(page, *files):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=re.compile("upload or drop", re.IGNORECASE)).click()
    chooser.value.set_files(files)


@pytest.mark.parametrize("store", ["folder", "hub"])
def test_uploads_are_sorted_and_compared_and_outlast_a_restart(
    page, tmp_path, monkeypatch, request, store
):
    data, results = references(tmp_path / "data"), tmp_path / "results"
    if store == "hub":
        repo = Site(request.getfixturevalue("hub")).create(results := "team/results")
        monkeypatch.setenv("HF_TOKEN", OWNER)
    # As text, 100.0 would sort before 20.0, and 5.0 after it.
    rights = {"all": 20, FORMULA: 4, MARKUP: 1, "none": 0}
    files = [submission(data, tmp_path, name, right) for name, right in rights.items()]
    files[3] = edited(files[3], lambda record: record.update(scores={"AVH": 100, "overall": 100}))
    files.append(submission(data, tmp_path, "half", 20, tasks=["AVH"]))
    newer = edited(files[0], lambda record: record.update(format=99), tmp_path / "*new*.json")
    port = free_port()

    with serving(open_board(results, [data]), port) as url:
        page.goto(f"{url}?tab=submit")
        upload(page, *files, newer)
        outcomes = page.locator("#outcomes blockquote")
        expect(outcomes).to_contain_text([*rights, "No rank", "format 99"])
        expect(outcomes.last).not_to_contain_text(re.compile("upgrade|--set", re.IGNORECASE))

        tab(page, "AVI-Bench")
        expect_figures(page, 3, ["100.0", "20.0", "5.0", "0.0", "–"])
        click_heading(page, "(ASQA)")
        expect_figures(page, 2, ["100.0", "20.0", "5.0", "0.0", "–"])
        expect(names(page)).to_have_text([*rights, "half"])
        click_heading(page, "(ASQA)")
        expect_address(page, tab="avi", by="ASQA", order="lowest")
        expect_figures(page, 2, ["0.0", "5.0", "20.0", "100.0", "–"])
        choose(page, "Sort by", "Highest score")
        expect_figures(page, 2, ["100.0", "20.0", "5.0", "0.0", "–"])
        # Gradio's own sort would take the missing score for 0.
        assert page.locator(".header-cell .cell-menu-button").count() == 0

        choose(page, "First", "all")
        choose(page, "Second", "onerror")
        expect(cells(page, "Comparison", 1).first).to_contain_text("-95.0")
        expect(cells(page, "Comparison", 4).first).to_have_text("The first is better.")
        expect(shown(page, "Second: ")).to_contain_text(MARKUP)

        with page.expect_download() as download:
            page.get_by_text("Download CSV").click()
        with download.value.path().open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        assert [row["name"] for row in rows] == ["all", f"'{FORMULA}", MARKUP, "none", "half"]
        assert [rows[-1][name] for name in ("rank", "ASQA", "AVH")] == ["", "", "100.0"]
        view = page.url
        page.goto("about:blank")

    if store == "hub":
        repo.commit({"damaged.json": b"<b>{"})
    else:
        (results / "damaged.json").write_text("<b>{")
    monkeypatch.setenv("AVDIALOG_CACHE", str(tmp_path / "lost"))
    with serving(open_board(results, [data]), port):
        page.goto(view)
        expect_figures(page, 2, ["100.0", "20.0", "5.0", "0.0", "–"])
        expect(cells(page, "Comparison", 1).first).to_contain_text("-95.0")
        tab(page, "Overview")
        shown(page, "1 stored file could not be used").click()
        expect(shown(page, "damaged.json")).to_be_visible()


def with_cost(file, cost):
    return edited(file, lambda record: record.update(cost=cost))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Twelve entries: long names, a pair of one name, a partial one, and one by other rules."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AVDIALOG_CACHE", str(folder / "cache"))
        data = references(folder / "data")
        board = open_board(folder / "results", [data])
        rights = [*((f"{LONG}{n}", n) for n in range(5, 13)), ("twin", 19), ("twin", 2)]
        for name, right in rights:
            board.submit(with_cost(submission(data, folder, name, right), 20 - right))
        board.submit(submission(data, folder, "half", 20, tasks=["AVH"]))

        def by_other_rules(record):
            record["manifest"]["settings"]["rules"] = "official"

        other = board.submit(edited(submission(data, folder, MARKUP, 20), by_other_rules))
        with serving(board) as url:
            yield SimpleNamespace(url=url, other=other)


def test_it_opens_on_an_overview_of_the_benchmarks_that_it_takes(page, site):
    page.goto(site.url)
    expect(cells(page, "Overview", 0).first).to_have_text("twin")
    expect(page.get_by_role("tab")).to_have_text(["Overview", "AVI-Bench", "Submit", "Try it"])
    expect(shown(page, "Chance level")).to_be_visible()
    control(page, "Search").fill("ON\uff25RROR")  # with a full-width E
    expect(cells(page, "Entries found", 0)).to_have_text([MARKUP])
    expect_address(page, tab="overview", search="ON\uff25RROR")
    page.reload()
    expect(cells(page, "Entries found", 1)).to_contain_text(["official"])
    expect(cells(page, "Overview", 0)).to_have_text([MARKUP])


def test_a_table_explains_itself(page, site):
    page.goto(f"{site.url}?tab=avi&by=ASQA&show=partial")
    expect(names(page)).to_have_text(["half"])
    expect_figures(page, 0, ["–"])
    expect(cells(page, "Notes", 1)).to_contain_text(["it lacks Audio Sensation QA"])
    for text in ("40 items", "labels are private", "partial: ", "(20 items)", "avdialog submit"):
        expect(shown(page, text)).to_be_visible()
    choose(page, "Show", "All entries")
    expect(page.get_by_role("gridcell", name=re.compile(r"≈\d+\s20 items"))).to_have_count(2)
    choose(page, "Rank by", "(AVH)")
    choose(page, "Sort by", "Name")
    expect(names(page).first).to_have_text(f"{LONG}5")
    expect(names(page)).to_have_count(11)
    assert len(set(names(page).all_text_contents())) == 11
    choose(page, "Sort by", "Lowest cost")
    expect(names(page).nth(1)).to_have_text(f"{LONG}12")
    expect(names(page).last).to_have_text("half")
    plots = page.locator(".board-plot svg.marks:visible")
    expect(plots).to_contain_text(["checkpoint-12", "against cost"])

    shown(page, "The paper's figures").click()
    expect(shown(page, "arXiv 2606.07643")).to_be_visible()
    choose(page, "Best first in", "Overall")
    overall = ["92.6", "57.21", "46.02", "44.97", "41.33", "40.68", "–", "–"]
    expect(cells(page, "The paper's figures", 5)).to_have_text(overall)


def test_search_and_comparison_reach_other_conditions_and_the_url_follows(page, site):
    page.goto(f"{site.url}?tab=avi&conditions=gone&order=%3Cb%3E&first=gone&__theme=dark")
    expect(shown(page, "no longer on the board")).to_be_visible()
    control(page, "Search").fill("onerror")
    expect(cells(page, "Found under other conditions", 0)).to_have_text([MARKUP])
    expect(cells(page, "Found under other conditions", 1)).to_contain_text(["strict"])
    choose(page, "Conditions", "official")
    expect(names(page)).to_have_text([MARKUP])
    choose(page, "First", f"{LONG}5")
    choose(page, "Second", "onerror")
    expect(shown(page, "run under different conditions")).to_be_visible()
    expect(shown(page, "No score shows that either is better")).to_be_visible()
    expect(page).to_have_url(re.compile(f"second={site.other.id}"))
    query = dict(parse_qsl(urlsplit(page.url).query))
    assert query.keys() == {"tab", "conditions", "search", "first", "second", "__theme"}

    page.reload()
    expect(names(page)).to_have_text([MARKUP])
    expect(control(page, "Conditions")).to_have_value(re.compile("official"))
    expect(control(page, "First")).to_have_value(f"{LONG}5")
    expect(shown(page, "Scoring rules. First: strict")).to_be_visible()
    expect_address(page, **query)
    tab(page, "Submit")
    expect_address(page, tab="submit", __theme="dark")
    page.go_back()
    expect(names(page)).to_have_text([MARKUP])
    expect_address(page, **query)
    page.go_forward()
    expect(shown(page, "Submit a run")).to_be_visible()


def test_on_a_phone_only_the_table_scrolls_and_its_names_stay_whole_and_in_view(page, site):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{site.url}?tab=avi&search=checkpoint-12")
    expect(names(page)).to_have_text([f"{LONG}12"])
    grid = page.get_by_role("grid", name="Ranking")
    scrolled = grid.locator(".virtual-table-viewport").evaluate(
        "e => (e.scrollLeft = 999, e.scrollLeft)"
    )
    box = names(page).bounding_box()
    assert scrolled > 80
    assert 0 < box["x"] < box["x"] + box["width"] < 390
    assert names(page).evaluate("e => e.scrollWidth <= e.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_submit_tab_tells_of_speech_and_of_a_file_past_the_limit(page, site, tmp_path):
    (tmp_path / "large.json").write_bytes(b" " * (MAX_JSON_BYTES + 1))
    page.goto(f"{site.url}?tab=submit")
    expect(shown(page, "--with-audio")).to_be_visible()
    expect(shown(page, "This board takes: AVI-Bench.")).to_be_visible()
    upload(page, tmp_path / "large.json")
    expect(shown(page, "past the limit of 64 MiB")).to_be_visible()
    (other := tmp_path / "<img src=x>.json").write_text("{}")
    upload(page, other)
    expect(page.locator("#outcomes").first).to_contain_text("not a submission")
