"""What was made on the default build of `dive_open@1` still resumes, scores and is ranked."""

from hashlib import md5

import pytest

import avdialog
from avdialog.benchmarks.dive.suite import scripts, version_1
from avdialog.benchmarks.dive.suite.script import frames
from avdialog.benchmarks.registry import make_benchmark
from avdialog.catalog.loader import open_data
from support.board_scores import board_scores
from support.commands import cli
from support.streams import Stepper, scripted

pytestmark = pytest.mark.slow

RELEASED = {
    "VTI": "f19fa0da38ebd8c8",
    "SPI": "41217c51b77bda6e",
    "CQI": "829db72565765bce",
    "ORA": "ad43d44cb12191f6",
    "AVAT": "d65c1784bdd28570",
    "CAT": "399b1fd59b8e06d0",
}


def test_its_items_are_those_that_were_released():
    dataset = open_data(make_benchmark("dive"), "dive_open@1", None)
    assert (dataset.source.name, dataset.fingerprints) == ("dive_open@1", RELEASED)


def test_todays_scripts_say_what_its_rows_do():
    rows = iter(version_1._rows())
    for script in (script for task in RELEASED for script in scripts(task, 100, 0)):
        row = next(rows)
        fixed = version_1._at_fixed_time(script, row) if script.cued_events else script
        lines = [tuple(line.values()) for line in row["transcript"]]
        assert ([line[:3] for line in fixed.lines], fixed.duration) == (lines, row["duration"])
        assert [s.record()["reference"] for s in fixed.slots] == [
            s["reference"] for s in row["slots"]
        ]


def test_its_arrow_moves_at_the_fixed_time():
    row = [row for row in version_1._rows() if row["task"] == "ORA"][1]
    pictures = [
        md5(f.tobytes()).digest()
        for f in frames(version_1._at_fixed_time(scripts("ORA", 2, 0)[1], row))
    ]
    moves = [n / 4 for n in range(1, len(pictures)) if pictures[n] != pictures[n - 1]]
    assert moves[-1] == row["slots"][-1]["cue"]


@pytest.mark.parametrize("data", [None, "dive_open"])
def test_a_run_resumes_on_it_without_naming_it(tmp_path, monkeypatch, data):
    spec, out = scripted(monkeypatch, Stepper(lambda *_: None)), tmp_path / "run"
    avdialog.run("dive", spec, out, data="dive_open@1", tasks="ORA", limit=2)
    report = avdialog.run("dive", spec, out, data=data, tasks="ORA", limit=4)
    assert (report["complete"], report["tasks"]["ORA"]["items"]) == (True, 4)
    assert "data:dive_open@1#" in report["signature"]
    fresh = avdialog.run("dive", "baseline:silent", tmp_path / "new", data=data, limit=1)
    assert "data:dive_open@2#" in fresh["signature"]


def test_a_board_ranks_entries_of_both_versions(tmp_path):
    for version in "12":
        out = tmp_path / version
        avdialog.run("dive", "baseline:rhythm@5", out, data=f"dive_open@{version}", tasks="ORA")
        assert cli("submit", out, "--to", tmp_path / "board", "--name", version).exit_code == 0
    entries = board_scores(tmp_path / "board", [], "dive")
    assert sorted(entry["signature"].split("#")[0][-1] for entry in entries) == ["1", "2"]
    assert all(entry["scores"]["ORA.decision"] > 0 for entry in entries)
