"""A few cases of `bench/margin.py`, seeded, with fewer trials, resamples and items."""

import runpy

import pytest

from support.cases import ROOT

BENCH = runpy.run_path(str(ROOT / "bench" / "margin.py"))
World, one_task = BENCH["World"], BENCH["one_task"]
THREE = tuple((task, World(groups=20)) for task in "abc")
CASES = [
    one_task("one task", 12, groups=30),
    BENCH["Case"]("three tasks", THREE, 20),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_errors_are_rare_and_the_suggested_size_ships_four_in_five(case, monkeypatch):
    for name in ("statistics.RESAMPLES", "differences.RESAMPLES", "sample_size._DRAWS"):
        monkeypatch.setattr(f"avdialog.scoring.{name}", 200)
    found, (least, most) = BENCH["simulate"](case, 100), BENCH["BAND"]
    assert max(found["pilot ships"], found["either ships"], found["held"]) <= BENCH["MOST"], found
    assert least <= (found["afresh"] + found["resumed"]) / 2 <= most, found
