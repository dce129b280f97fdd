"""The files of `report --items`: what they read back as, and what they may replace."""

import csv
import json
import os
import shutil

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import avdialog
from avdialog.reports.item_table import ItemTable, write_items
from support.cases import ROOT
from support.commands import cli
from support.tables import animal_rows, scored, write_rows

STORED = ROOT / "tests" / "data" / "formats"
SUFFIXES = ("jsonl", "csv", "parquet")
FORMULAS = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\tA", "\rA", " =A1", "'=A1", "＝A1"]
PLAIN = ["007", "-3", "-0.5", 'a "b", c;d', "a\nb\r\nc\rd\u2028e", "猫在叫。😀", "NA", "'tis", ""]
ODD = ["a\0b", "half \ud83d"]
FIELD = "a;=b"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, replies = tmp_path_factory.mktemp("odd"), [*FORMULAS, *PLAIN, *ODD]
    rows = animal_rows(len(replies) + 1, **{FIELD: lambda n: "=cmd" if n else "\udc00"})
    data = write_rows(folder / "data" / "q.jsonl", rows)
    scored(folder, data, replies, out=folder / "run", settings={"by": FIELD})
    return folder / "run"


@pytest.fixture(scope="module")
def results(run):
    return {str(run): avdialog.report(run).result}


def loaded(path, **options):
    kind = {".jsonl": "json"}.get(path.suffix, path.suffix[1:])
    cache = str(path.parent / "cache")
    return datasets.load_dataset(kind, data_files=str(path), cache_dir=cache, **options)["train"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_json_lines_and_parquet_hold_the_dataset_exactly(run, tmp_path, hub, suffix):
    path, expected = tmp_path / f"new/items.{suffix}", avdialog.items(run)
    assert cli("report", run, "--items", path).exit_code == 0
    assert list(expected["reply"]) == [*FORMULAS, *PLAIN, "a\0b", "half \\ud83d", None]
    assert loaded(path).to_list() == expected.to_list()
    frame = pd.read_json(path, lines=True) if suffix == "jsonl" else pd.read_parquet(path)
    assert list(frame["reply"])[:-1] == list(expected["reply"])[:-1]


def test_text_stays_text_in_the_csv(run, results, tmp_path, hub):
    path = write_items(results, tmp_path / "items.CSV").rename(tmp_path / "items.csv")
    replies = [*(f"'{text}" for text in FORMULAS), *PLAIN, "a\\x00b", "half \\ud83d", ""]
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [row["reply"] for row in csv.DictReader(file)] == replies
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert (list(frame["reply"]), list(frame[FIELD][:2])) == (replies, ["\\udc00", "'=cmd"])
    assert list(loaded(path)["score"]) == list(avdialog.items(run)["score"])
    assert f'"{FIELD}"\n' in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_earlier_file_is_replaced_whatever_its_runs(results, tmp_path, suffix):
    path = tmp_path / f"items.{suffix}"
    path.touch()
    other = {"other": avdialog.report(STORED / "release-0.1.0" / "dive" / "run").result}
    sizes = [write_items(each, path).stat().st_size for each in (results, {}, other, results)]
    assert sizes[1] < sizes[2] != sizes[0] == sizes[3]
    assert list(tmp_path.iterdir()) == [path]


def test_a_table_that_the_user_has_added_to_is_kept(results, tmp_path):
    lines, sheet, parquet = (write_items(results, tmp_path / f"a.{end}") for end in SUFFIXES)
    frame = pd.read_parquet(parquet).assign(note="mine")
    frame.to_json(tmp_path / "pandas.jsonl", orient="records", lines=True, force_ascii=False)
    frame.to_csv(tmp_path / "pandas.csv", index=False, encoding="utf-8-sig")
    frame.to_parquet(tmp_path / "pandas.parquet")
    table = pq.read_table(parquet)
    pq.write_table(table.append_column("note", pa.array(frame["note"])), parquet)
    noted = (json.loads(line) | {"note": "mine"} for line in lines.read_bytes().splitlines())
    write_rows(tmp_path / "noted.jsonl", noted)
    for path, added in ((lines, b'{"note":"mine"}\n'), (sheet, b"Our model wins.\n")):
        path.write_bytes(path.read_bytes() + added)
    for end in SUFFIXES:
        (tmp_path / f"binary.{end}").write_bytes(b"\xff\0[")
    before = contents(tmp_path)
    for path in before:
        with pytest.raises(avdialog.InputError, match="is not replaced"):
            write_items(results, path)
    assert contents(tmp_path) == before


def test_nothing_is_written_among_the_files_of_a_run_or_a_dataset(tmp_path):
    write_rows(tmp_path / "data" / "q.jsonl", animal_rows(2))
    run = tmp_path / "run"
    scored(tmp_path, tmp_path / "data", ["A", "B"], out=run)
    shutil.copytree(STORED / "dataset-1", tmp_path / "built")
    write_rows(tmp_path / "shards" / "test-00000-of-00001.jsonl", [{}])
    (tmp_path / "link.jsonl").symlink_to(run / "items.jsonl")
    (tmp_path / "journal").symlink_to(run / "replies")
    (tmp_path / "folder.csv").mkdir()
    os.mkfifo(tmp_path / "pipe.jsonl")
    before = contents(tmp_path)
    names = ["run/items.jsonl", "run/ratings.csv", "run/replies/a.jsonl", "run/verdicts/a/b.jsonl"]
    names += ["data/q.jsonl", "data/q2.jsonl", "data/sub/a.csv", "built/data/a.parquet"]
    names += ["shards/a.jsonl", "link.jsonl", "journal/a.jsonl", "folder.csv", "pipe.jsonl"]
    for path in (*(tmp_path / name for name in names), *run.glob("replies/*")):
        done = cli("report", run, "--items", path)
        assert (done.exit_code, "Fix: " in done.output) == (2, True), path
    assert contents(tmp_path) == before
    assert cli("report", run, "--items", run / "rows.jsonl").exit_code == 0
    assert scored(tmp_path, tmp_path / "data", ["A", "B"], out=run)["complete"]


def test_an_unknown_suffix_is_refused_before_any_work(run, tmp_path):
    flags = "--items", tmp_path / "items.xlsx", "--table", tmp_path / "scores.csv"
    done = cli("report", run, tmp_path / "no-run", *flags)
    assert (done.exit_code, ".jsonl, .csv or .parquet" in done.output) == (2, True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interrupted_write_leaves_the_earlier_file(results, tmp_path, monkeypatch, suffix):
    path, rows = write_items(results, tmp_path / f"items.{suffix}"), ItemTable.rows
    before = contents(tmp_path)

    def interrupted(self):
        yield next(rows(self))
        raise KeyboardInterrupt

    monkeypatch.setattr(ItemTable, "rows", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_items(results, path)
    assert contents(tmp_path) == before
