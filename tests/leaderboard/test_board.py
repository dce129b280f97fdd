"""Scoring, refusing, storing and ranking submissions."""

import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.benchmarks.avi.benchmark import Avi, AviTask
from avdialog.leaderboard import board as quota
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.ranking import BoardEntry, rank_entries
from avdialog.leaderboard.rescoring import CheckedSubmission
from avdialog.leaderboard.submission_file import MAX_JSON_BYTES
from avdialog.leaderboard.views import BoardViews
from avdialog.reports.result import Score
from avdialog.reports.signature import Signature
from support.boards import edited, references, submission, submitted
from support.cases import ROOT
from support.commands import cli
from support.levels import GOLDEN


@pytest.fixture
def data(tmp_path):
    return references(tmp_path / "data")


@pytest.fixture
def board(tmp_path, data):
    return open_board(tmp_path / "results", [data])


@pytest.fixture
def file(tmp_path, data):
    return submission(data, tmp_path, "usual", 15)


def values(entry):
    return {name: score.value for name, score in entry.scores.items()}


def table(board, column="AVH"):
    return [(row.rank, row.name) for row in BoardViews(board).table("avi", by=column).rows]


@pytest.mark.parametrize(
    ("benchmark", "data", "predictions", "rules"),
    [
        ("avi", GOLDEN / "levels", GOLDEN / "predictions" / "clean", "strict"),
        ("avi", GOLDEN / "levels", GOLDEN / "predictions" / "messy", "strict"),
        ("avi", GOLDEN / "levels", GOLDEN / "predictions" / "clean", "official"),
        (
            "dive",
            ROOT / "tests/data/dive",
            ROOT / "tests/data/dive/predictions/jittery.jsonl",
            None,
        ),
    ],
)
def test_a_board_gives_the_reports_numbers(tmp_path, benchmark, data, predictions, rules):
    report = avdialog.score(benchmark, data, predictions, out=tmp_path / "run", rules=rules)
    submitted(tmp_path / "run", tmp_path / "results")
    (entry,) = open_board(tmp_path / "results", [data]).entries(benchmark)
    expected = {n: (t["score"], t["low"], t["high"]) for n, t in report["tasks"].items()}
    expected |= {n: (report["summary"][n], *i) for n, i in report["summary"]["intervals"].items()}
    expected = {name: each for name, each in expected.items() if each[0] is not None}
    assert (entry.complete, str(entry.signature)) == (True, report["signature"])
    assert {
        name: astuple(each) for name, each in entry.scores.items() if "." not in name
    } == expected


def test_edited_scores_rank_by_their_replies(board, data, tmp_path):
    board.submit(submission(data, tmp_path, "good", 20))
    board.submit(submission(data, tmp_path, "close", 19))
    boast = submission(data, tmp_path, "boast", 4)
    assert values(board.submit(edited(boast, lambda r: r.update(scores={"AVH": 100}))))["AVH"] == 20
    assert table(board) == [(1, "good"), (1, "close"), (3, "boast")]


@pytest.mark.parametrize("rules", ["strict", "official"])
def test_leaving_wrong_replies_out_earns_nothing(board, file, rules):
    def pick(record):
        record["manifest"]["settings"]["rules"] = rules
        record["manifest"]["data"]["tasks"]["AVH"] |= {"selected": 15, "available": 15}
        record["replies"] = [
            r for r in record["replies"] if r["output"]["text"] == "yes" or "ASQA" in r["key"]
        ]

    entry = board.submit(edited(file, pick))
    assert (entry.complete, entry.lacks) == (False, ["some replies to AVH"])
    assert values(entry) == {"ASQA": 75}


def test_other_settings_are_ranked_apart(board, file):
    board.submit(file)
    board.submit(edited(file, lambda r: r["manifest"]["settings"].update(rules="official")))
    assert [each.entries for each in BoardViews(board).tables("avi")] == [1, 1]


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda r: r.update(format=2), "has format 2, and this avdialog reads up to 1"),
        (lambda r: r["manifest"].update(format=2), "the run in the file has format 2"),
        (lambda r: r.pop("kind"), "is not a submission"),
        (lambda r: r["replies"].append(r["replies"][3]), 'repeats the id "AVH/3"'),
        (lambda r: r["replies"][0].update(key="AVH/99"), '"AVH/99" is no item of its data'),
        (lambda r: r["replies"][0].update(key=7), 'reply 1 has no "key"'),
        (lambda r: r["replies"][0].update(variant="repeat=2"), "no trial of its run"),
        (lambda r: r["replies"][0].update(output={}), 'lacks "text"'),
        (lambda r: r["replies"][0]["output"].update(text=None), "replies.0.output.text"),
        (lambda r: r["replies"][0]["output"].update(raw="<think>"), "output.raw"),
        (lambda r: r["replies"][0]["output"].update(overflow=True), "output.overflow"),
        (lambda r: r["replies"][0]["output"].update(audio="../../key.wav"), "output.audio"),
        (lambda r: r.update(scores=nested(32)), "nested past the limit of 32 levels"),
        (lambda r: r.update(scores=[0] * 2_000_000), "limit of 2,000,000 values"),
        (lambda r: r.update(cost=float("nan")), "finite number"),
        (lambda r: r.update(name="a\u202eb"), "control characters"),
        (lambda r: r.update(verdicts={"rewrite": []}), "no such assessor"),
        (lambda r: r["manifest"].update(repeats=10**9), "limit of 100 repeats"),
        (lambda r: r["manifest"].update(benchmark="x"), "a benchmark that this board does not"),
        (lambda r: r["manifest"].update(benchmark="dive"), "submit a run of avi"),
        (lambda r: r["manifest"].update(conditions={"rules": "strict"}), "cannot be a condition"),
        (lambda r: r["manifest"]["settings"].update(rules="mine"), "'strict' or 'official'"),
    ],
)
def test_a_file_is_refused_with_its_cause(board, file, tmp_path, change, cause):
    with pytest.raises(avdialog.InputError) as refused:
        board.submit(edited(file, change))
    assert cause in str(refused.value)
    assert (str(tmp_path) in str(refused.value), board.store.listing()) == (False, {})


def test_other_data_is_refused(board, tmp_path):
    other = submission(references(tmp_path / "other", label="no"), tmp_path, "m", 3)
    with pytest.raises(avdialog.InputError, match=r'other data.*its items of "AVH" are not those'):
        board.submit(other)


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path, good: path.write_bytes(b""), "not valid JSON"),
        (lambda path, good: path.write_bytes(good[:-50]), "not valid JSON"),
        (lambda path, good: path.write_bytes(b"\xff\xd8\xff"), "not JSON in UTF-8"),
        (lambda path, good: path.write_bytes(b"[" * 10**6), "nested past the limit"),
        (lambda path, good: path.write_bytes(b" " * MAX_JSON_BYTES + good), "limit of 64 MiB"),
        (lambda path, good: path.write_bytes(b"PK\x03\x04" + good), "damaged ZIP"),
        (lambda path, good: zipped(path, {"submission.json": good, "../x": ""}), "stray file"),
        (lambda path, good: zipped(path, {"audio/a/b.wav": ""}), "holds no submission.json"),
        (lambda path, good: zipped(path, {"submission.json": good}, zipfile.ZIP_BZIP2), "ZIP"),
        (
            lambda path, good: zipped(path, {"submission.json": b" " * MAX_JSON_BYTES + good}),
            "limit of 64 MiB",
        ),
    ],
)
def test_a_file_that_is_no_submission_is_refused(board, file, tmp_path, write, cause):
    write(tmp_path / "sent", file.read_bytes())
    with pytest.raises(avdialog.InputError, match=cause):
        board.submit(tmp_path / "sent")


def test_a_bad_stored_file_is_skipped_by_name(board, file, data, tmp_path):
    board.submit(file)
    (tmp_path / "results" / "broken.json").write_text("{")
    edited(file, lambda r: r["replies"][0].update(output={}), tmp_path / "results" / "odd.json")
    again = open_board(tmp_path / "results", [data])
    assert table(again) == [(1, "usual")]
    assert [why.split('"')[1] for why in again.skipped] == ["broken.json", "odd.json"]


def test_an_error_in_scoring_does_not_quote_the_references(board, file, monkeypatch):
    def statistics(self, items, outputs):
        raise KeyError(f"the label {items[0].hidden['label']}")

    monkeypatch.setattr(AviTask, "statistics", statistics)
    with pytest.raises(avdialog.InputError, match="does not fit its task") as refused:
        board.submit(file)
    assert ("label" in str(refused.value), refused.value.__cause__) == (False, None)


def test_ten_uploads_at_once_lose_none(board, file, data, tmp_path):
    files = [edited(file, lambda r, n=n: r.update(name=f"m{n}")) for n in range(10)]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(board.submit, files))
    assert len(board.entries("avi")) == len(table(open_board(tmp_path / "results", [data]))) == 10


def test_nobody_replaces_anothers_entry(board, file, data, tmp_path):
    board.submit(file, "ann")
    board.submit(file, "bob")
    board.submit(submission(data, tmp_path, "usual", 2), "bob")
    found = sorted((entry.user, values(entry)["AVH"]) for entry in board.entries("avi"))
    assert found == [("ann", 75), ("bob", 10), ("bob", 75)]
    with pytest.raises(avdialog.InputError, match="on the board already"):
        board.submit(file, "ann")
    with pytest.raises(avdialog.InputError, match="not a Hub user's name"):
        board.submit(file, "bob/../ann")


def test_a_users_rate_is_limited_across_restarts(board, file, data, tmp_path, monkeypatch):
    monkeypatch.setattr(quota, "ENTRIES_A_DAY", 2)
    monkeypatch.setattr(quota, "TRIES_AN_HOUR", 3)
    files = [edited(file, lambda r, n=n: r.update(name=f"m{n}")) for n in range(6)]
    with ThreadPoolExecutor(5) as pool:
        sent = [pool.submit(board.submit, each, "ann") for each in files[1:]]
    assert 1 <= sum(each.exception() is None for each in sent) <= 2
    again = open_board(tmp_path / "results", [data])
    if len(again.entries("avi")) == 1:
        again.submit(file, "ann")
    with pytest.raises(avdialog.InputError, match=r"(?s)limit of 2 entries in a day.*UTC"):
        again.submit(files[0], "Ann")
    for cause in [*["not a submission"] * 3, "limit of 3 tries"]:
        with pytest.raises(avdialog.InputError, match=cause):
            again.submit(edited(file, dict.clear), "bob")


def test_scores_are_cached_by_content_references_and_scorer(file, data, tmp_path, monkeypatch):
    scored, entry = [], CheckedSubmission.entry
    monkeypatch.setattr(
        CheckedSubmission, "entry", lambda *given: scored.append(1) or entry(*given)
    )

    def restart(data=data):
        scored.clear()
        return [values(e)["AVH"] for e in open_board(results, [data]).entries("avi")], len(scored)

    results = tmp_path / "results"
    open_board(results, [data]).submit(file)
    assert (len(scored), restart()) == (1, ([75], 0))
    (stored,) = results.iterdir()
    edited(stored, lambda r: r["replies"][0]["output"].update(text="no"), stored)
    assert (restart(), restart()) == (([70], 1), ([70], 0))
    monkeypatch.setattr(Avi, "scorer_version", 99)
    assert restart() == ([70], 1)
    assert restart(references(tmp_path / "other", label="no")) == ([], 0)


def test_files_that_are_dropped_in_or_removed_show_on_refresh(board, file, tmp_path):
    (tmp_path / "results" / "users" / "ann").mkdir(parents=True)
    copy = shutil.copy(file, tmp_path / "results" / "users" / "ann" / "mine.json")
    board.refresh()
    assert [entry.user for entry in board.entries("avi")] == ["ann"]
    copy.unlink()
    board.refresh()
    assert board.entries("avi") == []


def test_a_comparison_names_no_item(board, data, tmp_path):
    first = board.submit(submission(data, tmp_path, "a", 2))
    file = submission(data, tmp_path, "b", 19)
    second = board.submit(edited(file, lambda r: r["replies"].pop()))
    found = board.compare(first.id, second.id)
    assert {name: task["difference"] for name, task in found["tasks"].items()} == {"AVH": 85}
    assert "AVH/" not in json.dumps(found)


def test_the_default_board_builds_no_suite_for_other_data(file, tmp_path):
    board = open_board(tmp_path / "results")
    assert "labels are public" in board.data.of("multi")[0].about
    with pytest.raises(avdialog.InputError, match="other data"):
        board.submit(file)


def test_a_withheld_copy_is_no_reference(data, tmp_path):
    assert cli("data", "withhold", data, "--out", tmp_path / "open").exit_code == 0
    with pytest.raises(avdialog.InputError, match="give the board the full copy"):
        open_board(tmp_path / "results", [tmp_path / "open"])


def test_equal_scores_have_equal_ranks_however_many_others_an_entry_has():
    def entry(name, value, more):
        scores = dict.fromkeys(["x", *more], Score(value, value - 4, value + 4))
        known = name, "m", None, "avi", Signature("avi", ()), True, [], scores, [], False, None, []
        return BoardEntry(*known, groups={"x": 20})

    ranks = rank_entries([entry("a", 60, ""), entry("b", 60, "abcdefg"), entry("c", 51, "")], "x")
    assert ranks["a"] == ranks["b"]


@given(st.lists(st.lists(st.integers(0, 20), min_size=3, max_size=3).map(sorted)), st.booleans())
def test_places_lie_apart_only_where_intervals_do(spans, lower):
    def entry(number, low, value, high):
        scores, signature = {"x": Score(value, low, high)}, Signature("avi", ())
        known = str(number), "m", None, "avi", signature, True, [], scores, [], False, None, []
        return BoardEntry(*known, groups={"x": 20})

    ranks = rank_entries([entry(n, *span) for n, span in enumerate(spans)], "x", lower)
    for number, (low, _, high) in enumerate(spans):
        own = ranks[str(number)]
        better = [b < low if lower else a > high for a, _, b in spans]
        assert own.best == 1 + sum(better) <= own.worst
        assert all(better[int(n)] for n, other in ranks.items() if other.worst < own.best)


def test_scores_cached_by_an_earlier_version_are_made_again(data, tmp_path):
    board = open_board(tmp_path / "results", [data])
    entry = board.submit(submission(data, tmp_path, "m", 10))
    cached = json.loads(board.store.recall())
    for each in cached.values():
        del each["entry"]["submitter_judged"]
        each["entry"] |= {"signature": str(entry.signature), "scores": {"AVH": [1, 0, 2, False]}}
    board.store.remember(json.dumps(cached).encode())
    again = open_board(tmp_path / "results", [data])
    assert (again.entries("avi"), again.skipped) == ([entry], [])
