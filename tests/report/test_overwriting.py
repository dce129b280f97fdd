"""Pages and tables replace only their own kind, and leave other pages their media."""

import json
import os
import re
import shutil

import pytest

import avdialog
from support.commands import cli
from support.levels import row, wav, write_levels
from support.rated import make_run


def scored(folder, sound):
    """A run on one redistributable recording."""
    ask = {"id": "q", "task": "emotion_inference", "lang": "en", "audio": "a.wav"}
    ask |= {"question": "Why?", "options": ["joy", "fear", "rage", "calm"], "answer": "joy"}
    data = folder / "data"
    data.mkdir(parents=True)
    (data / "items.jsonl").write_text(json.dumps(ask))
    (data / "source.json").write_text('{"licence": "cc0-1.0", "redistributable": true}')
    (data / "a.wav").write_bytes(sound)
    avdialog.run("multi", "baseline:random", folder / "run", data=data)
    return folder / "run"


@pytest.fixture
def run(tmp_path):
    return scored(tmp_path / "one", wav())


@pytest.fixture
def other(tmp_path):
    return scored(tmp_path / "two", wav()[:-2] + b"\1\2")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def media_of(page):
    (url,) = set(re.findall(r"[\w.]+_files/\w+\.wav", page.read_text()))
    return page.parent / url


def test_no_file_of_the_users_is_replaced(run, tmp_path):
    data = run.parent / "data"
    tables = [tmp_path / name for name in ("paper.tex", "notes.md", "all.csv")]
    for path in tables:
        cli("report", run, "--table", path)
        path.write_text(path.read_text() + "Our model wins.\n")
    (run / "ratings.csv").write_text("format,rater\n1,Ana\n")
    (tmp_path / "index.html").write_text("<!doctype html>\n<title>avdialog report</title>")
    (tmp_path / "link.html").symlink_to(run / "items.jsonl")
    os.mkfifo(tmp_path / "pipe.html")
    before = contents(tmp_path)
    pages = [run / "manifest.json", data / "a.wav", run / "replies" / "new.jsonl"]
    pages += [tmp_path / name for name in ("index.html", "link.html", "pipe.html", "notes.md")]
    tables.append(run / "ratings.csv")
    for command, paths in (
        (["report", run, "--html"], pages),
        (["data", "show", data, "--out"], pages),
        (["report", run, "--table"], tables),
    ):
        for path in paths:
            done = cli(*command, path)
            assert (done.exit_code, "Fix: " in done.output) == (2, True), (command, path)
    assert contents(tmp_path) == before


def test_the_demo_and_ratings_refuse_such_a_file_before_any_work(tmp_path):
    (tmp_path / "report.html").write_text("Mine.")
    assert "is not replaced" in cli("demo", "--quick", "--out", tmp_path).output
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    from avdialog.annotation.page import RatingSession

    rated = make_run(tmp_path / "run", [["Yes."]])
    with pytest.raises(avdialog.InputError, match=r"end it in \.csv"):
        RatingSession([rated], ratings=rated / "replies" / "mine.jsonl")


def test_every_command_can_be_repeated(run, other, tmp_path):
    levels = write_levels(tmp_path / "levels", ASQA=[row("yes", audio_list=["./a.wav"])])
    avdialog.run("avi", "baseline:random", tmp_path / "avi", data=levels, limit=1)
    flags = [word for end in ("csv", "md", "tex") for word in ("--table", tmp_path / f"t.{end}")]
    (tmp_path / "p.html").touch()
    for runs in ([run, other, tmp_path / "avi"], [run], [other]):
        assert cli("report", *runs, *flags, "--html", tmp_path / "p.html").exit_code == 0
        assert cli("data", "show", levels, "--out", tmp_path / "i.html").exit_code == 0
    assert str(other) in (tmp_path / "t.csv").read_text()


@pytest.mark.parametrize(
    "head",
    [
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'">\n"""
        "<title>avdialog report</title>\n<style>\n",
        """<meta http-equiv="Content-Security-Policy" content="script-src 'none'">\n"""
        "<title>avi_open@1</title>\n<style>\n"
        "  :root { color-scheme: light dark; --line: #8884; --right: #12a150; }\n",
    ],
)
def test_pages_that_name_no_generator_are_ours_too(run, tmp_path, head):
    page = tmp_path / "old.html"
    page.write_text(f'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n{head}')
    assert cli("report", run, "--html", page).exit_code == 0


@pytest.mark.parametrize("away", ["", "a.wav"])
def test_a_page_without_its_data_keeps_the_earlier_media(run, tmp_path, away):
    page, data = tmp_path / "report.html", run.parent / "data"
    commands = [["report", run, "--html", page]]
    commands += [["data", "show", data, "--out", page]] if away else []
    cli(*commands[0])
    copy = media_of(page)
    (data / away).rename(tmp_path / "away")
    for command in commands:
        assert "earlier page's media is kept" in cli(*command).output
        assert copy.read_bytes() == wav()


@pytest.mark.parametrize("names", ["r.v1 r.v2", "r.html r.htm", "r r.html", "r.v1.html r.v1"])
def test_pages_of_like_names_keep_their_own_media(run, other, tmp_path, names):
    first, second = (tmp_path / name for name in names.split())
    cli("report", run, "--html", first)
    cli("report", other, "--html", second)
    assert media_of(first).read_bytes() == wav() != media_of(second).read_bytes()


def test_only_copies_that_no_page_plays_are_removed(run, other, tmp_path):
    page = tmp_path / "report.html"
    cli("report", run, "--html", page)
    copy, own = media_of(page), tmp_path / "report_files" / "0123456789abcdef.wav"
    own.write_text("Mine.")
    shutil.copy(page, tmp_path / "monday.html")
    cli("report", other, "--html", page)
    assert copy.exists()
    (tmp_path / "monday.html").unlink()
    cli("report", other, "--html", page)
    assert set(copy.parent.iterdir()) == {own, media_of(page)}
