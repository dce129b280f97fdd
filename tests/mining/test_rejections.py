"""What a decision does to the dataset and to runs on it, with and without an export."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import avdialog
from avdialog import InputError
from avdialog.annotation.page import RatingSession
from avdialog.base.errors import MediaError
from avdialog.benchmarks.registry import make_benchmark
from avdialog.catalog.loader import open_data
from avdialog.data.dataset import read_index
from avdialog.mining.decisions import Decision, DecisionLog, Rejections, candidate_digest
from avdialog.mining.export import export
from avdialog.mining.folder import MiningFolder
from avdialog.mining.review_page import MiningReview
from avdialog.mining.run import export_and_report
from avdialog.reports.export import write_page
from avdialog.web import server
from support.commands import cli
from support.curation import SAID, calls_of, decide, exported, make_mine
from support.media import needs_ffmpeg
from support.pages import rows_of

pytestmark = [pytest.mark.slow, needs_ffmpeg]

#: The targets in the page's order.
FIRST, SECOND, THIRD = SAID[4], SAID[2], SAID[3]


@pytest.fixture(scope="module")
def stock(video_file, tmp_path_factory):
    made = make_mine(tmp_path_factory.mktemp("stock") / "mined", video_file)
    export(made, unreviewed=True)
    return made.folder


@pytest.fixture
def mine(stock, tmp_path):
    """As `mine --unreviewed` leaves it."""
    return MiningFolder.open(Path(shutil.copytree(stock, tmp_path / "mined")))


def log(mine, text, reason=None, **edits):
    """Save a decision and do nothing else, as a page that is killed at once does."""
    (one,) = (c for c in mine.candidates() if c.row["reference"]["text"] == text)
    verdict = "rejected" if reason else "accepted"
    about = {"id": one.row["id"], "shown": candidate_digest(one), "who": "Ana", "when": 0}
    line = Decision(**about, verdict=verdict, reason=reason, edits=edits).model_dump_json()
    with DecisionLog(mine.folder).path.open("a") as file:
        file.write(f"{line}\n")
    return one.row["id"]


def opened(folder):
    return open_data(make_benchmark("partner"), folder, None)


def run(mine):
    out = mine.folder.parent / "run"
    avdialog.run("partner", "baseline:random", out, data=mine.folder)
    return out


def clips_on_page(out):
    """By the item's target, the bytes of its video or why there are none."""
    page = write_page({str(out): avdialog.report(out).result}, out.parent / "page.html")
    items = map(json.loads, (out / "items.jsonl").read_text().splitlines())
    rows, found = rows_of(page), {}
    for item in items:
        first = rows[item["key"]]["question"]["media"][0]
        clip = first.get("problem") or (page.parent / first["url"]).read_bytes()
        found[item["hidden"]["reference"]] = clip
    return found


def dataset_files(folder):
    paths = [folder / "README.md", folder / "avdialog.json", *folder.glob("data/*")]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def start_and_stop(mine, monkeypatch, *flags, work=lambda review: None):
    def serve(review, port):
        work(review)
        return server.RunningPage("", lambda: None)

    monkeypatch.setattr("avdialog.mining.review_page.serve_mine_review", serve)
    monkeypatch.setattr(server, "serve_until_stopped", lambda served: None)
    done = cli("review", mine.folder, *flags)
    assert done.exit_code == 0
    return done.output


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
def test_private_footage_has_left_the_files_when_the_page_is_killed(mine):
    tests = str(Path(__file__).parents[1])
    code = (
        f"import os, sys; sys.path.insert(0, {tests!r}); from support.curation import *; "
        "from pathlib import Path; mine = MiningFolder.open(Path(sys.argv[1])); "
        "decide(calls_of(mine), 0, 'privacy'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, mine.folder]).returncode == -signal.SIGKILL
    (file,) = mine.folder.rglob("*.parquet")
    assert FIRST not in str(pq.read_table(file, columns=["reference"]).to_pylist())
    assert not list(mine.folder.rglob("*.wav"))
    assert list(exported(mine.folder)) == [SECOND, THIRD]


@pytest.mark.parametrize("verb", ["run", "show", "withhold", "push"])
def test_no_command_uses_an_item_that_was_rejected_after_the_export(mine, verb, monkeypatch):
    gone, out = log(mine, FIRST, "privacy"), mine.folder.parent / "out"
    stays = mine.candidates()[0].row["id"]
    if verb == "run":
        text = (run(mine) / "items.jsonl").read_text()
    elif verb == "show":
        cli("data", "show", mine.folder, "--out", out)
        text = (out / "index.html").read_text()
    else:
        if verb == "push":
            copy = lambda folder, repo, public: shutil.copytree(folder, out)  # noqa: E731
            monkeypatch.setattr("avdialog.data.push.push_dataset", copy)
        cli("data", verb, mine.folder, *(["me/mined"] if verb == "push" else ["--out", out]))
        text = str(pq.read_table(out / "data", columns=["key"]).to_pydict())
    assert (gone in text, stays in text) == (False, True)


def test_a_reader_applies_rejections_and_licences_and_changes_nothing_else(mine):
    before = {item.hidden["reference"]: item.to_json() for item in opened(mine.folder).items}
    log(mine, THIRD, persona="A cook.")
    untouched = dataset_files(mine.folder)
    opened(mine.folder)
    assert dataset_files(mine.folder) == untouched

    log(mine, FIRST, "quality")
    log(mine, SECOND, target="No name.", licence="All rights reserved")
    assert "may not be redistributed" in cli("data", "push", mine.folder, "me/mined").output
    found = exported(mine.folder)
    assert (list(found), found[THIRD].to_json()) == (["No name.", THIRD], before[THIRD])
    assert "1 of 2 items are unreviewed" in read_index(mine.folder).source.notes[0]

    log(mine, SECOND, "privacy")
    log(mine, THIRD, "privacy")
    with pytest.raises(InputError, match="no exported items"):
        opened(mine.folder)


def test_a_folder_whose_decisions_cannot_be_applied_is_refused(mine, monkeypatch):
    def full(*arguments, **options):
        raise OSError(28, "No space left on device")

    log(mine, FIRST, "privacy")
    with monkeypatch.context() as patch:
        patch.setattr("pyarrow.parquet.ParquetWriter", full)
        with pytest.raises(InputError, match=r"follow its review.*No space"):
            opened(mine.folder)
    DecisionLog(mine.folder).path.write_text("{}\n")
    with pytest.raises(InputError, match="line 1"):
        opened(mine.folder)


def test_footage_rejected_for_privacy_stays_out_when_it_is_mined_again(mine, video_file):
    log(mine, FIRST, "privacy")
    again = make_mine(mine.folder, video_file, "A guest.")
    funnel = export_and_report(MiningFolder.open(again.folder), "review", True, None)
    assert (funnel["exported"], "was rejected: 1." in funnel["notes"][-1]) == (2, True)
    call = calls_of(again)
    assert call("show", position=0)["item"]["rejection"]["reason"] == "privacy"
    decide(call, 0)
    assert export(again, unreviewed=True).items == 3


def test_a_cut_that_moves_into_the_next_second_stays_private():
    about = {"shown": "", "verdict": "rejected", "who": "Ana", "when": 0}
    rejections = Rejections([Decision(id="v-00007-a", reason="privacy", **about)])
    assert rejections.of_unreviewed("v-00008-b", ["v-00008-b"])
    assert not rejections.of_unreviewed("v-00008-b", ["v-00007-c", "v-00008-b"])
    assert not any(rejections.of_unreviewed(other, []) for other in ("v-00009-b", "w-00007-a"))


def test_starting_and_stopping_the_page_leaves_the_dataset_alone(mine, monkeypatch):
    card = mine.folder / "README.md"
    card.write_text(f"{card.read_text()}\nMy own note.\n")
    before = dataset_files(mine.folder)
    for flags in ([], ["--unreviewed"]):
        start_and_stop(mine, monkeypatch, *flags)
        assert dataset_files(mine.folder) == before

    def reject(review):
        assert review.decide("Ana", review.tokens[0], "quality", {}, None)

    said = start_and_stop(mine, monkeypatch, work=reject)
    assert "2 of them unreviewed" in said
    log(mine, SECOND)
    assert "1 of them unreviewed" in start_and_stop(mine, monkeypatch)
    assert list(exported(mine.folder)) == [SECOND, THIRD]


def test_a_run_keeps_its_videos_through_exports_but_not_private_ones(mine, video_file):
    out = run(mine)
    before = clips_on_page(out)
    assert {type(clip) for clip in before.values()} == {bytes}
    log(mine, FIRST, "quality")
    log(mine, SECOND, target="Edited.")
    assert export(mine, unreviewed=False).items == 1
    assert clips_on_page(out) == before

    # Nothing of these items is left to cut them from.
    assert export(make_mine(mine.folder, video_file, "A guest."), unreviewed=False).items == 0
    assert clips_on_page(out) == before

    log(make_mine(mine.folder, video_file), THIRD, "privacy")
    after = clips_on_page(out)
    assert "rejected it (privacy)" in after.pop(THIRD)
    assert after == {target: before[target] for target in (FIRST, SECOND)}
    export(mine, unreviewed=False)
    copies = (path.read_bytes() for path in out.parent.rglob("*.mp4"))
    assert before[THIRD] not in copies


def test_an_earlier_run_shows_no_word_or_speech_of_a_private_item(mine):
    out = run(mine)
    clips_on_page(out)
    copies = out.parent / "page_files"
    assert len(list(copies.iterdir())) == 6
    running = RatingSession([out])
    gone = log(mine, FIRST, "privacy")
    clips_on_page(out)
    assert FIRST not in (out.parent / "page.html").read_text()
    assert len(list(copies.iterdir())) == 4
    rows = avdialog.items(out)
    assert {row["key"] for row in rows if not (row["reply"] or row["reference"])} == {
        f"next_turn/{gone}"
    }
    running.refresh()
    for session in (running, RatingSession([out])):
        rated = {form.rated.item.key for each in session.forms.values() for form in each}
        assert (len(rated), f"next_turn/{gone}" in rated) == (2, False)


def test_a_run_whose_clips_an_earlier_export_deleted_gets_them_cut_again(mine):
    out = run(mine)
    before = clips_on_page(out)
    export(mine, unreviewed=False)
    shutil.rmtree(mine.folder / "mining" / "clips")
    assert clips_on_page(out) == before


def test_an_open_dataset_outlasts_an_export_and_stops_at_a_rejection(mine):
    dataset = opened(mine.folder)
    log(mine, FIRST, "not_visual")
    log(mine, SECOND)
    export(mine, unreviewed=False)
    assert all(dataset.files(item)["video"][0].read() for item in dataset.items[:2])
    with pytest.raises(MediaError, match=r"rejected it \(not_visual\)"):
        dataset.files(dataset.items[2])


def test_a_rejection_keeps_the_saved_edits(mine):
    def item():
        return calls_of(mine)("show", position=0)["item"]

    log(mine, FIRST, target="Edited.")
    log(mine, FIRST, "quality")  # whose line lists no edit
    assert item()["fields"]["target"] == "Edited."
    call = calls_of(mine)
    decide(call, 0, "bad_transcript", persona="A cook.")
    assert "without your latest edits" in decide(call, 0, "privacy", target=" ")["warning"]
    call("decide", **{name: item()[name] for name in ("token", "version", "seen")}, fields={})
    assert [each["reason"] for each in item()["history"]][-2:] == ["privacy", None]
    MiningReview(mine.folder).export()
    assert exported(mine.folder)["Edited."].inputs["persona"] == "A cook."
