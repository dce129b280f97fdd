"""The leaderboard in a real browser."""

import csv

import pytest

from avdialog.benchmarks.registry import benchmark_class
from avdialog.leaderboard import views
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.ranking import BoardEntry
from avdialog.reports.result import Score
from avdialog.reports.signature import Signature
from support.board_page import expect, part, serving, tab
from support.boards import edited, references, submission
from support.browser import open_page

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=window.ran=1>${1+1}**b**"
FORMULA = '=HYPERLINK("x","y")'


@pytest.fixture(scope="module")
def page():
    with open_page("about:blank") as opened:
        errors = []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
    assert not errors


def names(page):
    return part(page, "table").locator("tbody th > bdi")


def column(page, heading):
    headings = part(page, "table").locator("thead th").all_text_contents()
    cells = f"tbody tr > :nth-child({headings.index(heading) + 1})"
    return [text.split("\n")[0] for text in part(page, "table").locator(cells).all_inner_texts()]


def sort_by(page, heading):
    part(page, "table").get_by_role("button", name=heading).click()


def upload(page, *files):
    tab(page, "Submit")
    page.set_input_files("input[type=file]", files)


def test_an_upload_gets_its_row_which_sorts_and_outlasts_a_restart(page, tmp_path):
    data, results = references(tmp_path / "data"), tmp_path / "results"
    # As text, 100.0 would sort before 20.0, and 5.0 after it.
    rights = {"all": 20, FORMULA: 4, MARKUP: 1, "none": 0}
    files = [submission(data, tmp_path, name, right) for name, right in rights.items()]
    files[3] = edited(files[3], lambda record: record.update(scores={"AVH": 100, "overall": 100}))
    files.append(submission(data, tmp_path, "half", 20, tasks=["AVH"]))
    newer = edited(files[0], lambda record: record.update(format=99))
    ranked = [*rights, "half"]

    with serving(open_board(results, [data])) as url:
        page.goto(url)
        expect(part(page, "empty")).to_be_visible()
        upload(page, *files, newer)
        expect(page.locator(".accepted")).to_have_count(5)
        expect(page.locator(".refused")).to_contain_text("format 99")
        expect(part(page, "limits")).to_contain_text("64 MiB")

        tab(page, "avi")
        expect(names(page)).to_have_text(ranked)
        expect(part(page, "about")).to_contain_text("labels are private")
        assert column(page, "Rank") == ["1", "2", "2", "2", "–"]
        expect(part(page, "table").locator("tr", has_text="half")).to_contain_text("partial")
        sort_by(page, "ASQA")
        assert column(page, "ASQA") == ["100.0", "20.0", "5.0", "0.0", "–"]
        sort_by(page, "ASQA")
        assert column(page, "ASQA") == ["0.0", "5.0", "20.0", "100.0", "–"]

        part(page, "second").select_option(index=2)
        part(page, "compare").click()
        compared = part(page, "comparison").locator("tr", has_text="ASQA")
        expect(compared).to_contain_text("-95.0")
        expect(compared).to_contain_text("worse")
        assert page.locator(".board img").count() == 0
        assert page.evaluate("window.ran") is None

        with page.expect_download() as download:
            part(page, "csv").click()
        with download.value.path().open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        assert [row["name"] for row in rows] == ["all", f"'{FORMULA}", MARKUP, "none", "half"]
        assert [rows[-1][name] for name in ("rank", "ASQA", "AVH")] == ["", "", "100.0"]

    (results / "damaged.json").write_text("<b>{")
    with serving(open_board(results, [data])) as url:
        page.goto(url)
        expect(names(page)).to_have_text(ranked)
        part(page, "skips").click()
        expect(part(page, "skipped")).to_contain_text("damaged.json")
        papers = part(page, "papers")
        expect(papers).to_contain_text("arXiv 2606.07643")
        papers.get_by_role("button", name="overall").click()
        overall = papers.locator("tbody tr > :nth-child(6)").all_text_contents()
        assert overall == ["92.6", "57.21", "46.02", "44.97", "41.33", "40.68", "–", "–"]


ONE, OTHER = (Signature("dive", (("data", name),)) for name in ("one", "other"))


def entry(number, signature=ONE, **fields):
    late = Score(number / 100, number / 100, number / 100)
    scores = {"overall": Score(number / 5, number / 5 - 1, number / 5 + 1)}
    plain = {"id": f"id{number}", "name": f"model {number}", "user": None, "benchmark": "dive"}
    plain |= {"complete": True, "lacks": [], "judged_by_owner": False, "cost": number, "notes": []}
    plain["submitter_judged"] = ["overall"] if number == 499 else []
    return BoardEntry(
        signature=signature, **plain | {"scores": scores | {"latency": late}} | fields
    )


def test_a_large_board_is_searched_filtered_and_ranked_by_any_column(page, tmp_path, monkeypatch):
    entries = [entry(number) for number in range(500)] + [entry(500, OTHER)]
    entries.append(entry(501, complete=False, lacks=["CAT"], scores={"VTI": Score(9, 8, 10)}))
    board = open_board(tmp_path / "results", [references(tmp_path / "data")])
    monkeypatch.setattr(board, "entries", lambda name: entries if name == "dive" else [])
    with serving(board) as url:
        page.goto(url)
        expect(part(page, "count")).to_contain_text("1 to 50 of 501 entries, and 1 more")
        assert column(page, "overall")[:2] == ["99.8†", "99.6"]
        assert part(page, "plots").locator("figure").count() == 2
        part(page, "following").click()
        expect(names(page).first).to_have_text("model 449")
        sort_by(page, "Model")
        assert names(page).all_text_contents() == [f"model {number}" for number in range(50)]
        sort_by(page, "Rank")

        part(page, "filter").select_option("partial")
        expect(names(page)).to_have_text(["model 501"])
        assert (column(page, "Rank"), column(page, "overall")) == (["–"], ["–"])
        part(page, "filter").select_option("checked")
        expect(names(page).first).to_have_text("model 498")
        part(page, "search").fill("MODEL 250")
        expect(names(page)).to_have_text(["model 250"])

        # Lower is better, and a search leaves the ranks as they are.
        part(page, "by").select_option("latency")
        expect(part(page, "table").locator("td.rank")).to_have_text("251")
        part(page, "search").fill("")
        part(page, "signature").select_option(label="1 entry: data:other")
        expect(names(page)).to_have_text(["model 500"])


@pytest.mark.parametrize("complete", [True, False])
@pytest.mark.parametrize(
    "parts", [(("voice", "a|user:b:c"),), (("voice", "a"), ("user:b", "c"))], ids=["bar", "colon"]
)
def test_signatures_with_the_same_text_and_other_parts_are_ranked_apart(parts, complete):
    first, second = Signature("dive", (("voice", "a"), ("user", "b:c"))), Signature("dive", parts)
    assert str(first) == str(second)
    entries, dive = [entry(1, first), entry(2, second, complete=complete)], benchmark_class("dive")
    keys = [each["key"] for each in views.ranking(dive, entries, "", "")["signatures"]]
    rows = [views.ranking(dive, entries, key, "")["rows"] for key in keys]
    assert [[row["id"] for row in some] for some in rows] == [["id1"], ["id2"]]


def test_a_table_opens_at_the_visitors_own_upload_and_marks_approximate_levels():
    level = {"L2": Score(1, 0, 2)}
    entries = [entry(1), entry(2), entry(3, OTHER, scores=level, submitter_judged=["L2"])]
    table = views.ranking(benchmark_class("avi"), entries, "dive|data:one", "gone", holding="id3")
    assert (table["signature"], table["by"]) == ("dive|data:other", "L2")
    assert table["columns"][0]["approximate"]
    [row] = csv.DictReader(views.as_csv(table).decode("utf-8-sig").splitlines())
    assert (row["approximate"], row["submitters_verdicts"], row["L2_high"]) == ("L2", "L2", "2")


@pytest.mark.parametrize("name", ["avi", "multi", "partner", "dive"])
def test_each_paper_has_its_figures_and_credit(name):
    papers = views.papers(benchmark_class(name))
    assert papers["tables"][0]["rows"]
    assert "rank" in papers["credit"][1]
