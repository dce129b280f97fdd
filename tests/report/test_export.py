"""Scores as CSV, Markdown and LaTeX."""

import csv
import html
import json
import pickle
import re
from dataclasses import replace

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import avdialog
from avdialog.base.errors import InputError
from avdialog.reports.export import write_table
from avdialog.reports.report import Report, results_of
from support.dialogues import counted
from support.levels import questions
from support.server import number_of

NAME = "=1+1|<b>*x*_y_ \\input{z} $&% [a](b)"


@pytest.fixture
def reports(tmp_path, server):
    server.answer = lambda body: counted("yes" if number_of(body) else web.Response(status=400))
    data = questions(tmp_path / "levels", 4)
    found = {
        "a": avdialog.run("avi", "openai:m", tmp_path / "a", data=data),
        "b": avdialog.run("avi", "baseline:random", tmp_path / "b", data=data, limit=2),
    }
    found["a"].result = replace(found["a"].result, model=NAME)
    return found


def rendered_cells(path):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(path.read_text())
    cells = re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", page)
    assert "<" not in "".join(cells)
    return [html.unescape(cell) for cell in cells]


def test_csv_keeps_numbers_gaps_and_the_signature(reports, tmp_path):
    with write_table(results_of(reports), tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        found = {(row["run"], row["name"]): row for row in csv.DictReader(file)}
    task, row = reports["a"]["tasks"]["ASQA"], found["a", "ASQA"]
    assert [float(row[n]) for n in ("score", "low", "high", "failed")] == [100, task["low"], 100, 1]
    assert (row["model"], row["complete"]) == (f"'{NAME}", "false")
    assert row["signature"] == reports["a"]["signature"]
    assert [found["b", "L2"][n] for n in ("score", "low", "approximate")] == ["", "", "true"]


def test_markdown_says_what_is_incomplete_or_unlike(reports, tmp_path):
    path = write_table(results_of(reports), tmp_path / "t.md")
    cells, low = rendered_cells(path), reports["a"]["tasks"]["ASQA"]["low"]
    assert cells[:3] == ["Score", f"{NAME} (incomplete)", "baseline:random"]
    assert cells[3:5] == ["ASQA", f"100.00 ({low:.1f} to 100.0) *"]
    assert cells[-3:] == ["L4 (approximate)", "n/a", "n/a"]
    assert "signatures differ in tasks" in path.read_text()
    assert reports["b"]["signature"] in MarkdownIt().render(path.read_text())


def test_any_name_stays_one_cell_of_text(reports, tmp_path):
    @given(st.text("\\`*_{}[]<>()#!|~$&%^:-=a1 \n", min_size=1, max_size=12).filter(str.strip))
    def check(name):
        one = {"b": replace(reports["b"].result, model=name)}
        assert rendered_cells(write_table(one, tmp_path / "t.md"))[1] == " ".join(name.split())
        header = write_table(one, tmp_path / "t.tex").read_text().splitlines()[5]
        cell = header.removeprefix("Score & ").removesuffix(r" \\")
        known = r"\\(text[a-z]+|allowbreak|`)\{\}|\\[&%$#_{}]|\{[][*]?\}"
        assert not set(re.sub(known, "", cell)) & set("\\{}&%$#_^~[]<>|`")

    check()


def test_another_suffix_is_refused(reports, tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.md or \.tex"):
        write_table(results_of(reports), tmp_path / "t.xlsx")


def test_a_stored_copy_of_a_report_prints_the_same_table(reports):
    for report in reports.values():
        from_json = str(Report(json.loads(json.dumps(report))))
        assert all(f"{task['score']:.2f}" in from_json for task in report["tasks"].values())
        assert str(pickle.loads(pickle.dumps(report))) == str(report)
